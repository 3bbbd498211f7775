// The half and bf16 copies that layers keep of their weights are made once, and are never stale.
#include <tensorlab/io/dlpack.hpp>
#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/nn/conv.hpp>
#include <tensorlab/nn/linear.hpp>
#include <tensorlab/ops/in_place.hpp>
#include <tensorlab/optim/adam.hpp>
#include <tensorlab/train/graphed.hpp>

#include "support/against_cpu.hpp"
#include "support/files.hpp"

namespace prepared_weights_test {

using test::Device;
using Weight = test::Tensor<float>;

void scale_by(Weight weight, double factor) { weight *= factor; }

template <class T>
struct Model {
  tl::nn::Conv1d<T, Device> conv{8, 8, {.kernel = 3}};
  tl::nn::Linear<T, Device> linear{8, 8};
  test::Tensor<T> x = test::sample<T>({2, 5, 8}, 1);
  TENSORLAB_MEMBERS(conv, linear)
  TENSORLAB_EXCLUDED(x)

  test::Tensor<T> operator()() const { return linear(conv(x)); }

  /// The result from casts that are made now. Reading them leaves the copies as they are.
  [[nodiscard]] test::Values expected() const {
    const auto narrow = [](const Weight& weight) { return tl::cast<T>(weight.detach()); };
    return test::doubles(
        tl::linear(tl::conv1d(x, narrow(conv.weight), narrow(conv.bias)), narrow(linear.weight), narrow(linear.bias)));
  }

  void train(tl::optim::Optimizer& optimizer) const {
    optimizer.zero_grad();
    tl::sum(tl::cast<float>((*this)())).backward();
    optimizer.step();
  }
};

template <class Body>
void for_half_and_bf16(const Body& body) {
  // Other tests capture graphs by hand, which turns the copies off.
  tl::detail::HostObserver::has_unseen_graphs = false;
  test::for_each_float([&]<class T>() {
    if constexpr (sizeof(T) == 2) body.template operator()<T>();
  });
}

/// After `change`, both a plain call and the replay of an older graph must see other weights.
template <class T>
void check_follows(const Model<T>& model, const std::function<void()>& change) {
  auto replayed = tl::train::graphed<Device>([&] { return model(); });
  const auto infer = [](auto& call) {
    const tl::NoGrad no_grad;
    return test::doubles(call());
  };
  for (int i = 0; i < 6; ++i) {
    const test::Values before = model.expected();
    change();
    REQUIRE(model.expected() != before);
    CHECK((i == 1 || i == 4 ? infer(model) : infer(replayed)) == model.expected());
  }
  CHECK(replayed.graph_count() == (tl::detail::caching_enabled() ? 1 : 0));
}

TEST_CASE("a layer casts its weights once, and an optimizer's step leaves nothing to cast") {
  for_half_and_bf16([]<class T>() {
    Model<T> model;
    tl::optim::Adam optimizer(model, {.lr = 0.1});
    CHECK(test::launches_of("Cast", [&] { (void)model(); }) == 4);
    CHECK(test::launches_of("Cast", [&] { (void)model(); }) == 0);
    model.train(optimizer);
    CHECK(test::launches_of("Cast", [&] { (void)model(); }) == 0);
    check_follows(model, [&] { model.train(optimizer); });
  });
}

TEST_CASE("the copies follow every way to write to a weight") {
  for_half_and_bf16([]<class T>() {
    Model<T> model;
    const test::TemporaryFolder folder;
    const Weight weight = model.linear.weight.detach();
    check_follows(model, [&] { scale_by(weight, 1.5); });
    check_follows(model, [&] { weight.select(0, 2).copy_(weight.select(0, 2) + 1); });
    check_follows(model, [&] { model.conv.bias = Weight(model.conv.bias.detach() + 1); });
    check_follows(model, [&] {
      tl::io::save(Model<T>(), folder / "other.safetensors");
      tl::io::load(model, folder / "other.safetensors");
    });
    check_follows(model, [&] {
      const Weight moved = weight + 1;
      REQUIRE(cudaMemcpyAsync(weight.data(), moved.data(), 256, cudaMemcpyDeviceToDevice,
                              tl::current_stream<Device>()) == cudaSuccess);
    });
    const Weight exported = tl::io::from_dlpack<float, Device>(tl::io::to_dlpack(weight));
    check_follows(model, [&] { scale_by(exported, 0.5); });
  });
}

TEST_CASE("the copies follow a graph's replays, of an optimizer and of writes in place") {
  for_half_and_bf16([]<class T>() {
    Model<T> model;
    tl::optim::Adam optimizer(model, {.lr = 0.1});
    auto train = tl::train::graphed<Device>([&] { model.train(optimizer); });
    check_follows(model, [&] { train(); });

    // This graph is older than the copies.
    const Model<T> other;
    auto scale = tl::train::graphed<Device>([&] { scale_by(other.linear.weight.detach(), 1.5); });
    for (int i = 0; i < 3; ++i) scale();
    check_follows(other, [&] { scale(); });

    // The write and the use in one graph, in either order.
    auto both = tl::train::graphed<Device>([&] {
      const tl::NoGrad no_grad;
      const auto before = other();
      scale_by(other.conv.weight.detach(), 0.5);
      return std::pair(before, other());
    });
    for (int i = 0; i < 4; ++i) {
      const test::Values expected = other.expected();
      const auto [before, after] = both();
      CHECK(test::doubles(before) == expected);
      CHECK(test::doubles(after) == other.expected());
    }
  });
}

TEST_CASE("the copies follow a graph that was captured by hand") {
  for_half_and_bf16([]<class T>() {
    const Model<T> model;
    (void)model();
    const cudaStream_t stream = tl::current_stream<Device>();
    tl::CudaMemoryPool<Device> pool;
    cudaGraph_t graph = nullptr;
    {
      const tl::CudaScope scope(pool);
      REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
      scale_by(model.linear.weight.detach(), 1.5);
      REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    }
    cudaGraphExec_t instance = nullptr;
    REQUIRE(cudaGraphInstantiate(&instance, graph, 0) == cudaSuccess);
    check_follows(model, [&] { REQUIRE(cudaGraphLaunch(instance, stream) == cudaSuccess); });
    CHECK(cudaGraphExecDestroy(instance) == cudaSuccess);
    CHECK(cudaGraphDestroy(graph) == cudaSuccess);
  });
}

TEST_CASE("another stream waits for a copy that is still being made") {
  for_half_and_bf16([]<class T>() {
    const Model<T> model;
    const test::Values expected = model.expected();
    const auto first = model();
    const tl::CudaStream<Device> stream;
    const tl::CudaScope scope(stream);
    CHECK(test::doubles(model()) == expected);
  });
}

TEST_CASE("backward notices a step since forward, but not a read") {
  for_half_and_bf16([]<class T>() {
    Model<T> model;
    tl::optim::Adam optimizer(model);
    model.x.requires_grad_();
    const Weight loss = tl::sum(tl::cast<float>(model()));
    (void)model.conv.weight.data();
    (void)model();
    loss.backward({.retain_graph = true});
    optimizer.step();
    CHECK_THROWS_SAYING(tl::Error, loss.backward(), "changed in place since forward");
  });
}

TEST_CASE("a linear layer's weight gradient is summed in float, and never rounded") {
  for_half_and_bf16([]<class T>() {
    const tl::nn::Linear<T, Device> layer(8, 8);
    const auto ones = tl::ones<T, Device>({2049, 8});
    layer(ones).backward(ones);
    CHECK(test::doubles(layer.weight.grad()) == test::Values(64, 2049));
    CHECK(test::doubles(layer.bias.grad()) == test::Values(8, 2049));
  });
}

}  // namespace prepared_weights_test
