// What a checkpoint holds, and its files: NAME.safetensors for each part with tensors, and state.json for the rest.
#pragma once

#include <charconv>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/json.hpp"
#include "tensorlab/io/safetensors.hpp"

namespace tensorlab::detail {

/// A checkpoint whose bytes are not those that were written. An older one may do.
struct DamagedCheckpoint : FileError {
  using FileError::FileError;
};

/// JSON cannot hold bytes that are not UTF-8, so those beyond ASCII are written as in a URL.
inline std::string percent_encoded(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string text;
  for (const unsigned char byte : bytes) {
    byte < 0x80 && byte != '%' ? text += static_cast<char>(byte) : text += {'%', digits[byte / 16], digits[byte % 16]};
  }
  return text;
}

inline std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = text[i];
    if (byte == '%' && i + 2 < text.size()) {
      std::from_chars(text.data() + i + 1, text.data() + i + 3, byte, 16);
      i += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

class TrainingState {
 public:
  static constexpr const char* format_name = "tensorlab-checkpoint";
  static constexpr int format_version = 1;

  /// `get()` gives the module, or a reference to it. `rules_for` sees its file first.
  template <class Get>
  void add_module(const std::string& name, Get get,
                  std::function<io::LoadOptions(const io::SafetensorsReader&)> rules_for = nullptr) {
    add_part(name, {[get](const std::filesystem::path& path) { io::save(get(), path); },
                    [get, rules_for](const io::SafetensorsReader& file) -> Change {
                      const io::LoadOptions rules = rules_for ? rules_for(file) : io::LoadOptions();
                      auto&& module = get();
                      return [&file, targets = safetensors::match(module, file, rules)] {
                        safetensors::read_matched(file, targets);
                      };
                    }});
  }

  /// It may change its shape, or be undefined. If it has the saved shape, it is restored in place.
  template <class T, class Device>
  void add_tensor(const std::string& name, Tensor<T, Device>& x) {
    add_part(name, {[&x](const std::filesystem::path& path) {
                      io::SafetensorsWriter writer;
                      if (x.defined()) writer.add("value", x);
                      writer.write(path);
                    },
                    [&x](const io::SafetensorsReader& file) -> Change {
                      if (x.defined() && file.contains("value") && file.shape("value") == x.shape() &&
                          file.readable_as<T>("value")) {
                        return [&x, &file] { file.read_into("value", x.detach()); };
                      }
                      return [&x, value = file.contains("value") ? file.get<T, Device>("value") : Tensor<T, Device>()] {
                        x = value;
                      };
                    }});
  }

  void add_text(const std::string& name, std::function<std::string()> get,
                std::function<void(const std::string&)> set) {
    check_name(name);
    texts_[name] = {std::move(get), std::move(set)};
  }

  /// As text, which keeps infinities and every digit.
  template <class Number>
  void add_number(const std::string& name, Number& number) {
    using Stored = std::conditional_t<std::is_same_v<Number, bool>, int, Number>;
    add_text(
        name,
        [&number] {
          std::string text(64, '\0');
          text.resize(std::to_chars(text.data(), text.data() + text.size(), static_cast<Stored>(number)).ptr -
                      text.data());
          return text;
        },
        [&number, name](const std::string& text) {
          Stored value{};
          const auto parsed = std::from_chars(text.data(), text.data() + text.size(), value);
          if (parsed.ec != std::errc{} || parsed.ptr != text.data() + text.size())
            fail("Trainer: '", name, "' was saved as ", text, ", which does not fit its type");
          number = static_cast<Number>(value);
        });
  }

  /// For a module that lies on several ranks: all call `gather`, and its result is saved in the module's place.
  void save_through(const std::string& name, std::function<io::SafetensorsWriter()> gather) {
    gatherers_[name] = std::move(gather);
  }

  using Gathered = std::map<std::string, io::SafetensorsWriter>;

  [[nodiscard]] Gathered gather() const {
    Gathered gathered;
    for (const auto& [name, gatherer] : gatherers_) gathered.emplace(name, gatherer());
    return gathered;
  }

  /// `loop` is an object with the trainer's own values.
  void save(const std::filesystem::path& folder, Json loop, const Gathered& gathered) const;

  /// A checkpoint whose checksums all hold.
  struct Opened {
    std::filesystem::path folder;
    Json loop;
    std::map<std::string, io::SafetensorsReader> files;
  };

  /// With `only_loop`, it reads no tensors.
  static Opened open(const std::filesystem::path& folder, bool only_loop = false);

  /// All that does not fit is listed, before anything changes.
  void load(const Opened& checkpoint) const;

 private:
  using Change = std::function<void()>;
  struct Part {
    std::function<void(const std::filesystem::path&)> save;
    std::function<Change(const io::SafetensorsReader&)> prepare;
  };
  struct Text {
    std::function<std::string()> get;
    std::function<void(const std::string&)> set;
  };

  void add_part(const std::string& name, Part part) {
    check_name(name);
    parts_[name] = std::move(part);
  }

  void check_name(const std::string& name) const {
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
    if (name.empty() || !std::ranges::all_of(name, is_plain))
      fail("track: the name '", name, "' must be letters, digits, _ and -");
    if (parts_.contains(name) || texts_.contains(name)) fail("track: the name '", name, "' is taken");
  }

  std::map<std::string, Part> parts_;
  std::map<std::string, Text> texts_;
  std::map<std::string, std::function<io::SafetensorsWriter()>> gatherers_;
};

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED void TrainingState::save(const std::filesystem::path& folder, Json loop,
                                            const Gathered& gathered) const {
  Json texts = Json::object();
  std::vector<Json> parts;
  for (const auto& [name, text] : texts_) texts.add(name, percent_encoded(text.get()));
  for (const auto& [name, part] : parts_) {
    const std::filesystem::path path = folder / (name + ".safetensors");
    gathered.contains(name) ? gathered.at(name).write(path) : part.save(path);
    parts.emplace_back(name);
  }
  loop.add("parts", Json::array(parts)).add("texts", std::move(texts));
  Json root = Json::object();
  root.add("format", format_name).add("version", format_version).add("checksum", crc32c(loop.string()));
  io::write_file(folder / "state.json", root.add("state", std::move(loop)).string(true) + '\n');
}

TENSORLAB_COMPILED TrainingState::Opened TrainingState::open(const std::filesystem::path& folder, bool only_loop) {
  Opened opened{folder};
  const std::filesystem::path path = folder / "state.json";
  try {
    const Json root = Json::parse(io::read_file(path));
    if (root["format"].text() != format_name) fail<FileError>(path, ": is not a checkpoint's state");
    if (const std::int64_t version = root["version"].integer(); version > format_version) {
      fail(path, ": has format version ", version, ", but this tensorlab reads up to ", format_version, "; update it");
    }
    opened.loop = root["state"];
    if (root["checksum"].integer() != crc32c(opened.loop.string())) fail<FileError>(path, ": fails its checksum");
    if (only_loop) return opened;
    for (const Json& name : opened.loop["parts"].items()) {
      const auto& file = opened.files.try_emplace(name.text(), folder / (name.text() + ".safetensors")).first->second;
      for (const std::string& key : file.keys()) file.verify(key);
    }
  } catch (const JsonError& error) {
    fail<DamagedCheckpoint>(path, ": ", error.what());
  } catch (const SystemFileError& error) {
    if (error.code != ENOENT) throw;  // a file that cannot be read now may well be whole
    throw DamagedCheckpoint(error.what());
  } catch (const FileError& error) {
    throw DamagedCheckpoint(error.what());
  }
  return opened;
}

TENSORLAB_COMPILED void TrainingState::load(const Opened& checkpoint) const {
  std::vector<std::string> missing, unexpected;
  std::vector<Change> changes;
  std::string misfits;
  for (const auto& [name, part] : parts_) {
    try {
      const auto file = checkpoint.files.find(name);
      file == checkpoint.files.end() ? missing.push_back(name) : changes.push_back(part.prepare(file->second));
    } catch (const SystemFileError&) {
      throw;
    } catch (const FileError& error) {
      misfits += message("\n  ", error.what());
    }
  }
  const Json& texts = checkpoint.loop["texts"];
  for (const auto& [name, text] : texts_) {
    if (texts.find(name) == nullptr) missing.push_back(name);
  }
  for (const auto& [name, file] : checkpoint.files) {
    if (!parts_.contains(name)) unexpected.push_back(name);
  }
  for (const Json& text : texts.members()) {
    if (!texts_.contains(text.key())) unexpected.push_back(text.key());
  }
  if (!missing.empty() || !unexpected.empty() || !misfits.empty()) {
    fail<FileError>(checkpoint.folder, ": does not fit this run", safetensors::listing("missing", missing),
                    safetensors::listing("unexpected", unexpected), misfits);
  }
  for (const auto& [name, text] : texts_) text.set(percent_decoded(texts[name].text()));
  for (const Change& change : changes) change();
}
#endif

}  // namespace tensorlab::detail
