// Sums of products in Einstein's notation.
#pragma once

#include <algorithm>
#include <string>
#include <type_traits>
#include <vector>

#include "tensorlab/ops/diagonal.hpp"
#include "tensorlab/ops/einsum/labelled.hpp"
#include "tensorlab/ops/einsum/order.hpp"

namespace tensorlab {
namespace detail::contraction {

inline std::string name_of(std::int64_t label) {
  if (label >= letters) return "the ellipsis";
  return message("label ", static_cast<char>(label < letters / 2 ? 'A' + label : 'a' + label - letters / 2));
}

/// A label for each of `rank` axes. Those of ellipses are aligned at their ends, as broadcasting does.
inline Shape labels_of(const Term& term, int rank) {
  Shape labels;
  for (int i = 0; i < term.count; ++i) labels.push_back(term.labels[i]);
  for (int label = label_count - 1; labels.rank() < rank; --label) labels.insert(term.ellipsis, label);
  return labels;
}

/// The operands of an equation, of which two at a time are multiplied until one is left.
template <class T, class Device>
class Network {
 public:
  Network(std::string_view equation, const std::vector<Tensor<T, Device>>& operands) : equation_(equation) {
    sizes_.fill(1);
    int spread = 0;
    const Term output = parse(equation, operands.size(), [&, this](std::size_t index, const Term& term) {
      const Tensor<T, Device>& x = operands[index];
      if (term.count > x.dim() || (term.ellipsis < 0 && term.count < x.dim())) {
        refuse("operand ", index, " is ", x.shape(), ", but has ", count_of(term.count, "label"));
      }
      spread = std::max(spread, x.dim() - term.count);
      given_.push_back(labels_of(term, x.dim()));
      add(x, given_.back());
    });
    const int rank = output.count + (output.ellipsis < 0 ? 0 : spread);
    if (rank > max_rank) refuse("the output has more than ", max_rank, " axes");
    output_ = labels_of(output, rank);
  }

  /// For an operand that is Padded.
  void check_keeps_frames(std::size_t index, const Shape& shape) const {
    for (const int axis : {0, 1}) {
      const std::int64_t label = given_[index][axis];
      if (axis >= output_.rank() || output_[axis] != label || sizes_[label] != shape[axis]) {
        refuse("the output does not start with the batch and time of the Padded ", shape, "; use values()");
      }
    }
  }

  Tensor<T, Device> evaluate() {
    const LabelSet output = set_of(output_);
    LabelSet seen = output, shared = 0;
    for (const auto& part : parts_) {
      shared |= seen & part.set();
      seen |= part.set();
    }
    std::vector<LabelSet> sets;
    for (auto& part : parts_) {
      part = part.summed(shared);
      sets.push_back(part.set());
    }
    while (parts_.size() > 1) {
      const Step step = next_step(sets, output, sizes_);
      if (!math::is_finite(step.cost)) refuse("a partial product would have more than ", max_rank, " axes");
      parts_[step.first] = contract(parts_[step.first], parts_[step.second], step.kept, output_);
      sets[step.first] = step.kept;
      parts_.erase(parts_.begin() + step.second);
      sets.erase(sets.begin() + step.second);
    }
    return parts_[0].arranged(output_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<ShapeError>("einsum: in \"", equation_, "\", ", parts...);
  }

  void add(Tensor<T, Device> x, Shape labels) {
    for (int axis = 0; axis < labels.rank(); ++axis) {
      const std::int64_t label = labels[axis];
      const int first = place_of(labels, label);
      const std::int64_t size = x.size(axis), known = first < axis ? x.size(first) : sizes_[label];
      if (size != known && (first < axis || (size != 1 && known != 1))) {
        refuse(name_of(label), " has the size ", known, ", and then ", size, " in operand ", parts_.size());
      }
      if (size != 1) sizes_[label] = size;
      if (first == axis) continue;
      x = diagonal(x, 0, first, axis);
      labels.erase(axis);
      labels.erase(first);
      labels.push_back(label);
      axis = -1;
    }
    parts_.push_back(Labelled<T, Device>::of(x, labels));
  }

  std::string_view equation_;
  LabelSizes sizes_;
  std::vector<Shape> given_;
  Shape output_;
  std::vector<Labelled<T, Device>> parts_;
};

}  // namespace detail::contraction

/// An equation for so many operands. A malformed literal is a build error, and any other string is checked when it is
/// used.
template <std::size_t Operands>
using EinsumEquation = detail::contraction::Equation<Operands>;

/// The product of the operands, summed over the labels that the output lacks: `einsum("bqd,bkd->bqk", query, key)`.
/// Without an arrow, the output has the labels that occur once, in alphabetical order. An ellipsis stands for the
/// other axes, a label that repeats within a term takes a diagonal, and axes of size 1 broadcast. The operands are
/// multiplied in pairs, in the order that takes least work and memory; with more than five, each step is chosen
/// greedily. The result may be a view of a single operand. The output must start with the batch and time of each
/// Padded operand, and is then Padded.
template <Operand First, Operand... Rest>
detail::BroadcastResult<DtypeOf<First>, First, Rest...> einsum(
    std::type_identity_t<EinsumEquation<1 + sizeof...(Rest)>> equation, const First& first, const Rest&... rest) {
  using T = DtypeOf<First>;
  using Device = DeviceOf<First>;
  if constexpr (gate<op::Matmul, T, Device, Rest...>()) {
    detail::contraction::Network<T, Device> network(equation.text,
                                                    {detail::as_tensor(first), detail::as_tensor(rest)...});
    if constexpr ((PaddedOperand<First> || ... || PaddedOperand<Rest>)) {
      detail::Lengths<Device> lengths;
      std::size_t index = 0;
      const auto check = [&]<class X>([[maybe_unused]] const X& x) {
        if constexpr (PaddedOperand<X>) {
          network.check_keeps_frames(index, x.shape());
          if (!lengths.defined()) lengths = x.lengths();
          detail::check_equal_lengths("einsum", lengths, x.lengths());
        }
        ++index;
      };
      (check(first), ..., check(rest));
      return {detail::AlreadyMasked{}, detail::masked(network.evaluate(), lengths), lengths};
    } else {
      return network.evaluate();
    }
  }
  return {};
}

/// The same for a list of operands.
template <class T, class Device>
Tensor<T, Device> einsum(std::string_view equation, const std::vector<Tensor<T, Device>>& operands) {
  if constexpr (gate<op::Matmul, T, Device>()) {
    return detail::contraction::Network<T, Device>(equation, operands).evaluate();
  }
  return {};
}

}  // namespace tensorlab
