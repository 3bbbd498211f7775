// A file with the result for every utterance of an evaluation.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/file.hpp"
#include "tensorlab/speech/evaluation.hpp"

namespace tensorlab {
namespace detail {

inline bool is_json_lines_name(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().native());
  if (extension != ".jsonl" && extension != ".tsv")
    fail<FileError>(path, ": the name must end in .jsonl or .tsv, which chooses the format");
  return extension == ".jsonl";
}

/// Throws now for what would stop `save_hypotheses` later.
inline void check_hypotheses_file(const std::filesystem::path& path) {
  is_json_lines_name(path);
  const AtomicFile probe(path);
}

/// What is absent is null.
inline Json hypothesis_row(const speech::ScoredUtterance& result) {
  const speech::Utterance& utterance = result.utterance;
  Json row = Json::object();
  row.add("id", utterance.id.empty() ? utterance.source.string() : utterance.id).add("path", utterance.audio);
  row.add("reference", result.reference).add("hypothesis", result.hypothesis);
  row.add("words", result.words.reference).add("errors", result.words.errors());
  row.add("substitutions", result.words.substitutions).add("insertions", result.words.insertions);
  row.add("deletions", result.words.deletions);
  row.add("chars", result.chars.reference).add("char_errors", result.chars.errors());
  row.add("start", utterance.begin).add("end", utterance.end ? Json(*utterance.end) : Json());
  row.add("channel", utterance.channel ? Json(*utterance.channel) : Json());
  row.add("raw_reference", utterance.text).add("raw_hypothesis", result.transcript);
  return row.add("skipped", result.skipped.empty() ? Json() : Json(result.skipped));
}

/// Readers of tables take a quote at the start of a field for markup, so such a field is quoted.
inline std::string tsv_field(const Json& value) {
  std::string text = value.is_null() ? "" : printable(value.is_text() ? value.text() : value.string());
  if (!text.starts_with('"')) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace detail

namespace speech {

/// Writes a line for each utterance, with its texts and edit counts: JSON if the name ends in .jsonl, or a table with a
/// header if it ends in .tsv. It never replaces the manifest.
void save_hypotheses(const Evaluation& evaluation, const std::filesystem::path& path);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED void save_hypotheses(const Evaluation& evaluation, const std::filesystem::path& path) {
  constexpr std::size_t block_bytes = 1 << 20;
  const bool is_json = detail::is_json_lines_name(path);
  detail::AtomicFile file(path);
  std::string text;
  std::int64_t written = 0;
  const auto flush = [&] {
    file.write_at(written, text.data(), std::ssize(text));
    written += std::ssize(text);
    text.clear();
  };
  if (const detail::Json row = detail::hypothesis_row({}); !is_json) {
    for (const detail::Json& member : row.members()) text += member.key() + '\t';
    text.back() = '\n';
  }
  const std::string* checked = nullptr;
  for (const ScoredUtterance& result : evaluation.utterances) {
    const std::string* source = result.utterance.source.file.get();
    if (std::error_code ignored; source != nullptr && source != checked && equivalent(path, *source, ignored))
      detail::fail<FileError>(path, ": is the manifest, so the hypotheses cannot be written to it");
    checked = source;
    const detail::Json row = detail::hypothesis_row(result);
    if (is_json) {
      text += detail::printable_json(row) + '\n';
    } else {
      for (const detail::Json& member : row.members()) text += detail::tsv_field(member) + '\t';
      text.back() = '\n';
    }
    if (text.size() >= block_bytes) flush();
  }
  flush();
  file.commit();
}
#endif

}  // namespace speech
}  // namespace tensorlab
