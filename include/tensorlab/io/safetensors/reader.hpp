// Reads tensors from a safetensors file, or from its shards.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/safetensors/chunks.hpp"
#include "tensorlab/io/safetensors/header.hpp"
#include "tensorlab/io/safetensors/quantized.hpp"
#include "tensorlab/io/safetensors/shards.hpp"

namespace tensorlab::io {

/// Checks the header at once, and reads tensors on request. Many threads may share one.
class SafetensorsReader {
 public:
  /// A name that ends in .json, such as model.safetensors.index.json, is that of an index, whose shards are read as
  /// one file.
  explicit SafetensorsReader(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  /// Sorted.
  [[nodiscard]] std::vector<std::string> keys() const;
  [[nodiscard]] bool contains(std::string_view key) const;
  [[nodiscard]] const Shape& shape(std::string_view key) const { return entry(key).shape; }
  /// As `dtype_name` spells it.
  [[nodiscard]] std::string_view dtype(std::string_view key) const { return entry(key).dtype.name; }
  [[nodiscard]] const std::map<std::string, std::string, std::less<>>& metadata() const { return shards_.metadata; }

  /// The size of all tensors.
  [[nodiscard]] std::int64_t bytes() const;

  /// Whether it is an int8 weight with a scale for each row under KEY_scale, as `nn::quantize` and `io::save` make it.
  [[nodiscard]] bool is_quantized(std::string_view key) const;

  /// Whether the tensor can be read as T: it has that dtype, or T is floating and the tensor is floating or quantised.
  template <class T>
  [[nodiscard]] bool readable_as(std::string_view key) const {
    bool readable = is_floating<T> && is_quantized(key);
    Sources<T>::for_each([&, this]<class U>(std::type_identity<U>) { readable |= dtype(key) == dtype_name<U>(); });
    return readable;
  }

  template <class T = float, class Device = Cpu>
  [[nodiscard]] Tensor<T, Device> get(std::string_view key) const {
    auto result = empty<T, Device>(shape(key));
    read_into(key, result);
    return result;
  }

  /// Overwrites `target`, which has the stored shape and any strides, piece by piece. Damage shows only at the end,
  /// so call `verify` first if `target` must then be unchanged.
  template <class T, class Device>
  void read_into(std::string_view key, const Tensor<T, Device>& target) const;

  /// Throws if the tensor fails its checksum. Only files that tensorlab wrote have checksums.
  void verify(std::string_view key) const;

 private:
  template <class T>
  using Sources = std::conditional_t<is_floating<T>, FloatingTypes, Types<T>>;

  struct Cursor {
    const detail::InputFile* file;
    std::int64_t offset;
    std::uint32_t checksum;
    bool has_checksum;
  };

  template <class... Parts>
  [[noreturn]] void refuse(std::string_view key, const Parts&... parts) const {
    detail::fail<FileError>(path(), ": '", key, "' ", parts...);
  }

  [[nodiscard]] const detail::safetensors::Entry& entry(std::string_view key) const;

  [[nodiscard]] Cursor start(std::string_view key) const;

  static void read(Cursor& cursor, void* to, std::int64_t bytes);

  void finish(std::string_view key, const Cursor& cursor) const;

  template <class T>
  static void read_chunk(Cursor& cursor, std::string_view stored_dtype, T* values, std::int64_t count) {
    Sources<T>::for_each([&]<class U>(std::type_identity<U>) {
      if (stored_dtype != dtype_name<U>()) return;
      if constexpr (std::is_same_v<U, T> && !std::is_same_v<T, bool>) {
        read(cursor, values, count * sizeof(T));
      } else {
        // A byte other than 0 or 1 is not a valid bool, so those are converted too.
        using Stored = std::conditional_t<std::is_same_v<U, bool>, std::uint8_t, U>;
        const auto raw = detail::cpu::scratch<Stored>(count);
        read(cursor, raw.data(), count * sizeof(Stored));
        for (std::int64_t i = 0; i < count; ++i) values[i] = detail::convert<T>(raw.data()[i]);
      }
    });
  }

  /// Empty unless the tensor is quantised.
  [[nodiscard]] std::vector<float> scales_of(std::string_view key) const;

  /// The next `count` values of a quantised tensor, which start at its element `first`.
  static void read_scaled(Cursor& cursor, const std::vector<float>& scales, std::int64_t row_size, std::int64_t first,
                          float* values, std::int64_t count);

  /// Says whether `target` is a packed weight. It is then packed piece by piece as it is read.
  [[nodiscard]] bool read_if_packed(std::string_view key, const detail::Handle& target) const;

  std::filesystem::path path_;
  detail::safetensors::Shards shards_;
};

template <class T, class Device>
void SafetensorsReader::read_into(std::string_view key, const Tensor<T, Device>& target) const {
  namespace format = detail::safetensors;
  const format::Entry& stored = entry(key);
  if (!readable_as<T>(key)) refuse(key, "is ", dtype(key), ", which cannot be read as ", dtype_name<T>());
  if (stored.shape != target.shape()) refuse(key, "is ", stored.shape, ", not ", target.shape());
  detail::begin_write("read_into", target);
  if constexpr (!is_meta<Device>) {
    if (target.handle()->storage->is_packed && read_if_packed(key, target.handle())) return;
    Cursor cursor = start(key);
    const std::vector<float> scales = is_floating<T> ? scales_of(key) : std::vector<float>();
    std::int64_t done = 0;
    const auto read_next = [&](T* values, std::int64_t count) {
      if constexpr (is_floating<T>) {
        if (!scales.empty()) {
          const auto scaled = detail::cpu::scratch<float>(count);
          read_scaled(cursor, scales, target.numel() / target.size(0), std::exchange(done, done + count), scaled.data(),
                      count);
          for (std::int64_t i = 0; i < count; ++i) values[i] = detail::convert<T>(scaled.data()[i]);
          return;
        }
      }
      read_chunk(cursor, stored.dtype.name, values, count);
    };
    format::for_each_chunk(target, [&](const Tensor<T, Device>& chunk) {
      const auto dense = chunk.is_contiguous() ? chunk : detail::allocate<T, Device>(chunk.shape());
      if constexpr (std::is_same_v<Device, Cpu>) {
        read_next(dense.data(), dense.numel());
      } else {
        const auto host = detail::allocate<T, Cpu>(chunk.shape());
        read_next(host.data(), host.numel());
        detail::upload(dense, host.data());
      }
      if (!chunk.is_contiguous()) chunk.copy_(dense);
      // Uploads are staged until they run, so without a wait a large tensor would pile up on the host.
      if (chunk.numel() < target.numel()) synchronize<Device>();
    });
    finish(key, cursor);
  }
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED SafetensorsReader::SafetensorsReader(const std::filesystem::path& path)
    : path_(path), shards_(detail::safetensors::open_shards(path)) {}

TENSORLAB_COMPILED std::vector<std::string> SafetensorsReader::keys() const {
  std::vector<std::string> names;
  names.reserve(shards_.entries.size());
  for (const auto& [key, stored] : shards_.entries) names.push_back(key);
  return names;
}

TENSORLAB_COMPILED bool SafetensorsReader::contains(std::string_view key) const {
  return shards_.entries.contains(key);
}

TENSORLAB_COMPILED std::int64_t SafetensorsReader::bytes() const {
  std::int64_t total = 0;
  for (const auto& [key, stored] : shards_.entries) total += stored.bytes();
  return total;
}

TENSORLAB_COMPILED bool SafetensorsReader::is_quantized(std::string_view key) const {
  if (dtype(key) != dtype_name<std::int8_t>() || shape(key).rank() < 2) return false;
  const std::string scales = detail::safetensors::scale_key(key);
  return contains(scales) && dtype(scales) == dtype_name<float>() && shape(scales) == Shape{shape(key)[0]};
}

TENSORLAB_COMPILED std::vector<float> SafetensorsReader::scales_of(std::string_view key) const {
  if (!is_quantized(key)) return {};
  const std::string name = detail::safetensors::scale_key(key);
  std::vector<float> scales(shape(key)[0]);
  Cursor cursor = start(name);
  read(cursor, scales.data(), entry(name).bytes());
  finish(name, cursor);
  return scales;
}

TENSORLAB_COMPILED void SafetensorsReader::read_scaled(Cursor& cursor, const std::vector<float>& scales,
                                                       std::int64_t row_size, std::int64_t first, float* values,
                                                       std::int64_t count) {
  const auto numbers = detail::cpu::scratch<std::int8_t>(count);
  read(cursor, numbers.data(), count);
  for (std::int64_t i = 0; i < count;) {
    const std::int64_t row = (first + i) / row_size, begin = i, end = std::min(count, (row + 1) * row_size - first);
    const float scale = scales.empty() ? 1 : scales[row];
    TENSORLAB_SIMD_LOOP
    for (std::int64_t k = begin; k < end; ++k) values[k] = scale * static_cast<float>(numbers.data()[k]);
    i = end;
  }
}

TENSORLAB_COMPILED bool SafetensorsReader::read_if_packed(std::string_view key, const detail::Handle& target) const {
  const auto weight = detail::safetensors::whole_packed_weight(target);
  if (!weight) return false;
  const detail::WeightLayout& layout = weight->layout;
  const std::int64_t size = layout.row_size(), taps = layout.taps();
  const std::vector<float> scales = scales_of(key), none;
  const bool keeps_numbers = weight->is_quantized && !scales.empty();
  const auto stored = detail::cpu::scratch<float>(detail::WeightLayout::run_rows * size);
  const auto turned = detail::cpu::scratch<float>(taps > 1 ? detail::WeightLayout::run_rows * size : 0);
  weight->is_finite = true;
  Cursor cursor = start(key);
  for (std::int64_t index = 0; index < layout.runs(); ++index) {
    const auto [first, rows] = layout.run(index);
    if (scales.empty()) {
      read_chunk(cursor, dtype(key), stored.data(), rows * size);
    } else {
      read_scaled(cursor, keeps_numbers ? none : scales, size, first * size, stored.data(), rows * size);
    }
    weight->make_room_for(stored.data(), rows * size);
    // The file has the taps last.
    for (std::int64_t line = 0; taps > 1 && line < rows * taps; ++line) {
      const float* const from = stored.data() + line / taps * size + line % taps;
      for (std::int64_t c = 0; c < layout.inputs; ++c) turned.data()[line * layout.inputs + c] = from[c * taps];
    }
    weight->set_run(index, (taps > 1 ? turned : stored).data(), keeps_numbers ? &scales[first] : nullptr);
  }
  weight->has_values = true;
  if (void* const plain = target->storage->memory.get()) detail::unpack_rows(*weight, static_cast<float*>(plain));
  finish(key, cursor);
  return true;
}

TENSORLAB_COMPILED void SafetensorsReader::verify(std::string_view key) const {
  if (!entry(key).checksum) return;
  (void)scales_of(key);
  Cursor cursor = start(key);
  const std::int64_t size = std::min(entry(key).bytes(), detail::safetensors::chunk_elements / 4);
  std::string buffer(size, '\0');
  for (std::int64_t left = entry(key).bytes(); left > 0; left -= size)
    read(cursor, buffer.data(), std::min(left, size));
  finish(key, cursor);
}

[[gnu::noinline]] TENSORLAB_COMPILED const detail::safetensors::Entry& SafetensorsReader::entry(
    std::string_view key) const {
  const auto found = shards_.entries.find(key);
  if (found == shards_.entries.end()) refuse(key, "is not in the file");
  return found->second;
}

[[gnu::noinline]] TENSORLAB_COMPILED SafetensorsReader::Cursor SafetensorsReader::start(std::string_view key) const {
  const detail::safetensors::Entry& stored = entry(key);
  const detail::safetensors::Shard& shard = shards_.files[stored.source];
  return {&shard.file, shard.data_start + stored.begin, detail::safetensors::checksum_seed(key, stored),
          stored.checksum.has_value()};
}

[[gnu::noinline]] TENSORLAB_COMPILED void SafetensorsReader::read(Cursor& cursor, void* to, std::int64_t bytes) {
  cursor.file->read_at(cursor.offset, to, bytes);
  cursor.offset += bytes;
  if (!cursor.has_checksum) return;
  cursor.checksum = detail::crc32c({static_cast<const char*>(to), static_cast<std::size_t>(bytes)}, cursor.checksum);
}

[[gnu::noinline]] TENSORLAB_COMPILED void SafetensorsReader::finish(std::string_view key, const Cursor& cursor) const {
  if (entry(key).checksum.value_or(cursor.checksum) != cursor.checksum) {
    detail::fail<FileError>(cursor.file->path(), ": '", key,
                            "' fails its checksum: the file was damaged or changed after it was written");
  }
}
#endif

}  // namespace tensorlab::io
