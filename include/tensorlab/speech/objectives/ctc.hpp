// Connectionist temporal classification (Graves et al., 2006) as an objective.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tensorlab/nn/module.hpp"
#include "tensorlab/ops/ctc_loss.hpp"
#include "tensorlab/ops/ctc_loss/frames_needed.hpp"
#include "tensorlab/speech/decoding/ctc/search.hpp"
#include "tensorlab/speech/objective.hpp"

namespace tensorlab {
namespace detail {

struct CtcHead {
  std::int64_t blank = 0;
  TENSORLAB_MEMBERS()

  template <class T, class Device>
  [[nodiscard]] auto loss(const Padded<T, Device>& logits, const Padded<std::int64_t, Device>& labels) const {
    return ctc_loss(logits, labels, {.blank = blank, .reduction = Reduction::mean, .zero_infinity = true});
  }

  [[nodiscard]] static std::shared_ptr<const speech::Search> search(
      const speech::Vocabulary& vocabulary, const std::optional<speech::BeamSearchOptions>& beam) {
    return speech::ctc_search(vocabulary, beam);
  }
};

}  // namespace detail

namespace speech {

/// The objective "ctc". It has no options and no weights.
class CtcObjective : public Objective {
 public:
  [[nodiscard]] std::string name() const override { return "ctc"; }

  [[nodiscard]] std::int64_t frames_needed(std::span<const std::string> tokens) const override {
    return ctc_frames_needed(tokens);
  }

  template <class T, class Device>
  [[nodiscard]] detail::CtcHead head(const HeadOptions& sizes) const {
    return {sizes.blank};
  }
};

}  // namespace speech
}  // namespace tensorlab
