// The Cuda kernels that hold rows in registers, work in tiles or use vector accesses, against Cpu. Each is tried over
// random sizes, at its smallest and largest size, and just past that, where another kernel takes over.
#include <tensorlab/ops/add_layer_norm.hpp>
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/conv1d.hpp>
#include <tensorlab/ops/group_norm.hpp>
#include <tensorlab/ops/linear.hpp>
#include <tensorlab/ops/softmax.hpp>

#include "support/against_cpu.hpp"

namespace cuda_kernels_test {

using test::check_against_cpu;
using test::with_lengths;
using tl::detail::Setting;
using tl::detail::gpu::tuning;
using Sizes = std::vector<std::int64_t>;

template <class T, class On>
auto precise(const tl::Tensor<T, On>& x) {
  return tl::cast<tl::Precise<T>>(x);
}

Sizes widths(test::Draws& draw) {
  return {1,
          8,
          256,
          264,
          4096,
          4097,
          draw.between(2, 100),
          draw.between(257, 1500),
          8 * draw.between(2, 31),
          8 * draw.between(33, 255)};
}

TEST_CASE("layer norm, RMS norm and softmax equal Cpu at any width") {
  test::for_each_float([]<class T>() {
    test::Draws draw(sizeof(T));
    for (const std::int64_t width : widths(draw)) {
      INFO("width ", width);
      const std::int64_t time = draw.between(1, width > 300 ? 6 : 90);
      const Sizes lengths = draw.lengths(2, time), columns = draw.lengths(3, width);
      const std::vector<tl::Shape> shapes{{2, time, width}, {width}, {width}};
      check_against_cpu<T>(shapes, [&](const auto& x) {
        return tl::layer_norm(with_lengths(x[0], lengths), {width}, precise(x[1]), precise(x[2]), 0.5).values();
      });
      check_against_cpu<T>(shapes, [&](const auto& x) { return tl::rms_norm(x[0], {width}, precise(x[1]), 0.5); });
      check_against_cpu<T>({shapes[0]},
                           [&](const auto& x) { return tl::softmax(with_lengths(x[0], lengths), 2).values(); });
      check_against_cpu<T>(
          {{3, width}}, [&](const auto& x) { return tl::log_softmax(with_lengths(x[0], columns), 1).values(); }, 2);
    }
  });
}

TEST_CASE("add_layer_norm equals Cpu, drops the same elements, and is one kernel where it says so") {
  test::for_each_float([]<class T>() {
    test::Draws draw(sizeof(T) + 1);
    for (const std::int64_t width : widths(draw)) {
      INFO("width ", width);
      const std::int64_t time = draw.between(1, width > 300 ? 6 : 40);
      const Sizes lengths = draw.lengths(2, time);
      const tl::AddLayerNormOptions options{
          .dropout_p = draw.coin() ? 0.5 : 0, .scale = draw.coin() ? 0.5 : 1, .eps = 0.5};
      const auto both = [&](const auto& x) {
        const auto skipped = with_lengths(x[0], lengths);
        const auto [sum, normalised] =
            tl::add_layer_norm(skipped, skipped.with_values(x[1]), {width}, precise(x[2]), precise(x[3]), options);
        return tl::cat(std::vector{sum.values(), normalised.values()});
      };
      check_against_cpu<T>({{2, time, width}, {2, time, width}, {width}, {width}}, both, 2);
      const auto x = test::sample<T>({2, width}, 1);
      const bool is_fused = width % 8 == 0 && width <= (sizeof(T) == 8 ? 2048 : 4096);
      CHECK(test::launches_of("Add", [&] { (void)tl::add_layer_norm(x, x, {width}); }) == (is_fused ? 0 : 1));
    }
  });
}

TEST_CASE("group norm equals Cpu with and without vector accesses") {
  test::for_each_float([]<class T>() {
    test::Draws draw(sizeof(T) + 2);
    for (const std::int64_t channels : Sizes{1, 4, 2 * draw.between(2, 30) + 1, 4 * draw.between(2, 40)}) {
      for (const std::int64_t time : Sizes{1, 64, draw.between(65, 300)}) {
        INFO(time, " frames of ", channels, " channels");
        const Sizes lengths = draw.lengths(2, time);
        check_against_cpu<T>({{2, time, channels}, {channels}, {channels}}, [&](const auto& x) {
          return tl::group_norm(with_lengths(x[0], lengths), channels % 2 == 0 ? 2 : channels, precise(x[1]),
                                precise(x[2]), 0.5)
              .values();
        });
      }
    }
  });
}

TEST_CASE("a depthwise convolution over time equals Cpu") {
  test::for_each_float([]<class T>() {
    test::Draws draw(sizeof(T) + 3);
    for (const std::int64_t taps : Sizes{1, 9, 31, 32, 33, draw.between(2, 30), draw.between(2, 30)}) {
      const std::int64_t channels = taps == 1 ? 8 : draw.coin() ? 8 * draw.between(1, 9) : draw.between(9, 70);
      const std::int64_t time = taps == 1 ? 1 : draw.between(taps, 300);
      tl::Conv1dOptions options{.groups = channels,
                                .causal = taps == 9,
                                .activation = taps == 32 ? tl::Activation::relu : tl::Activation::none};
      if (!options.causal) options.padding = draw.between(0, taps + 1);
      INFO(time, " frames of ", channels, " channels, ", taps, " taps, padding ", options.padding);
      const Sizes lengths = draw.lengths(3, time);
      check_against_cpu<T>({{3, time, channels}, {channels, 1, taps}, {channels}}, [&](const auto& x) {
        return tl::conv1d(with_lengths(x[0], lengths), x[1], x[2], options).values();
      });
    }
  });
}

TEST_CASE(
    "a linear layer equals Cpu with its bias in the epilogue, and sums that bias's gradient in one launch or two") {
  test::for_each_float([]<class T>() {
    test::Draws draw(sizeof(T) + 4);
    for (const std::int64_t time : Sizes{1, 512, 513, draw.between(2, 200)}) {
      const std::int64_t inputs = 8 * draw.between(1, 5), outputs = time == 512 ? 11 : 8 * draw.between(1, 20);
      // Without the epilogue the product is rounded before the bias, which may move it across the kink.
      const tl::LinearOptions options{outputs != 11 && draw.coin() ? tl::Activation::relu : tl::Activation::none};
      const Sizes lengths = draw.lengths(2, time);
      check_against_cpu<T>({{2, time, inputs}, {outputs, inputs}, {outputs}}, [&](const auto& x) {
        return tl::linear(with_lengths(x[0], lengths), x[1], x[2], options).values();
      });
    }
  });
}

/// Enough packs that each thread keeps a broadcast row for three others, on any GPU.
std::int64_t rows_that_fill_the_gpu(std::int64_t packs_in_row) {
  const cudaDeviceProp& card = tl::CudaContext(0).properties();
  return std::int64_t{3} * card.multiProcessorCount * card.maxThreadsPerMultiProcessor / packs_in_row + 2;
}

TEST_CASE("broadcasts in packs equal Cpu") {
  test::for_each_float([]<class T>() {
    test::Draws draw(sizeof(T) + 5);
    const auto sum = [](const auto& x) { return x[0] + x[1]; };
    const std::int64_t rows = draw.between(2, 30), width = 8 * draw.between(1, 9);
    for (const tl::Shape& other : {tl::Shape{}, tl::Shape{width}, tl::Shape{rows, 1}, tl::Shape{3, 1, width}})
      check_against_cpu<T>({{3, rows, width}, other}, sum);
    check_against_cpu<T>({{2, rows_that_fill_the_gpu(64 * sizeof(T)), 512}, {2, 1, 512}}, sum);
    check_against_cpu<T>({{(1 << 16) + 7}, {}}, sum);
    // Rows that are aligned, and rows that are not.
    for (const std::int64_t skip : {8, 1})
      check_against_cpu<T>({{rows, width + 8}, {width}},
                           [&](const auto& x) { return x[0].slice(1, skip, skip + width) * x[1]; });
  });
}

TEST_CASE("a tiled transpose moves every element of every size") {
  test::Draws draw(6);
  tl::Types<std::uint8_t, tl::half, float, double, std::complex<double>>::for_each([&]<class T>(std::type_identity<T>) {
    for (const tl::Shape& shape : {tl::Shape{1, 8, 8}, tl::Shape{2, 32, 33},
                                   tl::Shape{draw.between(8, 40), draw.between(8, 70), draw.between(8, 70)}}) {
      const auto on_host =
          tl::cast<T>(tl::tensor<double>(test::sample_values(shape.numel(), 1)).reshape(shape) * 50 + 100);
      const auto on_card = tl::to<test::Device>(on_host);
      for (const tl::Shape& order : {tl::Shape{0, 2, 1}, tl::Shape{2, 1, 0}, tl::Shape{2, 0, 1}})
        CHECK(test::doubles(tl::to<tl::Cpu>(on_card.permute(order).contiguous())) ==
              test::doubles(on_host.permute(order)));
    }
  });
}

TEST_CASE("every value that a sweep tries for a tuning constant gives the same results") {
  for (const tl::detail::gpu::TuningChoice& choice : tl::detail::gpu::tuning_choices) {
    for (const std::int64_t value : choice.others) {
      INFO(std::string(choice.name), " = ", value);
      const Setting tried(tuning.*choice.field, value);
      check_against_cpu<float>({{2, 40, 16}, {16, 16}, {16}, {16, 1, 17}}, [](const auto& x) {
        return tl::conv1d(tl::layer_norm(tl::linear(x[0], x[1], x[2]), {16}, x[2]), x[3], {.groups = 16}) * x[2];
      });
    }
  }
}

TEST_CASE("timed convolution algorithms give the same results") {
  tl::set_allow_tf32(false);
  CHECK(!tl::cudnn_benchmark());
  tl::set_cudnn_benchmark(true);
  check_against_cpu<float>({{2, 9, 7, 4}, {8, 4, 3, 3}, {8}},
                           [](const auto& x) { return tl::conv2d(x[0], x[1], x[2]); });
  tl::set_cudnn_benchmark(false);
}

TEST_CASE("a copy between two GPUs turns peer access on where they have it") {
  int cards = 0, has_access = 0;
  REQUIRE(cudaGetDeviceCount(&cards) == cudaSuccess);
  if (cards > 1) REQUIRE(cudaDeviceCanAccessPeer(&has_access, 0, 1) == cudaSuccess);
  if (has_access == 0) return test::skip("there are no two GPUs with peer access");
  CHECK(tl::to<tl::Cuda<1>>(tl::full<float, test::Device>({}, 2)).item() == 2);
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  CHECK(cudaDeviceEnablePeerAccess(1, 0) == cudaErrorPeerAccessAlreadyEnabled);
  (void)cudaGetLastError();
}

}  // namespace cuda_kernels_test
