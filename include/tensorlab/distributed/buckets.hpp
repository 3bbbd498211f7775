// Gradients that lie side by side, so that one call sums them over the ranks while backward goes on.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <typeindex>
#include <vector>

#include "tensorlab/core/creation.hpp"
#include "tensorlab/distributed/group.hpp"
#include "tensorlab/ops/elementwise.hpp"

namespace tensorlab::detail {

/// What became of a parameter's gradient in a step. The ranks go by the highest of theirs.
enum class Arrival : std::uint8_t {
  none,
  in_time,
  late,  ///< Some came after its bucket had left, as when a checkpointed layer is used twice.
};

class GradientBucket {
 public:
  GradientBucket() = default;
  GradientBucket(const GradientBucket&) = delete;
  GradientBucket& operator=(const GradientBucket&) = delete;
  virtual ~GradientBucket() = default;

  virtual void scale(double factor) = 0;
  /// Until `close`, each gradient that arrives is followed by a call of `on_arrival`.
  virtual void open(const std::function<void()>& on_arrival) = 0;
  /// Whether all has arrived that did in earlier steps.
  [[nodiscard]] virtual bool is_full() const = 0;
  virtual void send() = 0;
  /// Appends one for each parameter.
  virtual void report(std::vector<Arrival>& arrivals) const = 0;
  /// After `transport().finish()`. Takes its own from the front of `agreed`.
  virtual void receive(std::span<const Arrival>& agreed) = 0;
  virtual void close() noexcept = 0;
};

template <class T, class Device>
class TypedGradientBucket final : public GradientBucket {
 public:
  static std::unique_ptr<GradientBucket> make(std::span<const Handle> parameters) {
    return std::make_unique<TypedGradientBucket>(parameters);
  }

  explicit TypedGradientBucket(std::span<const Handle> parameters) {
    const auto room = [](const Handle& parameter) { return round_up(parameter->shape.numel(), 64 / sizeof(T)); };
    std::int64_t size = 0;
    for (const Handle& parameter : parameters) size += room(parameter);
    const Requesting requesting(MemoryUse::gradients);
    all_ = filled<T, Device>({size}, T(0));
    for (std::int64_t offset = 0; const Handle& parameter : parameters) {
      Member& member = members_.emplace_back(Member{std::static_pointer_cast<Leaf<T, Device>>(parameter->node)});
      member.gradient = alias(all_, parameter->shape, member.leaf->strides, offset);
      Tensor<T, Device>(parameter).set_grad_buffer(member.gradient);
      offset += room(parameter);
    }
  }

  void scale(double factor) override { all_.copy_(all_ * factor); }

  void open(const std::function<void()>& on_arrival) override {
    for (Member& member : members_) {
      member.arrivals = 0;
      member.leaf->after_hooks = [&member, &on_arrival] {
        ++member.arrivals;
        on_arrival();
      };
    }
  }

  [[nodiscard]] bool is_full() const override {
    return std::ranges::all_of(members_, [this](const Member& member) {
      return member.leaf->lent.expired() && member.arrivals >= (has_learned_ ? member.most_arrivals : 1);
    });
  }

  void send() override {
    for (Member& member : members_) {
      // What comes from now on must not touch memory that is being sent, so the leaf makes itself another place.
      member.was_in_time = std::exchange(member.leaf->has_gradient, false);
      member.leaf->gradient = {};
      if (!member.was_in_time) member.gradient.zero_();
    }
    SideLane<Device>::run([this] { sum(all_, Completion::later); });
  }

  void report(std::vector<Arrival>& arrivals) const override {
    for (const Member& member : members_)
      arrivals.push_back(member.leaf->has_gradient ? Arrival::late
                         : member.was_in_time      ? Arrival::in_time
                                                   : Arrival::none);
  }

  void receive(std::span<const Arrival>& agreed) override {
    SideLane<Device>::join();
    for (Member& member : members_) {
      Leaf<T, Device>& leaf = *member.leaf;
      const Arrival arrival = std::exchange(agreed, agreed.subspan(1))[0];
      if (arrival == Arrival::late) {
        const auto rest = leaf.has_gradient ? leaf.gradient : allocate<T, Device>(leaf.shape, leaf.strides).zero_();
        sum(rest, Completion::now);
        launch<op::Accumulate, T, Device>(member.gradient.output(), rest.input());
      }
      leaf.has_gradient = arrival != Arrival::none;
      member.most_arrivals = std::max(member.most_arrivals, member.arrivals);
    }
    has_learned_ = true;
  }

  void close() noexcept override {
    for (Member& member : members_) {
      member.leaf->after_hooks = nullptr;
      member.leaf->gradient = member.gradient;
    }
  }

 private:
  struct Member {
    std::shared_ptr<Leaf<T, Device>> leaf;
    Tensor<T, Device> gradient;
    int arrivals = 0, most_arrivals = 0;
    bool was_in_time = false;
  };

  static void sum(const Tensor<T, Device>& dense, Completion when) {
    exchange<op::AllReduce, T, Device>(dense.data(), dense.numel(), distributed::ReduceOp::sum, when);
  }

  Tensor<T, Device> all_;
  std::vector<Member> members_;
  bool has_learned_ = false;
};

/// A parameter of any dtype and device.
struct Replica {
  std::string key;
  Handle tensor;
  std::int64_t bytes;
  std::type_index type;
  std::unique_ptr<GradientBucket> (*make_bucket)(std::span<const Handle> parameters);
  bool (*has_gradient)(const Handle& tensor);
};

/// From the last parameter to the first, which is about the order in which backward reaches them.
inline std::vector<std::unique_ptr<GradientBucket>> fill_buckets(std::span<const Replica> parameters,
                                                                 std::int64_t most_bytes) {
  std::int64_t total = 0;
  for (const Replica& parameter : parameters) total += parameter.tensor->node ? parameter.bytes : 0;
  // A small model in one bucket would leave nothing to overlap.
  most_bytes = std::min(most_bytes, std::max<std::int64_t>(total / 4, 1 << 18));

  std::vector<std::unique_ptr<GradientBucket>> buckets;
  for (auto next = parameters.rbegin(); next != parameters.rend();) {
    const Replica& first = *next;
    std::vector<Handle> members;
    for (std::int64_t bytes = 0; next != parameters.rend() && next->type == first.type; ++next) {
      if (!next->tensor->node) continue;
      bytes += next->bytes;
      if (bytes > most_bytes && !members.empty()) break;
      members.push_back(next->tensor);
    }
    if (!members.empty()) buckets.push_back(first.make_bucket(members));
  }
  return buckets;
}

}  // namespace tensorlab::detail
