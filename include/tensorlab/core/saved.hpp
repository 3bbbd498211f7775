// What an op keeps for its backward pass.
#pragma once

#include <cstdint>
#include <memory>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/tensor_class.hpp"

namespace tensorlab {
namespace detail {

/// Makes an op's result again from what that op keeps for its own backward, so that later ops need not keep the result.
class Recipe {
 public:
  explicit Recipe(const Handle& result) : made_(result->storage) {}
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;
  virtual ~Recipe() = default;

  /// Computes nothing while the result is still held elsewhere.
  std::shared_ptr<Storage> storage();
  /// For when the result is about to be overwritten.
  void forget_result() { made_.reset(); }

 private:
  [[nodiscard]] virtual Handle make() const = 0;

  std::weak_ptr<Storage> made_;
};

/// The part of Saved that depends on no dtype.
class SavedVersion {
 public:
  SavedVersion() = default;
  /// `kept` is an alias that nobody else has. It loses its storage if a recipe can make that again, unless it
  /// has left the graph: its user then expects no tie to what it was made from.
  SavedVersion(const char* op, const Handle& kept, bool is_in_graph, std::uint8_t element_bytes);
  [[gnu::noinline]] SavedVersion(const SavedVersion&) = default;
  [[gnu::noinline]] SavedVersion& operator=(const SavedVersion&) = default;
  [[gnu::noinline]] ~SavedVersion() = default;

  void restore(const Handle& kept) const;

 private:
  const char* op_ = "";
  std::shared_ptr<Recipe> recipe_;
  std::uint64_t version_ = 0;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::shared_ptr<Storage> Recipe::storage() {
  std::shared_ptr<Storage> held = made_.lock();
  if (!held) made_ = held = make()->storage;
  return held;
}

[[gnu::noinline]] TENSORLAB_COMPILED SavedVersion::SavedVersion(const char* op, const Handle& kept, bool is_in_graph,
                                                                std::uint8_t element_bytes)
    : op_(op) {
  if (!kept) return;
  kept->saved_element_bytes = element_bytes;
  version_ = kept->storage->version;
  if (version_ == 0 && is_in_graph) recipe_ = kept->storage->recipe.lock();
  if (recipe_) kept->set_storage(nullptr);
}

[[gnu::noinline]] TENSORLAB_COMPILED void SavedVersion::restore(const Handle& kept) const {
  if (!kept) return;
  if (!kept->storage) kept->set_storage(recipe_->storage());
  if (kept->storage->version != version_ + kept->missed_writes) {
    fail(op_, ": backward needs a tensor ", kept->shape, " that was changed in place since forward");
  }
}
#endif

}  // namespace detail

/// Keeps a tensor for backward, and notices if it is changed in place before then. A write that records a gradient
/// leaves it a copy instead, so take its address and its strides in backward, not in forward.
template <class T, class Device>
class Saved {
 public:
  Saved() = default;
  /// x may be undefined.
  [[gnu::noinline]] Saved(const char* op, const Tensor<T, Device>& x)
      : tensor_(x.defined() ? x.detach() : x), state_(op, tensor_.handle(), x.requires_grad(), sizeof(T)) {}

  const Tensor<T, Device>& operator*() const {
    state_.restore(tensor_.handle());
    return tensor_;
  }
  const Tensor<T, Device>* operator->() const { return &**this; }

 private:
  Tensor<T, Device> tensor_;
  detail::SavedVersion state_;
};

}  // namespace tensorlab
