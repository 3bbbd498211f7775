// Samples of the manual. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/nn/linear.hpp>
#include <tensorlab/optim/plateau.hpp>
#include <tensorlab/optim/sgd.hpp>
#include <tensorlab/train/trainer.hpp>

namespace plateau_samples {

namespace tl = tensorlab;

TEST_CASE("the rate falls on a plateau") {
  tl::nn::Linear<> model(2, 1);
  tl::optim::Sgd optimizer(model, {.lr = 0.1});
  tl::train::Trainer trainer(model, optimizer, {.epochs = 4});
  const auto validation_loss = [] { return 1.0; };
  // [plateau]
  tl::optim::ReduceLROnPlateau plateau(optimizer, {.factor = 0.5, .patience = 2});
  trainer.track("plateau", plateau);  // in every checkpoint
  trainer.after_epoch = [&](const tl::train::Epoch&) { plateau.step(validation_loss()); };
  // [/plateau]
  trainer.fit(1, [&] { return tl::mean(model(tl::ones<float>({1, 2}))); });
  CHECK(optimizer.lr() == 0.05);
}

}  // namespace plateau_samples
