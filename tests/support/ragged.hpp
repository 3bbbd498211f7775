// Padded batches with NaN in their padding, and independent index arithmetic, for tests of ops along an axis.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "support/tensors.hpp"

namespace test::ragged {

using Lengths = std::vector<std::int64_t>;

/// `values` of a batch `shape`, with `filler` past each row's length.
inline Values with_tails(Values values, const tl::Shape& shape, const Lengths& lengths, double filler) {
  const std::int64_t frame = shape.product(2, shape.rank());
  for (std::int64_t i = 0; i < shape.numel(); ++i) {
    if (i / frame % shape[1] >= lengths[i / frame / shape[1]]) values[i] = filler;
  }
  return values;
}

/// Calls `f` with the flat indices of each line along `axis`, without those in the padding if there are lengths.
inline void for_each_line(const tl::Shape& shape, int axis, const Lengths& lengths,
                          const std::function<void(std::vector<std::int64_t>)>& f) {
  Values real(shape.numel(), 1);
  if (!lengths.empty()) real = with_tails(real, shape, lengths, 0);
  const std::int64_t stride = shape.product(axis + 1, shape.rank());
  for (std::int64_t first = 0; first < shape.numel(); ++first) {
    if (first / stride % shape[axis] != 0) continue;
    std::vector<std::int64_t> line;
    for (std::int64_t k = 0; k < shape[axis]; ++k) {
      if (real[first + k * stride] != 0) line.push_back(first + k * stride);
    }
    f(line);
  }
}

/// Runs `f` on a batch whose padding is NaN, and backward from a gradient whose padding is NaN. Checks that the
/// padding of the result and of the input's gradient is zero, and the gradient against central differences.
inline void check_padded(const std::function<Padded<double>(const Padded<double>&)>& f, const Tensor<double>& x,
                         const Lengths& lengths) {
  const auto poisoned = [&](const Tensor<double>& clean) {
    return make<double>(with_tails(doubles(clean), clean.shape(), lengths, not_a_number), clean.shape());
  };
  const auto check_tails = [&](const Tensor<double>& batch) {
    const Values values = doubles(batch);
    CHECK(values == with_tails(values, batch.shape(), lengths, 0));  // which NaN anywhere fails
  };
  const auto leaf = poisoned(x).requires_grad_();
  const auto result = f(Padded<double>(leaf, longs(lengths))).values();
  result.backward(poisoned(smooth_sample(result.shape(), 77)));
  check_tails(result);
  check_tails(leaf.grad());
  check_gradient([&](const Inputs& in) { return f(Padded<double>(in[0], longs(lengths))).values(); }, {x});
}

}  // namespace test::ragged
