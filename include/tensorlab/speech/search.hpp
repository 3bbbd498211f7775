// How a model's output becomes text. Each objective has a search of its own.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/core/tensor.hpp"
#include "tensorlab/speech/decoding/options.hpp"
#include "tensorlab/speech/transcript.hpp"

namespace tensorlab::speech {

/// Decodes one recording as its frames arrive.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  /// The model's next output frames, [frames, width].
  virtual void push(const Tensor<float>& frames) = 0;
  /// Stands for frames of silence that the model was not given. No word reaches across them.
  virtual void pause(std::int64_t frames) = 0;
  /// The text, its words and its alternatives. Frame 0 is at `offset` seconds.
  virtual Transcript finish(double frame_seconds, double offset) = 0;
};

/// What the decoders of all recordings share. Many threads may call it at once.
class Search {
 public:
  Search() = default;
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  virtual ~Search() = default;

  /// The search must outlive the result. A decoder should hold no more than about `passage_frames` undecided frames.
  [[nodiscard]] virtual std::unique_ptr<Decoder> start(std::int64_t passage_frames) const = 0;
  /// A sentence for each hot word that is not used, which names it and the cause.
  [[nodiscard]] virtual std::vector<std::string> skipped_hot_words() const { return {}; }
  /// A sentence for each other part of the inputs that is not used, such as pronunciations that the model cannot give.
  [[nodiscard]] virtual std::vector<std::string> warnings() const { return {}; }
  /// The words of `text` that this search can never give. Nothing if it gives all that the vocabulary can spell.
  [[nodiscard]] virtual std::optional<std::set<std::string>> unknown_words(std::string_view /*text*/) const {
    return std::nullopt;
  }
};

}  // namespace tensorlab::speech
