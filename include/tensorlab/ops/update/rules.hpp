// The optimizers' arithmetic, which is PyTorch's. Each tag holds its settings, and has
//   state_names()                 its arrays for each parameter; null for one that these settings do not need
//   factors<T>(lr, step)          what one step needs, worked out once for each parameter
//   change(factors, grad, state)  updates the state, and gives what is taken from the weight
#pragma once

#include <array>
#include <cmath>

#include "tensorlab/base/built_in_ops.hpp"
#include "tensorlab/base/math.hpp"

namespace tensorlab {
namespace detail {

inline constexpr int most_states = 3;
using StateNames = std::array<const char*, most_states>;

}  // namespace detail

namespace op {

struct Adam {
  static constexpr auto numbers = detail::Numbers::precise;
  static constexpr int states = 2;
  double beta1, beta2, eps;

  template <class T>
  struct Factors {
    T one_minus_beta1, beta2, one_minus_beta2, step_size, inverse_root_correction, eps;
  };

  [[nodiscard]] static detail::StateNames state_names() { return {"exp_avg", "exp_avg_sq"}; }

  template <class T>
  [[nodiscard]] TENSORLAB_HOST_DEVICE Factors<T> factors(double lr, double step) const {
    return {T(1 - beta1),
            T(beta2),
            T(1 - beta2),
            T(lr / (1 - std::pow(beta1, step))),
            T(1 / std::sqrt(1 - std::pow(beta2, step))),
            T(eps)};
  }

  TENSORLAB_ALSO_SIMD
  template <class T, class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static V change(const Factors<T>& f, V grad, std::array<V, states>& state) {
    auto& [mean, square] = state;
    mean = mean + (grad - mean) * V(f.one_minus_beta1);
    square = square * V(f.beta2) + grad * V(f.one_minus_beta2) * grad;
    return V(f.step_size) * (mean / (detail::math::sqrt(square) * V(f.inverse_root_correction) + V(f.eps)));
  }
};

struct Sgd {
  static constexpr auto numbers = detail::Numbers::precise;
  static constexpr int states = 1;
  double momentum, dampening;
  bool nesterov;

  template <class T>
  struct Factors {
    T lr, momentum, gain;
    bool nesterov;
  };

  [[nodiscard]] detail::StateNames state_names() const { return {momentum != 0 ? "momentum_buffer" : nullptr}; }

  template <class T>
  [[nodiscard]] TENSORLAB_HOST_DEVICE Factors<T> factors(double lr, double step) const {
    return {T(lr), T(momentum), T(step == 1 || momentum == 0 ? 1 : 1 - dampening), nesterov};
  }

  TENSORLAB_ALSO_SIMD
  template <class T, class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static V change(const Factors<T>& f, V grad, std::array<V, states>& state) {
    state[0] = state[0] * V(f.momentum) + grad * V(f.gain);
    return V(f.lr) * (f.nesterov ? grad + state[0] * V(f.momentum) : state[0]);
  }
};

struct RmsProp {
  static constexpr auto numbers = detail::Numbers::precise;
  static constexpr int states = 3;
  double alpha, eps, momentum;
  bool centered;

  template <class T>
  struct Factors {
    T lr, alpha, one_minus_alpha, centring, eps, momentum;
  };

  [[nodiscard]] detail::StateNames state_names() const {
    return {"square_avg", centered ? "grad_avg" : nullptr, momentum != 0 ? "momentum_buffer" : nullptr};
  }

  template <class T>
  [[nodiscard]] TENSORLAB_HOST_DEVICE Factors<T> factors(double lr, double /*step*/) const {
    return {T(lr), T(alpha), T(1 - alpha), T(centered ? 1 - alpha : 0), T(eps), T(momentum)};
  }

  TENSORLAB_ALSO_SIMD
  template <class T, class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static V change(const Factors<T>& f, V grad, std::array<V, states>& state) {
    auto& [square, mean, velocity] = state;
    square = square * V(f.alpha) + grad * V(f.one_minus_alpha) * grad;
    mean = mean + (grad - mean) * V(f.centring);
    // Rounding can take the variance of a steady gradient below 0.
    velocity =
        velocity * V(f.momentum) + grad / (detail::math::sqrt(detail::math::relu(square - mean * mean)) + V(f.eps));
    return V(f.lr) * velocity;
  }
};

struct Adadelta {
  static constexpr auto numbers = detail::Numbers::precise;
  static constexpr int states = 2;
  double rho, eps;

  template <class T>
  struct Factors {
    T lr, rho, one_minus_rho, eps;
  };

  [[nodiscard]] static detail::StateNames state_names() { return {"square_avg", "acc_delta"}; }

  template <class T>
  [[nodiscard]] TENSORLAB_HOST_DEVICE Factors<T> factors(double lr, double /*step*/) const {
    return {T(lr), T(rho), T(1 - rho), T(eps)};
  }

  TENSORLAB_ALSO_SIMD
  template <class T, class V>
  TENSORLAB_HOST_DEVICE TENSORLAB_INLINE static V change(const Factors<T>& f, V grad, std::array<V, states>& state) {
    auto& [square, moved] = state;
    square = square * V(f.rho) + grad * V(f.one_minus_rho) * grad;
    grad = grad * detail::math::sqrt((moved + V(f.eps)) / (square + V(f.eps)));
    moved = moved * V(f.rho) + grad * V(f.one_minus_rho) * grad;
    return V(f.lr) * grad;
  }
};

}  // namespace op
}  // namespace tensorlab
