// Building a model without drawing the initial values that a load is about to overwrite.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "tensorlab/base/function_ref.hpp"
#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/tensor.hpp"

namespace tensorlab {
namespace detail {

/// Writes all elements of `target`, from a `source` such as a random key, and from plain `settings`.
using Fill = void (*)(const Handle& target, const Handle& source, const void* settings);

/// The write that a Storage is waiting for. `Tensor::data()` runs it, so no op can see the memory before it.
class DeferredFill final : public DeferredWrite {
 public:
  static constexpr std::size_t most_bytes = 64;

  /// The storages that have waited within one `nn::with_deferred_init`, the latest first.
  struct Waiting {
    std::weak_ptr<Storage> storage;
    Waiting* earlier;
  };

  /// Null unless this thread defers.
  TENSORLAB_SHARED static inline thread_local Waiting** waiting = nullptr;

  /// Runs `fill` now, unless this thread defers.
  static void request(const Handle& target, Fill fill, const Handle& source, const void* settings, std::size_t bytes);

  /// Calls `write`, which sets every element of `target`, in place of the fill that those elements wait for.
  static void overwrite(const Handle& target, FunctionRef<void()> write);

  /// Calls `body`, and then runs the fills that it left waiting.
  static void defer_within(FunctionRef<void()> body);

  void run(const std::shared_ptr<Storage>& storage) const override;
  [[nodiscard]] std::int64_t count() const override { return shape_.numel(); }

 private:
  [[nodiscard]] static bool is_covered_by(const TensorData& target);

  Fill fill_ = nullptr;
  Handle source_;
  alignas(std::max_align_t) std::array<char, most_bytes> settings_{};
  std::int64_t offset_ = 0;
  Shape shape_, strides_;
};

template <class T, class Device, class Settings>
void fill_or_defer(const Tensor<T, Device>& x, Fill fill, const Handle& source, const Settings& settings) {
  static_assert(std::is_trivially_copyable_v<Settings> && sizeof(Settings) <= DeferredFill::most_bytes);
  const auto* const place = static_cast<const void*>(&settings);
  if constexpr (is_meta<Device>) {
    fill(x.handle(), source, place);  // which only passes the gates
  } else {
    DeferredFill::request(x.handle(), fill, source, place, sizeof(Settings));
  }
}

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED void DeferredFill::request(const Handle& target, Fill fill, const Handle& source,
                                                                const void* settings, std::size_t bytes) {
  Storage& storage = *target->storage;
  if (waiting == nullptr || storage.foreign || storage.padding_keeper || !is_dense(target->shape, target->strides))
    return fill(target, source, settings);
  if (storage.deferred && !is_covered_by(*target)) run_deferred(target->storage);
  auto deferred = std::make_shared<DeferredFill>();
  deferred->fill_ = fill;
  deferred->source_ = source;
  std::memcpy(deferred->settings_.data(), settings, bytes);
  deferred->offset_ = target->offset;
  deferred->shape_ = target->shape;
  deferred->strides_ = target->strides;
  *waiting = new Waiting{target->storage, *waiting};
  storage.deferred = std::move(deferred);
}

TENSORLAB_COMPILED bool DeferredFill::is_covered_by(const TensorData& target) {
  const auto& fill = static_cast<const DeferredFill&>(*target.storage->deferred);
  return is_dense(target.shape, target.strides) && target.offset <= fill.offset_ &&
         target.offset + target.shape.numel() >= fill.offset_ + fill.shape_.numel();
}

TENSORLAB_COMPILED void DeferredFill::overwrite(const Handle& target, FunctionRef<void()> write) {
  if (!target->storage->deferred || !is_covered_by(*target)) return write();
  instead_of_deferred(*target->storage, [&](const DeferredWrite& /*skipped*/) { write(); });
}

TENSORLAB_COMPILED void DeferredFill::defer_within(FunctionRef<void()> body) {
  // After an exception, whatever is still there goes on waiting, and is filled when it is first used.
  struct List {
    Waiting* latest = nullptr;
    ~List() {
      while (latest != nullptr) delete std::exchange(latest, latest->earlier);
    }
  } list;
  {
    const Setting deferring(waiting, &list.latest);
    body();
  }
  if (waiting != nullptr) {  // an outer call may yet load them
    while (list.latest != nullptr) {
      Waiting* const next = std::exchange(list.latest, list.latest->earlier);
      next->earlier = std::exchange(*waiting, next);
    }
  }
  for (const Waiting* next = list.latest; next != nullptr; next = next->earlier) {
    if (const auto storage = next->storage.lock(); storage && storage->deferred) run_deferred(storage);
  }
}

TENSORLAB_COMPILED void DeferredFill::run(const std::shared_ptr<Storage>& storage) const {
  fill_(Handle(storage, offset_, shape_, strides_), source_, settings_.data());
}
#endif

}  // namespace detail

namespace nn {

/// Calls `build_and_load()`, and returns its result. Within it, layers and `nn::init` put off drawing random weights,
/// and `io::load` cancels the draws of those that it overwrites. Any other weight is drawn when it is first used, or
/// else before this returns, and has the same bits as without this call. The exception is `weight_g` of a weight
/// norm, which takes the norms that `weight_v` has at that moment. Other threads must not use the model within it.
template <class F>
auto with_deferred_init(F&& build_and_load) {
  using Result = std::invoke_result_t<F&>;
  if constexpr (std::is_void_v<Result>) {
    detail::DeferredFill::defer_within([&] { build_and_load(); });
  } else {
    std::optional<Result> result;
    detail::DeferredFill::defer_within([&] { result.emplace(build_and_load()); });
    return Result(std::move(*result));
  }
}

}  // namespace nn
}  // namespace tensorlab
