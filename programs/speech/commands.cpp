#include "commands.hpp"

#include <cstdlib>
#include <set>
#include <sstream>
#include <tensorlab/io/npy.hpp>
#include <tensorlab/speech/check.hpp>
#include <tensorlab/speech/summary.hpp>
#include <tensorlab/speech/training/run.hpp>

#include "engines.hpp"
#include "job.hpp"
#include "results.hpp"
#include "terminal.hpp"

namespace tl = tensorlab;
namespace speech = tensorlab::speech;

namespace {

/// Of a job's ranks, the first speaks for all.
void say_once(const std::string& line) {
  if (is_first_rank()) say(tl::detail::printable(line));
}

/// The search that the flags ask for, with the folder's language model unless they name or forbid one.
std::optional<speech::BeamSearchOptions> search_of(const Inference& inference, const speech::ModelFolder& folder) {
  const std::string& encoding = inference.manifests.encoding;
  std::optional<speech::BeamSearchOptions> beam = inference.options.beam;
  if (beam && inference.hot_words_file) {
    std::istringstream lines(tl::io::read_text(*inference.hot_words_file, {encoding}));
    for (std::string line; std::getline(lines, line);) beam->hot_words.push_back(line);
  }
  if (beam && inference.lm) {
    beam->lm = std::make_shared<speech::NgramModel>(*inference.lm,
                                                    tl::io::TextOptions{inference.lm_encoding.value_or(encoding)});
  } else if (const auto found = inference.no_lm ? std::nullopt : folder.language_model(); found && found->is_arpa) {
    say_once("language model: " + found->path.string());
    beam = found->added_to(beam.value_or(speech::BeamSearchOptions()));
  } else if (found) {
    say_once(found->path.string() + ": is in KenLM's binary format, so decoding goes on without a language model; " +
             "--lm takes an ARPA file");
  }
  if (!beam) return beam;
  beam->lm_weight = inference.lm_weight.value_or(beam->lm_weight);
  beam->word_score = inference.word_score.value_or(beam->word_score);
  if (!beam->lm && (inference.lm_weight || inference.word_score || beam->lm_unit != speech::LmUnit::automatic)) {
    throw UsageError("--lm-weight, --word-score and --lm-unit need a language model; name one with --lm");
  }
  return beam;
}

speech::AnyRecognizer open_recognizer(const Inference& inference, bool decodes) {
  const speech::Engine engine = choose_engine(inference.placement);
  const speech::ModelFolder folder(inference.folder);
  speech::RecognizerOptions options = inference.options;
  if (decodes) options.beam = search_of(inference, folder);
  speech::AnyRecognizer recognizer(engine.load(folder), options);
  for (const std::string& cause : recognizer.skipped_hot_words()) say_once(cause + "; skipped");
  return recognizer;
}

speech::Manifest open_manifest(const std::filesystem::path& path, const speech::ManifestOptions& options) {
  speech::Manifest manifest = speech::read_manifest(path, options);
  for (const std::string& line : manifest.unpaired) say_once(line + "; skipped");
  return manifest;
}

}  // namespace

int train(const Placement& placement, const speech::TrainOptions& options) {
  static const tl::detail::SurviveFailedWrites until_the_program_ends;
  join_job();
  const auto on_epoch = [](const speech::EpochReport& report) { print(report.string()); };
  speech::train_recognizer(choose_engine(placement), options, {say_once, on_epoch});
  say_once("saved " + options.out.string() + "; see " + (options.out / "report.html").string());
  return EXIT_SUCCESS;
}

int summarize(const Placement& placement, const speech::SummaryOptions& options, bool json) {
  const bool needs_device = options.measure || !placement.memory_bytes;
  const speech::ModelSummary summary = speech::summarize(
      needs_device ? choose_engine(placement) : unopened_engine(placement), options, placement.memory_bytes);
  print(json ? summary.json() : summary.string());
  return EXIT_SUCCESS;
}

int check(const std::filesystem::path& manifest, const speech::ModelOptions& model,
          const speech::ManifestOptions& options, bool json) {
  const speech::CorpusReport report = speech::check_corpus(manifest, model, options);
  print(json ? report.json() : report.string());
  return report.problems.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

int evaluate(const Inference& inference, const std::filesystem::path& manifest, std::size_t worst, bool json) {
  join_job();
  const speech::AnyRecognizer recognizer = open_recognizer(inference, true);
  const speech::Manifest corpus = open_manifest(manifest, inference.manifests);
  speech::Evaluation evaluation =
      speech::evaluate_together(recognizer, corpus.utterances, is_first_rank() ? say_once : nullptr, worst);
  evaluation.skipped.utterances += std::ssize(corpus.unpaired);
  if (is_first_rank()) print(json ? evaluation.json() : evaluation.string());
  if (evaluation.skipped.utterances == 0) return EXIT_SUCCESS;
  say_once(tl::detail::message(manifest, ": ", tl::detail::count_of(evaluation.skipped.utterances, "utterance"),
                               " could not be scored, so these figures are not for the whole corpus"));
  tl::detail::rendezvous("the end");  // a rank that fails ends the job, and the first may not have printed yet
  return EXIT_FAILURE;
}

int transcribe(const Inference& inference, const std::vector<std::filesystem::path>& files) {
  const speech::AnyRecognizer recognizer = open_recognizer(inference, true);
  const bool lists = inference.options.beam && inference.options.beam->n_best > 1;
  Results results(inference);
  const auto as_text = [&](const speech::Utterance& utterance, const speech::Transcript& transcript) {
    if (!lists) return print_row(results.place_of(utterance), {transcript.text});
    for (const auto& [text, score] : transcript.alternatives)
      print_row(results.place_of(utterance), {text, tl::detail::message(score)});
  };
  return results.print_each(
      results.utterances_of(files), [&](auto some) { return recognizer.transcribe(some); }, as_text);
}

int align(const Inference& inference, const std::filesystem::path& input, const std::optional<std::string>& text,
          const std::optional<std::filesystem::path>& text_file) {
  const speech::AnyRecognizer recognizer = open_recognizer(inference, false);
  Results results(inference);
  const std::optional<std::string> spoken =
      text_file ? speech::read_spoken_text(*text_file, {inference.manifests.encoding}) : text;
  std::vector<speech::Utterance> utterances =
      spoken ? results.utterances_of({input}) : open_manifest(input, inference.manifests).utterances;
  if (spoken && !utterances.empty()) utterances[0].text = *spoken;
  const auto as_text = [](const speech::Utterance& utterance, const speech::Transcript& transcript) {
    using tl::detail::fixed;
    for (const speech::Word& word : transcript.words)
      print_row({utterance.audio, fixed(word.begin, 3), fixed(word.end, 3), word.text, fixed(word.confidence, 3)});
  };
  return results.print_each(utterances, [&](auto some) { return recognizer.align(some); }, as_text);
}

int save_logits(const Inference& inference, const std::vector<std::filesystem::path>& files,
                const std::filesystem::path& out) {
  const speech::AnyRecognizer recognizer = open_recognizer(inference, false);
  const auto target = [&](const speech::Utterance& utterance) {
    std::filesystem::path name = utterance.audio == "-" ? "stdin" : std::filesystem::path(utterance.audio).stem();
    if (inference.each_channel) name += tl::detail::message('-', utterance.channel.value_or(0));
    return out / (name += ".npy");
  };
  Results results(inference);
  const std::vector<speech::Utterance> utterances = results.utterances_of(files);
  std::set<std::filesystem::path> targets;
  for (const speech::Utterance& utterance : utterances) {
    if (!targets.insert(target(utterance)).second)
      throw tl::Error("two recordings would be saved as " + target(utterance).string());
  }
  std::filesystem::create_directories(out);
  const auto save = [&](std::span<const speech::Utterance> some) {
    return recognizer.for_each_logits(
        some, [&](std::size_t i, const tl::Tensor<float>& logits) { tl::io::save_npy(logits, target(some[i])); });
  };
  return results.print_each(utterances, save, [&](const speech::Utterance& utterance, const speech::Transcript&) {
    print_row({target(utterance)});
  });
}
