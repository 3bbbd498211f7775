#include <tensorlab/speech/models/variant.hpp>
#include <tensorlab/speech/training/blank.hpp>

#include "support/files.hpp"

namespace pretrained_start_test {

namespace tl = tensorlab;
using namespace tl::speech;

TEST_CASE("the blank is the class without a text that the model clearly favours") {
  const auto vocabulary = Vocabulary::from_classes(TokenKind::chars, {"", "", "", "a"}, 1);
  const auto blank_for = [&](const std::vector<float>& logits) {
    const std::vector clips{tl::tensor(logits).reshape({-1, 4})};
    return tl::detail::blank_shown_by(clips, vocabulary);
  };
  CHECK(blank_for({9, -9, 0, 0, /**/ 0, -9, 0, 9, /**/ 0, -9, 0, 9}) == 0);
  CHECK(blank_for({0, 9, 0, 0, /**/ 0, 0, 9, 0, /**/ 0, 0, 9, 0}) == 1);
  CHECK(blank_for({0.5, 0, -0.5, 0}) == 1);
  CHECK(tl::detail::blank_shown_by({}, vocabulary) == 1);
}

TEST_CASE("the shapes that a folder's weights are checked against are those of the models") {
  for (const std::string name : {"asrt251", "asrt251bn", "asrt261", "deepspeech2", "wav2vec2"}) {
    ModelConfig config{.name = name, .features = {.bins = 43}, .vocabulary = {TokenKind::chars, {"a", "b"}}};
    config.wav2vec2.num_hidden_layers = 2;
    const tl::detail::ModelVariant<float, tl::Meta<tl::Cpu>> model(config);
    std::map<std::string, tl::Shape> shapes;
    tl::nn::for_each_tensor(model, [&](const std::string& key, const auto& x) { shapes[key] = x.shape(); });
    for (const auto& [key, shape] : tl::detail::model_folder::sized_weights(config)) CHECK(shapes.at(key) == shape);
  }
}

}  // namespace pretrained_start_test
