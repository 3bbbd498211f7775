// Speech's code that depends on no dtype and no device. A second unit would compile again all that both include.
#define TENSORLAB_EMIT_FUNCTIONS

#include <tensorlab/speech/beam_search.hpp>
#include <tensorlab/speech/check.hpp>
#include <tensorlab/speech/converter.hpp>
#include <tensorlab/speech/hypotheses.hpp>
#include <tensorlab/speech/kneser_ney.hpp>
#include <tensorlab/speech/summary.hpp>
#include <tensorlab/speech/training/run.hpp>
#include <tensorlab/tensorlab.hpp>
