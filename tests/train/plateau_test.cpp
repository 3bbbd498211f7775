#include <tensorlab/optim/plateau.hpp>

#include "train/run.hpp"

namespace plateau_test {

using namespace test::training;
using tl::optim::PlateauMode;
using Numbers = std::vector<double>;

const Numbers metrics{5, 4, 4, 3.9, 3.9, 3.9, NAN, 3.9, 2, 2, 2, 2, 2, 2, 2, 2};

/// One over the rate after each step, from a rate of 1. The metrics are `offset + sign * metrics[i]`.
Numbers divisors(const tl::optim::PlateauOptions& options, double sign = 1, double offset = 0) {
  const tl::nn::Linear<> model(1, 1);
  tl::optim::Adam optimizer(model, {.lr = 1});
  tl::optim::ReduceLROnPlateau plateau(optimizer, options);
  Numbers found;
  for (const double metric : metrics) {
    const double before = optimizer.lr();
    const bool has_fallen = plateau.step(offset + sign * metric);
    CHECK(has_fallen == (optimizer.lr() < before));
    CHECK(plateau.last_lr() == optimizer.lr());
    CHECK(plateau.scale() == doctest::Approx(optimizer.lr()));
    found.push_back(1 / optimizer.lr());
  }
  return found;
}

TEST_CASE("ReduceLROnPlateau gives the rates of PyTorch's") {
  CHECK(divisors({.factor = 0.5, .patience = 1}) == Numbers{1, 1, 1, 1, 1, 2, 2, 4, 4, 4, 8, 8, 16, 16, 32, 32});
  CHECK(divisors({.factor = 0.5, .patience = 1, .threshold = 0.1, .cooldown = 2, .min_lr = 0.2}) ==
        Numbers{1, 1, 1, 2, 2, 2, 2, 4, 4, 4, 4, 5, 5, 5, 5, 5});
  CHECK(divisors({PlateauMode::max, 0.5, 0, 1.5, tl::optim::ThresholdMode::abs, 0, 0, 0.05}, -1) ==
        Numbers{1, 2, 4, 8, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16, 16});
  CHECK(divisors({PlateauMode::max, 0.5, 1, 0.1}, -1, 6) ==
        Numbers{1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 16, 16, 32, 32, 64, 64});
  CHECK_THROWS_SAYING(tl::Error, divisors({.factor = 1}), "ReduceLROnPlateau: factor must be from 0 to below 1, not 1");
  CHECK_THROWS_SAYING(tl::Error, divisors({.patience = -1}), "patience must be finite and at least 0, not -1");
}

TEST_CASE("ReduceLROnPlateau resumes after any epoch, alone and under a schedule") {
  for (const bool has_schedule : {false, true}) {
    const auto train = [&](const fs::path& folder, std::int64_t epochs) {
      std::function<double()> scale;
      tl::train::TrainerOptions options = resuming(folder, epochs);
      if (has_schedule) options.schedule = [&](std::int64_t /*step*/) { return 0.1 * scale(); };
      Run run(options);
      tl::optim::ReduceLROnPlateau plateau(run.optimizer,
                                           {.factor = 0.5, .patience = 1, .threshold = 0.1, .cooldown = 1});
      scale = [&] { return plateau.scale(); };
      run.trainer.track("plateau", plateau);
      run.trainer.after_epoch = [&](const tl::train::Epoch& epoch) { plateau.step(metrics[epoch.number - 1]); };
      const auto weights = run.fit();
      return std::pair(weights, run.optimizer.lr());
    };
    const test::TemporaryFolder unbroken, broken;
    const auto expected = train(unbroken.path(), 8);
    CHECK(expected.second == 0.025);
    for (std::int64_t epochs = 1; epochs < 8; ++epochs) train(broken.path(), epochs);
    CHECK(train(broken.path(), 8) == expected);
  }
}

}  // namespace plateau_test
