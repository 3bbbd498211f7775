// How the keys of a weights file are matched with those of a model that differs from it.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/safetensors/reader.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <fnmatch.h>
#endif

namespace tensorlab {
namespace io {

/// Patterns are as in a shell, such as "head.*". The first three see a file's keys as they are after `rename`.
struct LoadOptions {
  /// The model's keys that keep their values, whatever the file has for them. Each must match a key.
  std::vector<std::string> fresh;
  /// The model's keys that keep their values if the file lacks them.
  std::vector<std::string> optional;
  /// The file's keys that are not read.
  std::vector<std::string> ignore;
  /// Applied to each of the file's keys in turn. One * stands for the same text on both sides: {"module.*", "*"}.
  std::vector<std::pair<std::string, std::string>> rename;
};

}  // namespace io

namespace detail::safetensors {

bool matches(const std::string& key, const std::string& pattern);

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED bool matches(const std::string& key, const std::string& pattern) {
  return ::fnmatch(pattern.c_str(), key.c_str(), 0) == 0;
}

inline bool matches_any(const std::string& key, const std::vector<std::string>& patterns) {
  bool is_matched = false;
  for (const std::string& pattern : patterns) is_matched = is_matched || matches(key, pattern);
  return is_matched;
}

[[gnu::cold]] inline std::string renamed(const std::string& key, const std::string& from, std::string to) {
  const auto stars = std::ranges::count(from, '*');
  if (stars > 1 || stars != std::ranges::count(to, '*')) {
    fail("load: to rename '", from, "' as '", to, "', both need one * or none");
  }
  if (stars == 0) return key == from ? to : key;
  const std::string head = from.substr(0, from.find('*')), tail = from.substr(head.size() + 1);
  if (key.size() < head.size() + tail.size() || !key.starts_with(head) || !key.ends_with(tail)) return key;
  return to.replace(to.find('*'), 1, key, head.size(), key.size() - head.size() - tail.size());
}

/// For each name that the file offers the model, its key in the file.
[[gnu::cold]] inline TextMap offered_keys(const io::SafetensorsReader& file, const io::LoadOptions& options) {
  TextMap offered;
  for (const std::string& key : file.keys()) {
    std::string name = key;
    for (const auto& [from, to] : options.rename) name = renamed(name, from, to);
    if (matches_any(name, options.ignore) || matches_any(name, options.fresh)) continue;
    if (const auto [other, is_new] = offered.emplace(name, key); !is_new) {
      fail<FileError>(file.path(), ": '", other->second, "' and '", key, "' would both be loaded as '", name, "'");
    }
  }
  return offered;
}

/// PyTorch has two sets of keys for weight norm and spectral norm. If the file has the model's `name` in the other set,
/// it is offered under this one, unless that is to start fresh.
[[gnu::cold]] inline void offer_other_spelling(TextMap& offered, const std::string& name,
                                               const io::LoadOptions& options) {
  constexpr std::array<std::array<std::string_view, 2>, 7> spellings{
      {{"weight_g", "parametrizations.weight.original0"},
       {"weight_v", "parametrizations.weight.original1"},
       {"parametrizations.weight.original0", "weight_g"},
       {"parametrizations.weight.original1", "weight_v"},
       {"weight_orig", "parametrizations.weight.original"},
       {"weight_u", "parametrizations.weight.0._u"},
       {"weight_v", "parametrizations.weight.0._v"}}};
  for (const auto& [own, other] : spellings) {
    if (!name.ends_with(own) || offered.contains(name)) continue;
    const auto found = offered.find(message(name.substr(0, name.size() - own.size()), other));
    if (found == offered.end()) continue;
    if (!matches_any(name, options.fresh)) offered.emplace(name, found->second);
    offered.erase(found);
  }
}
#endif

}  // namespace detail::safetensors
}  // namespace tensorlab
