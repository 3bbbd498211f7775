// ASRT's models as families.
#pragma once

#include <cstdint>
#include <string>

#include "tensorlab/speech/family.hpp"
#include "tensorlab/speech/models/asrt/model.hpp"

namespace tensorlab {
namespace detail {

/// The published layers have no options.
class AsrtFamily : public speech::ModelFamily {
 public:
  [[nodiscard]] std::int64_t stride() const override { return asrt_stride; }
  [[nodiscard]] std::int64_t output_frames(std::int64_t frames) const override { return asrt_frames(frames); }

  void check_features(const speech::FeatureOptions& features) const override {
    if (features.bins < asrt_stride) fail(name(), " needs at least ", asrt_stride, " bins, not ", features.bins);
  }

  [[nodiscard]] speech::SummarySizes summary_sizes() const override { return {200, 1424}; }
};

}  // namespace detail

namespace speech {

/// The family "asrt251".
struct Asrt251Family : detail::AsrtFamily {
  [[nodiscard]] std::string name() const override { return "asrt251"; }

  template <class T, class Device>
  [[nodiscard]] Asrt251<T, Device> network(const NetworkOptions& sizes) const {
    return Asrt251<T, Device>({.bins = sizes.bins, .classes = sizes.classes, .dropout = sizes.dropout});
  }
};

/// The family "asrt251bn".
struct Asrt251BnFamily : detail::AsrtFamily {
  [[nodiscard]] std::string name() const override { return "asrt251bn"; }

  template <class T, class Device>
  [[nodiscard]] Asrt251<T, Device> network(const NetworkOptions& sizes) const {
    return Asrt251<T, Device>(
        {.bins = sizes.bins, .classes = sizes.classes, .batch_norm = true, .dropout = sizes.dropout});
  }
};

/// The family "asrt261".
struct Asrt261Family : detail::AsrtFamily {
  [[nodiscard]] std::string name() const override { return "asrt261"; }
  [[nodiscard]] SummarySizes summary_sizes() const override { return {200, 1422}; }

  template <class T, class Device>
  [[nodiscard]] Asrt261<T, Device> network(const NetworkOptions& sizes) const {
    return Asrt261<T, Device>({.bins = sizes.bins, .classes = sizes.classes, .dropout = sizes.dropout});
  }
};

}  // namespace speech
}  // namespace tensorlab
