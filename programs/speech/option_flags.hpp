// The flags by which the library's messages name its options in this program.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <tensorlab/base/option_name.hpp>

/// "--batch" for "BatchOptions::size", or with a value "--batch 4".
inline std::string format_as_flag(std::string_view field, std::string_view value) {
  const std::map<std::string_view, std::string_view> flag_of{
      {"AugmentOptions::gain_db", "--gain"},
      {"AugmentOptions::noise", "--noise"},
      {"AugmentOptions::spec_augment", "--spec-augment"},
      {"AugmentOptions::speeds", "--speeds"},
      {"BatchOptions::max_frames", "--max-frames"},
      {"BatchOptions::size", "--batch"},
      {"CheckpointOptions::overwrite", "--overwrite"},
      {"CheckpointOptions::resume", "--resume"},
      {"ManifestOptions::audio_root", "--audio-root"},
      {"ModelOptions::dropout", "--dropout"},
      {"ModelOptions::init", "--init"},
      {"ModelOptions::mask_time_prob", "--mask-time-prob"},
      {"ModelOptions::name", "--model"},
      {"ModelOptions::new_vocabulary", "--new-vocab"},
      {"ModelOptions::tokens", "--tokens"},
      {"TrainOptions::cache_bytes", "--cache-mb"},
      {"TrainOptions::loader_threads", "--loader-threads"},
      {"TrainOptions::max_steps", "--max-steps"},
      {"TrainOptions::seed", "--seed"},
      {"TrainOptions::train", "--train"},
      {"encoding", "--encoding"},
  };
  const auto found = flag_of.find(field);
  if (found == flag_of.end()) return tensorlab::detail::format_as_field(field, value);
  return std::string(found->second).append(value.empty() ? "" : " ").append(value);
}
