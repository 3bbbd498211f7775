// The embedding layer.
#pragma once

#include <optional>

#include "tensorlab/nn/init.hpp"
#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/gather.hpp"

namespace tensorlab::nn {

struct EmbeddingOptions {
  OptionalInteger padding_idx = std::nullopt;  ///< A row that starts as zeros, and is not trained.
};

/// Integers [...] -> [..., features]
template <class T = float, class Device = Cpu>
struct Embedding {
  Parameter<Precise<T>, Device> weight;  ///< [entries, features]
  EmbeddingOptions options;
  detail::HookSlot hooks;                      ///< Internal.
  static constexpr bool takes_indices = true;  ///< Internal.
  TENSORLAB_MEMBERS(weight)

  Embedding(Integer entries, Integer features, const EmbeddingOptions& given = {})
      : weight(empty<Precise<T>, Device>({entries, features})), options(given) {
    if (!options.padding_idx) {
      init::normal_(weight);
      return;
    }
    detail::check_padding_row("Embedding", *options.padding_idx, weight.shape());
    detail::fill_or_defer(weight, &draw_but_for_row, detail::take_random_key<Device>().handle(), *options.padding_idx);
  }

  template <Operand Index>
  auto operator()(const Index& index) const {
    const detail::LayerCall call(hooks, index);
    return call.finish(cast<T>(embedding(call.input(), weight, options.padding_idx)));
  }

 private:
  static void draw_but_for_row(const detail::Handle& table, const detail::Handle& key, const void* row) {
    using P = Precise<T>;
    const Tensor<P, Device> values = Tensor<P, Device>(table).detach();
    (void)detail::draw_into<op::Normal>(values, detail::NormalDistribution<P>{0, 1},
                                        Tensor<std::uint64_t, Device>(key));
    launch<op::Fill, P, Device>(values.select(0, *static_cast<const std::int64_t*>(row)).output(), P(0));
  }
};

}  // namespace tensorlab::nn
