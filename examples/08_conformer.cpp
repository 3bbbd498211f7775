// Trains the Conformer of conformer.hpp with CTC, on the words of a manifest.
// Usage: 08_conformer auto|cpu|cuda TRAIN.tsv TEST.tsv [EPOCHS]
#include <algorithm>
#include <iostream>
#include <tensorlab/io/audio.hpp>
#include <tensorlab/speech/features.hpp>
#include <tensorlab/speech/manifest.hpp>
#include <tensorlab/speech/metrics.hpp>
#include <tensorlab/speech/vocabulary.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/trainer.hpp>

#include "conformer.hpp"
#include "run.hpp"

namespace speech = tensorlab::speech;
constexpr int bins = Conformer<float, tl::Cpu>::bins, sample_rate = 8000;

struct Batch {
  tl::Padded<float> features;
  tl::Padded<std::int64_t> labels;
  std::vector<std::string> texts;
};

/// Utterances with about as much text go together, which keeps the padding short.
std::vector<Batch> load(std::vector<speech::Utterance> utterances, const speech::Vocabulary& vocabulary) {
  std::ranges::stable_sort(utterances, {}, [](const auto& utterance) { return utterance.text.size(); });
  const speech::Features log_mel({.sample_rate = sample_rate, .bins = bins});
  std::vector<Batch> batches;
  for (std::size_t first = 0; first < utterances.size(); first += 8) {
    std::vector<tl::Tensor<float>> features;
    std::vector<tl::Tensor<std::int64_t>> labels;
    std::vector<std::string> texts;
    for (std::size_t i = first; i < std::min(first + 8, utterances.size()); ++i) {
      features.push_back(log_mel(tl::io::read_audio(utterances[i].audio, {.sample_rate = sample_rate}).samples));
      labels.push_back(tl::tensor<std::int64_t>(vocabulary.encode(texts.emplace_back(utterances[i].text))));
    }
    batches.push_back({tl::pad_sequence(features), tl::pad_sequence(labels), texts});
  }
  return batches;
}

template <class Device>
bool train(const std::vector<speech::Utterance>& known, const std::vector<speech::Utterance>& unheard, int epochs) {
  std::vector<std::string> texts;
  for (const auto* list : {&known, &unheard})
    std::ranges::transform(*list, std::back_inserter(texts), &speech::Utterance::text);
  const auto vocabulary = speech::Vocabulary::from_texts(speech::TokenKind::words, texts);
  const std::vector<Batch> batches = load(known, vocabulary);
  const std::vector<Batch> tests = load(unheard, vocabulary);

  Conformer<float, Device> model(vocabulary.classes());
  tl::optim::AdamW optimizer(model, {.max_grad_norm = 5});
  const tl::optim::OneCycle schedule{.max_lr = 2e-3, .total_steps = epochs * std::ssize(batches)};
  tl::train::Trainer trainer(model, optimizer,
                             {.epochs = epochs, .schedule = schedule, .total_steps = schedule.total_steps});
  speech::ErrorRates errors;
  trainer.after_epoch = [&](const tl::train::Epoch& epoch) {
    const tl::NoGrad no_grad;
    errors = {};
    for (const Batch& batch : tests) {
      const auto rows =
          tl::ctc_greedy_decode(model(tl::to<Device>(batch.features)), {.blank = vocabulary.blank()}).to_vectors();
      for (std::size_t i = 0; i < rows.size(); ++i) errors.add(batch.texts[i], vocabulary.decode(rows[i]));
    }
    std::cout << "epoch " << epoch.number << ": " << errors.words.errors() << " errors in " << errors.words.reference
              << " words\n"
              << std::flush;
  };
  const auto tensors = [](const Batch& batch) { return std::pair(batch.features, batch.labels); };
  auto loader = tl::data::make_loader<Device>(tl::data::from_vector(batches).shuffle().map(tensors),
                                              {.seed = 0, .epochs = epochs});
  trainer.fit(loader, [&](const auto& batch) {
    return tl::ctc_loss(model(batch.first), batch.second, {.blank = vocabulary.blank()});
  });
  return errors.wer() < 0.1;
}

int main(int argc, char** argv) {
  return run(argc, argv, [&]<class Device>(Device) {
    if (argc < 4) throw tl::Error("usage: 08_conformer auto|cpu|cuda TRAIN.tsv TEST.tsv [EPOCHS]");
    return train<Device>(speech::read_manifest(argv[2]).utterances, speech::read_manifest(argv[3]).utterances,
                         argc > 4 ? std::stoi(argv[4]) : 8);
  });
}
