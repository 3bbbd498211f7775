// A matrix product that adds a bias as it writes its result, by cuBLASLt.
//
// The other epilogues are not used. Its GELU is the tanh form, and its ReLU is not documented to keep NaN, as ours
// must.
#pragma once

#include <cublasLt.h>

#include <array>
#include <bit>
#include <optional>

#include "tensorlab/backend/cuda/gemm.cuh"
#include "tensorlab/backend/cuda/plan_cache.cuh"

namespace tensorlab::detail::gpu {

/// Descriptors for the transposed product, since cuBLASLt is column-major. They live on the stack.
class BiasProduct {
 public:
  template <class T>
  BiasProduct(const Product<T>& product, const T* bias, cublasComputeType_t compute) {
    const BlasOperand a(product.right, product.depth, product.columns), b(product.left, product.rows, product.depth);
    const auto describe = [](cublasLtMatrixLayout_t layout, const BlasOperand& operand, std::int64_t rows,
                             std::int64_t columns) {
      if (operand.operation != CUBLAS_OP_N) std::swap(rows, columns);
      TENSORLAB_CUDA_CALL(cublasLtMatrixLayoutInit, layout, cuda_dtype<T>, rows, columns, operand.leading);
    };
    describe(&a_, a, product.columns, product.depth);
    describe(&b_, b, product.depth, product.rows);
    TENSORLAB_CUDA_CALL(cublasLtMatrixLayoutInit, &out_, cuda_dtype<T>, product.columns, product.rows, product.columns);
    TENSORLAB_CUDA_CALL(cublasLtMatmulDescInit, &operation_, compute, cuda_dtype<Precise<T>>);
    const auto set = [this](cublasLtMatmulDescAttributes_t attribute, auto value) {
      TENSORLAB_CUDA_CALL(cublasLtMatmulDescSetAttribute, &operation_, attribute, &value, sizeof(value));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, a.operation);
    set(CUBLASLT_MATMUL_DESC_TRANSB, b.operation);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
  }

  /// Empty if cuBLASLt has none. `alignment` is that of all operands, in bytes.
  std::optional<cublasLtMatmulAlgo_t> choose(cublasLtHandle_t handle, std::uint32_t alignment,
                                             std::uint64_t workspace) {
    cublasLtMatmulPreferenceOpaque_t preference;
    TENSORLAB_CUDA_CALL(cublasLtMatmulPreferenceInit, &preference);
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      TENSORLAB_CUDA_CALL(cublasLtMatmulPreferenceSetAttribute, &preference, attribute, &value, sizeof(value));
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace);
    // Split sums then stay in float, and have a fixed order.
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, std::uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      set(operand, alignment);
    }
    cublasLtMatmulHeuristicResult_t best{};
    int count = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle, &operation_, &a_, &b_, &out_, &out_, &preference, 1, &best, &count);
    return status == CUBLAS_STATUS_SUCCESS && count > 0 ? std::optional(best.algo) : std::nullopt;
  }

  template <class T>
  void run(cublasLtHandle_t handle, const Product<T>& product, const cublasLtMatmulAlgo_t& algorithm, void* workspace,
           std::size_t workspace_bytes, cudaStream_t stream) {
    const Precise<T> one = 1, zero = 0;
    TENSORLAB_CUDA_CALL(cublasLtMatmul, handle, &operation_, &one, product.right.data, &a_, product.left.data, &b_,
                        &zero, product.out, &out_, product.out, &out_, &algorithm, workspace, workspace_bytes, stream);
  }

 private:
  cublasLtMatmulDescOpaque_t operation_;
  cublasLtMatrixLayoutOpaque_t a_, b_, out_;
};

/// product.out = left right + bias [columns], for contiguous operands. Returns false, and does nothing, if cuBLASLt
/// cannot. Its epilogues need 16-byte alignment to be fast, so it is not asked otherwise.
template <class T>
bool gemm_with_bias(Context& context, const Product<T>& product, const T* bias) {
  const auto& [out, left, right, rows, columns, depth, batch] = product;
  const auto address = [](const T* data) { return reinterpret_cast<std::uintptr_t>(data); };
  const std::uintptr_t bits = address(out) | address(left.data) | address(right.data) | address(bias) | 256U;
  if (rows < tuning.epilogue_rows || std::min({rows, columns, depth}) == 0 ||
      std::max({rows, columns, depth}) > largest_library_size || (bits | (columns | depth) * sizeof(T)) % 16 != 0) {
    return false;
  }
  // A cuBLAS handle is also one of cuBLASLt.
  const auto handle = reinterpret_cast<cublasLtHandle_t>(thread_handle<Cublas>(context));
  const cublasComputeType_t compute = compute_type<T>(context);
  const std::int64_t workspace_bytes = advised_workspace(context);
  const std::uint32_t alignment = 1U << std::countr_zero(bits);
  BiasProduct described(product, bias, compute);
  auto& cache = PlanCache<std::array<std::int64_t, 7>, std::optional<cublasLtMatmulAlgo_t>>::instance();
  const auto algorithm = cache.find_or_add({context.card(), cuda_dtype<T>, compute, alignment, rows, columns, depth},
                                           [&] { return described.choose(handle, alignment, workspace_bytes); });
  if (!algorithm) return false;
  described.run(handle, product, *algorithm, context.scratch<std::byte>(workspace_bytes).data(), workspace_bytes,
                context.stream());
  return true;
}

}  // namespace tensorlab::detail::gpu
