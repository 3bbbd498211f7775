// The sentences of whatever a user may name: a file, a pipe, or the folder of a corpus.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "tensorlab/io/audio/pipe.hpp"
#include "tensorlab/speech/decoding/lm/estimate/sentence_file.hpp"
#include "tensorlab/speech/decoding/lm/estimate/spool.hpp"
#include "tensorlab/speech/manifest.hpp"
#include "tensorlab/speech/manifest/asrt.hpp"

namespace tensorlab::detail::kneser_ney {

/// The list of ids and sentences that belongs to a corpus of Kaldi, LibriSpeech or ASRT.
inline std::optional<std::filesystem::path> transcripts_of(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_folder = is_directory(path, ignored);
  const std::filesystem::path folder = is_folder ? path : path.parent_path(), name = path.filename();
  const bool is_kaldi = manifest::is_file(folder / "wav.scp") || manifest::is_file(folder / "utt2spk");
  if (is_kaldi && (is_folder || name == "wav.scp" || name == "text" || name == "segments")) return folder / "text";
  if (const auto lists = manifest::asrt_lists(path)) return lists->syllables;
  if (manifest::is_librispeech_list(path) || path.native().ends_with(".syllable.txt")) return path;
  return std::nullopt;
}

/// A pipe is copied to a temporary file first, since its start is read twice.
inline std::string read_piped(const std::filesystem::path& path, const speech::KneserNeyOptions& options,
                              const std::filesystem::path& temporary_folder, const UseLine& use) {
  const std::string name = path == "-" ? "the standard input" : path.string();
  const Descriptor pipe(path == "-" ? duplicate_standard_input() : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (pipe.get() < 0) fail_with_errno(name, "open");
  if (::isatty(pipe.get()) != 0) fail<FileError>(name, ": is a terminal, not a file or a pipe");
  TemporaryFile copy(temporary_folder);
  std::string bytes;
  do {
    read_pipe(name, pipe.get(), Spool::buffer_bytes, bytes);
    copy.append(bytes.data(), std::ssize(bytes));
  } while (!bytes.empty());
  try {
    return SentenceFile(copy.path(), options.encoding).read(options.format, use);
  } catch (const FileError& error) {
    const std::string_view text = error.what();
    if (!text.starts_with(copy.path())) throw;
    fail<FileError>(name, text.substr(copy.path().size()));
  }
}

/// Calls `use` for each sentence, and returns the name of the format.
inline std::string read_sentences(const std::filesystem::path& path, const speech::KneserNeyOptions& options,
                                  const std::filesystem::path& temporary_folder, const UseLine& use) {
  std::error_code ignored;
  if (path == "-" || is_fifo(path, ignored)) return read_piped(path, options, temporary_folder, use);
  const bool is_folder = is_directory(path, ignored);
  if (const auto list = transcripts_of(path); list && (is_folder || options.format != speech::SentenceFormat::text))
    return SentenceFile(*list, options.encoding).read(speech::SentenceFormat::ids, use);
  if (!is_folder) return SentenceFile(path, options.encoding).read(options.format, use);
  const speech::Manifest corpus = speech::read_manifest(path, {.encoding = options.encoding});
  for (const speech::Utterance& utterance : corpus.utterances) use(utterance.text);
  return corpus.format;
}

}  // namespace tensorlab::detail::kneser_ney
