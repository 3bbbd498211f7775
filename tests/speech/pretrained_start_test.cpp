#include <tensorlab/speech/models/wav2vec2/model.hpp>
#include <tensorlab/speech/models/wav2vec2/weight_shapes.hpp>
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

TEST_CASE("the shapes that a Hugging Face folder's weights are checked against are those of the model") {
  const ModelConfig config{.vocabulary = {TokenKind::chars, {"a", "b"}},
                           .wav2vec2 = {.vocab_size = 3, .num_hidden_layers = 2}};
  const Wav2Vec2<float, tl::Meta<tl::Cpu>> model(config.wav2vec2);
  std::map<std::string, tl::Shape> shapes;
  tl::nn::for_each_tensor(model, [&](const std::string& key, const auto& x) { shapes[key] = x.shape(); });
  for (const auto& [key, shape] : tl::detail::model_folder::hugging_face::sized_weights(config))
    CHECK(shapes.at(key) == shape);
}

}  // namespace pretrained_start_test
