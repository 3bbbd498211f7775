#include <tensorlab/linalg.hpp>
#include <tensorlab/ops/closeness.hpp>

#include "support/reference.hpp"

namespace linalg_test {

namespace linalg = tl::linalg;
using test::Tensor;
using test::Values;

template <class T>
Tensor<T> regular(const Tensor<T>& a) {
  return a / 4 + 4 * tl::flip(tl::eye<T>(a.size(-2), a.size(-1)), 0);
}

template <class T>
Tensor<T> symmetric(const Tensor<T>& a) {
  return a + a.transpose(-2, -1);
}

template <class T>
Tensor<T> shifted(const Tensor<T>& a) {
  return a + 4 * tl::eye<T>(a.size(-1));
}

template <class T>
Tensor<T> qr_of(test::reference::Case<T>& c) {
  const auto [q, r] = linalg::qr(regular(c[0]), {c.template get<linalg::QrMode>("mode")});
  return c.get("part") == 0 ? q : r;
}

template <class T>
Tensor<T> svd_of(test::reference::Case<T>& c) {
  const auto [u, s, vh] = linalg::svd(c[0], {.full_matrices = c.get("full") != 0});
  return tl::square(std::array{u, s, vh}[c.get("part")]);
}

template <class T>
Tensor<T> polar_of(const Tensor<T>& a) {
  const auto [u, s, vh] = linalg::svd(a, {.full_matrices = false});
  return tl::matmul(u, vh);
}

template <class T>
Tensor<T> eigh_of(test::reference::Case<T>& c) {
  const auto [values, vectors] = linalg::eigh(symmetric(c[0]));
  return tl::square(c.get("part") == 0 ? values : vectors);
}

TEST_CASE("linear algebra agrees with PyTorch") {
  test::for_each_dtype<tl::op::Lu>([&]<class T>() {
    CHECK_AS_PYTORCH("solve", linalg::solve(regular(c[0]), c[1], {.left = c.get("left") != 0}));
    CHECK_AS_PYTORCH("solve_triangular",
                     linalg::solve_triangular(shifted(c[0] / 4), c[1],
                                              {c.get("upper") != 0, c.get("left") != 0, c.get("unit") != 0}));
    CHECK_AS_PYTORCH("inv", linalg::inv(regular(c[0])));
    CHECK_AS_PYTORCH("det", linalg::det(regular(c[0])));
    CHECK_AS_PYTORCH("logabsdet", linalg::slogdet(regular(c[0])).logabsdet);
    CHECK_AS_PYTORCH("det_sign", linalg::slogdet(c[0]).sign);
    CHECK_AS_PYTORCH("cholesky", linalg::cholesky(shifted(symmetric(c[0]) / 8), {.upper = c.get("upper") != 0}));
    CHECK_AS_PYTORCH("qr", qr_of(c));
    CHECK_AS_PYTORCH("svd", svd_of(c));
    CHECK_AS_PYTORCH("polar", polar_of(c[0]));
    CHECK_AS_PYTORCH("svdvals", linalg::svdvals(c[0]));
    CHECK_AS_PYTORCH("eigh", eigh_of(c));
    CHECK_AS_PYTORCH("eigvalsh", linalg::eigvalsh(c[0], {.upper = c.get("upper") != 0}));
    CHECK_AS_PYTORCH("pinv", linalg::pinv(regular(c[0])));
    CHECK_AS_PYTORCH("singular_pinv", linalg::pinv(c[0]));
    CHECK_AS_PYTORCH("lstsq", linalg::lstsq(regular(c[0]), c[1]).solution);
    CHECK_AS_PYTORCH("matrix_rank", linalg::matrix_rank(c[0]));
    CHECK_AS_PYTORCH("matrix_norm", linalg::matrix_norm(c[0], c.list("order")[0]));
    CHECK_AS_PYTORCH("frobenius_norm", linalg::matrix_norm(c[0]));
    CHECK_AS_PYTORCH("nuclear_norm", linalg::matrix_norm(c[0], "nuc"));
  });
}

TEST_CASE("the factors give the matrix back, for a batch that threads share and for one large matrix") {
  for (const tl::Shape& shape : {tl::Shape{200, 7, 7}, {260, 260}}) {
    const auto a = test::smooth_sample(shape, 1);
    const auto flipped = [](const Tensor<double>& x) { return x.transpose(-2, -1); };
    const auto gives = [](const auto& found, const auto& expected) { return tl::allclose(found, expected, {0, 1e-9}); };
    const auto definite = shifted(tl::matmul(a, flipped(a)));
    const int threads = tl::get_num_threads();
    CHECK(gives(tl::matmul(definite, linalg::solve(definite, a)), a));
    const auto lower = linalg::cholesky(definite);
    CHECK(gives(tl::matmul(lower, flipped(lower)), definite));
    const auto [q, r] = linalg::qr(a);
    CHECK(gives(tl::matmul(q, r), a));
    CHECK(gives(linalg::qr(a, {linalg::QrMode::r}).r, r));
    const auto [u, s, vh] = linalg::svd(a);
    CHECK(gives(tl::matmul(u * s.unsqueeze(-2), vh), a));
    CHECK(gives(linalg::svdvals(a), s));
    const auto [values, vectors] = linalg::eigh(definite);
    CHECK(gives(tl::matmul(vectors * values.unsqueeze(-2), flipped(vectors)), definite));
    CHECK(gives(linalg::eigvalsh(definite), values));
    CHECK(tl::get_num_threads() == threads);
  }
}

TEST_CASE("the gradient of a determinant is the cofactors, whatever the rank") {
  const auto a = test::make<double>({1, 2, 2, 4, 0, 0, 0, 0, 0, 1, 3, 5, 0, 2, 0, 0}, {4, 2, 2}).requires_grad_();
  const auto det = linalg::det(a);
  CHECK_CLOSE(det, {0, 0, -3, 0});
  tl::sum(det).backward();
  CHECK_CLOSE(a.grad(), {4, -2, -2, 1, 0, 0, 0, 0, 5, -3, -1, 0, 0, 0, -2, 0});
  CHECK(linalg::slogdet(a).logabsdet.at({0}) == -INFINITY);
}

TEST_CASE("equal values spoil no gradient that does not depend on their vectors") {
  const auto a = tl::diag(test::make<double>({1, 1, 3}, {3})).requires_grad_();
  linalg::eigh(a).eigenvectors.select(1, 2).select(0, 2).backward();
  linalg::svd(a).u.select(1, 0).select(0, 2).backward();
  tl::sum(linalg::svdvals(a)).backward();
  CHECK_CLOSE(a.grad(), {1, 0, 0, 0, 1, 0, 0, 0, 1});
}

TEST_CASE("only the vectors that a full svd shares with a reduced one have gradients") {
  test::check_gradient([](const test::Inputs& in) { return tl::square(linalg::svd(in[0]).u.slice(1, 0, 2)); },
                       {test::smooth_sample({4, 2}, 1)});
}

TEST_CASE("a bad matrix is named by its place in the batch") {
  const auto error = test::error_of<linalg::LinAlgError>;
  const auto a = tl::broadcast_to(tl::eye<double>(3), {2, 3, 3, 3}).clone();
  const auto corner = a.select(0, 1).slice(0, 1).select(1, 1).select(1, 1);
  corner.fill_(0);
  CHECK(error([&] { (void)linalg::inv(a); }) == "linalg::inv: matrix [1, 1] of the batch is singular");
  CHECK(error([&] { (void)linalg::solve(a.select(0, 1).select(0, 2), a); }) == "linalg::solve: the matrix is singular");
  const std::string indefinite =
      "linalg::cholesky: matrix [1, 1] of the batch is not positive definite: its leading minor of order 2 is not "
      "positive";
  CHECK(error([&] { (void)linalg::cholesky(a); }) == indefinite);
  CHECK(!tl::all(tl::isfinite(linalg::solve_triangular(a, a + 1, {.upper = true}))).item());

  corner.fill_(test::not_a_number);
  CHECK(error([&] { (void)linalg::cholesky(a); }) == indefinite);
  CHECK(error([&] { (void)linalg::svd(a); }) == "linalg::svd: matrix [1, 1] of the batch holds NaN or infinity");
  CHECK_CLOSE(linalg::det(a), {1, 1, 1, 1, test::not_a_number, test::not_a_number});
  for (const auto& result : {linalg::inv(a), linalg::qr(a).r}) {
    CHECK_CLOSE(tl::any(tl::isnan(result), {2, 3}), {0, 0, 0, 0, 1, 1});
  }
  corner.fill_(INFINITY);
  CHECK(error([&] { (void)linalg::eigh(a); }) == "linalg::eigh: matrix [1, 1] of the batch holds NaN or infinity");

  const auto half_known = test::make<double>({4, test::not_a_number, 0, 9}, {2, 2});
  CHECK_CLOSE(linalg::cholesky(half_known), {2, 0, 0, 3});
  CHECK_CLOSE(linalg::eigvalsh(half_known), {4, 9});
}

TEST_CASE("bad shapes and arguments of linear algebra are named") {
  const auto x = test::sample<double>({3, 2}, 1), square = tl::eye<double>(2);
  CHECK_ERROR(linalg::det(x), "linalg::det: [3, 2] is not a square matrix or a batch of them");
  CHECK_ERROR(linalg::svd(x.flatten()), "linalg::svd: [6] is not a matrix or a batch of them");
  CHECK_ERROR(linalg::solve(square, x),
              "linalg::solve: the matrices [2, 2] and the right-hand sides [3, 2] do not fit");
  CHECK_ERROR(linalg::solve(square, x.slice(1, 0, 1), {.left = false}),
              "linalg::solve: the matrices [2, 2] and the right-hand sides [3, 1] do not fit");
  CHECK_ERROR(linalg::matrix_norm(x, 3),
              "linalg::matrix_norm: the order 3 is none of 1, 2, INFINITY and their negatives");
  CHECK_ERROR(tl::sum(linalg::qr(x.requires_grad_(), {linalg::QrMode::complete}).q).backward(),
              "linalg::qr: QrMode::complete has no gradient for a matrix with more rows than columns");
  static_assert(!tl::supports<tl::op::Svd, float, tl::Cuda<0>>);
  CHECK(linalg::svd(tl::empty<float, tl::Meta<tl::Cpu>>({5, 4, 3})).u.shape() == tl::Shape{5, 4, 4});
}

TEST_CASE("the manual's Gaussian process") {
  const auto x = tl::linspace<double>(0, 1, 8), y = tl::sin(3 * x);
  // [likelihood]
  const auto scale = tl::full<double>({}, 0.5).requires_grad_();
  const auto kernel = tl::exp(-tl::square((x.unsqueeze(1) - x) / scale)) + 0.01 * tl::eye<double>(8);
  const auto lower = tl::linalg::cholesky(kernel);
  const auto whitened = tl::linalg::solve_triangular(lower, y.unsqueeze(1), {.upper = false});
  const auto loss = tl::sum(tl::square(whitened)) / 2 + tl::sum(tl::log(tl::diagonal(lower)));
  loss.backward();
  // [/likelihood]
  const Values gradient = test::doubles(scale.grad());
  scale.zero_grad();
  const auto again = tl::exp(-tl::square((x.unsqueeze(1) - x) / scale)) + 0.01 * tl::eye<double>(8);
  const auto by_lu = (tl::sum(y * linalg::solve(again, y)) + linalg::slogdet(again).logabsdet) / 2;
  by_lu.backward();
  CHECK_CLOSE(loss, test::doubles(by_lu));
  CHECK_CLOSE(scale.grad(), gradient);
}

}  // namespace linalg_test
