// Matrix products by cuBLAS.
#pragma once

#include <cublas_v2.h>

#include <algorithm>

#include "tensorlab/backend/cuda/handles.cuh"
#include "tensorlab/backend/product.hpp"
#include "tensorlab/base/dtype.hpp"
#include "tensorlab/base/tf32.hpp"

namespace tensorlab::detail::gpu {

inline void check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_ALLOC_FAILED) fail<OutOfMemory>(call, ": cuBLAS ran out of device memory");
  if (status != CUBLAS_STATUS_SUCCESS) fail<DeviceError>(call, ": ", cublasGetStatusString(status));
}

struct Cublas {
  using Handle = cublasHandle_t;

  static Handle create() {
    Handle handle = nullptr;
    check(cublasCreate(&handle), "cublasCreate");
    // Split sums of half or bf16 products then stay in float.
    check(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION), "cublasSetMathMode");
    return handle;
  }
};

template <class T>
inline constexpr cudaDataType_t cuda_dtype = std::is_same_v<T, half>    ? CUDA_R_16F
                                             : std::is_same_v<T, bf16>  ? CUDA_R_16BF
                                             : std::is_same_v<T, float> ? CUDA_R_32F
                                                                        : CUDA_R_64F;

template <class T>
cublasComputeType_t compute_type(const Context& context) {
  if (std::is_same_v<T, double>) return CUBLAS_COMPUTE_64F;
  const bool uses_tf32 = std::is_same_v<T, float> && allow_tf32_matmul() && has_tf32(context.properties());
  return uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

inline std::int64_t advised_workspace(const Context& context) {
  return std::int64_t{context.properties().major >= 9 ? 32 : 4} << 20;
}

/// The transpose of a row-major matrix, as column-major cuBLAS wants it described.
struct BlasOperand {
  cublasOperation_t operation;
  std::int64_t leading;

  template <class T>
  BlasOperand(const Matrices<T>& matrices, std::int64_t rows, std::int64_t columns) {
    const bool row_major = matrices.column_stride == 1 && (matrices.row_stride >= columns || rows == 1);
    operation = row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    leading = row_major ? std::max(matrices.row_stride, columns) : std::max(matrices.column_stride, rows);
    // The stride of a single line is never used.
    if (leading > largest_library_size && (row_major ? rows : columns) == 1) leading = row_major ? columns : rows;
  }
};

/// Rows that need not be adjacent. They may be float where the operands are half or bf16.
template <class T>
struct ProductTarget {
  T* data;
  std::int64_t row_stride;
  std::int64_t batch_stride;
  bool accumulate = false;
};

/// This thread's cuBLAS handle, set up for any number of products on the context's stream.
class Blas {
 public:
  // The workspace is ours, so that cuBLAS allocates nothing itself, in a captured graph least of all.
  explicit Blas(Context& context)
      : stream_(context.stream()),
        context_(context),
        handle_(thread_handle<Cublas>(context)),
        workspace_(context.scratch<std::byte>(advised_workspace(context))) {
    TENSORLAB_CUDA_CALL(cublasSetStream, handle_, stream_);
    TENSORLAB_CUDA_CALL(cublasSetWorkspace, handle_, workspace_.data(), advised_workspace(context));
  }

  template <class T>
  void multiply(const Product<T>& product) const {
    multiply_into(product.out, product);
  }

  /// Into `out` in place of `product.out`.
  template <class Out, class T>
  void multiply_into(Out* out, const Product<T>& product) const {
    const std::int64_t size = product.rows * product.columns;
    if (product.batch * size == 0) return;
    if (product.depth == 0) {
      return TENSORLAB_CUDA_CALL(cudaMemsetAsync, out, 0, product.batch * size * sizeof(Out), stream_);
    }
    multiply(ProductTarget<Out>{out, product.columns, size}, product);
  }

  /// Into `target` in place of `product.out`. No size may be 0.
  template <class Out, class T>
  void multiply(const ProductTarget<Out>& target, const Product<T>& product) const {
    const auto& [unused, left, right, rows, columns, depth, batch] = product;
    const BlasOperand a(left, rows, depth);
    const BlasOperand b(right, depth, columns);
    const std::int64_t out_stride = rows == 1 && target.row_stride > largest_library_size ? columns : target.row_stride;
    if (const auto size = size_to_split(product, a, b, out_stride)) return multiply_halves(target, product, size);

    const cublasComputeType_t compute = compute_type<T>(context_);
    const Precise<T> one = 1;
    const Precise<T> kept = target.accumulate ? 1 : 0;
    constexpr cudaDataType_t dtype = cuda_dtype<T>;
    if (batch == 1) {
      TENSORLAB_CUDA_CALL(cublasGemmEx, handle_, b.operation, a.operation, columns, rows, depth, &one, right.data,
                          dtype, b.leading, left.data, dtype, a.leading, &kept, target.data, cuda_dtype<Out>,
                          out_stride, compute, CUBLAS_GEMM_DEFAULT);
    } else {
      TENSORLAB_CUDA_CALL(cublasGemmStridedBatchedEx, handle_, b.operation, a.operation, columns, rows, depth, &one,
                          right.data, dtype, b.leading, right.batch_stride, left.data, dtype, a.leading,
                          left.batch_stride, &kept, target.data, cuda_dtype<Out>, out_stride, target.batch_stride,
                          batch, compute, CUBLAS_GEMM_DEFAULT);
    }
  }

  /// For matrices that are not evenly spaced. `pointers` is on the device, and has the addresses of all left operands,
  /// then of all right ones, and then of all targets, each a multiple of 16. Sizes and strides must be below 2^31.
  template <class Out, class T>
  void multiply_each(const ProductTarget<Out>& target, const Product<T>& product, void* const* pointers) const {
    const auto& [unused, left, right, rows, columns, depth, batch] = product;
    const BlasOperand a(left, rows, depth);
    const BlasOperand b(right, depth, columns);
    const Precise<T> one = 1;
    const Precise<T> kept = target.accumulate ? 1 : 0;
    TENSORLAB_CUDA_CALL(cublasGemmBatchedEx, handle_, b.operation, a.operation, columns, rows, depth, &one,
                        pointers + batch, cuda_dtype<T>, b.leading, pointers, cuda_dtype<T>, a.leading, &kept,
                        pointers + 2 * batch, cuda_dtype<Out>, target.row_stride, batch, compute_type<T>(context_),
                        CUBLAS_GEMM_DEFAULT);
  }

 private:
  template <class T>
  using Size = std::int64_t Product<T>::*;

  /// Null if cuBLAS takes the product whole. A stride that is too long goes away once it spans a single line.
  template <class T>
  static Size<T> size_to_split(const Product<T>& product, const BlasOperand& left, const BlasOperand& right,
                               std::int64_t out_stride) {
    using P = Product<T>;
    for (const Size<T> size : {&P::batch, &P::rows, &P::columns, &P::depth}) {
      if (product.*size > largest_library_size) return size;
    }
    if (out_stride > largest_library_size) return &P::rows;
    if (left.leading > largest_library_size) return left.operation == CUBLAS_OP_N ? &P::rows : &P::depth;
    if (right.leading > largest_library_size) return right.operation == CUBLAS_OP_N ? &P::depth : &P::columns;
    return nullptr;
  }

  template <class Out, class T>
  void multiply_halves(ProductTarget<Out> target, Product<T> product, Size<T> size) const {
    using P = Product<T>;
    constexpr std::int64_t alignment = 64;  // tensor cores need aligned operands
    const std::int64_t whole = product.*size;
    const std::int64_t first = whole / 2 - (whole / 2 > alignment ? whole / 2 % alignment : 0);
    product.*size = first;
    multiply(target, product);

    const auto skipped = [&](Size<T> along) { return along == size ? first : 0; };
    product.*size = whole - first;
    product.left = product.left.from(skipped(&P::rows), skipped(&P::depth), skipped(&P::batch));
    product.right = product.right.from(skipped(&P::depth), skipped(&P::columns), skipped(&P::batch));
    target.data +=
        skipped(&P::batch) * target.batch_stride + skipped(&P::rows) * target.row_stride + skipped(&P::columns);
    target.accumulate = target.accumulate || size == &P::depth;
    multiply(target, product);
  }

  cudaStream_t stream_;
  const Context& context_;
  cublasHandle_t handle_;
  Scratch<std::byte> workspace_;
};

template <class T>
void gemm(Context& context, const Product<T>& product) {
  Blas(context).multiply(product);
}

}  // namespace tensorlab::detail::gpu
