#include <tensorlab/speech/model_folder.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace {

struct FolderModel {
  tl::nn::Parameter<float> weight;
  TENSORLAB_MEMBERS(weight)
  explicit FolderModel(float value) : weight(tl::full({2000}, value)) {}
};

tl::speech::ModelConfig config_with(std::vector<std::string> words) {
  using namespace tl::speech;
  const VocabularyOptions options{BlankPlace::last, {LetterCase::lower, false, true}};
  return {"asrt251", 0.1, {FeatureKind::mfcc, 8000}, {TokenKind::words, std::move(words), options}};
}

/// The folder's first token and first weight, which tell which save it holds.
std::pair<std::string, float> folder_contents(const std::filesystem::path& path) {
  const tl::speech::ModelFolder folder(path);
  FolderModel model(0);
  folder.load(model);
  return {folder.config().vocabulary.tokens()[0], model.weight.at({0})};
}

}  // namespace

TEST_CASE("model folder: it is created, read back and replaced, and other files stay") {
  const test::TemporaryFolder parent;
  const auto folder = parent / "a/b";
  tl::speech::check_output_folder(folder, {});
  CHECK(parent.count_files() == 0);
  tl::speech::save_model(FolderModel(1), config_with({"你好", "\"q\""}), folder);
  CHECK(tl::speech::ModelFolder(folder).config() == config_with({"你好", "\"q\""}));
  parent.write("a/b/notes.txt", "mine");
  tl::speech::save_model(FolderModel(2), config_with({"new"}), folder);
  CHECK(folder_contents(folder) == std::pair<std::string, float>("new", 2));
  CHECK(tl::io::read_file(folder / "notes.txt") == "mine");
  CHECK(std::distance(std::filesystem::directory_iterator(folder), {}) == 3);
}

TEST_CASE("model folder: files that are not ours are never overwritten") {
  for (const std::string& name : {std::string("model.json"), std::string("weights.safetensors")}) {
    const test::TemporaryFolder folder;
    folder.write(name, R"({"format": "layers-model"})");
    CHECK_THROWS_SAYING(tl::FileError, tl::speech::save_model(FolderModel(1), config_with({"a"}), folder.path()),
                        name + ": exists and is not part of a model that tensorlab saved");
    CHECK_THROWS_SAYING(tl::FileError, tl::speech::check_output_folder(folder / name / "below", {}),
                        name + ": is not a folder");
    CHECK(folder.count_files() == 1);
  }
}

TEST_CASE("model folder: a save that is refused, fails or is cut off leaves a whole model") {
  const test::TemporaryFolder folder, other;
  tl::speech::save_model(FolderModel(1), config_with({"old"}), folder.path());
  tl::speech::save_model(FolderModel(2), config_with({"new"}), other.path());
  const auto save_on_full_disk = [&] {
    const test::FileSizeLimit full_disk(4096);
    tl::speech::save_model(FolderModel(3), config_with({"newest"}), folder.path());
  };
  CHECK_THROWS_SAYING(tl::Error, tl::speech::save_model(FolderModel(NAN), config_with({"a"}), folder.path()),
                      "not saved, because 'weight' holds NaN");
  CHECK(test::error_of(save_on_full_disk).ends_with("File too large"));
  CHECK(folder.count_files() == 2);

  // The states that a killed process leaves, before and after it renames the weights.
  std::filesystem::copy(other / "model.json", folder / ".model.json.next");
  CHECK(folder_contents(folder.path()) == std::pair<std::string, float>("old", 1));
  std::filesystem::rename(other / "weights.safetensors", folder / "weights.safetensors");
  CHECK(folder_contents(folder.path()) == std::pair<std::string, float>("new", 2));
  CHECK(test::error_of(save_on_full_disk).ends_with("File too large"));
  CHECK(folder_contents(folder.path()) == std::pair<std::string, float>("new", 2));
}

TEST_CASE("model folder: a model.json that is edited, damaged or newer is refused") {
  const test::TemporaryFolder folder;
  tl::speech::save_model(FolderModel(1), config_with({"a", "b"}), folder.path());
  const std::string good = tl::io::read_file(folder / "model.json");
  const auto open_with = [&](const std::string& from, const std::string& to) {
    folder.write("model.json", std::string(good).replace(good.find(from), from.size(), to));
    return tl::speech::ModelFolder(folder.path());
  };
  CHECK(open_with("{\n", "\xEF\xBB\xBF{\r\n\"note\": [1],").config() == config_with({"a", "b"}));
  CHECK_THROWS_SAYING(tl::FileError, open_with("\"a\"", "\"c\""),
                      "weights.safetensors: was saved with another vocabulary");
  CHECK_THROWS_SAYING(tl::FileError, open_with("8000", "16000"), "was saved with other feature settings");
  CHECK_THROWS_SAYING(tl::FileError, open_with("\"version\": 2", "\"version\": 3"), "model.json: has format version 3");
  CHECK_THROWS_SAYING(tl::FileError, open_with("asrt251", "lstm"), "model.json: there is no model 'lstm'");
  CHECK_THROWS_SAYING(tl::FileError, open_with("40", "\"40\""), "model.json: \"bins\" must be a whole number");
  CHECK_THROWS_SAYING(tl::FileError, open_with("\"bins\"", "\"bin\""), "model.json: \"features\" has no \"bins\"");
  CHECK_THROWS_SAYING(tl::FileError, open_with("256", "2000000000"), "n_fft is 2000000000");
  CHECK_THROWS_SAYING(tl::FileError, open_with("2,", "2"), "model.json: invalid JSON in line 4");
  CHECK_THROWS_SAYING(tl::FileError, tl::speech::ModelFolder(folder / "absent"), "absent: no such folder");
}

TEST_CASE("model folder: links are replaced, and the files that they lead to stay as they are") {
  const test::TemporaryFolder cache, folder;
  tl::speech::save_model(FolderModel(1), config_with({"old"}), cache.path());
  const auto victim = cache.write("other", "another model's file");
  for (const char* name : {"model.json", "weights.safetensors"}) create_symlink(cache / name, folder / name);
  for (const char* name : {".model.json.next", ".weights.safetensors.next"}) create_symlink(victim, folder / name);
  {
    const test::FileSizeLimit full_disk(4096);
    CHECK_THROWS_SAYING(tl::FileError, tl::speech::save_model(FolderModel(2), config_with({"new"}), folder.path()),
                        "File too large");
  }
  CHECK(folder_contents(folder.path()) == std::pair<std::string, float>("old", 1));
  tl::speech::save_model(FolderModel(2), config_with({"new"}), folder.path());
  CHECK(folder_contents(folder.path()) == std::pair<std::string, float>("new", 2));
  CHECK(folder.count_files() == 2);
  CHECK(folder_contents(cache.path()) == std::pair<std::string, float>("old", 1));
  CHECK(tl::io::read_file(victim) == "another model's file");
}

TEST_CASE("model folder: a save that fails after the weights are in place leaves the new model whole") {
  const test::TemporaryFolder folder;
  tl::speech::save_model(FolderModel(1), config_with({"old"}), folder.path());
  const auto save_and_fail = [](const std::filesystem::path& path, const tl::io::SaveOptions& options) {
    tl::io::save(FolderModel(2), path, options);
    throw tl::FileError("cannot flush its folder");
  };
  CHECK_THROWS_SAYING(
      tl::FileError, tl::detail::model_folder::replace_files(folder.path(), config_with({"new"}), false, save_and_fail),
      "cannot flush");
  CHECK(folder_contents(folder.path()) == std::pair<std::string, float>("new", 2));
}

TEST_CASE("model folder: a normaliser that was stored without drop_tags takes tags for text") {
  const test::TemporaryFolder folder;
  tl::speech::save_model(FolderModel(1), config_with({"a"}), folder.path());
  CHECK(tl::speech::ModelFolder(folder.path()).config().vocabulary.normalizer()("[Noise] A") == "a");
  std::string text = tl::io::read_file(folder / "model.json");
  const std::string member = "\"drop_tags\": true,";
  folder.write("model.json", text.erase(text.find(member), member.size()));
  tl::io::save(FolderModel(1), folder / "weights.safetensors");
  CHECK(tl::speech::ModelFolder(folder.path()).config().vocabulary.normalizer()("[Noise] A") == "[noise] a");
}

TEST_CASE("model folder: language_model/ has an ARPA file with its weights, or only a binary one") {
  const test::TemporaryFolder folder;
  tl::speech::save_model(FolderModel(1), config_with({"a"}), folder.path());
  const auto found = [&] { return tl::speech::ModelFolder(folder.path()).language_model(); };
  folder.write("language_model/unigrams.txt", "a\n");
  CHECK(!found());
  const auto binary = folder.write("language_model/5gram.bin", "mmap lm");
  CHECK(found().value().path == binary);
  CHECK(!found().value().is_arpa);

  const auto arpa = folder.write("language_model/1gram.arpa", "\\data\\\nngram 1=1\n\n\\1-grams:\n-1\ta\n\n\\end\\\n");
  folder.write("language_model/._1gram.arpa", "macOS");
  CHECK(found().value().added_to().lm->path() == arpa);
  folder.write("language_model/attrs.json",
               R"({"alpha": 0.7, "beta": 1.5, "unk_score_offset": -6.0, "score_boundary": true})");
  const tl::speech::BeamSearchOptions search = found().value().added_to({.width = 5, .word_score = 3});
  CHECK(search.width == 5);
  CHECK(search.lm_weight == 0.7);
  CHECK(search.word_score == 3);
  CHECK(search.unknown_token_score == doctest::Approx(-2.302585));
  CHECK(found().value().word_score == 1.5);

  folder.write("language_model/attrs.json", R"({"score_boundary": false})");
  CHECK_THROWS_SAYING(tl::FileError, found(), "attrs.json: score_boundary is false");
  folder.write("language_model/2gram.arpa", "");
  CHECK_THROWS_SAYING(tl::FileError, found(), "several ARPA files, '1gram.arpa', '2gram.arpa'");
}
