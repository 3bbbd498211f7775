// tf.train.Example, the usual payload of a TFRecord, through protozero. A feature is a list of std::int64_t, of float,
// or of byte strings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/base/numbers.hpp"
#include "tensorlab/core/operand.hpp"
#include "tensorlab/io/tfrecord.hpp"
#include "tensorlab/io/tfrecord/feature_lists.hpp"

namespace tensorlab {
namespace io {

/// It finds the features at once, and decodes each when it is asked for. Errors name the file, record and feature.
class Example {
 public:
  static constexpr std::size_t max_features = 1'000'000;

  explicit Example(Record record) : record_(std::move(record)) {
    using detail::example::for_each_field, detail::example::Malformed;
    features_.reserve(16);
    try {
      for_each_field(record_.bytes, [this](unsigned tag, std::string_view features) {
        if (tag != 1) throw Malformed();
        for_each_field(features, [this](unsigned entry_tag, std::string_view entry) {
          if (entry_tag != 1) throw Malformed();
          add_entry(entry);
        });
      });
    } catch (const protozero::exception&) {
      detail::fail<FileError>(record_.place(), ": is not a tf.train.Example");
    }
    if (features_.size() > most_unsorted) {
      std::ranges::stable_sort(features_, {}, [this](const Feature& feature) { return view(feature.name); });
    }
  }
  explicit Example(std::string bytes) : Example(Record{.bytes = std::move(bytes)}) {}

  [[nodiscard]] const Record& record() const { return record_; }

  /// Sorted.
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all(features_.size());
    std::ranges::transform(features_, all.begin(), [this](const Feature& feature) { return view(feature.name); });
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }

  /// `none` if the feature is absent, or has no list.
  [[nodiscard]] FeatureType type(std::string_view name) const {
    const Feature* feature = find(name);
    return feature == nullptr ? FeatureType::none : feature->type;
  }

  /// Calls `f(value)` for each, and for none if the feature is absent. A std::string_view lives as long as this does.
  template <detail::example::Value T, class F>
  void for_each(std::string_view name, const F& f) const {
    const Feature* feature = find(name);
    if (feature == nullptr || feature->type == FeatureType::none) return;
    if (constexpr FeatureType wanted = detail::example::type_of<T>; feature->type != wanted) {
      refuse(name, "holds ", to_string(feature->type), ", not ", to_string(wanted));
    }
    try {
      detail::example::for_each_value<T>(view(feature->lists), f);
    } catch (const protozero::exception&) {
      refuse(name, "is malformed");
    }
  }

  /// A feature of any length.
  template <detail::example::Value T>
  [[nodiscard]] std::vector<T> list(std::string_view name) const {
    std::vector<T> values;
    for_each<T>(name, [&](T value) { values.push_back(value); });
    return values;
  }

  /// Writes a feature that has exactly the size of `to`. If it has no values, `fallback` stands for each.
  template <detail::example::Value T>
  void read(std::string_view name, std::span<T> to, std::optional<std::type_identity_t<T>> fallback = {}) const {
    std::size_t count = 0;
    for_each<T>(name, [&](T value) {
      if (count++ < to.size()) to[count - 1] = value;
    });
    if (count == 0 && fallback) return void(std::ranges::fill(to, *fallback));
    if (count == to.size()) return;
    require(name);
    refuse(name, "has ", values(static_cast<std::int64_t>(count)), ", but ", "needs ",
           detail::with_commas(std::ssize(to)));
  }

  /// A feature of one value.
  template <detail::example::Value T>
  [[nodiscard]] T value(std::string_view name, std::optional<std::type_identity_t<T>> fallback = {}) const {
    T only{};
    read<T>(name, {&only, 1}, fallback);
    return only;
  }
  [[nodiscard]] std::string_view bytes(std::string_view name) const { return value<std::string_view>(name); }

  /// A feature of numbers. One size may be -1.
  template <class T>
  [[nodiscard]] Tensor<T> tensor(std::string_view name, const Shape& shape = {-1}) const {
    require(name);
    return shaped(name, tensorlab::tensor<T>(list<T>(name)), shape);
  }

  /// The little-endian elements in a feature of one byte string, as tf.io.decode_raw.
  template <class T>
  [[nodiscard]] Tensor<T> raw(std::string_view name, const Shape& shape = {-1}) const {
    static_assert(!std::is_same_v<T, bool>, "tensorlab: not every byte is a bool; read std::uint8_t, and cast it");
    const std::string_view stored = bytes(name);
    if (stored.size() % sizeof(T) != 0)
      refuse(name, "has ", stored.size(), " bytes, which are no whole number of ", dtype_name<T>());
    const auto flat = empty<T>({static_cast<std::int64_t>(stored.size() / sizeof(T))});
    detail::upload(flat, stored.data());
    return shaped(name, flat, shape);
  }

  /// Internal.
  template <class... Parts>
  [[noreturn]] void refuse(std::string_view name, const Parts&... parts) const {
    detail::fail<FileError>(record_.place(), ": the feature '", name, "' ", parts...);
  }

 private:
  /// So few features are found sooner one by one than they are sorted.
  static constexpr std::size_t most_unsorted = 64;

  /// In the record's bytes, so that copies and moves need no care.
  struct Extent {
    std::uint32_t start = 0, size = 0;
  };
  struct Feature {
    Extent name, lists;
    FeatureType type = FeatureType::none;
  };

  [[nodiscard]] std::string_view view(Extent extent) const {
    return {record_.bytes.data() + extent.start, extent.size};
  }
  [[nodiscard]] Extent extent_of(std::string_view part) const {
    return {static_cast<std::uint32_t>(part.data() - record_.bytes.data()), static_cast<std::uint32_t>(part.size())};
  }

  void add_entry(std::string_view entry) {
    if (features_.size() == max_features) {
      detail::fail<FileError>(record_.place(), ": has more features than the limit of ",
                              detail::with_commas(std::int64_t{max_features}));
    }
    Feature& feature = features_.emplace_back();
    detail::example::for_each_field(entry, [&, this](unsigned tag, std::string_view part) {
      if (tag > 2) throw detail::example::Malformed();
      (tag == 1 ? feature.name : feature.lists) = extent_of(part);
    });
    detail::example::for_each_field(view(feature.lists), [&](unsigned tag, std::string_view /*list*/) {
      const bool changes_type = feature.type != FeatureType::none && tag != static_cast<unsigned>(feature.type);
      if (tag > 3 || changes_type) throw detail::example::Malformed();
      feature.type = static_cast<FeatureType>(tag);
    });
  }

  /// Of two with one name, the later counts.
  [[nodiscard]] const Feature* find(std::string_view name) const {
    if (features_.size() > most_unsorted) {
      const auto name_of = [this](const Feature& feature) { return view(feature.name); };
      const auto named = std::ranges::equal_range(features_, name, {}, name_of);
      return named.empty() ? nullptr : &named.back();
    }
    for (std::size_t i = features_.size(); i-- > 0;) {
      if (view(features_[i].name) == name) return &features_[i];
    }
    return nullptr;
  }

  static std::string values(std::int64_t count) {
    return detail::with_commas(count) + (count == 1 ? " value" : " values");
  }

  void require(std::string_view name) const {
    if (find(name) != nullptr) return;
    std::string others;
    for (const std::string& other : names()) others += others.size() > 200 ? "" : (others.empty() ? "" : ", ") + other;
    // The names are the file's, and must not steer a terminal. This header does without Unicode's tables.
    std::ranges::replace_if(
        others, [](char c) { return static_cast<unsigned char>(c) < ' ' || static_cast<unsigned char>(c) > '~'; }, '?');
    refuse(name, "is missing; it has ", others.empty() ? "none" : others);
  }

  template <class T>
  [[nodiscard]] Tensor<T> shaped(std::string_view name, const Tensor<T>& flat, const Shape& shape) const {
    try {
      return flat.reshape(shape);
    } catch (const ShapeError&) {
      std::int64_t fixed = 1;
      for (const std::int64_t size : shape) {
        if (size < -1 || __builtin_mul_overflow(fixed, size, &fixed)) throw;
      }
      refuse(name, "has ", values(flat.numel()), ", but ", shape, " needs ", fixed < 0 ? "a multiple of " : "",
             detail::with_commas(std::abs(fixed)));
    }
  }

  Record record_;
  std::vector<Feature> features_;
};

/// A feature of fixed `shape` from each example, as [batch, shape...]. It is quicker than a tensor for each.
template <class T>
Tensor<T> stack_feature(std::span<const Example> examples, std::string_view name, Shape shape = {},
                        std::optional<std::type_identity_t<T>> fallback = {}) {
  shape.insert(0, std::ssize(examples));
  const auto batch = empty<T>(shape);
  const auto size = static_cast<std::size_t>(shape.product(1, shape.rank()));
  for (T* row = batch.data(); const Example& example : examples) {
    example.read<T>(name, {std::exchange(row, row + size), size}, fallback);
  }
  return batch;
}

/// `Example::raw` of each example, as [batch, shape...]. No size may be -1.
template <class T>
Tensor<T> stack_raw(std::span<const Example> examples, std::string_view name, const Shape& shape) {
  Shape stacked = shape;
  stacked.insert(0, std::ssize(examples));
  const auto batch = empty<T>(stacked);
  const auto size = static_cast<std::size_t>(shape.numel());
  for (T* row = batch.data(); const Example& example : examples) {
    const std::string_view stored = example.bytes(name);
    if (stored.size() != size * sizeof(T)) (void)example.raw<T>(name, shape);  // which says what is wrong
    if (size > 0) std::memcpy(std::exchange(row, row + size), stored.data(), size * sizeof(T));  // NOLINT(*-data-usage)
  }
  return batch;
}

/// A feature of any length from each example, as [batch, longest].
template <class T>
Padded<T> pad_feature(std::span<const Example> examples, std::string_view name) {
  std::vector<T> all;
  std::vector<std::int32_t> lengths;
  std::int64_t longest = 0;
  for (const Example& example : examples) {
    const std::size_t before = all.size();
    example.for_each<T>(name, [&](T value) { all.push_back(value); });
    longest = std::max<std::int64_t>(longest, lengths.emplace_back(static_cast<std::int32_t>(all.size() - before)));
  }
  const auto batch = zeros<T>({std::ssize(examples), longest});
  for (std::size_t b = 0, first = 0; b < lengths.size(); first += lengths[b++]) {
    std::copy_n(all.data() + first, lengths[b], batch.data() + b * longest);
  }
  return {detail::AlreadyMasked{}, batch, tensor<std::int32_t>(lengths)};
}

}  // namespace io
}  // namespace tensorlab
