// Activation checkpointing: a part of a model keeps only its inputs, and runs again in backward.
#pragma once

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/random.hpp"

namespace tensorlab {
namespace detail {

/// While it lives, the device's generator is where it was at `key`. Nothing waits.
template <class Device>
class ReplayingRandom {
 public:
  explicit ReplayingRandom(const Tensor<std::uint64_t, Device>& key) { set(key); }
  ReplayingRandom(const ReplayingRandom&) = delete;
  ReplayingRandom& operator=(const ReplayingRandom&) = delete;
  ~ReplayingRandom() try { set(now_); } catch (const Error&) {
    return;  // a broken device fails the next op too
  }

 private:
  static void set(const Tensor<std::uint64_t, Device>& key) {
    launch<op::Generator, std::uint64_t, Device>(key.input().data);
  }

  Tensor<std::uint64_t, Device> now_ = take_random_key<Device>(0);
};

/// The state that layers read in the first pass of a checkpoint, which may have changed before the second.
TENSORLAB_ON_DEMAND
struct Replay {
  TENSORLAB_SHARED static inline thread_local Replay* recording = nullptr;
  TENSORLAB_SHARED static inline thread_local Replay* replaying = nullptr;

  /// `now`, or in a second pass what this call was given in the first. Checkpoints may be nested.
  static Handle same_again(Handle now) {
    if (replaying != nullptr && replaying->next < replaying->tensors.size())
      now = replaying->tensors[replaying->next++];
    if (recording != nullptr) recording->tensors.push_back(now);
    return now;
  }

  std::vector<Handle> tensors;
  std::size_t next = 0;
};

template <Operand X>
class CheckpointInput {
 public:
  explicit CheckpointInput(const X& x)
      : saved_("checkpoint", values_of(x)), lengths_(lengths_of(x)), wanted_(values_of(x).requires_grad()) {}

  [[nodiscard]] Like<X> as_leaf() const {
    const TensorOf<X> values = saved_->detach();
    if constexpr (is_differentiable<DtypeOf<X>>) values.requires_grad_(wanted_);
    if (wanted_) values.handle()->node->always_runs = true;
    return rewrap<X>(values, lengths_);
  }

  static TensorOf<X> gradient_of([[maybe_unused]] const Like<X>& leaf) {
    if constexpr (is_differentiable<DtypeOf<X>>) return values_of(leaf).grad();
    return {};
  }

 private:
  Saved<DtypeOf<X>, DeviceOf<X>> saved_;
  Lengths<DeviceOf<X>> lengths_;
  bool wanted_;
};

template <class F, class Result, class... Inputs>
struct Recomputation {
  F f;
  Tensor<std::uint64_t, DeviceOf<Result>> random_key;
  std::tuple<CheckpointInput<Inputs>...> inputs;
  Replay<std::void_t<F>> replay{};

  std::tuple<TensorOf<Result>, TensorOf<Inputs>...> operator()(const TensorOf<Result>& grad) {
    return with_indices(grad, std::index_sequence_for<Inputs...>{});
  }

  template <std::size_t... I>
  std::tuple<TensorOf<Result>, TensorOf<Inputs>...> with_indices(const TensorOf<Result>& grad,
                                                                 std::index_sequence<I...> /*indices*/) {
    const std::tuple<Like<Inputs>...> leaves(std::get<I>(inputs).as_leaf()...);
    // What `f` captured is older, and belongs to the outer pass.
    const std::uint64_t first_new_node = Node::next_order();
    TensorOf<Result> again;
    {
      const GradMode recording(true);
      const Setting recomputing(is_recomputing, true);
      const ReplayingRandom<DeviceOf<Result>> replaying(random_key);
      replay.next = 0;
      const Setting replaying_state(replay.replaying, &replay);
      again = values_of(f(std::get<I>(leaves)...));
    }
    if (again.requires_grad()) BackwardPass(again.handle()->node, first_new_node).run(grad.detach().handle(), false);
    return {TensorOf<Result>(), CheckpointInput<Inputs>::gradient_of(std::get<I>(leaves))...};
  }
};

}  // namespace detail

namespace nn {

/// `f(inputs...)`, with the same result and gradients, for one more forward pass and without the memory of what lies
/// between. Dropout draws the same masks again, and batch norm counts the batch once.
///
/// `f` is a module, which must live until backward, or a function, which is copied. It returns one Tensor or Padded.
/// An activation that it captures gets its gradient too.
template <class F, Operand... Inputs>
auto checkpoint(F&& f, const Inputs&... inputs) {
  using Result = Like<std::remove_cvref_t<std::invoke_result_t<F&, const Inputs&...>>>;
  using Plain = std::remove_cvref_t<F>;
  using Kept = std::conditional_t<detail::HasMembers<Plain> && std::is_lvalue_reference_v<F>,
                                  std::reference_wrapper<std::remove_reference_t<F>>, std::decay_t<F>>;
  if (!is_grad_enabled()) return Result(f(inputs...));
  detail::Recomputation<Kept, Result, Inputs...> backward{Kept(std::forward<F>(f)),
                                                          detail::take_random_key<DeviceOf<Result>>(0),
                                                          {detail::CheckpointInput<Inputs>(inputs)...}};
  Result result;
  {
    const NoGrad no_grad;
    const detail::Setting recording(backward.replay.recording, &backward.replay);
    result = backward.f(inputs...);
  }
  const TensorOf<Result> values = detail::values_of(result).detach();
  // The parameters need their gradients even where no input does.
  const auto anchor = detail::allocate<DtypeOf<Result>, DeviceOf<Result>>({0}).requires_grad_();
  attach_gradient("checkpoint", values, std::move(backward), anchor, detail::values_of(inputs)...);
  if (values.requires_grad()) values.handle()->node->always_runs = true;
  return detail::rewrap<Result>(values, detail::lengths_of(result));
}

}  // namespace nn
}  // namespace tensorlab
