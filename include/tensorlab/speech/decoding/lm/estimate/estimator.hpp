// The steps from sentences to an ARPA file, and how they share the memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/backend/cpu/host_memory.hpp"
#include "tensorlab/base/numbers.hpp"
#include "tensorlab/speech/decoding/lexicon/lines.hpp"
#include "tensorlab/speech/decoding/lm/estimate/arpa_writer.hpp"
#include "tensorlab/speech/decoding/lm/estimate/inputs.hpp"
#include "tensorlab/speech/decoding/lm/estimate/sentences.hpp"
#include "tensorlab/speech/ngram_model.hpp"

namespace tensorlab::detail::kneser_ney {

/// For the buffers of files and batches, and the least for sorting.
inline constexpr std::int64_t buffer_bytes = 6'000'000, least_sort_bytes = 1'000'000;

class Estimator {
 public:
  Estimator(std::filesystem::path out, const speech::KneserNeyOptions& options, speech::MessageHandler say)
      : out_(std::move(out)), options_(options), say_(std::move(say)), folder_(prepare()), splitter_(options) {
    text_.emplace(folder_);
  }

  /// Before any is read, so that a wrong name does not cost the time of the files before it.
  void check_input(const std::filesystem::path& path) const {
    std::error_code error;
    const std::filesystem::path file = path == "-" ? "/dev/stdin" : transcripts_of(path).value_or(path);
    if (!exists(status(file, error)) && path != "-") fail_with_errno(file, "open", error ? error.value() : ENOENT);
    if (equivalent(file, out_, error) || equivalent(path, out_, error))
      fail<FileError>(out_, ": is an input, so the model cannot be written to it");
  }

  void add(std::string_view line) {
    constexpr std::int64_t cost_of_byte = 64;  // while a line is cut into tokens
    if (std::ssize(line) * cost_of_byte > spare_bytes()) {
      fail<OutOfMemory>("Kneser-Ney: a line of ", bytes_text(std::ssize(line)), " is too long for the ",
                        bytes_text(options_.memory_bytes), " of ", option_name("KneserNeyOptions::memory_bytes"),
                        "; put each sentence on a line of its own");
    }
    splitter_.add(line, count_);
  }

  void add_file(const std::filesystem::path& path) {
    std::int64_t lines = 0;
    const std::string format = read_sentences(path, options_, folder_, [&, this](std::string_view line) {
      ++lines;
      add(line);
    });
    tell(message(path, ": ", with_commas(lines), lines == 1 ? " line" : " lines", " (", format, ')'));
  }

  speech::KneserNeyReport finish() && {
    splitter_.flush(count_);
    if (report_.sentences == 0) fail("Kneser-Ney: the text has no words");
    report_.unit = splitter_.unit();
    write_model();
    words_.reset();
    if (!options_.held_out.empty()) report_.held_out = score_held_out();
    return std::move(report_);
  }

 private:
  /// Checks what would otherwise fail only at the end, and returns the folder for temporary files.
  [[nodiscard]] std::filesystem::path prepare() const {
    check_options(options_);
    for (const std::filesystem::path& path : options_.held_out) check_input(path);
    if (!options_.word_list.empty()) check_input(options_.word_list);
    const AtomicFile probe(out_);
    // The output's folder has room for large files, whereas /tmp is often held in memory.
    return options_.temporary_folder.empty() ? absolute(out_).parent_path() : options_.temporary_folder;
  }

  void tell(const std::string& line) const {
    if (say_) say_(line);
  }

  /// What the words leave for sorting n-grams.
  [[nodiscard]] std::int64_t spare_bytes() const {
    const std::int64_t kept = std::min<std::int64_t>(words_->size(), options_.max_words.value_or(INT32_MAX));
    const std::int64_t tables = kept * (options_.order + 1) * ContextCounter::bytes_per_word_and_order;
    return options_.memory_bytes - buffer_bytes - words_->peak_bytes() - tables;
  }

  /// The same within what the machine or the container has free, since the disk can stand in for the rest.
  [[nodiscard]] std::int64_t sort_bytes() const {
    return std::clamp(cpu::available_host_bytes() / 2, least_sort_bytes, spare_bytes());
  }

  Word add_word(std::string_view word) {
    const Word id = words_->add(word);
    if (spare_bytes() >= least_sort_bytes && id < INT32_MAX) return id;
    fail<OutOfMemory>("Kneser-Ney: the first ", with_commas(id), " different words fill the ",
                      bytes_text(options_.memory_bytes), " of ", option_name("KneserNeyOptions::memory_bytes"),
                      "; raise that, or limit the words with ", option_name("KneserNeyOptions::max_words"), " or ",
                      option_name("KneserNeyOptions::word_list"));
  }

  /// Words that the model gets even if the text lacks them. It runs once the unit is known.
  void add_given_words() {
    const auto add_new = [this](std::string_view word) {
      if (word.size() <= ArpaWriter::longest_word && !words_->find(word)) add_word(word);
    };
    if (options_.word_list.empty()) return;
    for (LineReader lines(options_.word_list, {options_.encoding}); const auto line = lines.next();) {
      std::string_view rest = trimmed(*line);
      if (lexicon_lines::is_empty_or_comment(rest)) continue;
      const std::string_view word = lexicon_lines::without_variant(take_field(rest));
      // ASRT's dict.txt lists the words of a text in pinyin, and after each those of a text in characters.
      if (std::string_view next = rest;
          splitter_.is_unspaced() && lexicon_lines::lists_characters(word, take_field(next))) {
        for_each_code_point(rest, [&, this](const CodePoint& point) {
          if (is_han(point.value)) for_each_word(splitter_.units_of(point.bytes), add_new);
        });
        continue;
      }
      if (word == "<space>") add_new(word);
      if (!is_control_name(word)) for_each_word(splitter_.units_of(word), add_new);
    }
    if (words_->size() == first_word) fail<FileError>(options_.word_list, ": lists no word");
  }

  void count_sentence(std::string_view sentence) {
    if (report_.sentences++ == 0) add_given_words();
    for_each_word(sentence, [this](std::string_view word) {
      const std::optional<Word> found = words_->find(word);
      const bool is_new = !found && options_.word_list.empty() && word.size() <= ArpaWriter::longest_word;
      // The normaliser can make a mark out of full-width letters, and that must not end the sentence.
      const Word id = is_new ? add_word(word) : std::max(found.value_or(unknown_word), unknown_word);
      words_->count(id);
      text_->put(id);
      ++report_.words;
    });
    text_->put(sentence_end);
  }

  void write_model() {
    std::vector<std::int64_t> thresholds = options_.prune;
    thresholds.resize(options_.order, thresholds.empty() ? 0 : thresholds.back());
    const RankedWords words =
        words_->ranked(options_.max_words.value_or(INT32_MAX), options_.word_list.empty() ? thresholds[0] : -1);
    for (Word id = 0; id < words_->size(); ++id)
      report_.unknown_words += words.rank_of[id] == unknown_word ? words_->count_of(id) : 0;
    if (!options_.word_list.empty() && 2 * report_.unknown_words > report_.words)
      tell(message(options_.word_list, ": lacks most of the text's words; is it of another language or case?"));
    warn_unspelled(words);

    std::vector<Spool> counts = make_spools(options_.order, folder_);
    report_.orders = count_ngrams(words, thresholds, counts);
    warn_fallback();
    StoredModel model = Interpolator(words, report_.orders, counts, folder_).run();
    counts.clear();
    ArpaWriter(out_, words).write(model, report_.orders, sort_bytes() / 2);
  }

  std::vector<speech::NgramOrderReport> count_ngrams(const RankedWords& words, std::span<const std::int64_t> thresholds,
                                                     std::span<Spool> counts) {
    ContextCounter counter(words, thresholds, counts);
    const Packing packing(options_.order, words.size());
    if (packing.limbs() == 1) {
      sort_into<1>(counter, packing, words);
    } else if (packing.limbs() == 2) {
      sort_into<2>(counter, packing, words);
    } else if (packing.limbs() <= 4) {
      sort_into<4>(counter, packing, words);
    } else {
      sort_into<8>(counter, packing, words);
    }
    return std::move(counter).finish();
  }

  template <std::size_t Limbs>
  void sort_into(ContextCounter& counter, const Packing& packing, const RankedWords& words) {
    NgramSorter<Limbs> sorter(packing, report_.words + report_.sentences, sort_bytes(), folder_);
    const int last = options_.order - 1;
    Ngram ngram{};
    for (text_->flush(); text_->has_more();) {
      const Word word = ngram[last] = words.rank_of[text_->get()];
      sorter.add(ngram);
      for (int i = last; i > 0; --i) ngram[i] = word == sentence_end ? sentence_start : ngram[i - 1];
      ngram[0] = word == sentence_end ? sentence_start : word;
    }
    text_.reset();
    std::move(sorter).for_each([&](const Ngram& next) { counter.add(next); });
  }

  /// The text may be in another case or script than the acoustic model, or have digits.
  void warn_unspelled(const RankedWords& words) const {
    if (!say_ || !options_.vocabulary) return;
    const bool has_lexicon = !options_.vocabulary->spells_text() && report_.unit == speech::LmUnit::word;
    if (!has_lexicon && !options_.vocabulary->spells_words()) return;
    constexpr std::size_t most_named = 5;
    std::int64_t count = 0;
    std::vector<std::string> named;
    for (Word rank = first_word; rank < words.kept; ++rank) {
      const std::string_view word = words.spellings[rank];
      if (word.starts_with("\u2581") || word == "<space>") continue;
      if ((!has_lexicon && options_.vocabulary->find(word)) || options_.vocabulary->try_encode(word)) continue;
      ++count;
      if (named.size() < most_named) named.emplace_back(word);
    }
    if (count == 0) return;
    tell(message(has_lexicon ? "the acoustic model's lexicon lacks " : "the acoustic model cannot spell ",
                 with_commas(count), " of the ", with_commas(words.kept - first_word), " different words, such as ",
                 quoted_list(named)));
  }

  void warn_fallback() const {
    std::string orders;
    for (int n = 1; n <= options_.order; ++n) {
      if (report_.orders[n - 1].used_fallback) orders += message(orders.empty() ? "" : ", ", n);
    }
    if (orders.empty()) return;
    tell(message("the text is too small or too regular to give the discounts of order ", orders,
                 ", so they fall back to 0.5, 1 and 1.5"));
  }

  speech::HeldOutScore score_held_out() {
    const speech::NgramModel model(out_);
    speech::HeldOutScore score;
    double known_sum = 0, unknown_sum = 0;
    const SentenceSplitter::Use add_sentence = [&](std::string_view sentence) {
      std::vector<speech::NgramModel::Word> context{*model.sentence_start()};
      for_each_word(sentence, [&](std::string_view text) {
        const auto word = model.word(text);
        (word == model.unknown() ? unknown_sum : known_sum) += model.score(context, word).log10_probability;
        score.unknown_words += word == model.unknown() ? 1 : 0;
        context.push_back(word);
      });
      known_sum += model.score(context, *model.sentence_end()).log10_probability;
      score.words += std::ssize(context) - 1;
      ++score.sentences;
    };
    for (const std::filesystem::path& path : options_.held_out)
      read_sentences(path, options_, folder_, [&, this](std::string_view line) { splitter_.add(line, add_sentence); });
    splitter_.flush(add_sentence);
    if (score.sentences == 0) fail<FileError>(options_.held_out[0], ": has no words, but ", out_, " is written");
    const auto events = static_cast<double>(score.words + score.sentences);
    score.perplexity = std::pow(10, -(known_sum + unknown_sum) / events);
    score.perplexity_of_known = std::pow(10, -known_sum / (events - static_cast<double>(score.unknown_words)));
    return score;
  }

  std::filesystem::path out_;
  const speech::KneserNeyOptions& options_;
  speech::MessageHandler say_;
  std::filesystem::path folder_;
  SentenceSplitter splitter_;
  SentenceSplitter::Use count_ = [this](std::string_view sentence) { count_sentence(sentence); };
  std::optional<WordCounts> words_{std::in_place};
  std::optional<Spool> text_;  // the ids of all words in a row
  speech::KneserNeyReport report_;
};

}  // namespace tensorlab::detail::kneser_ney
