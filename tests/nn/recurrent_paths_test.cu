// Each way in which Cuda runs a recurrent layer, against Cpu.
#include <tensorlab/base/cuda_tuning.hpp>
#include <tensorlab/nn/recurrent.hpp>
#include <tensorlab/nn/state.hpp>

#include "support/tensors.hpp"

namespace recurrent_paths_test {

using test::Device;
using Lengths = std::vector<std::int64_t>;

constexpr std::int64_t inputs = 2;

template <class T, class On>
tl::Tensor<T, On> sample(const tl::Shape& shape, unsigned seed) {
  return tl::to<On>(test::sample<T>(shape, seed));
}

/// The output and last states, then the gradients of the first state and of both directions' recurrent weights.
template <class T, class On, class Layer>
std::vector<test::Values> results_of(const Layer& layer, std::int64_t hidden, bool has_cell, const Lengths& lengths) {
  const std::int64_t batch = std::ssize(lengths);
  using Value = tl::Tensor<T, On>;
  const tl::Padded x{sample<T, On>({batch, 3, inputs}, 1), tl::to<On>(test::longs(lengths))};
  const Value first = sample<T, On>({2, batch, hidden}, 2).requires_grad_();
  const auto result = layer(x, {first, has_cell ? first : Value()});
  std::vector<Value> parts{result.output.values().flatten(), result.state.hidden.flatten()};
  if (has_cell) parts.push_back(result.state.cell.flatten());
  const Value all = tl::cat(parts);
  all.backward(sample<T, On>(all.shape(), 3));
  return {test::doubles(all), test::doubles(first.grad()), test::doubles(layer.weights[0].weight_hh.grad()),
          test::doubles(layer.weights[1].weight_hh.grad())};
}

template <template <class, class> class Layer, class T, class Options>
void check_against_cpu(std::int64_t hidden, const Options& options, const Lengths& lengths = {3, 0, 2}) {
  INFO("hidden ", hidden);
  constexpr bool has_cell = std::is_same_v<Layer<T, Device>, tl::nn::Lstm<T, Device>>;
  tl::manual_seed(1);
  Layer<double, tl::Cpu> exact(inputs, hidden, options);
  // Both then multiply by the same weights, which leaves only the kernels' own rounding.
  tl::nn::for_each_parameter(exact, [](const auto& /*key*/, auto& weight) {
    const tl::NoGrad no_grad;
    weight.copy_(tl::cast<double>(tl::cast<T>(weight)));
  });
  Layer<T, Device> layer(inputs, hidden, options);
  tl::nn::copy_state(layer, exact);
  const auto expected = results_of<double, tl::Cpu>(exact, hidden, has_cell, lengths);
  const auto actual = results_of<T, Device>(layer, hidden, has_cell, lengths);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    INFO("result ", i);
    // A gradient sums a term of about 1 for each frame of the batch.
    const double scale = i == 0 ? 1 : 3.0 * static_cast<double>(lengths.size());
    CHECK(test::closeness(actual[i], expected[i], test::tolerance<T>, scale));
  }
}

// In double, 13 units fit in registers, 69 need shared memory too, 256 fit on no card, and 257 go frame by frame.
TEST_CASE("each cell agrees with Cpu wherever its weights are held") {
  for (const std::int64_t hidden : {13, 69, 256, 257}) {
    check_against_cpu<tl::nn::Rnn, double>(hidden, tl::nn::RnnOptions{.bidirectional = true});
    check_against_cpu<tl::nn::Lstm, double>(hidden, tl::nn::LstmOptions{.bidirectional = true});
    for (const bool reset_before : {false, true}) {
      check_against_cpu<tl::nn::Gru, double>(hidden,
                                             tl::nn::GruOptions{.bidirectional = true, .reset_before = reset_before});
    }
  }
}

TEST_CASE("a Gru agrees with Cpu in each dtype, on both sides of 256 units") {
  test::for_each_dtype<tl::op::Recurrent>([]<class T>() {
    for (const std::int64_t hidden : {251, 256, 257}) {
      check_against_cpu<tl::nn::Gru, T>(hidden, tl::nn::GruOptions{.bidirectional = true});
    }
  });
}

TEST_CASE("a wide reset-before Gru agrees with Cpu in each dtype, with more utterances than a block takes") {
  test::for_each_dtype<tl::op::Recurrent>([]<class T>() {
    check_against_cpu<tl::nn::Gru, T>(261, tl::nn::GruOptions{.bidirectional = true, .reset_before = true},
                                      {3, 0, 2, 1, 3, 3, 2, 1, 2, 0});
  });
}

TEST_CASE("each wide cell agrees with Cpu on tensor cores, at the smallest size and past the edges of their tiles") {
  const tl::detail::Setting<std::int64_t> never_resident(tl::detail::gpu::tuning.resident_units, 0);
  Lengths many(19, 3);
  for (std::size_t b = 0; b < many.size(); b += 2) many[b] = static_cast<std::int64_t>(b / 2 % 3);
  test::for_each_dtype<tl::op::Recurrent>([&]<class T>() {
    if constexpr (sizeof(T) == 2) {
      for (const auto& [hidden, lengths] : {std::pair{4, Lengths{3}}, {36, many}, {276, Lengths{2, 3}}}) {
        if (hidden == 4 && std::is_same_v<T, tl::bf16>) continue;  // see the next case
        check_against_cpu<tl::nn::Rnn, T>(hidden, tl::nn::RnnOptions{.bidirectional = true}, lengths);
        check_against_cpu<tl::nn::Lstm, T>(hidden, tl::nn::LstmOptions{.bidirectional = true}, lengths);
        for (const bool reset_before : {false, true}) {
          check_against_cpu<tl::nn::Gru, T>(
              hidden, tl::nn::GruOptions{.bidirectional = true, .reset_before = reset_before}, lengths);
        }
      }
    }
  });
}

// Every Cuda kernel rounds each frame's gradient to T. At 4 units in bf16, that alone reaches the bound against Cpu's
// doubles, since the terms of a weight's gradient are larger than their sum.
TEST_CASE("one short utterance gives the same results on tensor cores as in the kernel for narrow layers") {
  test::for_each_dtype<tl::op::Recurrent>([]<class T>() {
    const auto results = [](std::int64_t resident_units) {
      const tl::detail::Setting<std::int64_t> chosen(tl::detail::gpu::tuning.resident_units, resident_units);
      tl::manual_seed(1);
      return results_of<T, Device>(tl::nn::Gru<T, Device>(inputs, 4, {.bidirectional = true}), 4, false, {3});
    };
    const auto expected = results(256), actual = results(0);
    for (std::size_t i = 0; i < expected.size(); ++i)
      CHECK(test::closeness(actual[i], expected[i], test::tolerance<T>));
  });
}

TEST_CASE("a wide layer agrees with Cpu where its batch is so large that cuBLAS does the products") {
  const tl::detail::Setting<std::int64_t> always_cublas(tl::detail::gpu::tuning.recurrent_step_batch, 0);
  test::for_each_dtype<tl::op::Recurrent>(
      []<class T>() { check_against_cpu<tl::nn::Gru, T>(257, tl::nn::GruOptions{.bidirectional = true}); });
}

/// Captures a forward and a backward pass, checks the replay, and counts the graph's nodes.
std::size_t nodes_of_step(std::int64_t hidden, std::int64_t frames, bool reset_before = false) {
  const tl::nn::Gru<double, Device> gru(inputs, hidden, {.bidirectional = true, .reset_before = reset_before});
  const auto x = test::sample<double>({1, frames, inputs}, 1);
  const auto grad = test::sample<double>({1, frames, 2 * hidden}, 2);
  const auto step = [&] {
    tl::nn::zero_grad(gru);
    gru(x).backward(grad);
  };
  step();
  const test::Values expected = test::doubles(gru.weights[1].weight_hh.grad());
  tl::nn::zero_grad(gru);

  const cudaStream_t stream = tl::current_stream<Device>();
  tl::CudaMemoryPool<Device> pool;
  cudaGraph_t graph = nullptr;
  {
    const tl::CudaScope scope(pool);
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    step();
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  }
  cudaGraphExec_t instance = nullptr;
  REQUIRE(cudaGraphInstantiate(&instance, graph, 0) == cudaSuccess);
  REQUIRE(cudaGraphLaunch(instance, stream) == cudaSuccess);
  CHECK_CLOSE(gru.weights[1].weight_hh.grad(), expected);
  std::size_t nodes = 0;
  CHECK(cudaGraphGetNodes(graph, nullptr, &nodes) == cudaSuccess);
  CHECK(cudaGraphExecDestroy(instance) == cudaSuccess);
  CHECK(cudaGraphDestroy(graph) == cudaSuccess);
  return nodes;
}

TEST_CASE("a Gru's step replays from a graph, which grows with the frames only above 256 units") {
  // cuBLAS may split a product differently for another size, so these allow for less than a node for each new frame.
  CHECK(nodes_of_step(256, 10) < nodes_of_step(256, 2) + 8);
  CHECK(nodes_of_step(257, 10) > nodes_of_step(257, 2) + 8);
  CHECK(nodes_of_step(257, 10) < nodes_of_step(257, 2) + 8 * (1 + 1) + 8);  // a kernel forward, and one backward
  CHECK(nodes_of_step(257, 10, true) < nodes_of_step(257, 2, true) + 8 * (2 + 2) + 8);
}

}  // namespace recurrent_paths_test
