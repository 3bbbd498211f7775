#include <tensorlab/autograd/grad.hpp>
#include <tensorlab/nn/checkpoint.hpp>
#include <tensorlab/ops/subscript.hpp>
#include <tensorlab/optim/sgd.hpp>

#include "support/tensors.hpp"

namespace grad_and_hooks {

using X = test::Tensor<float>;
using P = test::Padded<float>;

X leaf(const test::Values& values) { return test::make<float>(values, {std::ssize(values)}).requires_grad_(); }

TEST_CASE("grad returns gradients, and leaves those of the leaves alone") {
  const X a = leaf({1, 2});
  const tl::nn::Parameter<float, test::Device> b(leaf({3, 4}));
  const X product = a * b;
  const X loss = tl::sum(product * a);
  const auto found = tl::grad(loss, {a, b, product, loss, a}, {.retain_graph = true});
  CHECK_CLOSE(found[0], {6, 16});
  CHECK_CLOSE(found[1], {1, 4});
  CHECK_CLOSE(found[2], {1, 2});
  CHECK_CLOSE(found[3], {1});
  CHECK_CLOSE(found[4], {6, 16});
  CHECK(!found[0].requires_grad());
  CHECK(!a.grad().defined());
  CHECK(!b.grad().defined());

  const X seed = test::make<float>({1, 10}, {2});
  CHECK_CLOSE(tl::grad(std::vector{product, a * 2}, a, std::vector{seed, seed}), {5, 60});
  CHECK_CLOSE(seed, {1, 10});
  CHECK_ERROR(tl::grad(loss, a),
              "backward: the graph at mul was freed by an earlier backward; pass {.retain_graph = true} there");
  // What lies behind the input is neither visited nor freed.
  CHECK_CLOSE(tl::grad(tl::sum(product * 3), product), {3, 3});
  const X kept = a * a;
  (void)tl::grad(tl::sum(kept * b), b);
  CHECK_CLOSE(tl::grad(tl::sum(kept), a), {2, 4});
}

TEST_CASE("grad says what is wrong") {
  const X a = leaf({1, 2});
  const X b = leaf({3});
  CHECK_ERROR(tl::grad(a * a, a), "grad: the output [2] is not one element; sum it, or pass grad_outputs");
  CHECK_ERROR(tl::grad(a * a, a, b), "grad: grad_outputs is [1], but the output is [2]");
  CHECK_ERROR(tl::grad(tl::sum(a), a.detach()),
              "grad: the input [2] needs no gradient; call requires_grad_() on it before it is used");
  CHECK_ERROR(tl::grad(tl::sum(a), {a, b}),
              "grad: no output depends on input 1, which is [1]; pass {.allow_unused = true} if that is intended");
  CHECK(!tl::grad(tl::sum(a), b, {.allow_unused = true}).defined());
  CHECK_ERROR(tl::grad(tl::sum(tl::grad(tl::sum(a * a), a)), a),
              "grad: the output [] depends on nothing that needs a gradient; if it is itself a gradient, compute it "
              "with {.create_graph = true}");
}

TEST_CASE("grad and hooks see a view that later views were taken of") {
  const X x = leaf({1, 2, 3, 4, 5, 6});
  const X rows = x.reshape({2, 3});
  const X columns = rows.transpose(0, 1);
  const X loss = tl::sum(columns.select(0, 1).slice(0, 1) * 5) + tl::sum(rows);
  CHECK_CLOSE(tl::grad(loss, rows, {.retain_graph = true}), {1, 1, 1, 1, 6, 1});
  columns.register_hook([](const X& gradient) { return gradient * 2; });
  loss.backward();
  CHECK_CLOSE(x.grad(), {1, 1, 1, 1, 11, 1});
}

TEST_CASE("grad passes through checkpoints, to their inputs and to what they capture") {
  const X x = leaf({1, 2});
  const X weight = leaf({3, 4});
  const X other = leaf({1});
  const X captured = x * 10;
  const auto block = [=](const X& input) { return input * weight * other + captured; };
  const X loss = tl::sum(tl::nn::checkpoint(block, tl::nn::checkpoint(block, x)));
  CHECK_CLOSE(tl::grad(loss, weight, {.retain_graph = true}), {16, 36});
  CHECK_CLOSE(tl::grad(loss, captured, {.retain_graph = true}), {4, 5});
  CHECK_CLOSE(tl::grad(loss, x), {49, 66});
  for (const X& each : {x, weight, other}) CHECK(!each.grad().defined());
}

TEST_CASE("a view gets the gradient of all views of its views, in any order") {
  for (const bool row_first : {false, true}) {
    const X matrix = leaf({1, 2, 3, 4}).reshape({2, 2});
    const X row = matrix.select(0, 0);
    const X corner = row.select(0, 0);
    const X loss = row_first ? tl::sum(row) + corner * 1 : corner * 1 + tl::sum(row);
    CHECK_CLOSE(tl::grad(loss, matrix), {2, 1, 0, 0});
  }
}

TEST_CASE("higher derivatives pass through writes in place") {
  const X x = leaf({1, 2});
  const X out = tl::zeros<float, test::Device>({2, 2});
  out += x;
  out[{tl::all_, 0}] = x * x;
  out[1] *= x;  // {{a^2, b}, {a b^2, b^2}} for x = {a, b}
  const X first = tl::grad(tl::sum(out * out), x, {.create_graph = true});
  CHECK_CLOSE(first, {36, 68});
  const X second = tl::grad(tl::sum(first), x, {.create_graph = true});
  CHECK_CLOSE(second, {108, 162});
  CHECK_CLOSE(tl::grad(tl::sum(second), x), {248, 352});
}

TEST_CASE("grad divides a loss scale out") {
  tl::nn::Parameter<float, test::Device> weight(leaf({3, 4}));
  tl::optim::Sgd optimizer(weight, {.lr = 1, .loss_scale = 1024});
  CHECK_CLOSE(tl::grad(optimizer.scale_loss(tl::sum(weight * weight)), weight), {6, 8});
}

TEST_CASE("grad and hooks take a Padded") {
  const X values = leaf({1, 2, 3, 4});
  const P x(values.reshape({2, 2}), test::longs({2, 1}));
  const P found = tl::grad(tl::sum(x * x + 1), x, {.retain_graph = true});
  CHECK(found.lengths().to_vector() == std::vector{2, 1});
  CHECK_CLOSE(found.values(), {2, 4, 6, 0});
  x.register_hook([](const P& gradient) { return gradient + 1; });
  tl::sum(x).backward();
  CHECK_CLOSE(values.grad(), {2, 2, 2, 0});
}

TEST_CASE("hooks run in order on the whole gradient, until they are removed") {
  const X x = leaf({1, 2});
  const X y = x * 3;
  std::vector<X> seen;
  const tl::HookHandle doubling = y.register_hook([](const X& gradient) { return gradient * 2; });
  y.register_hook([&](const X& gradient) { seen.push_back(gradient); });
  x.register_hook([calls = 0](const X& gradient) mutable { return gradient + ++calls; });
  y.retain_grad();
  const X loss = tl::sum(y + y * y);
  loss.backward({.retain_graph = true});
  CHECK_CLOSE(x.grad(), {43, 79});
  doubling.remove();
  CHECK_CLOSE(tl::grad(loss, x), {23, 41});
  REQUIRE(seen.size() == 2);
  CHECK_CLOSE(seen[0], {14, 26});
  CHECK_CLOSE(seen[1], {7, 13});
  CHECK_CLOSE(y.grad(), {14, 26});

  CHECK_ERROR(x.detach().register_hook([](const X&) {}),
              "register_hook: the tensor [2] needs no gradient, so none will ever reach it");
  x.register_hook([](const X& gradient) { return tl::sum(gradient); });
  CHECK_ERROR(tl::sum(x).backward(), "register_hook: the hook gave [] for a gradient [2]");
}

}  // namespace grad_and_hooks
