// NumPy's .npy files.
#pragma once

#include <algorithm>
#include <bit>
#include <filesystem>
#include <span>
#include <string>
#include <utility>

#include "tensorlab/core/placement.hpp"
#include "tensorlab/io/npy/header.hpp"

namespace tensorlab {
namespace detail::npy {

static_assert(std::endian::native == std::endian::little);

template <class T>
Tensor<T, Cpu> read_array(const InputFile& file, const Header& header) {
  std::int64_t bytes = 0;
  try {
    bytes = checked_bytes("npy", header.shape, sizeof(T));
  } catch (const ShapeError&) {
    fail<FileError>(file.path(), ": its shape ", header.shape, " is too large");
  }
  if (const std::int64_t held = file.size() - header.data_offset; held != bytes) {
    fail<FileError>(file.path(), ": ", dtype_name<T>(), ' ', header.shape, " needs ", bytes, " bytes, but ", held,
                    " follow the header", held < bytes ? "; it is cut short" : "; it may hold several arrays");
  }
  Shape axes;
  Shape stored;
  for (int axis = 0; axis < header.shape.rank(); ++axis) {
    axes.insert(header.fortran_order ? 0 : axis, axis);
    stored.insert(header.fortran_order ? 0 : axis, header.shape[axis]);
  }
  const auto values = allocate<T, Cpu>(stored);
  const std::span raw(reinterpret_cast<unsigned char*>(values.data()), bytes);
  file.read_at(header.data_offset, raw.data(), bytes);
  constexpr int number = is_complex<T> ? sizeof(T) / 2 : sizeof(T);
  for (auto at = raw.begin(); header.big_endian && at != raw.end(); at += number) std::reverse(at, at + number);
  if constexpr (std::is_same_v<T, bool>) {
    for (unsigned char& byte : raw) byte = byte != 0 ? 1 : 0;
  }
  return values.permute(axes);
}

template <class T, class Stored>
Tensor<T, Cpu> read_as(const InputFile& file, const Header& header) {
  if constexpr (is_integer<T> != is_integer<Stored> || is_floating<T> != is_floating<Stored> ||
                is_complex<T> != is_complex<Stored>) {
    fail<FileError>(file.path(), ": holds ", dtype_name<Stored>(), ", not ", dtype_name<T>(),
                    "; load that, and cast it");
  } else {
    const auto values = read_array<Stored>(file, header);
    if constexpr (is_integer<T> && !std::is_same_v<T, Stored>) {
      for (const Stored value : std::span(values.data(), values.numel())) {
        if (!std::in_range<T>(value))
          fail<FileError>(file.path(), ": holds ", +value, ", which does not fit ", dtype_name<T>());
      }
    }
    return cast<T>(values);
  }
}

}  // namespace detail::npy

namespace io {

/// Reads either byte order, and either order of axes. It converts among floating dtypes, among complex ones, and among
/// integers where every value fits.
template <class T = float, class Device = Cpu>
Tensor<T, Device> load_npy(const std::filesystem::path& path) {
  const detail::InputFile file(path);
  const detail::npy::Header header = detail::npy::read_header(file);
  Tensor<T, Cpu> values;
  AllTypes::for_each([&]<class Stored>(std::type_identity<Stored>) {
    if (header.code == detail::npy::code_of<Stored>()) values = detail::npy::read_as<T, Stored>(file, header);
  });
  if (header.code == "O") detail::fail<FileError>(path, ": holds pickled Python objects; save an array of numbers");
  if (!values.defined()) detail::fail<FileError>(path, ": holds '", header.code, "', which is not a dtype of tensors");
  return to<Device>(values);
}

/// bf16, which NumPy lacks, is written as float. If this fails or the process dies, the previous file is whole.
template <class T, class Device>
void save_npy(const Tensor<T, Device>& x, const std::filesystem::path& path) {
  using Stored = std::conditional_t<std::is_same_v<T, bf16>, float, T>;
  const auto values = cast<Stored>(to<Cpu>(x.detach())).contiguous();
  const std::string header = detail::npy::format_header(detail::npy::code_of<Stored>(), x.shape());
  detail::AtomicFile file(path);
  file.write_at(0, header.data(), std::ssize(header));
  file.write_at(std::ssize(header), values.data(), values.numel() * sizeof(Stored));
  file.commit();
}

}  // namespace io
}  // namespace tensorlab
