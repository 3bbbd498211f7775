// The speech models and their training steps, in float on Cpu.
#include <tensorlab/speech/engine.hpp>
#include <tensorlab/tensorlab.hpp>

namespace tensorlab::speech {

template Engine engine_for<float, Cpu>();
template std::shared_ptr<const AcousticModel> load_acoustic_model<float, Cpu>(const ModelFolder&);
template std::shared_ptr<const AcousticModel> load_acoustic_model<std::int8_t, Cpu>(const ModelFolder&);

}  // namespace tensorlab::speech
