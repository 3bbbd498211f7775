// Stores a language model and its weights in a model folder. They belong together, so a whole new language_model/ is
// made beside the old one, and then takes its place.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/option_name.hpp"
#include "tensorlab/io/buffered_file.hpp"
#include "tensorlab/io/text.hpp"
#include "tensorlab/speech/folder/language_model.hpp"

namespace tensorlab::detail::model_folder {

/// Collects files beside the folder `path`, and takes its place at `commit`. Without that, it leaves nothing behind.
class AtomicFolder {
 public:
  explicit AtomicFolder(std::filesystem::path path) : path_(std::move(path)) {
    static std::atomic<int> serial{0};
    for (bool is_new = false; !is_new;) {
      partial_ = path_.parent_path() / message(".tensorlab-", ::getpid(), '-', serial++, ".folder");
      is_new = ::mkdir(partial_.c_str(), 0777) == 0;
      if (!is_new && errno != EEXIST) fail_with_errno(path_, "write");
    }
    std::error_code ignored;
    if (const auto old = status(path_, ignored); is_directory(old))
      permissions(partial_, old.permissions() | std::filesystem::perms::owner_all, ignored);
  }
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder() {
    std::error_code ignored;
    remove_all(partial_, ignored);
  }

  [[nodiscard]] std::filesystem::path operator/(const std::string& name) const { return partial_ / name; }

  /// Takes over an entry of the old folder, without copying its bytes where the file system has hard links.
  void keep(const std::string& name) const {
    namespace fs = std::filesystem;
    constexpr auto as_they_are = fs::copy_options::recursive | fs::copy_options::copy_symlinks;
    std::error_code error;
    // A relative link leads elsewhere once it has left a folder that was itself a link.
    const bool keeps_link = is_symlink(path_ / name, error) && !is_symlink(path_, error);
    const fs::path from = keeps_link ? path_ / name : weakly_canonical(path_ / name, error);
    copy(from, partial_ / name, as_they_are | fs::copy_options::create_hard_links, error);
    if (!error) return;
    remove_all(partial_ / name, error);
    copy(from, partial_ / name, as_they_are, error);
    if (error) fail_with_errno(path_ / name, "copy", error.value());
  }

  /// A symbolic link is replaced, and what it leads to is left alone.
  void commit() {
    if (!is_present(path_)) return rename_durably(partial_, path_);
    if (::renameat2(AT_FDCWD, partial_.c_str(), AT_FDCWD, path_.c_str(), RENAME_EXCHANGE) == 0) return flush_parent();
    // NFS cannot exchange two names. A crash between these steps leaves the old folder whole under the other one.
    const std::filesystem::path old = message(path_.native(), ".old-", ::getpid());
    if (std::rename(path_.c_str(), old.c_str()) != 0) fail_with_errno(path_, "replace");
    if (std::rename(partial_.c_str(), path_.c_str()) != 0) {
      const int code = errno;
      (void)std::rename(old.c_str(), path_.c_str());
      fail_with_errno(path_, "replace", code);
    }
    partial_ = old;
    flush_parent();
  }

 private:
  /// So that the old files are not deleted before the new name lasts.
  void flush_parent() const { rename_durably(path_, path_); }

  std::filesystem::path path_;
  std::filesystem::path partial_;
};

class LanguageModelWriter {
 public:
  /// `text` says how the file of `search.lm` was read. Throws if the folder cannot take it, and changes nothing.
  LanguageModelWriter(const std::filesystem::path& model_folder, speech::BeamSearchOptions search, io::TextOptions text,
                      bool overwrite)
      : folder_(model_folder / language_model_folder), search_(std::move(search)), text_(std::move(text)) {
    check_options(search_);
    if (!search_.lm) fail("save_language_model: the options have no language model");
    std::error_code ignored;
    if (!is_directory(model_folder, ignored)) fail<FileError>(model_folder, ": is not a folder");
    if (::access(model_folder.c_str(), W_OK) != 0) fail_with_errno(model_folder, "write");
    if (exists(folder_, ignored) && !is_directory(folder_, ignored)) fail<FileError>(folder_, ": is not a folder");

    std::vector<std::string> models;
    std::ranges::copy_if(names_in(folder_), std::back_inserter(models), is_arpa_name);
    has_model_ = models.size() == 1 && has_same_lines(folder_ / models[0]);
    if (overwrite) return;
    std::ranges::copy_if(names_in(folder_), std::back_inserter(models), is_kenlm_binary_name);
    if (!has_model_ && !models.empty()) refuse(models[0], "language model");
    if (!has_model_ && is_present(folder_ / unigrams_file)) refuse(unigrams_file, "word list");
    if (is_present(folder_ / lexicon_file) &&
        (!search_.lexicon || search_.lexicon->string() != io::read_text(folder_ / lexicon_file))) {
      refuse(lexicon_file, "lexicon");
    }
  }

  void write() const {
    AtomicFolder next(folder_);
    for (const std::string& name : names_in(folder_)) {
      const bool is_of_model = is_arpa_name(name) || is_kenlm_binary_name(name) || name == unigrams_file;
      const bool is_setting = name == attributes_file || name == search_file || name == lexicon_file;
      if (!is_setting && (has_model_ || !is_of_model)) next.keep(name);
    }
    if (!has_model_) write_arpa(next / arpa_name());
    if (!has_model_ || !is_present(folder_ / unigrams_file)) replace_file(next / unigrams_file, unigrams());
    if (search_.lexicon) replace_file(next / lexicon_file, search_.lexicon->string());

    constexpr double usual_offset = -10;  // pyctcdecode has no counterpart of our default, so it gets its own
    const double score = search_.unknown_token_score;
    const double offset = score == 0 ? usual_offset : score / token_score_per_offset;
    Json attributes = Json::object(), settings = Json::object();
    attributes.add("alpha", as_float(search_.lm_weight)).add("beta", as_float(search_.word_score));
    attributes.add("unk_score_offset", as_float(offset)).add("score_boundary", true);
    settings.add("version", search_file_version).add("unk_score_offset", offset).add("unknown_token_score", score);
    settings.add("unknown_word_score", search_.unknown_word_score).add("lm_unit", to_string(search_.lm_unit));
    replace_file(next / attributes_file, attributes.string() + '\n');
    replace_file(next / search_file, settings.string() + '\n');
    next.commit();
  }

 private:
  [[noreturn]] void refuse(const std::string& name, const char* what) const {
    fail<FileError>(folder_ / name, ": the folder already has this ", what, "; to replace it, use ",
                    option_name("SaveLanguageModelOptions::overwrite"));
  }

  /// pyctcdecode refuses a weight that Python reads as an int.
  static Json as_float(double value) {
    const std::string digits = Json(value).string();
    return Json::parse(digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits);
  }

  [[nodiscard]] bool has_same_lines(const std::filesystem::path& stored) const {
    std::error_code ignored;
    if (text_.encoding.empty() && equivalent(stored, search_.lm->path(), ignored)) return true;
    LineReader given(search_.lm->path(), text_);
    try {
      for (LineReader own(stored);;) {
        const auto line = own.next();
        if (line != given.next()) return false;
        if (!line) return true;
      }
    } catch (const FileError&) {
      return false;
    }
  }

  /// pyctcdecode takes no other ending, and passes over names that start with a dot or two underscores.
  [[nodiscard]] std::string arpa_name() const {
    std::filesystem::path name = search_.lm->path().filename();
    if (lower_case(name.extension().native()) == ".gz") name = name.stem();
    const std::string stem = name.stem();
    return (stem.starts_with('.') || stem.starts_with("__") ? "model" : stem) + ".arpa";
  }

  /// As plain UTF-8, which every reader takes.
  void write_arpa(const std::filesystem::path& path) const {
    BufferedFile file(path);
    for (LineReader lines(search_.lm->path(), text_); const auto line = lines.next();) file.write_line(*line);
    file.commit();
  }

  [[nodiscard]] std::string unigrams() const {
    const speech::NgramModel& lm = *search_.lm;
    std::vector<std::string_view> words;
    for (speech::NgramModel::Word word = 0; word < lm.word_count(); ++word) {
      if (word != lm.unknown() && word != lm.sentence_start() && word != lm.sentence_end())
        words.push_back(lm.spelling(word));
    }
    std::ranges::sort(words);
    std::string text;
    for (const std::string_view word : words) text.append(word) += '\n';
    return text;
  }

  std::filesystem::path folder_;
  speech::BeamSearchOptions search_;
  io::TextOptions text_;
  bool has_model_ = false;  // the folder has this very language model, so only the weights change
};

}  // namespace tensorlab::detail::model_folder
