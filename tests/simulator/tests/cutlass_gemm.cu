// Runs NVIDIA's own tensor-core kernels, which are known to be right on GPUs. They give the right product here only if
// the simulator has the true layouts of mma.sync and ldmatrix, and the true rules of cp.async. check-cutlass builds it.
#include <cutlass/gemm/device/gemm.h>

#include "check.cuh"

#define main tutorial_main
#include <sgemm_sm80.cu>
#undef main

namespace {

using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

/// `multiply(a, b, c)` must give c = a b, where c is stored by columns. All sums are exact, even in half.
template <class In, class Out, class LayoutA, class LayoutB, class Multiply>
void check_product(const char* name, int m, int n, int k, const Multiply& multiply) {
  const auto a = random_values<float>(m * k, -2, 2), b = random_values<float>(k * n, -2, 2);
  const Buffer<In> on_a(std::vector<In>(a.begin(), a.end())), on_b(std::vector<In>(b.begin(), b.end()));
  const Buffer<Out> on_c(std::vector<Out>(m * n, Out(0)));
  multiply(on_a.get(), on_b.get(), on_c.get());
  const std::vector<Out> c = on_c.read();
  const auto in_a = LayoutA::packed({m, k});
  const auto in_b = LayoutB::packed({k, n});
  int wrong = 0;
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int j = 0; j < k; ++j) sum += a[in_a({i % m, j})] * b[in_b({j, i / m})];
    wrong += float(c[i]) != sum;
  }
  std::printf("%s: %d of %d elements are wrong\n", name, wrong, m * n);
  CHECK(wrong == 0);
}

/// The sizes are no multiples of the tiles, so that copies are filled with zeros.
template <class In, class LayoutA, class LayoutB, int Depth>
void check_cutlass(const char* name) {
  using cutlass::gemm::GemmShape;
  using Gemm = cutlass::gemm::device::Gemm<In, LayoutA, In, LayoutB, float, Columns, float,
                                           cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80, GemmShape<64, 64, 32>,
                                           GemmShape<32, 32, 32>, GemmShape<16, 8, Depth>>;
  constexpr int m = 136, n = 72, k = 200;
  check_product<In, float, LayoutA, LayoutB>(name, m, n, k, [](In* a, In* b, float* c) {
    const typename Gemm::Arguments arguments{
        {m, n, k}, {a, LayoutA::packed({m, k})}, {b, LayoutB::packed({k, n})}, {c, m}, {c, m}, {1, 0}};
    CHECK(Gemm()(arguments) == cutlass::Status::kSuccess);
  });
}

}  // namespace

int main() {
  using Half = cutlass::half_t;
  using Bf16 = cutlass::bfloat16_t;
  check_cutlass<Half, Rows, Columns, 16>("CUTLASS, half");
  check_cutlass<Bf16, Columns, Rows, 16>("CUTLASS, bf16, with transposing loads");
  check_cutlass<Half, Rows, Rows, 8>("CUTLASS, half, m16n8k8");
  constexpr int m = 256, n = 128, k = 320;
  check_product<Half, Half, Rows, Columns>("CuTe's sgemm_sm80, half", m, n, k, [](Half* a, Half* b, Half* c) {
    gemm('T', 'N', m, n, k, Half(1), a, k, b, k, Half(0), c, m);
  });
  return finish();
}
