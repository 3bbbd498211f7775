#include <list>
#include <tensorlab/ops/ctc_decode.hpp>
#include <tensorlab/ops/ctc_loss.hpp>

#include "support/tensors.hpp"

namespace {

using CtcRows = std::vector<std::vector<std::int64_t>>;

struct CtcAnswer {
  test::Values losses;    // [batch]
  test::Values gradient;  // [batch, time, classes], of their sum
};

struct CtcBatch {
  tl::Shape shape;
  test::Values logits;
  std::vector<std::int64_t> frames;
  CtcRows labels;
  std::int64_t blank = 0;

  /// With NaN in the padding.
  template <class T>
  [[nodiscard]] test::Tensor<T> leaf() const {
    test::Values values = logits;
    for (std::int64_t i = 0; i < shape.numel(); ++i) {
      if (i / shape[2] % shape[1] >= frames[i / shape[2] / shape[1]]) values[i] = test::not_a_number;
    }
    return test::make<T>(values, shape).requires_grad_();
  }

  template <class Label = std::int64_t>
  [[nodiscard]] test::Padded<Label> padded_labels() const {
    std::int64_t width = 0;
    for (const auto& row : labels) width = std::max(width, std::ssize(row));
    test::Values values;
    std::vector<std::int64_t> counts;
    for (const auto& row : labels) {
      values.insert(values.end(), row.begin(), row.end());
      values.insert(values.end(), width - counts.emplace_back(std::ssize(row)), 99);
    }
    return {test::make<Label>(values, {shape[0], width}), test::longs(counts)};
  }

  template <class T>
  [[nodiscard]] auto loss(const test::Tensor<T>& x, tl::Reduction reduction = tl::Reduction::none) const {
    return tl::ctc_loss_with_count(tl::Padded{x, test::longs(frames)}, padded_labels(),
                                   {.blank = blank, .reduction = reduction, .zero_infinity = true});
  }

  template <class T>
  [[nodiscard]] CtcAnswer computed() const {
    const auto x = leaf<T>();
    const auto losses = loss(x).loss;
    losses.backward(tl::ones<tl::Precise<T>, test::Device>({shape[0]}));
    return {test::doubles(losses), test::doubles(x.grad())};
  }

  /// [frames, classes]
  [[nodiscard]] test::Values log_softmax(std::int64_t b) const {
    test::Values result;
    for (std::int64_t t = 0; t < frames[b]; ++t) {
      const double* row = &logits[(b * shape[1] + t) * shape[2]];
      const double top = *std::max_element(row, row + shape[2]);
      double sum = 0;
      for (std::int64_t c = 0; c < shape[2]; ++c) sum += std::exp(row[c] - top);
      for (std::int64_t c = 0; c < shape[2]; ++c) result.push_back(row[c] - top - std::log(sum));
    }
    return result;
  }
};

std::vector<std::int64_t> ctc_collapse(const std::vector<std::int64_t>& path, std::int64_t blank) {
  std::vector<std::int64_t> labels = path;
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  std::erase(labels, blank);
  return labels;
}

/// The definition: a sum over every path.
CtcAnswer ctc_by_enumeration(const CtcBatch& batch) {
  const std::int64_t classes = batch.shape[2];
  CtcAnswer answer{test::Values(batch.shape[0]), test::Values(batch.shape.numel())};
  for (std::int64_t b = 0; b < batch.shape[0]; ++b) {
    const test::Values log_p = batch.log_softmax(b);
    test::Values through(log_p.size());
    double total = 0;
    std::vector<std::int64_t> path(batch.frames[b]);
    for (std::int64_t code = 0; code < std::llround(std::pow(classes, path.size())); ++code) {
      double p = 1;
      for (std::int64_t t = 0, rest = code; t < batch.frames[b]; ++t, rest /= classes) {
        path[t] = rest % classes;
        p *= std::exp(log_p[t * classes + path[t]]);
      }
      if (ctc_collapse(path, batch.blank) != batch.labels[b]) continue;
      total += p;
      for (std::int64_t t = 0; t < batch.frames[b]; ++t) through[t * classes + path[t]] += p;
    }
    if (total == 0) continue;
    answer.losses[b] = -std::log(total);
    for (std::size_t i = 0; i < log_p.size(); ++i) {
      answer.gradient[b * batch.shape[1] * classes + i] = std::exp(log_p[i]) - through[i] / total;
    }
  }
  return answer;
}

/// The textbook's alpha and beta, in log space, for utterances that have frames and a path.
CtcAnswer ctc_by_textbook(const CtcBatch& batch) {
  constexpr double never = -std::numeric_limits<double>::infinity();
  const auto log_add = [](double x, double y) {
    return x == never ? y : std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)));
  };
  const std::int64_t classes = batch.shape[2];
  CtcAnswer answer{{}, test::Values(batch.shape.numel())};
  for (std::int64_t b = 0; b < batch.shape[0]; ++b) {
    const test::Values log_p = batch.log_softmax(b);
    std::vector<std::int64_t> states{batch.blank};
    for (const std::int64_t label : batch.labels[b]) states.insert(states.end(), {label, batch.blank});
    const std::int64_t count = std::ssize(states);
    const std::int64_t frames = batch.frames[b];
    // Beta is alpha with time and states reversed. Neither includes its own frame.
    const auto sweep = [&](bool reversed) {
      const auto state = [&](std::int64_t s) { return states[reversed ? count - 1 - s : s]; };
      test::Values table(frames * count, never);
      std::fill_n(table.begin(), std::min<std::int64_t>(count, 2), 0.0);
      for (std::int64_t t = 1; t < frames; ++t) {
        const double* emitted = &log_p[(reversed ? frames - t : t - 1) * classes];
        for (std::int64_t s = 0; s < count; ++s) {
          const std::int64_t lowest = s >= 2 && state(s) != state(s - 2) ? s - 2 : std::max<std::int64_t>(s - 1, 0);
          for (std::int64_t from = lowest; from <= s; ++from) {
            table[t * count + s] = log_add(table[t * count + s], table[(t - 1) * count + from] + emitted[state(from)]);
          }
        }
      }
      return table;
    };
    const test::Values alpha = sweep(false);
    const test::Values beta = sweep(true);
    const auto through = [&](std::int64_t t, std::int64_t s) {
      return alpha[t * count + s] + log_p[t * classes + states[s]] + beta[(frames - t) * count - 1 - s];
    };
    double total = never;
    for (std::int64_t s = 0; s < count; ++s) total = log_add(total, through(0, s));
    answer.losses.push_back(-total);
    for (std::int64_t t = 0; t < frames; ++t) {
      double* row = &answer.gradient[(b * batch.shape[1] + t) * classes];
      for (std::int64_t c = 0; c < classes; ++c) row[c] = std::exp(log_p[t * classes + c]);
      for (std::int64_t s = 0; s < count; ++s) row[states[s]] -= std::exp(through(t, s) - total);
    }
  }
  return answer;
}

CtcBatch ctc_random_batch(const std::vector<std::int64_t>& frames, const std::vector<std::int64_t>& counts,
                          std::int64_t classes) {
  const tl::Shape shape{std::ssize(frames), std::ranges::max(frames), classes};
  CtcBatch batch{shape, test::sample_values(shape.numel(), 1), frames, {}};
  std::mt19937 bits(2);
  for (const std::int64_t count : counts) {
    for (auto& label : batch.labels.emplace_back(count)) label = 1 + static_cast<std::int64_t>(bits() % (classes - 1));
  }
  return batch;
}

template <class T>
void check_ctc(const CtcBatch& batch, const CtcAnswer& expected) {
  const CtcAnswer actual = batch.computed<T>();
  CHECK(test::closeness(actual.losses, expected.losses, test::tolerance<tl::Precise<T>>));
  CHECK(test::closeness(actual.gradient, expected.gradient, test::tolerance<T>));
}

/// Repeats, an empty target, no frames, and two utterances without a path. The blank is not class 0.
CtcBatch ctc_small_batch() {
  return {.shape = {8, 6, 4},
          .logits = test::sample_values(8 * 6 * 4, 3),
          .frames = {6, 5, 3, 2, 4, 0, 0, 1},
          .labels = {{0, 1, 3}, {1, 1, 0}, {3, 0, 3}, {1, 1}, {}, {}, {3}, {0}},
          .blank = 2};
}

}  // namespace

TEST_CASE("ctc_loss equals the sum over all paths") {
  const CtcBatch batch = ctc_small_batch();
  const CtcAnswer expected = ctc_by_enumeration(batch);
  test::for_each_dtype<tl::op::CtcLoss>([&]<class T>() {
    check_ctc<T>(batch, expected);
    const tl::NoGrad no_grad;
    const auto [losses, no_path_count] = batch.loss(batch.leaf<T>());
    CHECK_CLOSE(losses, expected.losses);
    CHECK(no_path_count.item() == 2);
  });
}

TEST_CASE("ctc_loss reduces as PyTorch does, and its gradient is the numerical one") {
  const CtcBatch batch = ctc_small_batch();
  const test::Values losses = ctc_by_enumeration(batch).losses;
  double mean = 0;
  for (std::size_t b = 0; b < losses.size(); ++b) mean += losses[b] / std::max<double>(batch.labels[b].size(), 1) / 8;
  const tl::Padded logits{batch.leaf<double>(), test::longs(batch.frames)};
  const auto by_default = tl::ctc_loss(logits, batch.padded_labels(), {.blank = 2, .zero_infinity = true});
  CHECK(by_default.dim() == 0);
  CHECK_CLOSE(by_default, {mean});
  CHECK_CLOSE(batch.loss(batch.leaf<double>(), tl::Reduction::sum).loss,
              {std::accumulate(losses.begin(), losses.end(), 0.0)});
  for (const auto reduction : {tl::Reduction::none, tl::Reduction::mean, tl::Reduction::sum}) {
    test::check_gradient([&](const test::Inputs& x) { return batch.loss(x[0], reduction).loss; },
                         {test::smooth_sample(batch.shape, 4)});
  }
}

TEST_CASE("ctc_loss takes labels of any integer dtype, and strided operands") {
  const CtcBatch batch = ctc_small_batch();
  const auto strided = [](const auto& x) { return x.transpose(0, 1).contiguous().transpose(0, 1); };
  const tl::Padded<float, test::Device> logits{batch.leaf<float>(), test::longs(batch.frames)};
  const test::Values expected = ctc_by_enumeration(batch).losses;
  tl::Types<std::int8_t, std::uint16_t, std::uint64_t>::for_each([&]<class Label>(std::type_identity<Label>) {
    const auto losses = tl::ctc_loss(logits, batch.padded_labels<Label>(),
                                     {.blank = 2, .reduction = tl::Reduction::none, .zero_infinity = true});
    CHECK_CLOSE(losses, expected);
  });

  const CtcBatch full = ctc_random_batch({5, 5}, {2, 2}, 3);
  const auto x = full.leaf<float>();
  tl::ctc_loss(tl::Padded{strided(x)}, tl::Padded{strided(full.padded_labels().values())},
               {.blank = 0, .reduction = tl::Reduction::sum})
      .backward();
  CHECK_CLOSE(x.grad(), ctc_by_enumeration(full).gradient);
}

TEST_CASE("ctc_loss: a repeat needs a frame more, and zero_infinity leaves out an utterance without a path") {
  CHECK(tl::ctc_frames_needed(std::vector{1, 1}) == 3);
  CHECK(tl::ctc_frames_needed(std::list{1, 2, 2, 2, 1}) == 7);
  CHECK(tl::ctc_frames_needed(std::vector<int>{}) == 0);

  const CtcBatch batch{{2, 3, 3}, test::Values(18), {3, 2}, {{1, 1}, {1, 1}}};
  const CtcAnswer answer = batch.computed<float>();
  CHECK(answer.losses[0] == doctest::Approx(3.29584));
  CHECK(answer.losses[1] == 0);
  CHECK(answer.gradient[1] == doctest::Approx(-2.0 / 3));
  CHECK(test::Values(answer.gradient.begin() + 9, answer.gradient.end()) == test::Values(9));
  CHECK(batch.loss(batch.leaf<float>()).no_path_count.item() == 1);
}

TEST_CASE("ctc_loss: an utterance without a path has an infinite loss and no gradient") {
  const CtcBatch batch{{2, 3, 3}, test::Values(18), {3, 2}, {{1, 1}, {1, 1}}};
  constexpr double infinite = std::numeric_limits<double>::infinity();
  for (const auto reduction : {tl::Reduction::none, tl::Reduction::sum, tl::Reduction::mean}) {
    const auto x = batch.leaf<float>();
    const auto loss = tl::ctc_loss(tl::Padded{x, test::longs(batch.frames)}, batch.padded_labels(),
                                   {.blank = 0, .reduction = reduction});
    CHECK_CLOSE(loss,
                reduction == tl::Reduction::none ? test::Values{3 * std::log(3.0), infinite} : test::Values{infinite});
    loss.backward(tl::ones_like(loss));
    CHECK(x.grad().to_vector()[1] == doctest::Approx(reduction == tl::Reduction::mean ? -1.0 / 6 : -2.0 / 3));
    CHECK(test::doubles(x.grad().select(0, 1)) == test::Values(9));
  }
}

TEST_CASE("ctc_loss: NaN in an utterance whose loss has no weight does not reach the gradient") {
  CtcBatch batch{{2, 2, 3}, test::Values(12), {2, 2}, {{1}, {1}}};
  const test::Values clean = batch.computed<float>().gradient;
  batch.logits[8] = test::not_a_number;
  const auto x = batch.leaf<float>();
  batch.loss(x).loss.select(0, 0).backward();
  CHECK(test::doubles(x.grad().select(0, 0)) == test::Values(clean.begin(), clean.begin() + 6));
  CHECK(test::doubles(x.grad().select(0, 1)) == test::Values(6));
}

TEST_CASE("ctc_loss: an empty target is legal, and so is an empty batch") {
  const CtcAnswer answer = CtcBatch{{1, 2, 3}, test::Values(6), {2}, {{}}}.computed<float>();
  CHECK(answer.losses[0] == doctest::Approx(2.19722));
  CHECK(test::closeness(answer.gradient, {-2.0 / 3, 1.0 / 3, 1.0 / 3, -2.0 / 3, 1.0 / 3, 1.0 / 3}, 1e-6));

  CHECK(CtcBatch{{2, 0, 3}, {}, {0, 0}, {{}, {1}}}.computed<float>().losses == test::Values{0, 0});
  const CtcBatch nobody{{0, 2, 3}, {}, {}, {}};
  CHECK(nobody.computed<float>().losses.empty());
  CHECK(nobody.loss(nobody.leaf<float>(), tl::Reduction::mean).loss.item() == 0);
}

TEST_CASE("ctc_loss on longer utterances: each frame's gradient sums to 0, and repeats bit for bit") {
  // One has no frame to spare, and label counts lie on both sides of a vector's and a warp's width.
  CtcBatch batch = ctc_random_batch({90, 70, 41, 33, 20, 9}, {70, 32, 31, 8, 16, 7}, 37);
  batch.frames[0] = tl::ctc_frames_needed(batch.labels[0]);
  batch.labels[1].assign(32, 5);
  const CtcAnswer expected = ctc_by_textbook(batch);
  check_ctc<double>(batch, expected);
  check_ctc<float>(batch, expected);
  const test::Values gradient = batch.computed<float>().gradient;
  double worst = 0;
  for (auto row = gradient.begin(); row != gradient.end(); row += 37) {
    worst = std::max(worst, std::abs(std::accumulate(row, row + 37, 0.0)));
  }
  CHECK(worst < 1e-6);
  CHECK(batch.computed<float>().gradient == gradient);
}

TEST_CASE("ctc_loss on more utterances than a block has threads") {
  const CtcBatch batch = ctc_random_batch(std::vector<std::int64_t>(260, 3), std::vector<std::int64_t>(260, 2), 3);
  check_ctc<float>(batch, ctc_by_enumeration(batch));
}

TEST_CASE("ctc_loss on states that just fill a block, and on one pair more") {
  const CtcBatch batch = ctc_random_batch({560, 555, 9}, {512, 511, 3}, 29);
  check_ctc<float>(batch, ctc_by_textbook(batch));
}

TEST_CASE("ctc_loss on 1,100 labels over 4,000 frames") {
  const CtcBatch batch = ctc_random_batch({4000}, {1100}, 29);
  check_ctc<float>(batch, ctc_by_textbook(batch));
}

TEST_CASE("ctc_loss keeps paths that are far too unlikely for a float") {
  CtcBatch batch = ctc_random_batch({40, 30}, {12, 9}, 5);
  for (double& logit : batch.logits) logit = 128 * logit + 4096;
  const CtcAnswer expected = ctc_by_textbook(batch);
  REQUIRE(expected.losses[0] > 1000);
  check_ctc<float>(batch, expected);
}

TEST_CASE("ctc_loss: minus infinity rules a class out, and NaN is not hidden") {
  CtcBatch batch{{2, 4, 3}, test::sample_values(24, 5), {4, 4}, {{1}, {2}}};
  for (std::size_t i = 2; i < 24; i += 3) batch.logits[i] = -std::numeric_limits<double>::infinity();
  batch.logits[3] = batch.logits[2];
  check_ctc<float>(batch, ctc_by_enumeration(batch));
  CHECK(batch.loss(batch.leaf<float>()).no_path_count.item() == 1);

  // In a class that no label uses, and in an utterance that has no path anyway.
  CtcBatch spoiled{{3, 2, 3}, test::Values(18), {2, 2, 2}, {{1}, {1, 1}, {1}}};
  spoiled.logits[2] = spoiled.logits[8] = test::not_a_number;
  const CtcAnswer answer = spoiled.computed<float>();
  CHECK(test::closeness(answer.losses, {test::not_a_number, test::not_a_number, std::log(3.0)}, 1e-6));
  CHECK(std::isnan(answer.gradient[0]));
  CHECK(std::isfinite(answer.gradient[12]));
  CHECK(std::isnan(spoiled.loss(spoiled.leaf<float>(), tl::Reduction::mean).loss.item()));
}

TEST_CASE("ctc_loss sums beyond the range of half") {
  // The blank costs 600 in each of 2 frames.
  CtcBatch batch{{64, 2, 2}, {}, std::vector<std::int64_t>(64, 2), CtcRows(64)};
  for (int frame = 0; frame < 128; ++frame) batch.logits.insert(batch.logits.end(), {0, 600});
  using Narrowest = std::conditional_t<tl::supports<tl::op::CtcLoss, tl::half, test::Device>, tl::half, float>;
  const test::Tensor<float> sum = batch.loss(batch.leaf<Narrowest>(), tl::Reduction::sum).loss;
  CHECK(sum.item() == doctest::Approx(76800));
}

TEST_CASE("ctc_loss and ctc_greedy_decode name what is wrong") {
  const tl::Padded logits{tl::zeros<float, test::Device>({2, 4, 3})};
  const auto with_labels = [&](const std::vector<std::int64_t>& labels, std::int64_t rows, std::int64_t blank) {
    return test::error_of(
        [&] { (void)tl::ctc_loss(logits, tl::Padded{test::longs(labels).reshape({rows, -1})}, {.blank = blank}); });
  };
  CHECK(with_labels({1, 2, 3, 1}, 2, 0) == "ctc_loss: label 0 of utterance 1 is 3, but the logits have 3 classes");
  CHECK(with_labels({1, -1, 1, 1}, 2, 0) == "ctc_loss: label 1 of utterance 0 is -1, but the logits have 3 classes");
  CHECK(with_labels({1, 4294967297}, 2, 0) ==
        "ctc_loss: label 0 of utterance 1 is 4294967297, but the logits have 3 classes");
  CHECK(with_labels({1, 0, 1, 2}, 2, 2) == "ctc_loss: label 1 of utterance 1 is 2, which is the blank");
  CHECK(with_labels({1, 1}, 2, 3) == "ctc_loss: the blank is 3, but logits [2, 4, 3] have 3 classes");
  CHECK(with_labels({1, 1, 1}, 3, 0) ==
        "ctc_loss: logits [2, 4, 3] and labels [3, 1] must be [batch, time, classes] and [batch, labels]");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::ctc_greedy_decode(logits, {.blank = -1}); }) ==
        "ctc_greedy_decode: the blank is -1, but logits [2, 4, 3] have 3 classes");
  CHECK(test::error_of<tl::ShapeError>([&] { (void)tl::ctc_greedy_decode(logits.select(2, 0), {.blank = 0}); }) ==
        "ctc_greedy_decode: logits must be [batch, time, classes] with classes below 2^31, not [2, 4]");
}

TEST_CASE("ctc_loss and ctc_greedy_decode give shapes on Meta") {
  using Meta = tl::Meta<test::Device>;
  const auto x = tl::empty<float, Meta>({2, 9, 4}).requires_grad_();
  tl::ctc_loss(tl::Padded{x}, tl::Padded{tl::empty<std::int64_t, Meta>({2, 3})}, {.blank = 0}).backward();
  CHECK(x.grad().shape() == x.shape());
  CHECK(tl::ctc_greedy_decode(tl::Padded{x}, {.blank = 0}).shape() == tl::Shape{2, 9});
}

TEST_CASE("ctc_greedy_decode merges repeats once, before it removes blanks") {
  const std::string alphabet = "bko_";
  const std::string frames = "boo_ok_bbbkooooooo";  // three rows of 6
  CtcBatch batch{{3, 6, 4}, test::Values(72), {6, 4, 0}, {}};
  for (std::size_t row = 0; row < frames.size(); ++row) batch.logits[row * 4 + alphabet.find(frames[row])] = 9;
  test::for_each_dtype<tl::op::CtcGreedyDecode>([&]<class T>() {
    const auto decoded = tl::ctc_greedy_decode(tl::Padded{batch.leaf<T>(), test::longs(batch.frames)}, {.blank = 3});
    CHECK(decoded.to_vectors() == CtcRows{{0, 2, 2, 1}, {0}, {}});
    CHECK(test::doubles(decoded.values()) == test::Values{0, 2, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0});
  });
}

TEST_CASE("ctc_greedy_decode takes the lowest of tied classes, on long utterances too") {
  for (const std::int64_t classes : {3, 70}) {
    CtcBatch batch = ctc_random_batch({600, 257}, {}, classes);
    // Coarse values make ties. With 70 classes the first utterance keeps all its frames.
    for (double& logit : batch.logits) logit = std::round(logit * 4);
    for (std::int64_t t = 0; classes == 70 && t < 600; ++t) batch.logits[t * classes + 1 + t % 69] = 20;
    CtcRows expected;
    for (std::int64_t b = 0; b < 2; ++b) {
      std::vector<std::int64_t> path;
      for (std::int64_t t = 0; t < batch.frames[b]; ++t) {
        const double* row = &batch.logits[(b * 600 + t) * classes];
        path.push_back(std::max_element(row, row + classes) - row);
      }
      expected.push_back(ctc_collapse(path, 0));
    }
    const tl::Padded logits{batch.leaf<float>(), test::longs(batch.frames)};
    CHECK(tl::ctc_greedy_decode(logits, {.blank = 0}).to_vectors() == expected);
  }
  const auto spoiled = test::make<float>({test::not_a_number, 1, 2, test::not_a_number}, {1, 2, 2});
  CHECK(tl::ctc_greedy_decode(tl::Padded{spoiled}, {.blank = 0}).to_vectors() == CtcRows{{1}});
}
