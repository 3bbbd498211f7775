// These cases run in a build with FFmpeg and in one without.
#include "support/audio.hpp"

#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <tensorlab/io/audio.hpp>
#include <thread>

namespace tl = tensorlab;

namespace {

using test::audio_tone;
using test::float_wav;
using test::write_sound;

/// The largest difference, away from the ends where a resampler's filter rings.
float inner_difference(const std::vector<float>& a, const std::vector<float>& b) {
  REQUIRE(a.size() == b.size());
  float largest = 0;
  for (std::size_t i = 500; i + 500 < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

}  // namespace

TEST_CASE("audio: write_wav rounds and clips, and an empty recording is legal if FFmpeg can tell that it is one") {
  const test::TemporaryFolder folder;
  tl::io::write_wav(folder / "a.wav", std::vector{0.0F, -0.5F, 3.0F, -3.0F}, 22050);
  const tl::io::Audio audio = tl::io::read_audio(folder / "a.wav");
  CHECK(audio.samples == std::vector{0.0F, -0.5F, 32767 / 32768.0F, -1.0F});
  CHECK(audio.sample_rate == 22050);
  CHECK(!audio.truncated);
  CHECK(tl::io::audio_info(folder / "a.wav").frames == 4);
  tl::io::write_wav(folder / "a.wav", {}, 22050);
  if (test::has_ffmpeg) {
    CHECK(tl::io::read_audio(folder / "a.wav", {.sample_rate = 8000}).samples.empty());
  } else {
    CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.wav"), "a.wav: gives no samples");
  }
}

TEST_CASE("audio: a WAV from a pipe is read to its end, and one that is cut says so") {
  const test::TemporaryFolder folder;
  tl::io::write_wav(folder / "a.wav", audio_tone(440, 16000, 16000), 16000);
  std::string bytes = tl::io::read_file(folder / "a.wav");
  const tl::io::Audio cut = tl::io::read_audio(folder.write("cut.wav", bytes.substr(0, 44 + 2000)));
  CHECK(cut.samples.size() == 1000);
  CHECK(cut.truncated);
  for (const int size_field : {4, 40}) bytes.replace(size_field, 4, 4, '\xFF');
  const tl::io::Audio piped = tl::io::read_audio(folder.write("piped.wav", bytes));
  CHECK(piped.samples.size() == 16000);
  CHECK(!piped.truncated);
}

TEST_CASE("audio: resampling keeps a tone's length and phase, and removes what the new rate cannot hold") {
  const test::TemporaryFolder folder;
  tl::io::write_wav(folder / "a.wav", audio_tone(440, 44100, 44100), 44100);
  const tl::io::Audio audio = tl::io::read_audio(folder / "a.wav", {.sample_rate = 16000});
  CHECK(audio.seconds() == 1);
  CHECK(inner_difference(audio.samples, audio_tone(440, 16000, 16000)) < 1e-3);
  CHECK(audio.samples[15990] == doctest::Approx(audio_tone(440, 16000, 16000)[15990]).epsilon(0.02));
  CHECK(inner_difference(tl::io::resample(audio_tone(10000, 44100, 44100), 44100, 16000), std::vector<float>(16000)) <
        1e-3);
  CHECK(inner_difference(tl::io::resample(audio_tone(440, 8000, 8000), 8000, 48000), audio_tone(440, 48000, 48000)) <
        1e-3);
  CHECK_THROWS_SAYING(tl::Error, tl::io::resample(audio.samples, 16000, 0), "the sample rate 0 Hz is outside");
}

TEST_CASE("audio: pieces, parts and bytes in memory give the samples of the whole") {
  const test::TemporaryFolder folder;
  write_sound(folder / "a.flac", audio_tone(440, 8000, 40001), SF_FORMAT_FLAC | SF_FORMAT_PCM_16);
  const std::vector<float> whole = tl::io::read_audio(folder / "a.flac").samples;
  const std::string bytes = tl::io::read_file(folder / "a.flac");
  auto reader = tl::io::AudioReader::from_bytes(bytes, {.sample_rate = 22050});
  std::vector<float> pieces;
  int count = 1;
  while (reader.read(pieces)) ++count;
  CHECK(count > 4);
  CHECK(inner_difference(pieces, tl::io::resample(whole, 8000, 22050)) < 1e-6);
  CHECK(tl::io::read_audio(folder / "a.flac", {.begin = 1, .end = 2.5}).samples ==
        std::vector(whole.begin() + 8000, whole.begin() + 20000));
  CHECK(tl::io::read_audio(folder / "a.flac", {.begin = 5, .end = 5.4}).samples.size() == 1);
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.flac", {.end = 6}),
                      "ends at 5.00012 s, before 6 s");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.flac", {.begin = 7}), "before 7 s");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.flac", {.begin = 2, .end = 1}),
                      "no part from 2 s to 1 s");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(tl::io::AudioReader(folder / "a.flac"), 4),
                      "a.flac: is longer than the limit of 4 s");
}

TEST_CASE("audio: channels are averaged or chosen, without clipping") {
  const test::TemporaryFolder folder;
  write_sound(folder / "a.wav", {1.75, 0.25, -1, 0}, float_wav, 2);
  CHECK(tl::io::read_audio(folder / "a.wav").samples == std::vector{1.0F, -0.5F});
  CHECK(tl::io::read_audio(folder / "a.wav", {.channel = 0}).samples == std::vector{1.75F, -1.0F});
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.wav", {.channel = 2}),
                      "has 2 channels, so no channel 2");
}

TEST_CASE("audio: an inverted channel does not cancel, and other recordings get the plain mean") {
  const test::TemporaryFolder folder;
  const auto mix = [&](const std::vector<std::vector<float>>& channels) {
    write_sound(folder / "a.wav", test::interleave(channels), float_wav, static_cast<int>(channels.size()));
    return tl::io::read_audio(folder / "a.wav").samples;
  };
  const auto sum = [](std::vector<float> a, const std::vector<float>& b, float gain) {
    for (std::size_t i = 0; i < a.size(); ++i) a[i] += gain * b[i];
    return a;
  };
  using test::relative_error;
  using test::scaled;
  std::vector<float> voice = test::audio_signal(80000, 1);
  std::fill_n(voice.begin(), 43210, 0.0F);
  const std::vector<float> other = test::audio_signal(80000, 5), inverted = scaled(voice, -1), silence(80000);

  CHECK(mix({voice, inverted}) == voice);
  CHECK(relative_error(mix({voice, scaled(voice, -0.4F)}), scaled(voice, 0.7F)) < 1e-6);
  CHECK(relative_error(mix({voice, sum(inverted, other, 0.1F)}), voice) < 0.1);
  CHECK(relative_error(mix({voice, voice, inverted, inverted}), voice) < 1e-6);
  CHECK(relative_error(mix({other, voice, silence, inverted}), scaled(sum(other, voice, 2), 0.25F)) < 1e-6);
  test::check_segments(folder / "a.wav");

  // Two speakers; an inverted echo of one in the other's channel; opposite offsets.
  const std::vector<float> offset(80000, 0.4F);
  for (const auto& [left, right] : {std::pair(voice, other), std::pair(voice, scaled(voice, -0.1F)),
                                    std::pair(sum(voice, offset, 1), sum(voice, offset, -1))}) {
    CHECK(relative_error(mix({left, right}), scaled(sum(left, right, 1), 0.5F)) < 1e-6);
  }

  // The polarity changes during a pause.
  std::vector<float> twice = voice, changing = voice;
  twice.insert(twice.end(), voice.begin(), voice.end());
  changing.insert(changing.end(), inverted.begin(), inverted.end());
  CHECK(mix({twice, changing}) == twice);
  test::check_segments(folder / "a.wav");
}

TEST_CASE("audio: a cut shows in every lossless format, and tags are no cut") {
  const test::TemporaryFolder folder;
  for (const int format :
       {SF_FORMAT_WAV, SF_FORMAT_RF64, SF_FORMAT_AIFF, SF_FORMAT_W64, SF_FORMAT_AU, SF_FORMAT_CAF, SF_FORMAT_FLAC}) {
    INFO("format ", format >> 16);
    write_sound(folder / "a", test::audio_signal(80000, 1), format | SF_FORMAT_PCM_16);
    const tl::io::Audio whole = tl::io::read_audio(folder / "a");
    CHECK(whole.samples.size() == 80000);
    CHECK(!whole.truncated);
    test::check_segments(folder / "a");
    const std::string bytes = tl::io::read_file(folder / "a");
    for (const std::size_t size : {bytes.size() / 2, bytes.size() - 20}) {
      const auto path = folder.write("cut", bytes.substr(0, size));
      if (format == SF_FORMAT_CAF && !test::has_ffmpeg && size == bytes.size() / 2) {
        CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(path), "cut: cannot read audio");
        continue;
      }
      const tl::io::Audio cut = tl::io::read_audio(path);
      CHECK(cut.truncated);
      REQUIRE(cut.samples.size() > 30000);
      CHECK(std::equal(cut.samples.begin(), cut.samples.end(), whole.samples.begin()));
      CHECK(!tl::io::read_audio(path, {.begin = 1, .end = 2}).truncated);
    }
  }
  std::string flac = tl::io::read_file(folder / "a");
  for (const std::string& tail : {"TAG" + std::string(125, ' '), std::string(1000, '\0')}) {
    const tl::io::Audio tagged = tl::io::read_audio(folder.write("tagged", flac + tail));
    CHECK(tagged.samples.size() == 80000);
    CHECK(!tagged.truncated);
  }
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder.write("joined", flac + flac)), "several FLAC files");
  flac[flac.size() / 2] ^= 4;
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder.write("flipped", flac)), "flipped: damaged audio");
}

TEST_CASE("audio: a WAV without its size is read whole with FFmpeg, and compressed audio needs FFmpeg") {
  const test::TemporaryFolder folder;
  tl::io::write_wav(folder / "a.wav", test::audio_signal(16000, 1), 16000);
  const std::vector<float> whole = tl::io::read_audio(folder / "a.wav").samples;
  std::string bytes = tl::io::read_file(folder / "a.wav");
  bytes.replace(40, 4, 4, '\0');
  for (const char riff_size : {'\0', '\x24'}) {
    bytes.replace(4, 4, std::string{riff_size, '\0', '\0', '\0'});
    const auto path = folder.write("stopped.wav", bytes);
    if (test::has_ffmpeg) {
      CHECK(tl::io::read_audio(path).samples == whole);
      CHECK(!tl::io::read_audio(path).truncated);
    } else {
      CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(path), "built without FFmpeg");
    }
  }
  write_sound(folder / "a.ogg", whole, SF_FORMAT_OGG | SF_FORMAT_VORBIS);
  if (test::has_ffmpeg) {
    CHECK(tl::io::read_audio(folder / "a.ogg").samples.size() == whole.size());
    write_sound(folder / "one-page.ogg", test::audio_signal(1001, 1), SF_FORMAT_OGG | SF_FORMAT_VORBIS);
    CHECK(tl::io::read_audio(folder / "one-page.ogg").samples.size() == 1001);
  } else {
    CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.ogg"), "built without FFmpeg");
  }
}

TEST_CASE("audio: pipes and standard input") {
  const test::TemporaryFolder folder;
  const std::filesystem::path fifo = folder / "fifo";
  REQUIRE(::mkfifo(fifo.c_str(), 0600) == 0);
  // The longer one does not stay in memory.
  for (const int frames : {1000, 1'100'000}) {
    std::vector<float> left(frames, 0.25F), right(frames, 0.5F);
    left.back() = 1;
    write_sound(folder / "a.wav", test::interleave({left, right}), float_wav, 2);
    const std::jthread writer([&] { std::ofstream(fifo) << tl::io::read_file(folder / "a.wav"); });
    const tl::io::AudioReader reader(fifo);
    CHECK(tl::io::read_audio(reader.reopen({.channel = 1})).samples == right);
    CHECK(tl::io::read_audio(reader.reopen({.channel = 0})).samples == left);
  }

  tl::io::write_wav(folder / "a.wav", std::vector{0.5F, -0.5F}, 8000);
  const auto read_standard_input = [](const std::string& bytes) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    REQUIRE(::write(ends[1], bytes.data(), bytes.size()) == std::ssize(bytes));
    ::close(ends[1]);
    const std::unique_ptr<int, void (*)(int*)> restore(new int(::dup(STDIN_FILENO)), [](int* saved) {
      ::dup2(*saved, STDIN_FILENO);
      ::close(*saved);
      delete saved;
    });
    ::dup2(tl::detail::Descriptor(ends[0]).get(), STDIN_FILENO);
    return tl::io::read_audio(tl::io::AudioReader::from_standard_input()).samples;
  };
  CHECK(read_standard_input(tl::io::read_file(folder / "a.wav")) == std::vector{0.5F, -0.5F});
  CHECK_THROWS_SAYING(tl::FileError, read_standard_input(""), "standard input: is empty");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio("/dev/zero"), "/dev/zero: is a device");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder.path()), "is a folder");
}

TEST_CASE("audio: bad files are refused by name") {
  const test::TemporaryFolder folder;
  write_sound(folder / "nan.wav", {0, std::numeric_limits<float>::quiet_NaN()}, float_wav);
  write_sound(folder / "slow.wav", {0, 0}, float_wav, 1, 1);
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "nan.wav"), "nan.wav: sample 1 is NaN");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "slow.wav", {.sample_rate = 8000}),
                      "slow.wav: the sample rate 1 Hz");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "absent.wav"), "absent.wav: cannot open");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder.write("empty.wav", "")), "empty.wav: is empty");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder.write("text.wav", "this is not audio at all")),
                      "text.wav: cannot read audio");
}

TEST_CASE("audio: files that other projects wrote" * doctest::test_suite("samples")) {
  const auto samples = test::format_samples();
  if (!samples) return;
  struct Expected {
    std::string name;
    int rate;
    std::size_t frames;
    double rms;
  };
  for (const Expected& expected : std::vector<Expected>{
           {"wav/test-44100Hz-le-1ch-4bytes.wav", 44100, 4410, 0.498510},
           {"wav/test-44100Hz-be-1ch-4bytes.wav", 44100, 4410, 0.498510},
           {"wav/test-44100Hz-le-1ch-4bytes-rf64.wav", 44100, 4410, 0.498510},
           {"wav/test-44100Hz-le-1ch-4bytes-early-eof.wav", 44100, 236, 0.501342},
           {"wav/test-44100Hz-2ch-32bit-float-le.wav", 44100, 441, 0.570304},
           {"wav/test-48000Hz-2ch-64bit-float-le-wavex.wav", 48000, 480, 0.570323},
           {"wav/test-8000Hz-le-2ch-1byteu.wav", 8000, 800, 0.492626},
           {"wav/test-8000Hz-le-3ch-5S-24bit.wav", 8000, 5, 0.577350},
           {"wav/test-8000Hz-le-4ch-9S-12bit.wav", 8000, 9, 0.577302},
           {"wav/test-1234Hz-le-1ch-10S-20bit-extra.wav", 1234, 10, 0.516145},
           {"wav/test-8000Hz-le-1ch-1byte-ulaw.wav", 8000, 9, 0.595644},
           {"wav/float-over-range.wav", 44100, 4, 1.045825},
           {"compressed/test_stereo.ogg", 48000, 24576, 0.383178},
           {"compressed/test_stereo.wav", 48000, 24576, 0.383155},
           {"compressed/stereo.mp3", 8000, 8000, 0.482880},
           {"compressed/common_voice_en_651325.mp3", 48000, 114048, 0.016499},
           {"compressed/mono_c0.opus", 8000, 4043, 0.011789},
           {"speech/librivox/0870.wav", 16000, 113600, 0.060182},
           {"speech/LJ002-0020.wav", 22050, 33949, 0.059282},
           {"speech/LibriSpeech/dev-clean/2412/153948/2412-153948-0000.flac", 16000, 186560, 0.037261}}) {
    INFO(expected.name);
    if (!test::has_ffmpeg && expected.name.starts_with("compressed") && !expected.name.ends_with(".wav")) {
      CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(*samples / expected.name), "built without FFmpeg");
      continue;
    }
    const int channels = tl::io::audio_info(*samples / expected.name).channels;
    double squares = 0;
    for (int channel = 0; channel < channels; ++channel) {
      const tl::io::Audio audio = tl::io::read_audio(*samples / expected.name, {.channel = channel});
      CHECK(audio.sample_rate == expected.rate);
      CHECK(audio.samples.size() == expected.frames);
      CHECK(audio.truncated == expected.name.ends_with("early-eof.wav"));
      for (const double sample : audio.samples) squares += sample * sample;
    }
    const double tolerance = expected.name.starts_with("compressed") ? 1e-2 : 2e-5;
    CHECK(std::sqrt(squares / (channels * expected.frames)) ==
          doctest::Approx(expected.rms).scale(0).epsilon(tolerance));
  }
  for (const char* name : {"test-44100Hz-le-1ch-4bytes-early-eof-no-data.wav", "test-8000Hz-le-3ch-5S-36bit.wav"}) {
    CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(*samples / "wav" / name), name);
  }
}
