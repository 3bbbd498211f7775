// Gradient clipping.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "tensorlab/optim/groups.hpp"

namespace tensorlab {
namespace detail {

template <class M>
concept NamesBackend = requires { typename M::backend; };

/// The first device among M's template arguments, at any depth; void if there is none.
template <class... M>
struct DeviceAmong {
  using type = void;
};
template <class M>
struct DeviceWithin : DeviceAmong<> {};
template <template <class...> class Template, class... Arguments>
struct DeviceWithin<Template<Arguments...>> : DeviceAmong<Arguments...> {};
template <class M, class... Rest>
struct DeviceAmong<M, Rest...> {
  using Own = std::conditional_t<NamesBackend<M>, M, typename DeviceWithin<M>::type>;
  using type = std::conditional_t<std::is_void_v<Own>, typename DeviceAmong<Rest...>::type, Own>;
};

template <class Named, class Module>
using NormDevice = std::conditional_t<std::is_void_v<Named>, typename DeviceAmong<Module, Cpu>::type, Named>;

class ClipGroup : public DeviceGroup {
 public:
  /// After `measure_together`.
  virtual void clip_norm(double max_norm) = 0;
  virtual void clip_value(double limit) = 0;
};

template <class T, class Device>
class TypedClipGroup final : public TypedGroup<ClipGroup, T, Device> {
 public:
  void add(const Tensor<T, Device>& grad) {
    if (!grad.defined()) return;
    entries_.push_back({.grad = grad.data(), .count = grad.numel()});
    ++grad.handle()->storage->version;
  }

  void report_norm_to(double* norm) { norm_ = norm; }

  void clip_norm(double max_norm) override {
    launch<op::ClipGradNorm, T, Device>(this->table(), this->squares(), max_norm, norm_);
  }

  void clip_value(double limit) override {
    this->list_gradients();
    launch<op::ClipGradValue, T, Device>(this->table(), static_cast<T>(limit));
  }

 private:
  std::vector<ParameterEntry<T>> entries() override { return entries_; }

  std::vector<ParameterEntry<T>> entries_;
  double* norm_ = nullptr;
};

/// Puts a parameter's gradient into the group of its dtype and device. That group writes the norm to `norm`, if given.
template <class T, class Device>
void add_clipped(Groups<ClipGroup>& groups, const Tensor<T, Device>& parameter, double* norm) {
  auto& group = find_or_add_group<TypedClipGroup<T, Device>>(groups);
  group.add(parameter.grad());
  group.report_norm_to(norm);
}

}  // namespace detail

namespace optim {

/// What `clip_grad_norm_` returns: a Tensor that may be discarded without a warning.
template <class Device>
struct GradientNorm : Tensor<double, Device> {
  GradientNorm(Tensor<double, Device> norm = {}) : Tensor<double, Device>(std::move(norm)) {}
};

/// Scales all gradients of `model` alike, so that their joint 2-norm is at most `max_norm`, and returns the norm that
/// they had. It does not wait for the device. Adam's `max_grad_norm` does the same for less.
///
/// The norm lies on the device among the model's template arguments, or on Cpu. For a model that has parameters
/// elsewhere, name one of their devices: `clip_grad_norm_<Cuda<0>>(model, 1.0)`.
template <class Device = void, class Module>
GradientNorm<detail::NormDevice<Device, Module>> clip_grad_norm_(const Module& model, Real max_norm) {
  using Target = detail::NormDevice<Device, Module>;
  if (!(max_norm > 0)) detail::fail("clip_grad_norm_: max_norm must be above 0, not ", max_norm);
  const auto norm = empty<double, Target>({});
  bool reported = false;
  detail::Groups<detail::ClipGroup> groups;
  nn::for_each_parameter(model, [&]<class P>(const std::string& /*key*/, const P& parameter) {
    constexpr bool on_target = std::is_same_v<DeviceOf<P>, Target>;
    constexpr bool device_known = on_target || !std::is_void_v<Device>;
    static_assert(device_known, "tensorlab: name the device for the norm, as in clip_grad_norm_<Cuda<0>>(model, 1.0)");
    if constexpr (gate<op::ClipGradNorm, DtypeOf<P>, DeviceOf<P>>()) {
      detail::add_clipped(groups, parameter, on_target ? norm.data() : nullptr);
      reported = reported || on_target;
    }
  });
  if (!reported) detail::fail("clip_grad_norm_: the model has no parameters on ", Target::name());
  detail::measure_together(groups, false);
  for (const auto& group : groups) group->clip_norm(max_norm);
  return norm;
}

/// Clamps each element of each gradient of `model` to [-clip_value, clip_value]. NaN stays NaN.
template <class Module>
void clip_grad_value_(const Module& model, Real clip_value) {
  if (!(clip_value > 0)) detail::fail("clip_grad_value_: clip_value must be above 0, not ", clip_value);
  detail::Groups<detail::ClipGroup> groups;
  nn::for_each_parameter(model, [&]<class P>(const std::string& /*key*/, const P& parameter) {
    if constexpr (gate<op::ClipGradValue, DtypeOf<P>, DeviceOf<P>>()) {
      detail::add_clipped(groups, parameter, nullptr);
    }
  });
  for (const auto& group : groups) group->clip_value(clip_value);
}

}  // namespace optim
}  // namespace tensorlab
