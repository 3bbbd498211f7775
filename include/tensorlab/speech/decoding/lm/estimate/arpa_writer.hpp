// Writes an estimated model as an ARPA file.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/io/tfrecord/bytes.hpp"
#include "tensorlab/speech/decoding/lm/estimate/probabilities.hpp"

namespace tensorlab::detail::kneser_ney {

/// Gives each n-gram of one order its back-off weight without a second sort: it is the next one among those of its last
/// word. If they do not all fit in memory, each word reads its own through a window.
class BackoffReader {
 public:
  BackoffReader(const TemporaryFile& file, std::span<const std::int64_t> by_word, std::int64_t bytes)
      : file_(file), by_word_(by_word), is_whole_(file.size() <= bytes) {
    const auto slots = [&, this] {
      std::int64_t sum = 0;
      for (const std::int64_t count : by_word) sum += std::min(count, window_);
      return sum;
    };
    while (window_ > 1 && slots() * cost_bytes > bytes) window_ /= 2;
    costs_.resize(slots());
    if (is_whole_) file.read_at(0, costs_.data(), file.size());
    cursors_.reserve(by_word.size());
    for (Cursor cursor; const std::int64_t count : by_word) {
      cursors_.push_back(cursor);
      cursor.in_file += count;
      cursor.in_memory += std::min(count, window_);
    }
  }

  /// The cost is 0 for n-grams that are no context, such as those that end a sentence.
  std::uint32_t next(Word last) {
    if (by_word_[last] == 0) return 0;
    Cursor& cursor = cursors_[last];
    const std::int64_t index = cursor.used++, slot = index & (window_ - 1);
    if (slot == 0 && !is_whole_) {
      file_.read_at((cursor.in_file + index) * cost_bytes, &costs_[cursor.in_memory],
                    std::min(window_, by_word_[last] - index) * cost_bytes);
    }
    return costs_[cursor.in_memory + slot];
  }

 private:
  static constexpr std::int64_t cost_bytes = sizeof(std::uint32_t);
  struct Cursor {
    std::int64_t in_file = 0, in_memory = 0, used = 0;
  };

  const TemporaryFile& file_;
  std::span<const std::int64_t> by_word_;
  bool is_whole_;
  std::int64_t window_ = std::int64_t{1} << 62;
  std::vector<std::uint32_t> costs_;
  std::vector<Cursor> cursors_;
};

class ArpaWriter {
 public:
  /// A longer "word" is no word, and would make lines that readers refuse.
  static constexpr std::size_t longest_word = 1000;

  ArpaWriter(const std::filesystem::path& path, const RankedWords& words)
      : file_(path, lower_case(path.extension().native()) == ".gz" ? io::Compression::gzip : io::Compression::none),
        words_(words) {}

  /// `bytes` are for the back-off weights.
  void write(StoredModel& model, std::span<const speech::NgramOrderReport> orders, std::int64_t bytes) && {
    // KenLM reads no model of order 1, so that gets an empty second order.
    const bool needs_bigrams = orders.size() == 1;
    put("\\data\\\n");
    for (std::size_t n = 0; n < orders.size(); ++n) put(message("ngram ", n + 1, '=', orders[n].ngrams, '\n'));
    if (needs_bigrams) put("ngram 2=0\n");
    for (std::size_t n = 0; n < orders.size(); ++n) {
      std::optional<BackoffReader> backoffs;
      if (n + 1 < orders.size()) backoffs.emplace(model.backoffs[n].file(), model.backoffs_by_word[n], bytes);
      put(message("\n\\", n + 1, "-grams:\n"));
      if (n == 0) put_line(never, "", sentence_start, backoffs);
      put_ngrams(model.ngrams[n], n, backoffs);
    }
    put(needs_bigrams ? "\n\\2-grams:\n\n\\end\\\n" : "\n\\end\\\n");
    flush();
    file_.finish();
    file_.commit();
  }

 private:
  static constexpr std::uint32_t million = 1'000'000, never = 99 * million;
  static constexpr std::size_t block_bytes = 1 << 18, longest_line = max_estimated_order * (longest_word + 1) + 64;

  void put_ngrams(Spool& ngrams, std::size_t context_length, std::optional<BackoffReader>& backoffs) {
    for (std::string context; ngrams.has_more(); context.clear()) {
      std::uint64_t count = ngrams.get();
      for (std::size_t i = 0; i < context_length; ++i) context.append(words_.spellings[ngrams.get()]) += ' ';
      for (; count > 0; --count) {
        const auto word = static_cast<Word>(ngrams.get());
        put_line(static_cast<std::uint32_t>(ngrams.get()), context, word, backoffs);
      }
    }
  }

  void put_line(std::uint32_t cost, std::string_view context, Word word, std::optional<BackoffReader>& backoffs) {
    put_logarithm(cost);
    put("\t");
    put(context);
    put(words_.spellings[word]);
    if (const std::uint32_t backoff = backoffs ? backoffs->next(word) : 0) {
      put("\t");
      put_logarithm(backoff);
    }
    put("\n");
    if (used_ >= block_bytes) flush();
  }

  void put_logarithm(std::uint32_t cost) {
    constexpr int digits = 7;
    if (cost > 0) put("-");
    char* const point = std::to_chars(&block_[used_], &block_[used_ + digits], cost / million).ptr;
    std::to_chars(point, point + digits, million + cost % million);  // its leading 1 holds the place of the point
    *point = '.';
    used_ = point + digits - block_.data();
  }

  void put(std::string_view text) {
    std::memcpy(&block_[used_], text.data(), text.size());
    used_ += text.size();
  }

  void flush() { file_.write({block_.data(), std::exchange(used_, 0)}); }

  tfrecord::ByteWriter file_;
  const RankedWords& words_;
  std::vector<char> block_ = std::vector<char>(block_bytes + longest_line);
  std::size_t used_ = 0;
};

}  // namespace tensorlab::detail::kneser_ney
