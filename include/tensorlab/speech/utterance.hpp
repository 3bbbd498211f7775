// What a corpus lists, whatever its format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/base/error.hpp"

namespace tensorlab::detail {
class AudioSource;
}

namespace tensorlab::speech {

/// Receives one line, without its newline, about something that did not stop the work.
using MessageHandler = std::function<void(const std::string&)>;

/// Where something is listed. A corpus's utterances share the file's name.
struct SourceLine {
  std::shared_ptr<const std::string> file;
  std::int64_t line = 0;

  /// "train.tsv:812".
  [[nodiscard]] std::string string() const { return file ? detail::message(*file, ':', line) : "(no manifest)"; }
};

/// A recording, or a part of one, with its transcript.
struct Utterance {
  std::string audio;  ///< The file's path.
  std::string text;
  double begin = 0;            ///< The part of the recording, in seconds.
  std::optional<double> end;   ///< By default the recording's.
  std::optional<int> channel;  ///< Counted from 0. By default all are mixed.
  std::string id;              ///< In the formats that have one.
  SourceLine source;
  bool may_end_sooner = false;  ///< `end` is only a limit, as NeMo's duration is: a shorter recording is read whole.
  std::shared_ptr<const detail::AudioSource> piped;  ///< Internal: the bytes, if `audio` is a pipe that has been read.
};

struct ManifestOptions {
  std::string encoding;              ///< Of every file without a byte-order mark, such as "gbk". By default UTF-8.
  std::filesystem::path audio_root;  ///< What relative paths start from. By default it is looked for.
  std::optional<int> channel;        ///< For the utterances that name none.
};

/// What `read_manifest` gives.
struct Manifest {
  std::filesystem::path path;
  std::string format;  ///< "table", "JSON Lines", "Kaldi", "LibriSpeech", "ASRT" or "paired files".
  std::vector<Utterance> utterances;
  /// A message for each transcript without a recording, and each recording without a transcript.
  std::vector<std::string> unpaired;
  std::optional<std::filesystem::path> dictionary;  ///< ASRT's dict.txt, if there is one.
};

}  // namespace tensorlab::speech
