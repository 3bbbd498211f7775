// An optimizer's state divided among the ranks, and its file, which is that of an undivided one.
#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "tensorlab/distributed/group.hpp"
#include "tensorlab/io/safetensors.hpp"
#include "tensorlab/optim/optimizer.hpp"

namespace tensorlab {
namespace detail {

struct Delegation {
  /// Other ranks step these parameters, and `fetch` brings their results after each step.
  static void begin(optim::Optimizer& optimizer, const std::vector<Handle>& parameters, std::function<void()> fetch) {
    for (const auto& group : optimizer.groups_) {
      for (const Handle& parameter : parameters) group->delegate(parameter);
    }
    optimizer.fetch_delegated_ = std::move(fetch);
  }
};

/// For each parameter. The largest goes first, to the rank that has least; those that are frozen come last.
inline std::vector<int> choose_owners(const std::vector<Handle>& parameters, int ranks) {
  std::vector<std::size_t> order;
  while (order.size() < parameters.size()) order.push_back(order.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return std::pair(parameters[i]->node != nullptr, parameters[i]->shape.numel());
  });
  std::vector<int> owners(parameters.size());
  std::vector<std::int64_t> loads(ranks);
  for (const std::size_t i : order) {
    owners[i] = static_cast<int>(std::ranges::min_element(loads) - loads.begin());
    loads[owners[i]] += parameters[i]->shape.numel();
  }
  return owners;
}

/// x of rank `owner`, on the host. The others need not know its shape.
template <class T, class Device>
Tensor<T> fetch_from(int owner, const Tensor<T, Device>& x) {
  const bool is_here = transport().place.rank == owner;
  const Shape shape = gather_values(is_here ? x.shape() : Shape())[owner];
  const Tensor<T> values = is_here ? packed(to<Cpu>(x)) : allocate<T, Cpu>(shape);
  broadcast_in_place(values, owner);
  return values;
}

/// All ranks call it. That of rank 0 holds the whole state.
template <class Model>
io::SafetensorsWriter gather_state(const optim::Optimizer& optimizer, const Model& model) {
  auto state = optimizer.state(model);
  std::string held;
  state.for_each_member([&](std::string_view /*key*/, const auto& x) { held += x.defined() ? '1' : '0'; });
  const std::vector<std::string> holdings = distributed::world().all_gather(held);

  io::SafetensorsWriter writer;
  std::set<Handle> seen;
  std::size_t index = 0;
  state.for_each_member([&](std::string_view key, const auto& x) {
    const auto owner = std::ranges::find(holdings, '1', [&](const std::string& flags) { return flags.at(index); });
    ++index;
    if (owner == holdings.begin()) {
      if (x.defined() && seen.insert(x.handle()).second) writer.add(std::string(key), x);
    } else if (owner != holdings.end()) {
      const auto values = fetch_from(static_cast<int>(owner - holdings.begin()), x);
      if (transport().place.rank == 0) writer.add(std::string(key), values);
    }
  });
  return writer;
}

/// As patterns for io::LoadOptions.
template <class Model>
std::vector<std::string> keys_of_other_ranks(const optim::Optimizer& optimizer, const Model& model) {
  std::vector<std::string> patterns;
  if (!optimizer.is_sharded()) return patterns;
  optimizer.state(model).for_each_member([&](std::string_view key, const auto& x) {
    if (x.defined()) return;
    for (std::string& pattern = patterns.emplace_back(); const char letter : key) pattern += {'\\', letter};
  });
  return patterns;
}

}  // namespace detail

namespace distributed {

/// Each rank keeps the state of about 1/N of the parameters, steps those, and sends them to the others within
/// `optimizer.step()`. The gradients must be the same on all ranks, as DataParallel leaves them.
template <class Model>
void shard_optimizer(optim::Optimizer& optimizer, const Model& model) {
  if (optimizer.is_sharded()) detail::fail("shard_optimizer: the optimizer is sharded already");
  std::vector<detail::Handle> parameters, foreign;
  nn::for_each_parameter(model, [&](const std::string& /*key*/, const auto& x) { parameters.push_back(x.handle()); });
  const std::vector<int> owners = detail::choose_owners(parameters, world().size());

  std::string plan;
  std::vector<std::function<void()>> sends;
  nn::for_each_parameter(model, [&]<class P>(const std::string& key, const P& parameter) {
    const int owner = owners[sends.size()];
    plan += detail::message(key, ' ', parameter.shape(), " on rank ", owner, '\n');
    if (owner != world().rank()) foreign.push_back(parameter.handle());
    sends.emplace_back([owner, x = TensorOf<P>(parameter)] {
      if (x.grad().defined()) detail::broadcast_in_place(x, owner, detail::Completion::later);
    });
  });
  world().check_same("shard_optimizer", plan);
  detail::Delegation::begin(optimizer, foreign, [sends] {
    detail::rendezvous("a sharded optimizer's step");
    for (const auto& send : sends) send();
    detail::transport().finish();
  });
}

/// All ranks call it, and rank 0 writes what `io::save(optimizer.state(model), path)` would without sharding.
template <class Model>
void save_optimizer(const optim::Optimizer& optimizer, const Model& model, const std::filesystem::path& path) {
  const io::SafetensorsWriter writer = detail::gather_state(optimizer, model);
  world().together([&] {
    if (world().rank() == 0) writer.write(path);
  });
}

/// Each rank reads its own part of such a file, whatever the number of ranks that wrote it.
template <class Model>
void load_optimizer(optim::Optimizer& optimizer, const Model& model, const std::filesystem::path& path) {
  auto state = optimizer.state(model);
  io::load(state, path, {.ignore = detail::keys_of_other_ranks(optimizer, model)});
}

}  // namespace distributed
}  // namespace tensorlab
