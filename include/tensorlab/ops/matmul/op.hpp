// The tag of the matrix product.
#pragma once

#include "tensorlab/backend/product.hpp"
#include "tensorlab/base/built_in_ops.hpp"

namespace tensorlab {
namespace op {
struct Matmul {
  static constexpr auto numbers = detail::Numbers::floating;
};
}  // namespace op

namespace detail {

struct MatmulKernel {
  template <class T, class Context>
  static void run(Context& context, const Product<T>& product) {
    gemm(context, product);
  }
};

template <class T>
struct KernelCalls<op::Matmul, T> : Calls<void(Product<T>)> {};

}  // namespace detail
}  // namespace tensorlab
