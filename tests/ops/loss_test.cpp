#include <tensorlab/ops/cross_entropy.hpp>
#include <tensorlab/ops/ctc_loss.hpp>
#include <tensorlab/ops/loss.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace loss_test {

tl::Reduction reduction(const test::reference::Given& given) { return given.get<tl::Reduction>("reduction"); }

TEST_CASE("losses agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("mse_loss", tl::mse_loss(c[0], c.precise(1), {reduction(c)}));
    CHECK_AS_PYTORCH("l1_loss", tl::l1_loss(c[0], c[1], {reduction(c)}));
    CHECK_AS_PYTORCH("smooth_l1_loss", tl::smooth_l1_loss(c[0], c[1], {reduction(c), 1.7}));
    CHECK_AS_PYTORCH("binary_cross_entropy_with_logits",
                     tl::binary_cross_entropy_with_logits(c[0], c[1], {reduction(c)}));
    CHECK_AS_PYTORCH("weighted_binary_cross_entropy",
                     tl::binary_cross_entropy_with_logits(c[0], c[1], {}, c.precise(2)));
    CHECK_AS_PYTORCH("kl_div", tl::kl_div(c[0], c[1], {reduction(c)}));
    CHECK_AS_PYTORCH("kl_div_of_logs", tl::kl_div(c[0], c[1], {reduction(c), true}));
    CHECK_AS_PYTORCH("nll_loss", tl::nll_loss(c[0], c.index(1), {.reduction = reduction(c)}));
    CHECK_AS_PYTORCH("soft_cross_entropy", tl::cross_entropy(c[0], c[1], {-100, reduction(c), 0.25}));
    CHECK_AS_PYTORCH(
        "cross_entropy",
        tl::cross_entropy(c[0], c.index(1), c.get("weighted") ? c.precise(2) : test::Tensor<tl::Precise<T>>(),
                          {2, reduction(c), c.template get<double>("smoothing")}));
    CHECK_AS_PYTORCH("ctc_loss", tl::ctc_loss(tl::Padded(c[0]), tl::Padded(c.index(1)), {3, reduction(c)}));
    static_assert(std::is_same_v<tl::LossOf<test::Tensor<T>>, test::Tensor<tl::Precise<T>>>);
  });
}

TEST_CASE("a loss of a Padded is that of its real frames") {
  const std::vector<std::int64_t> lengths{2, 0, 3};
  const auto leaf = test::with_nan_padding(test::smooth_sample({3, 3, 4}, 1), lengths).requires_grad_();
  const auto targets = test::with_nan_padding(tl::softmax(test::smooth_sample({3, 3, 4}, 2), 2), lengths);
  const auto classes = test::longs({1, 3, 77, 77, 77, 77, 0, -100, 2}).reshape({3, 3});
  const auto real = [](const auto& x) { return tl::index_select(x.flatten(0, 1), 0, test::longs({0, 1, 6, 7, 8})); };
  const auto check_same = [&](const auto& loss, const auto& target) {
    leaf.zero_grad();
    const auto expected = loss(real(leaf), real(target));
    expected.backward();
    const test::Values expected_grad = test::doubles(leaf.grad());
    leaf.zero_grad();
    const auto found = loss(test::Padded<double>(leaf, test::longs(lengths)), target);
    found.backward();
    CHECK_CLOSE(found, test::doubles(expected));
    CHECK_CLOSE(leaf.grad(), expected_grad);
  };
  const auto cross_entropy = [](const auto& x, const auto& y) {
    return tl::cross_entropy(x, y, {.label_smoothing = 0.1});
  };
  check_same(cross_entropy, classes);
  check_same(cross_entropy, targets);
  check_same([](const auto& x, const auto& y) { return tl::binary_cross_entropy_with_logits(x, y); }, targets);
  check_same([](const auto& x, const auto& y) { return tl::mse_loss(x, y); }, targets);
}

TEST_CASE("a sample without weight gets a gradient of zero, even if it holds NaN") {
  using Value = test::Tensor<double>;
  constexpr tl::Reduction none = tl::Reduction::none;
  const Value clean = test::make<double>({0.25, 0.75, 0.5, 0.5}, {2, 2});
  const Value spoilt = test::make<double>({0.25, 0.75, test::not_a_number, HUGE_VAL}, {2, 2});
  const std::vector<std::function<Value(const Value&, const Value&)>> losses{
      [](const Value& x, const Value& y) { return tl::mse_loss(x, y, {none}); },
      [](const Value& x, const Value& y) { return tl::l1_loss(x, y, {none}); },
      [](const Value& x, const Value& y) { return tl::smooth_l1_loss(x, y, {none}); },
      [](const Value& x, const Value& y) { return tl::binary_cross_entropy_with_logits(x, y, {none}); },
      [](const Value& x, const Value& y) { return tl::kl_div(x, y, {none}); },
      [](const Value& x, const Value& y) { return tl::kl_div(x, y, {none, true}); },
      [](const Value& x, const Value& y) { return tl::cross_entropy(x, y, {.reduction = none}); },
      [](const Value& x, const Value& y) { return tl::cross_entropy(x + y, test::longs({0, 1}), {-100, none, 0.1}); },
      [](const Value& x, const Value& y) { return tl::cross_entropy(x + y, test::longs({0, -100})).unsqueeze(0); },
  };
  for (const auto& loss : losses) {
    INFO("loss ", &loss - losses.data());
    const auto gradients = [&](const Value& input, const Value& target) {
      const Value x = (input * 2).requires_grad_(), y = target.detach().requires_grad_();
      tl::sum(loss(x, y).select(0, 0)).backward();
      return std::pair(test::doubles(x.grad()), test::doubles(y.grad()));
    };
    const auto expected = gradients(clean, clean);
    CHECK(expected.first[0] != 0);
    CHECK(gradients(spoilt, clean) == expected);
    CHECK(gradients(clean, spoilt) == expected);
  }
}

TEST_CASE("the third argument of binary cross entropy weighs negatives too, as in PyTorch") {
  const auto logits = test::make<double>({0, 0}, {2}), target = test::make<double>({0, 1}, {2});
  const auto weight = test::make<double>({2, 3}, {2});
  const tl::LossOptions each{.reduction = tl::Reduction::none};
  const double half = std::log(2);
  CHECK_CLOSE(tl::binary_cross_entropy_with_logits(logits, target, weight, each), {2 * half, 3 * half});
  CHECK_CLOSE(tl::binary_cross_entropy_with_logits(logits, target, {}, weight, each), {half, 3 * half});
  CHECK_CLOSE(tl::binary_cross_entropy_with_logits(logits, target, weight, weight), {5.5 * half});
  CHECK_THROWS_AS(tl::binary_cross_entropy_with_logits(logits, target, weight.unsqueeze(1)), tl::ShapeError);
}

TEST_CASE("losses name a bad class or shape") {
  const auto x = test::sample<double>({2, 3}, 1);
  CHECK_ERROR(tl::cross_entropy(x, test::longs({0, 3})),
              "cross_entropy: index 3 is out of range for an axis of size 3");
  CHECK_ERROR(tl::cross_entropy(x, test::longs({0, 1, 1})),
              "cross_entropy: input [2, 3] has its classes last and needs a target [2], not [3]");
  CHECK_ERROR(tl::nll_loss(x, x.select(1, 0)),
              "nll_loss: the target [2] has dtype double, so it must hold probabilities [2, 3]; class labels need an "
              "integer dtype, which cast<std::int64_t>(target) gives them");
  CHECK_ERROR(tl::mse_loss(x.slice(1, 0, 1), x.select(1, 0)), "mse_loss: input [2, 1] and target [2] differ");
  CHECK_CLOSE(tl::kl_div(test::make<double>({-HUGE_VAL, 0}, {2}), test::make<double>({0, 1}, {2})), {0});
}

}  // namespace loss_test
