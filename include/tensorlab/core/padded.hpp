// Padded<T, Device>: a batch of sequences with their lengths.
#pragma once

#include <limits>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/core/tensor.hpp"

namespace tensorlab {
namespace detail {

template <class Device>
using Lengths = Tensor<std::int32_t, Device>;

/// [batch, time, ..., channels] as kernels see it. Without lengths any shape will do: it is then rows of channels.
template <class Device>
Frames frames_of(const Shape& shape, const Lengths<Device>& lengths) {
  const int rank = shape.rank();
  if (!lengths.defined()) {
    return {.batch = 1, .time = shape.product(0, rank - 1), .width = 1, .channels = rank > 0 ? shape.back() : 1};
  }
  return {shape[0], shape[1], shape.product(2, rank - 1), rank > 2 ? shape.back() : 1, lengths.data()};
}

/// x with `value` in its padding, outside the graph. Writes in place if x is exclusive.
template <class T, class Device>
Tensor<T, Device> with_padding(Tensor<T, Device> x, const Lengths<Device>& lengths, T value = T(0)) {
  if (!lengths.defined()) return x;
  x = writable(std::move(x));
  launch<op::Mask, T, Device>(x.data(), frames_of(x.shape(), lengths), value);
  return x;
}

/// `with_padding` inside the graph. The caller sees to it that the gradient's padding is zero or gets masked.
template <class T, class Device>
Tensor<T, Device> masked(Tensor<T, Device> x, const Lengths<Device>& lengths, T value = T(0)) {
  // A second handle would make x shared, so its place in the graph is kept by one without storage.
  const Tensor<T, Device> origin(Handle(nullptr, 0, x.shape(), {}));
  origin.handle()->node = x.handle()->node;
  Tensor<T, Device> result = with_padding(std::move(x), lengths, value);
  attach_gradient("mask", result, pass_gradient, origin);
  set_second_order(result.handle(), SecondOrder::symmetric);
  return result;
}

/// `axis` counted from the start; throws if it is the batch or the time axis.
inline int feature_axis(const char* op, int axis, const Shape& shape, int extra = 0) {
  const int wrapped = wrap_axis(op, axis, shape, extra);
  if (wrapped < 2)
    fail<ShapeError>(op, ": axis ", axis, " of the Padded ", shape, " is its batch or time; use values()");
  return wrapped;
}

struct AlreadyMasked {};

template <class T, class Device>
void mask_in_place(const TensorData& values, const TensorData& lengths) {
  const auto tensor = [](const TensorData& data) {
    return Handle(data.storage, data.offset, data.shape, data.strides);
  };
  const Tensor<T, Device> x(tensor(values));
  const Tensor<T, Device> masked_x = packed(x);
  launch<op::Mask, T, Device>(masked_x.data(), frames_of(x.shape(), Lengths<Device>(tensor(lengths))), T(0));
  if (!x.is_contiguous()) launch<op::Copy, T, Device>(x.output(), masked_x.input());
}

/// Of several Padded views of one storage, the largest counts.
template <class T, class Device>
void keep_padding(const Tensor<T, Device>& values, const Lengths<Device>& lengths) {
  Storage* const storage = values.handle()->storage.get();
  if (storage == nullptr) return;
  const std::scoped_lock lock(PaddingKeeper::mutex);
  const auto kept = storage->padding_keeper ? storage->padding_keeper->values.lock() : nullptr;
  if (kept && kept->shape.numel() >= values.numel()) return;
  storage->padding_keeper =
      std::make_shared<PaddingKeeper>(PaddingKeeper{values.handle(), lengths.handle(), &mask_in_place<T, Device>});
}

/// Drops the gradient that reaches the padding. A loop may call `values()` in each step, and then needs only one.
template <class T, class Device>
class ValuesNode final : public TypedNode<T, Device> {
 public:
  TENSORLAB_SHARED static std::shared_ptr<Node> over(const Tensor<T, Device>& values, const Lengths<Device>& lengths) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    const std::shared_ptr<Node>& source = values.handle()->node;
    std::shared_ptr<Node> node = source->masked_values.lock();
    if (node && static_cast<const ValuesNode&>(*node).lengths_.handle() == lengths.handle()) return node;
    node = own_node(new ValuesNode(values.shape(), lengths));
    node->inputs.push_back(source);
    source->masked_values = node;
    return node;
  }

  void apply(Handle gradient, std::span<Handle> results) override {
    results[0] = with_padding(Tensor<T, Device>(std::move(gradient)), lengths_).handle();
  }

 private:
  ValuesNode(const Shape& sizes, Lengths<Device> lengths)
      : TypedNode<T, Device>("values", sizes, false), lengths_(std::move(lengths)) {
    this->second_order = SecondOrder::symmetric;
  }

  Lengths<Device> lengths_;
};

}  // namespace detail

/// A batch [batch, time, ...] with the number of real frames of each row. The padding is always zero, in values and
/// in gradients, so a row's result does not depend on what it is batched with.
template <class T = float, class Device = Cpu>
class [[nodiscard]] Padded {
 public:
  using value_type = T;
  using device_type = Device;
  template <class U, class OtherDevice = Device>
  using rebind = Padded<U, OtherDevice>;

  Padded() = default;
  Padded(const Padded&) = default;
  Padded(Padded&&) noexcept = default;
  ~Padded() = default;

  /// Makes this handle refer to another batch.
  Padded& operator=(const Padded&) & = default;
  Padded& operator=(Padded&&) & noexcept = default;
  /// Internal: says that assigning to a temporary would do nothing.
  template <class Value = Padded>
  void operator=(Value&& /*value*/) const&& {  // NOLINT(misc-unconventional-assign-operator)
    detail::refuse_assignment<Value>();
  }

  /// Every frame is real.
  explicit Padded(const Tensor<T, Device>& values)
      : values_(checked(values)), lengths_(full<std::int32_t, Device>({size(0)}, static_cast<std::int32_t>(size(1)))) {}

  /// Whatever `values` holds past a row's length, NaN too, is replaced by zeros, in a copy unless it is moved in.
  template <class Length, class LengthDevice>
  Padded(Tensor<T, Device> values, const Tensor<Length, LengthDevice>& lengths);

  Padded(detail::AlreadyMasked /*promise*/, Tensor<T, Device> values, detail::Lengths<Device> lengths)
      : values_(std::move(values)), lengths_(std::move(lengths)) {}

  /// The batch as a Tensor. Gradients that reach its padding are dropped, and so is what is written there in place.
  [[nodiscard]] Tensor<T, Device> values() const {
    if (!defined()) return {};
    detail::keep_padding(values_, lengths_);
    Tensor<T, Device> result = values_.detach();
    if constexpr (is_differentiable<T>) {
      if (requires_grad()) result.handle()->node = detail::ValuesNode<T, Device>::over(values_, lengths_);
    }
    return result;
  }

  /// [batch]. Results of ops share it, so changing it in place throws.
  [[nodiscard]] const Tensor<std::int32_t, Device>& lengths() const {
    if (lengths_.defined() && lengths_.handle()->storage) {
      lengths_.handle()->storage->holds_lengths.store(true, std::memory_order_relaxed);
    }
    return lengths_;
  }

  /// [batch, time], true for real frames.
  [[nodiscard]] Tensor<bool, Device> mask() const {
    return detail::with_padding(ones<bool, Device>({size(0), size(1)}), lengths_);
  }

  /// Other values [batch, time, ...] under these lengths. Their padding becomes zero.
  template <class U, class OtherDevice>
  [[nodiscard]] Padded<U, Device> with_values(Tensor<U, OtherDevice> other) const {
    if constexpr (gate<op::Mask, U, Device, Tensor<U, OtherDevice>>()) {
      check_batch_and_time("with_values", other.shape());
      return {detail::AlreadyMasked{}, detail::masked(std::move(other), lengths_), lengths_};
    }
    return {};
  }

  [[nodiscard]] bool defined() const { return values_.defined(); }
  [[nodiscard]] const Shape& shape() const { return values_.shape(); }
  [[nodiscard]] int dim() const { return values_.dim(); }
  [[nodiscard]] std::int64_t size(Axis axis) const { return values_.size(axis); }
  [[nodiscard]] bool requires_grad() const { return values_.requires_grad(); }
  [[nodiscard]] Padded detach() const { return {detail::AlreadyMasked{}, values_.detach(), lengths_}; }
  /// As for a Tensor, with a Padded as the gradient. A hook on `values()` would see only the uses of that Tensor.
  template <class Hook>
  HookHandle register_hook(Hook hook) const {
    return values_.register_hook([hook = std::move(hook), lengths = lengths_](const Tensor<T, Device>& given) mutable {
      return detail::call_hook(hook, Padded(detail::AlreadyMasked{}, given, lengths)).values(detail::AlreadyMasked{});
    });
  }

  /// This and the next are Tensor's views, on the axes from 2 on. For time, see `match_lengths`, `pad` and `values`.
  [[nodiscard]] Padded reshape(const Shape& sizes) const { return viewed("reshape", values_.reshape(sizes)); }
  [[nodiscard]] Padded flatten(Axis first = 2, Axis last = -1) const {
    return viewed("flatten", values_.flatten(feature_axis("flatten", first), last));
  }
  [[nodiscard]] Padded unsqueeze(Axis axis) const {
    return viewed("unsqueeze", values_.unsqueeze(feature_axis("unsqueeze", axis, 1)));
  }
  [[nodiscard]] Padded squeeze(Axis axis) const {
    return viewed("squeeze", values_.squeeze(feature_axis("squeeze", axis)));
  }
  [[nodiscard]] Padded permute(const Shape& axes) const {
    for (int i = 2; i < axes.rank(); ++i) (void)feature_axis("permute", static_cast<int>(axes[i]));
    if (!axes.empty() && detail::wrap_axis("permute", axes[0], shape()) != 0) (void)feature_axis("permute", 0);
    return viewed("permute", values_.permute(axes));
  }
  [[nodiscard]] Padded transpose(Axis a, Axis b) const {
    return viewed("transpose", values_.transpose(feature_axis("transpose", a), feature_axis("transpose", b)));
  }
  [[nodiscard]] Padded slice(Axis axis, Integer start, Integer stop = to_end, Integer step = 1) const {
    return viewed("slice", values_.slice(feature_axis("slice", axis), start, stop, step));
  }
  [[nodiscard]] Padded select(Axis axis, Integer index) const {
    return viewed("select", values_.select(feature_axis("select", axis), index));
  }

  /// Tensor's subscripts, on the axes from 2 on: `x[{ellipsis, Slice{0, 40}}]`. They need ops/subscript.hpp.
  [[nodiscard]] auto operator[](std::initializer_list<detail::ViewItem> items) const {
    return detail::Subscripting<Padded>::view(*this, items);
  }
  template <class = void>
  [[nodiscard]] auto operator[](std::initializer_list<detail::IndexItem<Device>> items) const {
    return detail::Subscripting<Padded>::copy(*this, items);
  }
  /// What a mask [batch, time, ...] selects of the real frames, as a Tensor. It waits for a Cuda device.
  template <detail::TensorLike Mask>
  [[nodiscard]] auto operator[](const Mask& selected) const {
    return detail::Subscripting<Padded>::by_tensor(*this, selected);
  }

  /// The real elements of each row. On Cuda it waits for the device.
  [[nodiscard]] std::vector<std::vector<T>> to_vectors() const {
    const std::vector<T> flat = values_.to_vector();
    const std::int64_t frame_size = shape().product(2, dim());
    std::vector<std::vector<T>> rows;
    for (const std::int32_t length : lengths_.to_vector()) {
      const auto first = flat.begin() + std::ssize(rows) * size(1) * frame_size;
      rows.emplace_back(first, first + length * frame_size);
    }
    return rows;
  }

  /// `values()` without the masking of gradients, for ops that keep the gradient's padding zero themselves.
  [[nodiscard]] const Tensor<T, Device>& values(detail::AlreadyMasked /*promise*/) const { return values_; }

 private:
  [[nodiscard]] int feature_axis(const char* op, int axis, int extra = 0) const {
    return detail::feature_axis(op, axis, shape(), extra);
  }

  static const Tensor<T, Device>& checked(const Tensor<T, Device>& values) {
    if (values.dim() < 2 || values.size(1) > std::numeric_limits<std::int32_t>::max()) {
      detail::fail<ShapeError>("Padded: values must be [batch, time, ...] with time below 2^31, not ", values.shape());
    }
    return values;
  }

  void check_batch_and_time(const char* op, const Shape& other) const {
    if (other.rank() < 2 || other[0] != size(0) || other[1] != size(1)) {
      detail::fail<ShapeError>(op, ": ", other, " does not keep the batch and time of the Padded ", shape());
    }
  }

  [[nodiscard]] Padded viewed(const char* op, Tensor<T, Device> view) const {
    check_batch_and_time(op, view.shape());
    return {detail::AlreadyMasked{}, std::move(view), lengths_};
  }

  Tensor<T, Device> values_;
  Tensor<std::int32_t, Device> lengths_;
};

template <class T, class Device>
template <class Length, class LengthDevice>
Padded<T, Device>::Padded(Tensor<T, Device> values, const Tensor<Length, LengthDevice>& lengths) {
  static_assert(is_integer<Length>, "tensorlab: lengths must have an integer dtype");
  if constexpr (is_integer<Length>) {
    if constexpr (gate<op::Lengths, Length, Device, Tensor<Length, LengthDevice>>()) {
      if (lengths.shape() != Shape{checked(values).size(0)}) {
        detail::fail<ShapeError>("Padded: values ", values.shape(), " need one length a row, not ", lengths.shape());
      }
      const auto given = detail::packed(lengths);
      lengths_ = detail::allocate<std::int32_t, Device>(lengths.shape());
      launch<op::Lengths, Length, Device>(
          given.numel(), detail::CheckedLengths<Length>{lengths_.data(), given.data(), values.size(1)});
      values_ = detail::masked(std::move(values), lengths_);
    }
  }
}

template <class T, class Device>
Padded(const Tensor<T, Device>&) -> Padded<T, Device>;
template <class T, class Device, class Length, class LengthDevice>
Padded(Tensor<T, Device>, const Tensor<Length, LengthDevice>&) -> Padded<T, Device>;

/// `value` in x's shape. The padding of a Padded stays zero.
template <class T, class Device>
Padded<T, Device> full_like(const Padded<T, Device>& x, std::type_identity_t<Element<T>> value) {
  return x.with_values(full<T, Device>(x.shape(), value));
}

/// Zeros with x's shape, and a Padded's lengths.
template <class T, class Device>
Padded<T, Device> zeros_like(const Padded<T, Device>& x) {
  return full_like(x, T(0));
}

/// Ones in x's shape. The padding of a Padded stays zero.
template <class T, class Device>
Padded<T, Device> ones_like(const Padded<T, Device>& x) {
  return full_like(x, T(1));
}

/// Joins rows [time_i, ...] into a batch whose time is the longest, or `time` if that is more. Takes no gradients.
template <class T, class Device>
Padded<T, Device> pad_sequence(const std::vector<Tensor<T, Device>>& rows, Integer time = 0) {
  if (rows.empty()) detail::fail<ShapeError>("pad_sequence: there are no rows");
  std::vector<std::int64_t> lengths;
  Shape shape = rows[0].shape();
  for (const auto& row : rows) {
    shape[0] = lengths.emplace_back(row.size(0));
    if (row.shape() != shape) detail::fail<ShapeError>("pad_sequence: rows ", rows[0].shape(), " and ", row.shape());
    time = std::max<std::int64_t>(time, shape[0]);
  }
  shape[0] = time;
  shape.insert(0, std::ssize(rows));
  auto values = empty<T, Device>(shape);
  for (std::int64_t b = 0; b < shape[0]; ++b) values.select(0, b).slice(0, 0, lengths[b]).copy_(rows[b]);
  return {std::move(values), tensor<std::int64_t, Device>(lengths)};
}

}  // namespace tensorlab
