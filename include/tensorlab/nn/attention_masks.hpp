// PyTorch's masks for attention layers.
#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab::nn {

/// A tensor of T, which is added to the scores, or of bool, which hides a key where it is true.
template <class T = float, class Device = Cpu>
struct AttentionMask {
  Tensor<T, Device> bias;  ///< Undefined without a mask.

  AttentionMask() = default;

  template <class U, class OtherDevice>
  AttentionMask(const Tensor<U, OtherDevice>& mask) {
    constexpr bool hides = std::is_same_v<U, bool>;
    if constexpr (gate<op::Copy, std::conditional_t<hides, bool, T>, Device, Tensor<U, OtherDevice>>()) {
      if constexpr (!hides) {
        bias = mask;
      } else if (mask.defined()) {
        bias = where<T>(mask, -INFINITY, 0);
      }
    }
  }
};

/// A key is seen if all of these allow it. A Padded needs none of them for its padding.
template <class T = float, class Device = Cpu>
struct AttentionMasks {
  /// [queries, keys], [batch * heads, queries, keys], or what broadcasts to [batch, heads, queries, keys].
  AttentionMask<T, Device> attn_mask = {};
  AttentionMask<T, Device> key_padding_mask = {};  ///< [batch, keys]
  bool is_causal = false;                          ///< Hides later keys. Unlike PyTorch's, it needs no `attn_mask`.

  /// Internal: both masks as one bias, for inputs [batch, time, features].
  [[nodiscard]] Tensor<T, Device> bias(const char* op, const Shape& query, const Shape& key, std::int64_t heads) const {
    detail::check_is_sequence(op, query);
    detail::check_is_sequence(op, key);
    Tensor<T, Device> pairs = attn_mask.bias;
    if (pairs.defined() && pairs.dim() == 3 && pairs.size(0) == query[0] * heads) {
      pairs = pairs.reshape({query[0], heads, pairs.size(1), pairs.size(2)});
    }
    const Tensor<T, Device>& padding = key_padding_mask.bias;
    if (!padding.defined()) return pairs;
    if (padding.shape() != Shape{key[0], key[1]}) {
      detail::fail<ShapeError>(op, ": key_padding_mask ", padding.shape(), " is not [batch, keys] for the key ", key);
    }
    const auto by_key = padding.reshape({key[0], 1, 1, key[1]});
    return pairs.defined() ? pairs + by_key : by_key;
  }
};

}  // namespace tensorlab::nn
