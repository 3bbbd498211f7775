// Samples of docs/indexing.md. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/ops/scatter.hpp>
#include <tensorlab/ops/subscript.hpp>
#include <tensorlab/tensorlab.hpp>
#include <vector>

namespace indexing_samples {

namespace tl = tensorlab;
using Floats = std::vector<float>;

TEST_CASE("subscripts read and write") {
  // [subscripts]
  using tl::all_, tl::ellipsis, tl::Slice;
  const auto x = tl::arange<float>(6).reshape({2, 3});
  const auto rows = tl::tensor<int>({0, 1});
  const auto columns = tl::tensor<int>({2, -3});

  const auto right = x[{all_, Slice{1, 3}}];  // x[:, 1:3], a view
  const auto picked = x[{rows, columns}];     // x[rows, columns], a copy: 2, 3
  x[{ellipsis, 0}] = -1;                      // x[..., 0] = -1
  x[x > 3] *= 10;                             // x is now -1, 1, 2 and -1, 40, 50
  // [/subscripts]
  CHECK(right.to_vector() == Floats{1, 2, 40, 50});
  CHECK(picked.to_vector() == Floats{2, 3});
  CHECK(x.to_vector() == Floats{-1, 1, 2, -1, 40, 50});
}

TEST_CASE("writes in place have gradients") {
  const auto x = tl::ones({1, 3});
  const auto weight = tl::full({1}, 2).requires_grad_();
  // [in_place]
  const auto out = tl::zeros({1, 4});
  auto loss = tl::zeros({});
  for (int t = 1; t < 4; ++t) {
    out[{tl::all_, t}] = out[{tl::all_, t - 1}] * weight + x[{tl::all_, t - 1}];
    loss += tl::sum(out[{tl::all_, t}]);
  }
  loss.backward();

  const tl::NoGrad no_grad;
  weight -= 0.25 * weight.grad();
  // [/in_place]
  CHECK(loss.item() == 11);
  CHECK(weight.item() == 0.5);
}

TEST_CASE("scatter_reduce pools groups") {
  // [scatter_reduce]
  const auto scores = tl::tensor({1, 5, 2, 8});
  const auto group = tl::tensor<int>({0, 0, 2, 2});
  const auto means = tl::scatter_reduce(tl::zeros({3}), 0, group, scores, tl::ScatterReduction::mean,
                                        {.include_self = false});  // 3, 0, 5
  // [/scatter_reduce]
  CHECK(means.to_vector() == Floats{3, 0, 5});
}

}  // namespace indexing_samples
