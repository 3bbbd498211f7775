// Packing and quantising a model's weights for inference on Cpu.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/nn/conv.hpp"
#include "tensorlab/nn/embedding.hpp"
#include "tensorlab/ops/packed_weight/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/packed_weight/cpu.hpp"
#endif

namespace tensorlab {
namespace detail {

/// A weight that a layer multiplies by, or looks rows up in.
struct LayerWeight {
  std::string layer;  ///< Its key.
  Handle tensor;
  WeightLayout layout;
  bool is_table = false;
  bool is_chosen = true;
};
using LayerWeights = std::vector<LayerWeight>;

/// They add nothing for a weight that is undefined, or that the usual kernels are faster with.
void add_matrix(LayerWeights& weights, const std::string& layer, const Handle& matrix, bool is_table);
void add_filters(LayerWeights& weights, const std::string& layer, const Handle& filters, const Conv2dOptions& options,
                 bool is_causal);

using MakePacked = std::shared_ptr<PackedWeight> (*)(const WeightLayout& layout);

/// Packs the weights whose layers are all chosen, and returns how many those are.
std::int64_t pack_chosen(const LayerWeights& weights, MakePacked make, bool quantizes);

template <class Op>
std::shared_ptr<PackedWeight> make_packed(const WeightLayout& layout) {
  std::shared_ptr<PackedWeight> made;
  launch<Op, float, Cpu>(layout, &made);
  return made;
}

/// Collects the weights in float on Cpu. With `Quantizes`, any other is a build error.
template <bool Quantizes>
struct WeightCollector {
  LayerWeights weights;

  template <class T, class Device>
  static constexpr bool takes() {
    if constexpr (Quantizes) return gate<op::Quantize, T, Device>();
    return std::is_same_v<Tensor<T, Device>, Tensor<float, Cpu>>;
  }

  template <class T, class Device>
  void add(const std::string& key, const nn::Conv1d<T, Device>& layer) {
    const Conv1dOptions& given = layer.options;
    if constexpr (takes<T, Device>()) {
      if (!layer.weight.defined()) return;
      add_filters(weights, key, layer.weight.detach().unsqueeze(3).handle(),
                  {.stride = {given.stride, 1}, .dilation = {given.dilation, 1}, .groups = given.groups}, given.causal);
    }
  }
  template <class T, class Device>
  void add(const std::string& key, const nn::Conv2d<T, Device>& layer) {
    if constexpr (takes<T, Device>()) add_filters(weights, key, layer.weight.handle(), layer.options, false);
  }
  template <class T, class Device>
  void add(const std::string& key, const nn::Embedding<T, Device>& layer) {
    if constexpr (takes<T, Device>()) add_matrix(weights, key, layer.weight.handle(), true);
  }

  template <class Member>
  void operator()([[maybe_unused]] const std::string& key, [[maybe_unused]] Member& member) {
    if constexpr (requires { member.for_each_matrix(AnyMatrix()); }) {
      member.for_each_matrix([&, this]<class T, class Device>(const Tensor<T, Device>& matrix) {
        if constexpr (takes<T, Device>()) add_matrix(this->weights, key, matrix.handle(), false);
      });
    } else if constexpr (requires { this->add(key, member); }) {
      add(key, member);
    }
  }

 private:
  struct AnyMatrix {
    template <class Matrix>
    void operator()(const Matrix& /*matrix*/) const {}
  };
};

template <bool Quantizes = false, class Model>
LayerWeights layer_weights(Model& model) {
  constexpr bool can_change = !std::is_const_v<Model>;
  static_assert(can_change, "tensorlab: pack_weights and quantize change the model, so it must not be const");
  WeightCollector<Quantizes> collector;
  walk(model, collector);
  return std::move(collector.weights);
}

#if !defined(TENSORLAB_PREBUILT)
/// Memory that others can see must stay where it is.
inline bool is_whole_weight(const Handle& x) {
  const Storage& storage = *x->storage;
  return x->offset == 0 && x->shape.numel() > 0 && x->shape.numel() == storage.weight_count && !storage.foreign &&
         !storage.is_exported &&
         (storage.is_packed || storage.memory.get_deleter().bytes == storage.weight_count * sizeof(float));
}

[[gnu::cold]] TENSORLAB_COMPILED void add_matrix(LayerWeights& weights, const std::string& layer, const Handle& matrix,
                                                 bool is_table) {
  if (!matrix || matrix->shape.rank() != 2 || !is_whole_weight(matrix) ||
      !same_layout(matrix->shape, matrix->strides, contiguous_strides(matrix->shape)))
    return;
  weights.push_back({layer, matrix, {.outputs = matrix->shape[0], .inputs = matrix->shape[1]}, is_table});
}

[[gnu::cold]] TENSORLAB_COMPILED void add_filters(LayerWeights& weights, const std::string& layer,
                                                  const Handle& filters, const Conv2dOptions& options, bool is_causal) {
  if (!filters || filters->shape.rank() != 4 || !is_whole_weight(filters)) return;
  const Shape& shape = filters->shape;
  WeightLayout layout{shape[0], shape[2], shape[3], shape[1], options.groups};
  if (!same_layout(shape, filters->strides, {layout.row_size(), 1, layout.width * layout.inputs, layout.inputs}))
    return;
  const auto is = [](Size2 size, std::int64_t height) { return size.height == height && size.width == 1; };
  const bool is_plain = layout.groups == 1 && is(options.dilation, 1) && layout.height == 3;
  const bool takes_winograd = is_plain && layout.width == 3 && is(options.stride, 1) && layout.inputs % 8 == 0;
  const bool has_narrow_groups =
      layout.groups != 1 && (layout.groups < 1 || layout.outputs % layout.groups != 0 || layout.group_outputs() < 8);
  if (takes_winograd || has_narrow_groups) return;
  // The fast form lets a later frame change the rounding of an earlier one.
  layout.halves_time = is_plain && layout.width == 1 && is(options.stride, 2) && layout.inputs >= 64 && !is_causal;
  weights.push_back({layer, filters, layout});
}

[[gnu::cold]] inline void pack_storage(const LayerWeight& weight, MakePacked make, bool quantizes) {
  Storage& storage = *weight.tensor->storage;
  WeightLayout layout = weight.layout;
  layout.halves_time &= !quantizes;
  // Initial values that are still deferred stay so, and a load then packs as it reads.
  const bool is_blank = storage.deferred && storage.deferred->count() == layout.numel();
  const float* const values = is_blank ? nullptr : Tensor<float>(weight.tensor).input().data;
  const Requesting requesting(MemoryUse::weights);
  std::shared_ptr<PackedWeight> packed = make(layout);
  if (values != nullptr) pack_rows(*packed, values);
  storage.packed = std::move(packed);
  storage.unpack = &unpack_storage;
  storage.is_packed = true;
  storage.may_differ_from_packed = false;
  storage.memory = nullptr;
  ++storage.version;
  storage.entry =
      std::make_unique<LedgerEntry>(Holding{&allocator_of<Cpu>(), layout.numel() * (quantizes ? 1 : 4),
                                            weight.tensor->shape, quantizes ? "int8" : "float", MemoryUse::weights});
}

[[gnu::cold]] TENSORLAB_COMPILED std::int64_t pack_chosen(const LayerWeights& weights, MakePacked make,
                                                          bool quantizes) {
  constexpr std::int64_t fewest_quantized_inputs = 16;
  std::unordered_map<const Storage*, bool> is_wanted;
  for (const LayerWeight& weight : weights) {
    if (weight.is_table && !quantizes) continue;  // a row is quickest to look up where it lies
    const bool is_deep = !quantizes || weight.layout.inputs >= fewest_quantized_inputs;
    is_wanted.try_emplace(weight.tensor->storage.get(), true).first->second &= weight.is_chosen && is_deep;
  }
  std::int64_t count = 0;
  for (const LayerWeight& weight : weights) {
    const std::shared_ptr<Storage>& storage = weight.tensor->storage;
    if ((weight.is_table && !quantizes) || !std::exchange(is_wanted[storage.get()], false)) continue;
    ++count;
    if (!storage->is_packed || (quantizes && !storage->packed->is_quantized)) {
      const bool frees_memory = storage->memory != nullptr;
      pack_storage(weight, make, quantizes);
      if (frees_memory) empty_cache<Cpu>();  // else the whole model would be held twice by the end
    } else if (storage->memory && packed_weight_of(storage)) {
      storage->memory = nullptr;  // the plain elements that somebody asked for
      ++storage->version;
    }
  }
  empty_cache<Cpu>();
  return count;
}
#endif

template <class List>
struct FirstParameter : std::type_identity<nn::Parameter<float, Cpu>> {};
template <class First, class... Rest>
struct FirstParameter<Types<First, Rest...>>
    : std::conditional_t<ParameterTensor<First>, std::type_identity<First>, FirstParameter<Types<Rest...>>> {};

/// Float on Cpu, unless the model is known to have no such parameter. Refusing that model before the walk, which is
/// deep, keeps the build error short.
template <class Model, class List = TensorTypes<Model>>
using UsualParameter = typename FirstParameter<
    std::conditional_t<List::template contains<nn::Parameter<float, Cpu>> || List::template contains<UnknownTensors>,
                       Types<>, List>>::type;

/// `is_chosen(weight)` sees each use of a weight.
template <class Model>
std::int64_t quantize_chosen(Model& model, FunctionRef<bool(const LayerWeight&)> is_chosen) {
  LayerWeights weights = layer_weights<true>(model);
  for (LayerWeight& weight : weights) weight.is_chosen = is_chosen(weight);
  const std::int64_t count = pack_chosen(weights, &make_packed<op::Quantize>, true);
  nn::for_each_parameter(model, [](const std::string& /*key*/, const auto& parameter) {
    const Storage& storage = *parameter.handle()->storage;
    if (storage.is_packed && storage.packed->is_quantized) parameter.requires_grad_(false);
  });
  return count;
}

}  // namespace detail

namespace nn {

/// Rearranges the weights of the model's linear, convolutional, attention and recurrent layers for inference, so that
/// no call has to do that again. The packed form takes the place of the plain one, so pointers to a weight's elements
/// become invalid. Results change only by rounding. A weight that is written to, or that any other op reads, becomes
/// plain again, except by `io::load`. Only float weights on Cpu are packed, and it returns how many there are. No
/// other thread may use the model meanwhile.
template <class Model>
std::int64_t pack_weights(Model& model) {
  return detail::pack_chosen(detail::layer_weights(model), &detail::make_packed<op::PackWeight>, false);
}

/// Rounds the weights of each layer for whose key, such as "layers.0.q_proj", `wanted(key)` is true to int8, with a
/// scale for each output channel, and freezes them. Unfreezing one makes it float again. Such a layer takes and gives
/// float, and multiplies in int8. It covers the layers of `pack_weights` and embeddings, if they have at least 16
/// inputs. A tied weight is quantised only if all of its layers are wanted. It returns the number of quantised weights,
/// and throws if that would be 0. A model that is not in float on Cpu is a build error.
template <class Model, class Predicate>
  requires std::is_invocable_r_v<bool, Predicate&, const std::string&>
std::int64_t quantize(Model& model, Predicate wanted) {
  using Usual = detail::UsualParameter<Model>;
  std::string example;
  std::int64_t count = 0;
  if constexpr (gate<op::Quantize, DtypeOf<Usual>, DeviceOf<Usual>>()) {
    count = detail::quantize_chosen(model, [&](const detail::LayerWeight& weight) -> bool {
      if (example.empty()) example = weight.layer;
      return wanted(weight.layer);
    });
  }
  if (count > 0) return count;
  detail::fail("quantize: no layer was chosen that can be quantised",
               example.empty() ? "" : detail::message("; the model's keys are like '", example, "'"));
}

/// The same for all of its layers.
template <class Model>
std::int64_t quantize(Model& model) {
  return quantize(model, [](const std::string& /*key*/) { return true; });
}

/// Whether `weight`, or the weight that it is a view of, is held in int8.
template <class T, class Device>
bool is_quantized(const Tensor<T, Device>& weight) {
  const auto packed = weight.defined() ? detail::packed_weight_of(weight.handle()->storage) : nullptr;
  return packed && packed->is_quantized;
}

}  // namespace nn
}  // namespace tensorlab
