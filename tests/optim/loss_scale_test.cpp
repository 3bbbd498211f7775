// A loss scale lives within one backward pass: all that comes after sees the gradient of the loss itself.
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/optim/clip.hpp>
#include <tensorlab/optim/sgd.hpp>
#include <tensorlab/train/trainer.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace loss_scale_test {

using Value = test::Tensor<float>;

struct Weight {
  tl::nn::Parameter<float, test::Device> w{test::make<float>({3, 4}, {2})};
  TENSORLAB_MEMBERS(w)

  /// Its gradient is w.
  [[nodiscard]] Value loss() const { return tl::sum(w * w) / 2; }
};

TEST_CASE("a scaled backward pass, a plain one and their sum all give the true gradient") {
  const Weight model;
  tl::optim::Sgd optimizer(model, {.lr = 0.25, .loss_scale = 1024});
  model.loss().backward();
  optimizer.step();
  CHECK(test::doubles(model.w) == test::Values{2.25, 3});
  optimizer.scale_loss(model.loss()).backward();
  CHECK(test::doubles(model.w.grad()) == test::Values{5.25, 7});
  optimizer.zero_grad();
  (void)optimizer.scale_loss(model.loss());
  model.loss().backward();
  (optimizer.scale_loss(model.loss()) + optimizer.scale_loss(model.loss())).backward();
  CHECK(test::doubles(model.w.grad()) == test::Values{6.75, 9});
}

TEST_CASE("a gradient function that runs its own backward pass has the scale divided out once") {
  const Weight model;
  tl::optim::Sgd optimizer(model, {.lr = 1, .loss_scale = 1024});
  const Value input = model.w.detach().requires_grad_();
  const Value inner = input * model.w;
  const Value outer = inner.detach();
  const auto backward = [&](const Value& grad) {
    inner.backward(grad);
    return input.grad();
  };
  tl::attach_gradient("nested", outer, backward, model.w);
  optimizer.scale_loss(tl::sum(outer)).backward();
  CHECK(test::doubles(model.w.grad()) == test::Values{6, 8});
}

TEST_CASE("clipping sees unscaled gradients, and does not hide an overflow") {
  const Weight model;
  tl::optim::Sgd optimizer(model, {.lr = 1, .loss_scale = 1024});
  optimizer.scale_loss(model.loss()).backward();
  CHECK(tl::optim::clip_grad_norm_<test::Device>(model, 10).item() == 5);
  tl::optim::clip_grad_value_(model, 3.5);
  optimizer.step();
  CHECK(test::doubles(model.w) == test::Values{0, 0.5});

  optimizer.zero_grad();
  optimizer.scale_loss(tl::sum(model.w * 1e37F)).backward();
  tl::optim::clip_grad_value_(model, 1);
  optimizer.step();
  CHECK(optimizer.skipped_steps() == 1);
}

TEST_CASE("the scale is divided out once for other optimizers' parameters, on any device, and through a checkpoint") {
  const Weight model, other;
  const auto on_host = tl::ones<float>({2}).requires_grad_();
  const tl::optim::Sgd optimizer(model, {.loss_scale = 1024});
  const auto times_other = [&](const Value& x) { return x * other.w; };
  optimizer.scale_loss(tl::sum(tl::nn::checkpoint(times_other, model.w * tl::to<test::Device>(on_host)))).backward();
  CHECK(test::doubles(model.w.grad()) == test::Values{3, 4});
  CHECK(test::doubles(other.w.grad()) == test::Values{3, 4});
  CHECK(test::doubles(on_host.grad()) == test::Values{9, 16});
}

TEST_CASE("a loss that is scaled in part, twice or by two optimizers is refused") {
  const Weight model;
  const tl::optim::Sgd first(model, {.loss_scale = 8}), second(model, {.loss_scale = 8});
  CHECK_THROWS_SAYING(tl::Error, (first.scale_loss(model.loss()) + model.loss()).backward(), "only a part of the loss");
  CHECK_THROWS_SAYING(tl::Error, first.scale_loss(first.scale_loss(model.loss())).backward(), "twice");
  CHECK_THROWS_SAYING(tl::Error, (first.scale_loss(model.loss()) + second.scale_loss(model.loss())).backward(),
                      "two optimizers");
}

TEST_CASE("the trainer scales the loss of a model in half unless it is told not to, and resumes with that scale") {
  const test::TemporaryFolder folder;
  // A gradient of 2^-30 is 0 in half. The first step overflows, and halves the scale.
  const auto trained = [&](std::optional<double> loss_scale, bool in_half, std::int64_t steps, const char* run) {
    Weight model;
    tl::optim::Sgd optimizer(model, {.lr = 0x1p30, .loss_scale = loss_scale});
    tl::train::Trainer trainer(
        model, optimizer,
        {.max_steps = steps, .folder = folder / run, .checkpoints = {.resume = true}, .progress = {.stream = nullptr}});
    trainer.on_message = nullptr;
    trainer.fit(9, [&] {
      const Value y = in_half ? tl::cast<float>(tl::cast<tl::half>(model.w)) : Value(model.w);
      return tl::sum(y) * (trainer.step() == 0 ? 0x1p1F : 0x1p-30F);
    });
    return test::Values{test::doubles(model.w)[0], optimizer.scale_loss(tl::ones<float, test::Device>({})).item()};
  };
  CHECK(trained(std::nullopt, true, 2, "half") == test::Values{2, 32768});
  CHECK(trained(std::nullopt, true, 3, "half") == test::Values{1, 32768});
  CHECK(trained(0, true, 1, "off")[1] == 1);
  CHECK(trained(std::nullopt, false, 1, "float")[1] == 1);
}

TEST_CASE("graphed steps get that scale too, and follow it as it falls") {
  Weight model;
  tl::optim::Sgd optimizer(model, {.lr = 1});
  tl::train::Trainer trainer(model, optimizer, {.progress = {.stream = nullptr}});
  trainer.on_message = nullptr;
  auto loader = tl::data::make_loader<test::Device>(tl::data::from_vector(std::vector<float>(8, 16)).batch(1));
  // A gradient of 16 fits into half from a scale of 2048 down, which takes five overflows.
  trainer.fit_graphed(loader,
                      [&](const Value& x) { return tl::sum(tl::cast<float>(tl::cast<tl::half>(model.w)) * x); });
  CHECK(optimizer.skipped_steps() == 5);
  CHECK(test::doubles(model.w) == test::Values{3 - 48, 4 - 48});
}

}  // namespace loss_scale_test
