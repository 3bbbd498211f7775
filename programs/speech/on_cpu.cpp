#include <tensorlab/speech/engine.hpp>

#include "devices.hpp"

tensorlab::speech::Engine cpu_engine() { return tensorlab::speech::engine_for<float, tensorlab::Cpu>(); }
