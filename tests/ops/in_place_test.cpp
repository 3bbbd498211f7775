#include <tensorlab/nn/parameter.hpp>
#include <tensorlab/ops/batch_norm.hpp>
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/matmul.hpp>
#include <tensorlab/ops/subscript.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace in_place_test {

using test::Device, test::Inputs;
using tl::all_, tl::Slice;
using Doubles = test::Tensor<double>;

template <class T>
test::Tensor<T> updated(const test::Tensor<T>& x, const test::Tensor<T>& y, const test::Tensor<T>& z) {
  const auto result = x.clone();
  result += y;
  result *= z;
  result -= x;
  result /= z;
  result *= 2;
  result += 1;
  return result;
}

Doubles recurrence(const Doubles& x, const Doubles& weight) {
  const auto out = tl::empty<double, Device>(x.shape());
  out[{all_, 0}] = x[{all_, 0}];
  for (std::int64_t t = 1; t < x.size(1); ++t) out[{all_, t}] = tl::tanh(out[{all_, t - 1}] * weight + x[{all_, t}]);
  return out;
}

TEST_CASE("updates and loops of writes agree with PyTorch") {
  using T = double;
  CHECK_AS_PYTORCH("updates", updated(c[0], c[1], c[2]));
  CHECK_AS_PYTORCH("out[:,t]=h", recurrence(c[0], c[1]));
}

TEST_CASE("every copy of the handle and every view sees an update, with and without gradients") {
  const auto y = test::make<double>({1, 2}, {2}).requires_grad_();
  for (const bool records : {false, true}) {
    const tl::GradMode mode(records);
    const auto x = test::make<double>({1, 2, 3, 4}, {2, 2});
    const auto same = x;  // NOLINT(performance-unnecessary-copy-initialization)
    x += y;
    x *= y;
    const auto column = x[{all_, 1}];
    x -= x.transpose(0, 1);
    CHECK_CLOSE(same, {0, 4, -4, 0});
    CHECK_CLOSE(column, {4, 0});
    CHECK(same.requires_grad() == records);
  }
  const auto counts = test::longs({1, 2});
  counts += 2;
  counts *= counts;
  CHECK_CLOSE(counts, {9, 16});
  const auto mask = counts > 10;
  mask |= counts < 0;
  mask ^= counts > 0;
  CHECK_CLOSE(mask, {1, 0});
  mask &= counts > 10;
  CHECK_CLOSE(mask, {0, 0});
}

TEST_CASE("a loss is summed, and parameters are stepped under NoGrad") {
  const tl::nn::Parameter<double, Device> weight(test::make<double>({1, 2}, {2}));
  auto loss = tl::zeros<double, Device>({});
  for (int i = 0; i < 2; ++i) loss += weight[i] * weight[i];
  loss.backward();
  const double* const address = weight.data();
  const tl::NoGrad no_grad;
  weight.grad() *= 0.5;
  weight -= 0.25 * weight.grad();
  CHECK_CLOSE(weight, {0.75, 1.5});
  CHECK(weight.data() == address);
}

/// `f` gets a copy of its first input, which it may change.
void check_gradient(const std::function<Doubles(const Doubles&, const Doubles&)>& f) {
  test::check_gradient([&](const Inputs& in) { return f(in[0].clone(), in[1]); },
                       {test::smooth_sample({3, 3}, 1), test::smooth_sample({3, 3}, 2)});
}

TEST_CASE("ops that saved a tensor keep its old values") {
  check_gradient([](const Doubles& x, const Doubles& w) {
    x += tl::tanh(tl::matmul(x, w));
    x *= x;
    x += tl::matmul(x.transpose(0, 1), x) * tl::broadcast_to(x[0], {3, 3});
    return x;
  });
  check_gradient([](const Doubles& x, const Doubles& w) {
    const auto y = tl::exp(x);
    for (int i = 0; i < 3; ++i) y[{all_, i}] *= tl::tanh(y[i]) * w[i];
    y[test::longs({2, 0})] *= w[0];
    return y;
  });
  check_gradient([](const Doubles& x, const Doubles& w) {
    const auto y = tl::batch_norm(x, Doubles(), Doubles(), Doubles(), Doubles(), {.training = true});
    const auto product = y * w;  // it keeps no y, which batch norm can make again
    y[0] = w[1];
    return product * y;
  });
}

TEST_CASE("a write through a view reaches the gradient of the tensor that it shows") {
  check_gradient([](const Doubles& x, const Doubles& w) {
    x[1][2] = w[{0, 0}];
    x.select(1, 0) *= w[1];
    const auto flat = x.flatten();
    flat[Slice{2, 5}] += w[2];
    return x * flat.reshape({3, 3});
  });
  check_gradient([](const Doubles& x, const Doubles& w) {
    const auto [first, second, third] = tl::chunk<3>(x, 1);
    second *= w[{all_, Slice{0, 1}}];
    return tl::cat({first, second, third}, 1) * x;
  });
  check_gradient([](const Doubles& x, const Doubles& w) {
    const auto out = tl::zeros<double, Device>({2, 3});
    out.select(0, 1) += x[0] * w[0];
    return out;
  });
}

TEST_CASE("a view that is older than the first write follows the later ones") {
  check_gradient([](const Doubles& x, const Doubles& w) {
    const auto out = tl::zeros<double, Device>({3, 3});
    const auto rows = tl::unbind(out);
    out[0] = x[0];
    out[1] = w[1];
    rows[1] *= 2;
    return out + rows[1] * x[2] + rows[2];
  });
}

TEST_CASE("retain_grad gives the gradient of the values after a write") {
  const auto leaf = test::make<double>({1, 2}, {2}).requires_grad_();
  const auto x = leaf * 1;
  x.retain_grad();
  x *= 3;
  x[0] = 5;
  tl::sum(x * x).backward();
  CHECK_CLOSE(x.grad(), {10, 12});
  CHECK_CLOSE(leaf.grad(), {0, 36});
}

TEST_CASE("a loop of writes takes memory in proportion to what it writes") {
  const auto x = test::sample<double>({2, 64, 64}, 1).requires_grad_();
  const auto weight = test::sample<double>({64}, 2).requires_grad_();
  const std::int64_t before = tl::memory_stats<Device>().allocated_bytes;
  tl::reset_peak_memory<Device>();
  tl::sum(recurrence(x, weight)).backward();
  CHECK(tl::memory_stats<Device>().peak_bytes - before < 8 * x.numel() * 8);
}

/// Each step appends a row, and then saves all rows so far.
Doubles read_growing_cache(const Doubles& x) {
  const auto cache = tl::empty<double, Device>(x.shape());
  auto total = tl::zeros<double, Device>({1, 1});
  for (std::int64_t t = 0; t < x.size(0); ++t) {
    cache[t] = x[t];
    const auto rows = cache[Slice{0, t + 1}].reshape({1, -1});
    total += tl::matmul(rows, rows.transpose(0, 1));
  }
  cache[0] = 0;
  return total;
}

TEST_CASE("what ops saved of a cache is not copied when a row is appended") {
  test::check_gradient([](const Inputs& in) { return read_growing_cache(in[0]); }, {test::smooth_sample({12, 2}, 1)});
  const auto x = test::sample<double>({64, 64}, 1).requires_grad_();
  const auto cache = tl::empty<double, Device>(x.shape());
  const std::int64_t before = tl::memory_stats<Device>().allocated_bytes;
  std::vector<tl::Saved<double, Device>> saved;
  for (std::int64_t t = 0; t < 64; ++t) {
    cache[t] = x[t];
    saved.emplace_back("test", cache[Slice{0, t + 1}]);
  }
  CHECK(tl::memory_stats<Device>().allocated_bytes - before < x.numel() * 8);
  CHECK_CLOSE(*saved[40], test::doubles(x[Slice{0, 41}]));
  cache.detach()[0] = 1;
  CHECK_ERROR(*saved[40], "test: backward needs a tensor [41, 64] that was changed in place since forward");
}

TEST_CASE("a write whose gradient would be wrong throws") {
  const auto leaf = test::sample<double>({2, 3}, 1).requires_grad_();
  const std::string of_leaf =
      ": this would change the leaf [2, 3] while gradients are recorded; do that under NoGrad, or write to a clone()";
  CHECK_ERROR(leaf -= 1, "-=" + of_leaf);
  CHECK_ERROR(leaf[0] = 1, "subscript" + of_leaf);
  CHECK_ERROR(leaf.select(0, 1) *= 2, "*=" + of_leaf);
  CHECK_CLOSE(leaf, test::sample_values(6, 1));
  const tl::nn::Buffer<double, Device> buffer(tl::zeros<double, Device>({3}));
  CHECK(test::error_of([&] { buffer += leaf[0]; }).starts_with("+=: this would change the parameter or buffer [3]"));
  CHECK_ERROR(tl::broadcast_to(leaf[0] * 1, {2, 3})[0] = 1,
              "subscript: elements of the broadcast tensor [2, 3] share memory; clone() it first");
  CHECK_ERROR(leaf[0]* 1 += leaf, "+=: [2, 3] does not broadcast to [3]");

  const auto x = leaf * 1;
  const auto column = x[{all_, 0}];
  x[0] = 5;
  CHECK_ERROR(tl::sum(column).backward(),
              "subscript: backward reached a view [2] that was taken before this write changed its elements; take the "
              "view again after the write, or clone() it before");

  const auto square = tl::sum(leaf * leaf);
  {
    const tl::NoGrad no_grad;
    leaf += 1;
  }
  CHECK_ERROR(square.backward(), "mul: backward needs a tensor [2, 3] that was changed in place since forward");
}

TEST_CASE("updates of a Padded keep its padding zero") {
  const auto bias = test::sample<double>({3}, 1);
  const auto update = [&](const auto& x) {
    auto y = x * 1;
    y += 1;
    y *= tl::tanh(y);
    y -= bias;
    y /= tl::exp(x);
    return y;
  };
  test::check_by_utterance(update, {3});
  const test::Padded<double> x{test::sample<double>({2, 2, 3}, 2), test::longs({1, 2})};
  const auto y = update(x);
  CHECK_CLOSE((y.values()[{0, 1}]), {0, 0, 0});
  y.values() += 1;
  CHECK_CLOSE((y.values()[{0, 1}]), {0, 0, 0});
  CHECK(test::error_of([&] {
          y.values() += bias.detach().requires_grad_();
        }).starts_with("+=: this would change the values() of a Padded"));
  const auto earlier = y.values();
  y += bias.detach().requires_grad_();
  CHECK(test::error_of([&] { tl::sum(earlier).backward(); }).starts_with("+=: backward reached a view [2, 2, 3]"));
}

}  // namespace in_place_test
