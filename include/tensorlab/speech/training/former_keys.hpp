// The keys under which the checkpoints of release 1.0 store a speech run's settings.
#pragma once

#include <map>
#include <string>

namespace tensorlab::detail {

/// From each such key to today's. They are only read, and no message shows them.
inline std::map<std::string, std::string> former_setting_keys() {
  return {{"--dropout", "ModelOptions::dropout"},
          {"--gain", "AugmentOptions::gain_db"},
          {"--init", "ModelOptions::init"},
          {"--mask-time-prob", "ModelOptions::mask_time_prob"},
          {"--model", "ModelOptions::name"},
          {"--new-vocab", "ModelOptions::new_vocabulary"},
          {"--noise", "AugmentOptions::noise"},
          {"--seed", "TrainOptions::seed"},
          {"--spec-augment", "AugmentOptions::spec_augment"},
          {"--speeds", "AugmentOptions::speeds"},
          {"--train", "TrainOptions::train"}};
}

}  // namespace tensorlab::detail
