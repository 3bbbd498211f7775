#include <chrono>
#include <future>
#include <tensorlab/backend/cuda/graph.cuh>
#include <tensorlab/backend/cuda/handles.cuh>
#include <tensorlab/core/from_blob.hpp>
#include <thread>

#include "core/support.hpp"
#include "core/user_op.hpp"

namespace stream_test {

using test::Device;
using test::Floats;
using test::floats;
using user::times;

class Graph {
 public:
  Graph(tl::CudaMemoryPool<Device>& pool, const std::function<void()>& body) {
    const tl::CudaScope scope(pool);
    cudaGraph_t graph = nullptr;
    REQUIRE(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal) == cudaSuccess);
    body();
    REQUIRE(cudaStreamEndCapture(stream_, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiate(&instance_, graph, 0) == cudaSuccess);
    REQUIRE(cudaGraphDestroy(graph) == cudaSuccess);
  }
  ~Graph() { CHECK(cudaGraphExecDestroy(instance_) == cudaSuccess); }
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void replay() const { REQUIRE(cudaGraphLaunch(instance_, stream_) == cudaSuccess); }

 private:
  cudaStream_t stream_ = tl::current_stream<Device>();
  cudaGraphExec_t instance_ = nullptr;
};

TEST_CASE("the current stream is scoped, and per thread") {
  const cudaStream_t usual = tl::current_stream<Device>();
  const tl::CudaStream<Device> side;
  {
    const tl::CudaScope scope(side);
    CHECK(tl::current_stream<Device>() == side.get());
    cudaStream_t elsewhere = nullptr;
    std::thread([&] { elsewhere = tl::current_stream<Device>(); }).join();
    CHECK(elsewhere == usual);
  }
  CHECK(tl::current_stream<Device>() == usual);
}

TEST_CASE("streams wait for each other") {
  const cudaStream_t usual = tl::current_stream<Device>();
  const tl::CudaStream<Device> side;
  const auto x = floats({2, 3});
  test::Tensor<float> squares;
  {
    const tl::CudaScope scope(side);
    tl::wait_for_stream<Device>(usual);
    squares = times(x, x);
  }
  tl::wait_for_stream<Device>(side.get());
  CHECK(times(squares, x).to_vector() == Floats{8, 27});
}

TEST_CASE("a block that another stream reads is not reused before it has") {
  const cudaStream_t usual = tl::current_stream<Device>();
  const tl::CudaStream<Device> side;
  auto x = floats({2, 3});
  test::Tensor<float> copy;
  {
    const tl::CudaScope scope(side);
    tl::wait_for_stream<Device>(usual);
    copy = x.clone();
  }
  tl::record_stream(x, side.get());
  x = {};
  CHECK(floats({7, 7}).to_vector() == Floats{7, 7});
  tl::wait_for_stream<Device>(side.get());
  CHECK(copy.to_vector() == Floats{2, 3});
}

TEST_CASE("the host may change what it uploaded at once") {
  Floats host(100);
  std::vector<test::Tensor<float>> uploaded;
  for (int i = 0; i < 5; ++i) {
    host.assign(100, static_cast<float>(i));
    uploaded.push_back(floats(host));
  }
  for (int i = 0; i < 5; ++i) CHECK(uploaded[i].to_vector() == Floats(100, static_cast<float>(i)));
}

TEST_CASE("the host may change pinned memory that it uploaded at once, at any size") {
  for (const std::int64_t count : {100, (16 << 20) + 1}) {
    float* pinned = nullptr;
    REQUIRE(cudaMallocHost(&pinned, count * sizeof(float)) == cudaSuccess);
    pinned[count - 1] = 3;
    const auto uploaded = tl::to<Device>(tl::from_blob(pinned, {count}));
    pinned[count - 1] = 4;
    CHECK(uploaded.select(0, -1).item() == 3);
    CHECK(cudaFreeHost(pinned) == cudaSuccess);
  }
}

TEST_CASE("forward and backward replay as a graph, whose memory nothing else gets") {
  const auto x = floats({1, 1, 1, 1}).reshape({2, 2}).requires_grad_();
  const auto step = [&] {
    x.zero_grad();
    const auto y = tl::Padded{x, test::longs({2, 1})}.values();
    times(y, y).backward(tl::ones<float, Device>({2, 2}));
  };
  step();
  tl::synchronize<Device>();
  tl::CudaMemoryPool<Device> pool;
  const Graph graph(pool, step);
  tl::empty_cache<Device>();

  for (const float value : {2.0F, 3.0F}) {
    x.detach().fill_(value);
    const std::vector bystanders{floats({9, 9, 9, 9}), floats({9, 9, 9, 9}), floats({9, 9, 9, 9})};
    graph.replay();
    CHECK(x.grad().to_vector() == Floats{2 * value, 2 * value, 2 * value, 0});
    for (const auto& bystander : bystanders) CHECK(bystander.to_vector() == Floats(4, 9));
  }
}

TEST_CASE("a capture may free a tensor that was made before it") {
  auto earlier = floats({1});
  const auto result = floats({0});
  tl::CudaMemoryPool<Device> pool;
  const Graph graph(pool, [&] {
    earlier = floats({5});
    result.copy_(earlier);
  });
  graph.replay();
  CHECK(result.item() == 5);
}

TEST_CASE("a pool's memory is released once the pool is gone") {
  tl::empty_cache<Device>();
  const std::int64_t start = tl::memory_stats<Device>().reserved_bytes;
  {
    tl::CudaMemoryPool<Device> pool;
    const tl::CudaScope scope(pool);
    (void)tl::zeros<float, Device>({10});
    tl::empty_cache<Device>();
    CHECK(tl::memory_stats<Device>().reserved_bytes > start);
  }
  tl::empty_cache<Device>();
  CHECK(tl::memory_stats<Device>().reserved_bytes == start);
}

std::int64_t reserved() { return tl::memory_stats<Device>().reserved_bytes; }

/// Leaves more in the cache than was reserved before, which it returns.
std::int64_t fill_cache() {
  tl::empty_cache<Device>();
  const std::int64_t before = reserved();
  (void)tl::empty<std::uint8_t, Device>({before + (16 << 20)});
  if (tl::detail::caching_enabled()) REQUIRE(reserved() > before);
  return before;
}

test::Tensor<float> imported(std::weak_ptr<const void>& owner) {
  const auto source = std::make_shared<test::Tensor<float>>(floats({5}));
  owner = source;
  return tl::from_blob<Device>(source->data(), {1}, {.owner = source});
}

TEST_CASE("another thread may empty the cache, set a limit and drop imported memory during a capture") {
  const auto x = floats({3}), result = floats({0});
  std::weak_ptr<const void> owner;
  auto foreign = imported(owner);
  const std::int64_t start = fill_cache();
  tl::detail::gpu::GraphRecorder<Device> recorder;
  const auto graph = recorder.record([&] {
    result.copy_(x);
    std::thread([&] {
      tl::empty_cache<Device>();
      tl::set_memory_limit<Device>(0);
      tl::set_memory_limit<Device>(tl::no_memory_limit);
      foreign = {};
    }).join();
    CHECK_FALSE(owner.expired());
  });
  CHECK(owner.expired());
  CHECK(reserved() < start + (8 << 20));
  REQUIRE(cudaGraphLaunch(graph.get(), tl::current_stream<Device>()) == cudaSuccess);
  CHECK(result.item() == 3);
}

TEST_CASE("imported memory that a capture drops lives as long as the pool") {
  const auto result = floats({0});
  std::weak_ptr<const void> owner;
  auto foreign = imported(owner);
  {
    tl::CudaMemoryPool<Device> pool;
    const Graph graph(pool, [&] { result.copy_(std::exchange(foreign, {})); });
    CHECK_FALSE(owner.expired());
    graph.replay();
    CHECK(result.item() == 5);
  }
  CHECK(owner.expired());
}

TEST_CASE("a thread that runs out of memory lets a capture end before it releases the cache") {
  const auto x = floats({3}), result = floats({0});
  std::future<void> other;
  tl::CudaMemoryPool<Device> pool;
  const Graph graph(pool, [&] {
    result.copy_(x);
    other = std::async(std::launch::async, [] { (void)tl::empty<float, Device>({std::int64_t{1} << 45}); });
    CHECK(other.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout);
  });
  CHECK_THROWS_AS(other.get(), tl::OutOfMemory);
  graph.replay();
  CHECK(result.item() == 3);
}

/// Stands in for a library whose handle needs the memory that the cache holds.
struct HungryLibrary {
  using Handle = const std::int64_t*;
  static inline std::int64_t most_reserved = 0;

  static Handle create() {
    if (reserved() > most_reserved) throw tl::DeviceError("not initialized");
    return &most_reserved;
  }
};

TEST_CASE("a handle that cannot be made is tried again with the cache released") {
  const auto handle = [] { return tl::detail::gpu::thread_handle<HungryLibrary>(tl::CudaContext(Device::slot)); };
  HungryLibrary::most_reserved = -1;
  CHECK_THROWS_WITH_AS(handle(), "not initialized", tl::DeviceError);
  HungryLibrary::most_reserved = fill_cache();
  CHECK(handle() == &HungryLibrary::most_reserved);
}

TEST_CASE("values and gradients pass between two slots") {
  // With one card, both slots are on it.
  int cards = 0;
  REQUIRE(cudaGetDeviceCount(&cards) == cudaSuccess);
  tl::bind_cuda_slot(7, cards - 1);
  const auto x = floats({2, 3, 4, 5}).reshape({2, 2}).requires_grad_();
  const auto there = tl::to<tl::Cuda<7>>(tl::Padded{x, test::longs({1, 2})});
  const auto squares = tl::to<Device>(there.with_values(times(there.values(), there.values())));
  CHECK(squares.to_vectors() == std::vector<Floats>{{4}, {16, 25}});
  squares.values().backward(tl::ones<float, Device>({2, 2}));
  CHECK(x.grad().to_vector() == Floats{4, 0, 8, 10});
}

}  // namespace stream_test
