// Kinds of flags, and the checks of their values.
#pragma once

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "tensorlab/cli/speech/command.hpp"
#include "tensorlab/cli/speech/flags/option_names.hpp"
#include "tensorlab/speech/configurable.hpp"

namespace tensorlab::detail::cli {

inline CLI::Validator number_that(const std::string& wanted, const std::function<bool(double)>& holds) {
  return {[=](const std::string& text) {
            double value = 0;
            const bool fits = CLI::detail::lexical_cast(text, value) && std::isfinite(value) && holds(value);
            return fits ? "" : "'" + text + "' is not a number" + wanted;
          },
          ""};
}

inline CLI::Validator any_number() {
  return number_that("", [](double /*value*/) { return true; });
}

inline CLI::Validator at_least(int lowest) {
  return number_that(" of at least " + std::to_string(lowest), [=](double value) { return value >= lowest; });
}

inline CLI::Validator share() {
  return number_that(" from 0 to below 1", [](double value) { return value >= 0 && value < 1; });
}

template <class Enum>
CLI::Option* add_choice(CLI::App& command, const std::string& name, const std::function<void(Enum)>& set,
                        const std::string& description, const std::vector<std::string>& names) {
  const auto parse = [set](const std::string& text) { set(speech::from_string<Enum>(text)); };
  return command.add_option_function<std::string>(name, parse, description)->check(CLI::IsMember(names));
}

/// A flag that is repeated, with NAME=VALUE each time.
inline CLI::Option* add_named_values(CLI::App& command, const std::string& name, speech::OptionValues& values,
                                     const std::string& description) {
  const auto parse = [&values, name](const std::vector<std::string>& given) {
    for (const std::string& text : given) {
      const std::size_t sign = text.find('=');
      if (sign == 0 || sign == std::string::npos) throw CLI::ValidationError(name, "'" + text + "' is not NAME=VALUE");
      std::string key = text.substr(0, sign);
      std::ranges::replace(key, '-', '_');
      values[key] = text.substr(sign + 1);
    }
  };
  return command.add_option_function<std::vector<std::string>>(name, parse, description)
      ->allow_extra_args(false)
      ->type_name("NAME=VALUE");
}

template <class Target>
CLI::Option* add_required(CLI::App& command, const std::string& name, Target& target, const std::string& description) {
  return command.add_option(name, target, description)->required()->type_name("")->default_str("");
}

}  // namespace tensorlab::detail::cli
