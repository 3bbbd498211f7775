// Which class a pretrained model takes for CTC's blank. A folder's pad token need not be it: fairseq trains with <s>.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensorlab/distributed/group.hpp"
#include "tensorlab/speech/training/corpus_scan.hpp"
#include "tensorlab/speech/training/trainable_model.hpp"

namespace tensorlab::detail {

/// The name of the run's setting that holds its blank.
inline constexpr const char* blank_setting = "the blank";

/// Empty for a run that was begun without that setting, so that it still equals its checkpoints'.
inline std::string blank_setting_of(const ModelSetup& setup) {
  return setup.resumed.reads_literally ? "" : message(setup.config.vocabulary.blank());
}

/// Of the classes without a text, the one that `logits` [frames, classes] favour. The vocabulary's own blank stays
/// unless it is far behind, since an untrained model favours some class too.
inline std::int64_t blank_shown_by(std::span<const Tensor<float>> logits, const speech::Vocabulary& vocabulary) {
  constexpr double clear_lead = 10;
  const auto classes = static_cast<std::size_t>(vocabulary.classes());
  std::vector<double> shares(classes);
  for (const Tensor<float>& clip : logits) {
    const std::vector<float> values = clip.to_vector();
    for (std::size_t start = 0; start < values.size(); start += classes) {
      const std::span<const float> frame = std::span(values).subspan(start, classes);
      const float largest = std::ranges::max(frame);
      double total = 0;
      for (const float logit : frame) total += std::exp(logit - largest);
      for (std::size_t label = 0; label < classes; ++label) {
        if (vocabulary.tokens()[label].empty()) shares[label] += std::exp(frame[label] - largest) / total;
      }
    }
  }
  const auto best = std::ranges::max_element(shares);
  return *best > clear_lead * shares[vocabulary.blank()] ? best - shares.begin() : vocabulary.blank();
}

/// For the first seconds of the first few utterances that can be read.
inline std::vector<Tensor<float>> sample_logits(const speech::AcousticModel& model,
                                                std::span<const speech::Utterance> utterances) {
  constexpr std::size_t clips = 3, seconds = 4;
  std::vector<Tensor<float>> logits;
  for (std::size_t i = 0; i < utterances.size() && logits.size() < clips; ++i) {
    std::vector<float> samples;
    try {
      samples = read_whole(open_utterance(utterances[i], model.sample_rate()));
    } catch (const FileError&) {
      continue;  // the scan of the corpus has reported it
    }
    if (std::ssize(samples) < 2 * model.frame_samples()) continue;  // it might give no frame
    samples.resize(std::min(samples.size(), seconds * model.sample_rate()));
    const speech::Samples clip = samples;
    logits.push_back(model.logits({&clip, 1})[0]);
  }
  return logits;
}

/// Gives a setup that fine-tunes a Hugging Face model that model's real blank.
inline void settle_blank(ModelSetup& setup, const speech::Engine& engine, std::span<const speech::Utterance> utterances,
                         const speech::MessageHandler& say) {
  if (!setup.init || !setup.init->can_spell() || setup.resumed.reads_literally) return;
  if (model_folder::format_of(setup.config).knows_blank()) return;
  const speech::Vocabulary& vocabulary = setup.init->config().vocabulary;
  if (std::ranges::count(vocabulary.tokens(), "") < 2) return;
  if (const auto blank = setup.resumed.blank) {
    // A blank that does not fit is of another run, which the trainer refuses by its settings.
    const bool fits = *blank >= 0 && *blank < vocabulary.classes() && vocabulary.tokens()[*blank].empty();
    if (fits && !setup.has_new_vocabulary) setup.set_blank_of_init(*blank);
    return;
  }
  const std::int64_t own = blank_shown_by(sample_logits(*engine.load(*setup.init), utterances), vocabulary);
  const std::int64_t blank = std::stoll(distributed::world().broadcast(std::to_string(own)));
  if (blank == vocabulary.blank()) return;
  say(message(setup.init->path(), ": the model's output shows that its blank is class ", blank,
              ", though pad_token_id is ", vocabulary.blank(), "; the new model will have its blank as the pad token"));
  setup.set_blank_of_init(blank);
}

/// Call it when the corpus has been scanned, and before the model is built. In a job, all ranks call it.
inline void adopt_pretrained_model(ModelSetup& setup, const speech::Engine& engine,
                                   std::span<const speech::Utterance> utterances, const std::filesystem::path& out,
                                   const speech::MessageHandler& say) {
  if (!setup.init) return;
  setup.init->check_sizes(engine.estimator.weight_shapes(setup.init->config()));
  settle_blank(setup, engine, utterances, say);
  const std::filesystem::path lm = setup.init->path() / model_folder::language_model_folder;
  if (model_folder::is_present(lm) && !model_folder::is_present(out / model_folder::language_model_folder))
    say(message(lm, ": is not used in training or validation; to decode with it later, copy it into ", out));
}

}  // namespace tensorlab::detail
