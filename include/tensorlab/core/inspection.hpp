// Looks at ops' results as they are made: for summaries, and for the first NaN.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <initializer_list>
#include <string>

#include "tensorlab/base/convert.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/allocate.hpp"
#include "tensorlab/core/packed_weight.hpp"

namespace tensorlab {
namespace detail {

/// A tensor of any dtype and device.
struct Inspected {
  const TensorData* tensor;                   ///< Null if it is undefined.
  bool (*has_nan)(const TensorData& tensor);  ///< Null if it has no floating-point data.
};

/// It reads on the host, so that a program needs no kernel for it.
template <class T, class Device>
[[gnu::cold]] bool has_nan(const TensorData& tensor) {
  if (!tensor.storage || tensor.shape.numel() == 0) return false;
  if (const auto packed = packed_weight_of(tensor.storage)) {
    return !packed->is_finite &&
           has_nan<T, Device>(*unpacked(Handle(tensor.storage, tensor.offset, tensor.shape, tensor.strides)));
  }
  std::int64_t span = 1;
  for (int axis = 0; axis < tensor.shape.rank(); ++axis) span += (tensor.shape[axis] - 1) * tensor.strides[axis];
  std::string bytes(span * sizeof(T), '\0');
  RuntimeOf<Device>::download(Device::slot, bytes.data(),
                              static_cast<const T*>(tensor.storage->memory.get()) + tensor.offset, bytes.size());
  const Loop<1> loop(tensor.shape, {&tensor.strides});
  for (std::int64_t i = 0; i < loop.count; ++i) {
    T value;
    std::memcpy(static_cast<void*>(&value), &bytes[loop.offsets(i)[0] * sizeof(T)], sizeof(T));
    if (__builtin_isnan(convert<double>(value))) return true;
  }
  return false;
}

inline namespace TENSORLAB_COMPILER {

template <class T, class Device>
Inspected inspected(const Tensor<T, Device>& x) {
  if constexpr (is_floating<T> && !is_meta<Device> && requires { &RuntimeOf<Device>::download; })
    return {x.handle().get(), &has_nan<T, Device>};
  return {x.handle().get(), nullptr};
}

}  // namespace TENSORLAB_COMPILER

class ResultObserver {
 public:
  ResultObserver() = default;
  ResultObserver(const ResultObserver&) = delete;
  ResultObserver& operator=(const ResultObserver&) = delete;
  virtual ~ResultObserver() = default;
  virtual void see(const char* op, const TensorData& result, std::initializer_list<Inspected> inputs) = 0;
};
TENSORLAB_SHARED inline thread_local ResultObserver* result_observer = nullptr;

TENSORLAB_SHARED inline std::atomic<bool> detects_nan{false};

void inspect_result(const char* op, Inspected result, std::initializer_list<Inspected> inputs);

void inspect_gradients(const char* op, std::initializer_list<Inspected> gradients);

#if !defined(TENSORLAB_PREBUILT)
inline bool holds_nan(const Inspected& x) {
  return x.tensor != nullptr && x.has_nan != nullptr && x.has_nan(*x.tensor);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void inspect_result(const char* op, Inspected result,
                                                                    std::initializer_list<Inspected> inputs) {
  if (result.tensor == nullptr) return;
  if (result_observer != nullptr) result_observer->see(op, *result.tensor, inputs);
  // A view computes nothing, and may be of memory that is yet to be written. Backward has a check of its own.
  const auto is_viewed = [&](const Inspected& input) {
    return input.tensor != nullptr && input.tensor->storage == result.tensor->storage;
  };
  if (!detects_nan || (watch_state.in_backward && !is_recomputing) ||
      std::any_of(inputs.begin(), inputs.end(), is_viewed) || !holds_nan(result))
    return;
  std::string shapes;
  for (const Inspected& input : inputs) {
    if (holds_nan(input))
      fail(op, ": its operand ", input.tensor->shape, " holds NaN that no op made; look at the data and the weights");
    if (input.tensor != nullptr) shapes += message(shapes.empty() ? " from " : " and ", input.tensor->shape);
  }
  fail(op, ": is the first op to produce NaN, in its result ", result.tensor->shape, shapes);
}

[[gnu::cold, gnu::noinline]] TENSORLAB_COMPILED void inspect_gradients(const char* op,
                                                                       std::initializer_list<Inspected> gradients) {
  for (const Inspected& gradient : gradients) {
    if (detects_nan && holds_nan(gradient))
      fail(op, ": its backward is the first to produce NaN, in the gradient ", gradient.tensor->shape);
  }
}
#endif

}  // namespace detail

/// While it is on, the first op whose result or gradient holds NaN throws an Error that names it. Every result is read
/// on the host, so it is slow. TENSORLAB_DETECT_NAN=1 turns it on from the start.
inline void set_detect_nan(bool detect) {
  if (detail::detects_nan.exchange(detect) != detect) detail::watchers += detect ? 1 : -1;
}

namespace detail {
TENSORLAB_SHARED inline const bool detects_nan_at_start =
    is_switched_on("TENSORLAB_DETECT_NAN") && (set_detect_nan(true), true);
}

}  // namespace tensorlab
