// Reading and writing x[...], with PyTorch's rules. core/slice.hpp has the words that go between the brackets.
#pragma once

#include <initializer_list>
#include <memory>
#include <type_traits>
#include <utility>

#include "tensorlab/ops/in_place.hpp"
#include "tensorlab/ops/subscript/selection.hpp"

namespace tensorlab {

/// What `x[...]` gives: the Tensor or Padded X of the selected elements, which is a copy if `IsCopy` and otherwise a
/// view. Assigning to `x[...]` itself writes to x. A variable that holds it behaves as any other X, so `=` rebinds
/// that.
template <class X, bool IsCopy>
class [[nodiscard]] Subscript : public X {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  using Where = std::conditional_t<IsCopy, std::shared_ptr<const detail::Selection<Device>>, detail::Destination>;

 public:
  Subscript() = default;
  /// For generic code that returns the type of its argument.
  Subscript(X value) : X(std::move(value)) {}
  /// Internal.
  Subscript(X selected, const detail::Handle& origin, Where where)
      : X(std::move(selected)), origin_(origin), where_(std::move(where)) {}
  Subscript(const Subscript&) = default;
  Subscript(Subscript&&) noexcept = default;
  ~Subscript() = default;

  /// Makes this variable refer to another tensor, and writes nothing.
  Subscript& operator=(const Subscript&) & = default;
  Subscript& operator=(Subscript&&) & noexcept = default;

  /// Writes a number, or a tensor that broadcasts, to the selected elements. Where indices repeat, the last counts. The
  /// gradient is recorded by the rules of `+=`.
  template <detail::OperandOrScalar V>
  void operator=(const V& value) && {  // NOLINT(misc-unconventional-assign-operator)
    write("subscript", detail::as_base(value));
  }

  using X::operator[];
  /// Internal: in `x[index][0] = y` the write would go to a copy, so the second subscript cannot be assigned to.
  template <class Item>
    requires IsCopy && (detail::TensorLike<Item> || std::is_convertible_v<Item, detail::ViewItem>)
  [[nodiscard]] auto operator[](const Item& item) && {
    return detail::as_base(static_cast<const X&>(*this)[item]);
  }
  /// Internal.
  [[nodiscard]] X operator[](std::initializer_list<detail::ViewItem> items) &&
    requires IsCopy
  {
    return static_cast<const X&>(*this)[items];
  }
  /// Internal.
  template <class = void>
    requires IsCopy
  [[nodiscard]] X operator[](std::initializer_list<detail::IndexItem<Device>> items) && {
    return static_cast<const X&>(*this)[items];
  }

  /// Internal: `+=` and its kin.
  template <class Update, class V>
  void update(const char* op, const V& value) const {
    if constexpr (detail::check_is_update<typename Update::Tag, X, V>()) {
      const X& selected = *this;
      detail::check_keeps_shape(op, selected, value);
      if (IsCopy || detail::update_needs_gradient(selected, value)) return write(op, Update::result(selected, value));
      if constexpr (!IsCopy) Update::in_place(op, selected, value);
    }
  }

 private:
  template <class V>
  void write(const char* op, const V& value) const {
    if constexpr (!Operand<V>) {
      const T number = Element<T>(value).checked(op);
      if constexpr (PaddedOperand<X>) return write_values(op, detail::values_of(full_like(*this, number)));
      write_values(op, {}, number);
    } else if constexpr (detail::check_is_update<op::Copy, X, V>()) {
      (void)value.shape();  // throws if it is undefined
      if constexpr (PaddedOperand<X>) detail::check_keeps_shape(op, *this, value);
      if constexpr (PaddedOperand<V>) (void)detail::broadcast_operands(op, *this, value);
      if constexpr (PaddedOperand<X> && !PaddedOperand<V>) {
        write_values(op, detail::values_of(this->with_values(broadcast_to(value, this->shape()))));
      } else {
        write_values(op, detail::values_of(value));
      }
    }
  }

  void write_values(const char* op, const TensorOf<X>& values, T number = T(0)) const {
    const TensorOf<X> origin(detail::Handle(origin_.lock()));
    if (!origin.defined()) detail::fail(op, ": the tensor that was subscripted no longer exists; use copy_ on a view");
    if constexpr (IsCopy) {
      detail::assign(op, origin, *where_, values, number);
    } else {
      detail::assign(op, origin, where_, values, number);
    }
  }

  std::weak_ptr<detail::TensorData> origin_;  ///< Weak, so that a copy does not keep all of x alive.
  Where where_;
};

namespace detail {

template <class X>
struct Subscripting {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;

  static Subscript<X, false> view(const X& x, std::initializer_list<ViewItem> items) {
    SubscriptView<T, Device> made("subscript", values_of(x), items, PaddedOperand<X>);
    return {rewrap<X>(std::move(made.view), lengths_of(x)), values_of(x).handle(), made.destination};
  }

  /// The result is a Tensor if the items may index the batch and time of a Padded.
  template <class Result = X>
  static Subscript<Result, true> copy(const X& x, std::initializer_list<IndexItem<Device>> items) {
    if constexpr (gate<op::Gather, T, Device>()) {
      SubscriptView<T, Device> from("subscript", values_of(x), items, PaddedOperand<Result>);
      auto selection = select(TENSORLAB_INDEXED_BY("subscript"), from, items);
      selection.part.is_in_padded = PaddedOperand<X>;
      auto selected = selection.picks.take(from.view).reshape(selection.sizes);
      return {rewrap<Result>(std::move(selected), lengths_of(x)), values_of(x).handle(),
              std::make_shared<const Selection<Device>>(std::move(selection))};
    }
    return {};
  }

  template <Operand Index>
  static auto by_tensor(const X& x, const Index& index) {
    constexpr bool is_mask = std::is_same_v<DtypeOf<Index>, bool>;
    constexpr bool keeps_rows = is_mask || !PaddedOperand<X>;
    static_assert(keeps_rows, "tensorlab: the batch of a Padded cannot be indexed; use its values() and lengths()");
    if constexpr (!keeps_rows) {
      return x;
    } else if constexpr (PaddedOperand<X>) {
      if (index.dim() < 2 || index.size(0) != x.size(0) || index.size(1) != x.size(1)) {
        fail<ShapeError>("subscript: the mask ", index.shape(), " lacks the batch and time of the Padded ", x.shape());
      }
      if constexpr (PaddedOperand<Index>) check_equal_lengths("subscript", x.lengths(), index.lengths());
      return copy<TensorOf<X>>(x, {x.with_values(values_of(index))});
    } else if constexpr (PaddedOperand<Index> && !is_mask) {
      return lift(index, [&](const TensorOf<Index>& values) -> X { return copy(x, {values}); });
    } else {
      return copy(x, {index});
    }
  }
};

}  // namespace detail

#define TENSORLAB_UPDATE(symbol, Update, Value)                                \
  template <class X, bool IsCopy, Value V>                                     \
  void operator symbol(Subscript<X, IsCopy>&& selected, const V& value) {      \
    selected.template update<detail::Update>(#symbol, detail::as_base(value)); \
  }
/// `x[...] += value` changes x. An element that several indices name is changed once, as in PyTorch; `index_put` with
/// `accumulate` counts each.
TENSORLAB_UPDATE(+=, AddUpdate, detail::OperandOrScalar)
TENSORLAB_UPDATE(-=, SubUpdate, detail::OperandOrScalar)
TENSORLAB_UPDATE(*=, MulUpdate, detail::OperandOrScalar)
TENSORLAB_UPDATE(/=, DivUpdate, detail::OperandOrScalar)
TENSORLAB_UPDATE(&=, AndUpdate, Operand)
TENSORLAB_UPDATE(|=, OrUpdate, Operand)
TENSORLAB_UPDATE(^=, XorUpdate, Operand)
#undef TENSORLAB_UPDATE

}  // namespace tensorlab
