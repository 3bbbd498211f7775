// From a device's name at run time to a typed call.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "tensorlab/backend/cards.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/allocate.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <charconv>

#include "tensorlab/backend/card_problems.hpp"
#endif

namespace tensorlab {
namespace detail {

struct DeviceRequest {
  bool cuda = false;
  std::optional<int> card;
};

DeviceRequest parse_device(std::string_view name);

[[noreturn]] void fail_without_cuda(std::string_view name);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED DeviceRequest parse_device(std::string_view name) {
  if (name == "cpu" || name == "cuda") return {.cuda = name == "cuda", .card = {}};
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    int card = 0;
    const char* const end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + prefix.size(), end, card);
    if (parsed.ec == std::errc{} && parsed.ptr == end && card >= 0) return {.cuda = true, .card = card};
  }
  fail<DeviceError>("with_device: '", name, "' is not a device; use auto, cpu, cuda or cuda:N");
}

TENSORLAB_COMPILED void fail_without_cuda(std::string_view name) {
  fail<DeviceError>(name, ": ", card_problem::built_without_cuda(name == "auto"));
}
#endif

inline namespace TENSORLAB_COMPILER {

inline bool has_card() {
#if defined(TENSORLAB_HAS_CUDA)
  return gpu::card_is_present();
#else
  return machine_has_nvidia_card();
#endif
}

/// Binds only a card that can be used, so that the program may go on with another.
inline void choose_card(int slot, int card) {
#if defined(TENSORLAB_HAS_CUDA)
  gpu::open_card(card);
#endif
  bind_cuda_slot(slot, card);
}

template <class Result, class First, class... Rest, class F>
Result call_on_match(std::string_view name, const DeviceRequest& request, F& f) {
  constexpr bool is_cuda = std::is_same_v<typename First::backend, backend::Cuda>;
  if (request.cuda == is_cuda) {
    if constexpr (is_cuda) {
      if (request.card) choose_card(First::slot, *request.card);
      synchronize<First>();  // opens the card, or throws why that fails
    }
    return f(First{});
  }
  if constexpr (sizeof...(Rest) > 0) return call_on_match<Result, Rest...>(name, request, f);
  if (!request.cuda || has_cuda) {
    fail<DeviceError>("with_device: '", name, "' means ", request.cuda ? "Cuda" : "Cpu", ", which this call excludes");
  }
  fail_without_cuda(name);
}

}  // namespace TENSORLAB_COMPILER
}  // namespace detail

inline namespace TENSORLAB_COMPILER {

/// Calls `f(Cpu{})` or `f(Cuda<0>{})` for the name "cpu", "cuda", "cuda:N" or "auto". "auto" means the CPU only where
/// the machine has no NVIDIA card: a card that cannot be used throws a DeviceError with the reason. `Candidates`
/// limits the devices that `f` is compiled for.
template <class... Candidates, class F>
decltype(auto) with_device(std::string_view name, F&& f) {
  if constexpr (sizeof...(Candidates) > 0) {
    const auto request = name == "auto" ? detail::DeviceRequest{detail::has_card(), {}} : detail::parse_device(name);
    using Result = std::common_type_t<decltype(f(Candidates{}))...>;
    return detail::call_on_match<Result, Candidates...>(name, request, f);
  } else if constexpr (detail::has_cuda) {
    return with_device<Cpu, Cuda<0>>(name, f);
  } else {
    return with_device<Cpu>(name, f);
  }
}

}  // namespace TENSORLAB_COMPILER

/// "cpu (8 threads)", or the card's number, name, architecture and memory.
template <class Device>
std::string describe_device() {
  if constexpr (gate<op::Copy, float, Device>() && !is_meta<Device>) {
    return detail::RuntimeOf<Device>::describe(Device::slot);
  }
  return Device::name();
}

}  // namespace tensorlab
