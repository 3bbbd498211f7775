// Options that are set by name and stored with a model, for model families and objectives.
#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/json.hpp"
#include "tensorlab/io/unicode.hpp"
#include "tensorlab/speech/names.hpp"

/// Lists the options of a model family or an objective. Each is a `bool`, an `int`, a `std::int64_t`, a `double`, a
/// `std::string` or a `std::vector<std::int64_t>`. The option `sizes.hidden` has the name `hidden`, unless
/// another one ends in that too.
#define TENSORLAB_OPTIONS(...)                                            \
  std::vector<::tensorlab::speech::Option> list_options() override {      \
    return ::tensorlab::detail::options_named(#__VA_ARGS__, __VA_ARGS__); \
  }

namespace tensorlab {
namespace speech {

/// From the name of an option to its value as people type it: "256", "0.1", "true", "small" or "5,2,2".
using OptionValues = std::map<std::string, std::string>;

/// A member that can be set by name. `TENSORLAB_OPTIONS` makes these.
struct Option {
  std::string name;
  std::variant<bool*, int*, std::int64_t*, double*, std::string*, std::vector<std::int64_t>*> field;
};

/// What model families and objectives share: a name, and options that are their own members.
class Configurable {
 public:
  Configurable() = default;
  Configurable(const Configurable&) = default;
  Configurable& operator=(const Configurable&) = default;
  virtual ~Configurable() = default;

  /// Model folders store it, and users choose by it.
  [[nodiscard]] virtual std::string name() const = 0;
  /// `TENSORLAB_OPTIONS` writes this.
  virtual std::vector<Option> list_options() { return {}; }
  /// Runs after the options have been set. It may fill in those that follow from others, and throws for bad values.
  virtual void prepare() {}

  /// Sets those options and calls `prepare`. An unknown name or a value of the wrong type throws.
  virtual void set_options(const OptionValues& values);
  /// Every option, with its present value.
  [[nodiscard]] OptionValues options();
  /// Internal: the same, as JSON values of their own types.
  [[nodiscard]] detail::Json options_json();
};

}  // namespace speech

namespace detail {

/// `names` are the members as the macro spells them.
std::vector<speech::Option> with_names(std::vector<speech::Option> options, std::string_view names);

template <class... Fields>
std::vector<speech::Option> options_named([[maybe_unused]] std::string_view names, [[maybe_unused]] Fields&... fields) {
  constexpr bool are_known = (std::is_constructible_v<decltype(speech::Option::field), Fields*> && ...);
  static_assert(are_known, "tensorlab: an option is a bool, int, int64_t, double, string or vector<int64_t>");
  if constexpr (are_known) return with_names({speech::Option{"", &fields}...}, names);
  return {};
}

/// The members of a JSON object, as people would type them.
speech::OptionValues option_values(const Json& object);

#if !defined(TENSORLAB_PREBUILT_SPEECH)
TENSORLAB_COMPILED std::vector<speech::Option> with_names(std::vector<speech::Option> options, std::string_view names) {
  std::vector<std::string_view> paths, members;
  for (std::size_t i = 0; i < options.size(); ++i) {
    names.remove_prefix(names.find_first_not_of(", "));
    const std::string_view path = paths.emplace_back(names.substr(0, names.find_first_of(", ")));
    members.push_back(path.substr(path.rfind('.') + 1));
    names.remove_prefix(path.size());
  }
  for (std::size_t i = 0; i < options.size(); ++i)
    options[i].name = std::ranges::count(members, members[i]) > 1 ? paths[i] : members[i];
  return options;
}

// Each returns what the text should have been, or null if it was that.

template <class Number>
const char* parse_option(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc{} && end == text.data() + text.size() && std::isfinite(static_cast<double>(number)))
    return nullptr;
  return std::is_integral_v<Number> ? "a whole number" : "a number";
}

inline const char* parse_option(std::string_view text, bool& value) {
  value = text == "true" || text == "True" || text == "1";
  return value || text == "false" || text == "False" || text == "0" ? nullptr : "true or false";
}

inline const char* parse_option(std::string_view text, std::string& value) {
  value = text;
  return nullptr;
}

inline const char* parse_option(std::string_view text, std::vector<std::int64_t>& numbers) {
  numbers.clear();
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::string_view item = text.substr(start, text.find(',', start) - start);
    if (parse_option(item, numbers.emplace_back()) != nullptr) return "whole numbers with commas between them";
    start += item.size() + 1;
  }
  return nullptr;
}

TENSORLAB_COMPILED speech::OptionValues option_values(const Json& object) {
  speech::OptionValues values;
  for (const Json& member : object.members()) {
    const std::string text = member.string();
    values[member.key()] = member.is_text() ? member.text() : text[0] == '[' ? text.substr(1, text.size() - 2) : text;
  }
  return values;
}
#endif

}  // namespace detail

#if !defined(TENSORLAB_PREBUILT_SPEECH)
namespace speech {

TENSORLAB_COMPILED void Configurable::set_options(const OptionValues& values) {
  const std::vector<Option> known = list_options();
  for (const auto& [key, text] : values) {
    const auto option = std::ranges::find(known, key, &Option::name);
    if (option == known.end()) {
      std::string names;
      for (const Option& other : known) names += (names.empty() ? "; its options are " : ", ") + other.name;
      detail::fail(name(), " has no option ", detail::in_quotes(key), known.empty() ? ", nor any other" : names);
    }
    const std::string_view given = text;
    if (const char* wanted =
            std::visit([&](auto* field) { return detail::parse_option(given, *field); }, option->field))
      detail::fail(name(), ": ", key, " must be ", wanted, ", not ", detail::in_quotes(text));
  }
  prepare();
}

TENSORLAB_COMPILED OptionValues Configurable::options() { return detail::option_values(options_json()); }

TENSORLAB_COMPILED detail::Json Configurable::options_json() {
  using detail::Json;
  const auto as_json = []<class Field>(const Field* field) {
    if constexpr (std::is_same_v<Field, std::vector<std::int64_t>>) {
      return Json::array(*field);
    } else {
      return Json(*field);
    }
  };
  Json object = Json::object();
  for (const Option& option : list_options()) object.add(option.name, std::visit(as_json, option.field));
  return object;
}

}  // namespace speech
#endif

}  // namespace tensorlab
