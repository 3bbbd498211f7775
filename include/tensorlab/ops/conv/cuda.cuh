// The Cuda kernel of op::Conv, on cuDNN, but for depthwise convolutions over time.
#pragma once

#include "tensorlab/ops/activation/cuda.cuh"
#include "tensorlab/ops/conv/cudnn_plan.cuh"
#include "tensorlab/ops/conv/depthwise.cuh"

namespace tensorlab {
namespace detail::gpu {

/// A channels-last operand as cuDNN needs it: aligned to 16 bytes, and channels first in double. Usually it is so.
template <class T>
class CudnnOperand {
 public:
  /// For an operand that cuDNN reads.
  static CudnnOperand read(Context& context, const T* data, const Shape& shape) {
    CudnnOperand operand(context, const_cast<T*>(data), shape);
    if (operand.is_staged()) copy_elements<T>(context, operand.staged<T>(), operand.given<const T>());
    return operand;
  }

  /// For one that it writes; call `write_back` afterwards.
  CudnnOperand(Context& context, T* data, const Shape& shape)
      : given_(data),
        shape_(shape),
        staged_(context.scratch<T>(channels_last && aligned_for_packs(data) ? 0 : shape.numel())) {}

  [[nodiscard]] T* data() const { return is_staged() ? staged_.data() : given_; }
  void write_back(Context& context) const {
    if (is_staged()) copy_elements<T>(context, given<T>(), staged<const T>());
  }

 private:
  static constexpr bool channels_last = ConvPlan::is_channels_last(cudnn_dtype<T>);

  [[nodiscard]] bool is_staged() const { return staged_.data() != nullptr; }
  template <class U>
  [[nodiscard]] View<U> given() const {
    return {given_, shape_, contiguous_strides(shape_)};
  }
  template <class U>
  [[nodiscard]] View<U> staged() const {
    const std::int64_t area = shape_[1] * shape_[2];
    return {staged_.data(), shape_,
            channels_last ? contiguous_strides(shape_) : Shape{area * shape_[3], shape_[2], 1, area}};
  }

  T* given_;
  Shape shape_;
  Scratch<T> staged_;
};

/// Consecutive items of a batch, and where they start in the input and in the output.
struct ConvPiece {
  ConvGeometry geometry;
  std::int64_t input_offset;
  std::int64_t output_offset;
};

/// Calls `f(piece)` for pieces of the batch that are small enough for cuDNN. Usually one holds all of it.
template <class F>
void for_each_piece(const ConvGeometry& whole, const F& f) {
  const std::int64_t batch = whole.input.batch;
  const std::int64_t input_size = whole.input.time * whole.input.frame_size();
  const std::int64_t output_size = whole.output.time * whole.output.frame_size();
  if (std::max({input_size, output_size, whole.stored_weight().numel()}) > largest_library_size) {
    fail<ShapeError>(
        "conv2d: cuDNN takes fewer than 2^31 elements in the weight and in one item of a batch, not input ",
        shape_of(whole.input), " and output ", shape_of(whole.output), "; split the input along its time");
  }
  std::int64_t items = largest_library_size / std::max<std::int64_t>({input_size, output_size, 1});
  constexpr std::int64_t alignment = 8;  // so many items keep the next piece aligned in every dtype
  if (items < batch && items > alignment) items -= items % alignment;
  for (std::int64_t first = 0; first < batch; first += items) {
    ConvPiece piece{whole, first * input_size, first * output_size};
    for (Frames* frames : {&piece.geometry.input, &piece.geometry.output}) {
      frames->batch = std::min(items, batch - first);
      if (frames->lengths != nullptr) frames->lengths += first;
    }
    f(piece);
  }
}

}  // namespace detail::gpu

template <>
struct Kernel<op::Conv, backend::Cuda> {
  template <class T>
  static void run(CudaContext& context, const detail::ConvForward<T>& pass) {
    if (detail::gpu::depthwise::try_run(context, pass)) return;
    detail::gpu::for_each_piece(pass.geometry, [&](const detail::gpu::ConvPiece& piece) {
      forward<T>(context, {piece.geometry, pass.output + piece.output_offset, pass.input + piece.input_offset,
                           pass.weight, pass.bias, pass.activation});
    });
  }

  template <class T>
  static void run(CudaContext& context, const detail::ConvBackward<T>& pass) {
    if (detail::gpu::depthwise::try_run(context, pass)) return;
    detail::gpu::for_each_piece(pass.geometry, [&](const detail::gpu::ConvPiece& piece) {
      T* const grad_input = pass.grad_input != nullptr ? pass.grad_input + piece.input_offset : nullptr;
      const T* const input = pass.input != nullptr ? pass.input + piece.input_offset : nullptr;
      backward<T>(
          context,
          {piece.geometry, grad_input, pass.grad_weight, pass.grad_output + piece.output_offset, input, pass.weight},
          piece.output_offset > 0);
    });
  }

 private:
  template <class T>
  static void forward(CudaContext& context, const detail::ConvForward<T>& pass) {
    using namespace detail::gpu;
    const detail::ConvGeometry& geometry = pass.geometry;
    const Precise<T> one = 1;
    const Precise<T> zero = 0;
    const ConvPlan plan(context, geometry, cudnn_dtype<T>);
    const ConvAlgorithm algorithm = plan.prepare(ConvPass::forward);
    const auto input = CudnnOperand<T>::read(context, pass.input, detail::shape_of(geometry.input));
    const auto weight = CudnnOperand<T>::read(context, pass.weight, geometry.stored_weight());
    const CudnnOperand<T> output(context, pass.output, detail::shape_of(geometry.output));
    const auto workspace = context.scratch<std::byte>(algorithm.workspace_bytes);
    if (pass.bias != nullptr && aligned_for_packs(pass.bias) &&
        plan.run_fused(algorithm, output.data(), input.data(), weight.data(), pass.bias, pass.activation,
                       workspace.data())) {
      output.write_back(context);
      return fill_padding(context, pass.output, geometry.output);
    }
    TENSORLAB_CUDA_CALL(cudnnConvolutionForward, plan.handle, &one, plan.input.get(), input.data(), plan.weight.get(),
                        weight.data(), plan.window.get(), static_cast<cudnnConvolutionFwdAlgo_t>(algorithm.id),
                        workspace.data(), algorithm.workspace_bytes, &zero, plan.output.get(), output.data());
    output.write_back(context);
    apply_bias_and_activation(context, pass.output, geometry.output, pass.bias, pass.activation);
  }

  /// With `adds`, the weight's gradient holds the sum over earlier pieces.
  template <class T>
  static void backward(CudaContext& context, const detail::ConvBackward<T>& pass, bool adds) {
    using namespace detail::gpu;
    const detail::ConvGeometry& geometry = pass.geometry;
    const Precise<T> one = 1;
    const Precise<T> zero = 0;
    const ConvPlan plan(context, geometry, cudnn_dtype<T>);
    const auto grad = CudnnOperand<T>::read(context, pass.grad_output, detail::shape_of(geometry.output));
    if (pass.grad_input != nullptr) {
      const ConvAlgorithm algorithm = plan.prepare(ConvPass::input_gradient);
      const auto weight = CudnnOperand<T>::read(context, pass.weight, geometry.stored_weight());
      const CudnnOperand<T> result(context, pass.grad_input, detail::shape_of(geometry.input));
      const auto workspace = context.scratch<std::byte>(algorithm.workspace_bytes);
      TENSORLAB_CUDA_CALL(cudnnConvolutionBackwardData, plan.handle, &one, plan.weight.get(), weight.data(),
                          plan.output.get(), grad.data(), plan.window.get(),
                          static_cast<cudnnConvolutionBwdDataAlgo_t>(algorithm.id), workspace.data(),
                          algorithm.workspace_bytes, &zero, plan.input.get(), result.data());
      result.write_back(context);
      fill_padding(context, pass.grad_input, geometry.input);
    }
    if (pass.grad_weight != nullptr) {
      const ConvAlgorithm algorithm = plan.prepare(ConvPass::weight_gradient);
      const auto input = CudnnOperand<T>::read(context, pass.input, detail::shape_of(geometry.input));
      const auto result = adds ? CudnnOperand<T>::read(context, pass.grad_weight, geometry.stored_weight())
                               : CudnnOperand<T>(context, pass.grad_weight, geometry.stored_weight());
      const auto workspace = context.scratch<std::byte>(algorithm.workspace_bytes);
      TENSORLAB_CUDA_CALL(cudnnConvolutionBackwardFilter, plan.handle, &one, plan.input.get(), input.data(),
                          plan.output.get(), grad.data(), plan.window.get(),
                          static_cast<cudnnConvolutionBwdFilterAlgo_t>(algorithm.id), workspace.data(),
                          algorithm.workspace_bytes, adds ? &one : &zero, plan.weight.get(), result.data());
      result.write_back(context);
    }
  }
};

}  // namespace tensorlab
