#include <fstream>
#include <tensorlab/io/safetensors.hpp>

#include "diagnostics/models.hpp"
#include "support/files.hpp"

namespace limits_test {

using Meta = tl::Meta<test::Device>;
using Linear = tl::nn::Linear<float, test::Device>;
using Tagger = test::Tagger<>;

template <class F>
tl::OutOfMemory failure_of(const F& f) {
  try {
    f();
  } catch (const tl::OutOfMemory& error) {
    return error;
  }
  FAIL("there was enough memory");
  return tl::OutOfMemory("");
}

bool says(const tl::Error& error, const std::string& part) {
  const bool found = std::string(error.what()).find(part) != std::string::npos;
  if (!found) MESSAGE(std::string(error.what()));
  return found;
}

TEST_CASE("at the limit the cache is released; then the error itemises memory, and the program goes on") {
  const Linear layer(1000, 1000);
  const test::MemoryLimit limit(40'000'000);
  for (const std::int64_t rows : {5000, 7000, 9000}) (void)tl::empty<float, test::Device>({rows, 1000});
  auto held = tl::empty<float, test::Device>({7000, 1000});
  const tl::OutOfMemory error = failure_of([] { (void)tl::empty<float, test::Device>({6000, 1000}); });
  CHECK(says(error, ": cannot allocate 24.0 MB for float [6000, 1000], with 32.0 MB in use and a limit of " +
                        tl::detail::bytes_text(tl::memory_stats<test::Device>().limit_bytes)));
  CHECK(says(error, "Held: weights 4.00 MB, gradients 0 B, optimizer state 0 B, activations and the rest 28.0 MB."));
  CHECK(says(error, "Largest: float [7000, 1000], 28.0 MB (activations); float [1000, 1000], 4.00 MB (weights)"));
  CHECK(says(error, "A smaller batch would help,"));
  CHECK(error.smaller_batch_may_help);
  held = {};
  CHECK(tl::empty<float, test::Device>({6000, 1000}).numel() == 6'000'000);
  CHECK(says(failure_of([] { (void)tl::empty<float, test::Device>({20000, 1000}); }),
             "only if this allocation grows with the batch"));
  CHECK(tl::memory_capacity<test::Device>() == tl::memory_stats<test::Device>().limit_bytes);
}

/// It is trained with Adam, and loaded for inference under a limit of 1.24 times its weight.
void check_inference_needs_only_weights(std::int64_t outputs) {
  const test::TemporaryFolder folder;
  const auto x = tl::ones<float, test::Device>({1, 1024});
  test::Values expected;
  {
    Linear model(1024, outputs);
    tl::optim::Adam optimizer(model);
    tl::sum(model(x)).backward();
    optimizer.step();
    expected = test::doubles(model.weight.select(0, -1));
    tl::io::save(model, folder / "weights.safetensors");
  }
  const test::MemoryLimit limit(outputs * 5086);
  const auto resident = [](const char* key) {
    return 1024 * tl::detail::cpu::number_in("/proc/self/status", key).value();
  };
  std::ofstream("/proc/self/clear_refs") << 5;  // resets the peak
  const std::int64_t before = resident("VmRSS:");
  Linear model(1024, outputs);
  tl::io::load(model, folder / "weights.safetensors");
  const std::int64_t extra = resident("VmHWM:") - before - 4 * model.weight.numel();
  MESSAGE("host memory beyond the weight: ", extra);
  CHECK(extra < 100'000'000);
  CHECK(test::doubles(model.weight.select(0, -1)) == expected);

  const tl::OutOfMemory error = failure_of([&] { const tl::optim::Adam optimizer(model); });
  CHECK(says(error, tl::detail::message("for float [", outputs, ", 1024] (optimizer state)")));
  CHECK(says(error, "The batch size is not the problem"));
  CHECK(!error.smaller_batch_may_help);
  const auto loss = tl::sum(model.weight);
  CHECK(says(failure_of([&] { loss.backward(); }), "The batch size is not the problem"));
}

TEST_CASE("a weight of 403 MB loads under a limit of 500 MB, and training it there blames no batch" *
          doctest::test_suite("large")) {
  check_inference_needs_only_weights(98304);
}

struct Wide {
  tl::nn::Parameter<float, test::Device> weight = tl::empty<float, test::Device>({5000, 1000});
  TENSORLAB_MEMBERS(weight)
};

TEST_CASE("optimizer state that does not fit is not blamed on the batch") {
  const Wide model;
  const test::MemoryLimit limit(10'000'000);
  const tl::OutOfMemory error = failure_of([&] { const tl::optim::Adam optimizer(model); });
  CHECK(says(error, "for float [5000, 1000] (optimizer state)"));
  CHECK(says(error,
             "The batch size is not the problem: weights, gradients and optimizer state alone need at least 40.0 MB"));
  CHECK(!error.smaller_batch_may_help);
}

TEST_CASE("gradients that are still to come count against a smaller batch") {
  const Linear model(2000, 2000);
  const tl::optim::Adam optimizer(model);
  const test::MemoryLimit limit(12'000'000);
  CHECK(!failure_of([] { (void)tl::empty<float, test::Device>({3300, 2000}); }).smaller_batch_may_help);
}

TEST_CASE("the host's free memory is that of the tightest control group, with cached files as free") {
  const test::TemporaryFolder root;
  root.write("proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    5000 kB\nSwapFree: 1000 kB\n");
  CHECK(tl::detail::cpu::available_host_bytes(root.path()) == 6000 * 1024);
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
  root.write("sys/fs/cgroup/job/step/memory.current", "10\n");
  root.write("sys/fs/cgroup/job/memory.max", "1000\n");
  root.write("sys/fs/cgroup/job/memory.current", "900\n");
  root.write("sys/fs/cgroup/job/memory.stat", "anon 400\ninactive_file 300\nactive_file 200\n");
  CHECK(tl::detail::cpu::available_host_bytes(root.path()) == 600);
  root.write("proc/self/cgroup", "5:cpu:/\n4:memory:/job\n");
  root.write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "700\n");
  root.write("sys/fs/cgroup/memory/job/memory.usage_in_bytes", "200\n");
  CHECK(tl::detail::cpu::available_host_bytes(root.path()) == 500);
}

TEST_CASE("the CPU quota is that of the tightest control group, in whole cores") {
  using tl::detail::cpu::cpu_quota;
  const test::TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/pod/box\n");
  root.write("sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
  CHECK(cpu_quota(root.path()) == INT_MAX);
  root.write("sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
  CHECK(cpu_quota(root.path()) == 3);
  root.write("sys/fs/cgroup/pod/box/cpu.max", "25000 50000\n");
  CHECK(cpu_quota(root.path()) == 1);
  // A container of version 1 sees its own group at the top of the mount.
  root.write("proc/self/cgroup", "6:cpuset:/other\n5:cpu,cpuacct:/docker/0a1b\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(cpu_quota(root.path()) == INT_MAX);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  CHECK(cpu_quota(root.path()) == 2);
}

tl::optim::MemoryPlan plan_for(std::int64_t rows, bool recomputes = false) {
  test::Tagger<Meta> model;
  tl::optim::Adam optimizer(model);
  return tl::optim::plan_memory(optimizer, [&] {
    auto x = model.batch(rows, 500);
    const auto block = [&](const auto& input) { return model(input).slice(2, 0, 4); };
    for (int i = 0; i < 4; ++i) x = recomputes ? tl::nn::checkpoint(block, x) : block(x);
    return model.loss_of(x);
  });
}

TEST_CASE("a plan on Meta parts memory by kind, and gives the largest batch for a budget") {
  const tl::optim::MemoryPlan plan = plan_for(10);
  constexpr std::int64_t parameters = 104 + 16 + 288 + 35;
  CHECK(plan.weights == 4 * (parameters + 16) + 8);
  CHECK(plan.gradients == 4 * parameters);
  CHECK(plan.optimizer_state == 8 * parameters + 8 * 12);  // ten step counts, the skips and the rate
  CHECK(plan_for(20).activations == doctest::Approx(2 * plan.activations).epsilon(0.01));
  // A tenth of a large budget stays free, and of a small one what the threads need.
  const std::int64_t workspaces = std::int64_t{4'000'000} * (1 + tl::get_num_threads());
  for (const auto& [budget, usable] : {std::pair{20 * workspaces, 18 * workspaces}, {3 * workspaces, 2 * workspaces}}) {
    const std::int64_t rows = tl::optim::largest_batch(budget, [](std::int64_t size) { return plan_for(size); });
    CHECK(plan_for(rows).total() <= usable);
    CHECK(plan_for(rows + 1).total() > usable);
  }
  CHECK(tl::optim::largest_batch(1000, [](std::int64_t size) { return plan_for(size); }) == 0);
  CHECK(plan_for(10, true).activations < 0.5 * plan.activations);
}

TEST_CASE("nn::checkpoint changes no result, gradient, statistic or later random number") {
  const auto outcome = [](bool recomputes, bool input_wants_gradient) {
    tl::manual_seed(1);
    Tagger model;
    const auto x = Tagger::batch(3, 5);
    const auto leaf = x.values().detach().requires_grad_(input_wants_gradient);
    const auto input = x.with_values(leaf);
    const auto encode = [&](const Tagger::Frames& frames) { return model.encode(frames); };
    const auto nested = [&](const Tagger::Frames& frames) {
      return model.dropout(tl::nn::checkpoint(model.gru, tl::nn::checkpoint(encode, frames)));
    };
    const auto y = recomputes ? tl::nn::checkpoint(nested, input) : model.dropout(model.gru(encode(input)));
    const auto loss = Tagger::loss_of(model.dropout(model.output(y)));
    loss.backward();
    test::Values values = test::all_values(model);
    const auto append = [&](const test::Tensor<float>& more) {
      std::ranges::copy(test::doubles(more), std::back_inserter(values));
    };
    tl::nn::for_each_parameter(model,
                               [&](const std::string& /*key*/, const auto& parameter) { append(parameter.grad()); });
    if (input_wants_gradient) append(leaf.grad());
    append(loss);
    append(tl::rand<float, test::Device>({2}));
    return values;
  };
  CHECK(outcome(true, true) == outcome(false, true));
  CHECK(outcome(true, false) == outcome(false, false));
}

}  // namespace limits_test
