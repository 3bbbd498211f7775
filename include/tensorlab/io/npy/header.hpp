// The header of NumPy's .npy format: a magic string, a version, and a Python dictionary.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tensorlab/base/dtype.hpp"
#include "tensorlab/base/shape.hpp"
#include "tensorlab/io/file.hpp"

namespace tensorlab::detail::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's name without the byte order, such as "f4". It has none for bf16.
template <class T>
std::string code_of() {
  if (std::is_same_v<T, bf16>) return "bf16";
  const char kind = std::is_same_v<T, bool> ? 'b'
                    : is_complex<T>         ? 'c'
                    : is_floating<T>        ? 'f'
                    : std::is_signed_v<T>   ? 'i'
                                            : 'u';
  return message(kind, sizeof(T));
}

struct Header {
  std::string code;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
  std::int64_t data_offset = 0;
};

inline std::string format_header(const std::string& code, const Shape& shape) {
  constexpr std::size_t alignment = 64;
  constexpr std::size_t prefix = magic.size() + 4;
  std::string text =
      message("{'descr': '", code.substr(1) == "1" ? '|' : '<', code, "', 'fortran_order': False, 'shape': (");
  for (int axis = 0; axis < shape.rank(); ++axis) text += message(axis > 0 ? ", " : "", shape[axis]);
  text += shape.rank() == 1 ? ",), }" : "), }";
  text.resize(round_up(prefix + text.size() + 1, alignment) - prefix - 1, ' ');
  text += '\n';
  return message(magic, '\1', '\0', static_cast<char>(text.size() % 256), static_cast<char>(text.size() / 256), text);
}

/// Reads the values of the dictionary, whatever the order of its keys, its quotes and its spaces.
class Dictionary {
 public:
  Dictionary(const std::filesystem::path& path, std::string text) : path_(path), text_(std::move(text)) {
    std::erase_if(text_, [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; });
    std::ranges::replace(text_, '"', '\'');
  }

  [[nodiscard]] std::string descr() const {
    if (after("descr").starts_with('['))
      fail<FileError>(path_, ": holds records; save each field as an array of its own");
    return std::string(enclosed("descr", '\'', '\''));
  }

  [[nodiscard]] bool fortran_order() const {
    const std::string_view value = after("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False")) refuse("fortran_order");
    return value.starts_with("True");
  }

  [[nodiscard]] Shape shape() const {
    Shape sizes;
    for (std::string_view rest = enclosed("shape", '(', ')'); !rest.empty();) {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), size);
      rest.remove_prefix(end - rest.data());
      if (rest.starts_with('L')) rest.remove_prefix(1);  // Python 2's long
      if (error != std::errc{} || size < 0 || (!rest.empty() && rest[0] != ',')) refuse("shape");
      if (!rest.empty()) rest.remove_prefix(1);
      if (sizes.rank() == max_rank) fail<FileError>(path_, ": has more than the ", max_rank, " axes that a tensor can");
      sizes.push_back(size);
    }
    return sizes;
  }

 private:
  [[noreturn]] void refuse(const char* key) const {
    fail<FileError>(path_, ": its header has no readable '", key, "'");
  }

  [[nodiscard]] std::string_view after(const char* key) const {
    const std::string label = message('\'', key, "':");
    const std::size_t at = text_.find(label);
    if (at == std::string::npos) refuse(key);
    return std::string_view(text_).substr(at + label.size());
  }

  [[nodiscard]] std::string_view enclosed(const char* key, char open, char close) const {
    const std::string_view value = after(key);
    const std::size_t end = value.find(close, 1);
    if (!value.starts_with(open) || end == std::string_view::npos) refuse(key);
    return value.substr(1, end - 1);
  }

  const std::filesystem::path& path_;
  std::string text_;
};

inline Header read_header(const InputFile& file) {
  const auto text_at = [&](std::int64_t offset, std::int64_t bytes) {
    if (offset + bytes > file.size()) fail<FileError>(file.path(), ": is cut short within its header");
    std::string text(bytes, '\0');
    file.read_at(offset, text.data(), bytes);
    return text;
  };
  const std::string start = text_at(0, std::min<std::int64_t>(file.size(), magic.size()));
  if (start.starts_with("PK"))
    fail<FileError>(file.path(), ": is a zip archive, such as .npz; unzip it to get .npy files");
  if (start != magic) fail<FileError>(file.path(), file.size() == 0 ? ": is empty" : ": is not a .npy file");
  const int version = static_cast<unsigned char>(text_at(magic.size(), 2)[0]);
  if (version < 1 || version > 3) fail<FileError>(file.path(), ": has .npy version ", version, "; 1 to 3 can be read");
  const std::string digits = text_at(magic.size() + 2, version == 1 ? 2 : 4);
  std::int64_t length = 0;
  for (std::size_t i = 0; i < digits.size(); ++i)
    length += std::int64_t{static_cast<unsigned char>(digits[i])} << 8 * i;
  const std::int64_t offset = magic.size() + 2 + digits.size();
  const Dictionary dictionary(file.path(), text_at(offset, length));
  const std::string descr = dictionary.descr();
  return {descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size())), descr.starts_with('>'),
          dictionary.fortran_order(), dictionary.shape(), offset + length};
}

}  // namespace tensorlab::detail::npy
