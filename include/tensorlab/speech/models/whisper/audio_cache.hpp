// What one layer of Whisper's decoder attends to.
#pragma once

#include <cstdint>

#include "tensorlab/nn/pack.hpp"
#include "tensorlab/ops/attention/half_keys.hpp"
#include "tensorlab/speech/models/whisper/model.hpp"

namespace tensorlab::detail::whisper {

/// The keys and values of cross-attention for a batch of windows. A quantised layer's are kept in half, whose rounding
/// is far below the layer's own.
template <class T, class Device>
class AudioCache {
  using Value = Tensor<T, Device>;

 public:
  /// `encoded` is [1, frames, features]. Window 0 comes first.
  void store(const Attention<T, Device>& layer, const Value& encoded, std::int64_t window, std::int64_t windows) {
    const auto put = [&]<class U>(Tensor<U, Device>& all, const nn::Linear<T, Device>& projection) {
      const Value one = layer.by_head(projection(encoded));
      // Each head's frames lie together, since every step reads them all.
      if (window == 0) all = empty<U, Device>({windows, one.size(2), one.size(1), one.size(3)}).transpose(1, 2);
      all.slice(0, window, window + 1).copy_(cast<U>(one));
    };
    if constexpr (may_be_packed<T, Device>) {
      if (nn::is_quantized(layer.k_proj.weight) && nn::is_quantized(layer.v_proj.weight)) {
        put(halves_.keys, layer.k_proj);
        return put(halves_.values, layer.v_proj);
      }
    }
    put(full_.keys, layer.k_proj);
    put(full_.values, layer.v_proj);
  }

  /// `query` is [windows, count, heads, depth].
  [[nodiscard]] Value attend(const Value& query, const Lengths<Device>& query_lengths) const {
    if constexpr (may_be_packed<T, Device>) {
      if (halves_.keys.defined()) return attend_to_half(query, halves_.keys, halves_.values, query_lengths);
    }
    return detail::attend<T, Device>("Whisper", {query, full_.keys, full_.values, {}, query_lengths}, {});
  }

  /// Those of one window, with a batch of 1.
  [[nodiscard]] KeysAndValues<T, Device> of(std::int64_t window) const {
    const auto part = [window](const auto& all) { return cast<T>(all.slice(0, window, window + 1)); };
    if constexpr (may_be_packed<T, Device>) {
      if (halves_.keys.defined()) return {part(halves_.keys), part(halves_.values)};
    }
    return {part(full_.keys), part(full_.values)};
  }

 private:
  KeysAndValues<T, Device> full_;
  KeysAndValues<half, Cpu> halves_;
};

}  // namespace tensorlab::detail::whisper
