// Compressed audio and its containers. The ffmpeg program makes the files.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <tensorlab/io/audio.hpp>
#include <thread>

#include "support/audio.hpp"

namespace audio_ffmpeg_test {

namespace io = tensorlab::io;
using tensorlab::FileError;

constexpr int rate = 8000, length = 25 * rate + 8;

/// One recording in many formats. It is long enough to have seek points in each.
struct Files {
  test::TemporaryFolder folder;
  std::vector<float> signal = test::audio_signal(length, 1);
  bool exist = false;

  Files() {
    io::write_wav(folder / "a.wav", signal, rate);
    test::write_sound(folder / "inverted.wav", test::interleave({signal, test::scaled(signal, -1)}), test::float_wav,
                      2);
    const std::string command =
        "cd '" + folder.path().string() +
        "' && ffmpeg -nostdin -v error -i a.wav -i inverted.wav -f lavfi -i color=s=16x16:r=1:d=25"
        " -map 0 -b:a 32k a.mp3 -map 0 -b:a 32k -write_xing 0 -id3v2_version 0 bare.mp3 -map 0 -aac_coder fast a.m4a"
        " -map 0 -aac_coder fast -movflags +faststart front.m4a -map 0 -aac_coder fast a.aac -map 0 a.ogg"
        " -map 0 -compression_level 0 a.opus -map 0 -compression_level 0 a.webm"
        " -map 0 -compression_level 0 -live 1 live.webm -map 0 -c:a alac lossless.m4a"
        " -map 2 -map 0 -aac_coder fast -c:v mpeg4 video.mp4 -map 2 -c:v mpeg4 mute.mp4"
        " -map 0 -aac_coder fast a.ts -map 0 -ar 11025 a.flv -map 0 -b:a 32k a.wma"
        " -map 2 -map 0 -c:v mpeg4 -b:a 32k a.avi -map 2 -map 0 -c:v mpeg4 -c:a pcm_s16le pcm.avi"
        " -map 2 -map 0 -c:v mpeg4 -c:a aac -aac_coder fast a.mkv"
        " -map 1 -ar 16000 -b:a 64k -compression_level 9 inverted.mp3 -map 1 -ar 16000 inverted.ogg"
        " && ffmpeg -nostdin -v error -i mute.mp4 -itsoffset 1.5 -i lossless.m4a -c copy late.mp4 -c copy late.mkv";
    exist = test::has_ffmpeg && std::system("command -v ffmpeg >/dev/null") == 0;
    if (exist) REQUIRE(std::system(command.c_str()) == 0);
  }

  [[nodiscard]] std::string bytes(const char* name) const { return io::read_file(folder / name); }
};

const Files* files() {
  static const Files made;
  if (!made.exist) test::skip("this needs a build with FFmpeg, and the ffmpeg program");
  return made.exist ? &made : nullptr;
}

io::Audio decode(const std::string& bytes) { return io::read_audio(io::AudioReader::from_bytes(bytes)); }

std::string random_bytes(std::size_t count) {
  std::minstd_rand random(count);
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

TEST_CASE("audio: compressed files lose the encoder's delay and padding, and their segments are exact") {
  const Files* const made = files();
  if (made == nullptr) return;
  for (const std::string name :
       {"a.mp3", "a.m4a", "front.m4a", "lossless.m4a", "video.mp4", "a.ogg", "a.opus", "a.webm", "live.webm"}) {
    INFO(name);
    const io::Audio audio = io::read_audio(made->folder / name);
    CHECK(audio.sample_rate == rate);
    CHECK(audio.samples.size() == length);
    CHECK(!audio.truncated);
    // A shift by one sample gives over 0.35.
    CHECK(test::relative_error(audio.samples, made->signal) < 0.3);
    test::check_segments(made->folder / name);
  }
  for (const std::string name : {"bare.mp3", "a.aac", "inverted.mp3"}) {
    INFO(name);
    test::check_segments(made->folder / name);
  }
  for (const char* name : {"a.mp3", "a.ogg", "a.opus", "a.m4a", "live.webm"}) {
    CHECK(io::audio_info(made->folder / name).frames == length);
  }
  CHECK(test::relative_error(io::read_audio(made->folder / "inverted.mp3", {.sample_rate = rate}).samples,
                             made->signal) < 0.3);
  CHECK_THROWS_SAYING(FileError, io::read_audio(made->folder / "a.mp3", {.begin = 26}), "ends at 25.001 s, before 26");
}

TEST_CASE("audio: the manual's sample") {
  const Files* const made = files();
  if (made == nullptr) return;
  const std::filesystem::path memo = made->folder / "a.m4a", call = made->folder / "inverted.mp3";
  // [reading]
  const io::Audio whole = io::read_audio(memo, {.sample_rate = 16000});
  const io::Audio part = io::read_audio(call, {.channel = 1, .begin = 20, .end = 22.5});
  // [/reading]
  CHECK(whole.samples.size() == 2 * length);
  CHECK(part.seconds() == 2.5);
}

TEST_CASE("audio: threads share the seek points of a file, which do not outlive its contents") {
  const Files* const made = files();
  if (made == nullptr) return;
  const test::TemporaryFolder folder;
  for (const char* name : {"a.mp3", "a.m4a"}) {
    std::ofstream(folder / "long") << made->bytes(name);
    const std::vector<float> whole = io::read_audio(folder / "long").samples;
    std::vector<std::vector<float>> parts(5);
    {
      std::vector<std::jthread> threads;
      threads.reserve(parts.size());
      for (int i = 4; i >= 0; --i) {
        threads.emplace_back(
            [&, i] { parts[i] = io::read_audio(folder / "long", {.begin = 5.0 * i, .end = 5.0 * i + 5.0}).samples; });
      }
    }
    for (int i = 0; i < 5; ++i) CHECK(std::ranges::equal(parts[i], std::span(whole).subspan(5 * rate * i, 5 * rate)));
  }
}

TEST_CASE("audio: junk and tags around an MP3 change nothing") {
  const Files* const made = files();
  if (made == nullptr) return;
  const std::string art = random_bytes(1 << 14), id3v1 = "TAG" + std::string(125, ' ');
  const std::string id3v2 = std::string("ID3\3\0\0\0\1\0\0", 10) + art;
  const std::string ape = art + std::string("APETAGEX\xD0\7\0\0\x20\x40\0\0\1\0\0\0", 20) + std::string(12, '\0');
  for (const std::string name : {"a.mp3", "bare.mp3"}) {
    const std::string mp3 = made->bytes(name.c_str());
    const std::vector<float> clean = decode(mp3).samples;
    const std::vector<std::pair<std::string, std::string>> wrappings{{random_bytes(200'000), ""},
                                                                     {std::string(999, '\0'), std::string(999, '\0')},
                                                                     {"HTTP/1.1 200 OK\r\n\r\n", ""},
                                                                     {id3v2 + id3v2, id3v1},
                                                                     {"", ape + id3v1}};
    for (const auto& [before, after] : wrappings) {
      INFO(name, " between ", before.size(), " and ", after.size(), " bytes");
      const io::Audio audio = decode(std::string(before).append(mp3).append(after));
      CHECK(audio.samples == clean);
      CHECK(!audio.truncated);
    }
  }
}

TEST_CASE("audio: an MP3 is read to its end whatever its first frame suggests") {
  if (!test::has_ffmpeg) return test::skip("this needs a build with FFmpeg");
  const test::TemporaryFolder folder;
  const auto silence = [](int frames, char bit_rate, std::size_t size) {
    std::string frame = std::string("\xFF\xFB") + bit_rate + '\xC0', all;
    frame.resize(size);
    while (frames-- > 0) all += frame;
    return all;
  };
  // At 48 kHz: 320 kbit/s, then 64.
  const auto varying = folder.write("a.mp3", silence(10, '\xE4', 960) + silence(190, '\x54', 192));
  CHECK(io::read_audio(varying).samples.size() == 200 * 1152);
  CHECK(io::AudioReader(varying).info().frames == 200 * 1152);
  CHECK(io::read_audio(varying, {.begin = 4}).samples.size() == 200 * 1152 - 4 * 48000);
}

TEST_CASE("audio: joined files are read one after another, also where the rate and the channels change") {
  const Files* const made = files();
  if (made == nullptr) return;
  const test::TemporaryFolder folder;
  for (const auto& [first, second] :
       {std::pair("a.mp3", "a.mp3"), std::pair("a.mp3", "inverted.mp3"), std::pair("a.ogg", "a.ogg"),
        std::pair("a.ogg", "inverted.ogg"), std::pair("a.opus", "a.ogg"), std::pair("a.wav", "a.wav")}) {
    INFO(std::string(first), " and ", std::string(second));
    const auto path = folder.write("joined", made->bytes(first) + made->bytes(second));
    const io::Audio audio = io::read_audio(path);
    REQUIRE(audio.samples.size() == 2 * length);
    CHECK(!audio.truncated);
    CHECK(test::relative_error({audio.samples.begin() + length, audio.samples.end()}, made->signal) < 0.3);
    CHECK(io::audio_info(path).frames == 2 * length);
    test::check_segments(path);
  }
}

TEST_CASE("audio: a WAV is read past a size that is out of date, but not into its metadata") {
  const Files* const made = files();
  if (made == nullptr) return;
  std::string wav = made->bytes("a.wav");
  CHECK(decode(wav + std::string("LIST\0\x20\0\0", 8) + std::string(0x2000, 'x')).samples.size() == length);
  wav.replace(40, 4, std::string("\0\x10\0\0", 4));
  CHECK(decode(wav).samples.size() == length);
}

TEST_CASE("audio: compressed files that are cut say so, and damaged ones are refused") {
  const Files* const made = files();
  if (made == nullptr) return;
  for (const char* name : {"a.mp3", "bare.mp3", "front.m4a", "a.aac", "a.ogg", "a.opus", "a.webm", "live.webm"}) {
    INFO(std::string(name));
    const std::string bytes = made->bytes(name);
    const std::size_t middle = bytes.size() / 2 + 7;
    const io::Audio cut = decode(bytes.substr(0, middle));
    CHECK(cut.truncated);
    CHECK(cut.seconds() > 9);
    for (const std::string& filling : {std::string(2001, '\0'), random_bytes(2001), std::string()}) {
      CHECK_THROWS_SAYING(FileError, decode(std::string(bytes).replace(middle, 2001, filling)), "damaged audio at 1");
    }
  }
  // Cuts and holes between whole frames or pages.
  const std::string mp3 = made->bytes("a.mp3"), ogg = made->bytes("a.ogg");
  CHECK(decode(mp3.substr(0, mp3.size() - 100 * 288)).truncated);
  const std::size_t page = ogg.find("OggS", ogg.size() / 2), next = ogg.find("OggS", page + 1);
  CHECK(!decode(ogg.substr(0, page)).truncated);  // as a live recorder leaves it
  CHECK(decode(ogg.substr(0, page + 3)).truncated);
  CHECK_THROWS_SAYING(FileError, decode(ogg.substr(0, page) + ogg.substr(next)), "damaged audio");
  CHECK_THROWS_SAYING(FileError, decode(made->bytes("a.m4a").substr(0, 9999)), "the file is cut short");
}

TEST_CASE("audio: holes and cuts show in videos and streams") {
  const Files* const made = files();
  if (made == nullptr) return;
  for (const char* name : {"a.ts", "a.flv", "a.wma", "a.avi", "pcm.avi", "a.mkv"}) {
    INFO(std::string(name));
    const std::string bytes = made->bytes(name);
    CHECK(!decode(bytes).truncated);
    CHECK(decode(bytes.substr(0, bytes.size() / 2 + 7)).truncated);
    const std::size_t hole = bytes.size() / 8;
    CHECK_THROWS_SAYING(FileError, decode(std::string(bytes).replace(4 * hole, hole, hole, '\0')), "damaged audio");
  }
  // A hole between whole frames shows only by the timestamps, and the clock of a joined stream starts again.
  const std::string stream = made->bytes("a.ts");
  const std::size_t table = stream.find(stream.substr(188, 3), stream.size() / 2);
  const std::size_t later_table = stream.find(stream.substr(188, 3), table + 5000);
  CHECK_THROWS_SAYING(FileError, decode(stream.substr(0, table) + stream.substr(later_table)), "damaged audio at 1");
  CHECK(decode(stream.substr(0, table + 9)).truncated);
  CHECK(decode(stream + stream).samples.size() == 2 * decode(stream).samples.size());
}

TEST_CASE("audio: sound that starts after the picture keeps its time") {
  const Files* const made = files();
  if (made == nullptr) return;
  std::vector<float> expected = decode(made->bytes("lossless.m4a")).samples;
  expected.insert(expected.begin(), rate * 3 / 2, 0.0F);
  for (const char* name : {"late.mp4", "late.mkv"}) {
    INFO(std::string(name));
    CHECK(io::read_audio(made->folder / name).samples == expected);
    CHECK(std::ranges::equal(io::read_audio(made->folder / name, {.begin = 1, .end = 2}).samples,
                             std::span(expected).subspan(rate, rate)));
    test::check_segments(made->folder / name);
  }
}

TEST_CASE("audio: a GSM WAV whose size counts the pad byte is whole") {
  if (!test::has_ffmpeg) return test::skip("this needs a build with FFmpeg");
  const test::TemporaryFolder folder;
  test::write_sound(folder / "a.wav", test::audio_signal(125 * 320, 1), SF_FORMAT_WAV | SF_FORMAT_GSM610, 1);
  std::string wav = io::read_file(folder / "a.wav");
  const std::size_t data = wav.find("data") + 8;
  wav.resize(data + (125 * 65 + 1));
  wav.replace(data - 4, 2, "\xBE\x1F");  // 125 * 65 + 1
  CHECK(decode(wav).samples.size() == 125 * 320);
  CHECK(!decode(wav).truncated);
  CHECK(decode(wav.substr(0, wav.size() - 65)).truncated);
}

TEST_CASE("audio: what is not a recording is refused by cause, opens no other file and prints nothing") {
  const Files* const made = files();
  if (made == nullptr) return;
  const test::TemporaryFolder folder;
  const std::string target = folder.write("target.mp3", made->bytes("a.mp3"));
  const std::string playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:25\n#EXTINF:25,\n" + target + "\n#EXT-X-ENDLIST\n";
  const std::vector<std::pair<std::string, std::string>> refusals{
      {playlist, "cannot read audio"},
      {"ffconcat version 1.0\nfile target.mp3\n", "it is a playlist"},
      {made->bytes("mute.mp4"), "has no audio stream"},
      {made->bytes("a.m4a").substr(0, 9999), "moov atom not found"},
      {random_bytes(300'000), "not in a known audio format"},
      {std::string(5000, '\xFF'), "not in a known audio format"},
      {made->bytes("a.wav").substr(44), "not in a known audio format"}};

  const tensorlab::detail::Descriptor saved(::dup(STDERR_FILENO));
  ::dup2(tensorlab::detail::Descriptor(::creat((folder / "stderr").c_str(), 0600)).get(), STDERR_FILENO);
  for (const auto& [bytes, cause] : refusals) {
    CHECK_THROWS_SAYING(FileError, io::read_audio(folder.write("a.mp3", bytes)), cause);
  }
  ::dup2(saved.get(), STDERR_FILENO);
  CHECK(io::read_file(folder / "stderr").empty());
}

TEST_CASE("audio: an M4A with its index at the end comes through a pipe, and a pipe without a writer is refused") {
  const Files* const made = files();
  if (made == nullptr) return;
  const std::string command = "cat '" + (made->folder / "a.m4a").string() + "'";
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(::popen(command.c_str(), "r"), ::pclose);
  CHECK(io::read_audio("/dev/fd/" + std::to_string(::fileno(pipe.get()))).samples ==
        io::read_audio(made->folder / "a.m4a").samples);
  const test::TemporaryFolder folder;
  REQUIRE(::mkfifo((folder / "fifo").c_str(), 0600) == 0);
  CHECK_THROWS_SAYING(FileError, io::read_audio(folder / "fifo"), "fifo: is empty: no program wrote to it");
}

}  // namespace audio_ffmpeg_test
