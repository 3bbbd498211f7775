// The models are compiled apart from the rest, once for each device.
#pragma once

#include <tensorlab/speech/training/trainable_model.hpp>

#include "commands.hpp"

/// Opens the device and names it on stderr, or throws why it cannot be used.
tensorlab::speech::Engine choose_engine(const Placement& placement);
/// The same without opening it, for plans that are for another machine.
tensorlab::speech::Engine unopened_engine(const Placement& placement);
