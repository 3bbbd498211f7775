// Reads and checks a SentencePiece model. The library does not install its protobuf classes, and trusts what it loads.
#pragma once

#if !__has_include(<protozero/pbf_reader.hpp>)
#error "TENSORLAB_WITH_SENTENCEPIECE needs protozero: apt install libprotozero-dev, or conda install protozero"
#endif

#include <cmath>
#include <cstdint>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>

#include "tensorlab/speech/text/sentencepiece/pieces.hpp"

namespace tensorlab::detail::subwords {

// The numbers of the fields are those of sentencepiece_model.proto.
constexpr std::uint32_t bytes_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited);
}
constexpr std::uint32_t varint_field(std::uint32_t number) {
  return protozero::tag_and_type(number, protozero::pbf_wire_type::varint);
}

/// The library follows the links of this double-array trie without bounds, and it is most of a usual file. The blob
/// has the trie's size in bytes, its units of 32 bits, and the replacement texts, each of which ends in a zero.
inline bool are_sound_rules(std::string_view blob) {
  constexpr std::uint32_t block = 256, is_value = 1U << 31, has_value = 1U << 8, is_far = 1U << 9;
  const auto word = [&](std::size_t at) {
    std::uint32_t value = 0;
    std::memcpy(&value, blob.data() + 4 * at, 4);
    return value;
  };
  if (blob.size() <= 4 || word(0) == 0 || word(0) % (4 * block) != 0 || word(0) >= blob.size() - 4) return false;
  const std::uint32_t units = word(0) / 4;
  const std::string_view texts = blob.substr(4 + word(0));
  for (std::uint32_t i = 0; i < units; ++i) {
    const std::uint32_t unit = word(1 + i);
    if (i > 0 && (unit & is_value) != 0) continue;
    const std::uint32_t children = i ^ (unit >> 10 << ((unit & is_far) != 0 ? 8 : 0));
    if (children >= units) return false;
    if ((unit & has_value) != 0 && (word(1 + children) & ~is_value) >= texts.size()) return false;
  }
  return texts.back() == '\0' && as_text(texts) == texts;
}

/// The token of a piece, or "" if it stands for no text.
inline std::string read_piece(protozero::pbf_reader message) {
  constexpr std::int32_t normal = 1, user_defined = 4, byte = 6;  // the others are unknown, control and unused
  std::string piece;
  std::int32_t type = normal;
  bool has_score = true;
  while (message.next()) {
    if (message.tag_and_type() == bytes_field(1)) {
      piece = message.get_string();
    } else if (message.tag_and_type() == protozero::tag_and_type(2, protozero::pbf_wire_type::fixed32)) {
      has_score = std::isfinite(message.get_float());
    } else if (message.tag_and_type() == varint_field(3)) {
      type = message.get_enum();
    } else {
      message.skip();
    }
  }
  if (piece.empty() || !is_text(piece) || !has_score || type < normal || type > byte) throw protozero::exception();
  return type == normal || type == user_defined || type == byte ? token_of(piece) : "";
}

/// The name of the rules in a NormalizerSpec, or "" if it has none.
inline std::string read_rules(protozero::pbf_reader message) {
  std::string name, blob;
  while (message.next()) {
    if (message.tag_and_type() == bytes_field(1)) {
      name = message.get_string();
    } else if (message.tag_and_type() == bytes_field(2)) {
      blob = message.get_string();
    } else {
      message.skip();
    }
  }
  if (blob.empty()) return "";
  if (!are_sound_rules(blob)) fail("is damaged: its normalisation rules are broken");
  return name.empty() ? "user_defined" : name;
}

inline bool marks_word_ends(protozero::pbf_reader trainer_spec) {
  constexpr std::uint32_t treat_whitespace_as_suffix = 24;
  return trainer_spec.next(treat_whitespace_as_suffix, protozero::pbf_wire_type::varint) && trainer_spec.get_bool();
}

/// What it throws follows the name of the file.
inline ModelFile read_model(std::string_view bytes) {
  ModelFile model;
  bool has_trainer = false, has_normalizer = false, has_suffixes = false, rewrites_output = false;
  try {
    for (protozero::pbf_reader message(bytes.data(), bytes.size()); message.next();) {
      if (message.tag_and_type() == bytes_field(1)) {
        model.tokens.push_back(read_piece(message.get_message()));
      } else if (message.tag_and_type() == bytes_field(2)) {
        has_trainer = true;
        has_suffixes = marks_word_ends(message.get_message());
      } else if (message.tag_and_type() == bytes_field(3)) {
        has_normalizer = true;
        model.rules = read_rules(message.get_message());
      } else if (message.tag_and_type() == bytes_field(5)) {
        rewrites_output = !read_rules(message.get_message()).empty();
      } else {
        message.skip();
      }
    }
  } catch (const protozero::exception&) {
    has_trainer = false;
  }
  // These come after the pieces, so a file that was cut short between two pieces lacks them.
  if (!has_trainer || !has_normalizer || model.tokens.empty()) fail("is not a SentencePiece model, or is damaged");
  if (has_suffixes) fail("marks the ends of words (treat_whitespace_as_suffix), which is not supported");
  if (rewrites_output) fail("has denormalisation rules (denormalization_rule_tsv), which are not supported");
  for (const std::string& token : model.tokens) {
    if (!is_control_token(token) && token.find(' ', 1) != std::string::npos) {
      fail("has pieces of several words, such as ", in_quotes(printable(token)),
           " (split_by_whitespace=false), which are not supported");
    }
  }
  return model;
}

}  // namespace tensorlab::detail::subwords
