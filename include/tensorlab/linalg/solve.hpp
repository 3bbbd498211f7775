// Systems of linear equations, and the inverse.
#pragma once

#include <tuple>

#include "tensorlab/linalg/kernels/solvers.hpp"
#include "tensorlab/linalg/matrices.hpp"

namespace tensorlab {
namespace linalg {

struct SolveOptions {
  bool left = true;  ///< Solve a x = b, or else x a = b.
};

struct SolveTriangularOptions {
  bool upper = false;          ///< Which triangle of `a` is read.
  bool left = true;            ///< Solve a x = b, or else x a = b.
  bool unitriangular = false;  ///< Take the diagonal as ones.
};

}  // namespace linalg

namespace detail::matrices {

/// The LU factorisation with partial pivoting, outside the graph.
template <class T, class Device>
struct Factorised {
  const char* op;
  Tensor<T, Device> factors, signs;
  Tensor<int, Device> pivots;

  Factorised(const char* name, const Tensor<T, Device>& a, bool must_be_regular) : op(name) {
    check_square(op, a.shape());
    factors = column_major(a, a.shape());
    signs = ones<T, Device>(batch_of(a.shape()));
    pivots = allocate<int, Device>(batch_of(a.shape(), {a.size(-1), 1}));
    launch<op::Lu, T, Device>(op, factors.output(), pivots.output(), signs.data(), must_be_regular);
  }

  [[nodiscard]] Tensor<T, Device> solve(const Tensor<T, Device>& b, bool for_transpose = false) const {
    auto x = column_major(b, broadcast_sides(op, factors.shape(), b.shape()));
    launch<op::Lu, T, Device>(op, for_batch_of(op, x.shape(), factors), for_batch_of(op, x.shape(), pivots), x.output(),
                              for_transpose);
    return x;
  }

  [[nodiscard]] Tensor<T, Device> inverse() const { return solve(eye<T, Device>(factors.size(-1))); }
};

/// The gradient of the matrices of `shape` in a x = b, given that of b before its batch is summed.
template <class T, class Device>
Tensor<T, Device> coefficients_gradient(const Tensor<T, Device>& of_sides, const Tensor<T, Device>& x,
                                        const Shape& shape) {
  if (shape.rank() > 2 || x.dim() == 2) return -sum_to(matmul(of_sides, transposed(x)), shape);
  // One matrix for all sides gets one product, not one for each.
  const Shape rows{x.shape().product(0, x.dim() - 2) * x.size(-1), x.size(-2)};
  return -matmul(transposed(transposed(of_sides).reshape(rows)), transposed(x).reshape(rows));
}

template <class T, class Device>
Tensor<T, Device> solve_left(const Tensor<T, Device>& a, const Tensor<T, Device>& b) {
  const Factorised<T, Device> lu("linalg::solve", a, true);
  auto x = lu.solve(b);
  const auto backward = [lu, for_a = a.requires_grad(), sides = b.shape(),
                         solution = Saved(lu.op, a.requires_grad() ? x : Tensor<T, Device>())](const auto& grad) {
    const auto of_sides = lu.solve(grad, true);
    return std::tuple(for_a ? coefficients_gradient(of_sides, *solution, lu.factors.shape()) : Tensor<T, Device>(),
                      sum_to(of_sides, sides));
  };
  attach_gradient(lu.op, x, backward, a, b);
  return x;
}

template <class T, class Device>
Tensor<T, Device> solve_triangle(const Tensor<T, Device>& a, const Tensor<T, Device>& b, bool upper,
                                 bool unitriangular = false) {
  using Values = Tensor<T, Device>;
  const char* const op = "linalg::solve_triangular";
  Values x = column_major(b, broadcast_sides(op, a.shape(), b.shape()));
  const Values triangle = transposed(packed(transposed(a.detach())));
  launch<op::SolveTriangular, T, Device>(op, for_batch_of(op, x.shape(), triangle), x.output(), upper, unitriangular);
  const auto backward = [upper, unitriangular, for_a = a.requires_grad(), sides = b.shape(), saved = Saved(op, a),
                         solution = Saved(op, a.requires_grad() ? x : Values())](const Values& grad) {
    const Values of_sides = solve_triangle(transposed(*saved), grad, !upper, unitriangular);
    Values of_a;
    if (for_a) {
      of_a = coefficients_gradient(of_sides, *solution, saved->shape());
      of_a = upper ? triu(of_a, unitriangular ? 1 : 0) : tril(of_a, unitriangular ? -1 : 0);
    }
    return std::tuple(of_a, sum_to(of_sides, sides));
  };
  attach_gradient(op, x, backward, a, b);
  return x;
}

}  // namespace detail::matrices

namespace linalg {

/// The x with a x = b, for `a` [..., n, n] and `b` [..., n, k]. Batches broadcast, and each matrix is factorised once.
/// As in PyTorch, `b` holds vectors if it has one axis, or the shape of `a` without its last. A singular matrix throws
/// LinAlgError.
template <class T, class Device, class U, class OtherDevice>
Tensor<T, Device> solve(const Tensor<T, Device>& a, const Tensor<U, OtherDevice>& b, SolveOptions options = {}) {
  using namespace detail::matrices;
  if constexpr (gate<op::Lu, T, Device, Tensor<U, OtherDevice>>()) {
    check_square("linalg::solve", a.shape());
    const auto matrix = options.left ? a : transposed(a);
    const bool has_vectors = has_vector_sides(a.shape(), b.shape());
    check_sides("linalg::solve", a.shape(), b.shape(), options.left && !has_vectors ? -2 : -1);
    if (has_vectors) return solve_left(matrix, b.unsqueeze(-1)).squeeze(-1);
    return options.left ? solve_left(matrix, b) : transposed(solve_left(matrix, transposed(b)));
  }
  return {};
}

/// The same for one triangle of `a`, and `b` [..., n, k]. A zero on the diagonal gives infinities or NaN.
template <class T, class Device, class U, class OtherDevice>
Tensor<T, Device> solve_triangular(const Tensor<T, Device>& a, const Tensor<U, OtherDevice>& b,
                                   SolveTriangularOptions options) {
  using namespace detail::matrices;
  if constexpr (gate<op::SolveTriangular, T, Device, Tensor<U, OtherDevice>>()) {
    check_square("linalg::solve_triangular", a.shape());
    check_matrices("linalg::solve_triangular", b.shape());
    check_sides("linalg::solve_triangular", a.shape(), b.shape(), options.left ? -2 : -1);
    if (options.left) return solve_triangle(a, b, options.upper, options.unitriangular);
    return transposed(solve_triangle(transposed(a), transposed(b), !options.upper, options.unitriangular));
  }
  return {};
}

/// The inverse of `a` [..., n, n]. A singular matrix throws LinAlgError. To multiply by it, `solve` is faster and more
/// accurate.
template <class T, class Device>
Tensor<T, Device> inv(const Tensor<T, Device>& a) {
  using namespace detail::matrices;
  if constexpr (gate<op::Lu, T, Device>()) {
    auto inverse = Factorised<T, Device>("linalg::inv", a, true).inverse();
    const auto backward = [saved = Saved("linalg::inv", inverse)](const Tensor<T, Device>& grad) {
      return -matmul(transposed(*saved), matmul(grad, transposed(*saved)));
    };
    attach_gradient("linalg::inv", inverse, backward, a);
    return inverse;
  }
  return {};
}

}  // namespace linalg
}  // namespace tensorlab
