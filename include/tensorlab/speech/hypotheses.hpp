// A file with the result for every utterance of an evaluation.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/buffered_file.hpp"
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

template <class Field>
std::string tsv_line(const Json& row, const Field& field) {
  std::string line;
  for (const Json& member : row.members()) line += std::invoke(field, member) + '\t';
  line.pop_back();
  return line;
}

}  // namespace detail

namespace speech {

/// Writes a line for each utterance, with its texts and edit counts: JSON if the name ends in .jsonl, or a table with a
/// header if it ends in .tsv. It never replaces the manifest.
void save_hypotheses(const Evaluation& evaluation, const std::filesystem::path& path);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED void save_hypotheses(const Evaluation& evaluation, const std::filesystem::path& path) {
  const bool is_json = detail::is_json_lines_name(path);
  detail::BufferedFile file(path);
  if (!is_json) file.write_line(detail::tsv_line(detail::hypothesis_row({}), &detail::Json::key));
  const std::string* checked = nullptr;
  for (const ScoredUtterance& result : evaluation.utterances) {
    const std::string* source = result.utterance.source.file.get();
    if (std::error_code ignored; source != nullptr && source != checked && equivalent(path, *source, ignored))
      detail::fail<FileError>(path, ": is the manifest, so the hypotheses cannot be written to it");
    checked = source;
    const detail::Json row = detail::hypothesis_row(result);
    file.write_line(is_json ? detail::printable_json(row) : detail::tsv_line(row, detail::tsv_field));
  }
  file.commit();
}
#endif

}  // namespace speech
}  // namespace tensorlab
