// The embedding layer.
#pragma once

#include <optional>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/ops/random.hpp"

namespace tensorlab::nn {

struct EmbeddingOptions {
  OptionalInteger padding_idx = std::nullopt;  ///< A row that starts as zeros, and is not trained.
};

/// Integers [...] -> [..., features]
template <class T = float, class Device = Cpu>
struct Embedding {
  Parameter<Precise<T>, Device> weight;  ///< [entries, features]
  EmbeddingOptions options;
  TENSORLAB_MEMBERS(weight)

  Embedding(Integer entries, Integer features, const EmbeddingOptions& given = {})
      : weight(randn<Precise<T>, Device>({entries, features})), options(given) {
    if (!options.padding_idx) return;
    detail::check_padding_row("Embedding", *options.padding_idx, weight.shape());
    weight.detach().select(0, *options.padding_idx).zero_();
  }

  template <Operand Index>
  auto operator()(const Index& index) const {
    return cast<T>(embedding(index, weight, options.padding_idx));
  }
};

}  // namespace tensorlab::nn
