// From audio to text with a saved model.
#pragma once

#include <cstdint>
#include <filesystem>

#include "tensorlab/speech/any_recognizer.hpp"
#include "tensorlab/speech/network.hpp"

namespace tensorlab::speech {

/// Whether to decode with the ARPA file in a model folder's language_model/.
enum class FolderLm : std::uint8_t { use, ignore };

/// A model folder, ours or one from Hugging Face, loaded on a device. Its family is one of `Models`. It adds no member
/// to `AnyRecognizer`, so a variable of that type can hold any of them. With `std::int8_t` for T, the layers are
/// quantised, which needs Cpu.
template <class T = float, class Device = Cpu, class Models = BuiltInModels>
class Recognizer : public AnyRecognizer {
 public:
  /// A language model in `options` takes the place of the folder's.
  explicit Recognizer(const std::filesystem::path& folder, const RecognizerOptions& options = {},
                      FolderLm lm = FolderLm::use)
      : Recognizer(options, lm, ModelFolder(folder, catalog_of<Models>(), options.language)) {}

 private:
  Recognizer(const RecognizerOptions& options, FolderLm lm, const ModelFolder& folder)
      : AnyRecognizer(load_acoustic_model<T, Device, Models>(folder),
                      lm == FolderLm::use ? with_lm(options, folder) : options) {}

  static RecognizerOptions with_lm(RecognizerOptions options, const ModelFolder& folder) {
    if (options.beam && options.beam->lm) return options;
    if (const auto found = folder.language_model(); found && found->is_arpa)
      options.beam = found->added_to(options.beam.value_or(BeamSearchOptions()));
    return options;
  }
};

}  // namespace tensorlab::speech
