// The command that takes typed tokens, such as pinyin, to words.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/cli/speech/flags/files.hpp"
#include "tensorlab/speech/converter.hpp"

namespace tensorlab::detail::cli {

class ConvertCommand {
 public:
  static constexpr const char* name = "convert";
  static constexpr const char* description = "Convert typed pinyin, or the tokens of any lexicon, to words.";

  void add_flags(CLI::App& command, const Program& /*program*/) {
    CLI::Option* text = command.add_option(
        "TEXT", text_, "Convert this, such as ni3 hao3 or nihao. By default each line of the standard input is.");
    text->type_name("")->default_str("");
    command.add_option("--text-file", text_file_, "Convert each line of this file.")->type_name("FILE")->excludes(text);
    add_required(command, "--lexicon", lexicon_, "Use this pronunciation dictionary, such as ASRT's dict.txt.")
        ->type_name("FILE");
    command.add_option("--lm", lm_, "Choose among homophones with this ARPA language model, plain or gzipped.")
        ->type_name("FILE");
    command
        .add_option("--n-best", options_.n_best, "Print this many texts, each with its line's number and its score.")
        ->check(CLI::Range(1, 100000));
    command.add_option("--beam", options_.width, "Keep this many texts at each token, and at least --n-best.")
        ->check(CLI::Range(1, 100000));
    command.add_option("--hot-word", options_.hot_words, "Favour this word or phrase. Repeat the flag for more.")
        ->allow_extra_args(false)
        ->default_str("");
    command.add_option("--hot-word-score", options_.hot_word_score, "Add this for each character of a hot word.")
        ->check(any_number());
    add_encoding_flag(command, files_.encoding);
  }

  int run(const Program& /*program*/) {
    auto lexicon = std::make_shared<const speech::Lexicon>(lexicon_, files_);
    if (lm_) options_.lm = std::make_shared<const speech::NgramModel>(*lm_, files_);
    options_.width = std::max(options_.width, options_.n_best);
    const speech::Converter converter(std::move(lexicon), options_);
    for (const std::string& warning : converter.warnings()) say_once(warning);

    if (!text_.empty()) {
      print_line(converter, CLI::detail::join(text_, " "), 1);
    } else if (text_file_) {
      for (LineReader lines(*text_file_, files_); const auto line = lines.next();)
        print_line(converter, *line, lines.number());
    } else {
      std::string line;
      for (std::int64_t number = 1; std::getline(std::cin, line); ++number) {
        if (!is_text(line))
          fail("line ", number, " of the standard input is not UTF-8 text; --text-file reads other encodings");
        print_line(converter, line, number);
      }
    }
    return EXIT_SUCCESS;
  }

 private:
  void print_line(const speech::Converter& converter, std::string_view line, std::int64_t number) const {
    const speech::Conversion result = converter(line);
    if (!result.unconverted.empty())
      say_once(message("line ", number, ": no word fits ", quoted_list(result.unconverted), "; left as typed"));
    if (options_.n_best == 1) return print_row({result.text});
    for (const auto& [text, score] : result.alternatives) print_row({message(number), text, message(score)});
  }

  std::vector<std::string> text_;
  std::optional<std::filesystem::path> text_file_, lm_;
  std::filesystem::path lexicon_;
  io::TextOptions files_;
  speech::ConverterOptions options_;
};

}  // namespace tensorlab::detail::cli
