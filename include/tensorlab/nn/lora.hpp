// Low-rank adapters (Hu et al., 2021) on the linear layers of a model that is already built.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "tensorlab/nn/linear.hpp"
#include "tensorlab/ops/dropout.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/matmul.hpp"

namespace tensorlab {
namespace nn {

/// The defaults are those of the PEFT library.
struct LoraOptions {
  std::int64_t rank = 8;
  double alpha = 8;         ///< The adapter's result is multiplied by alpha / rank.
  double dropout = 0;       ///< On the adapter's input, in training.
  bool use_rslora = false;  ///< Multiplies by alpha / sqrt(rank) instead.
};

}  // namespace nn

namespace detail {

/// What is known of an adapter without its dtype and device.
class Adapter : public Parametrization {
 public:
  nn::LoraOptions options;

  /// Adds the adapter to `weight`, in place.
  virtual void merge_into(const Handle& weight) const = 0;
  /// Tells optimizers that the adapter's parameters are about to go.
  virtual void retire() const = 0;

 protected:
  explicit Adapter(const nn::LoraOptions& given) : Parametrization("a LoRA adapter", true), options(given) {}

  [[nodiscard]] double scale() const {
    const auto rank = static_cast<double>(options.rank);
    return options.alpha / (options.use_rslora ? std::sqrt(rank) : rank);
  }
};

template <class T, class Device>
class Lora final : public Adapter {
 public:
  Lora(const Shape& weight, const nn::LoraOptions& given)
      : Adapter(given),
        a_(default_initialised(empty<P, Device>({given.rank, weight[1]}), weight[1])),
        b_(zeros<P, Device>({weight[0], given.rank})) {}

  Member member(int index) override {
    if (index == 0) return a_.as("lora_A.weight");
    return index == 1 ? b_.as("lora_B.weight") : Member();
  }

  [[nodiscard]] Parametrization* copy() const override { return new Lora(*this); }

  [[nodiscard]] Handle weight(const Handle& own, bool /*training*/) const override {
    return (Weight(own) + matmul(scaled_b(), static_cast<const Weight&>(a_))).handle();
  }

  /// Each step keeps zeros in the padding, so one function serves a Tensor and a Padded.
  [[nodiscard]] Handle call(const void* object, const Handle& input, const Handle& row_lengths) const override {
    const auto& layer = *static_cast<const nn::Linear<T, Device>*>(object);
    layer.parametrization.graph_watch.read(layer.training);
    const Lengths<Device> lengths(row_lengths);
    const auto product = [&](const Value& x, const Weight& weight, const Weight& bias = {}) {
      return linear<T, Device, P>(x, lengths, weight, bias, Activation::none);
    };
    const Value x(input);
    const Value dropped = dropout(x, options.dropout, layer.training);
    const Value base = product(x, layer.weight, layer.bias);
    const Value y = base + product(product(dropped, a_), scaled_b());
    return (layer.activation == Activation::relu ? relu(y) : y).handle();
  }

  void merge_into(const Handle& own) const override {
    const NoGrad no_grad;
    make_plain(*own->storage);  // in int8, most of a small adapter would be rounded away
    Weight(own).copy_(Weight(weight(own, false)));
  }

  void retire() const override {
    note_new_parameters(a_.handle());
    note_new_parameters(b_.handle());
  }

 private:
  using P = Precise<T>;
  using Weight = Tensor<P, Device>;
  using Value = Tensor<T, Device>;

  /// B is far smaller than the result that it gives.
  [[nodiscard]] Weight scaled_b() const { return static_cast<const Weight&>(b_) * scale(); }

  SharedState<nn::Parameter<P, Device>> a_, b_;
};

/// An nn::Linear of any dtype and device, while a walk is at it.
struct LinearLayer {
  const std::string& key;
  ParametrizationSlot& slot;
  const Handle& weight;
  /// Null for a class that derives from nn::Linear, whose own call might pass the adapter by.
  Adapter* (*make_adapter)(const Shape& weight, const nn::LoraOptions& options);

  [[nodiscard]] Adapter* adapter() const {
    return slot.has_adapter() ? static_cast<Adapter*>(slot.current.get()) : nullptr;
  }

  void check_takes_adapter(const char* op) const {
    if (slot.current) fail(op, ": '", key, "' already has ", slot.current->name, ", and cannot take an adapter");
    if (make_adapter == nullptr) {
      fail(op, ": '", key, "' derives from nn::Linear, and might not use an adapter; make the Linear a member of it");
    }
  }
};

template <class Layer, class T, class Device>
LinearLayer as_linear_layer(const std::string& key, nn::Linear<T, Device>& layer) {
  const auto make = [](const Shape& weight, const nn::LoraOptions& options) -> Adapter* {
    return new Lora<T, Device>(weight, options);
  };
  return {key, layer.parametrization, layer.weight.handle(), takes_parametrization<Layer>() ? +make : nullptr};
}

template <class Model>
void for_each_linear(const Model& model, FunctionRef<void(const LinearLayer&)> f) {
  auto visit = [&]<class Member>([[maybe_unused]] const std::string& key, [[maybe_unused]] Member& member) {
    if constexpr (requires { as_linear_layer<Member>(key, member); }) f(as_linear_layer<Member>(key, member));
  };
  walk(model, visit);
}

template <class Model>
constexpr void check_can_adapt() {
  constexpr bool can_change = !std::is_const_v<Model>;
  static_assert(can_change,
                "tensorlab: adding, merging or removing adapters changes the model, so it must not be const");
}

inline void check_lora_options(const char* op, const nn::LoraOptions& options) {
  if (options.rank >= 1 && std::isfinite(options.alpha) && options.dropout >= 0 && options.dropout <= 1) return;
  fail(op, ": rank must be at least 1, alpha finite and dropout from 0 to 1, not ", options.rank, ", ", options.alpha,
       " and ", options.dropout);
}

inline bool is_adapter_key(const std::string& key) {
  return key.ends_with("lora_A.weight") || key.ends_with("lora_B.weight");
}

/// Takes every adapter off, after `before(layer)`.
template <class Model>
void take_adapters_off(const char* op, Model& model, FunctionRef<void(const LinearLayer&)> before) {
  check_can_adapt<Model>();
  bool has_any = false;
  for_each_linear(model, [&](const LinearLayer& layer) {
    if (layer.adapter() == nullptr) return;
    has_any = true;
    before(layer);
    layer.adapter()->retire();
    layer.slot.current = nullptr;
  });
  if (!has_any) fail(op, ": the model has no adapters");
}

}  // namespace detail

namespace nn {

/// Puts an adapter on each nn::Linear of `model` for whose key, such as "layers.0.q_proj", `wanted(key)` is true, and
/// freezes every parameter that is not an adapter's. Such a layer adds B(A(dropout(x))) * alpha / rank to its result,
/// before its activation, and has the parameters "lora_A.weight" [rank, inputs] and "lora_B.weight" [outputs, rank].
/// B starts at zero, so the model computes what it did. Call it before an optimizer is made. It returns the number of
/// new adapters, and throws if that would be 0.
template <class Model, class Predicate>
  requires std::is_invocable_r_v<bool, Predicate&, const std::string&>
std::int64_t add_lora(Model& model, Predicate wanted, const LoraOptions& options = {}) {
  detail::check_can_adapt<Model>();
  detail::check_lora_options("add_lora", options);
  // The first pass changes nothing, so a model that is refused stays as it was.
  std::string chosen, example;
  detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
    if (example.empty()) example = layer.key;
    chosen += wanted(layer.key) ? '1' : '0';
    if (chosen.back() == '1') layer.check_takes_adapter("add_lora");
  });
  if (chosen.empty()) detail::fail("add_lora: the model has no nn::Linear");
  if (chosen.find('1') == std::string::npos) {
    detail::fail("add_lora: the predicate chose none of the model's linear layers, whose keys are like '", example,
                 "'");
  }
  std::size_t next = 0;
  std::int64_t added = 0;
  detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
    if (chosen[next++] == '0' || layer.slot.current) return;  // a layer may be listed twice
    layer.slot.current.reset(layer.make_adapter(layer.weight->shape, options));
    detail::note_new_parameters(layer.weight);
    ++added;
  });
  for_each_parameter(model, [](const std::string& key, const auto& parameter) {
    if (!detail::is_adapter_key(key)) parameter.requires_grad_(false);
  });
  return added;
}

/// The same for all of its linear layers.
template <class Model>
std::int64_t add_lora(Model& model, const LoraOptions& options = {}) {
  return add_lora(model, [](const std::string& /*key*/) { return true; }, options);
}

/// Adds each adapter to its layer's weight, and takes it off. The model then has its old keys and speed, and stays
/// frozen. A quantised weight becomes float. It throws, and changes nothing, if such a weight is tied to another.
template <class Model>
void merge_lora(Model& model) {
  detail::TensorNumbers seen, tied;
  detail::walk_erased(model, [&](const detail::MemberInfo& member) {
    if (member.tensor != nullptr && !seen.add(*member.tensor)) tied.add(*member.tensor);
  });
  detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
    if (layer.adapter() == nullptr || tied.find(layer.weight) < 0) return;
    detail::fail("merge_lora: the weight of '", layer.key,
                 "' is tied to another, which would change too; untie it with ",
                 "layer.weight = nn::clone(layer.weight)");
  });
  detail::take_adapters_off("merge_lora", model,
                            [](const detail::LinearLayer& layer) { layer.adapter()->merge_into(layer.weight); });
}

/// Takes the adapters off without merging them. The model stays frozen.
template <class Model>
void remove_lora(Model& model) {
  detail::take_adapters_off("remove_lora", model, [](const detail::LinearLayer& /*layer*/) {});
}

}  // namespace nn
}  // namespace tensorlab
