#include <doctest/doctest.h>

#include <tensorlab/core/with_device.hpp>

#include "link/shared.hpp"

using Floats = std::vector<float>;

TEST_SUITE("no-gpu") {
  TEST_CASE("both compilers lay the shared types out alike") { CHECK(mixed::sizes() == MIXED_SIZES); }

  TEST_CASE("each file keeps its own compiler's gate and with_device") {
    CHECK_FALSE(tl::supports<tl::op::Copy, float, tl::Cuda<0>>);
    CHECK(mixed::supports_cuda());
    CHECK(mixed::chosen_device("cpu") == "Cpu");
    CHECK_THROWS_WITH(tl::with_device("cuda", mixed::NameOfDevice{}), doctest::Contains("built without CUDA"));
  }

  TEST_CASE("there is one allocator and one gradient mode") {
    const std::int64_t before = mixed::allocated_bytes();
    {
      const auto theirs = mixed::new_leaf(100000);
      const auto ours = tl::zeros<float>({100000});
      CHECK(mixed::allocated_bytes() == before + 800000);
    }
    CHECK(tl::memory_stats<tl::Cpu>().allocated_bytes == before);
    CHECK(mixed::records_gradients());
    const tl::NoGrad no_grad;
    CHECK_FALSE(mixed::records_gradients());
  }

  TEST_CASE("a graph is built and run by both files") {
    constexpr int size = 37;  // whole vectors and a tail, at any width
    for (const auto& leaf : {mixed::new_leaf(size), tl::full<float>({size}, 257).requires_grad_()}) {
      const auto theirs = mixed::rounded(leaf.clone());
      CHECK(theirs.to_vector() == Floats(size, 256));
      theirs.backward(tl::ones<float>({size}));
      mixed::backward_with_twos(tl::cast<float>(tl::cast<tl::bf16>(leaf)));
      leaf.backward(tl::full<float>({size}, 4));
      CHECK(leaf.grad().to_vector() == Floats(size, 7));
    }
  }
}

TEST_CASE("the host's file holds a Cuda tensor, runs its graph backward and frees it") {
  CHECK(mixed::chosen_device("cuda") == "Cuda<0>");
  const auto leaf = tl::tensor<float>({1, 2, 3}).requires_grad_();
  mixed::GpuTensor on_gpu = mixed::to_gpu(leaf);
  CHECK(on_gpu.shape() == tl::Shape{3});
  const auto back = mixed::to_host(on_gpu);
  on_gpu = {};
  CHECK(back.to_vector() == Floats{1, 2, 3});
  back.backward(tl::tensor<float>({4, 5, 6}));
  CHECK(leaf.grad().to_vector() == Floats{4, 5, 6});
}
