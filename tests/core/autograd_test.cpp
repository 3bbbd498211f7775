#include <thread>

#include "core/support.hpp"
#include "core/user_op.hpp"

namespace autograd_test {

using test::Floats;
using test::floats;
using user::times;
using Tensor = test::Tensor<float>;

Tensor leaf(const Floats& values) { return floats(values).requires_grad_(); }

/// x, with `backward` as its gradient.
Tensor with_backward(const Tensor& x, std::function<Tensor(const Tensor&)> backward) {
  Tensor result = x.detach();
  tl::attach_gradient("custom", result, std::move(backward), x);
  return result;
}

TEST_CASE("gradients add over paths and passes, and keep their address") {
  const Tensor x = leaf({3});
  const auto cube = [&] { return times(times(x, x), x); };
  CHECK_FALSE(x.grad().defined());
  cube().backward();
  CHECK(x.grad().item() == 27);
  const float* const address = x.grad().data();
  cube().backward();
  CHECK(x.grad().item() == 54);
  x.zero_grad();
  CHECK_FALSE(x.grad().defined());
  cube().backward();
  CHECK(x.grad().item() == 27);
  CHECK(x.grad().data() == address);
}

TEST_CASE("a gradient that is kept past zero_grad keeps its values, and the leaf its memory") {
  const Tensor x = leaf({3, 4});
  x.backward(floats({1, 2}));
  const Tensor kept = x.grad();
  const Tensor part = x.grad().select(0, 1);
  const float* const address = kept.data();
  x.zero_grad();
  x.backward(floats({5, 6}));
  CHECK(kept.to_vector() == Floats{1, 2});
  CHECK(part.item() == 2);
  CHECK(x.grad().to_vector() == Floats{5, 6});
  CHECK(x.grad().data() == address);
}

TEST_CASE("every floating dtype accumulates, in its leaf's layout") {
  test::for_each_dtype<tl::op::Accumulate>([]<class T>() {
    const auto x = test::counting<T>({2, 3}).transpose(0, 1).requires_grad_();
    x.backward(test::counting<T>({3, 2}));
    x.clone().backward(test::counting<T>({2, 3}).transpose(0, 1));
    CHECK(x.grad().strides() == x.strides());
    CHECK(test::doubles(x.grad()) == test::Values{0, 4, 3, 7, 6, 10});
  });
}

TEST_CASE("adding gradients never writes to one that somebody else holds") {
  const Tensor x = leaf({0, 0});
  const Tensor twice = x.detach();
  tl::attach_gradient("twice", twice, [](const Tensor& grad) { return std::tuple{grad, grad}; }, x, x);
  const Tensor seed = floats({1, 2});
  twice.backward(seed);
  CHECK(x.grad().to_vector() == Floats{2, 4});
  CHECK(seed.to_vector() == Floats{1, 2});
}

TEST_CASE("a graph spans dtypes and devices") {
  const auto x = tl::tensor<double>({2, 5}).requires_grad_();
  const Tensor y = tl::cast<float>(tl::cast<tl::half>(tl::to<test::Device>(x)));
  tl::to<tl::Cpu>(times(y, y)).backward(tl::tensor<float>({1, 3}));
  CHECK(x.grad().to_vector() == test::Values{4, 30});
  CHECK_FALSE(tl::cast<std::int32_t>(x).requires_grad());
}

TEST_CASE("detach, freezing and NoGrad leave the graph; NoGrad is per thread") {
  const Tensor x = leaf({3});
  times(x, x.detach()).backward();
  CHECK(x.grad().item() == 3);
  {
    const tl::NoGrad no_grad;
    CHECK_FALSE(times(x, x).requires_grad());
    bool elsewhere = false;
    std::thread([&] { elsewhere = times(x, x).requires_grad(); }).join();
    CHECK(elsewhere);
  }
  CHECK(times(x, x).requires_grad());
  x.requires_grad_(false);
  CHECK_FALSE(times(x, x).requires_grad());
}

TEST_CASE("backward frees what was saved as it goes, unless the graph is retained") {
  const Tensor x = tl::ones<float, test::Device>({100}).requires_grad_();
  const Tensor seed = x.detach();
  x.backward(seed);
  const std::int64_t start = test::bytes_in_use();
  std::int64_t at_last_node = 0;
  Tensor y = with_backward(x, [&](const Tensor& grad) {
    at_last_node = test::bytes_in_use() - start;
    return grad;
  });
  for (int i = 0; i < 5; ++i) y = times(y, seed);
  y.backward(seed, {.retain_graph = true});
  CHECK(at_last_node == 6 * 400);
  y.backward(seed);
  CHECK(at_last_node == 2 * 400);  // y and the gradient in hand
  CHECK(x.grad().to_vector() == Floats(100, 3));
  CHECK_REFUSED(Error, y.backward(seed),
                "backward: the graph at times was freed by an earlier backward; pass {.retain_graph = true} there");
}

TEST_CASE("a long chain is run and destroyed without recursion") {
  const Tensor x = leaf({1});
  for (const bool run : {true, false}) {
    Tensor y = x;
    for (int i = 0; i < 100000; ++i) y = y.reshape({1});
    if (run) y.backward();
  }
  CHECK(x.grad().item() == 1);
}

TEST_CASE("a backward may run another, as activation checkpointing does") {
  const Tensor x = leaf({2});
  const Tensor weight = leaf({5});
  const auto block = [&](const Tensor& input) { return times(times(input, input), weight); };
  const auto recompute = [&, saved = tl::Saved("checkpoint", x)](const Tensor& grad) {
    const tl::GradMode recording(true);
    const Tensor input = saved->detach().requires_grad_();
    block(input).backward(grad);
    return input.grad();
  };
  const Tensor y = block(x).detach();
  tl::attach_gradient("checkpoint", y, recompute, x);
  times(y, x).backward();
  CHECK(x.grad().item() == 60);
  CHECK(weight.grad().item() == 8);
}

TEST_CASE("a leaf's hook runs once, as soon as its gradient is whole") {
  const Tensor early = leaf({2});
  const Tensor late = leaf({3});
  Floats events;
  late.on_grad_ready([&](const Tensor& grad) { events.push_back(grad.item()); });
  early.on_grad_ready([&](const Tensor& grad) { events.push_back(grad.item()); });
  const Tensor middle = with_backward(early, [&](const Tensor& grad) {
    events.push_back(-1);
    return grad;
  });
  times(times(middle, late), late).backward();
  CHECK(events == Floats{12, -1, 9});
}

TEST_CASE("a hook may drop the graph that is running") {
  const Tensor first = leaf({2});
  const Tensor second = leaf({3});
  Tensor loss = times(first.clone(), second);
  second.on_grad_ready([&](const Tensor& /*grad*/) { loss = {}; });
  loss.backward();
  CHECK(first.grad().item() == 3);
}

TEST_CASE("gradients may be views into one buffer") {
  const Tensor a = leaf({2, 3});
  const Tensor b = leaf({4, 5});
  const Tensor buffer = tl::zeros<float, test::Device>({4});
  a.backward(floats({10, 10}));
  a.set_grad_buffer(buffer.slice(0, 0, 2));
  b.set_grad_buffer(buffer.slice(0, 2, 4));
  times(a, b).backward(floats({1, 1}));
  CHECK(buffer.to_vector() == Floats{14, 15, 2, 3});
  CHECK_REFUSED(ShapeError, a.set_grad_buffer(buffer.slice(0, 0, 4, 2)),
                "set_grad_buffer: the buffer is [2] with strides [2], but the tensor is [2] with strides [1]");
}

TEST_CASE("an undefined gradient stands for zeros") {
  const Tensor x = leaf({3});
  const auto blocked = [&] { return with_backward(x.clone(), [](const Tensor& /*grad*/) { return Tensor(); }); };
  blocked().backward();
  CHECK_FALSE(x.grad().defined());
  times(blocked(), x).backward();
  CHECK(x.grad().item() == 3);
}

TEST_CASE("in-place calls throw rather than corrupt a gradient") {
  const Tensor x = leaf({1, 2});
  const Tensor factor = floats({3, 4});
  CHECK_REFUSED(Error, x.fill_(0), "fill_: the tensor [2] needs a gradient; change it only under NoGrad");
  CHECK_REFUSED(Error, x.select(0, 0).zero_(), "fill_: the tensor [] needs a gradient; change it only under NoGrad");
  CHECK_REFUSED(Error, factor.copy_(x), "copy_: the source needs a gradient, which would be lost; detach() it");

  const std::string changed = "times: backward needs a tensor [2] that was changed in place since forward";
  Tensor y = times(x, factor);
  factor.select(0, 1).fill_(7);
  CHECK_REFUSED(Error, y.backward(floats({1, 1})), changed);
  y = times(x, factor);
  {
    const tl::NoGrad no_grad;
    x.copy_(factor);
  }
  CHECK_REFUSED(Error, y.backward(floats({1, 1})), changed);
  CHECK(tl::is_grad_enabled());
}

TEST_CASE("a misuse of gradients says what to do") {
  const Tensor x = leaf({1, 2});
  const Tensor y = x.clone();
  CHECK_REFUSED(ShapeError, y.backward(), "backward: [2] is not one element; sum it, or pass a gradient");
  CHECK_REFUSED(ShapeError, y.backward(floats({1})), "backward: the gradient is [1], but the tensor is [2]");
  CHECK_REFUSED(Error, floats({1}).backward(), "backward: the tensor depends on nothing that needs a gradient");
  CHECK_REFUSED(Error, y.grad(),
                "grad: only leaves keep a gradient, and this tensor is the result of clone; call retain_grad() on it "
                "before backward");
  CHECK_REFUSED(Error, y.requires_grad_(false),
                "requires_grad_: this tensor is the result of clone; use detach() to leave the graph");
  const Tensor wrong = with_backward(x, [](const Tensor& grad) { return grad.unsqueeze(0); });
  CHECK_REFUSED(ShapeError, wrong.backward(x.detach()), "custom: backward gave a gradient [1, 2] for an input [2]");
}

}  // namespace autograd_test
