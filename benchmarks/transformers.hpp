// The steps of the Conformer and of wav2vec2.
#pragma once

#include <tensorlab/speech/models/wav2vec2/model.hpp>

#include "../examples/conformer.hpp"
#include "timing.hpp"

namespace bench {

template <class T, class Device>
Timing time_transformer(const Workload& work, const Request& request) {
  if (work.name == "wav2vec2") return time_model<T, Device>(tl::speech::Wav2Vec2<T, Device>(), work, request);
  return time_model<T, Device>(Conformer<T, Device>(work.classes), work, request);
}

/// It is in a file of its own, which nvcc need not compile.
Timing time_transformer_on_cpu(const Workload& work, const Request& request);

}  // namespace bench
