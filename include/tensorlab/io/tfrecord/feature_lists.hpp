// The lists of a tf.train.Example as protobuf stores them.
#pragma once

#if !__has_include(<protozero/pbf_reader.hpp>)
#error "tensorlab needs protozero: apt install libprotozero-dev, or conda install protozero"
#endif

#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <type_traits>

#include "tensorlab/io/tfrecord/bytes.hpp"

namespace tensorlab {
namespace io {

/// The numbers are those of the fields in the message Feature.
enum class FeatureType : std::uint8_t { none, bytes, floats, ints };

/// As TensorFlow spells it.
inline const char* to_string(FeatureType type) {
  constexpr std::array names{"none", "bytes", "float", "int64"};
  return names[static_cast<std::size_t>(type)];
}

}  // namespace io

namespace detail::example {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

template <class T>
concept Value = std::is_same_v<T, std::int64_t> || std::is_same_v<T, float> || std::is_same_v<T, std::string_view>;

template <Value T>
inline constexpr io::FeatureType type_of = std::is_same_v<T, float>          ? io::FeatureType::floats
                                           : std::is_same_v<T, std::int64_t> ? io::FeatureType::ints
                                                                             : io::FeatureType::bytes;

/// protozero's own errors are of this kind too.
struct Malformed : protozero::exception {};

inline std::string_view take_bytes(pbf_reader& message) {
  if (message.wire_type() != pbf_wire_type::length_delimited) throw Malformed();
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

/// Calls `f(tag, bytes)` for each field of a message that has only strings and messages.
template <class F>
void for_each_field(std::string_view bytes, const F& f) {
  for (pbf_reader message(bytes.data(), bytes.size()); message.next();) {
    const protozero::pbf_tag_type tag = message.tag();
    f(tag, take_bytes(message));
  }
}

/// Numbers may be packed or come one by one, and a list may come in several parts.
template <Value T, class F>
void for_each_value(std::string_view feature, const F& f) {
  for_each_field(feature, [&](unsigned /*type*/, std::string_view list) {
    for (pbf_reader values(list.data(), list.size()); values.next();) {
      if (values.tag() != 1) throw Malformed();
      if constexpr (std::is_same_v<T, std::string_view>) {
        f(take_bytes(values));
      } else if constexpr (std::is_same_v<T, float>) {
        if (values.wire_type() == pbf_wire_type::fixed32) {
          f(values.get_float());
          continue;
        }
        const std::string_view packed = take_bytes(values);
        if (packed.size() % sizeof(float) != 0) throw Malformed();
        for (std::size_t i = 0; i < packed.size(); i += sizeof(float))
          f(tfrecord::little_endian<float>(packed.data() + i));
      } else if (values.wire_type() == pbf_wire_type::varint) {
        f(values.get_int64());
      } else {
        const std::string_view packed = take_bytes(values);
        for (const char *at = packed.data(), *end = at + packed.size(); at != end;) {
          f(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
        }
      }
    }
  });
}

}  // namespace detail::example
}  // namespace tensorlab
