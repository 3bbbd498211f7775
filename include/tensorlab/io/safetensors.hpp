// Weights files in the safetensors format. They pass to and from PyTorch unconverted.
#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/safetensors/key_rules.hpp"
#include "tensorlab/io/safetensors/writer.hpp"
#include "tensorlab/nn/deferred_init.hpp"
#include "tensorlab/nn/module.hpp"

namespace tensorlab {
namespace detail::safetensors {

/// "; missing: a, b and 3 more", or nothing for no items.
std::string listing(std::string_view title, const std::vector<std::string>& items);

/// One name in a model, for a tensor of any dtype and device. A tied tensor has several.
struct Target {
  std::string name;
  Handle tensor;
  std::string_view dtype;
  bool (*is_readable)(const io::SafetensorsReader& file, const std::string& key);
  void (*read)(const io::SafetensorsReader& file, const std::string& key, const Handle& tensor);
  /// The key in the file that it is read from. Only the first name of a tensor gets one.
  std::optional<std::string> source = std::nullopt;
};
using Targets = std::vector<Target>;

template <class T, class Device>
[[gnu::cold, gnu::noinline]] void add_target(Targets& targets, const std::string& name, const Tensor<T, Device>& x) {
  targets.push_back({name, x.handle(), dtype_name<T>(),
                     [](const io::SafetensorsReader& file, const std::string& key) { return file.readable_as<T>(key); },
                     [](const io::SafetensorsReader& file, const std::string& key, const Handle& tensor) {
                       file.read_into(key, Tensor<T, Device>(tensor));
                     }});
}

/// Gives the targets their sources. Throws, with all that does not fit, unless keys, shapes and dtypes do.
void find_sources(Targets& targets, const io::SafetensorsReader& file, const io::LoadOptions& options);

template <class Module>
Targets match(Module& model, const io::SafetensorsReader& file, const io::LoadOptions& options) {
  Targets targets;
  auto add = [&]<class Member>([[maybe_unused]] const std::string& name, [[maybe_unused]] Member& member) {
    if constexpr (StateTensor<Member>) add_target(targets, name, member);
  };
  walk(model, add);
  find_sources(targets, file, options);
  return targets;
}

void verify_matched(const io::SafetensorsReader& file, const Targets& targets);

void read_matched(const io::SafetensorsReader& file, const Targets& targets);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::cold]] TENSORLAB_COMPILED std::string listing(std::string_view title, const std::vector<std::string>& items) {
  constexpr std::size_t shown = 8;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), shown); ++i) {
    text += message(i == 0 ? message("; ", title, ": ") : ", ", items[i]);
  }
  return items.size() > shown ? message(text, " and ", items.size() - shown, " more") : text;
}

[[gnu::cold]] TENSORLAB_COMPILED void find_sources(Targets& targets, const io::SafetensorsReader& file,
                                                   const io::LoadOptions& options) {
  TextMap offered = offered_keys(file, options);
  for (const Target& target : targets) offer_other_spelling(offered, target.name, options);
  for (const std::string& pattern : options.fresh) {
    bool is_matched = false;
    for (const Target& target : targets) is_matched = is_matched || matches(target.name, pattern);
    if (!is_matched) fail("load: '", pattern, "' is to start fresh, but matches no key of the model");
  }

  // The scales of a quantised weight share its fate, unless the model takes the whole numbers as they are.
  TextMap unused = offered, scales;
  for (const std::string& key : file.keys()) {
    if (file.is_quantized(key)) scales.insert({scale_key(key), key});
  }
  TensorNumbers seen;
  std::vector<std::string> missing, unexpected, different;
  for (auto target = targets.begin(); target != targets.end(); ++target) {
    unused.erase(target->name);
    if (const auto found = offered.find(target->name);
        found != offered.end() && target->dtype == dtype_name<std::int8_t>())
      scales.erase(scale_key(found->second));
    const auto is_tied = [&](const Target& other) { return other.tensor.get() == target->tensor.get(); };
    if (!seen.add(target->tensor)) continue;
    // A tied tensor may be stored under any of its names.
    bool is_dispensable = false;
    for (auto other = target; other != targets.end(); ++other) {
      if (!is_tied(*other)) continue;
      if (const auto found = offered.find(other->name); found != offered.end() && !target->source)
        target->source = found->second;
      is_dispensable |= matches_any(other->name, options.fresh) || matches_any(other->name, options.optional);
    }
    if (!target->source) {
      if (!is_dispensable) missing.push_back(target->name);
    } else if (const std::string& key = *target->source;
               file.shape(key) != target->tensor->shape || !target->is_readable(file, key)) {
      different.push_back(message(key, " (", file.dtype(key), ' ', file.shape(key), " in the file, ", target->dtype,
                                  ' ', target->tensor->shape, " in the model)"));
    }
  }
  for (const auto& [name, key] : unused) {
    if (!scales.contains(key)) unexpected.push_back(name == key ? key : message(key, " (as ", name, ')'));
  }
  if (!missing.empty() || !unexpected.empty() || !different.empty()) {
    fail<FileError>(file.path(), ": does not fit the model", listing("missing", missing),
                    listing("unexpected", unexpected), listing("different", different));
  }
}

/// Calls `f` for the targets that have a source and are wanted, on all threads.
inline void for_each_in_parallel(const Targets& targets, FunctionRef<bool(const Target&)> is_wanted,
                                 FunctionRef<void(const Target&)> f) {
  std::vector<const Target*> wanted;
  std::int64_t elements = 0;
  for (const Target& target : targets) {
    if (!target.source || !is_wanted(target)) continue;
    wanted.push_back(&target);
    elements += target.tensor->shape.numel();
    // The largest goes first, so that no thread is left alone with it.
    if (target.tensor->shape.numel() > wanted[0]->tensor->shape.numel()) std::swap(wanted[0], wanted.back());
  }
  cpu::share_tasks(cpu::parts_for(elements / 16, 1), std::ssize(wanted), [&](cpu::TaskQueue& queue) {
    for (std::int64_t i = 0; queue.take(i);) f(*wanted[i]);
  });
}

TENSORLAB_COMPILED void verify_matched(const io::SafetensorsReader& file, const Targets& targets) {
  for_each_in_parallel(
      targets, [](const Target& /*target*/) { return true; },
      [&](const Target& target) { file.verify(*target.source); });
}

TENSORLAB_COMPILED void read_matched(const io::SafetensorsReader& file, const Targets& targets) {
  const auto read = [&](const Target& target) {
    const NoGrad no_grad;
    DeferredFill::overwrite(target.tensor, [&] { target.read(file, *target.source, target.tensor); });
  };
  // Any other tensor may be on a GPU, or share its memory.
  const auto is_apart = [&](const Target& target) {
    const auto overlaps = [&](const Target& other) {
      return other.source && &other != &target && other.tensor->storage == target.tensor->storage;
    };
    return whole_packed_weight(target.tensor) && std::ranges::none_of(targets, overlaps);
  };
  for_each_in_parallel(targets, is_apart, read);
  for (const Target& target : targets) {
    if (target.source && !is_apart(target)) read(target);
  }
}
#endif

}  // namespace detail::safetensors

namespace io {

struct SaveOptions {
  std::map<std::string, std::string> metadata;  ///< Stored in the file's header.
};

/// Writes a module's parameters and buffers. If this fails or the process dies, the previous file is whole.
template <class Module>
[[gnu::noinline]] void save(const Module& model, const std::filesystem::path& path, const SaveOptions& options = {}) {
  SafetensorsWriter writer;
  for (const auto& [key, value] : options.metadata) writer.set_metadata(key, value);
  nn::for_each_tensor(model, [&](const std::string& key, const auto& x) { writer.add(key, x); });
  writer.write(path);
}

/// Overwrites a module's parameters and buffers in place, converting between floating dtypes. Keys, shapes and
/// checksums are all checked first, so a file that is refused leaves the module as it was. A packed or
/// quantised weight stays so, and any other takes the values that a quantised one in the file stands for.
template <class Module>
[[gnu::noinline]] void load(Module& model, const SafetensorsReader& file, const LoadOptions& options = {}) {
  const detail::safetensors::Targets targets = detail::safetensors::match(model, file, options);
  detail::safetensors::verify_matched(file, targets);
  detail::safetensors::read_matched(file, targets);
}

template <class Module>
[[gnu::noinline]] void load(Module& model, const std::filesystem::path& path, const LoadOptions& options = {}) {
  load(model, SafetensorsReader(path), options);
}

/// Builds `Model(arguments...)` and loads it, without first drawing the random weights that the file overwrites. Those
/// that `options` let it leave out are initialised as usual.
template <class Model, class... Arguments>
[[nodiscard]] Model load(const std::filesystem::path& path, LoadOptions options,
                         Arguments&&... arguments) {  // NOLINT(performance-unnecessary-value-param): a reference would
                                                      // lose to the overload below
  const SafetensorsReader file(path);
  return nn::with_deferred_init([&] {
    auto model = Model(std::forward<Arguments>(arguments)...);
    load(model, file, options);
    return model;
  });
}

/// The same for a file that has exactly the model's keys: `io::load<Tagger>(path, 80, 29)`.
template <class Model, class... Arguments>
[[nodiscard]] Model load(const std::filesystem::path& path, Arguments&&... arguments) {
  return load<Model>(path, LoadOptions(), std::forward<Arguments>(arguments)...);
}

}  // namespace io

// As the lists in prebuilt/instances.hpp.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and keywords
// clang-format off
#define TENSORLAB_SAFETENSORS_INSTANCES(Do, T, Device) \
  Do void io::SafetensorsWriter::add(const std::string&, const Tensor<T, Device>&); \
  Do void io::SafetensorsReader::read_into(std::string_view, const Tensor<T, Device>&) const; \
  Do void detail::safetensors::add_target(detail::safetensors::Targets&, const std::string&, const Tensor<T, Device>&);
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

#if defined(TENSORLAB_USES_INSTANCES)
TENSORLAB_SAFETENSORS_INSTANCES(extern template, std::int64_t, Cpu)
TENSORLAB_SAFETENSORS_INSTANCES(extern template, float, Cpu)
TENSORLAB_SAFETENSORS_INSTANCES(extern template, double, Cpu)
#if defined(TENSORLAB_PREBUILT_CUDA)
TENSORLAB_SAFETENSORS_INSTANCES(extern template, std::int64_t, Cuda<0>)
TENSORLAB_SAFETENSORS_INSTANCES(extern template, float, Cuda<0>)
#endif
#endif

}  // namespace tensorlab
