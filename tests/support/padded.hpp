// The promise of Padded, as a check that any op can be put through.
#pragma once

#include "support/tensors.hpp"

namespace test {

/// `values` [batch, time, ...] with NaN past each row's length.
inline Tensor<double> with_nan_padding(const Tensor<double>& values, const std::vector<std::int64_t>& lengths) {
  const Tensor<double> result = values.clone();
  for (std::int64_t b = 0; b < values.size(0); ++b) {
    result.select(0, b).slice(0, lengths[b], values.size(1)).fill_(not_a_number);
  }
  return result;
}

using PaddedFunction = std::function<Padded<double>(const Padded<double>&, const Inputs& weights)>;

/// With NaN in the padding of the input and of the output's gradient, each utterance must get the values and gradients
/// that it gets alone, with zeros past its end, and the weights the sum of their gradients.
inline void check_utterances_are_independent(const PaddedFunction& f, const tl::Shape& shape,
                                             const std::vector<std::int64_t>& lengths,
                                             const std::vector<std::int32_t>& output_lengths, const Inputs& weights) {
  Inputs together;
  Inputs apart;
  for (const auto& weight : weights) {
    together.push_back(weight.detach().requires_grad_());
    apart.push_back(weight.detach().requires_grad_());
  }
  const auto x = with_nan_padding(smooth_sample(shape, 1), lengths).requires_grad_();
  const Padded<double> y = f({x, longs(lengths)}, together);
  REQUIRE(y.lengths().to_vector() == output_lengths);
  const auto grad = with_nan_padding(smooth_sample(y.shape(), 2), {output_lengths.begin(), output_lengths.end()});
  y.values().backward(grad);

  const auto expected = tl::zeros<double, Device>(y.shape());
  const auto expected_grad = tl::zeros<double, Device>(shape);
  for (std::int64_t b = 0; b < shape[0]; ++b) {
    const auto real = [&](const Tensor<double>& t, std::int64_t length) {
      return t.slice(0, b, b + 1).slice(1, 0, length);
    };
    const auto row = real(x.detach(), lengths[b]).clone().requires_grad_();
    const Tensor<double> alone = f(Padded<double>(row), apart).values();
    alone.backward(real(grad, output_lengths[b]));
    real(expected, output_lengths[b]).copy_(alone.detach());
    real(expected_grad, lengths[b]).copy_(row.grad());
  }
  CHECK_CLOSE(y.values(), doubles(expected));
  CHECK_CLOSE(x.grad(), doubles(expected_grad));
  const auto is_nan = [](double value) { return std::isnan(value); };
  CHECK(std::ranges::none_of(doubles(expected), is_nan));
  CHECK(std::ranges::none_of(doubles(expected_grad), is_nan));
  for (std::size_t i = 0; i < weights.size(); ++i) {
    CHECK_CLOSE(together[i].grad(), doubles(apart[i].grad()));
    CHECK(std::ranges::none_of(doubles(apart[i].grad()), is_nan));
  }
}

/// The same for an `f` of one operand that also takes a Tensor, and must then give what it gives for a full Padded.
/// The batch has lengths 5, 0, 2 and 7.
template <class F>
void check_by_utterance(const F& f, const tl::Shape& frame,
                        const std::vector<std::int32_t>& output_lengths = {5, 0, 2, 7}) {
  tl::Shape shape = frame;
  shape.insert(0, 7);
  shape.insert(0, 4);
  check_utterances_are_independent([&](const Padded<double>& x, const Inputs&) { return f(x); }, shape, {5, 0, 2, 7},
                                   output_lengths, {});
  const auto full = smooth_sample(shape, 3);
  CHECK_CLOSE(f(Padded<double>(full)).values(), doubles(f(full)));
}

}  // namespace test
