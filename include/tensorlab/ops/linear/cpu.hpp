// The Cpu kernel of op::Linear. It closes the gaps between utterances, so that padding costs no arithmetic.
#pragma once

#include <cstring>

#include "tensorlab/backend/cpu/channel_pass.hpp"
#include "tensorlab/backend/cpu/gemm.hpp"
#include "tensorlab/ops/linear/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// The real rows of a block, adjacent. It copies only if there is padding.
template <class T>
class RealRows {
 public:
  RealRows(const T* data, const Frames& frames)
      : copy_(scratch<T>(frames.real_rows() < frames.rows() ? frames.real_rows() * frames.channels : 0)),
        data_(copy_.data() != nullptr ? copy_.data() : data) {
    if (copy_.data() == nullptr) return;
    parallel_for(frames.real_rows(), frames.channels, [&, this](std::int64_t begin, std::int64_t end) {
      T* next = copy_.data() + begin * frames.channels;
      for_each_real_run(frames, begin, end, [&](std::int64_t row, std::int64_t count) {
        next = std::copy_n(data + row * frames.channels, count * frames.channels, next);
      });
    });
  }

  [[nodiscard]] const T* data() const { return data_; }

 private:
  Scratch<T> copy_;
  const T* data_;
};

/// Moves real rows that lie adjacent at the start of `data` to their places, and zeroes the padding.
template <class T>
void spread_real_rows(T* data, const Frames& frames) {
  std::int64_t end = frames.real_rows() * frames.channels;
  if (end == frames.numel()) return;
  for (std::int64_t b = frames.batch - 1; b > 0; --b) {
    const std::int64_t count = frames.length(b) * frames.frame_size();
    end -= count;
    std::memmove(data + b * frames.time * frames.frame_size(), data + end, count * sizeof(T));
  }
  fill_padding(data, frames);
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Linear, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, const detail::LinearForward<T>& pass) {
    const detail::LinearGeometry& geometry = pass.geometry;
    const detail::cpu::RealRows<T> input(pass.input, geometry.input);
    gemm(context, geometry.forward(pass.output, input.data(), pass.weight, geometry.input.real_rows()),
         {pass.bias, pass.activation == Activation::relu});
    detail::cpu::spread_real_rows(pass.output, geometry.output);
  }

  template <class T>
  static void run(CpuContext& context, const detail::LinearBackward<T>& pass) {
    const detail::LinearGeometry& geometry = pass.geometry;
    const std::int64_t rows = geometry.input.real_rows();
    const detail::cpu::RealRows<T> grad(pass.grad_output, geometry.output);
    if (pass.grad_input != nullptr) {
      gemm(context, geometry.input_gradient(pass.grad_input, grad.data(), pass.weight, rows));
      detail::cpu::spread_real_rows(pass.grad_input, geometry.input);
    }
    if (pass.grad_weight != nullptr) {
      const detail::cpu::RealRows<T> input(pass.input, geometry.input);
      gemm(context, geometry.weight_gradient(pass.grad_weight, grad.data(), input.data(), rows));
    }
  }
};

}  // namespace tensorlab
