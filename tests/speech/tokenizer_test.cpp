#include <tensorlab/speech/folder/inheritance.hpp>
#include <tensorlab/speech/folder/vocabulary_json.hpp>
#include <tensorlab/speech/text_alignment.hpp>

#include "support/files.hpp"

namespace tokenizer_test {

namespace tl = tensorlab;
namespace folder = tl::detail::model_folder;
using namespace tl::speech;
using Labels = std::vector<std::int64_t>;
using Tokens = std::vector<std::string>;

// [own]
/// Cuts each word after every `length` bytes, and marks the later parts as WordPiece does: "cats" is ca, ##ts.
struct Chunks : Tokenizer {
  std::size_t length;
  explicit Chunks(std::size_t bytes) : length(bytes) {}

  std::string name() const override { return "chunks"; }
  std::vector<std::string> split(std::string_view text) const override {
    std::vector<std::string> tokens;
    for (const std::string& word : tokenize(text, TokenKind::words)) {
      for (std::size_t at = 0; at < word.size(); at += length)
        tokens.push_back((at == 0 ? "" : "##") + word.substr(at, length));
    }
    return tokens;
  }
  bool starts_word(std::string_view token) const override { return !token.starts_with("##"); }
  std::string text_of(std::string_view token) const override {
    return std::string(token.substr(starts_word(token) ? 0 : 2));
  }
  bool is_control(std::string_view token) const override { return token == "[CLS]"; }
  std::optional<TokenizerFile> file() const override { return {{"chunks.txt", std::to_string(length)}}; }
};
// [/own]

struct Phones : Tokenizer {
  std::string name() const override { return "my-phones"; }
  TokenKind kind() const override { return TokenKind::phones; }
  Tokens split(std::string_view text) const override { return text == "eye" ? Tokens{"a", "I"} : Tokens{"?"}; }
};

Vocabulary chunks(std::size_t length = 2) {
  return {std::make_shared<Chunks>(length), {"[CLS]", "ca", "##ts", "##t", "at", "##ca"}};
}

tl::Tensor<float> sure_of(const Vocabulary& vocabulary, const Labels& path) {
  std::vector<float> logits(path.size() * vocabulary.classes(), -30);
  for (std::size_t t = 0; t < path.size(); ++t) logits[t * vocabulary.classes() + path[t]] = 0;
  return tl::tensor(logits).reshape({std::ssize(path), vocabulary.classes()});
}

std::string places(const std::vector<Word>& words) {
  std::string text;
  for (const Word& word : words) text += tl::detail::message(word.text, ' ', word.begin, '-', word.end, ' ');
  return text;
}

TEST_CASE("a user's tokenizer with marks of its own encodes, decodes and times words") {
  const Vocabulary vocabulary = chunks();
  CHECK(vocabulary.kind() == TokenKind::subwords);
  CHECK(vocabulary.encode("cats  at [noise] cat") == Labels{2, 3, 5, 2, 4});
  CHECK(vocabulary.decode(Labels{1, 2, 0, 3, 5, 2, 4}) == "cats at cat");
  CHECK(vocabulary.tokenizer()->join(Tokens{"[CLS]", "ca", "##ts", "at"}) == "cats at");
  CHECK_THROWS_SAYING(tl::Error, (void)vocabulary.encode("cab"), "unknown tokens '##b'");
  CHECK((vocabulary.spells_words() && vocabulary.spells_text() && vocabulary.has_spaces()));
  CHECK((vocabulary.is_control(0) && vocabulary.is_control(1) && !vocabulary.is_control(2)));
  CHECK((vocabulary.spelling(2) == " ca" && vocabulary.spelling(3) == "ts"));
  CHECK((vocabulary.starts_word(2) && !vocabulary.starts_word(3) && !vocabulary.starts_word(0)));

  const auto logits = sure_of(vocabulary, {1, 2, 0, 3, 0, 5, 5, 2, 4});
  CHECK(places(words_of(greedy_decode(logits, vocabulary).tokens, vocabulary, 0.5)) ==
        "cats 0.5-2 at 2.5-3.5 cat 3.5-4.5 ");
  CHECK(places(align_text(logits, "Cats, at cat!", vocabulary, 0.5).words) == "Cats, 0.5-2 at 2.5-3.5 cat! 3.5-4.5 ");
  CHECK(Vocabulary::from_texts(vocabulary.tokenizer(), Tokens{"cats cat"}).tokens() == Tokens{"", "##t", "##ts", "ca"});
  CHECK_THROWS_SAYING(tl::Error, Vocabulary(nullptr, {"a"}), "the tokenizer is null");
}

TEST_CASE("the built-in tokenizers and phones answer the same questions") {
  const Vocabulary letters(TokenKind::chars, {" ", "a"}), words(TokenKind::words, {"a"});
  CHECK((letters.starts_word(1) && !letters.starts_word(2) && letters.has_spaces()));
  CHECK((words.starts_word(1) && !words.spells_words() && !words.has_spaces() && words.spells_text()));
  CHECK_FALSE(Vocabulary(TokenKind::chars, {"好"}).has_spaces());
  CHECK(letters.tokenizer()->join(letters.split("a aa")) == "a aa");
  CHECK(words.tokenizer()->join(words.split("a aa")) == "a aa");
  CHECK(Vocabulary().split("ab") == Tokens{"a", "b"});
  CHECK(Vocabulary() == Vocabulary::from_classes(TokenKind::chars, {""}, 0));

  const Vocabulary phones(std::make_shared<Phones>(), {"I", "a"});
  CHECK((!phones.spells_text() && !phones.spells_words()));
  CHECK(phones.decode(phones.encode("eye")) == "a I");
  CHECK_THROWS_SAYING(tl::Error, Vocabulary(TokenKind::subwords, {}), "without a trained tokenizer");
  CHECK_THROWS_SAYING(tl::Error, tokenize("a", TokenKind::phones), "without a lexicon");
}

TEST_CASE("a tokenizer is stored by its name and file, and takes part in equality") {
  CHECK(chunks(2) == chunks(2));
  CHECK(chunks(2) != chunks(3));
  const TokenizerLoader load = [](const std::string& name, const std::string& bytes) {
    return name == "chunks" ? std::make_shared<Chunks>(std::stoul(bytes)) : nullptr;
  };
  const auto holding = [](const char* bytes) {
    return [=](const std::string& name) { return std::string(name == "chunks.txt" ? bytes : ""); };
  };
  tl::detail::Json json = folder::to_json(chunks());
  CHECK(folder::tokenizer_file_name(json) == "chunks.txt");
  CHECK(folder::vocabulary_from(json, holding("2"), load) == chunks());
  CHECK_THROWS_SAYING(tl::Error, folder::vocabulary_from(json, holding("3"), load), "chunks.txt is damaged, or is not");
  CHECK_THROWS_SAYING(tl::Error, folder::vocabulary_from(json, holding("2")), "'chunks' is not built in");
  json.set("kind", "words");
  CHECK_THROWS_SAYING(tl::Error, folder::vocabulary_from(json, holding("2"), load), "gives subwords, not words");
  for (const char* name : {"../chunks.txt", "a/b", "..", ""})
    CHECK_THROWS_SAYING(tl::Error, folder::tokenizer_file_name(json.set("file", name)), "must be of letters");
}

TEST_CASE("a vocabulary of version 1 reads as it did") {
  const auto json = tl::detail::Json::parse(R"({"kind": "syllables", "blank": 2, "classes": ["ni3", "hao3", ""],
      "normalizer": {"case": "lower", "strip_punctuation": false, "nfkc": false, "kept_marks": ""}})");
  const Vocabulary vocabulary = folder::vocabulary_from(json, {});
  CHECK(vocabulary.encode("Ni3hao3") == Labels{0, 1});
  CHECK_FALSE(vocabulary.normalizer().drop_tags);
  CHECK(folder::to_json(vocabulary).members().size() == 4);
  CHECK(folder::vocabulary_from(folder::to_json(vocabulary), {}) == vocabulary);
}

TEST_CASE("a class inherits the row of the class that writes the same") {
  const auto before = Vocabulary::from_classes(TokenKind::chars, {"T", "", " CA", "AT", " "}, 1);
  CHECK(folder::inherited_classes(before, chunks()) == Labels{1, -1, 2, -1, 0, -1, -1});
  CHECK(folder::inherited_classes(chunks(), Vocabulary(TokenKind::chars, {"t", " "})) == Labels{0, 4, -1});
  CHECK(folder::inherited_classes(chunks(), Vocabulary(TokenKind::words, {"at"})) == Labels{-1, -1});
  const auto phones = std::make_shared<Phones>();
  CHECK(folder::inherited_classes({phones, {"I", "a"}}, {phones, {"a", "i"}}) == Labels{0, 2, -1});
}

}  // namespace tokenizer_test
