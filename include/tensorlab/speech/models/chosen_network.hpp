// The network and the objective's head that a ModelConfig names, chosen at run time from a list of types.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "tensorlab/speech/decoding/seq2seq/model.hpp"
#include "tensorlab/speech/model_config.hpp"
#include "tensorlab/speech/model_list.hpp"
#include "tensorlab/speech/models/trained_parts.hpp"

namespace tensorlab::detail {

template <class Family, class T, class Device>
struct FamilyNetwork {
  using Owner = Family;
  Family family;
  decltype(family.template network<T, Device>(speech::NetworkOptions())) layers;

  FamilyNetwork(const speech::ModelConfig& config, std::int64_t classes)
      : family(configured(config)),
        layers(family.template network<T, Device>(
            {config.features.bins, config.make_objective()->output_width(classes), config.dropout})) {}

  static Family configured(const speech::ModelConfig& config) {
    Family made;
    made.read_options(config);
    return made;
  }
};

template <class Objective, class T, class Device>
struct ObjectiveHead {
  using Owner = Objective;
  decltype(std::declval<const Objective&>().template head<T, Device>(speech::HeadOptions())) layers;

  ObjectiveHead(const speech::ModelConfig& config, std::int64_t classes)
      : layers(configured(config).template head<T, Device>({classes, config.vocabulary.blank(), config.dropout})) {}

  static Objective configured(const speech::ModelConfig& config) {
    Objective made;
    made.set_options(config.objective_options);
    return made;
  }
};

template <template <class, class, class> class Part, class T, class Device, class... Owners>
std::variant<Part<Owners, T, Device>...> variant_of(speech::ModelList<Owners...>);

template <class This, class... Networks, class... Heads>
MemberTypes<This, decltype(Networks::layers)..., decltype(Heads::layers)...> layer_types_of(
    This owner, const std::variant<Networks...>& network, const std::variant<Heads...>& head);

/// Builds the first alternative whose owner has that name.
template <class Variant, std::size_t Index = 0>
Variant build_named(const std::string& name, const speech::ModelConfig& config, std::int64_t classes) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    fail("this program was not built with ", in_quotes(name), "; add it to its speech::ModelList");
  } else {
    if (typename std::variant_alternative_t<Index, Variant>::Owner().name() == name)
      return Variant(std::in_place_index<Index>, config, classes);
    return build_named<Variant, Index + 1>(name, config, classes);
  }
}

/// A module with the network's own keys, and the head's under "objective".
template <class T, class Device, class Models>
class ChosenNetwork {
 public:
  using Frames = Padded<T, Device>;
  using Labels = Padded<std::int64_t, Device>;
  using Loss = Tensor<Precise<T>, Device>;

  explicit ChosenNetwork(const speech::ModelConfig& config) : ChosenNetwork(config, config.vocabulary.classes()) {}
  ChosenNetwork(const speech::ModelConfig& config, std::int64_t classes)
      : classes_(classes),
        ctc_{config.vocabulary.blank()},
        network_(build_named<Network>(config.name, config, classes)),
        head_(build_named<Head>(config.objective, config, classes)) {}

  template <class F>
  void for_each_member(F&& f) {
    std::visit([&](auto& network) { f("", network.layers); }, network_);
    std::visit([&](auto& head) { f("objective", head.layers); }, head_);
  }
  auto tensorlab_member_types() { return decltype(layer_types_of(this, network_, head_))(); }

  Frames operator()(const Frames& features) const {
    return std::visit([&](const auto& network) -> Frames { return network.layers(features); }, network_);
  }

  [[nodiscard]] Loss loss(const Frames& features, const Labels& labels) const {
    const ObjectiveLoss objective{labels, *this};
    return std::visit(
        [&](const auto& network) -> Loss { return network.family.loss(network.layers, features, objective); },
        network_);
  }

  [[nodiscard]] optim::Optimizer optimizer(const speech::OptimizerSettings& settings) const {
    return std::visit(
        [&, this](const auto& network) -> optim::Optimizer { return network.family.optimizer(*this, settings); },
        network_);
  }

  [[nodiscard]] std::shared_ptr<const speech::Search> search(
      const speech::Vocabulary& vocabulary, const std::optional<speech::BeamSearchOptions>& beam) const {
    return std::visit([&](const auto& head) { return head.layers.search(vocabulary, beam); }, head_);
  }

  /// Null unless the head is a decoder that reads whole windows, which it gets from `encode`.
  template <class Encode>
  [[nodiscard]] std::shared_ptr<const Seq2SeqModel> seq2seq(const Encode& encode) const {
    const auto of_head = [&](const auto& head) -> std::shared_ptr<const Seq2SeqModel> {
      if constexpr (requires { head.layers.seq2seq(encode); }) return head.layers.seq2seq(encode);
      return nullptr;
    };
    return std::visit(of_head, head_);
  }

  /// Adds any adapters, and freezes what is not trained.
  void prepare_training(const speech::ModelConfig& config, const speech::FineTuning& tuning, bool has_fresh_head) {
    const TrainedParts parts(config, tuning, has_fresh_head);
    if (const std::int64_t rank = tuning.lora_rank; rank > 0) {
      nn::add_lora(*this, [&](const std::string& key) { return parts.takes_adapter(key); },
                   {.rank = rank, .alpha = tuning.lora_alpha.value_or(2 * static_cast<double>(rank))});
    }
    std::vector<std::string> keys;
    nn::for_each_parameter(*this, [&](const std::string& key, const auto& /*parameter*/) { keys.push_back(key); });
    const std::set<std::string> trained = parts.trained_among(keys);
    nn::for_each_parameter(*this, [&](const std::string& key, const auto& parameter) {
      // What a network freezes by itself stays so. Only adapters have frozen more.
      if (!trained.contains(key) || tuning.lora_rank > 0) parameter.requires_grad_(trained.contains(key));
    });
  }

 private:
  using Network = decltype(variant_of<FamilyNetwork, T, Device>(FamiliesOf<Models>()));
  using Head = decltype(variant_of<ObjectiveHead, T, Device>(ObjectivesOf<Models>()));

  struct ObjectiveLoss {
    const Labels& labels;
    const ChosenNetwork& owner;

    Loss operator()(const Frames& outputs) const {
      return std::visit([&, this](const auto& one) -> Loss { return one.layers.loss(outputs, labels); }, owner.head_);
    }

    [[nodiscard]] Loss ctc(const Frames& outputs) const {
      return owner.ctc_.loss(outputs.slice(2, 0, owner.classes_), labels);
    }
  };

  std::int64_t classes_;
  CtcHead ctc_;
  Network network_;
  Head head_;
};

}  // namespace tensorlab::detail
