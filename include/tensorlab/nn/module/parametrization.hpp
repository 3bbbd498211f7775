// How a layer that is already built takes further tensors, from which it computes its weight. Weight norm, spectral
// norm and low-rank adapters derive from one interface, so only programs that use them compile them.
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>

#include "tensorlab/nn/module/hook_slot.hpp"
#include "tensorlab/nn/parameter.hpp"

namespace tensorlab::detail {

class Parametrization {
 public:
  struct Member {
    const char* name = nullptr;
    void* tensor = nullptr;  ///< A Parameter or a Buffer, with the dtype and device of the layer's weight.
    bool is_parameter = true;
  };

  Parametrization& operator=(const Parametrization&) = delete;
  virtual ~Parametrization() = default;

  /// One without a name follows the last.
  virtual Member member(int index) = 0;
  /// A new one that shares its tensors with this.
  [[nodiscard]] virtual Parametrization* copy() const = 0;
  /// The weight that the layer computes with. `own` is the layer's member `weight`.
  [[nodiscard]] virtual Handle weight(const Handle& own, bool training) const = 0;
  /// Only for an adapter: the whole result of the layer, which is cheaper than its weight.
  [[nodiscard]] virtual Handle call(const void* /*layer*/, const Handle& /*x*/, const Handle& /*lengths*/) const {
    return {};
  }

  const char* const name;  ///< For messages.
  const bool is_adapter;

 protected:
  Parametrization(const char* its_name, bool adapts) : name(its_name), is_adapter(adapts) {}
  Parametrization(const Parametrization&) = default;
};

/// The member `parametrization` of a layer.
struct ParametrizationSlot {
  std::shared_ptr<Parametrization> current;  ///< Never shared, but quicker to compile than a unique_ptr.
  GraphWatch graph_watch;

  template <class P, class Device, class F>
  void for_each_member(F& f) {
    for (int i = 0; current; ++i) {
      const Parametrization::Member member = current->member(i);
      if (member.name == nullptr) return;
      if (member.is_parameter) {
        f(member.name, *static_cast<nn::Parameter<P, Device>*>(member.tensor));
      } else {
        f(member.name, *static_cast<nn::Buffer<P, Device>*>(member.tensor));
      }
    }
  }

  [[nodiscard, gnu::noinline]] Handle weight(const Handle& own, const bool& training) const {
    if (!current) return own;
    if (own && !current->is_adapter)
      fail(current->name,
           ": the layer's `weight` was assigned or tied, but is not used; do that before the norm is added");
    graph_watch.read(training);
    return current->weight(own, training);
  }

  [[nodiscard]] bool has_adapter() const { return current && current->is_adapter; }

  template <class X>
  [[nodiscard]] X call(const void* layer, const X& x) const {
    const auto lengths = lengths_of(x);
    return rewrap<X>(TensorOf<X>(current->call(layer, values_of(x).handle(), lengths.handle())), lengths);
  }
};

/// A Parameter or a Buffer of a Parametrization. Unlike those, it can be copied, and then refers to the same tensor.
template <class State>
struct SharedState : State {
  explicit SharedState(const State& other) {
    static_cast<TensorOf<State>&>(*this) = other;
    note_place(this->handle());
  }
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): the base cannot be copied
  SharedState(const SharedState& other) : SharedState(static_cast<const State&>(other)) {}
  SharedState& operator=(const SharedState&) = delete;
  ~SharedState() = default;

  Parametrization::Member as(const char* name) { return {name, static_cast<State*>(this), ParameterTensor<State>}; }
};

/// For the weight of a layer whose parameters change: optimizers that hold it are out of date.
inline void note_new_parameters(const Handle& weight) {
  ++weight->revision;
  HostObserver::note_layer_change();
}

/// A class that derives from a layer has its slot, but may never use it.
template <class Layer>
constexpr bool takes_parametrization() {
  using Own = typename Unhooked<Layer>::Type;
  return !std::is_const_v<Layer> &&
         requires { requires std::is_same_v<decltype(&Own::parametrization), ParametrizationSlot Own::*>; };
}

template <class Layer>
constexpr bool check_takes_parametrization() {
  constexpr bool fits = takes_parametrization<Layer>();
  static_assert(fits, "tensorlab: weight_norm and spectral_norm take an nn::Linear or a convolution that is not const");
  return fits;
}

inline void check_is_free(const char* op, const ParametrizationSlot& slot) {
  if (slot.current) fail(op, ": the layer already has ", slot.current->name, ", and cannot take another");
}

/// Makes the weight that a norm computes from `original` the layer's own again.
template <class Layer, class P, class Device>
void remove_norm(Layer& layer, const Tensor<P, Device>& original) {
  const bool is_trained = original.requires_grad();
  const NoGrad no_grad;
  // A clone has the order in memory that the layer's kernel reads fastest.
  layer.weight = nn::Parameter<P, Device>(
      original.clone().copy_(Tensor<P, Device>(layer.parametrization.current->weight({}, false))));
  layer.weight.requires_grad_(is_trained);
  note_new_parameters(original.handle());
  layer.parametrization.current = nullptr;
}

}  // namespace tensorlab::detail

/// Internal: in place of TENSORLAB_MEMBERS(weight, bias), for a layer<T, Device> that takes hooks, weight norm and
/// spectral norm. Its call must go through a LayerCall, and compute with `effective_weight()`.
#define TENSORLAB_WEIGHTED_LAYER()                                                                            \
  bool training = true;                                                                                       \
  ::tensorlab::detail::HookSlot hooks;                                                                        \
  ::tensorlab::detail::ParametrizationSlot parametrization;                                                   \
  template <class TensorlabVisitor>                                                                           \
  void for_each_member(TensorlabVisitor&& tensorlab_visitor) {                                                \
    tensorlab_visitor("weight", weight);                                                                      \
    tensorlab_visitor("bias", bias);                                                                          \
    parametrization.for_each_member<Precise<T>, Device>(tensorlab_visitor);                                   \
  }                                                                                                           \
  auto tensorlab_member_types()                                                                               \
      -> ::tensorlab::detail::MemberTypes<decltype(this), decltype(weight), decltype(bias),                   \
                                          nn::Parameter<Precise<T>, Device>, nn::Buffer<Precise<T>, Device>>; \
  Tensor<Precise<T>, Device> effective_weight() const {                                                       \
    return Tensor<Precise<T>, Device>(parametrization.weight(weight.handle(), training));                     \
  }
