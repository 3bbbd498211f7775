// Copies of a transducer's layers for its searches, which run in float. Packed weights are shared instead.
#pragma once

#include "tensorlab/nn/embedding.hpp"
#include "tensorlab/nn/linear.hpp"
#include "tensorlab/nn/recurrent.hpp"
#include "tensorlab/speech/decoding/transducer/network.hpp"

namespace tensorlab::detail {

template <class T, class Device>
Tensor<float> host_weight(const Tensor<T, Device>& x) {
  if constexpr (may_be_packed<T, Device>) {
    if (x.defined() && x.handle()->storage->is_packed) return x.detach();
  }
  return empty(x.shape()).copy_(to<Cpu>(cast<float>(x.detach())));
}

template <class T, class Device>
LinearWeights<Cpu> host_linear(const nn::Linear<T, Device>& layer) {
  return {host_weight(layer.effective_weight()), host_weight(layer.bias)};
}

template <class T, class Device>
Predictor host_predictor(const nn::Embedding<T, Device>& embedding, const nn::Lstm<T, Device>& lstm,
                         const nn::Linear<T, Device>& projection) {
  Predictor predictor{.table = host_weight(embedding.weight), .projection = host_linear(projection)};
  for (const auto& layer : lstm.weights) {
    predictor.layers.push_back({{host_weight(layer.weight_ih), host_weight(layer.bias_ih)},
                                {host_weight(layer.weight_hh), host_weight(layer.bias_hh)}});
  }
  return predictor;
}

}  // namespace tensorlab::detail
