#include <tensorlab/nn/state.hpp>
#include <tensorlab/speech/objectives/tdt.hpp>
#include <tensorlab/speech/objectives/transducer.hpp>

#include "support/tensors.hpp"

namespace transducer_head_test {

namespace speech = tl::speech;

template <class T, class Device = test::Device>
speech::TransducerHead<T, Device> small_head(const char* predictor) {
  tl::manual_seed(3);
  return speech::TransducerHead<T, Device>(
      {4, 0}, {.joint_size = 8, .predictor = predictor, .predictor_size = 8, .ctc_weight = 0.3});
}

/// The second row has too few frames for CTC, the third fills up the batch, and the fourth has no labels.
const std::vector<std::int64_t> frames{5, 1, 0, 2}, counts{3, 2, 0, 0};

test::Padded<std::int64_t> labels() {
  return {test::longs({1, 3, 3, 2, 1, 0, 0, 0, 0, 0, 0, 0}).reshape({4, 3}), test::longs(counts)};
}

TEST_CASE("a transducer head's loss mixes both losses of each row as if it were alone") {
  for (const char* predictor : {"stateless", "lstm"}) {
    tl::set_allow_tf32(false);
    const auto head = small_head<float>(predictor);
    const auto outputs = test::sample<float>({4, 5, 12}, 1);
    double expected = 0;
    for (const std::int64_t b : {0, 1, 3}) {
      const auto row = outputs.slice(0, b, b + 1).slice(1, 0, frames[b]);
      const tl::Padded own{labels().values().slice(0, b, b + 1).slice(1, 0, counts[b])};
      const auto logits = head.output(tl::tanh(row.slice(2, 4).unsqueeze(2) + head.predict(own).unsqueeze(1)));
      expected +=
          0.7 / 4 * tl::rnnt_loss(tl::Padded{logits}, own, {.blank = 0}).item() / std::max<double>(counts[b], 1);
      if (b != 1) expected += 0.3 / 4 * tl::ctc_loss(tl::Padded{row.slice(2, 0, 4)}, own, {.blank = 0}).item();
    }
    const auto check = [&]<class T>() {
      const auto typed = small_head<T>(predictor);
      const auto loss = typed.loss({tl::cast<T>(outputs), test::longs(frames)}, labels());
      CHECK(test::closeness(test::doubles(loss), {expected}, test::tolerance<T>));
      loss.backward();
      tl::nn::for_each_parameter(typed, [](const std::string& key, const auto& parameter) {
        CHECK_MESSAGE(test::largest_finite(test::doubles(parameter.grad())) > 0, key);
      });
    };
    check.operator()<float>();
#if defined(TENSORLAB_HAS_CUDA)
    check.operator()<tl::half>();
#endif
  }
}

TEST_CASE("a transducer head searches alike from every device, and gives shapes on Meta") {
  const speech::Vocabulary vocabulary(speech::TokenKind::chars, {"a", "b", "c"});
  const auto outputs = tl::to<tl::Cpu>(test::sample<float>({6, 12}, 2));
  const auto best_of = [&](const auto& head) {
    const auto search = head.search(vocabulary, speech::BeamSearchOptions());
    const auto decoder = search->start(100);
    decoder->push(outputs);
    return decoder->finish(1, 0).alternatives.at(0);
  };
  for (const char* predictor : {"stateless", "lstm"}) {
    const speech::Alternative best = best_of(small_head<float>(predictor));
    const auto on_host = small_head<float, tl::Cpu>(predictor);
    const tl::Padded found{tl::tensor<std::int64_t>(vocabulary.encode(best.text)).unsqueeze(0)};
    const auto loss = tl::rnnt_joint_loss(tl::Padded{outputs.slice(1, 4).unsqueeze(0)}, on_host.predict(found),
                                          on_host.output.weight, on_host.output.bias, found, {.blank = 0});
    CHECK(best.score == doctest::Approx(-loss.item()).epsilon(1e-3));

    using Meta = tl::Meta<test::Device>;
    const auto x = tl::empty<float, Meta>({2, 9, 12}).requires_grad_();
    small_head<float, Meta>(predictor)
        .loss(tl::Padded{x}, tl::Padded{tl::empty<std::int64_t, Meta>({2, 3})})
        .backward();
    CHECK(x.grad().shape() == x.shape());
  }
}

/// The words with their times and confidences, for frames that arrive in pieces, with a pause after the first.
template <class Head>
std::pair<std::string, test::Values> greedy_words(const Head& head, const speech::Vocabulary& vocabulary,
                                                  const tl::Tensor<float>& outputs) {
  const auto search = head.search(vocabulary);
  const auto decoder = search->start(100);
  decoder->push(outputs.slice(0, 0, 7));
  decoder->pause(2);
  for (const auto& [first, end] : {std::pair{7, 7}, {7, 8}, {8, 9}}) decoder->push(outputs.slice(0, first, end));
  decoder->push(outputs.slice(0, 9));
  const speech::Transcript transcript = decoder->finish(1, 0);
  test::Values numbers;
  for (const speech::Word& word : transcript.words)
    numbers.insert(numbers.end(), {word.begin, word.end, word.confidence});
  return {transcript.text, numbers};
}

template <class OnDevice, class OnHost>
void check_greedy_as_on_host(OnDevice head, const OnHost& on_host, const speech::Vocabulary& vocabulary,
                             std::int64_t time, std::int64_t width) {
  tl::set_allow_tf32(false);
  tl::nn::copy_state(head, on_host);
  const auto outputs = tl::to<tl::Cpu>(test::sample<float>({time, width}, 4));
  const auto [text, numbers] = greedy_words(head, vocabulary, outputs);
  const auto [expected_text, expected_numbers] = greedy_words(on_host, vocabulary, outputs);
  CHECK(expected_text.size() > 8);
  CHECK(text == expected_text);
  CHECK(test::closeness(numbers, expected_numbers, {1e-4, 0}));

  outputs.select(0, 20).fill_(std::numeric_limits<float>::quiet_NaN());
  outputs.slice(0, 21, 25).copy_(outputs.select(0, 20));
  CHECK(test::error_of([&] { greedy_words(head, vocabulary, outputs); }) ==
        test::error_of([&] { greedy_words(on_host, vocabulary, outputs); }));
  CHECK(test::error_of([&] {
          greedy_words(head, vocabulary, outputs);
        }).starts_with("transducer: the logits of frame 2"));
}

TEST_CASE("a transducer's greedy search on any device gives the words of the host's") {
  // The unknown token counts as the blank.
  const speech::Vocabulary vocabulary(speech::TokenKind::words, {"a", "b", "<unk>"});
  for (const char* predictor : {"stateless", "lstm"}) {
    auto on_host = small_head<float, tl::Cpu>(predictor);
    auto on_device = small_head<float>(predictor);
    on_host.options.max_symbols = on_device.options.max_symbols = 2;
    // Longer than the device's buffer of frames, and mostly blank.
    on_host.output.bias = tl::tensor<float>({0.1F, 0, 0, -0.5F});
    check_greedy_as_on_host(std::move(on_device), on_host, vocabulary, predictor[0] == 's' ? 540 : 60, 12);
  }
  const speech::TdtOptions options{.decoder_hidden_size = 8, .durations = {0, 1, 3}, .max_symbols_per_step = 3};
  tl::manual_seed(4);
  const speech::TdtHead<float, tl::Cpu> on_host({4, 0}, options);
  check_greedy_as_on_host(speech::TdtHead<float, test::Device>({4, 0}, options), on_host, vocabulary, 60, 8);
}

}  // namespace transducer_head_test
