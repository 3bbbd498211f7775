// Tensors of more than 2^31 elements.
#include <unistd.h>

#include <tensorlab/tensorlab.hpp>

#include "support/tensors.hpp"

namespace sizes_test {

using test::Device;

constexpr std::int64_t beyond = (std::int64_t{1} << 31) + 64;

bool has_memory(std::int64_t gigabytes) {
  std::int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
#if defined(TENSORLAB_HAS_CUDA)
  std::size_t unused = 0;
  std::size_t total = 0;
  REQUIRE(cudaMemGetInfo(&unused, &total) == cudaSuccess);
  bytes = static_cast<std::int64_t>(total);
#endif
  if (bytes >> 30 < gigabytes) test::skip(tl::detail::message("this case needs ", gigabytes, " GiB of memory"));
  return bytes >> 30 >= gigabytes;
}

TEST_CASE("views and indices reach past 2^31") {
  if (!has_memory(3)) return;
  const auto x = tl::empty<std::uint8_t, Device>({beyond});
  x.slice(0, -3, beyond).copy_(test::make<std::uint8_t>({7, 8, 9}, {3}));
  CHECK_CLOSE(tl::index_select(x, 0, test::longs({beyond - 1, beyond - 3})), {9, 7});
  x.select(0, 0).fill_(1);
  CHECK_CLOSE(x.slice(0, 0, beyond, beyond - 2) + 1, {2, 9});
  CHECK_ERROR(tl::index_select(x, 0, test::longs({beyond})),
              "index_select: index 2147483712 is out of range for an axis of size 2147483712");
}

#if defined(TENSORLAB_HAS_CUDA)
TEST_CASE("cuBLAS and cuDNN get more than 2^31 elements in pieces" * doctest::test_suite("large")) {
  if (!has_memory(16)) return;
  const auto x = tl::zeros<tl::half, Device>({std::int64_t{33} << 26});
  x.select(0, 0).fill_(2);
  x.select(0, -1).fill_(3);
  CHECK_CLOSE(tl::matmul(x, x), {13});
  const auto weight = tl::ones<tl::half, Device>({8, 64, 1, 1}).requires_grad_();
  const auto y = tl::conv2d(x.reshape({33, 1024, 1024, 64}), weight);
  CHECK_CLOSE(y.detach().reshape({-1}).slice(0, -9, y.numel()), {0, 3, 3, 3, 3, 3, 3, 3, 3});
  y.backward(y.detach());
  CHECK_CLOSE(weight.grad().select(0, 7).reshape({-1}).slice(0, 0, 64, 63), {4, 9});
}
#endif

TEST_CASE("kernels run over more than 2^31 bytes" * doctest::test_suite("large")) {
  if (!has_memory(10)) return;
  const auto x = tl::ones<std::uint8_t, Device>({beyond}) + tl::ones<std::uint8_t, Device>({1});
  x.select(0, beyond - 2).fill_(5);
  CHECK(tl::sum(x).item() == 2 * beyond + 3);
  CHECK(tl::argmax(x).item() == beyond - 2);
  CHECK_CLOSE(tl::masked_select(x, x > 2), {5});
  CHECK_CLOSE(tl::flip(x.reshape({-1, 64}), 1).select(0, -1).slice(0, 0, 3), {2, 5, 2});
  CHECK(tl::cat({x.slice(0, 0, 9), x}).select(0, beyond + 7).item() == 5);
  tl::empty_cache<Device>();
}

TEST_CASE("kernels run over more than 2^31 floats" * doctest::test_suite("large")) {
  if (!has_memory(16)) return;
  constexpr std::int64_t rows = beyond / 64;
  const auto x = tl::relu(tl::broadcast_to(tl::ones<float, Device>({64}), {rows, 64}));
  x.select(0, -1).select(0, 5).fill_(3);
  CHECK_CLOSE(tl::sum(x, 0).slice(0, 4, 6), {rows, rows + 2});
  CHECK(tl::argmax(x).item() == beyond - 59);
  CHECK_CLOSE(tl::linear(x, x.slice(0, 0, 1)).slice(0, -2, rows), {64, 66});
  CHECK_CLOSE(tl::avg_pool1d(x.unsqueeze(0), 1, {.stride = rows - 1}).select(2, 5), {1, 3});
  CHECK_CLOSE(tl::max_pool1d(x.unsqueeze(0), 1, {.stride = rows - 1}).select(2, 5), {1, 3});
  if constexpr (std::is_same_v<Device, tl::Cpu>) {
    CHECK_CLOSE(tl::conv1d(x.unsqueeze(0), x.slice(0, 0, 1).unsqueeze(2), {.stride = 64}), [] {
      test::Values sums(rows / 64 + 1, 64);
      sums.back() = 66;
      return sums;
    }());
  }
}

}  // namespace sizes_test
