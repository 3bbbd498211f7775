// JSON values over RapidJSON's reader and writer. Its own document class does not parse under recent clang.
#pragma once

#if !__has_include(<rapidjson/error/en.h>)
#error "tensorlab needs rapidjson: apt install rapidjson-dev, or conda install rapidjson"
#endif

#include <rapidjson/rapidjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/attributes.hpp"
#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <rapidjson/error/en.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>
#include <rapidjson/stringbuffer.h>
#endif

namespace tensorlab::detail {

/// Says what is wrong in a JSON text, but not in which file: the reader of that file adds its name.
struct JsonError : Error {
  using Error::Error;
};

class Json {
 public:
  static constexpr std::size_t max_depth = 64;

  // Inlined, these recursive functions would be most of what a file that uses JSON compiles to.
  Json() = default;
  [[gnu::noinline]] Json(const Json&) = default;
  [[gnu::noinline]] Json(Json&&) noexcept = default;
  [[gnu::noinline]] Json& operator=(const Json&) = default;
  [[gnu::noinline]] Json& operator=(Json&&) noexcept = default;
  [[gnu::noinline]] ~Json() = default;

  Json(std::string text) : kind_(rapidjson::kStringType), text_(std::move(text)) {}
  Json(const char* text) : Json(std::string(text)) {}
  /// NaN and the infinities, which JSON lacks, become null.
  template <class Number>
    requires std::is_arithmetic_v<Number>
  [[gnu::noinline]] Json(Number value) {
    if constexpr (std::is_same_v<Number, bool>) {
      kind_ = value ? rapidjson::kTrueType : rapidjson::kFalseType;
    } else if (std::isfinite(static_cast<double>(value))) {
      kind_ = rapidjson::kNumberType;
      text_.resize(32);
      text_.resize(std::to_chars(text_.data(), text_.data() + text_.size(), value).ptr - text_.data());
    }
  }

  static Json object() { return Json(rapidjson::kObjectType, {}); }
  template <class Range = std::vector<Json>>
  static Json array(const Range& items = {}) {
    Json result(rapidjson::kArrayType, {});
    for (const auto& item : items) result.append(Json(item));
    return result;
  }
  /// Appends a member to an object.
  Json& add(std::string key, Json value);

  /// The same, in place of any member of that name.
  Json& set(const std::string& key, Json value);
  void remove(std::string_view key);

  /// The name of this value in the object that holds it.
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] bool is_null() const { return kind_ == rapidjson::kNullType; }
  [[nodiscard]] bool is_text() const { return kind_ == rapidjson::kStringType; }
  [[nodiscard]] bool is_object() const { return kind_ == rapidjson::kObjectType; }

  // Each of these throws a JsonError if the value is of another kind.

  [[nodiscard]] const std::vector<Json>& members() const { return expect(rapidjson::kObjectType, "an object").items_; }
  [[nodiscard]] const std::vector<Json>& items() const { return expect(rapidjson::kArrayType, "a list").items_; }
  [[nodiscard]] const std::string& text() const { return expect(rapidjson::kStringType, "a string").text_; }
  [[nodiscard]] double number() const { return parse_number<double>("a number"); }
  template <class Integer = std::int64_t>
  [[nodiscard]] Integer integer() const {
    return parse_number<Integer>("a whole number in range");
  }
  [[nodiscard]] bool boolean() const {
    if (kind_ != rapidjson::kTrueType) (void)expect(rapidjson::kFalseType, "true or false");
    return kind_ == rapidjson::kTrueType;
  }
  [[nodiscard]] const Json* find(std::string_view key) const;
  const Json& operator[](std::string_view key) const {
    if (const Json* member = find(key)) return *member;
    fail<JsonError>(label(), " has no \"", key, '"');
  }

  static Json parse(std::string_view text);

  /// On one line.
  [[nodiscard]] std::string string() const;

  /// Indented for people to read, if that is asked for.
  TENSORLAB_ON_DEMAND
  [[nodiscard, gnu::noinline]] std::string string(bool indented) const;

 private:
  [[gnu::noinline]] Json(rapidjson::Type kind, std::string text) : kind_(kind), text_(std::move(text)) {}

  void append(Json&& item);

  struct Builder;

  [[nodiscard]] std::string label() const { return key_.empty() ? "a value" : message('"', key_, '"'); }

  [[nodiscard]] const Json& expect(rapidjson::Type kind, const char* what) const;

  template <class Number>
  Number parse_number(const char* what) const {
    Number value{};
    const char* const end = expect(rapidjson::kNumberType, what).text_.data() + text_.size();
    const auto parsed = std::from_chars(text_.data(), end, value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) fail<JsonError>(label(), " must be ", what, ", not ", text_);
    return value;
  }

  template <class Writer>
  void write(Writer& writer) const;

  rapidjson::Type kind_ = rapidjson::kNullType;
  std::string key_;
  std::string text_;  // of a string, or the digits of a number, so that 64-bit integers stay exact
  std::vector<Json> items_;
};

#if !defined(TENSORLAB_PREBUILT)
// NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these names.
struct Json::Builder : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
  Builder() { open.push_back(Json(rapidjson::kArrayType, {})); }

  std::vector<Json> open;
  std::string key;

  bool Null() { return put({}); }
  bool Bool(bool value) { return put(value); }
  bool RawNumber(const char* text, unsigned size, bool) { return put({rapidjson::kNumberType, {text, size}}); }
  bool String(const char* text, unsigned size, bool) { return put(std::string(text, size)); }
  bool Key(const char* text, unsigned size, bool) {
    key.assign(text, size);
    return true;
  }
  bool StartObject() { return start(object()); }
  bool StartArray() { return start({rapidjson::kArrayType, {}}); }
  bool EndObject(unsigned) { return end(); }
  bool EndArray(unsigned) { return end(); }

  [[gnu::noinline]] bool put(Json value) {
    open.back().add(std::exchange(key, {}), std::move(value));
    return true;
  }
  [[gnu::noinline]] bool start(Json value) {
    value.key_ = std::exchange(key, {});
    open.push_back(std::move(value));
    return open.size() <= max_depth + 1;
  }
  [[gnu::noinline]] bool end() {
    Json value = std::move(open.back());
    open.pop_back();
    open.back().append(std::move(value));
    return true;
  }
};
// NOLINTEND(readability-identifier-naming)

template <class Writer>
[[gnu::cold]] void Json::write(Writer& writer) const {
  if (kind_ == rapidjson::kObjectType) {
    writer.StartObject();
    for (const Json& member : items_) {
      writer.Key(member.key_.data(), static_cast<unsigned>(member.key_.size()));
      member.write(writer);
    }
    writer.EndObject();
  } else if (kind_ == rapidjson::kArrayType) {
    writer.StartArray();
    for (const Json& item : items_) item.write(writer);
    writer.EndArray();
  } else if (kind_ == rapidjson::kStringType) {
    writer.String(text_.data(), static_cast<unsigned>(text_.size()));
  } else if (kind_ == rapidjson::kNumberType) {
    writer.RawValue(text_.data(), text_.size(), kind_);
  } else if (is_null()) {
    writer.Null();
  } else {
    writer.Bool(boolean());
  }
}

[[gnu::noinline]] TENSORLAB_COMPILED Json& Json::add(std::string key, Json value) {
  value.key_ = std::move(key);
  append(std::move(value));
  return *this;
}

TENSORLAB_COMPILED Json& Json::set(const std::string& key, Json value) {
  remove(key);
  return add(key, std::move(value));
}

TENSORLAB_COMPILED void Json::remove(std::string_view key) {
  std::erase_if(items_, [&](const Json& member) { return member.key_ == key; });
}

[[gnu::noinline]] TENSORLAB_COMPILED const Json* Json::find(std::string_view key) const {
  for (const Json& member : members()) {
    if (member.key_ == key) return &member;
  }
  return nullptr;
}

[[gnu::noinline]] TENSORLAB_COMPILED Json Json::parse(std::string_view text) {
  constexpr unsigned flags =
      rapidjson::kParseInsituFlag | rapidjson::kParseValidateEncodingFlag | rapidjson::kParseNumbersAsStringsFlag;
  // Parsing in place compiles to far less code. A character that is cut short is read to its full four bytes.
  std::string copy = message(text, std::string_view("\0\0\0", 3));
  rapidjson::InsituStringStream stream(copy.data());
  Builder builder;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<flags>(stream, builder);
  if (result && stream.Tell() == text.size()) return std::move(builder.open[0].items_[0]);
  if (result.Code() == rapidjson::kParseErrorTermination) fail<JsonError>("JSON nested over ", max_depth, " deep");
  const std::string_view before = text.substr(0, result ? stream.Tell() : result.Offset());
  std::string_view cause = result ? "A zero byte." : rapidjson::GetParseError_En(result.Code());
  cause.remove_suffix(1);
  const bool has_lines = text.find('\n') != std::string_view::npos;
  fail<JsonError>("invalid JSON ", has_lines ? "in line " : "at byte ",
                  (has_lines ? std::ranges::count(before, '\n') : std::ssize(before)) + 1, " (", cause, ')');
}

[[gnu::noinline]] TENSORLAB_COMPILED std::string Json::string() const {
  rapidjson::StringBuffer buffer;
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  write(writer);
  return {buffer.GetString(), buffer.GetSize()};
}

template <class>
std::string Json::string(bool indented) const {
  if (!indented) return string();
  rapidjson::StringBuffer buffer;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer(buffer);
  write(writer.SetIndent(' ', 2));
  return {buffer.GetString(), buffer.GetSize()};
}

[[gnu::noinline]] TENSORLAB_COMPILED void Json::append(Json&& item) { items_.push_back(std::move(item)); }

[[gnu::noinline]] TENSORLAB_COMPILED const Json& Json::expect(rapidjson::Type kind, const char* what) const {
  if (kind_ != kind) fail<JsonError>(label(), " must be ", what);
  return *this;
}
#endif

}  // namespace tensorlab::detail
