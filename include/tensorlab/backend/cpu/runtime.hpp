// The Cpu back end's memory and kernel context.
#pragma once

#include <cstring>
#include <string>

#include "tensorlab/backend/cpu/allocator.hpp"
#include "tensorlab/backend/cpu/threads.hpp"
#include "tensorlab/base/device.hpp"
#include "tensorlab/base/fault.hpp"

namespace tensorlab {
namespace detail::cpu {

template <class T>
Scratch<T> scratch(std::int64_t count) {
  return Scratch<T>(Allocator::instance().allocate(count * sizeof(T)));
}

class Context {
 public:
  template <class T>
  [[nodiscard]] Scratch<T> scratch(std::int64_t count) const {
    return cpu::scratch<T>(count);
  }
  Fault* fault() { return &fault_; }
  void finish() const { fault_.throw_if_raised(); }

 private:
  Fault fault_;
};

/// Calls `f(i)` for each i below `count`, in any order.
template <class F>
void for_each_index(Context& /*context*/, std::int64_t count, const F& f) {
  parallel_for(count, 8, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) f(i);
  });
}

}  // namespace detail::cpu

/// The first argument of every Cpu kernel.
using CpuContext = detail::cpu::Context;
using detail::cpu::for_each_index;

template <>
struct Runtime<backend::Cpu> {
  static CpuContext context(int /*slot*/) { return {}; }
  static detail::cpu::Allocator& allocator(int /*slot*/) { return detail::cpu::Allocator::instance(); }
  static Memory allocate(int slot, std::size_t bytes) { return allocator(slot).allocate(bytes); }
  static void upload(int /*slot*/, void* to, const void* host, std::size_t bytes) {
    if (bytes > 0) std::memcpy(to, host, bytes);
  }
  static void download(int slot, void* host, const void* from, std::size_t bytes) { upload(slot, host, from, bytes); }
  static void synchronize(int /*slot*/) {}
  static std::string describe(int /*slot*/) {
    return detail::message("cpu (", detail::count_of(get_num_threads(), "thread"), ")");
  }
};

}  // namespace tensorlab
