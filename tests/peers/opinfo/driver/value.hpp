// The arguments and results of a call from the script, and the table of calls.
#pragma once

#include <any>
#include <array>
#include <complex>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <tensorlab/tensorlab.hpp>
#include <vector>

namespace tl = tensorlab;

namespace opinfo {

#if defined(TENSORLAB_HAS_CUDA)
using Device = tl::Cuda<0>;
#else
using Device = tl::Cpu;
#endif

template <class T>
using Tensor = tl::Tensor<T, Device>;

/// The call has no spelling in tensorlab: it would be a build error.
struct Lacks : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

/// None, a number, a string, a tensor or a list.
struct Value {
  enum class Kind : char { none = 'x', integer = 'i', real = 'd', text = 's', tensor = 't', list = 'l' };

  Kind kind = Kind::none;
  std::int64_t whole = 0;
  double number = 0;
  std::string text;          ///< For a tensor, its dtype.
  std::vector<Value> items;  ///< For a tensor, its sizes.
  std::any held;

  Value() = default;
  Value(std::int64_t given) : kind(Kind::integer), whole(given), number(static_cast<double>(given)) {}
  Value(std::string given) : kind(Kind::text), text(std::move(given)) {}
  Value(std::initializer_list<Value> given) : kind(Kind::list), items(given) {}
  template <class Item>
  Value(const std::vector<Item>& given) : kind(Kind::list) {
    for (const Item& item : given) items.emplace_back(item);
  }
  template <class T>
  Value(const Tensor<T>& given) {
    if (!given.defined()) return;
    kind = Kind::tensor;
    text = tl::dtype_name<T>();
    for (const std::int64_t size : given.shape()) items.emplace_back(size);
    held = given;
  }
  template <class X>
  Value(const tl::ValuesAndIndices<X>& given) : Value{Value(given.values), Value(given.indices)} {}

  const Value& operator[](std::size_t i) const { return items.at(i); }
  [[nodiscard]] bool is_none() const { return kind == Kind::none; }
  [[nodiscard]] bool is_tensor() const { return kind == Kind::tensor; }
  template <class T>
  [[nodiscard]] bool holds() const {
    return is_tensor() && text == tl::dtype_name<T>();
  }

  /// Undefined for None.
  template <class T>
  [[nodiscard]] Tensor<T> tensor() const {
    if (!is_none() && !holds<T>()) throw Lacks("a number or another dtype in place of this tensor");
    return is_none() ? Tensor<T>() : std::any_cast<Tensor<T>>(held);
  }
  template <class T>
  [[nodiscard]] std::vector<Tensor<T>> tensors() const {
    std::vector<Tensor<T>> list;
    list.reserve(items.size());
    for (const Value& item : items) list.push_back(item.tensor<T>());
    return list;
  }
  [[nodiscard]] Tensor<std::int64_t> index() const { return tensor<std::int64_t>(); }
  [[nodiscard]] Tensor<bool> mask() const { return tensor<bool>(); }

  /// The number as an operand for a tensor of T.
  template <class T>
  [[nodiscard]] auto scalar() const {
    if (kind != Kind::integer && kind != Kind::real) throw Lacks("a tensor in place of this number");
    if constexpr (tl::is_floating<T>) {
      return number;
    } else {
      if (kind == Kind::real) throw Lacks("a fraction as an operand of integers");
      return whole;
    }
  }
  [[nodiscard]] bool flag() const { return whole != 0; }
  template <class Enum>
  [[nodiscard]] Enum choice() const {
    return static_cast<Enum>(whole);
  }
  [[nodiscard]] std::optional<double> optional_number() const {
    return is_none() ? std::nullopt : std::optional(number);
  }
  [[nodiscard]] tl::OptionalInteger optional_whole() const {
    return is_none() ? tl::OptionalInteger() : tl::OptionalInteger(whole);
  }

  /// A number stands for a list of one, and None for an empty list.
  [[nodiscard]] std::vector<std::int64_t> wholes() const {
    if (kind == Kind::integer) return {whole};
    std::vector<std::int64_t> list;
    list.reserve(items.size());
    for (const Value& item : items) list.push_back(item.whole);
    return list;
  }
  [[nodiscard]] tl::Shape shape() const { return tl::Shape(std::span<const std::int64_t>(wholes())); }
  [[nodiscard]] tl::Axes axes() const { return shape(); }
  [[nodiscard]] tl::Size2 size2() const { return {(*this)[0].whole, (*this)[1].whole}; }
  [[nodiscard]] tl::Size3 size3() const { return {(*this)[0].whole, (*this)[1].whole, (*this)[2].whole}; }
};

/// `a` is the list of arguments, and x is a[0] if that is a tensor of T.
template <class T>
struct Op {
  const char* name;
  Value (*call)(const Tensor<T>& x, const Value& a);
};

template <class T>
using Ops = std::vector<Op<T>>;

}  // namespace opinfo

/// Adds a call to `ops`, the table for the dtype T.
#define OP(name, ...)                                                                                       \
  ops.push_back({#name, []([[maybe_unused]] const Tensor<T>& x, [[maybe_unused]] const Value& a) -> Value { \
                   return __VA_ARGS__;                                                                      \
                 }})
#define UNARY(name) OP(name, tl::name(x))
#define BINARY(name) OP(name, tl::name(a[0].tensor<T>(), a[1].tensor<T>()))
/// The second operand may be a number.
#define BOUND(name) OP(name, a[1].is_tensor() ? tl::name(x, a[1].tensor<T>()) : tl::name(x, a[1].scalar<T>()))
/// Either may be.
#define ARITHMETIC(name)                                                     \
  OP(name, !x.defined()       ? tl::name(a[0].scalar<T>(), a[1].tensor<T>()) \
           : a[1].is_tensor() ? tl::name(x, a[1].tensor<T>())                \
                              : tl::name(x, a[1].scalar<T>()))
/// Over everything if the axes are None and nothing is kept.
#define REDUCTION(name) \
  OP(name, a[1].is_none() && !a[2].flag() ? tl::name(x) : tl::name(x, a[1].axes(), {.keepdim = a[2].flag()}))
#define ALONG_AXIS(name) \
  OP(name, a[1].is_none() ? Value(tl::name(x)) : Value(tl::name(x, a[1].whole, {.keepdim = a[2].flag()})))
