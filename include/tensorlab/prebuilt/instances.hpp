// The templates that the prebuilt libraries instantiate. The same lists tell a program not to, so none can be missing
// when it is linked. Anything that is not listed is compiled from the headers, and still calls the prebuilt kernels.
//
// In each macro, `Do` is `extern template` in a program and `template` in the libraries.
#pragma once

#include "tensorlab/autograd/second_derivatives.hpp"
#include "tensorlab/core/print.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/recurrent.hpp"
#include "tensorlab/ops/attention.hpp"
#include "tensorlab/ops/batch_norm.hpp"
#include "tensorlab/ops/cross_entropy.hpp"
#include "tensorlab/ops/ctc_decode.hpp"
#include "tensorlab/ops/ctc_loss.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/group_norm.hpp"
#include "tensorlab/ops/nonlinear.hpp"
#include "tensorlab/ops/pool.hpp"
#include "tensorlab/ops/positions.hpp"
#include "tensorlab/ops/rearrange.hpp"
#include "tensorlab/ops/resample/along.hpp"
#include "tensorlab/optim/clip.hpp"
#include "tensorlab/optim/states.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and keywords
// clang-format off

/// A function that has no overloads, by its name and template arguments.
#define TENSORLAB_FUNCTION(Do, ...) Do decltype(__VA_ARGS__) __VA_ARGS__;

/// Applies a list to both kinds of operand.
#define TENSORLAB_FOR_OPERANDS(list, Do, T, Device) \
  list(Do, T, Device, Tensor<T, Device>) \
  list(Do, T, Device, Padded<T, Device>)

/// Memory, views and copies.
#define TENSORLAB_STORAGE_INSTANCES(Do, T, Device) \
  Do Tensor<T, Device> detail::allocate<T, Device>(const Shape&); \
  Do Tensor<T, Device> detail::allocate<T, Device>(const Shape&, const Shape&); \
  TENSORLAB_FUNCTION(Do, detail::copied<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::packed<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::filled<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::upload<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::download<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::with_padding<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::masked<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::keep_padding<T, Device>) \
  Do Padded<T, Device>::Padded(Tensor<T, Device>, const Tensor<std::int64_t, Device>&); \
  Do std::vector<T> Tensor<T, Device>::to_vector() const; \
  Do Tensor<T, Device> Tensor<T, Device>::reshape(Shape) const; \
  Do Tensor<T, Device> Tensor<T, Device>::flatten(Axis, Axis) const; \
  Do Tensor<T, Device> Tensor<T, Device>::transpose(Axis, Axis) const; \
  Do Tensor<T, Device> Tensor<T, Device>::unsqueeze(Axis) const; \
  Do Tensor<T, Device> Tensor<T, Device>::squeeze(Axis) const; \
  Do Tensor<T, Device> Tensor<T, Device>::permute(const Shape&) const; \
  Do Tensor<T, Device> Tensor<T, Device>::slice(Axis, Integer, Integer, Integer) const; \
  Do Tensor<T, Device> Tensor<T, Device>::select(Axis, Integer) const; \
  Do const Tensor<T, Device>& Tensor<T, Device>::fill_(Element<T>) const; \
  Do const Tensor<T, Device>& Tensor<T, Device>::copy_(const Tensor<T, Device>&) const;

#define TENSORLAB_BINARY_INSTANCES(Do, Op, ...) \
  TENSORLAB_FUNCTION(Do, detail::with_tensor<Op, __VA_ARGS__, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::with_scalar<Op, false, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::with_scalar<Op, true, __VA_ARGS__>)

/// The last arguments are a Tensor or a Padded of a floating dtype.
#define TENSORLAB_OPERAND_INSTANCES(Do, T, Device, ...) \
  TENSORLAB_BINARY_INSTANCES(Do, op::Add, __VA_ARGS__) \
  TENSORLAB_BINARY_INSTANCES(Do, op::Sub, __VA_ARGS__) \
  TENSORLAB_BINARY_INSTANCES(Do, op::Mul, __VA_ARGS__) \
  TENSORLAB_BINARY_INSTANCES(Do, op::Div, __VA_ARGS__) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Neg, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Relu, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Gelu, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Silu, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Tanh, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Sigmoid, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Exp, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Log, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::unary<op::Sqrt, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::clamp_between<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::softmax_along<op::Softmax, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::softmax_along<op::LogSoftmax, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::remap<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::resample<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, dropout<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, broadcast_to<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, max_pool2d<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::run_layers<__VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::reduce_axes<op::Sum, __VA_ARGS__>) \
  TENSORLAB_FUNCTION(Do, detail::reduce_axes<op::Mean, __VA_ARGS__>) \
  Do __VA_ARGS__ rotary_embedding(const __VA_ARGS__&, HeadLayout, const RotaryOptions&); \
  Do __VA_ARGS__ conv1d(const __VA_ARGS__&, const Tensor<T, Device>&, const Tensor<T, Device>&, const Conv1dOptions&); \
  Do __VA_ARGS__ conv2d(const __VA_ARGS__&, const Tensor<T, Device>&, const Tensor<T, Device>&, const Conv2dOptions&); \
  Do __VA_ARGS__ cat(const std::vector<__VA_ARGS__>&, Axis); \
  Do std::ostream& operator<<(std::ostream&, const __VA_ARGS__&);

/// For each dtype that models run in.
#define TENSORLAB_FLOATING_INSTANCES(Do, T, Device) \
  TENSORLAB_STORAGE_INSTANCES(Do, T, Device) \
  TENSORLAB_FOR_OPERANDS(TENSORLAB_OPERAND_INSTANCES, Do, T, Device) \
  Do class detail::TypedNode<T, Device>; \
  Do class detail::ValuesNode<T, Device>; \
  TENSORLAB_FUNCTION(Do, detail::has_nan<T, Device>) \
  Do Tensor<T, Device> Tensor<T, Device>::contiguous() const; \
  Do Tensor<T, Device> Tensor<T, Device>::clone() const; \
  Do const Tensor<T, Device>& Tensor<T, Device>::requires_grad_(bool) const&; \
  Do void Tensor<T, Device>::backward(BackwardOptions) const; \
  Do void Tensor<T, Device>::backward(const Tensor<T, Device>&, BackwardOptions) const; \
  TENSORLAB_FUNCTION(Do, detail::sum_to<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::reduce_planned<op::Sum, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::reduce_planned<op::Mean, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::reduce_planned<op::Amax, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::reduce_planned<op::Argmax, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::gathered<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::broadcast_product<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::linear<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::convolve<T, Device, 1>) \
  TENSORLAB_FUNCTION(Do, detail::convolve<T, Device, 2>) \
  TENSORLAB_FUNCTION(Do, detail::attend<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::recurrent<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::kernels_of<detail::cell::Lstm, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::kernels_of<detail::cell::Gru, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::kernels_of<detail::cell::ResetBeforeGru, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::kernels_of<detail::cell::Elman<false>, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::kernels_of<detail::cell::Elman<true>, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::batch_norm<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::normalise_rows<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::normalise_groups<T, Device>) \
  Do Tensor<T, Device> sinusoidal_positions<T, Device>(Integer, Integer, const SinusoidOptions&); \
  TENSORLAB_FUNCTION(Do, relative_shift<T, Device>) \
  TENSORLAB_FUNCTION(Do, randn<T, Device>) \
  TENSORLAB_FUNCTION(Do, rand<T, Device>) \
  Do CtcLossResult<Precise<T>, Device> ctc_loss_with_count(const Padded<T, Device>&, \
                                                           const Padded<std::int64_t, Device>&, CtcLossOptions); \
  Do Padded<std::int64_t, Device> ctc_greedy_decode(const Padded<T, Device>&, CtcDecodeOptions);

/// For half and bf16, whose parameters and losses are float.
#define TENSORLAB_NARROW_INSTANCES(Do, T, Device) \
  TENSORLAB_FLOATING_INSTANCES(Do, T, Device) \
  TENSORLAB_FUNCTION(Do, detail::linear<T, Device, float>) \
  TENSORLAB_FUNCTION(Do, detail::in_dtype<T, float, Device>) \
  Do Tensor<T, Device> cast<T>(const Tensor<float, Device>&); \
  Do Tensor<float, Device> cast<float>(const Tensor<T, Device>&);

/// For float and double, which parameters and losses have.
#define TENSORLAB_PRECISE_INSTANCES(Do, T, Device) \
  TENSORLAB_FLOATING_INSTANCES(Do, T, Device) \
  TENSORLAB_FUNCTION(Do, detail::add_second_order_rules<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::hard_target_loss<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::counted_mean<T, Device, std::int64_t>) \
  TENSORLAB_FUNCTION(Do, detail::counted_mean<T, Device, Tensor<std::int64_t, Device>>) \
  TENSORLAB_FUNCTION(Do, detail::default_initialised<T, Device>) \
  TENSORLAB_FUNCTION(Do, nn::init::uniform_<T, Device>) \
  TENSORLAB_FUNCTION(Do, nn::init::normal_<T, Device>) \
  TENSORLAB_FUNCTION(Do, embedding<Tensor<std::int64_t, Device>, nn::Parameter<T, Device>>) \
  TENSORLAB_FUNCTION(Do, embedding<Padded<std::int64_t, Device>, nn::Parameter<T, Device>>) \
  TENSORLAB_FUNCTION(Do, detail::initialise_conv<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::recurrent_weights<T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::check_recurrent<T, Device>) \
  Do nn::Buffer<T, Device>::Buffer(const Tensor<T, Device>&); \
  Do nn::Parameter<T, Device>::Parameter(const Tensor<T, Device>&); \
  TENSORLAB_FUNCTION(Do, detail::add_stepped<op::Adam, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::add_stepped<op::Sgd, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::add_stepped<op::RmsProp, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::add_stepped<op::Adadelta, T, Device>) \
  TENSORLAB_FUNCTION(Do, detail::add_clipped<T, Device>)

/// Labels, lengths and masks.
#define TENSORLAB_INDEX_INSTANCES(Do, Device) \
  TENSORLAB_STORAGE_INSTANCES(Do, std::int64_t, Device) \
  TENSORLAB_STORAGE_INSTANCES(Do, std::int32_t, Device) \
  TENSORLAB_STORAGE_INSTANCES(Do, bool, Device) \
  TENSORLAB_FUNCTION(Do, detail::allocate_bytes<Device>) \
  TENSORLAB_FUNCTION(Do, detail::check_equal_lengths<Device>) \
  TENSORLAB_FUNCTION(Do, detail::windowed_lengths<Device>) \
  TENSORLAB_FUNCTION(Do, detail::with_scalar<op::Add, false, Tensor<std::int64_t, Device>>) \
  Do nn::Buffer<std::int64_t, Device>::Buffer(const Tensor<std::int64_t, Device>&); \
  TENSORLAB_FUNCTION(Do, randint<std::int64_t, Device>) \
  Do std::ostream& operator<<(std::ostream&, const Tensor<std::int64_t, Device>&); \
  Do std::ostream& operator<<(std::ostream&, const Padded<std::int64_t, Device>&);

// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

namespace tensorlab {

#if defined(TENSORLAB_USES_INSTANCES)
TENSORLAB_INDEX_INSTANCES(extern template, Cpu)
TENSORLAB_PRECISE_INSTANCES(extern template, float, Cpu)
TENSORLAB_PRECISE_INSTANCES(extern template, double, Cpu)

#if defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_INDEX_INSTANCES(extern template, Cuda<0>)
TENSORLAB_PRECISE_INSTANCES(extern template, float, Cuda<0>)
TENSORLAB_NARROW_INSTANCES(extern template, half, Cuda<0>)
#if TENSORLAB_PREBUILT_CUDA >= 800
TENSORLAB_NARROW_INSTANCES(extern template, bf16, Cuda<0>)
#endif
#endif
#endif

}  // namespace tensorlab
