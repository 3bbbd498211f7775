#include <zlib.h>

#include <tensorlab/speech/manifest.hpp>
#include <tensorlab/speech/vocabulary.hpp>

#include "support/files.hpp"

namespace manifest_test {

namespace tl = tensorlab;
using Rows = std::vector<std::string>;
using tl::speech::TokenKind;

/// Each utterance as "path|text", with its times if it has any, and with the path relative to `folder`.
Rows rows_of(const tl::speech::Manifest& manifest, const std::filesystem::path& folder) {
  Rows rows;
  for (const auto& utterance : manifest.utterances) {
    const auto path = std::filesystem::path(utterance.audio).lexically_normal().lexically_relative(folder);
    rows.push_back(tl::detail::message(path, '|', utterance.text));
    if (utterance.begin > 0 || utterance.end)
      rows.back() += tl::detail::message('|', utterance.begin, '-', utterance.end.value_or(-1));
  }
  return rows;
}

Rows rows(std::string_view bytes, const std::string& encoding = {}) {
  const test::TemporaryFolder folder;
  return rows_of(tl::speech::read_manifest(folder.write("m.tsv", bytes), {.encoding = encoding}), folder.path());
}

std::int64_t count_tokens(const tl::speech::Manifest& manifest, TokenKind kind) {
  std::int64_t count = 0;
  for (const auto& utterance : manifest.utterances) count += std::ssize(tl::speech::tokenize(utterance.text, kind));
  return count;
}

template <class Char>
std::string_view bytes_of(std::basic_string_view<Char> text) {
  return {reinterpret_cast<const char*>(text.data()), sizeof(Char) * text.size()};
}

TEST_CASE("manifest: it reads the same however it was saved") {
  for (const std::string_view bytes : std::vector<std::string_view>{
           "path\ttext\nx/a.wav\tcafé, 你好\nb.wav\t\n",
           "\xEF\xBB\xBFpath\ttext\r\nx/a.wav\tcafe\u0301, 你好\r\nb.wav\t",
           "path\ttext\rx\\a.wav\tcafé, 你好\rb.wav\t\r",
           "My corpus\n\n Text \tspeaker\tPATH\n\n café, 你好\t7\tx/a.wav\u00A0\t\n\t\t\n\t\tb.wav\n\n",
           "\"path\"\t\"text\"\n\"x/a.wav\"\t\"café, 你好\"\n\xEF\xBB\xBFpath\ttext\n\"b.wav\"\t\"\"\n",
           "File Name,Transcription\nx/a.wav, \"café, 你好\"\nb.wav,\n",
           "sep=;\n;;\npath;text\nx/a.wav;café, 你好\nb.wav;\n", "x/a.wav\tcafé, 你好\nb.wav\t\n",
           "My corpus, 2024\t\ncafé, 你好|x/a.wav\n|b.wav\n",
           // NOLINTNEXTLINE(bugprone-suspicious-missing-comma)
           "Title\n{\"Text\": \"caf\\u00e9, 你好\", \"audio_filepath\": \"x\\\\a.wav\", \"duration\": 0}\r\n\r\n"
           " {\"audio_filepath\": \"b.wav\", \"text\": \"\", \"offset\": null}",
           bytes_of<char16_t>(u"\uFEFFpath\ttext\r\nx/a.wav\tcafé, 你好\r\nb.wav\t\r\n"),
           bytes_of<char32_t>(U"\uFEFFpath\ttext\nx/a.wav\tcafé, 你好\nb.wav\t\n")}) {
    INFO(std::string(bytes));
    CHECK(rows(bytes) == Rows{"x/a.wav|café, 你好", "b.wav|"});
  }
}

TEST_CASE("manifest: an encoding that cannot be known is asked for, and then obeyed") {
  const std::string gbk = "path\ttext\na.wav\t\xC4\xE3\xBA\xC3\n";
  CHECK_THROWS_SAYING(tl::FileError, rows(gbk),
                      "m.tsv:2: this is not UTF-8 text; save the file as UTF-8, or name its "
                      "encoding, as in encoding = gbk");
  CHECK(rows(gbk, "gbk") == Rows{"a.wav|你好"});
  CHECK(rows("a.wav\t\xC2\xA5\n", "gbk") == Rows{"a.wav|楼"});  // in UTF-8, that is a yen sign
  CHECK(rows("\uFEFFa.wav\t你好\n", "gbk") == Rows{"a.wav|你好"});
  CHECK_THROWS_SAYING(tl::FileError, rows(gbk + "b.wav\t\xC4", "gbk"), "m.tsv:3: damaged gbk text");
  CHECK_THROWS_SAYING(tl::FileError, rows(gbk, "klingon"), "m.tsv: there is no encoding 'klingon'");
  CHECK_THROWS_SAYING(tl::FileError, rows(bytes_of<char16_t>(u"a.wav\tx")), "as in encoding = utf-16le");
  CHECK(rows(bytes_of<char16_t>(u"a.wav\tx"), "utf-16le") == Rows{"a.wav|x"});
}

TEST_CASE("manifest: lines and characters may straddle the blocks that are read, gzipped or not") {
  const test::TemporaryFolder folder;
  std::u16string text = u"\uFEFF";
  for (int i = 0; i < 40000; ++i) text += u"a.wav\t𠀀好x\r\n";
  gzFile file = gzopen((folder / "m").c_str(), "wb1");
  gzfwrite(text.data(), 2, text.size(), file);
  gzclose(file);
  const auto manifest = tl::speech::read_manifest(folder / "m");
  CHECK(rows_of(manifest, folder.path()) == Rows(40000, "a.wav|𠀀好x"));
  CHECK(manifest.utterances.back().source.line == 40000);
  const std::string packed = tl::io::read_file(folder / "m");
  CHECK_THROWS_SAYING(tl::FileError, rows(packed.substr(0, packed.size() - 3)), "the gzip data is cut short");
}

std::string gzipped(std::string_view text, int times = 1) {
  const test::TemporaryFolder folder;
  gzFile file = gzopen((folder / "m").c_str(), "wb");
  for (int i = 0; i < times; ++i) gzfwrite(text.data(), 1, text.size(), file);
  gzclose(file);
  return tl::io::read_file(folder / "m");
}

TEST_CASE("manifest: nothing after a gzip stream is dropped") {
  const std::string first = gzipped("a.wav\tone\n"), second = gzipped("b.wav\ttwo\n");
  CHECK(rows(first + second) == Rows{"a.wav|one", "b.wav|two"});
  CHECK(rows(first + std::string(512, '\0') + second + '\n') == Rows{"a.wav|one", "b.wav|two"});
  for (const char* after : {"b.wav\ttwo\n", "x.wav\ttwo\n", "\nb"}) {
    CHECK_THROWS_SAYING(tl::FileError, rows(first + after),
                        "the gzip data is followed by bytes that are not compressed");
  }
  CHECK_THROWS_SAYING(tl::FileError, rows(first + second.substr(0, 14)), "the gzip data is cut short");
}

TEST_CASE("text: gzip that unpacks to too many bytes or lines is refused") {
  const test::TemporaryFolder folder;
  const auto read = [&](const std::string& part, int times) {
    std::string joined;
    for (int i = 0; i < times; ++i) joined += part;
    return tl::io::read_text(folder.write("a", joined));
  };
  const std::string long_line = gzipped(std::string(1 << 20, 'a') + '\n');
  CHECK(read(long_line, 2).size() == (2 << 20) + 2);
  CHECK_THROWS_SAYING(tl::FileError, read(long_line, 1000), "the limit of 32 MiB and 100 times its own size");
  CHECK_THROWS_SAYING(tl::FileError, read(gzipped(std::string(1 << 20, '\n')), 1000), "the limit of a million lines");
}

TEST_CASE("manifest: channels") {
  const test::TemporaryFolder folder;
  using Channels = std::vector<int>;
  const auto channels = [&](const std::string& text) {
    Channels found;
    for (const auto& one : tl::speech::read_manifest(folder.write("m", text)).utterances)
      found.push_back(one.channel.value_or(-1));
    return found;
  };
  const auto column = [&](const Rows& cells) {
    std::string text = "path,Channel,text\n";
    for (const std::string& cell : cells) text += "a.wav," + cell + ",x\n";
    return channels(text);
  };
  CHECK(column({"0", "1", "", "2.0"}) == Channels{0, 1, -1, 2});
  CHECK(column({"A", "b", "C", "Left", "RIGHT", "L", "r", "mono"}) == Channels{0, 1, 2, 0, 1, 0, 1, -1});
  CHECK(column({"1", "1"}) == Channels{1, 1});
  CHECK_THROWS_SAYING(tl::FileError, column({"1", "2"}), "m:3: the channels seem to be counted from 1");
  for (const char* cell : {"-1", "0.5", "agent", "\"[0,1]\"", "99999999999"}) {
    CHECK_THROWS_SAYING(tl::FileError, column({cell}), "is not one channel");
  }
  CHECK(channels(R"({"path": "a", "text": "x", "channel": 1, "channels": 2}
                    {"path": "a", "text": "x", "channel": [0]}
                    {"path": "a", "text": "x", "channel_ids": [1]}
                    {"path": "a", "text": "x", "channel_selector": "average"}
                    {"path": "a", "text": "x", "channel_selector": "1"}
                    {"path": "a", "text": "x", "channel": null})") == Channels{1, 0, 1, -1, 1, -1});

  tl::io::write_wav(folder / "a.wav", std::vector(800, 0.1F), 8000);
  CHECK(column({"1", "1"}) == Channels{-1, -1});
  CHECK(column({"Evening news", "B"}) == Channels{-1, -1});
  CHECK(column({"0", "1"}) == Channels{0, 1});
  const auto unknown = folder.write("m", R"({"audio_filepath": "a.wav", "text": "x", "duration": -1})");
  CHECK(!tl::speech::read_manifest(unknown).utterances[0].end);
}

TEST_CASE("manifest: a column of paths to transcripts") {
  const test::TemporaryFolder folder;
  for (const char* name : {"wav/a.wav", "wav/b c.wav"}) folder.write(name, "");
  for (const char* name : {"txt/a.txt", "txt/a.gold", "one"}) folder.write(name, "\uFEFFone\r\n");
  for (const char* name : {"txt/b c.TXT", "txt/b c.gold", "two"}) folder.write(name, "two");
  const auto read = [&](const std::string& text, const std::filesystem::path& root = {}) {
    return rows_of(tl::speech::read_manifest(folder.write("m.csv", text), {.audio_root = root}), folder.path());
  };
  for (const char* text : {"wav/a.wav,txt/a.txt\nwav/b c.wav,txt/b c.TXT\n",
                           "text\tpath\ntxt\\a.gold\twav/a.wav\ntxt\\b c.gold\twav/b c.wav\n",
                           "wav_path,transcript_path\nwav/a.wav,one\nwav/b c.wav,two\n",
                           R"({"audio_filepath": "wav/a.wav", "text_filepath": "txt/a.txt"}
                              {"audio_filepath": "wav/b c.wav", "text": "two"})"}) {
    INFO(text);
    CHECK(read(text) == Rows{"wav/a.wav|one", "wav/b c.wav|two"});
  }
  CHECK(read("a.wav,txt/a.txt", folder / "wav") == Rows{"wav/a.wav|one"});
  CHECK(read("/old/wav/a.wav,/old/txt/a.txt", folder.path()) == Rows{"wav/a.wav|one"});
  CHECK(read("wav/a.wav,open notes.txt\nwav/a.wav,and/or.") == Rows{"wav/a.wav|open notes.txt", "wav/a.wav|and/or."});
  CHECK_THROWS_SAYING(tl::FileError, read("a.wav,txt/a.txt\nx.wav,txt/x.txt\ny.wav,txt/y.txt"),
                      tl::detail::message("m.csv:2: there is no transcript file ", folder / "txt/x.txt", ", nor ",
                                          folder / "txt/y.txt", " (line 3)"));
}

TEST_CASE("manifest: lengths are not transcripts, but spoken numbers are") {
  const test::TemporaryFolder folder;
  for (const auto& [name, samples] :
       {std::pair("a.wav", 12'345), std::pair("b.wav", 50'000), std::pair("c.wav", 70'000)}) {
    tl::io::write_wav(folder / name, std::vector<float>(samples), 22'050);
  }
  const auto read = [&](const std::string& a, const std::string& b, const std::string& c,
                        const std::string& title = "") {
    const std::string text = title + "\na.wav\t" + a + "\nb.wav\t" + b + "\nc.wav\t" + c;
    return rows_of(tl::speech::read_manifest(folder.write("m", text)), folder.path());
  };
  CHECK_THROWS_SAYING(tl::FileError, read("12345", "50000", "70000"), "m:2: '12345' is the recording's sample count");
  CHECK_THROWS_SAYING(tl::FileError, read("8958", "36281", "50794", "path\ttext"), "sample count");
  CHECK_THROWS_SAYING(tl::FileError, read("559.86", "2267.57", "3174.6"), "duration in milliseconds");
  CHECK_THROWS_SAYING(tl::FileError, read("0,56", "2,27", "3,17"), "duration in seconds");
  CHECK_THROWS_SAYING(tl::FileError, read("1", "2", "3"), "duration in whole seconds");
  CHECK_THROWS_SAYING(tl::FileError, read("47840", "52640", "100", "/not/here"),
                      "m:2: '47840' is the recording's sample");
  CHECK_THROWS_SAYING(tl::FileError, rows("u1 /data/a.flac 14085.0 he was\n"), "as flashlight does");
  CHECK(read("47840", "52640", "00913", "My digits") == Rows{"a.wav|47840", "b.wav|52640", "c.wav|00913"});
  CHECK(read("0", "3", "3") == Rows{"a.wav|0", "b.wav|3", "c.wav|3"});
}

TEST_CASE("manifest: a duration without a start begins at 0 in NeMo's lines, and beside rows that have a start") {
  CHECK(rows(R"({"audio_filepath": "a.wav", "text": "x", "duration": 2.5})") == Rows{"a.wav|x|0-2.5"});
  CHECK(rows("path,text,offset,duration\na.wav,x,,2\na.wav,y,2,1\n") == Rows{"a.wav|x|0-2", "a.wav|y|2-3"});
  CHECK(rows("path,text,duration\na.wav,x,0:02\n") == Rows{"a.wav|x"});
  CHECK(rows(R"({"file_name": "a.wav", "text": "x", "duration": 2})") == Rows{"a.wav|x"});
}

TEST_CASE("manifest: a quote never swallows a tab or a line") {
  CHECK(rows("sentence\tpath\n\"Well, no\ta\nyes\"\tb\n\"a\" or \"b\"\tc\n\"say \"\"hi\"\"\"\td\n\"\te\n") ==
        Rows{"a|\"Well, no", "b|yes\"", "c|\"a\" or \"b\"", "d|say \"hi\"", "e|\""});
}

TEST_CASE("manifest: parts of recordings") {
  CHECK(rows("path;text;start;end\na.wav;x;1,5;2\na.wav;y;;\n") == Rows{"a.wav|x|1.5-2", "a.wav|y"});
  CHECK(rows(R"({"audio_filepath": "a.wav", "text": "x", "offset": 1.5, "duration": "2"})") == Rows{"a.wav|x|1.5-3.5"});
  CHECK(rows(R"({"path": "old", "audio_filepath": "a.wav", "text": "x", "offset": 0, "duration": 0})") ==
        Rows{"a.wav|x"});
}

TEST_CASE("manifest: every refusal names the file, the line and the cause") {
  const std::string row = R"({"audio_filepath": "a", "text": "x"})"
                          "\n";
  for (const auto& refused : std::vector<std::pair<std::string, std::string>>{
           {"", "1: no header"},
           {"\nDatei\tSatz\na.wav\tone\n", "2: no header"},
           {"a.wav one\nb.wav\ttwo\n", "1: no header"},
           {"u1 a.wav\n", "1: this lists ids and recordings"},
           {"path\ttext\n", " has no utterances"},
           {"path\ttext\tText\n", "1: two columns are named 'text'"},
           {"path\ttext\na.wav one\n", "2: has 1 column, but the header has 2"},
           {"path\ttext\na.wav\tone\ttwo\n", "2: has 3 columns"},
           {"a.wav,one\nb.wav,two, three\n", "2: has 3 columns, but the first row has 2; put text that holds ','"},
           {"path,text\na.wav,\"one\ntwo, three\"\n", "2: a quote is not closed"},
           {"path\ttext\tage\na\t\"one\ntwo\"\t7\n", "2: a quote is not closed"},
           {"path,text,notes\na.wav,hello, again,\n", "2: has 4 columns"},
           {"file_name,speaker\na.wav,bob\n", "1: no header"},
           {"path\ttext\n\tone\n", "2: the path is empty"},
           {"path,text,start\na,x,soon\n", "2: 'soon' is not a time"},
           {"path,text,start\na,x,1e7\n", "2: '1e7' is not a time from 0 to 1000000 seconds"},
           {"path,text,start,end\na,x,2,1\n", "2: the end (1 s) is before the start (2 s)"},
           {"\xFF\xFEp", "1: damaged UTF-16"},
           {"path\ttext\na\t" + std::string(5 << 20, 'x'), "2: the line is longer than 4 MiB"},
           {"[\n" + row + "]", "1: this is JSON, but not JSON Lines"},
           {row + "{\"text\": \"x\"}", "2: there is no \"audio_filepath\""},
           {row + R"({"audio_filepath": "a", "text": 7})", "2: \"text\" must be a string"},
           {row + R"({"audio_filepath": "a", "text": "\udc00"})", "2: "},
           {row + R"({"audio_filepath": "a\u0000b", "text": ""})", "2: \"audio_filepath\" has an escape"},
           {row + "{\"text\": ", "2: invalid JSON at byte 9"},
           {row + "{\"a\": " + std::string(100000, '['), "2: JSON nested over 64 deep"}}) {
    CHECK_THROWS_SAYING(tl::FileError, rows(refused.first), "m.tsv:" + refused.second);
  }
}

TEST_CASE("manifest: recordings are found where the usual tools put them, under any spelling") {
  const test::TemporaryFolder folder;
  for (const char* name :
       {"cv/clips/a.mp3", "wav/b.wav", "lists/caf\u00E9.wav", "lists/nai\u0308ve.wav", "lists/x/c.wav"}) {
    folder.write(name, "");
  }
  const auto found = [&](const char* name, const std::string& paths, const std::filesystem::path& root = {}) {
    const auto manifest = tl::speech::read_manifest(folder.write(name, "text\tpath\n" + paths), {.audio_root = root});
    return rows_of(manifest, folder.path());
  };
  CHECK(found("cv/dev.tsv", "\tgone.mp3\n\ta.mp3") == Rows{"cv/clips/gone.mp3|", "cv/clips/a.mp3|"});
  CHECK(found("lists/m", "\twav/b.wav") == Rows{"wav/b.wav|"});
  CHECK(found("lists/m", "\tb.wav", folder / "wav") == Rows{"wav/b.wav|"});
  CHECK(found("lists/m", "\tcafe\u0301.wav\n\tna\u00EFve.wav") ==
        Rows{"lists/caf\u00E9.wav|", "lists/nai\u0308ve.wav|"});
  CHECK(found("lists/m", "\tC:\\me\\x\\c.wav\n\tC:/me/y/c.wav") == Rows{"lists/x/c.wav|", "lists/y/c.wav|"});
  CHECK(found("lists/m", "\t\\\\server\\x\\c.wav") == Rows{"lists/x/c.wav|"});
  CHECK(found("lists/m", "\t/mnt/theirs/b.wav", folder / "wav") == Rows{"wav/b.wav|"});
  CHECK(std::ranges::count(found("wav/m", "\tC:/one/b.wav\n\tC:/two/b.wav"), "wav/b.wav|") == 0);
  CHECK(found("lists/m", '\t' + (folder / "wav/b.wav").string()) == Rows{"wav/b.wav|"});
  CHECK_THROWS_SAYING(tl::FileError, found("lists/m", "\ta", folder / "none"), "none: the audio root is not a folder");
}

TEST_CASE("manifest: Kaldi's folders") {
  const test::TemporaryFolder folder;
  folder.write("wav.scp", "r1  a b.wav\r\nr2\tc.wav\n");
  folder.write("text", "\xEF\xBB\xBFr2 two  words\n\nr9 lost\n");
  auto manifest = tl::speech::read_manifest(folder.path());
  CHECK(rows_of(manifest, folder.path()) == Rows{"c.wav|two  words"});
  REQUIRE(manifest.unpaired.size() == 2);
  CHECK(manifest.unpaired[0].c_str() == doctest::Contains("text:3: 'r9' is not in "));
  CHECK(manifest.unpaired[1].ends_with("wav.scp:1: 'r1' has no transcript"));

  folder.write("text", "u1 one\nu2\n");
  folder.write("segments", "u1 r1 0.5 -1 A\nu2 r1 1 2 1\n");
  manifest = tl::speech::read_manifest(folder / "text");
  CHECK(rows_of(manifest, folder.path()) == Rows{"a b.wav|one|0.5--1", "a b.wav||1-2"});
  CHECK(manifest.utterances[0].channel == 0);
  CHECK(manifest.utterances[1].channel == 1);
  CHECK(manifest.utterances[1].id == "u2");

  const auto read_with = [&](const char* name, const std::string& text) {
    tl::speech::read_manifest(folder.write(name, text));
  };
  CHECK_THROWS_SAYING(tl::FileError, read_with("segments", "u1 r1 0.5\n"), "segments:1: a segment is its id");
  CHECK_THROWS_SAYING(tl::FileError, read_with("wav.scp", "r1 a\nr1 b\n"), "wav.scp:2: the id 'r1' is also in line 1");
  CHECK_THROWS_SAYING(tl::FileError, read_with("wav.scp", "r1 wav.ark:17\n"), "wav.scp:1: 'wav.ark:17' is inside");
  CHECK_THROWS_SAYING(tl::FileError, read_with("wav.scp", "r1 a\nu1 sox a.wav -t wav - |\n"),
                      "wav.scp:2: 'sox a.wav -t wav - |' is a command, and commands are never run");
}

TEST_CASE("manifest: trees of recordings") {
  const test::TemporaryFolder folder;
  CHECK_THROWS_SAYING(tl::FileError, tl::speech::read_manifest(folder.path()), "has no wav.scp (Kaldi)");
  folder.write("train.tsv", "");
  CHECK_THROWS_SAYING(tl::FileError, tl::speech::read_manifest(folder.path()), "is a folder; name one of its lists");
  for (const char* name : {"s/a.WAV", "s/._a.WAV", "b.flac", "1/1-0.wav", "notes.txt"}) folder.write(name, "");
  folder.write("s/a.txt", " one\r\n");
  folder.write("1/1.trans.txt", "1-0 TWO\n1-1 GONE\n");
  std::filesystem::create_directory_symlink("..", folder / "s/loop");
  const auto manifest = tl::speech::read_manifest(folder.path());
  CHECK(rows_of(manifest, folder.path()) == Rows{"1/1-0.wav|TWO", "1/1-1.flac|GONE", "s/a.WAV|one"});
  CHECK(manifest.unpaired == Rows{(folder / "b.flac").string() + ": has no transcript"});
  CHECK(tl::speech::read_manifest(folder / "1/1.trans.txt").utterances.size() == 2);
}

TEST_CASE("manifest: ASRT's lists under other names, and transcripts with times") {
  const test::TemporaryFolder folder;
  folder.write("a.txt", "u1 ni3 hao3\n");
  folder.write("other.txt", "u2 ma1\n");
  folder.write("b.list", "\nu1 x/1.wav\n");
  for (const char* name : {"a.txt", "b.list"}) {
    CHECK(rows_of(tl::speech::read_manifest(folder / name), folder.path()) == Rows{"x/1.wav|ni3 hao3"});
  }
  for (const char* name : {"t/1.WAV", "t/2.wav"}) folder.write(name, "");
  folder.write("t/1.TXT", "0 46797 She had\n");
  folder.write("t/2.lab", "0 2500000 one\n2500000 9900000 two\n");
  CHECK(rows_of(tl::speech::read_manifest(folder / "t"), folder.path()) == Rows{"t/1.WAV|She had", "t/2.wav|one two"});
  folder.write("t/2.lab", "1 2 3\n");
  CHECK(tl::speech::read_manifest(folder / "t").utterances[0].text == "0 46797 She had");
}

TEST_CASE("manifest: files that other projects wrote" * doctest::test_suite("samples")) {
  const auto samples = test::format_samples();
  if (!samples) return;
  const auto read = [&](const char* name) { return tl::speech::read_manifest(*samples / name); };
  const auto welsh = read("manifests/common_voice_cy.tsv");
  REQUIRE(welsh.utterances.size() == 20);
  CHECK(welsh.utterances[6].text == "Dw i'n fyfyriwr.");
  CHECK(welsh.utterances[6].source.line == 8);
  CHECK(count_tokens(read("manifests/deepspeech_ru.csv"), TokenKind::chars) == 44);
  CHECK(count_tokens(read("manifests/deepspeech_ru.csv"), TokenKind::words) == 9);
  CHECK(read("manifests/nemo_an4_val.json").utterances.size() == 10);
  CHECK(count_tokens(read("manifests/nemo_an4_val.json"), TokenKind::words) == 12);
  CHECK_THROWS_SAYING(tl::FileError, read("manifests/kaldi_pipes"), "wav.scp:1: 'sox  -r  16000");
  const Rows kaldi = rows_of(read("manifests/kaldi_plain"), *samples / "manifests/kaldi_plain");
  REQUIRE(kaldi.size() == 5);
  CHECK(kaldi[0] == "files/wav_1.wav|who am i");
  CHECK(kaldi[2] == "files/wav_3.wav|who is he|0-15");
  CHECK(kaldi[3].ends_with("|15-25"));
  CHECK(read("speech/LibriSpeech").format == "LibriSpeech");
  CHECK(count_tokens(read("speech/LibriSpeech"), TokenKind::words) == 36);
  CHECK(count_tokens(read("speech/librivox"), TokenKind::words) == 38);

  for (const auto& [name, syllables] : {std::pair("asrt/thchs30/cv.wav.lst", 617), std::pair("asrt/thchs30", 617),
                                        std::pair("asrt/st-cmds/dev.syllable.txt", 229)}) {
    const auto lists = read(name);
    CHECK(lists.utterances.size() == 20);
    CHECK(count_tokens(lists, TokenKind::syllables) == syllables);
    const auto dictionary =
        tl::speech::read_vocabulary(lists.dictionary.value(), TokenKind::syllables, {tl::speech::BlankPlace::last});
    for (const auto& utterance : lists.utterances) CHECK(dictionary.unknown_tokens(utterance.text).empty());
    CHECK(dictionary.classes() == 1428);
    CHECK(dictionary.blank() == 1427);
    CHECK(dictionary.encode("a1 pou2 heng5") == std::vector<std::int64_t>{0, 1426, 1368});
    CHECK(dictionary.tokens()[387] == "heng5");
  }
  CHECK(read("asrt/thchs30").utterances[0].id == "A11_101");
  CHECK_THROWS_SAYING(tl::FileError, read("asrt"), "is a folder; name one of its lists");
}

}  // namespace manifest_test
