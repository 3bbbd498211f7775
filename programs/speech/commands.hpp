// The commands of tensorlab-speech, as its command line calls them.
#pragma once

#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <tensorlab/speech/options.hpp>
#include <vector>

/// A wrong command line that shows only once the files are open.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Placement {
  std::string device = "auto";
  std::string dtype = "float";
  std::string tf32 = "conv";
  std::optional<std::int64_t> memory_bytes;  ///< The most that tensors may take on the device.
};

/// What the commands that use a model folder share.
struct Inference {
  Placement placement;
  std::filesystem::path folder;
  tensorlab::speech::RecognizerOptions options;
  tensorlab::speech::ManifestOptions manifests;
  bool each_channel = false;
  std::optional<std::filesystem::path> lm;
  std::optional<std::string> lm_encoding;
  bool no_lm = false;                           ///< Not even the model folder's.
  std::optional<double> lm_weight, word_score;  ///< By default the folder's, or else the search's own.
  std::optional<std::filesystem::path> hot_words_file;
  std::string format = "text";
};

// Each returns the exit status, or throws. Results go to stdout, and all else to stderr.

int train(const Placement& placement, const tensorlab::speech::TrainOptions& options);
int summarize(const Placement& placement, const tensorlab::speech::SummaryOptions& options, bool json);
int check(const std::filesystem::path& manifest, const tensorlab::speech::ModelOptions& model,
          const tensorlab::speech::ManifestOptions& options, bool json);
int evaluate(const Inference& inference, const std::filesystem::path& manifest, std::size_t worst, bool json);
int transcribe(const Inference& inference, const std::vector<std::filesystem::path>& files);
/// `input` is a recording if there is a text or a file with one, and otherwise a manifest.
int align(const Inference& inference, const std::filesystem::path& input, const std::optional<std::string>& text,
          const std::optional<std::filesystem::path>& text_file);
int save_logits(const Inference& inference, const std::vector<std::filesystem::path>& files,
                const std::filesystem::path& out);
