#include <tensorlab/ops/elementwise.hpp>
#include <tensorlab/ops/linear.hpp>
#include <tensorlab/ops/nonlinear.hpp>
#include <tensorlab/ops/rnnt_loss.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/reference.hpp"

namespace rnnt_test {

using Counts = std::vector<std::int64_t>;
using tl::Reduction;
constexpr double infinite = std::numeric_limits<double>::infinity();

struct Answer {
  test::Values losses;
  test::Values gradient;  // of their sum
};

/// The blank is class 0.
struct Batch {
  Counts frames, counts;
  std::int64_t classes;
  std::int64_t size = std::ssize(frames);
  std::int64_t time = frames.empty() ? 2 : std::ranges::max(frames);
  std::int64_t width = (counts.empty() ? 2 : std::ranges::max(counts)) + 1;
  test::Values logits = test::sample_values(size * time * width * classes, 1);

  [[nodiscard]] std::int64_t label(std::int64_t b, std::int64_t u) const { return 1 + (b + u * u / 2) % (classes - 1); }
  [[nodiscard]] std::int64_t at(std::int64_t b, std::int64_t t, std::int64_t u) const {
    return ((b * time + t) * width + u) * classes;
  }

  [[nodiscard]] test::Padded<std::int64_t> labels() const {
    Counts values;
    for (std::int64_t i = 0; i < size * (width - 1); ++i) values.push_back(label(i / (width - 1), i % (width - 1)));
    return {test::longs(values).reshape({size, width - 1}), test::longs(counts)};
  }

  /// With NaN past the frames and past the labels.
  template <class T>
  [[nodiscard]] test::Tensor<T> leaf() const {
    test::Values values = logits;
    for (std::int64_t node = 0; node < size * time * width; ++node) {
      const std::int64_t b = node / width / time;
      if (node / width % time < frames[b] && node % width <= counts[b]) continue;
      std::fill_n(values.begin() + node * classes, classes, test::not_a_number);
    }
    return test::make<T>(values, {size, time, width, classes}).requires_grad_();
  }

  template <class T>
  [[nodiscard]] auto loss(const test::Tensor<T>& x, Reduction reduction = Reduction::none) const {
    return tl::rnnt_loss(tl::Padded{x, test::longs(frames)}, labels(), {.blank = 0, .reduction = reduction});
  }

  template <class T>
  [[nodiscard]] Answer computed() const {
    const auto x = leaf<T>();
    const auto losses = loss(x);
    losses.backward(tl::ones_like(losses));
    return {test::doubles(losses), test::doubles(x.grad())};
  }
};

/// Graves's alpha and beta, in log space.
Answer by_textbook(const Batch& batch) {
  const auto log_add = [](double x, double y) {
    return x == -infinite ? y : std::max(x, y) + std::log1p(std::exp(-std::abs(x - y)));
  };
  test::Values log_p = batch.logits;
  for (auto row = log_p.begin(); row != log_p.end(); row += batch.classes) {
    const double total = std::accumulate(row, row + batch.classes, -infinite, log_add);
    std::for_each(row, row + batch.classes, [&](double& value) { value -= total; });
  }
  Answer answer{test::Values(batch.size), test::Values(log_p.size())};
  for (std::int64_t b = 0; b < batch.size; ++b) {
    const std::int64_t frames = batch.frames[b], last = batch.counts[b];
    if (frames == 0) continue;
    const auto blank = [&](std::int64_t t, std::int64_t u) { return log_p[batch.at(b, t, u)]; };
    const auto label = [&](std::int64_t t, std::int64_t u) { return log_p[batch.at(b, t, u) + batch.label(b, u)]; };
    std::vector<test::Values> alpha(frames + 1, test::Values(last + 2, -infinite)), beta = alpha;
    alpha[0][0] = beta[frames][last] = 0;
    for (std::int64_t node = 0; node < frames * (last + 1); ++node) {
      const std::int64_t t = node / (last + 1), u = node % (last + 1), s = frames - 1 - t, v = last - u;
      alpha[t + 1][u] = alpha[t][u] + blank(t, u);
      alpha[t][u + 1] = log_add(alpha[t][u + 1], alpha[t][u] + label(t, u));
      beta[s][v] = log_add(beta[s + 1][v] + blank(s, v), beta[s][v + 1] + label(s, v));
    }
    const double total = beta[0][0];
    answer.losses[b] = -total;
    for (std::int64_t node = 0; total > -infinite && node < frames * (last + 1); ++node) {
      const std::int64_t t = node / (last + 1), u = node % (last + 1), first = batch.at(b, t, u);
      const double before = alpha[t][u] - total;
      for (std::int64_t i = first; i < first + batch.classes; ++i) {
        answer.gradient[i] = std::exp(before + beta[t][u] + log_p[i]);
      }
      answer.gradient[first] -= std::exp(before + blank(t, u) + beta[t + 1][u]);
      answer.gradient[first + batch.label(b, u)] -= std::exp(before + label(t, u) + beta[t][u + 1]);
    }
  }
  return answer;
}

template <class T>
void check_textbook(const Batch& batch) {
  const Answer actual = batch.computed<T>(), expected = by_textbook(batch);
  CHECK(test::closeness(actual.losses, expected.losses, test::tolerance<tl::Precise<T>>));
  CHECK(test::closeness(actual.gradient, expected.gradient, test::tolerance<T>));
}

/// The operands of the fused loss, with NaN in the padding.
struct Joint {
  Batch batch;
  std::int64_t features;
  tl::JointActivation activation = tl::JointActivation::tanh;
  double sharpness = 0.25;

  template <class T>
  [[nodiscard]] std::vector<test::Tensor<T>> leaves() const {
    const auto padded = [&, this](std::int64_t time, const Counts& lengths, std::int64_t extra) {
      test::Values values = test::sample_values(batch.size * time * features, 2 + extra);
      for (std::int64_t i = 0; i < std::ssize(values); ++i) {
        if (i / features % time >= lengths[i / features / time] + extra) values[i] = test::not_a_number;
      }
      return test::make<T>(values, {batch.size, time, features}).requires_grad_();
    };
    return {padded(batch.time, batch.frames, 0), padded(batch.width, batch.counts, 1),
            (test::sample<T>({batch.classes, features}, 4) * sharpness).requires_grad_(),
            test::sample<T>({batch.classes}, 5).requires_grad_()};
  }

  template <class T>
  [[nodiscard]] auto fused(const std::vector<test::Tensor<T>>& x,
                           std::int64_t tile = tl::detail::rnnt::tile_elements) const {
    return tl::detail::rnnt_joint_loss<T, test::Device>(
        {x[0], test::longs(batch.frames)}, x[1], x[2], x[3], batch.labels(),
        {.blank = 0, .reduction = Reduction::none, .activation = activation}, tile);
  }

  template <class T>
  [[nodiscard]] auto unfused(const std::vector<test::Tensor<T>>& x) const {
    const auto sum = tl::Padded{x[0], test::longs(batch.frames)}.values().unsqueeze(2) +
                     tl::Padded{x[1], test::longs(batch.counts) + 1}.values().unsqueeze(1);
    return batch.loss(tl::linear(activation == tl::JointActivation::tanh ? tl::tanh(sum) : tl::relu(sum), x[2], x[3]));
  }
};

/// The losses, and then each leaf's gradient.
template <class T>
std::vector<test::Values> results_of(const test::Tensor<tl::Precise<T>>& losses,
                                     const std::vector<test::Tensor<T>>& x) {
  losses.backward(test::make<tl::Precise<T>>(test::reference::seed_gradient(losses.numel()), losses.shape()));
  std::vector<test::Values> results{test::doubles(losses)};
  for (const auto& leaf : x)
    results.push_back(leaf.defined() && leaf.grad().defined() ? test::doubles(leaf.grad()) : test::Values());
  return results;
}

template <class T>
void check_fused(const Joint& joint, std::int64_t tile = tl::detail::rnnt::tile_elements) {
  const auto x = joint.leaves<T>();
  const auto exact = joint.leaves<double>();
  const auto actual = results_of(joint.fused(x, tile), x), expected = results_of(joint.unfused(exact), exact);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    INFO("result ", i);
    CHECK(test::closeness(actual[i], expected[i], test::tolerance<T>, test::largest_finite(expected[i])));
  }
}

TEST_CASE("rnnt_loss and rnnt_joint_loss agree with torchaudio") {
  test::for_each_dtype<tl::op::RnntLoss>([&]<class T>() {
    using Case = test::reference::Case<T>;
    // torchaudio has no double.
    const double roundings = std::max(1.0, test::tolerance<float> / test::tolerance<T>);
    const auto plain = [](Case& c) {
      return tl::rnnt_loss(tl::Padded{c[0], c.index(2)}, tl::Padded{c.index(1), c.index(3)},
                           {c.get("blank"), c.template get<double>("clamp"), c.template get<Reduction>("reduction"),
                            c.template get<bool>("fused_log_softmax")});
    };
    const auto fused = [](Case& c) {
      return tl::rnnt_joint_loss(
          tl::Padded{c[0], c.index(2)}, c[4], c[5], c[6], tl::Padded{c.index(1), c.index(3)},
          {c.get("blank"), c.template get<double>("clamp"), c.template get<Reduction>("reduction"),
           c.template get<tl::JointActivation>("activation")});
    };
    CHECK_AS_PYTORCH_WITHIN(roundings, "rnnt_loss", plain(c));
    CHECK_AS_PYTORCH_WITHIN(roundings, "rnnt_joint_loss", fused(c));
  });
}

TEST_CASE("rnnt_loss counts the paths of equally likely classes, with torchaudio's defaults") {
  // 2 labels and the first 2 of 3 blanks come in 6 orders.
  const tl::Padded logits{tl::zeros<float, test::Device>({2, 3, 3, 4})};
  const auto loss = tl::rnnt_loss(logits, tl::Padded{tl::zeros<std::uint8_t, test::Device>({2, 2})});
  CHECK(loss.dim() == 0);
  CHECK_CLOSE(loss, {5 * std::log(4.0) - std::log(6.0)});
}

TEST_CASE("rnnt_loss reads no padding, and takes rows without labels or frames") {
  const Batch batch{{5, 1, 4, 0, 0, 2}, {3, 4, 0, 0, 2, 1}, 37};
  test::for_each_dtype<tl::op::RnntLoss>([&]<class T>() { check_textbook<T>(batch); });
  check_textbook<float>({{3, 2}, {1, 2}, 300});
  check_textbook<float>({{3, 2}, {0, 0}, 3});
  check_textbook<float>({{0, 0}, {0, 2}, 3});
  const Batch nobody{{}, {}, 3};
  CHECK(nobody.computed<float>().losses.empty());
  CHECK(nobody.loss(nobody.leaf<float>(), Reduction::mean).item() == 0);
  const tl::NoGrad no_grad;
  CHECK_CLOSE(batch.loss(batch.leaf<float>()), by_textbook(batch).losses);
}

TEST_CASE("rnnt_loss on more labels than a block has threads, and on more utterances than there are blocks") {
  check_textbook<float>({{3, 2, 2, 1}, {1100, 512, 511, 3}, 2});
  check_textbook<float>({Counts(140, 2), Counts(140, 1), 3});
}

TEST_CASE("rnnt_loss keeps paths that are far too unlikely for a float, and repeats bit for bit") {
  Batch batch{{40, 30}, {12, 33}, 5};
  for (double& logit : batch.logits) logit = 64 * logit + 4096;
  REQUIRE(by_textbook(batch).losses[0] > 1000);
  check_textbook<float>(batch);
  CHECK(batch.computed<float>().gradient == batch.computed<float>().gradient);
}

TEST_CASE("rnnt_loss: minus infinity rules a class out, and NaN is not hidden") {
  Batch batch{{3, 3}, {1, 1}, 3};
  for (std::size_t i = 2; i < batch.logits.size(); i += 3) batch.logits[i] = -infinite;
  batch.logits[batch.at(0, 1, 0)] = -infinite;
  REQUIRE(by_textbook(batch).losses[1] == infinite);
  check_textbook<float>(batch);

  // In a class that no label uses, and at a node that few paths visit.
  Batch spoiled{{3, 3}, {2, 2}, 4};
  const Answer clean = by_textbook(spoiled);
  spoiled.logits[spoiled.at(0, 2, 0) + 3] = test::not_a_number;
  const Answer answer = spoiled.computed<float>();
  CHECK(test::closeness(answer.losses, {test::not_a_number, clean.losses[1]}, test::tolerance<float>));
  CHECK(std::isnan(answer.gradient[0]));
  CHECK(std::isfinite(answer.gradient.back()));
  const auto x = spoiled.leaf<float>();
  spoiled.loss(x).select(0, 1).backward();
  CHECK(test::doubles(x.grad().select(0, 0)) == test::Values(36));
}

TEST_CASE("rnnt_loss sums beyond the range of half") {
  Batch batch{Counts(64, 2), Counts(64, 0), 2};
  for (std::size_t i = 0; i < batch.logits.size(); ++i) batch.logits[i] = i % 2 == 0 ? 0 : 600;
  using Narrowest = std::conditional_t<tl::supports<tl::op::RnntLoss, tl::half, test::Device>, tl::half, float>;
  CHECK(batch.loss(batch.leaf<Narrowest>(), Reduction::sum).item() == doctest::Approx(76800));
}

TEST_CASE("rnnt_joint_loss equals the joint network and rnnt_loss, however it is tiled") {
  const Batch batch{{5, 1, 4, 0, 0, 2}, {3, 4, 0, 0, 2, 1}, 11};
  test::for_each_dtype<tl::op::RnntJointLoss>([&]<class T>() { check_fused<T>({batch, 19}, 1500); });
  check_fused<float>({batch, 8, tl::JointActivation::relu}, 1);
  check_fused<float>({{{2, 3}, {1, 2}, 270}, 270, tl::JointActivation::tanh, 1.0 / 16});
  check_fused<float>({{{0, 0}, {0, 2}, 3}, 2});
  check_fused<float>({{{}, {}, 3}, 2});
}

TEST_CASE("rnnt_joint_loss on utterances that threads share, most of whose nodes next to no path visits") {
  if (!std::is_same_v<test::Device, tl::Cpu>)
    return check_fused<float>({{{12, 3}, {6, 2}, 5}, 4, tl::JointActivation::tanh, 2});
  const Joint joint{{{90, 0, 31}, {40, 1, 12}, 20}, 24, tl::JointActivation::tanh, 1};
  check_fused<float>(joint);
  check_fused<double>(joint);
  const auto x = joint.leaves<float>(), y = joint.leaves<float>();
  CHECK(results_of(joint.fused(x), x) == results_of(joint.fused(y), y));
}

TEST_CASE("rnnt_joint_loss without a bias, with a frozen weight, and with NaN in a row that has no weight") {
  const Joint joint{{{3, 2}, {1, 2}, 4}, 3};
  auto x = joint.leaves<double>(), y = joint.leaves<double>();
  x[3] = y[3] = {};
  const auto expected = results_of(joint.unfused(y), y);
  CHECK(test::closeness(results_of(joint.fused(x), x)[3], expected[3], test::tolerance<double>));
  x = {x[0].detach().requires_grad_(), x[1].detach(), x[2].detach(), {}};
  CHECK(test::closeness(results_of(joint.fused(x), x)[1], expected[1], test::tolerance<double>));

  x = joint.leaves<double>(), y = joint.leaves<double>();
  x[0].detach().select(0, 0).fill_(test::not_a_number);
  const auto losses = joint.fused(x);
  CHECK(std::isnan(losses.select(0, 0).item()));
  losses.select(0, 1).backward();
  joint.fused(y).select(0, 1).backward();
  for (std::size_t i = 0; i < x.size(); ++i) CHECK_CLOSE(x[i].grad(), test::doubles(y[i].grad()));
  CHECK(std::isnan(results_of(joint.fused(x), x)[3][0]));
}

TEST_CASE("rnnt_joint_loss holds neither the logits nor the hidden values") {
  const Joint joint{{{40}, {30}, 64}, 64};
  const auto x = joint.leaves<float>();
  const std::int64_t before = tl::memory_stats<test::Device>().allocated_bytes;
  const auto loss = joint.fused(x);
  CHECK(tl::memory_stats<test::Device>().allocated_bytes - before < 40 * 31 * 8 * std::int64_t{sizeof(float)});
}

TEST_CASE("a captured step of both losses follows new lengths") {
  const auto weight = test::sample<float>({4, 3}, 1).requires_grad_();
  const auto step = [&](const test::Padded<float>& encoder, const test::Padded<std::int64_t>& labels) {
    weight.zero_grad();
    const auto predictor = tl::ones<float, test::Device>({2, 3, 3});
    const auto logits = tl::linear(tl::tanh(encoder.values().unsqueeze(2) + predictor.unsqueeze(1)), weight);
    (tl::rnnt_loss(encoder.with_values(logits), labels) + tl::rnnt_joint_loss(encoder, predictor, weight, {}, labels))
        .backward();
    return weight.grad().clone();
  };
  auto graphed = tl::train::graphed<test::Device>(step);
  for (std::int64_t n = 0; n < 5; ++n) {
    const tl::Padded encoder{test::sample<float>({2, 4, 3}, n), test::longs({4, n})};
    const tl::Padded labels{test::longs({0, 1, 2, n % 3}).reshape({2, 2}), test::longs({n % 3, 2})};
    const test::Values replayed = test::doubles(graphed(encoder, labels));
    CHECK(replayed == test::doubles(step(encoder, labels)));
  }
}

TEST_CASE("the transducer's losses name what is wrong") {
  const auto zeros = [](const tl::Shape& shape) { return tl::zeros<float, test::Device>(shape); };
  const auto labels = [](const Counts& values) { return tl::Padded{test::longs(values).reshape({2, -1})}; };
  const tl::Padded logits{zeros({2, 4, 2, 3})}, encoder{zeros({2, 4, 5})};
  CHECK_ERROR(tl::rnnt_loss(logits, labels({1, 3})),
              "rnnt_loss: label 0 of utterance 1 is 3, but the logits have 3 classes");
  CHECK_ERROR(tl::rnnt_loss(logits, labels({2, 1})), "rnnt_loss: label 0 of utterance 0 is 2, which is the blank");
  CHECK_ERROR(tl::rnnt_loss(logits, labels({1, 1}), {.blank = -4}),
              "rnnt_loss: the blank is -4, but there are 3 classes");
  CHECK_ERROR(tl::rnnt_loss(logits, labels({1, 1, 1, 1})),
              "rnnt_loss: logits [2, 4, 2, 3] and labels [2, 2] must be [batch, time, labels + 1, classes] and [batch, "
              "labels]");
  const auto fused = [&](const tl::Shape& predictor, const tl::Shape& weight, std::int64_t bias, std::int64_t label) {
    return tl::rnnt_joint_loss(encoder, zeros(predictor), zeros(weight), zeros({bias}), labels({0, label}));
  };
  CHECK_ERROR(fused({2, 2, 5}, {3, 5}, 3, -1),
              "rnnt_loss: label 0 of utterance 1 is -1, but the logits have 3 classes");
  CHECK_ERROR(
      fused({2, 1, 5}, {3, 5}, 3, 0),
      "rnnt_joint_loss: encoder [2, 4, 5], predictor [2, 1, 5] and labels [2, 1] must be [batch, time, features], "
      "[batch, labels + 1, features] and [batch, labels]");
  CHECK_ERROR(fused({2, 2, 5}, {5, 3}, 3, 0),
              "rnnt_joint_loss: weight [5, 3] is not [classes, 5], with at least one feature");
  CHECK_ERROR(fused({2, 2, 5}, {3, 5}, 4, 0), "rnnt_joint_loss: weight [3, 5] needs a bias [3], not [4]");
}

TEST_CASE("the transducer's losses give shapes on Meta") {
  using Meta = tl::Meta<test::Device>;
  const auto leaf = [](const tl::Shape& shape) { return tl::empty<float, Meta>(shape).requires_grad_(); };
  const tl::Padded labels{tl::empty<std::int64_t, Meta>({2, 3})};
  const auto logits = leaf({2, 9, 4, 5}), encoder = leaf({2, 9, 6}), weight = leaf({5, 6});
  tl::rnnt_loss(tl::Padded{logits}, labels).backward();
  tl::rnnt_joint_loss(tl::Padded{encoder}, leaf({2, 4, 6}), weight, {}, labels).backward();
  for (const auto& x : {logits, encoder, weight}) CHECK(x.grad().shape() == x.shape());
}

}  // namespace rnnt_test
