// Ops over the gradients of many parameters, in a number of launches that does not grow with theirs. optim/ has the
// public forms.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "tensorlab/core/tensor.hpp"
#include "tensorlab/ops/grad_clip/op.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/grad_clip/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/grad_clip/cuda.cuh"
#endif

namespace tensorlab::detail {

/// Keeps a ParameterTable in the device's memory, and uploads it again only when its entries change.
template <class T, class Device>
class ResidentTable {
 public:
  using Entries = std::vector<ParameterEntry<T>>;

  /// The result holds until the next call.
  ParameterTable<T> assign(Entries entries) {
    ParameterTable<T> table{.size = std::ssize(entries)};
    for (auto& entry : entries) {
      entry.first_chunk = table.chunks;
      table.chunks += ceil_div(entry.count, table.chunk_size);
    }
    const bool capturing = is_being_captured<Device>();
    if (!uploaded_ || entries != entries_) {
      bytes_ = allocate<std::uint8_t, Device>({table.size * static_cast<std::int64_t>(sizeof(ParameterEntry<T>))});
      upload(bytes_, entries.data());
      entries_ = std::move(entries);
      uploaded_ = !capturing;  // a captured upload happens only when the graph runs
    } else if (capturing && (in_graphs_.empty() || in_graphs_.back().data() != bytes_.data())) {
      in_graphs_.push_back(bytes_);
    }
    table.entries = reinterpret_cast<const ParameterEntry<T>*>(bytes_.data());
    return table;
  }

 private:
  Entries entries_;
  Tensor<std::uint8_t, Device> bytes_;
  bool uploaded_ = false;
  std::vector<Tensor<std::uint8_t, Device>> in_graphs_;  // which read them at each replay, whatever came since
};

/// Writes the sum of the table's squared gradients to `sum`, in the device's memory.
template <class T, class Device>
void grad_square_sum(double* sum, const ParameterTable<T>& table, bool nan_after_fault) {
  const auto workspace = allocate<double, Device>({table.chunks});
  launch<op::GradSquareSum, T, Device>(sum, workspace.data(), table, nan_after_fault);
}

}  // namespace tensorlab::detail
