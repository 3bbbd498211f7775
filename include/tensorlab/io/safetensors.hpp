// Weights files in the safetensors format. They pass to and from PyTorch unconverted.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "tensorlab/io/safetensors/reader.hpp"
#include "tensorlab/io/safetensors/writer.hpp"
#include "tensorlab/nn/module.hpp"

namespace tensorlab {
namespace detail::safetensors {

/// "; missing: a, b and 3 more", or nothing for no items.
inline std::string listing(std::string_view title, const std::vector<std::string>& items) {
  constexpr std::size_t shown = 8;
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), shown); ++i) {
    text += message(i == 0 ? message("; ", title, ": ") : ", ", items[i]);
  }
  return items.size() > shown ? message(text, " and ", items.size() - shown, " more") : text;
}

}  // namespace detail::safetensors

namespace io {

struct SaveOptions {
  std::map<std::string, std::string> metadata;  ///< Stored in the file's header.
};

/// Writes a module's parameters and buffers. If this fails or the process dies, the previous file is whole.
template <class Module>
void save(const Module& model, const std::filesystem::path& path, const SaveOptions& options = {}) {
  SafetensorsWriter writer;
  for (const auto& [key, value] : options.metadata) writer.set_metadata(key, value);
  nn::for_each_tensor(model, [&](const std::string& key, const auto& x) { writer.add(key, x); });
  writer.write(path);
}

/// Overwrites a module's parameters and buffers in place, converting between floating dtypes. Keys, shapes and
/// checksums are all checked first, so a file that is refused leaves the module as it was.
template <class Module>
void load(Module& model, const SafetensorsReader& file) {
  // A tied tensor may be stored under any of its names.
  std::map<const detail::TensorData*, std::string> sources;
  std::set<std::string> known;
  auto find_source = [&]<class Member>(const std::string& key, [[maybe_unused]] Member& member) {
    if constexpr (detail::StateTensor<Member>) {
      known.insert(key);
      if (file.contains(key)) sources.emplace(member.handle().get(), key);
    }
  };
  detail::walk(model, "", find_source);

  std::vector<std::string> missing, unexpected, different;
  nn::for_each_tensor(model, [&]<class X>(const std::string& name, const X& x) {
    const auto source = sources.find(x.handle().get());
    if (source == sources.end()) return missing.push_back(name);
    const std::string& key = source->second;
    if (file.shape(key) == x.shape() && file.readable_as<DtypeOf<X>>(key)) return;
    different.push_back(detail::message(key, " (", file.dtype(key), ' ', file.shape(key), " in the file, ",
                                        dtype_name<DtypeOf<X>>(), ' ', x.shape(), " in the model)"));
  });
  for (const std::string& key : file.keys()) {
    if (!known.contains(key)) unexpected.push_back(key);
  }
  if (!missing.empty() || !unexpected.empty() || !different.empty()) {
    using detail::safetensors::listing;
    detail::fail<FileError>(file.path(), ": does not fit the model", listing("missing", missing),
                            listing("unexpected", unexpected), listing("different", different));
  }
  for (const std::string& key : file.keys()) file.verify(key);

  const NoGrad no_grad;
  nn::for_each_tensor(
      model, [&](const std::string& /*name*/, const auto& x) { file.read_into(sources.at(x.handle().get()), x); });
}

template <class Module>
void load(Module& model, const std::filesystem::path& path) {
  load(model, SafetensorsReader(path));
}

}  // namespace io
}  // namespace tensorlab
