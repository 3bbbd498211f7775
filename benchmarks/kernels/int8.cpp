#include "int8.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <dnnl.hpp>
#include <string>
#include <tensorlab/ops/packed_weight/int8_dots.hpp>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;
namespace cpu = tl::detail::cpu;

namespace bench {
namespace {

struct Size {
  std::int64_t rows, columns, depth;
};

/// Parakeet's and wav2vec2's widest layers on 12 seconds, a projection of Whisper's encoder, and a step of its decoder.
constexpr std::array sizes{Size{147, 4096, 1024}, Size{584, 3072, 768}, Size{1500, 512, 512}, Size{1, 2048, 512}};

/// Steps that wait for nothing, on every thread.
template <class Dot>
void time_peak(benchmark::State& state) {
  constexpr int chains = 12, rounds = 1 << 20;
  for ([[maybe_unused]] const auto iteration : state) {
#pragma omp parallel
    {
      cpu::Int32s bytes(0x01020304);
      std::array<cpu::Int32s, chains> sums;
      sums.fill(bytes);
      for (int round = 0; round < rounds; ++round) {
        cpu::unroll<chains>([&](auto i) TENSORLAB_INLINE_LAMBDA {
          cpu::keep_in_order(bytes);
          sums[i] = Dot::add(sums[i], bytes, bytes);
        });
      }
      benchmark::DoNotOptimize(std::array(sums));
    }
  }
  state.counters["work"] = 2.0 * sizeof(cpu::Int32s) * chains * rounds * tl::get_num_threads();
}

/// From float to float, so the time includes quantising the input.
void time_ours(benchmark::State& state, Size size) {
  tl::nn::Linear<> layer(size.depth, size.columns, {.bias = false});
  tl::nn::quantize(layer);
  const auto x = tl::randn({size.rows, size.depth});
  for ([[maybe_unused]] const auto iteration : state) (void)layer(x);
  state.counters["work"] = 2.0 * static_cast<double>(size.rows * size.columns * size.depth);
}

/// From bytes to whole sums, with the weight in the layout that oneDNN prefers. It also counts the sums that are wrong.
void time_peer(benchmark::State& state, Size size) {
  using Memory = dnnl::memory;
  using Type = Memory::data_type;
  using Tag = Memory::format_tag;
  const auto [rows, columns, depth] = size;
  const auto x = tl::randint<std::uint8_t>(0, 256, {rows, depth});
  const auto weight = tl::cast<std::int8_t>(tl::clamp(tl::randn({columns, depth}) * 35, -127, 127));
  const auto sums = tl::empty<std::int32_t>({rows, columns});
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const Memory input({{rows, depth}, Type::u8, Tag::ab}, engine, x.data());
  const Memory output({{rows, columns}, Type::s32, Tag::ab}, engine, sums.data());
  Memory plain({{columns, depth}, Type::s8, Tag::ab}, engine, weight.data());
  const Memory::desc any({columns, depth}, Type::s8, Tag::any);
  using Layer = dnnl::inner_product_forward;
#if DNNL_VERSION_MAJOR >= 3
  const Layer::primitive_desc plan(engine, dnnl::prop_kind::forward_inference, input.get_desc(), any,
                                   output.get_desc());
#else
  const Layer::primitive_desc plan({dnnl::prop_kind::forward_inference, input.get_desc(), any, output.get_desc()},
                                   engine);
#endif
  Memory packed(plan.weights_desc(), engine);
  dnnl::reorder(plain, packed).execute(stream, plain, packed);
  const Layer layer(plan);
  for ([[maybe_unused]] const auto iteration : state) {
    layer.execute(stream, {{DNNL_ARG_SRC, input}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_DST, output}});
    stream.wait();
  }
  const auto exact = tl::linear(tl::cast<double>(x), tl::cast<double>(weight));
  state.counters["wrong"] = tl::mean(tl::cast<double>(exact != tl::cast<double>(sums))).item();
  state.counters["work"] = 2.0 * static_cast<double>(rows * columns * depth);
}

}  // namespace

void add_int8_benchmarks() {
  bool has_peak = false;
  cpu::Int8Dots::for_each([&]<class Dot>(std::type_identity<Dot> /*dot*/) {
    if (Dot::is_present() && !std::exchange(has_peak, true))
      benchmark::RegisterBenchmark("peak/int8/tensorlab", time_peak<Dot>)->UseRealTime();
  });
  for (const Size size : sizes) {
    const std::string name = tl::detail::message("int8/", size.rows, " x ", size.columns, " x ", size.depth);
    benchmark::RegisterBenchmark((name + "/tensorlab").c_str(), time_ours, size)->UseRealTime();
    benchmark::RegisterBenchmark((name + "/peer").c_str(), time_peer, size)->UseRealTime();
  }
}

}  // namespace bench
