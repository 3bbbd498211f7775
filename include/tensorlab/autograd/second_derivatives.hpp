// Registers the rules for second derivatives.
#pragma once

#include "tensorlab/autograd/rules/extremes.hpp"
#include "tensorlab/autograd/rules/normalisation.hpp"
#include "tensorlab/autograd/rules/pointwise.hpp"
#include "tensorlab/autograd/rules/products.hpp"

namespace tensorlab {
namespace detail {

template <class T, class Device>
void add_second_order_rules() {
  add_unary_rules<T, Device>();
  add_pointwise_rules<T, Device>();
  add_normalisation_rules<T, Device>();
  add_extreme_rules<T, Device>();
  add_product_rules<T, Device>();
}

}  // namespace detail

/// Lets `grad` with `create_graph` pass through ops of this dtype and device. It does that itself for those of its
/// inputs, and for float if they are half or bf16, so call this only if the graph has others, as in mixed precision.
template <class T, class Device>
void enable_second_derivatives() {
  if constexpr (gate<op::Matmul, T, Device>()) {
    [[maybe_unused]] static const bool once = (detail::add_second_order_rules<T, Device>(), true);
  }
}

}  // namespace tensorlab
