// The text of SubRip and WebVTT subtitles.
#pragma once

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/text/markup.hpp"

namespace tensorlab {
namespace detail {

/// "00:00:01,000 --> 00:00:02,500", also without hours or fractions, or with an arrow that an editor has changed.
inline bool is_cue_timing(std::string_view line) {
  const auto take = [&](std::string_view set) {
    const std::string_view taken = line.substr(0, line.find_first_not_of(set));
    line = trimmed(line.substr(taken.size()));
    return taken;
  };
  const auto take_time = [&] { return take("0123456789:,.").find(':') != std::string_view::npos; };
  line = trimmed(line);
  return take_time() && take("-\u2013\u2014 >").find('>') != std::string_view::npos && take_time();
}

inline bool is_cue_number(std::string_view line) {
  line = trimmed(line);
  return !line.empty() && line.find_first_not_of("0123456789") == std::string_view::npos;
}

/// An empty line ends a cue. What follows up to the next times is a comment, a style or that cue's name.
inline std::vector<std::string_view> webvtt_cue_lines(std::span<const std::string_view> lines) {
  std::vector<std::string_view> kept;
  bool in_cue = false, has_text = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (is_cue_timing(lines[i])) {
      in_cue = true;
      has_text = false;
    } else if (trimmed(lines[i]).empty()) {
      in_cue = in_cue && !has_text;
    } else if (in_cue) {
      const bool is_name =
          i + 1 < lines.size() && is_cue_timing(lines[i + 1]) && (lines[i - 1].empty() || is_cue_number(lines[i]));
      const bool is_note = lines[i - 1].empty() && lines[i].starts_with("NOTE");
      in_cue = !is_name && !is_note;
      has_text = true;
      if (in_cue) kept.push_back(lines[i]);
    }
  }
  return kept;
}

/// A cue reaches to the next one's number, since players put up with blank lines inside it and with none after it.
inline std::vector<std::string_view> subrip_cue_lines(std::span<const std::string_view> lines) {
  std::vector<std::string_view> kept;
  bool has_begun = false, is_numbered = false, after_number = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (trimmed(lines[i]).empty()) continue;
    const bool is_timing = is_cue_timing(lines[i]);
    if (is_timing && !has_begun) is_numbered = after_number;
    if (is_timing && has_begun && after_number && (is_numbered || is_cue_number(lines[i - 1]))) kept.pop_back();
    if (!is_timing && has_begun) kept.push_back(lines[i]);
    has_begun = has_begun || is_timing;
    after_number = is_cue_number(lines[i]);
  }
  return kept;
}

/// The lines of the cues if `content` is subtitles, and otherwise `content`.
inline std::string spoken_text(std::string content) {
  std::vector<std::string_view> lines;
  for (std::string_view rest = content; !rest.empty();) {
    lines.push_back(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(lines.back().size() + 1, rest.size()));
  }
  const bool is_webvtt = trimmed(content).starts_with("WEBVTT");
  if (!is_webvtt && std::ranges::none_of(lines, is_cue_timing)) return content;
  // Automatic captions time each word, and roll: a line comes again above the next one.
  const bool rolls = is_webvtt && content.find("><c>") != std::string::npos;
  std::string text, last;
  for (const std::string_view line : is_webvtt ? webvtt_cue_lines(lines) : subrip_cue_lines(lines)) {
    std::string shown(trimmed(without_markup(line)));
    if (shown.empty() || (rolls && shown == last && line.find("<c>") == std::string_view::npos)) continue;
    text.append(shown).append(1, '\n');
    last = std::move(shown);
  }
  return text;
}

}  // namespace detail

namespace speech {

/// The text of a file, to align it. SubRip (SRT) and WebVTT subtitles, which are known by their content, give the lines
/// of their cues without numbers, times and markup. Any other text stays as it is.
std::string read_spoken_text(const std::filesystem::path& path, const io::TextOptions& options = {});

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::string read_spoken_text(const std::filesystem::path& path, const io::TextOptions& options) {
  return detail::spoken_text(io::read_text(path, options));
}
#endif

}  // namespace speech
}  // namespace tensorlab
