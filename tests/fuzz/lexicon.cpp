#include <tensorlab/speech/lexicon.hpp>

#include "harness.hpp"

void fuzz::run(std::string_view bytes) {
  attempt([&] {
    const tensorlab::speech::Lexicon lexicon(write("lexicon.txt", bytes));
    for (std::int64_t i = 0; i < lexicon.size(); ++i) {
      const auto [word, tokens, probability] = lexicon[i];
      if (word.empty() || tokens.empty() || !(probability > 0 && probability <= 1)) std::abort();
    }
    // A model folder stores this text.
    (void)tensorlab::speech::Lexicon(write("stored.txt", lexicon.string()));
  });
}
