// What TFRecord files hold.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <map>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "tensorlab/io/example.hpp"
#include "tensorlab/io/printable_json.hpp"

namespace tensorlab::io {

/// What `tensorlab-records` prints. `add` each file to it.
struct RecordSummary {
  struct Range {
    std::int64_t lowest = INT64_MAX, highest = 0;

    void add(std::int64_t value) { lowest = std::min(lowest, value), highest = std::max(highest, value); }
    [[nodiscard]] bool empty() const { return lowest > highest; }
    [[nodiscard]] std::string string() const {
      return lowest == highest ? detail::message(lowest) : detail::message(lowest, " to ", highest);
    }
  };
  struct Feature {
    std::int64_t records = 0;
    Range length;  ///< The values in one record.
    Range bytes;   ///< Of one byte string.
  };

  std::int64_t files = 0;
  std::int64_t records = 0;
  std::int64_t examples = 0;  ///< The records that are a tf.train.Example.
  Range record_bytes;
  std::set<Compression> compressions;
  /// A name that has several types comes once for each.
  std::map<std::pair<std::string, FeatureType>, Feature> features;
  std::vector<std::string> errors;  ///< One for each file that is damaged. Its records before the damage are counted.

  /// Reads the whole file, and checks every checksum.
  void add(const std::filesystem::path& path) {
    ++files;
    try {
      RecordReader reader(path);
      compressions.insert(reader.compression());
      while (auto record = reader.next()) {
        ++records;
        record_bytes.add(std::ssize(record->bytes));
        add_features(std::move(*record));
      }
    } catch (const FileError& error) {
      errors.emplace_back(error.what());
    }
  }

  /// Reads each of `paths`. Where several are shards of one set, as a shell's pattern gives them, a shard of it that
  /// does not exist is an error too.
  void add_all(std::span<const std::filesystem::path> paths) {
    for (const std::filesystem::path& path : paths) add(path);
    try {
      for (const auto& [set, named] : detail::tfrecord::shard_sets(paths)) {
        if (named > 1) set.check_is_whole();
      }
    } catch (const FileError& error) {
      errors.emplace_back(error.what());
    }
  }

  [[nodiscard]] std::string string() const {
    using detail::count_of, detail::message;
    std::string text =
        message(count_of(records, "record"), records > 0 ? " of " + record_bytes.string() + " bytes" : "", " in ",
                count_of(files, "file"), "; compression: ", compression_names(),
                errors.empty() ? "; all checksums hold" : "; DAMAGED");
    if (examples < records) text += message('\n', records - examples, " of them are not tf.train.Example");
    constexpr std::size_t widest = 48;  // or one long name would lengthen every line
    std::size_t width = 0;
    for (const auto& [key, feature] : features) width = std::max(width, detail::printable(key.first).size());
    for (const auto& [key, feature] : features) {
      std::string name = detail::printable(key.first);
      name.resize(std::max(name.size(), std::min(width, widest)), ' ');
      const std::string type = to_string(key.second);
      text += message("\n  ", name, "  ", type, std::string(7 - type.size(), ' '), "length ", feature.length.string(),
                      feature.bytes.empty() ? "" : ", " + feature.bytes.string() + " bytes each",
                      feature.records < examples ? ", in " + count_of(feature.records, "record") : "");
    }
    return text;
  }

  /// One line.
  [[nodiscard]] std::string json() const {
    using detail::Json;
    std::vector<Json> listed;
    for (const auto& [key, feature] : features) {
      Json& json = listed.emplace_back(Json::object()).add("name", key.first).add("type", to_string(key.second));
      json.add("records", feature.records)
          .add("min_length", feature.length.lowest)
          .add("max_length", feature.length.highest);
      if (!feature.bytes.empty()) json.add("min_bytes", feature.bytes.lowest).add("max_bytes", feature.bytes.highest);
    }
    Json root = Json::object();
    root.add("records", records).add("examples", examples).add("files", files).add("compression", compression_names());
    return detail::printable_json(root.add("features", Json::array(listed)).add("errors", Json::array(errors)));
  }

 private:
  [[nodiscard]] std::string compression_names() const {
    constexpr std::array names{"none", "gzip", "zlib"};
    std::string text = compressions.empty() ? "unknown" : "";
    for (const Compression kind : compressions)
      text.append(text.empty() ? "" : ", ") += names[static_cast<std::size_t>(kind)];
    return text;
  }

  void add_features(Record record) {
    std::vector<std::tuple<std::string, FeatureType, std::int64_t, Range>> found;
    try {
      const Example example(std::move(record));
      for (std::string& name : example.names()) {
        const FeatureType type = example.type(name);
        std::int64_t length = 0;
        Range bytes;
        if (type == FeatureType::ints) example.for_each<std::int64_t>(name, [&](std::int64_t /*value*/) { ++length; });
        if (type == FeatureType::floats) example.for_each<float>(name, [&](float /*value*/) { ++length; });
        if (type == FeatureType::bytes) {
          example.for_each<std::string_view>(name,
                                             [&](std::string_view value) { ++length, bytes.add(std::ssize(value)); });
        }
        found.emplace_back(std::move(name), type, length, bytes);
      }
    } catch (const FileError&) {
      return;  // a record may hold anything
    }
    ++examples;
    for (const auto& [name, type, length, bytes] : found) {
      Feature& feature = features[{name, type}];
      ++feature.records;
      feature.length.add(length);
      if (!bytes.empty()) feature.bytes.add(bytes.lowest), feature.bytes.add(bytes.highest);
    }
  }
};

}  // namespace tensorlab::io
