// tensorlab-bench-kernels: single ops on Cpu, each beside a yardstick. benchmarks/report.py turns them into ratios.
#include <benchmark/benchmark.h>
#include <cblas.h>

#include <array>
#include <cstdint>
#include <string>
#include <tensorlab/backend/cpu/simd.hpp>
#include <tensorlab/tensorlab.hpp>

#include "int8.hpp"

namespace tl = tensorlab;

namespace {

using Tensor = tl::Tensor<float, tl::Cpu>;

/// `prepare()` makes the operands, untimed, and returns the step. `work` is its FLOPs, or the bytes that it must move.
template <class Prepare>
void add(const std::string& name, double work, Prepare prepare) {
  const auto run = [=](benchmark::State& state) {
    const auto step = prepare();
    step();
    for ([[maybe_unused]] const auto iteration : state) step();
    state.counters["work"] = work;
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime();
}

struct Product {
  const char* name;
  int rows;
  int columns;
  int depth;
  bool left_transposed = false;
  bool right_transposed = false;
};

constexpr std::array products{Product{"large", 2048, 2048, 2048},
                              Product{"right transposed", 1024, 1024, 1024, false, true},
                              Product{"left transposed", 1024, 1024, 1024, true, false},
                              Product{"few rows", 16, 2048, 2048},
                              Product{"few rows, right transposed", 16, 2048, 2048, false, true},
                              Product{"one row, right transposed", 1, 2048, 2048, false, true},
                              Product{"few columns", 8192, 32, 1024},
                              Product{"shallow", 2048, 2048, 32},
                              Product{"deep, left transposed", 128, 128, 32768, true, false}};

Tensor matrix(int rows, int columns, bool transposed) {
  return transposed ? tl::randn({columns, rows}).transpose(0, 1) : tl::randn({rows, columns});
}

void add_product(const Product& p) {
  const std::string name = tl::detail::message("gemm/", p.rows, " x ", p.columns, " x ", p.depth, ", ", p.name);
  const double flops = 2.0 * p.rows * p.columns * p.depth;
  const auto left = [=] { return matrix(p.rows, p.depth, p.left_transposed); };
  const auto right = [=] { return matrix(p.depth, p.columns, p.right_transposed); };
  add(name + "/tensorlab", flops, [=] { return [a = left(), b = right()] { (void)tl::matmul(a, b); }; });
  add(name + "/peer", flops, [=] {
    return [p, a = left(), b = right(), out = tl::zeros({p.rows, p.columns})] {
      const int left_stride = p.left_transposed ? p.rows : p.depth;
      const int right_stride = p.right_transposed ? p.depth : p.columns;
      const auto right_form = p.right_transposed ? CblasTrans : CblasNoTrans;
      if (p.rows == 1 && p.right_transposed) {
        return cblas_sgemv(CblasRowMajor, CblasNoTrans, p.columns, p.depth, 1, b.data(), right_stride, a.data(), 1, 0,
                           out.data(), 1);
      }
      cblas_sgemm(CblasRowMajor, p.left_transposed ? CblasTrans : CblasNoTrans, right_form, p.rows, p.columns, p.depth,
                  1, a.data(), left_stride, b.data(), right_stride, 0, out.data(), p.columns);
    };
  });
}

constexpr std::int64_t side = 8192;  // a square of floats is 268 MB, far more than any cache
constexpr std::int64_t count = side * side;

// The yardsticks of bandwidth: bare loops that move the same bytes as the op.
void bare_read(const Tensor& a, const Tensor& /*b*/, const Tensor& out) {
  const float* const in = a.data();
  std::array<float, 64> sums{};
  float* const sum = sums.data();
#pragma omp parallel for reduction(+ : sum[ : 64])
  for (std::int64_t i = 0; i < count; i += 64) {
#pragma omp simd
    for (int lane = 0; lane < 64; ++lane) sum[lane] += in[i + lane];
  }
  std::ranges::copy(sums, out.data());
}

template <int Operands>
void bare_map(const Tensor& a, const Tensor& b, const Tensor& out) {
  const float *const first = a.data(), *const second = b.data();
  float* const to = out.data();
#pragma omp parallel for simd
  for (std::int64_t i = 0; i < count; ++i) to[i] = first[i] + (Operands == 2 ? second[i] : 1);
}

template <class Op>
void add_sweep(const std::string& name, int arrays, Op op) {
  const double bytes = 4.0 * count * arrays;
  const auto square = [] { return tl::rand({side, side}); };
  const auto bare = std::array{bare_read, bare_map<1>, bare_map<2>}[arrays - 1];
  add("memory/" + name + "/tensorlab", bytes, [=] { return [op, a = square(), b = square()] { (void)op(a, b); }; });
  add("memory/" + name + "/peer", bytes,
      [=] { return [bare, a = square(), b = square(), out = square()] { bare(a, b, out); }; });
}

/// Multiply-adds that wait for nothing, on every thread.
void add_peak() {
  namespace cpu = tl::detail::cpu;
  constexpr int chains = 12, rounds = 1 << 20;
  const auto spin = [] {
#pragma omp parallel
    {
      float seed = 0.5F;
      benchmark::DoNotOptimize(seed);
      const cpu::Vec<float> factor(seed);
      std::array<cpu::Vec<float>, chains> sums;
      cpu::unroll<chains>([&](auto i) { sums[i] = factor + static_cast<float>(i); });
      for (int round = 0; round < rounds; ++round)
        cpu::unroll<chains>([&](auto i) { sums[i] = xsimd::fma(sums[i], factor, factor); });
      cpu::Vec<float> total = factor;
      cpu::unroll<chains>([&](auto i) { total += sums[i]; });
      benchmark::DoNotOptimize(cpu::sum_lanes<float>(total));
    }
  };
  add("peak/fma/tensorlab", 2.0 * cpu::lanes<float> * chains * rounds * tl::get_num_threads(), [=] { return spin; });
}

template <class Op>
void add_tiny(const std::string& name, Op op) {
  add("overhead/" + name + "/tensorlab", 1,
      [=] { return [op, a = tl::ones({2, 3})] { benchmark::DoNotOptimize(op(a)); }; });
}

}  // namespace

int main(int argc, char** argv) try {
  add_peak();
  bench::add_int8_benchmarks();
  for (const Product& product : products) add_product(product);
  add_sweep("a + b", 3, [](const Tensor& a, const Tensor& b) { return a + b; });
  add_sweep("a + row", 2, [](const Tensor& a, const Tensor& b) { return a + b.select(0, 0); });
  add_sweep("relu(a)", 2, [](const Tensor& a, const Tensor&) { return tl::relu(a); });
  add_sweep("exp(a)", 2, [](const Tensor& a, const Tensor&) { return tl::exp(a); });
  add_sweep("sum(a)", 1, [](const Tensor& a, const Tensor&) { return tl::sum(a); });
  add_sweep("sum(a, 0)", 1, [](const Tensor& a, const Tensor&) { return tl::sum(a, 0); });
  add_sweep("sum(a, 1)", 1, [](const Tensor& a, const Tensor&) { return tl::sum(a, 1); });
  add_sweep("amax(a, 1)", 1, [](const Tensor& a, const Tensor&) { return tl::amax(a, 1); });
  add_tiny("a + a", [](const Tensor& a) { return a + a; });
  add_tiny("relu(a)", [](const Tensor& a) { return tl::relu(a); });
  add_tiny("sum(a)", [](const Tensor& a) { return tl::sum(a); });
  add_tiny("a.transpose(0, 1)", [](const Tensor& a) { return a.transpose(0, 1); });
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tensorlab-bench-kernels: %s\n", error.what());
  return 1;
}
