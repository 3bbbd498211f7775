#include <tensorlab/ops/axes.hpp>
#include <tensorlab/ops/cat.hpp>
#include <tensorlab/ops/diagonal.hpp>
#include <tensorlab/ops/matmul.hpp>
#include <tensorlab/ops/sliding_windows.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace diagonals_test {

using test::Device;

template <class T>
test::Tensor<T> grids_of(test::reference::Case<T>& c) {
  const auto [a, b, third] = tl::meshgrid({c[0], c[1], c[2]}, {c.template get<tl::MeshIndexing>("xy")});
  return tl::stack({a, b, third});
}

TEST_CASE("diagonals, windows and the other views agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("diagonal", tl::diagonal(c[0], c.get("offset"), -1, 0));
    CHECK_AS_PYTORCH("diag_embed", tl::diag_embed(c[0], c.get("offset"), 2, 0));
    CHECK_AS_PYTORCH("diag", tl::diag(c[0], c.get("offset")));
    CHECK_AS_PYTORCH("trace", tl::trace(c[0]));
    CHECK_AS_PYTORCH("windows", tl::unfold(c[0], c.get("axis"), c.get("size"), c.get("step")));
    CHECK_AS_PYTORCH("window_views",
                     tl::diagonal(tl::unfold(c[0].slice(1, 1), 1, 3, 1).transpose(0, 2).slice(0, 1), 1));
    CHECK_AS_PYTORCH("movedim", tl::movedim(c[0], {0, -1}, {2, 0}));
    CHECK_AS_PYTORCH("narrow", tl::narrow(c[0], 1, -3, 2));
    CHECK_AS_PYTORCH("unflatten", tl::unflatten(c[0], 1, {-1, 2}));
    CHECK_AS_PYTORCH("tile", tl::tile(c[0], {2}));
    CHECK_AS_PYTORCH("meshgrid", grids_of(c));
  });
}

TEST_CASE("a diagonal and separate windows can be written to, and windows that overlap cannot") {
  const auto x = tl::zeros<float, Device>({2, 5});
  tl::diagonal(x, 1).fill_(1);
  tl::unfold(x, 1, 2, 3).select(1, 1).fill_(2);
  const auto windows = tl::unfold(x, 1, 3, 1);
  windows.select(1, 0).select(1, 0).fill_(3);
  CHECK_CLOSE(x, {3, 1, 0, 2, 2, 3, 0, 1, 2, 2});
  CHECK(windows.data() == x.data());
  CHECK_ERROR(windows.copy_(windows.clone()),
              "copy_: elements of the overlapping view [2, 3, 3] share memory; clone() it first");
  CHECK(tl::diag(x).data() != x.data());
  const auto [rows, columns] = tl::meshgrid(test::longs({1, 2}), test::longs({3, 4, 5}));
  CHECK_CLOSE(rows * 10 + columns, {13, 14, 15, 23, 24, 25});
  CHECK(tl::trace(rows).item() == 3);
}

TEST_CASE("the gradients of overlapping views of one tensor add up") {
  test::check_gradient(
      [](const test::Inputs& in) {
        const auto windows = tl::unfold(in[0], 0, 3, 2);
        return tl::matmul(windows, windows.slice(0, 0, 3)) * tl::diagonal(windows) +
               tl::unfold(in[0], 0, 3, 3).select(0, 1);
      },
      {test::smooth_sample({9}, 1)});
}

TEST_CASE("diagonals and windows of a Padded") {
  test::check_by_utterance([](const auto& x) { return tl::diagonal(x, 1, -2, -1); }, {3, 3});
  test::check_by_utterance([](const auto& x) { return tl::diag_embed(x); }, {2});
  test::check_by_utterance([](const auto& x) { return tl::unfold(x, 2, 2, 1); }, {3});
  test::check_by_utterance([](const auto& x) { return tl::unfold(x, 1, 3, 2); }, {2}, {2, 0, 0, 3});
  test::check_by_utterance([](const auto& x) { return tl::movedim(tl::unflatten(x, 2, {2, 3}), 2, -1); }, {6});
}

TEST_CASE("bad axes and sizes of views are named") {
  const auto x = test::sample<double>({2, 3}, 1);
  CHECK_ERROR(tl::diagonal(x, 0, 1, -1), "diagonal: 1 and -1 are one axis of [2, 3]");
  CHECK_ERROR(tl::diag(x.unsqueeze(0)), "diag: [1, 2, 3] is neither a vector nor a matrix");
  CHECK_ERROR(tl::unfold(x, 1, 4, 1), "unfold: a window of size 4 does not fit axis 1 of [2, 3]");
  CHECK_ERROR(tl::unfold(x, 1, 2, 0), "unfold: the step must be positive, but is 0");
  CHECK_ERROR(tl::narrow(x, 1, 2, 2), "narrow: a length of 2 from 2 does not fit axis 1 of [2, 3]");
  CHECK_ERROR(tl::unflatten(x, 1, {2, -1}), "unflatten: axis 1 of [2, 3] cannot be split into [2, -1]");
  CHECK_ERROR(tl::movedim(x, {0, 1}, {1, -1}), "movedim: axes [1, -1] name an axis of [2, 3] twice");
  CHECK_ERROR(tl::meshgrid(x, x), "meshgrid: [2, 3] is not a vector");
}

}  // namespace diagonals_test
