// Random numbers on Cpu.
#pragma once

#include <algorithm>
#include <array>
#include <mutex>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/base/shape.hpp"
#include "tensorlab/ops/random/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// xsimd has no widening product.
struct WideProducts {
  using W = Vec<std::uint64_t>;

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

/// Elements that are drawn at a time.
inline constexpr std::int64_t draw_tile = 256;

/// Writes the words of `blocks` Philox blocks, rounded up to whole vectors.
inline void random_words(const std::uint64_t* key, std::int64_t first_block, std::int64_t blocks, std::uint32_t* out) {
  constexpr int width = lanes<std::uint64_t>;
  const RngState state{key[0], key[1]};
  std::array<std::uint64_t, width> ramp;
  for (int lane = 0; lane < width; ++lane) ramp[lane] = first_block + lane;
  for (std::int64_t block = 0; block < blocks; block += width) {
    std::array<Vec<std::uint64_t>, 4> words;
    philox(words, state.seed, state.draws, load(ramp.data()) + Vec<std::uint64_t>(block), WideProducts{});
    std::array<std::array<std::uint64_t, width>, 4> stored;
    unroll<4>([&](auto k) { store(stored[k].data(), words[k]); });
    for (int lane = 0; lane < width; ++lane) {
      unroll<4>([&](auto k) { out[4 * (block + lane) + k] = static_cast<std::uint32_t>(stored[k][lane]); });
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
