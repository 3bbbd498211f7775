// tensorlab-bench-ops: times single ops on Cpu. It reads lines of "OP SECONDS", and answers each with a line of JSON.
// pytorch_ops.py does the same with the same inputs, and compare_ops.py makes the two take turns.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <iostream>
#include <memory>
#include <numbers>
#include <string>
#include <tensorlab/tensorlab.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace tl = tensorlab;

namespace {

using Tensor = tl::Tensor<float, tl::Cpu>;
using Indices = tl::Tensor<std::int64_t, tl::Cpu>;

/// Normal draws that NumPy can repeat: a multiply-xorshift hash, and then the Box-Muller transform.
std::vector<float> make_draws() {
  std::vector<float> draws(1'000'003);
  for (std::uint64_t i = 0; i < draws.size(); ++i) {
    std::uint64_t bits = i + 1;
    for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0x9E3779B97F4A7C15U;
    const double radial = static_cast<double>((bits >> 32) + 1) * 0x1p-32;
    const double angle = static_cast<double>(bits & 0xFFFFFFFFU) * 0x1p-31 * std::numbers::pi;
    draws[i] = static_cast<float>(std::sqrt(-2 * std::log(radial)) * std::cos(angle));
  }
  return draws;
}

/// Hands out the draws in order, and starts again at their end.
class Inputs {
 public:
  Tensor normal(const tl::Shape& shape) {
    static const std::vector<float> draws = make_draws();
    Tensor result = tl::empty(shape);
    for (std::int64_t done = 0; done < result.numel();) {
      const std::int64_t count = std::min(result.numel() - done, std::ssize(draws) - next_);
      std::copy_n(draws.data() + next_, count, result.data() + done);
      done += count;
      next_ = (next_ + count) % std::ssize(draws);
    }
    return result;
  }
  Tensor positive(const tl::Shape& shape) { return tl::abs(normal(shape)) + 0.125; }
  Tensor weight(const tl::Shape& shape) { return normal(shape) / 32; }
  /// With the inputs adjacent in memory, as convolution layers keep them.
  Tensor filters(const tl::Shape& shape) {
    return weight(shape).flatten(2).transpose(1, 2).contiguous().transpose(1, 2).reshape(shape);
  }
  Indices indices(const tl::Shape& shape, std::int64_t limit) {
    Indices result = tl::cast<std::int64_t>(tl::abs(normal(shape)) * 0x1p22);
    for (std::int64_t i = 0; i < result.numel(); ++i) result.data()[i] %= limit;
    return result;
  }

 private:
  std::int64_t next_ = 0;
};

constexpr auto heads_first = tl::HeadLayout::heads_first;

using Step = std::function<Tensor()>;

/// Braces make the operands in their written order, which the arguments of a call do not promise.
template <class F, class... Operands>
struct Call {
  F f;
  std::tuple<Operands...> operands;

  explicit Call(F function, Operands... given) : f(function), operands(std::move(given)...) {}
  Tensor operator()() const { return tl::cast<float>(std::apply(f, operands)); }
};

Step lstm(Inputs& in) {
  const auto layer = std::make_shared<tl::nn::Lstm<float, tl::Cpu>>(256, 512);
  const auto& weights = layer->weights[0];
  for (const auto* each : {&weights.weight_ih, &weights.weight_hh, &weights.bias_ih, &weights.bias_hh}) {
    each->copy_(in.weight(each->shape()));
  }
  return [layer, x = in.normal({8, 100, 256})] { return (*layer)(x); };
}

// An op's name, an expression in a, b and c, and those operands.
#define OP(name, expression, ...)                                                                                  \
  if (op == #name) {                                                                                               \
    return Call{[]<class B = int, class C = int>([[maybe_unused]] const auto& a, [[maybe_unused]] const B& b = {}, \
                                                 [[maybe_unused]] const C& c = {}) { return expression; },         \
                __VA_ARGS__};                                                                                      \
  }

Step prepare(const std::string& op) {
  const tl::Shape tokens{8, 256, 768}, image{8, 56, 56, 64}, heads{1, 8, 1500, 64};
  Inputs in;
  OP(add, a + b, in.normal(tokens), in.normal(tokens))
  OP(mul, (a * b), in.normal(tokens), in.normal({768}))
  OP(div, a / b, in.normal(tokens), in.positive({8, 256, 1}))
  OP(relu, tl::relu(a), in.normal(image))
  OP(gelu, tl::gelu(a), in.normal({1, 1500, 2048}))
  OP(silu, tl::silu(a), in.normal({8, 400, 1024}))
  OP(tanh, tl::tanh(a), in.normal(tokens))
  OP(exp, tl::exp(a), in.normal({8, 12, 128, 128}))
  OP(log, tl::log(a), in.positive({8, 3000, 80}))
  OP(sqrt, tl::sqrt(a), in.positive({3072, 768}))
  OP(pow, tl::pow(a, 0.3), in.positive({8, 400, 257}))
  OP(softmax, tl::softmax(a, -1), in.normal({4, 12, 256, 256}))
  OP(layer_norm, tl::layer_norm(a, {768}, b, c), in.normal(tokens), in.normal({768}), in.normal({768}))
  OP(batch_norm, tl::batch_norm(a, b, c, c, b), in.normal(image), in.normal({64}), in.positive({64}))
  OP(group_norm, tl::group_norm(a, 32, b, c), in.normal({2, 64, 64, 320}), in.normal({320}), in.normal({320}))
  OP(sum, tl::sum(a, {0, 1}), in.normal(tokens))
  OP(mean, tl::mean(a, -1), in.normal(tokens))
  OP(argmax, tl::argmax(a, -1), in.normal({16, 51865}))
  OP(matmul, tl::matmul(a, b), in.normal({1024, 1024}), in.normal({1024, 1024}))
  OP(bmm, tl::matmul(a, b.transpose(1, 2)), in.normal({96, 128, 64}), in.normal({96, 128, 64}))
  OP(linear, tl::linear(a, b, c), in.normal({4, 128, 768}), in.weight({3072, 768}), in.normal({3072}))
  OP(linear_step, tl::linear(a, b, c), in.normal({1, 1, 768}), in.weight({3072, 768}), in.normal({3072}))
  OP(conv1d, tl::conv1d(a, b, c, {.stride = 2, .padding = 1}), in.normal({1, 3000, 512}), in.filters({512, 512, 3}),
     in.normal({512}))
  OP(conv2d, tl::conv2d(a, b, {.padding = 1}), in.normal(image), in.filters({64, 64, 3, 3}))
  OP(depthwise, tl::conv2d(a, b, {.padding = 1, .groups = 144}), in.normal({8, 56, 56, 144}),
     in.filters({144, 1, 3, 3}))
  OP(max_pool2d, tl::max_pool2d(a, 3, {.stride = 2, .padding = 1}), in.normal({8, 112, 112, 64}))
  OP(embedding, tl::embedding(a, b), in.indices({8, 256}, 30522), in.normal({30522, 768}))
  OP(gather, tl::gather(a, -1, b), in.normal({2, 12, 128, 512}), in.indices({2, 12, 128, 128}, 512))
  OP(cat, tl::cat({a, b}, -1), in.normal(image), in.normal(image))
  OP(transpose, a.transpose(1, 2).contiguous(), in.normal({4, 1500, 512}))
  OP(masked_fill, tl::masked_fill(a, b, -1e4), in.normal({8, 12, 128, 128}), in.normal({8, 1, 128, 128}) > 0)
  OP(dropout, tl::dropout(a, 0.1), in.normal(tokens))
  OP(randn, tl::randn(a), tl::Shape{8, 64, 64, 4})
  OP(cross_entropy, tl::cross_entropy(a, b), in.normal({128, 30522}), in.indices({128}, 30522))
  OP(cumsum, tl::cumsum(a, -1), in.positive({16, 51865}))
  OP(sort, tl::sort(a, -1, {.descending = true}).values, in.normal({4, 51865}))
  OP(topk, tl::topk(a, 5).values, in.normal({5, 51865}))
  OP(attention, tl::scaled_dot_product_attention(a, b, c, heads_first), in.normal(heads), in.normal(heads),
     in.normal(heads))
  OP(attention_step, tl::scaled_dot_product_attention(a, b, c, heads_first), in.normal({1, 8, 1, 64}), in.normal(heads),
     in.normal(heads))
  if (op == "lstm") return lstm(in);
  throw tl::Error("there is no op " + op);
}
#undef OP

/// Of as many calls as fit into `budget` seconds, but at least three, after one to warm up.
double median_seconds(const Step& step, double budget) {
  (void)step();
  std::vector<double> times;
  for (double total = 0; total < budget || times.size() < 3; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    (void)step();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main() try {
  const tl::NoGrad no_grad;
  std::string op, prepared;
  Step step;
  double norm = 0, checksum = 0;
  for (double budget = 0; std::cin >> op >> budget; prepared = op) {
    if (op != prepared) {
      step = prepare(op);
      const auto result = tl::cast<double>(step());
      norm = std::sqrt(tl::sum(result * result).item());
      checksum = tl::sum(result * tl::cast<double>(Inputs().normal(result.shape()))).item();
    }
    std::printf(R"({"seconds": %.9f, "norm": %.9g, "checksum": %.9g, "threads": %d})", median_seconds(step, budget),
                norm, checksum, tl::get_num_threads());
    std::cout << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "tensorlab-bench-ops: " << error.what() << '\n';
  return 1;
}
