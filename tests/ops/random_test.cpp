#include <array>
#include <cmath>
#include <set>
#include <tensorlab/ops/dropout.hpp>
#include <tensorlab/ops/random.hpp>
#include <thread>

#include "support/ragged.hpp"

namespace {

using test::Device;
using test::Values;
using PhiloxBlock = std::array<std::uint32_t, 4>;

PhiloxBlock philox_block(std::uint64_t key, std::uint64_t draw, std::uint64_t block) {
  std::array<std::uint64_t, 4> words{};
  tl::detail::philox(words, key, draw, block, tl::detail::WideProduct{});
  PhiloxBlock narrow{};
  for (int k = 0; k < 4; ++k) narrow[k] = static_cast<std::uint32_t>(words[k]);
  return narrow;
}

/// Word `index` of one op's sequence, by the scalar code on the host. What equals this is equal on all devices.
std::uint32_t philox_word(const tl::RngState& state, std::uint64_t index) {
  return philox_block(state.seed, state.draws, index / 4)[index % 4];
}

double raw_moment(const Values& values, int power) {
  double total = 0;
  for (const double value : values) total += std::pow(value, power);
  return total / static_cast<double>(values.size());
}

constexpr tl::RngState far_state{.seed = 0x0123456789abcdef, .draws = 0x100000002};

TEST_CASE("Philox4x32-10 gives Random123's known answers") {
  CHECK(philox_block(0, 0, 0) == PhiloxBlock{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  CHECK(philox_block(~0ULL, ~0ULL, ~0ULL) == PhiloxBlock{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd});
  CHECK(philox_block(0x299f31d0a4093822, 0x0370734413198a2e, 0x85a308d3243f6a88) ==
        PhiloxBlock{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1});
}

TEST_CASE("uniform draws are exactly Philox's bits") {
  test::for_each_dtype<tl::op::Uniform>([&]<class T>() {
    // Enough for several threads on Cpu.
    const std::int64_t count = std::is_same_v<T, float> ? 20003 : 1003;
    tl::set_rng_state<Device>(far_state);
    const Values drawn = test::doubles(tl::rand<T, Device>({count}));
    Values expected(count);
    for (std::int64_t i = 0; i < count; ++i) {
      const double exact = sizeof(T) < 8 ? (philox_word(far_state, i) >> 8) * 0x1p-24
                                         : (philox_word(far_state, 2 * i) >> 5) * 0x1p-27 +
                                               (philox_word(far_state, 2 * i + 1) >> 6) * 0x1p-53;
      const auto rounded = static_cast<double>(static_cast<T>(exact));
      expected[i] = rounded < 1 ? rounded : 0;
    }
    CHECK(drawn == expected);
  });
}

TEST_CASE("normal draws have a normal's moments, and the same values on every device") {
  test::for_each_dtype<tl::op::Normal>([&]<class T>() {
    tl::set_rng_state<Device>(far_state);
    const auto drawn = tl::randn<T, Device>({8001});
    const Values values = test::doubles(drawn);
    // Four standard errors each.
    CHECK(std::abs(raw_moment(values, 1)) < 0.045);
    CHECK(std::abs(raw_moment(values, 2) - 1) < 0.064);
    CHECK(std::abs(raw_moment(values, 4) - 3) < 0.44);

    const int words = sizeof(T) < 8 ? 1 : 2;
    const auto uniform = [&](int i) {
      const std::uint32_t first = philox_word(far_state, words * i);
      return words == 1 ? (first >> 8) * 0x1p-24
                        : (first >> 5) * 0x1p-27 + (philox_word(far_state, 2 * i + 1) >> 6) * 0x1p-53;
    };
    Values expected(values.size());
    for (int i = 0; i < 8001; ++i) {
      expected[i] = std::sqrt(-2 * std::log(1 - uniform(2 * i))) * std::cos(std::numbers::pi * uniform(2 * i + 1));
    }
    CHECK_CLOSE(drawn, expected);
  });
}

TEST_CASE("integer draws are the same on every dtype and device") {
  test::for_each_dtype<tl::op::RandomInteger>([&]<class T>() {
    Values expected(301);
    for (int i = 0; i < 301; ++i) expected[i] = 3 + std::floor(philox_word(far_state, 4 * i) * 0x1p-32 * 100);
    tl::set_rng_state<Device>(far_state);
    CHECK_CLOSE((tl::randint<T, Device>(3, 103, {301})), expected);
  });
  const auto few = tl::randint<std::int8_t, Device>(-128, -125, {100}).to_vector();
  CHECK(std::set(few.begin(), few.end()) == std::set<std::int8_t>{-128, -127, -126});
  constexpr auto most = std::numeric_limits<std::int64_t>::max();
  const auto [lowest, highest] = std::ranges::minmax(tl::randint<std::int64_t, Device>(-most, most, {100}).to_vector());
  CHECK(lowest < -most / 2);
  CHECK(highest > most / 2);

  CHECK(test::error_of([] { (void)tl::randint<std::int8_t, Device>(2, 2, {1}); }) ==
        "randint: the range [2, 2) is empty");
  CHECK(test::error_of([] { (void)tl::randint<std::int8_t, Device>(0, 129, {1}); }) ==
        "randint: the range [0, 129) does not fit int8");
}

TEST_CASE("a seed or a saved state repeats the draws") {
  const auto draw = [] { return tl::rand<float, Device>({5}).to_vector(); };
  tl::manual_seed(7);
  const auto first = draw();
  const tl::RngState saved = tl::get_rng_state<Device>();
  CHECK(saved == tl::RngState{.seed = 7, .draws = 1});
  CHECK(tl::randn<float, tl::Meta<Device>>({3, 4}).shape() == tl::Shape{3, 4});  // and draws nothing
  const auto second = draw();
  CHECK(second != first);
  tl::set_rng_state<Device>(saved);
  CHECK(draw() == second);
  tl::manual_seed(7);
  CHECK(draw() == first);
  tl::manual_seed(8);
  CHECK(draw() != first);
  CHECK(tl::rand<float, Device>({0, 2}).numel() == 0);
}

TEST_CASE("threads that draw at once get different numbers") {
  tl::manual_seed(1);
  std::array<Values, 4> drawn;
  {
    std::vector<std::jthread> threads;
    threads.reserve(drawn.size());
    for (Values& mine : drawn) {
      threads.emplace_back([&mine] {
        for (int i = 0; i < 20; ++i) mine.push_back(tl::rand<double, Device>({}).item());
      });
    }
  }
  std::set<double> distinct;
  for (const Values& mine : drawn) distinct.insert(mine.begin(), mine.end());
  CHECK(distinct.size() == 80);
  CHECK(tl::get_rng_state<Device>().draws == 80);
}

TEST_CASE("dropout drops by logical index, forward and backward") {
  test::for_each_dtype<tl::op::Dropout>([&]<class T>() {
    // One input is transposed, and one starts at an unaligned address.
    for (const auto& view : {test::sample<T>({7, 43}, 1).transpose(0, 1), test::sample<T>({302}, 1).slice(0, 1, 302)}) {
      const auto x = view.detach().requires_grad_();
      tl::set_rng_state<Device>(far_state);
      const auto result = tl::dropout(x, 0.75);
      (void)tl::dropout(x, 0.5);
      result.backward(tl::ones<T, Device>(x.shape()));
      Values expected = test::doubles(x);
      Values factors(301);
      for (int i = 0; i < 301; ++i) {
        factors[i] = philox_word(far_state, i) >= 0xc0000000U ? 4 : 0;
        expected[i] *= factors[i];
      }
      CHECK(test::doubles(result) == expected);
      CHECK(test::doubles(x.grad()) == factors);
    }
  });
}

TEST_CASE("dropout's gradient, padding, limits and errors") {
  const auto x = test::smooth_sample({3, 4, 5}, 1);
  const auto repeatable = [](const test::Padded<double>& batch) {
    tl::manual_seed(3);
    return tl::dropout(batch, 0.3);
  };
  test::ragged::check_padded(repeatable, x, {4, 0, 1});

  const tl::RngState before = tl::get_rng_state<Device>();
  CHECK(tl::dropout(x, 0).data() == x.data());
  CHECK(tl::dropout(x, 0.5, false).data() == x.data());
  CHECK(tl::get_rng_state<Device>() == before);
  CHECK_CLOSE(tl::dropout(x, 1), Values(60, 0));
  CHECK(test::error_of([&] { (void)tl::dropout(x, 1.5); }) == "dropout: p must be from 0 to 1, but is 1.5");
  CHECK(test::error_of([&] { (void)tl::dropout(x, test::not_a_number); }) ==
        "dropout: p must be from 0 to 1, but is nan");
}

TEST_CASE("dropout keeps no mask") {
  const auto x = tl::ones<float, tl::Meta<Device>>({1000}).requires_grad_();
  const std::int64_t before = tl::memory_stats<tl::Meta<Device>>().allocated_bytes;
  const auto result = tl::dropout(x);
  CHECK(tl::memory_stats<tl::Meta<Device>>().allocated_bytes - before == 4000 + 16);
}

#if defined(TENSORLAB_HAS_CUDA)
TEST_CASE("a captured graph draws new numbers at each replay") {
  // A slot that nothing else uses, so that its generator is made inside the capture.
  using Fresh = tl::Cuda<9>;
  tl::bind_cuda_slot(Fresh::slot, 0);
  tl::manual_seed(5);
  const auto expected_first = tl::rand<float, Device>({6}).to_vector();
  const auto expected_second = tl::rand<float, Device>({6}).to_vector();

  const cudaStream_t stream = tl::current_stream<Fresh>();
  tl::CudaMemoryPool<Fresh> pool;
  tl::Tensor<float, Fresh> drawn;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  {
    const tl::CudaScope scope(pool);
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    drawn = tl::rand<float, Fresh>({6});
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
  }
  REQUIRE(cudaGraphInstantiate(&instance, graph, 0) == cudaSuccess);
  const auto replay = [&] {
    REQUIRE(cudaGraphLaunch(instance, stream) == cudaSuccess);
    return drawn.to_vector();
  };
  CHECK(replay() == expected_first);
  CHECK(replay() == expected_second);
  tl::manual_seed(5);
  CHECK(replay() == expected_first);
  CHECK(cudaGraphExecDestroy(instance) == cudaSuccess);
  CHECK(cudaGraphDestroy(graph) == cudaSuccess);
}
#endif

}  // namespace
