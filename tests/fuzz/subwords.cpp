#include <tensorlab/speech/subwords.hpp>

#include "harness.hpp"

void fuzz::run(std::string_view bytes) {
  attempt([&] {
    const tensorlab::speech::Vocabulary vocabulary = tensorlab::speech::read_subwords(write("tokenizer.model", bytes));
    if (const auto labels = vocabulary.try_encode("the café 你好")) (void)vocabulary.decode(*labels);
  });
}
