// What the tests of jobs share. Every rank runs every test case.
#pragma once

#include <tensorlab/distributed/data_parallel.hpp>
#include <tensorlab/nn/batch_norm.hpp>
#include <tensorlab/nn/linear.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace test {

using tl::distributed::world;

/// Where rank 0 has made it.
class SharedFolder {
 public:
  SharedFolder() = default;
  SharedFolder(const SharedFolder&) = delete;
  SharedFolder& operator=(const SharedFolder&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): a test that cannot meet the others may as well end
  ~SharedFolder() { world().barrier(); }

 private:
  TemporaryFolder own_;

 public:
  const std::filesystem::path path = world().broadcast(own_.path().native());
};

template <class Model>
Values weights_of(const Model& model) {
  Values all;
  tl::nn::for_each_tensor(model, [&](const std::string& /*key*/, const auto& x) {
    for (const double value : doubles(x)) all.push_back(value);
  });
  return all;
}

/// Each parameter has the gradient of its twin, or like that has none.
template <class Model>
void check_same_gradients(const Model& model, const Model& twin, double allowed = 1e-10) {
  std::map<std::string, Values> expected;
  const auto gradient = [](const auto& x) { return x.grad().defined() ? doubles(x.grad()) : Values(); };
  tl::nn::for_each_parameter(twin, [&](const std::string& key, const auto& x) { expected[key] = gradient(x); });
  tl::nn::for_each_parameter(model, [&](const std::string& key, const auto& x) {
    INFO(key);
    CHECK(closeness(gradient(x), expected.at(key), allowed));
  });
}

/// The same weights on all ranks, whatever they drew before.
struct Seeded {
  Seeded() { tl::manual_seed(1); }
};

struct Small : Seeded {
  tl::nn::Linear<double, Device> first{3, 4, {.bias = false}};
  tl::nn::BatchNorm<double, Device> norm{4, {.activation = tl::Activation::relu}};
  tl::nn::Linear<double, Device> middle{4, 4}, last{4, 1};
  TENSORLAB_MEMBERS(first, norm, middle, last)
};

}  // namespace test
