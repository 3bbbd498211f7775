// A convolution described to cuDNN, and the algorithms that its heuristics or its timings choose for it.
#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <span>

#include "tensorlab/backend/cuda/cudnn.cuh"
#include "tensorlab/backend/cuda/plan_cache.cuh"
#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/cudnn_benchmark.hpp"
#include "tensorlab/base/tf32.hpp"
#include "tensorlab/ops/conv/op.hpp"

namespace tensorlab::detail::gpu {

enum class ConvPass : std::uint8_t { forward, input_gradient, weight_gradient };

struct ConvAlgorithm {
  int id;
  cudnnMathType_t math;
  std::size_t workspace_bytes;
  bool may_fuse = true;  ///< Until cuDNN refuses to add a bias with it.
};

using ConvKey = std::array<std::int64_t, 19>;
using ConvAlgorithmCache = PlanCache<ConvKey, ConvAlgorithm>;

class ConvPlan {
 public:
  /// cuDNN has no channels-last gradients in double.
  static constexpr bool is_channels_last(cudnnDataType_t dtype) { return dtype != CUDNN_DATA_DOUBLE; }

  ConvPlan(const Context& context, const ConvGeometry& geometry, cudnnDataType_t dtype)
      : handle(Cudnn::on(context)),
        card_(context.card()),
        geometry_(geometry),
        dtype_(dtype),
        is_exact_(dtype == CUDNN_DATA_FLOAT && !(allow_tf32_conv() && has_tf32(context.properties()))) {
    const auto& [in, out, down, across] = static_cast<const Sliding&>(geometry);
    TENSORLAB_CUDA_CALL(cudnnSetTensor4dDescriptor, input.get(), format(), dtype, in.batch, in.channels, in.time,
                        in.width);
    TENSORLAB_CUDA_CALL(cudnnSetTensor4dDescriptor, output.get(), format(), dtype, out.batch, out.channels, out.time,
                        out.width);
    TENSORLAB_CUDA_CALL(cudnnSetFilter4dDescriptor, weight.get(), dtype, format(), out.channels,
                        geometry.group_inputs(), down.kernel, across.kernel);
    TENSORLAB_CUDA_CALL(cudnnSetConvolution2dDescriptor, window.get(), down.padding, across.padding, down.stride,
                        across.stride, down.dilation, across.dilation, CUDNN_CROSS_CORRELATION,
                        dtype == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
    TENSORLAB_CUDA_CALL(cudnnSetConvolutionGroupCount, window.get(), geometry.groups);
  }

  /// The algorithm for `pass`. It leaves `window` set for that algorithm.
  [[nodiscard]] ConvAlgorithm prepare(ConvPass pass) const {
    const ConvAlgorithm algorithm = ConvAlgorithmCache::instance().find_or_add(key_of(pass), [this, pass] {
      std::optional<ConvAlgorithm> best;
      // Timing waits for the whole GPU, which a capture forbids. It may also find no memory.
      if (is_timed_) CaptureGate::instance().wait_and_run([&, this] { best = rank_algorithms(pass, true); });
      if (!best) best = rank_algorithms(pass, false);
      if (best) return *best;
      fail<DeviceError>("conv2d: cuDNN has no algorithm for input ", shape_of(geometry_.input), " and output ",
                        shape_of(geometry_.output), " on this card");
    });
    TENSORLAB_CUDA_CALL(cudnnSetConvolutionMathType, window.get(), algorithm.math);
    return algorithm;
  }

  /// The forward pass with its bias and activation in one call. Returns false if cuDNN does not offer that.
  template <class T>
  [[nodiscard]] bool run_fused(ConvAlgorithm algorithm, T* y, const T* x, const T* w, const T* bias,
                               Activation activation, void* workspace) const {
    const bool relu = activation == Activation::relu;
    if (!algorithm.may_fuse || (!relu && algorithm.id != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM))
      return false;
    const auto channels = make_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    TENSORLAB_CUDA_CALL(cudnnSetTensor4dDescriptor, channels.get(), format(), dtype_, 1, geometry_.output.channels, 1,
                        1);
    const auto function = make_descriptor(cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor);
    TENSORLAB_CUDA_CALL(cudnnSetActivationDescriptor, function.get(),
                        relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY, CUDNN_PROPAGATE_NAN, 0.0);
    const Precise<T> one = 1;
    const Precise<T> zero = 0;
    // The call demands a residual operand; the output stands in for it, with a factor of zero.
    const cudnnStatus_t status = cudnnConvolutionBiasActivationForward(
        handle, &one, input.get(), x, weight.get(), w, window.get(),
        static_cast<cudnnConvolutionFwdAlgo_t>(algorithm.id), workspace, algorithm.workspace_bytes, &zero, output.get(),
        y, channels.get(), bias, function.get(), output.get(), y);
    if (status == CUDNN_STATUS_SUCCESS) return true;
    // A refusal has many statuses. A true fault recurs in the plain call, which reports it.
    algorithm.may_fuse = false;
    ConvAlgorithmCache::instance().add(key_of(ConvPass::forward), algorithm);
    return false;
  }

  cudnnHandle_t handle;
  Descriptor<cudnnTensorDescriptor_t> input =
      make_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  Descriptor<cudnnTensorDescriptor_t> output =
      make_descriptor(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  Descriptor<cudnnFilterDescriptor_t> weight =
      make_descriptor(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  Descriptor<cudnnConvolutionDescriptor_t> window =
      make_descriptor(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);

 private:
  [[nodiscard]] cudnnTensorFormat_t format() const {
    return is_channels_last(dtype_) ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  }

  [[nodiscard]] ConvKey key_of(ConvPass pass) const {
    const auto& [in, out, down, across] = static_cast<const Sliding&>(geometry_);
    return {static_cast<int>(pass),
            card_,
            dtype_,
            is_exact_,
            is_timed_,
            in.batch,
            in.time,
            in.width,
            in.channels,
            out.channels,
            geometry_.groups,
            down.kernel,
            down.stride,
            down.padding,
            down.dilation,
            across.kernel,
            across.stride,
            across.padding,
            across.dilation};
  }

  [[nodiscard]] std::optional<ConvAlgorithm> rank_algorithms(ConvPass pass, bool times) const {
    if (pass == ConvPass::forward) {
      return choose<cudnnConvolutionFwdAlgoPerf_t>(
          times ? cudnnFindConvolutionForwardAlgorithm : cudnnGetConvolutionForwardAlgorithm_v7,
          cudnnGetConvolutionForwardWorkspaceSize, input.get(), weight.get(), window.get(), output.get());
    }
    if (pass == ConvPass::input_gradient) {
      return choose<cudnnConvolutionBwdDataAlgoPerf_t>(
          times ? cudnnFindConvolutionBackwardDataAlgorithm : cudnnGetConvolutionBackwardDataAlgorithm_v7,
          cudnnGetConvolutionBackwardDataWorkspaceSize, weight.get(), output.get(), window.get(), input.get());
    }
    return choose<cudnnConvolutionBwdFilterAlgoPerf_t>(
        times ? cudnnFindConvolutionBackwardFilterAlgorithm : cudnnGetConvolutionBackwardFilterAlgorithm_v7,
        cudnnGetConvolutionBackwardFilterWorkspaceSize, input.get(), output.get(), window.get(), weight.get());
  }

  /// The best-ranked algorithm that is deterministic and modest in workspace; failing that, the nearest to it.
  template <class Ranked, class Rank, class Measure, class... Descriptors>
  [[nodiscard]] std::optional<ConvAlgorithm> choose(Rank rank, Measure measure, Descriptors... descriptors) const {
    const bool is_narrow = dtype_ == CUDNN_DATA_HALF || dtype_ == CUDNN_DATA_BFLOAT16;
    const cudnnMathType_t allowed = is_exact_ ? CUDNN_FMA_MATH : is_narrow ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH;
    TENSORLAB_CUDA_CALL(cudnnSetConvolutionMathType, window.get(), allowed);
    std::array<Ranked, 32> ranking{};
    int count = 0;
    const cudnnStatus_t status = rank(handle, descriptors..., ranking.size(), &count, ranking.data());
    if (status == CUDNN_STATUS_ALLOC_FAILED || status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) {
      (void)cudaGetLastError();
      return std::nullopt;
    }
    check(status, "conv2d: cuDNN's ranking of algorithms");

    const auto budget = static_cast<std::size_t>(
        std::max<std::int64_t>(std::int64_t{256} << 20, 8 * (geometry_.input.numel() + geometry_.output.numel())));
    std::optional<ConvAlgorithm> best;
    int fewest_drawbacks = std::numeric_limits<int>::max();
    for (const Ranked& entry : std::span(ranking).first(count)) {
      if (entry.status != CUDNN_STATUS_SUCCESS) continue;
      // A float entry's own math type may allow TF32, or even rounding to half.
      ConvAlgorithm candidate{entry.algo, is_narrow ? entry.mathType : allowed, 0};
      TENSORLAB_CUDA_CALL(cudnnSetConvolutionMathType, window.get(), candidate.math);
      if (measure(handle, descriptors..., entry.algo, &candidate.workspace_bytes) != CUDNN_STATUS_SUCCESS) continue;
      const int drawbacks = (candidate.workspace_bytes > budget ? 2 : 0) + (entry.determinism != CUDNN_DETERMINISTIC);
      if (drawbacks < fewest_drawbacks) best = candidate;
      fewest_drawbacks = std::min(fewest_drawbacks, drawbacks);
      if (drawbacks == 0) break;
    }
    return best;
  }

  int card_;
  ConvGeometry geometry_;
  cudnnDataType_t dtype_;
  bool is_exact_;
  bool is_timed_ = cudnn_benchmark();
};

}  // namespace tensorlab::detail::gpu
