// The transducer loss fused with the joint network: its tag and its passes.
//
// Both passes make the logits of a tile of nodes at a time. Each node's hidden vector gets a last element of 1, and the
// weight gets the bias as a last column, so the matrix multiplications also add the bias and sum its gradient.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "tensorlab/ops/rnnt_loss/op.hpp"

namespace tensorlab {

/// What a transducer's joint network applies to the sum of its two inputs.
enum class JointActivation : std::uint8_t { tanh, relu };

namespace op {
struct RnntJointLoss {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail::rnnt {

TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V activate(JointActivation activation, V x) {
  return activation == JointActivation::tanh ? math::tanh(x) : math::relu(x);
}

TENSORLAB_ALSO_SIMD
template <class V>
TENSORLAB_HOST_DEVICE TENSORLAB_INLINE V activation_gradient(JointActivation activation, V grad, V result) {
  return activation == JointActivation::tanh ? grad * (V(1) - result * result) : math::relu_gradient(grad, result);
}

template <class T>
struct Joint {
  const T* encoder;    ///< [batch, time, features]
  const T* predictor;  ///< [batch, labels + 1, features]
  const T* weight;     ///< [classes, features]
  const T* bias;       ///< [classes], or null
  std::int64_t features;
  JointActivation activation;

  /// Element j of class c's weights, with the bias at j = features.
  [[nodiscard]] TENSORLAB_HOST_DEVICE T weight_at(std::int64_t c, std::int64_t j) const {
    return j < features ? weight[c * features + j] : j == features && bias != nullptr ? bias[c] : convert<T>(0.0F);
  }
};

/// The hidden values and logits of one tile on Cuda. That is 64 MiB of floats, and gives cuBLAS thousands of rows.
inline constexpr std::int64_t tile_elements = 1 << 24;

/// The working memory on Cuda. The front allocates it, so that a memory plan counts it. A tile is some whole frames.
template <class T>
struct Tiles {
  using P = Precise<T>;
  std::int64_t features = 0, classes = 0;  // rounded up for the tensor cores
  std::int64_t frames = 0;
  T* weight = nullptr;       // [classes, features]
  T* hidden = nullptr;       // [nodes, features]
  P* logits = nullptr;       // [nodes, classes]
  T* grad_logits = nullptr;  // in place of the logits, if they have its dtype
  P* grad_hidden = nullptr;
  P* grad_weight = nullptr;

  Tiles() = default;
  Tiles(Arena& arena, const Geometry& geometry, std::int64_t joint_features, std::int64_t elements, bool is_backward)
      : features(round_up(joint_features + 1, 8)),
        classes(round_up(geometry.logits.channels, 8)),
        frames(std::min(std::max<std::int64_t>(elements / (geometry.logits.width * (features + classes)), 1),
                        geometry.frames())) {
    const std::int64_t nodes = frames * geometry.logits.width;
    weight = arena.take<T>(classes * features);
    hidden = arena.take<T>(nodes * features);
    logits = arena.take<P>(nodes * classes);
    if (!is_backward) return;
    if constexpr (std::is_same_v<T, P>) {
      grad_logits = logits;
    } else {
      grad_logits = arena.take<T>(nodes * classes);
    }
    grad_hidden = arena.take<P>(nodes * features);
    grad_weight = arena.take<P>(classes * features);
  }
};

template <class T>
struct JointForward {
  Lattice<Precise<T>> lattice;
  Joint<T> joint;
  Tiles<T> tiles;
  Precise<T>* loss;
  const std::int64_t* labels;

  [[nodiscard]] double flops() const { return 2.0 * lattice.geometry.logits.numel() * joint.features; }
};

template <class T>
struct JointBackward {
  Lattice<Precise<T>> lattice;
  Joint<T> joint;
  Tiles<T> tiles;
  const Precise<T>* grad_loss;
  T* grad_encoder;             ///< Starts as zeros.
  Precise<T>* grad_predictor;  ///< Likewise.
  T* grad_weight;              ///< Null if neither the weight nor the bias needs a gradient.
  T* grad_bias;                ///< Null with it.

  [[nodiscard]] double flops() const {
    return (grad_weight != nullptr ? 6.0 : 4.0) * lattice.geometry.logits.numel() * joint.features;
  }

  TENSORLAB_HOST_DEVICE void set_grad_weight(std::int64_t c, std::int64_t j, Precise<T> value) const {
    (j < joint.features ? grad_weight[c * joint.features + j] : grad_bias[c]) = convert<T>(value);
  }
};

}  // namespace detail::rnnt

namespace detail {
template <class T>
struct KernelCalls<op::RnntJointLoss, T> : Calls<void(rnnt::JointForward<T>), void(rnnt::JointBackward<T>)> {};
}  // namespace detail

}  // namespace tensorlab
