// A model's low-rank adapters alone, in a folder as the PEFT library writes it.
#pragma once

#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/io/json.hpp"
#include "tensorlab/io/safetensors.hpp"
#include "tensorlab/nn/lora.hpp"

namespace tensorlab {
namespace detail::peft {

inline constexpr const char* config_file = "adapter_config.json";
inline constexpr const char* weights_file = "adapter_model.safetensors";
inline constexpr const char* prefix = "base_model.model.";

/// The options of each adapted layer, by its key.
using Adapters = std::map<std::string, nn::LoraOptions>;

struct Config {
  Adapters adapters;
  std::set<std::string> whole_modules;  ///< The layers that are stored with all their weights.
};

inline std::string parent_of(const std::string& key) {
  const std::size_t dot = key.rfind('.');
  return dot == std::string::npos ? "" : key.substr(0, dot);
}

/// PEFT has one `use_rslora` for all layers, so a layer that differs from the first gets the alpha of the same scale.
inline Json describe(const Adapters& adapters, const std::set<std::string>& whole_modules) {
  const nn::LoraOptions& first = adapters.begin()->second;
  std::vector<std::string> keys;
  Json ranks = Json::object(), alphas = Json::object();
  for (const auto& [key, options] : adapters) {
    keys.push_back(key);
    const double root = std::sqrt(static_cast<double>(options.rank));
    const double alpha = options.alpha * (options.use_rslora == first.use_rslora ? 1
                                          : first.use_rslora                     ? 1 / root
                                                                                 : root);
    if (options.rank != first.rank) ranks.add('^' + key, options.rank);
    if (alpha != first.alpha) alphas.add('^' + key, alpha);
  }
  Json config = Json::object();
  config.add("peft_type", "LORA").add("r", first.rank).add("lora_alpha", first.alpha);
  config.add("lora_dropout", first.dropout).add("use_rslora", first.use_rslora);
  config.add("target_modules", Json::array(keys)).add("rank_pattern", ranks).add("alpha_pattern", alphas);
  config.add("modules_to_save", whole_modules.empty() ? Json() : Json::array(whole_modules));
  return config;
}

/// Null if it is absent or null.
inline const Json* setting(const Json& config, std::string_view name) {
  const Json* const value = config.find(name);
  return value == nullptr || value->is_null() ? nullptr : value;
}

/// These variants have the same tensors as LoRA, but compute something else, or need other base weights.
inline void check_is_plain_lora(const Json& config) {
  if (const std::string& type = config["peft_type"].text(); type != "LORA")
    fail<JsonError>("\"peft_type\" is ", type, ", and only LORA is supported");
  for (const char* name : {"use_dora", "use_qalora", "fan_in_fan_out"}) {
    if (const Json* value = setting(config, name); value != nullptr && value->boolean())
      fail<JsonError>('"', name, "\" is not supported");
  }
  for (const char* name : {"layer_replication", "alora_invocation_tokens", "arrow_config"}) {
    if (setting(config, name) != nullptr) fail<JsonError>('"', name, "\" is not supported");
  }
  const Json* const start = setting(config, "init_lora_weights");
  if (start == nullptr || !start->is_text()) return;
  if (start->text() != "gaussian" && start->text() != "eva" && start->text() != "orthogonal") {
    fail<JsonError>("\"init_lora_weights\" is ", start->text(),
                    ", which changes the base model's weights; convert the ", "adapter to plain LoRA in PEFT");
  }
}

/// PEFT's patterns are regular expressions for the end of a key. Those that are plain names are understood here.
inline bool names_layer(const std::string& pattern, const std::string& key) {
  const bool is_whole = pattern.starts_with('^');
  const std::string name = pattern.substr(is_whole ? 1 : 0);
  if (name.find_first_of("^$*+?()[]{}|\\") != std::string::npos)
    fail<JsonError>("\"alpha_pattern\" has the regular expression ", pattern, ", but only names are supported");
  return key == name || (!is_whole && key.ends_with('.' + name));
}

/// The rank is part of the scale, so weights with another run's settings would load and give wrong results.
inline void check_rank(const Json& config, const std::string& key, std::int64_t rank) {
  const Json* const usual = setting(config, "r");
  if (usual == nullptr || usual->number() == static_cast<double>(rank)) return;
  if (const Json* ranks = setting(config, "rank_pattern")) {
    for (const Json& other : ranks->members()) {
      if (other.number() == static_cast<double>(rank)) return;
    }
  }
  fail<JsonError>("\"r\" is ", usual->number(), ", but '", key, "' has the rank ", rank, " in ", weights_file);
}

inline nn::LoraOptions options_of(const Json& config, const std::string& key, std::int64_t rank) {
  check_rank(config, key, rank);
  nn::LoraOptions options{.rank = rank};
  if (const Json* alpha = setting(config, "lora_alpha")) options.alpha = alpha->number();
  if (const Json* dropout = setting(config, "lora_dropout")) options.dropout = dropout->number();
  if (const Json* use_rslora = setting(config, "use_rslora")) options.use_rslora = use_rslora->boolean();
  if (!(options.dropout >= 0 && options.dropout <= 1)) fail<JsonError>("\"lora_dropout\" must be from 0 to 1");
  if (const Json* alphas = setting(config, "alpha_pattern")) {
    for (const Json& alpha : alphas->members()) {
      if (!names_layer(alpha.key(), key)) continue;
      options.alpha = alpha.number();
      break;
    }
  }
  return options;
}

inline std::filesystem::path weights_in(const std::filesystem::path& folder) {
  std::error_code error;
  if (!exists(folder / weights_file, error) && exists(folder / "adapter_model.bin", error)) {
    fail<FileError>(folder, ": has adapter_model.bin, a Python pickle, and no ", weights_file,
                    "; save it again in PEFT with safe_serialization=True");
  }
  return folder / weights_file;
}

/// PEFT stores an adapted layer's own weight and bias as those of its member `base_layer`.
inline bool holds(const io::SafetensorsReader& file, const std::string& key) {
  return file.contains(prefix + key) ||
         file.contains(prefix + join_key(parent_of(key), "base_layer.") + key.substr(key.rfind('.') + 1));
}

inline Config read_config(const std::filesystem::path& folder, const io::SafetensorsReader& file) try {
  const Json config = Json::parse(io::read_file(folder / config_file));
  check_is_plain_lora(config);
  Adapters adapters;
  for (const std::string& stored : file.keys()) {
    if (!stored.starts_with(prefix) || !stored.ends_with(".lora_A.weight")) continue;
    const Shape& shape = file.shape(stored);
    if (shape.rank() != 2 || shape.numel() == 0)
      fail<FileError>(file.path(), ": '", stored, "' is ", shape, ", not [rank, inputs]");
    const std::string key = parent_of(parent_of(stored.substr(std::string_view(prefix).size())));
    adapters[key] = options_of(config, key, shape[0]);
  }
  if (adapters.empty()) fail<FileError>(file.path(), ": has no key like ", prefix, "LAYER.lora_A.weight");
  std::set<std::string> whole_modules;
  if (const Json* names = setting(config, "modules_to_save")) {
    for (const Json& name : names->items()) whole_modules.insert(name.text());
  }
  return {std::move(adapters), std::move(whole_modules)};
} catch (const JsonError& error) {
  fail<FileError>(folder / config_file, ": ", error.what());
}

/// Throws unless each adapter of the file has a layer that it fits, before any memory is spent on one.
template <class Model>
void check_layers(const Model& model, Adapters unplaced, const io::SafetensorsReader& file) {
  for_each_linear(model, [&](const LinearLayer& layer) {
    if (unplaced.erase(layer.key) == 0 || layer.adapter() != nullptr) return;
    layer.check_takes_adapter("load_lora");
    const std::string key = prefix + join_key(layer.key, "lora_A.weight");
    if (file.shape(key)[1] != layer.weight->shape[1]) {
      fail<FileError>(file.path(), ": '", key, "' is ", file.shape(key), ", but its layer's weight is ",
                      layer.weight->shape);
    }
  });
  if (!unplaced.empty())
    fail<FileError>(file.path(), ": has an adapter for '", unplaced.begin()->first,
                    "', which is no nn::Linear of the model");
}

}  // namespace detail::peft

namespace io {

/// Writes adapter_model.safetensors and adapter_config.json into `folder`, which is created if need be. Beside the
/// adapters, it saves each layer that has a parameter which is not frozen, such as a new head.
template <class Model>
void save_lora(const Model& model, const std::filesystem::path& folder) {
  namespace peft = detail::peft;
  peft::Adapters adapters;
  detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
    if (layer.adapter() != nullptr) adapters[layer.key] = layer.adapter()->options;
  });
  if (adapters.empty()) detail::fail("save_lora: the model has no adapters");
  std::set<std::string> trained, whole_modules;
  nn::for_each_parameter(model, [&](const std::string& key, const auto& parameter) {
    if (!detail::is_adapter_key(key) && !parameter.requires_grad()) return;
    trained.insert(key);
    const std::string parent = peft::parent_of(key);
    if (!detail::is_adapter_key(key) && !parent.empty() && !adapters.contains(parent)) whole_modules.insert(parent);
  });
  SafetensorsWriter writer;
  nn::for_each_tensor(model, [&](const std::string& key, const auto& x) {
    if (!trained.contains(key) && !whole_modules.contains(peft::parent_of(key))) return;
    // PEFT knows nothing of the scales of int8 weights.
    writer.add(peft::prefix + key, decltype(x.detach())(detail::unpacked(x.handle())));
  });
  std::error_code error;
  if (create_directories(folder, error); error) detail::fail_with_errno(folder, "create", error.value());
  writer.write(folder / peft::weights_file);
  write_file(folder / peft::config_file, peft::describe(adapters, whole_modules).string(true) + '\n');
}

/// Loads a folder that `save_lora` or PEFT wrote into `model`, which has the base weights. Layers that lack their
/// adapter get one, and all that the folder does not hold is then frozen. Adapters that the model has already are
/// overwritten in place, so an optimizer keeps its hold. A folder that is refused leaves the model as it was.
template <class Model>
void load_lora(Model& model, const std::filesystem::path& folder) {
  namespace peft = detail::peft;
  detail::check_can_adapt<Model>();
  const SafetensorsReader file(peft::weights_in(folder));
  const peft::Config config = peft::read_config(folder, file);
  const peft::Adapters& adapters = config.adapters;
  peft::check_layers(model, adapters, file);

  std::set<std::string> added;
  try {
    detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
      if (!adapters.contains(layer.key) || layer.adapter() != nullptr) return;
      added.insert(layer.key);
      layer.slot.current.reset(layer.make_adapter(layer.weight->shape, adapters.at(layer.key)));
    });
    nn::for_each_parameter(model, [&](const std::string& key, const auto& /*parameter*/) {
      const bool is_needed = detail::is_adapter_key(key) || config.whole_modules.contains(peft::parent_of(key));
      if (is_needed && !peft::holds(file, key))
        detail::fail<FileError>(file.path(), ": does not fit the model; missing: ", peft::prefix, key);
    });
    load(model, file,
         {.optional = {"*"},
          .rename = {{std::string(peft::prefix) + '*', "*"},
                     {"*.base_layer.weight", "*.weight"},
                     {"*.base_layer.bias", "*.bias"}}});
  } catch (...) {
    detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
      if (added.contains(layer.key)) layer.slot.current = nullptr;
    });
    throw;
  }
  detail::for_each_linear(model, [&](const detail::LinearLayer& layer) {
    if (layer.adapter() != nullptr) layer.adapter()->options = adapters.at(layer.key);
    if (added.contains(layer.key)) detail::note_new_parameters(layer.weight);
  });
  detail::HostObserver::note_layer_change();
  if (added.empty()) return;
  nn::for_each_parameter(
      model, [&](const std::string& key, const auto& parameter) { parameter.requires_grad_(peft::holds(file, key)); });
}

}  // namespace io
}  // namespace tensorlab
