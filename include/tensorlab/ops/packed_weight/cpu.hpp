// The Cpu kernels of op::PackWeight and op::Quantize.
#pragma once

#include <memory>

#include "tensorlab/ops/packed_weight/halving.hpp"
#include "tensorlab/ops/packed_weight/int8.hpp"

namespace tensorlab {

template <>
struct Kernel<op::PackWeight, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::WeightLayout& layout,
                  std::shared_ptr<detail::PackedWeight>* made) {
    if (layout.halves_time) {
      *made = std::make_shared<detail::cpu::HalvingWeight<T>>(layout);
    } else {
      *made = std::make_shared<detail::cpu::FloatWeight<T>>(layout);
    }
  }
};

template <>
struct Kernel<op::Quantize, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, const detail::WeightLayout& layout,
                  std::shared_ptr<detail::PackedWeight>* made) {
    *made = nullptr;
    detail::cpu::Int8Dots::for_each([&]<class Dot>(std::type_identity<Dot> /*dot*/) {
      static const bool is_present = Dot::is_present();
      if (!*made && is_present) *made = std::make_shared<detail::cpu::Int8Weight<Dot>>(layout);
    });
  }
};

}  // namespace tensorlab
