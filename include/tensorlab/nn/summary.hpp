// A table of a model's layers: their shapes, parameters and work.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/base/table.hpp"
#include "tensorlab/nn/module.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <set>
#endif

namespace tensorlab {
namespace nn {

/// What `summary` gives.
struct Summary {
  /// A call of a module that has parameters, or an op between such calls.
  struct Layer {
    std::string name;             ///< The module's key; empty for an op, and for the model itself.
    std::string type;             ///< "Conv2d", or "max_pool2d".
    Shape output;                 ///< With the batch.
    std::int64_t parameters = 0;  ///< Those that no earlier row has used.
    double flops = 0;             ///< Of its matrix products, convolutions and attention, with two for a multiply-add.
  };

  std::vector<Layer> layers;
  std::int64_t batch = 0;  ///< The first input's first size.
  std::int64_t parameters = 0, trainable_parameters = 0;
  double flops = 0;

  [[nodiscard]] bool has_batch(const Shape& shape) const { return shape.rank() > 1 && shape[0] == batch; }

  /// Shapes are shown without the batch.
  [[nodiscard]] std::string string() const;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::string Summary::string() const {
  using detail::with_commas, detail::with_prefix;
  std::vector<std::vector<std::string>> rows{{"layer", "type", "output of each item", "parameters", "FLOPs"}};
  for (const Layer& layer : layers) {
    Shape shape = layer.output;
    if (has_batch(shape)) shape.erase(0);
    rows.push_back({layer.name, layer.type, shape.string() + (has_batch(layer.output) ? "" : " for all"),
                    layer.parameters > 0 ? with_commas(layer.parameters) : "",
                    layer.flops > 0 ? with_prefix(layer.flops, "") : ""});
    if (rows.back().back().ends_with(' ')) rows.back().back().pop_back();
  }
  return detail::message(
      detail::text_table(rows, 3), with_commas(parameters), " parameters",
      trainable_parameters == parameters ? "" : detail::message(" (", with_commas(trainable_parameters), " trainable)"),
      "; ", with_prefix(flops, "FLOP"), " forward for a batch of ", batch);
}
#endif

}  // namespace nn

namespace detail {

/// `show_members` shows the model to a visitor, and `run` calls it.
TENSORLAB_ON_DEMAND
nn::Summary summarise(FunctionRef<void(MemberVisitor)> show_members, std::int64_t batch, FunctionRef<void()> run);

#if !defined(TENSORLAB_PREBUILT)
/// Modules are plain structs, whose calls cannot be seen. So it sees ops, and gives each to the module whose parameters
/// it reads.
TENSORLAB_ON_DEMAND
class SummaryBuilder final : public ResultObserver {
 public:
  nn::Summary summary;

  SummaryBuilder() {
    ++watchers;
    watch_state.flops = 0;
  }
  ~SummaryBuilder() override { --watchers; }

  void add_module(const std::string& key, const std::type_info& type) { modules_.push_back({key, short_name(type)}); }

  /// After its module.
  void add_parameter(const std::string& key, const TensorData& tensor) {
    const auto owner = std::find_if(modules_.rbegin(), modules_.rend(), [&](const Module& module) {
      return module.key.empty() || key.starts_with(module.key + '.');
    });
    if (owner == modules_.rend() || derived_.contains(tensor.storage)) return;
    derived_[tensor.storage] = {parameters_.size()};
    parameters_.push_back({static_cast<std::size_t>(modules_.rend() - owner - 1), tensor.shape.numel()});
    summary.parameters += tensor.shape.numel();
    summary.trainable_parameters += tensor.node ? tensor.shape.numel() : 0;
  }

  /// What is computed from it alone belongs to a weight, and gets no row.
  void add_part_of_weight(const TensorData& tensor) { derived_[tensor.storage]; }

  void see(const char* op, const TensorData& result, std::initializer_list<Inspected> inputs) override {
    std::set<std::size_t> read;
    // These pick from a table by indices, which are not among the inputs.
    bool has_activation = std::string_view(op) == "embedding" || std::string_view(op) == "index_select";
    bool has_weight = false;
    for (const Inspected& input : inputs) {
      if (input.tensor == nullptr) continue;
      if (input.tensor->storage == result.storage || !input.tensor->storage) return see_view(op, result);
      const auto found = derived_.find(input.tensor->storage);
      if (found != derived_.end()) read.insert(found->second.begin(), found->second.end());
      has_weight = has_weight || found != derived_.end();
      has_activation = has_activation || (found == derived_.end() && input.tensor->shape.numel() > 1);
    }
    if (!has_activation && has_weight) {  // a weight is being cast or normalised
      derived_[result.storage] = read;
      return;
    }
    nn::Summary::Layer& layer = row_for(op, read);
    layer.output = result.shape;
    layer.flops += watch_state.flops;
    summary.flops += std::exchange(watch_state.flops, 0);
    for (const std::size_t i : read) layer.parameters += std::exchange(parameters_[i].uncounted, 0);
    last_result_ = result.storage;
  }

 private:
  struct Module {
    std::string key, type;
  };
  struct Weight {
    std::size_t module;
    std::int64_t uncounted;
  };

  nn::Summary::Layer& row_for(const char* op, const std::set<std::size_t>& read) {
    if (read.empty()) return summary.layers.emplace_back(nn::Summary::Layer{"", op});
    const Module& module = modules_[parameters_[*read.begin()].module];
    const bool goes_on = !summary.layers.empty() && summary.layers.back().name == module.key &&
                         summary.layers.back().type == module.type;
    return goes_on ? summary.layers.back() : summary.layers.emplace_back(nn::Summary::Layer{module.key, module.type});
  }

  /// Layers end by giving their result its outer shape. Later views, such as a flatten, are not the layer's.
  void see_view(std::string_view op, const TensorData& view) {
    if (last_result_.lock() != view.storage) return;
    Shape& output = summary.layers.back().output;
    const bool drops_axis =
        op == "reshape" && output.rank() == 4 && output[2] == 1 && view.shape == Shape{output[0], output[1], output[3]};
    if (drops_axis || (!summary.has_batch(output) && summary.has_batch(view.shape))) output = view.shape;
  }

  std::vector<Module> modules_;
  std::vector<Weight> parameters_;
  /// Parameters, and what was computed from nothing else, with the parameters that each came from.
  std::map<std::weak_ptr<Storage>, std::set<std::size_t>, std::owner_less<>> derived_;
  std::weak_ptr<Storage> last_result_;
  Setting<ResultObserver*> installed_{result_observer, this};
};

template <class Void>
nn::Summary summarise(FunctionRef<void(MemberVisitor)> show_members, std::int64_t batch, FunctionRef<void()> run) {
  SummaryBuilder<Void> builder;
  show_members([&](const MemberInfo& member) {
    if (member.is_excluded()) return;
    if (member.kind == MemberKind::parameter) builder.add_parameter(member.key, **member.tensor);
    const bool is_singular_vector = member.key.ends_with("weight_u") || member.key.ends_with("weight_v");
    if (member.kind == MemberKind::buffer && is_singular_vector) builder.add_part_of_weight(**member.tensor);
    if (member.kind == MemberKind::layer) builder.add_module(member.key, *member.type);
  });
  builder.summary.batch = batch;
  const NoGrad no_grad;
  run();
  return builder.summary;
}
#endif

}  // namespace detail

namespace nn {

/// Runs `model(inputs...)` once. On a Meta device that takes no memory and no time; on another it is a real pass, which
/// in training mode moves batch norm's statistics.
template <class Module, Operand First, class... Rest>
Summary summary(Module& model, const First& first, const Rest&... rest) {
  return detail::summarise([&](detail::MemberVisitor visit) { detail::walk_erased(model, visit); },
                           first.dim() > 0 ? first.size(0) : 0, [&] { (void)model(first, rest...); });
}

}  // namespace nn
}  // namespace tensorlab
