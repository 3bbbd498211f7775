// A model's parameters, sorted into groups of one dtype and device behind an interface that names neither.
#pragma once

#include <cstdint>
#include <memory>
#include <typeinfo>
#include <vector>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/grad_clip.hpp"

namespace tensorlab::detail {

/// Where one group's sum of squared gradients lies.
struct SquareSumPlace {
  const std::type_info* backend;
  int slot;
  const double* data;
  void (*download)(int slot, void* host, const void* from, std::size_t bytes);
};

class DeviceGroup {
 public:
  DeviceGroup() = default;
  DeviceGroup(const DeviceGroup&) = delete;
  DeviceGroup& operator=(const DeviceGroup&) = delete;
  virtual ~DeviceGroup() = default;

  /// Lists the parameters that have a gradient now, and sums their squares as number `index` of `groups`.
  virtual SquareSumPlace measure(std::int64_t index, std::int64_t groups, bool nan_after_fault) = 0;
  /// Takes in the sum of another group.
  virtual void receive(std::int64_t index, const SquareSumPlace& sum) = 0;
};

/// `Interface` derives from DeviceGroup.
template <class Interface, class T, class Device>
class TypedGroup : public Interface {
 public:
  SquareSumPlace measure(std::int64_t index, std::int64_t groups, bool nan_after_fault) final {
    list_gradients();
    sums_ = allocate<double, Device>({groups});
    double* const own = sum_at(index).data();
    grad_square_sum<T, Device>(own, table_, nan_after_fault);
    return {&typeid(typename Device::backend), Device::slot, own, &RuntimeOf<Device>::download};
  }

  void receive(std::int64_t index, const SquareSumPlace& sum) final {
    if (is_meta<Device> || sum.data == nullptr) return;
    const Tensor<double, Device> target = sum_at(index);
    if (*sum.backend == typeid(typename Device::backend)) {
      if (sum.slot == Device::slot) {
        return launch<op::Copy, double, Device>(target.output(), View<const double>{sum.data, {}, {}});
      }
      if constexpr (requires { &RuntimeOf<Device>::transfer; }) {
        return RuntimeOf<Device>::transfer(Device::slot, target.data(), sum.slot, sum.data, sizeof(double));
      }
    }
    double value = 0;
    sum.download(sum.slot, &value, sum.data, sizeof(double));
    target.fill_(value);
  }

 protected:
  using Entries = typename ResidentTable<T, Device>::Entries;

  /// One for each parameter that has a gradient.
  virtual Entries entries() = 0;

  void list_gradients() { table_ = resident_.assign(entries()); }
  [[nodiscard]] const ParameterTable<T>& table() const { return table_; }
  [[nodiscard]] SquareSums squares() const { return {sums_.data(), sums_.numel()}; }

 private:
  [[nodiscard]] Tensor<double, Device> sum_at(std::int64_t index) const { return alias(sums_, {}, {}, index); }

  ResidentTable<T, Device> resident_;
  ParameterTable<T> table_;
  Tensor<double, Device> sums_;
};

template <class Interface>
using Groups = std::vector<std::unique_ptr<Interface>>;

/// Null if there is none.
template <class Group, class Interface>
Group* find_group(const Groups<Interface>& groups) {
  for (const auto& group : groups) {
    if (auto* found = dynamic_cast<Group*>(group.get())) return found;
  }
  return nullptr;
}

template <class Group, class Interface, class... Arguments>
Group& find_or_add_group(Groups<Interface>& groups, const Arguments&... arguments) {
  if (auto* found = find_group<Group>(groups)) return *found;
  return static_cast<Group&>(*groups.emplace_back(std::make_unique<Group>(arguments...)));
}

/// Gives each group the whole model's gradient norm. It waits only for a model that lies partly on Cpu and partly not.
template <class Interface>
void measure_together(const Groups<Interface>& groups, bool nan_after_fault) {
  const std::int64_t count = std::ssize(groups);
  std::vector<SquareSumPlace> sums(groups.size());
  for (std::int64_t i = 0; i < count; ++i) sums[i] = groups[i]->measure(i, count, nan_after_fault);
  for (std::int64_t to = 0; to < count; ++to) {
    for (std::int64_t from = 0; from < count; ++from) {
      if (from != to) groups[to]->receive(from, sums[from]);
    }
  }
}

}  // namespace tensorlab::detail
