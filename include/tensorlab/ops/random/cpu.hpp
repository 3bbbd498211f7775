// Random numbers on Cpu.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/base/shape.hpp"
#include "tensorlab/ops/random/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// The words of two vectors of blocks. Each round waits for the one before, so one vector would leave most units idle.
struct WordPair {
  using W = Vec<std::uint64_t>;
  W first, second;

  WordPair() = default;
  TENSORLAB_INLINE WordPair(W a, W b) : first(a), second(b) { keep_in_order(first), keep_in_order(second); }
  TENSORLAB_INLINE explicit WordPair(std::uint64_t word) : first(word), second(word) {}

  TENSORLAB_INLINE WordPair operator>>(int bits) const { return {first >> bits, second >> bits}; }
  TENSORLAB_INLINE WordPair operator^(const WordPair& other) const {
    return {first ^ other.first, second ^ other.second};
  }
};

/// xsimd has no widening product.
struct WideProducts {
  using W = WordPair::W;

  TENSORLAB_INLINE WordPair operator()(const WordPair& words, std::uint32_t factor) const {
    return {(*this)(words.first, factor), (*this)(words.second, factor)};
  }

  TENSORLAB_INLINE W operator()(W words, std::uint32_t factor) const {
#if defined(__AVX512F__)
    return _mm512_maskz_mul_epu32(0xff, words, W(factor));
#elif defined(__AVX2__)
    return _mm256_mul_epu32(words, W(factor));
#else
    std::array<std::uint64_t, W::size> each;
    store(each.data(), words);
    for (std::uint64_t& word : each) word = WideProduct{}(word, factor);
    return load(each.data());
#endif
  }
};

/// The words that are made at a time.
inline constexpr std::int64_t words_at_a_time = 2 * 4 * lanes<std::uint64_t>;

/// Elements that are drawn at a time.
inline constexpr std::int64_t draw_tile = 256;

/// Writes the words of `blocks` Philox blocks, rounded up to `words_at_a_time`.
[[gnu::noinline]] inline void random_words(const std::uint64_t* key, std::int64_t first_block, std::int64_t blocks,
                                           std::uint32_t* out) {
  using W = WordPair::W;
  constexpr int width = lanes<std::uint64_t>;
  const RngState state{key[0], key[1]};
  std::array<std::uint64_t, width> ramp;
  for (int lane = 0; lane < width; ++lane) ramp[lane] = first_block + lane;
  for (std::int64_t block = 0; block < blocks; block += 2 * width) {
    const W counters = load(ramp.data()) + W(block);
    std::array<WordPair, 4> words;
    philox(words, state.seed, state.draws, WordPair(counters, counters + W(width)), WideProducts{});
    std::array<std::array<std::uint64_t, 2 * width>, 2> halves;
    unroll<2>([&](auto k) TENSORLAB_INLINE_LAMBDA {
      const WordPair &low = words[2 * k], &high = words[2 * k + 1];
      store(halves[k].data(), (low.first & W(0xffffffff)) | high.first << 32);
      store(halves[k].data() + width, (low.second & W(0xffffffff)) | high.second << 32);
    });
    for (int lane = 0; lane < 2 * width; ++lane) {
      const std::array both{halves[0][lane], halves[1][lane]};
      std::memcpy(out + 4 * (block + lane), both.data(), sizeof(both));
    }
  }
}

template <class Distribution, class T, class... In>
void draw_tile_from(const std::uint32_t* words, std::int64_t count, Distribution distribution, T* out,
                    const In*... in) {
  TENSORLAB_SIMD_LOOP
  for (std::int64_t i = 0; i < count; ++i) out[i] = distribution(words + i * Distribution::words, in[i]...);
}

template <class T>
void draw_tile_from(const std::uint32_t* words, std::int64_t count, NormalDistribution<T> normal, T* out) {
  constexpr int step = NormalDistribution<T>::words;
  std::array<T, draw_tile> angular;
  TENSORLAB_SIMD_LOOP
  for (std::int64_t i = 0; i < count; ++i) {
    out[i] = unit_interval<T>(words + i * step);
    angular[i] = unit_interval<T>(words + i * step + step / 2);
  }
  for_each_vector<T>(count, [&](std::int64_t i, auto extent) {
    store(out + i, normal.from_uniforms(load(out + i, extent), load(angular.data() + i, extent)), extent);
  });
}

struct DrawKernel {
  template <class T, class Distribution, class... In>
  static void run(Context& /*context*/, const std::uint64_t* key, std::int64_t count, const Distribution& distribution,
                  T* out, const In*... in) {
    constexpr std::int64_t tile_words = draw_tile * Distribution::words;
    parallel_for(ceil_div(count, draw_tile), 4 * tile_words, [&](std::int64_t begin, std::int64_t end) {
      std::array<std::uint32_t, tile_words> words;
      for (std::int64_t tile = begin; tile < end; ++tile) {
        const std::int64_t first = tile * draw_tile;
        const std::int64_t size = std::min(draw_tile, count - first);
        random_words(key, tile * tile_words / 4, ceil_div(size * Distribution::words, 4), words.data());
        draw_tile_from(words.data(), size, distribution, out + first, (in + first)...);
      }
    });
  }
};

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Generator, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* key, std::uint64_t draws) {
    auto& generators = detail::Generators::instance();
    const std::scoped_lock lock(generators.mutex);
    key[0] = generators.cpu.seed;
    key[1] = generators.cpu.draws;
    generators.cpu.draws += draws;
  }

  template <class T>
  static void run(CpuContext& /*context*/, RngState state) {
    auto& generators = detail::Generators::instance();
    const std::scoped_lock lock(generators.mutex);
    generators.cpu = state;
  }

  template <class T>
  static void run(CpuContext& context, const T* key) {
    run<T>(context, RngState{key[0], key[1]});
  }
};

template <>
struct Kernel<op::Uniform, backend::Cpu> : detail::cpu::DrawKernel {};
template <>
struct Kernel<op::Normal, backend::Cpu> : detail::cpu::DrawKernel {};
template <>
struct Kernel<op::RandomInteger, backend::Cpu> : detail::cpu::DrawKernel {};
template <>
struct Kernel<op::Bernoulli, backend::Cpu> : detail::cpu::DrawKernel {};

}  // namespace tensorlab
