// The order in which einsum multiplies its operands.
#pragma once

#include <bit>
#include <limits>
#include <vector>

#include "tensorlab/ops/einsum/equation.hpp"

namespace tensorlab::detail::contraction {

using LabelSizes = std::array<std::int64_t, label_count>;

inline double elements_of(LabelSet labels, const LabelSizes& sizes) {
  double count = 1;
  for (; labels != 0; labels &= labels - 1) count *= static_cast<double>(sizes[std::countr_zero(labels)]);
  return count;
}

/// The product of two operands takes the place of the first.
struct Step {
  std::size_t first = 0;
  std::size_t second = 1;
  LabelSet kept = 0;
  double cost = std::numeric_limits<double>::infinity();
};

/// With few operands, the first step of the cheapest of all orders. With more, the step that is cheapest by itself.
template <class Sets>
Step next_step(const Sets& operands, LabelSet output, const LabelSizes& sizes) {
  constexpr std::size_t most_searched = 5;  // they have 180 orders
  constexpr double cost_of_storing = 32;    // an element, in multiplications
  LabelSet once = output, twice = 0, thrice = 0;
  for (const LabelSet labels : operands) {
    thrice |= twice & labels;
    twice |= once & labels;
    once |= labels;
  }
  Step best;
  for (std::size_t second = 1; second < operands.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      const LabelSet a = operands[first], b = operands[second];
      const LabelSet kept = (a ^ b) | (a & b & thrice);
      if (std::popcount(kept) > max_rank) continue;
      double cost = elements_of(a | b, sizes) + cost_of_storing * elements_of(kept, sizes);
      if (operands.size() > 2 && operands.size() <= most_searched && cost < best.cost) {
        Sets rest = operands;
        rest[first] = kept;
        rest.erase(rest.begin() + second);
        cost += next_step(rest, output, sizes).cost;
      }
      if (cost < best.cost) best = {first, second, kept, cost};
    }
  }
  return best;
}

}  // namespace tensorlab::detail::contraction
