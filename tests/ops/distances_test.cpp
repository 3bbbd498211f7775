#include <tensorlab/ops/cdist.hpp>
#include <tensorlab/ops/norm.hpp>
#include <tensorlab/ops/prod.hpp>

#include "support/padded.hpp"
#include "support/reference.hpp"

namespace distances_test {

using test::Device;
using test::Values;

constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
test::Tensor<T> norm_of(test::reference::Case<T>& c, const test::Tensor<T>& x) {
  return tl::norm(x, c.template get<double>("p"), tl::Shape(c.wholes("axes")), {.keepdim = c.get("keepdim") != 0});
}

TEST_CASE("norms, distances and products agree with PyTorch") {
  test::for_each_float([&]<class T>() {
    CHECK_AS_PYTORCH("norm", norm_of(c, c[0]));
    CHECK_AS_PYTORCH("norm_of_all", tl::norm(c[0]));
    CHECK_AS_PYTORCH("normalize", tl::normalize(c[0], {.p = c.list("p")[0], .axis = c.get("axis")}));
    CHECK_AS_PYTORCH("cosine_similarity", tl::cosine_similarity(c[0], c[1]));
    CHECK_AS_PYTORCH("count_nonzero", tl::count_nonzero(tl::relu(c[0]), c.get("axes")));
    CHECK_AS_PYTORCH("cdist", tl::cdist(c[0], c[1], c.list("p")[0]));
    CHECK_AS_PYTORCH("prod", tl::prod(c[0], c.get("axis"), {.keepdim = c.get("keepdim") != 0}));
    CHECK_AS_PYTORCH("prod_of_all", tl::prod(c[0]));
  });
}

TEST_CASE("without a gradient, norms and products take one kernel, and give the same") {
  test::for_each_float([&]<class T>() {
    for (const tl::Shape& shape : {tl::Shape{3, 5}, {2, 2100}, {70, 3}, {0, 3}}) {
      const auto x = test::sample<T>(shape, 1), near_one = tl::cast<T>(test::sample<double>(shape, 2) / 32 + 1);
      for (const int axis : {0, 1}) {
        CHECK_CLOSE(tl::norm(x, 2, axis), test::doubles(tl::norm(x.detach().requires_grad_(), 2, axis)));
        CHECK_CLOSE(tl::prod(near_one, axis), test::doubles(tl::prod(near_one.detach().requires_grad_(), axis)));
      }
    }
    CHECK_CLOSE(tl::norm(test::make<T>({1, infinity, test::not_a_number, 2}, {2, 2}), 2, 1),
                {infinity, test::not_a_number});
  });
}

TEST_CASE("the squares of half do not overflow, and vectors of zeros stay zeros") {
  test::for_each_float([&]<class T>() {
    const auto x = test::make<T>({3072, -4096, 0, 0}, {2, 2});
    CHECK_CLOSE(tl::norm(x, 2, 1), {5120, 0});
    CHECK_CLOSE(tl::normalize(x), {0.6, -0.8, 0, 0});
    CHECK_CLOSE(tl::cosine_similarity(x, x), {1, 0});
    CHECK_CLOSE(tl::cdist(x, x), {0, 5120, 5120, 0});
    tl::norm(x.requires_grad_()).backward();
    CHECK_CLOSE(x.grad(), {0.6, -0.8, 0, 0});
  });
}

TEST_CASE("products of integers are int64, and a product that underflows keeps its gradient") {
  CHECK(tl::prod(test::make<std::int32_t>({-65536, 65536, 3}, {3})).item() == -3 * (std::int64_t{1} << 32));
  CHECK_CLOSE(tl::prod(test::make<std::uint8_t>({200, 200, 0, 7}, {2, 2}), 1), {40000, 0});
  const auto x = test::make<float>({0x1p-100, 0x1p-100}, {2}).requires_grad_();
  tl::prod(x).backward();
  CHECK(test::doubles(x.grad()) == Values{0x1p-100, 0x1p-100});
}

TEST_CASE("cdist is accurate for close points far from the origin, at every width of its kernel") {
  for (const std::int64_t features : {3, 70}) {
    const auto a = tl::cast<float>(test::smooth_sample({9, features}, 1) + 1000);
    const auto b = tl::cast<float>(test::smooth_sample({70, features}, 2) + 1000);
    b.slice(0, 2, 11).copy_(a);
    b.slice(0, 61).copy_(a + 0x1p-10);
    for (const double p : {1.0, 2.0}) {
      const auto x = tl::cast<double>(a).requires_grad_();
      const auto expected = tl::norm(x.unsqueeze(1) - tl::cast<double>(b), p, -1);
      const auto found = tl::cdist(a.detach(), b, p);
      CHECK(test::closeness(test::doubles(found), test::doubles(expected), test::Tolerance{0, 1e-5}));
      const auto y = tl::cast<double>(a).requires_grad_();
      tl::sum(expected).backward();
      tl::sum(tl::cdist(y, tl::cast<double>(b), p)).backward();
      CHECK(test::closeness(test::doubles(y.grad()), test::doubles(x.grad()), 1e-9));
    }
  }
  const auto points = test::sample<float>({8, 16}, 3);
  points.select(0, 7).select(0, 0).fill_(test::not_a_number);
  CHECK(tl::sum(tl::isnan(tl::cdist(points, points))).item() == 15);
}

TEST_CASE("cdist adds up long sums for few results, in its distances and in its gradient") {
  // The last shape takes the matrix product, and leaves the kernel only the equal points.
  for (const auto& [points, centres, features] : {std::array<std::int64_t, 3>{2, 3, 300}, {300, 2, 2}, {8, 8, 260}}) {
    const auto a = test::smooth_sample({points, features}, 1), b = test::smooth_sample({centres, features}, 2);
    b.select(0, 0).copy_(a.select(0, 1));
    for (const double p : {2.0, 3.0, infinity}) {
      const auto x = b.detach().requires_grad_(), y = b.detach().requires_grad_();
      const auto expected = tl::norm(a.unsqueeze(1) - x, p, -1), found = tl::cdist(a, y, p);
      CHECK(test::closeness(test::doubles(found), test::doubles(expected), 1e-9));
      tl::sum(expected).backward();
      tl::sum(found).backward();
      CHECK(test::closeness(test::doubles(y.grad()), test::doubles(x.grad()), 1e-9));
    }
  }
}

TEST_CASE("all pairs take memory in proportion to the operands and the result") {
  using Planned = tl::Meta<Device>;
  constexpr std::int64_t n = 512, matrix = 4 * n * n;
  const auto a = tl::empty<float, Planned>({n, 1, n}).requires_grad_();
  const auto b = tl::empty<float, Planned>({n, n}).requires_grad_();
  tl::reset_peak_memory<Planned>();
  const std::int64_t before = tl::memory_stats<Planned>().peak_bytes;
  for (const double p : {1, 2}) tl::sum(tl::cdist(a, b, p)).backward();
  tl::sum(tl::cosine_similarity(a, b)).backward();
  CHECK(tl::memory_stats<Planned>().peak_bytes - before <= 16 * matrix);  // all differences would take 512
}

TEST_CASE("padding counts in no norm, distance or product") {
  const auto codes = test::smooth_sample({2, 3}, 4);
  for (const double p : {2.0, 0.5, -1.0, -infinity}) {
    test::check_by_utterance([&](const auto& x) { return tl::norm(x, p, -1); }, {3});
  }
  for (const int axis : {1, 2}) {
    test::check_by_utterance([&](const auto& x) { return tl::normalize(x, {.axis = axis}); }, {3});
  }
  test::check_by_utterance([&](const auto& x) { return tl::cosine_similarity(x, codes.select(0, 0)); }, {3});
  test::check_by_utterance([&](const auto& x) { return tl::cdist(x, codes); }, {3});
  test::check_by_utterance([&](const auto& x) { return tl::prod(x, 2); }, {3});

  const auto values = test::make<double>({3, -4, 9, 9, 9, 9, 2, 9, 9}, {3, 3}).requires_grad_();
  const test::Padded<double> x{values, test::longs({2, 0, 1})};
  CHECK_CLOSE(tl::norm(x.detach(), 2, tl::over_time), {5, 0, 2});
  CHECK_CLOSE(tl::norm(x, -1, tl::over_time), {12.0 / 7, 0, 2});
  CHECK_CLOSE(tl::norm(x, -infinity), {2});
  CHECK_CLOSE(tl::count_nonzero(x, tl::over_time), {2, 0, 1});
  CHECK_CLOSE(tl::prod(x.detach(), tl::over_time), {-12, 1, 2});
  tl::prod(x).backward();
  CHECK_CLOSE(values.grad(), {-8, 6, 0, 0, 0, 0, -12, 0, 0});
}

TEST_CASE("bad arguments of norms and distances are named") {
  const auto x = test::sample<double>({2, 3}, 1);
  CHECK_ERROR(tl::norm(x, 2, 2), "norm: axis 2 is out of range for shape [2, 3]");
  CHECK_ERROR(tl::norm(x.slice(0, 0, 0), infinity),
              "norm: a reduced axis of [0, 3] is empty, so it has no norm with p = inf");
  CHECK_ERROR(tl::cosine_similarity(x, x.transpose(0, 1)), "cosine_similarity: [2, 3] and [3, 2] do not broadcast");
  CHECK_ERROR(tl::cdist(x, x, -1), "cdist: p must be at least 0, but is -1");
  CHECK_ERROR(tl::cdist(x, x.transpose(0, 1)),
              "cdist: [2, 3] and [3, 2] are not [..., points, features] with equal features and leading axes that "
              "broadcast");
}

}  // namespace distances_test
