// A training corpus in memory: features and labels of the utterances that a model can learn from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/ops/ctc_loss.hpp"
#include "tensorlab/speech/clips.hpp"
#include "tensorlab/speech/vocabulary.hpp"

namespace tensorlab::detail {

struct Corpus {
  speech::Vocabulary vocabulary;
  std::vector<Clip> clips;
  std::vector<Tensor<std::int64_t>> labels;
  std::int64_t skipped = 0;
  double seconds = 0;
};

/// Why CTC has no path through `frames` of a model's output for `labels`; empty if it has one.
inline std::string misfit(std::int64_t frames, std::span<const std::int64_t> labels) {
  const std::int64_t needed = ctc_frames_needed(labels);
  if (frames >= std::max<std::int64_t>(needed, 1)) return {};
  if (labels.empty()) return "gives 0 frames";
  return message("gives ", count_of(frames, "frame"), ", but its ", count_of(std::ssize(labels), "label"),
                 labels.size() == 1 ? " needs " : " need ", needed);
}

/// `output_frames` maps a clip's frames to the model's. The vocabulary has only tokens of utterances that are kept.
template <class OutputFrames>
Corpus load_corpus(std::span<const speech::Utterance> utterances, const speech::LogMel& log_mel, speech::TokenKind kind,
                   const OutputFrames& output_frames, const speech::MessageHandler& warn) {
  std::vector<Clip> clips = read_clips(utterances, log_mel);
  Corpus corpus;
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < clips.size(); ++i) {
    Clip& clip = clips[i];
    const std::string& text = utterances[i].text;
    if (clip.error.empty()) {
      const auto labels = speech::Vocabulary::from_texts(kind, {&text, 1}).encode(text);
      const std::string cause = misfit(output_frames(clip.features.size(0)), labels);
      if (!cause.empty()) clip.error = message(utterances[i].audio, ' ', cause);
    }
    if (clip.error.empty()) {
      corpus.seconds += clip.seconds;
      corpus.clips.push_back(std::move(clip));
      texts.push_back(text);
    } else {
      warn_skipped(warn, utterances[i], clip.error);
      ++corpus.skipped;
    }
  }
  corpus.vocabulary = speech::Vocabulary::from_texts(kind, texts);
  for (const std::string& text : texts) corpus.labels.push_back(tensor<std::int64_t>(corpus.vocabulary.encode(text)));
  return corpus;
}

}  // namespace tensorlab::detail
