// A model with an attention decoder as its searches see it, whatever its dtype and device.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/core/tensor.hpp"

namespace tensorlab::detail {

/// The tokens that steer the decoder. One that the model lacks is -1.
struct DecoderTokens {
  std::int64_t start_token = -1;
  std::int64_t end_token = -1;
  std::int64_t previous_token = -1;  ///< It comes before a prompt.
  std::int64_t transcribe_token = -1;
  std::int64_t translate_token = -1;
  std::int64_t no_speech_token = -1;
  std::int64_t no_timestamps_token = -1;
  std::string languages;  ///< Their codes, with commas between them. A model of one language has none.
  std::vector<std::int64_t> language_tokens;
  std::string language;                             ///< Of training, and of recognition unless another is named.
  bool translates = false;                          ///< Whether that is its task, in training and in recognition.
  std::vector<std::int64_t> suppress_tokens;        ///< They are never given.
  std::vector<std::int64_t> begin_suppress_tokens;  ///< They never start a text.

  [[nodiscard]] bool is_multilingual() const { return !language_tokens.empty(); }

  /// What a text follows. `language_index` does not count for a model of one language.
  [[nodiscard]] std::vector<std::int64_t> task(std::size_t language_index, bool to_english) const {
    if (!is_multilingual()) return {start_token, no_timestamps_token};
    return {start_token, language_tokens.at(language_index), to_english ? translate_token : transcribe_token,
            no_timestamps_token};
  }
};

/// A token and its log probability.
struct ChosenToken {
  std::int64_t token;
  float log_prob;
};

/// Windows of audio that have passed the encoder. A search has `beams` neighbouring rows for each of them.
class EncodedWindows {
 public:
  EncodedWindows() = default;
  EncodedWindows(const EncodedWindows&) = delete;
  EncodedWindows& operator=(const EncodedWindows&) = delete;
  virtual ~EncodedWindows() = default;

  /// Forgets all tokens, and makes room for `capacity` in each row.
  virtual void start(std::int64_t beams, std::int64_t capacity) = 0;
  /// Appends `tokens` [rows, count], and gives the log probabilities [rows, classes] of the next one. The rows of a
  /// window that is not `active` cost little, and their result means nothing.
  [[nodiscard]] virtual Tensor<float> step(const Tensor<std::int64_t>& tokens, const std::vector<bool>& active) = 0;
  /// Whether greedy search should call `greedy_steps`, since a wait for each token would leave a GPU idle.
  [[nodiscard]] virtual bool steps_on_device() const { return false; }
  /// For one beam. Appends `tokens` [windows], and then each time the best token that `is_allowed`, for `count` steps
  /// in all. Gives the choices [count, windows]. A window stops being active at the `end` token.
  [[nodiscard]] virtual std::vector<ChosenToken> greedy_steps(const std::vector<std::int64_t>& /*tokens*/,
                                                              const std::vector<bool>& /*active*/,
                                                              const std::vector<char>& /*is_allowed*/,
                                                              std::int64_t /*end*/, std::int64_t /*count*/) {
    return {};
  }
  /// The most for that `count`.
  static constexpr std::int64_t greedy_steps_at_once = 8;
  /// Row r goes on from what row `sources[r]` has seen.
  virtual void reorder(const Tensor<std::int64_t>& sources) = 0;

  /// For each of `tokens` from `first` on, its log probability after those before it.
  [[nodiscard]] virtual std::vector<float> log_probs(std::int64_t window, std::span<const std::int64_t> tokens,
                                                     std::int64_t first) const = 0;
  /// [heads, tokens, frames]: the attention of the heads that follow the speech, over the window's first `frames`.
  [[nodiscard]] virtual Tensor<float> attention(std::int64_t window, std::span<const std::int64_t> tokens,
                                                std::int64_t frames) const = 0;
};

/// Many threads may call one at once.
class Seq2SeqModel {
 public:
  Seq2SeqModel() = default;
  Seq2SeqModel(const Seq2SeqModel&) = delete;
  Seq2SeqModel& operator=(const Seq2SeqModel&) = delete;
  virtual ~Seq2SeqModel() = default;

  [[nodiscard]] virtual const DecoderTokens& tokens() const = 0;
  [[nodiscard]] virtual std::int64_t window_frames() const = 0;
  /// The most tokens in a row.
  [[nodiscard]] virtual std::int64_t max_tokens() const = 0;
  /// How many windows the free memory holds at once. It is at least 1.
  [[nodiscard]] virtual std::int64_t max_windows(std::int64_t beams) const = 0;
  [[nodiscard]] virtual std::unique_ptr<EncodedWindows> encode(
      std::span<const std::span<const float>> windows) const = 0;
};

}  // namespace tensorlab::detail
