// The choices that training and recognition offer. A command line can include this without the tensors.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tensorlab/speech/tokens.hpp"

namespace tensorlab::speech {

inline constexpr auto model_names = std::to_array<std::string_view>({"asrt251", "asrt251bn", "asrt261", "deepspeech2"});

/// Receives one line, without its newline, about something that did not stop the work.
using MessageHandler = std::function<void(const std::string&)>;

struct BatchOptions {
  std::int64_t size = 8;  ///< The most utterances in a batch.
  /// The most that a batch's utterances times its longest one's frames may be. A longer utterance goes alone.
  std::int64_t max_frames = 12'800;
};

struct TrainOptions {
  std::filesystem::path train;                 ///< The manifest to learn from.
  std::optional<std::filesystem::path> valid;  ///< A manifest to score after each epoch.
  std::filesystem::path out;                   ///< The model folder to write at the end.

  std::string model = "asrt251bn";  ///< One of `model_names`.
  double dropout = 0;
  TokenKind tokens = TokenKind::chars;
  int bins = 40;
  std::optional<int> sample_rate;  ///< By default the commonest in the corpus.

  int epochs = 8;
  BatchOptions batch;
  double lr = 2e-3;  ///< The peak of the one-cycle schedule.
  double max_grad_norm = 5;
  std::uint64_t seed = 0;

  bool progress = false;                   ///< Whether to show a bar on stderr.
  std::optional<double> progress_seconds;  ///< The time between its updates, each of which waits for the device.
};

}  // namespace tensorlab::speech
