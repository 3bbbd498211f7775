// The tag of the matrix product.
#pragma once

#include "tensorlab/backend/product.hpp"

namespace tensorlab {
namespace op {
/// run(Product<T>)
struct Matmul {};
}  // namespace op

namespace detail {

struct MatmulKernel {
  template <class T, class Context>
  static void run(Context& context, const Product<T>& product) {
    gemm(context, product);
  }
};

}  // namespace detail
}  // namespace tensorlab
