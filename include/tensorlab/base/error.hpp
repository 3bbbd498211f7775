// The exceptions that the library throws.
#pragma once

#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {

/// The base of every exception that tensorlab throws. The message starts with the op's or the file's name.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Shapes, axes or sizes that do not fit.
struct ShapeError : Error {
  using Error::Error;
};

/// A device is missing or cannot be used, or one of its libraries failed.
struct DeviceError : Error {
  using Error::Error;
};

/// An allocation failed even after the cache was released. The program may catch this and go on.
struct OutOfMemory : Error {
  using Error::Error;

  /// False if the weights, their gradients and the optimizer's state alone do not fit.
  bool smaller_batch_may_help = true;
};

/// A file is missing, unreadable or damaged.
struct FileError : Error {
  using Error::Error;
};

namespace detail {

void append_text(std::string& text, std::string_view part);

template <class Number>
[[gnu::noinline]] void append_number(std::string& text, const char* format, Number number) {
  char digits[32];  // NOLINT(*-avoid-c-arrays)
  append_text(text, {digits, static_cast<std::size_t>(std::snprintf(digits, sizeof(digits), format, number))});
}

template <class Part>
void append(std::string& text, const Part& part) {
  if constexpr (std::convertible_to<const Part&, std::string_view>) {
    append_text(text, part);
  } else if constexpr (std::same_as<Part, char>) {
    append_text(text, {&part, 1});
  } else if constexpr (std::signed_integral<Part>) {
    append_number<long long>(text, "%lld", part);
  } else if constexpr (std::integral<Part>) {
    append_number<unsigned long long>(text, "%llu", part);
  } else if constexpr (std::floating_point<Part>) {
    append_number(text, "%g", static_cast<double>(part));
  } else {
    append_text(text, part.string());
  }
}

/// Refers to one part of a message. With it, the code that joins parts is compiled once, not for each message.
class MessagePart {
 public:
  explicit MessagePart(const char* text)
      : value_(text),
        append_([](std::string& to, const void* value) { append_text(to, static_cast<const char*>(value)); }) {}
  template <class Part>
  explicit MessagePart(const Part& part)
      : value_(static_cast<const void*>(&part)),
        append_([](std::string& to, const void* value) { append(to, *static_cast<const Part*>(value)); }) {}

  static std::string join(std::initializer_list<MessagePart> parts);

  template <class Kind>
  [[noreturn, gnu::cold, gnu::noinline]] static void raise(std::initializer_list<MessagePart> parts) {
    throw Kind(join(parts));
  }

 private:
  const void* value_;
  void (*append_)(std::string&, const void*);
};

/// Joins text, numbers and anything with a `string()`, such as a Shape or a path.
template <class... Parts>
std::string message(const Parts&... parts) {
  return MessagePart::join({MessagePart(parts)...});
}

template <class Kind = Error, class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  MessagePart::raise<Kind>({MessagePart(parts)...});
}

/// Whether the environment variable is set, to something other than 0.
inline bool is_switched_on(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

/// "1 channel", "3 channels".
std::string count_of(long long count, std::string_view noun);

#if !defined(TENSORLAB_PREBUILT)
[[gnu::noinline]] TENSORLAB_COMPILED void append_text(std::string& text, std::string_view part) { text += part; }

[[gnu::noinline]] TENSORLAB_COMPILED std::string MessagePart::join(std::initializer_list<MessagePart> parts) {
  std::string text;
  for (const MessagePart& part : parts) part.append_(text, part.value_);
  return text;
}

[[gnu::noinline]] TENSORLAB_COMPILED std::string count_of(long long count, std::string_view noun) {
  return message(count, ' ', noun, count == 1 ? "" : "s");
}
#endif

}  // namespace detail
}  // namespace tensorlab
