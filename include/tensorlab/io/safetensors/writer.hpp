// Writes tensors to a safetensors file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/safetensors/chunks.hpp"
#include "tensorlab/io/safetensors/header.hpp"
#include "tensorlab/io/safetensors/quantized.hpp"

namespace tensorlab::io {

/// Collects tensors of any dtypes and devices. It keeps handles, so the file has their values at the time of `write`.
/// A quantised weight is taken at once, and stored as int8 with its scales under KEY_scale.
class SafetensorsWriter {
 public:
  // The transformers library refuses weights whose metadata does not name a framework.
  SafetensorsWriter();

  template <class T, class Device>
  [[gnu::cold, gnu::noinline]] void add(const std::string& key, const Tensor<T, Device>& x);

  void set_metadata(const std::string& key, std::string value);

  /// Creates or replaces the file. If this fails or the process dies, the previous file is whole.
  void write(const std::filesystem::path& path) const;

 private:
  struct Source {
    detail::Handle values;
    void (*download)(void* host, const detail::Handle& chunk);
  };

  template <class T, class Device>
  static void download_chunk(void* host, const detail::Handle& chunk) {
    detail::download(host, detail::packed(Tensor<T, Device>(chunk)));
  }

  /// Says whether x is a quantised weight.
  bool add_if_quantized(const std::string& key, const detail::Handle& x);

  void add_source(const std::string& key, const detail::safetensors::Dtype& dtype, Source source);

  detail::safetensors::Header header_;
  std::vector<Source> sources_;
};

template <class T, class Device>
void SafetensorsWriter::add(const std::string& key, const Tensor<T, Device>& x) {
  if (!x.defined()) detail::fail("SafetensorsWriter: the tensor '", key, "' is undefined");
  if (x.handle()->storage->is_packed && add_if_quantized(key, x.handle())) return;
  add_source(key, detail::safetensors::dtype_of<T>(), {x.detach().handle(), &download_chunk<T, Device>});
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED SafetensorsWriter::SafetensorsWriter() { set_metadata("format", "pt"); }

[[gnu::noinline]] TENSORLAB_COMPILED void SafetensorsWriter::set_metadata(const std::string& key, std::string value) {
  if (key == detail::safetensors::version_key || key == detail::safetensors::checksums_key) {
    detail::fail("SafetensorsWriter: the metadata key '", key, "' is taken");
  }
  header_.metadata[key] = std::move(value);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void SafetensorsWriter::write(const std::filesystem::path& path) const {
  namespace format = detail::safetensors;
  format::Header header = header_;
  // With the widest dtypes first, every tensor is aligned for readers that map the file.
  std::int64_t end = 0;
  for (const std::int64_t size : {8, 4, 2, 1}) {
    for (auto& [key, entry] : header.entries) {
      if (entry.dtype.size == size) entry.begin = std::exchange(end, end + entry.bytes());
    }
  }
  const std::int64_t data_start = std::ssize(format::encode(header));

  detail::AtomicFile file(path);
  for (auto& [key, entry] : header.entries) {
    std::int64_t offset = data_start + entry.begin;
    std::uint32_t checksum = format::checksum_seed(key, entry);
    const Source& source = sources_[entry.source];
    const std::int64_t element_bytes = entry.dtype.size;
    format::for_each_chunk(detail::unpacked(source.values), [&](const detail::Handle& chunk) {
      const std::int64_t bytes = chunk->shape.numel() * element_bytes;
      const auto host = detail::cpu::scratch<char>(bytes);
      source.download(host.data(), chunk);
      file.write_at(offset, host.data(), bytes);
      offset += bytes;
      checksum = detail::crc32c({host.data(), static_cast<std::size_t>(bytes)}, checksum);
    });
    entry.checksum = checksum;
  }
  file.write_at(0, format::encode(header).data(), data_start);
  file.commit();
}

[[gnu::cold]] TENSORLAB_COMPILED bool SafetensorsWriter::add_if_quantized(const std::string& key,
                                                                          const detail::Handle& x) {
  namespace format = detail::safetensors;
  const auto weight = detail::packed_weight_of(x->storage);
  if (!weight || !weight->is_quantized || !format::whole_packed_weight(x)) return false;
  const auto [numbers, scales] = format::quantized_parts(*weight, x);
  add_source(key, format::dtype_of<std::int8_t>(), {numbers, &download_chunk<std::int8_t, Cpu>});
  add_source(format::scale_key(key), format::dtype_of<float>(), {scales, &download_chunk<float, Cpu>});
  return true;
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void SafetensorsWriter::add_source(
    const std::string& key, const detail::safetensors::Dtype& dtype, Source source) {
  const detail::safetensors::Entry entry{dtype, source.values->shape, 0, {}, sources_.size()};
  if (key == detail::safetensors::metadata_key || header_.entries.contains(key)) {
    detail::fail("SafetensorsWriter: the key '", key, "' is taken");
  }
  sources_.push_back(std::move(source));
  header_.entries.emplace(key, entry);
}
#endif

}  // namespace tensorlab::io
