// A gradient of the user's own for a result that existing ops computed.
#pragma once

#include <tuple>
#include <utility>

#include "tensorlab/core/operand.hpp"

namespace tensorlab {

/// `result`, with `backward` in place of whatever gradient its ops recorded. `backward` takes the result's gradient,
/// and returns that of the input, or a std::tuple with one for each; an undefined one means zeros. Each gradient is a
/// Padded where its tensor is. `backward` should keep the tensors that it needs as `Saved`. `name`, for error
/// messages, must be a string literal.
template <Operand Result, class Backward, Operand... Inputs>
Like<Result> with_gradient(const char* name, const Result& result, Backward backward, const Inputs&... inputs) {
  static_assert(is_differentiable<DtypeOf<Result>>, "tensorlab: only floating and complex tensors have gradients");
  const auto lengths = detail::lengths_of(result);
  const auto unwrapped = [backward = std::move(backward), lengths](TensorOf<Result> grad) {
    const std::tuple<Like<Inputs>...> gradients = backward(detail::rewrap<Result>(std::move(grad), lengths));
    return std::apply([](const auto&... each) { return std::tuple{detail::values_of(each)...}; }, gradients);
  };
  const TensorOf<Result> values = detail::values_of(result).detach();
  attach_gradient(name, values, unwrapped, detail::values_of(inputs)...);
  return detail::rewrap<Result>(values, lengths);
}

}  // namespace tensorlab
