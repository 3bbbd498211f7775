#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <tensorlab/io/audio.hpp>

#include "support/files.hpp"

namespace tl = tensorlab;

namespace {

std::vector<float> audio_tone(double hertz, int rate, int count) {
  std::vector<float> samples(count);
  for (int i = 0; i < count; ++i) samples[i] = 0.5 * std::sin(2 * std::numbers::pi * hertz * i / rate);
  return samples;
}

/// The largest difference, away from the ends where a resampler's filter rings.
float inner_difference(const std::vector<float>& a, const std::vector<float>& b) {
  REQUIRE(a.size() == b.size());
  float largest = 0;
  for (std::size_t i = 500; i + 500 < a.size(); ++i) largest = std::max(largest, std::abs(a[i] - b[i]));
  return largest;
}

void write_sound(const std::filesystem::path& path, const std::vector<float>& samples, int format, int channels = 1,
                 int rate = 8000) {
  SF_INFO info{.frames = 0, .samplerate = rate, .channels = channels, .format = format, .sections = 0, .seekable = 0};
  SNDFILE* file = sf_open(path.c_str(), SFM_WRITE, &info);
  REQUIRE(file != nullptr);
  sf_write_float(file, samples.data(), std::ssize(samples));
  sf_close(file);
}

constexpr int float_wav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;

}  // namespace

TEST_CASE("audio: write_wav rounds and clips, and an empty recording is legal") {
  const test::TemporaryFolder folder;
  tl::io::write_wav(folder / "a.wav", std::vector{0.0F, -0.5F, 3.0F, -3.0F}, 22050);
  const tl::io::Audio audio = tl::io::read_audio(folder / "a.wav");
  CHECK(audio.samples == std::vector{0.0F, -0.5F, 32767 / 32768.0F, -1.0F});
  CHECK(audio.sample_rate == 22050);
  CHECK(!audio.truncated);
  CHECK(tl::io::audio_info(folder / "a.wav").frames == 4);
  tl::io::write_wav(folder / "a.wav", {}, 22050);
  CHECK(tl::io::read_audio(folder / "a.wav", {.sample_rate = 8000}).samples.empty());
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

TEST_CASE("audio: an MP3 is read to its end whatever its first frame suggests, and joined Ogg files are refused") {
  const test::TemporaryFolder folder;
  const auto silence = [](int frames, char bit_rate, std::size_t size) {
    std::string frame = std::string("\xFF\xFB") + bit_rate + '\xC0', all;
    frame.resize(size);
    while (frames-- > 0) all += frame;
    return all;
  };
  // At 48 kHz: 320 kbit/s, then 64.
  const auto varying = folder.write("a.mp3", silence(10, '\xE4', 960) + silence(190, '\x54', 192));
  CHECK(tl::io::read_audio(varying).samples.size() == 200 * 1152);
  CHECK(tl::io::audio_info(varying).frames == 200 * 1152);
  CHECK(tl::io::read_audio(varying, {.begin = 4}).samples.size() == 200 * 1152 - 4 * 48000);

  write_sound(folder / "b.mp3", audio_tone(440, 8000, 8000), SF_FORMAT_MPEG | SF_FORMAT_MPEG_LAYER_III);
  const std::string mp3 = tl::io::read_file(folder / "b.mp3");
  CHECK(tl::io::read_audio(folder / "b.mp3").seconds() == 1);
  CHECK(tl::io::read_audio(folder.write("joined.mp3", mp3 + mp3 + mp3)).seconds() >= 3);

  write_sound(folder / "a.ogg", audio_tone(440, 8000, 8000), SF_FORMAT_OGG | SF_FORMAT_VORBIS);
  const std::string ogg = tl::io::read_file(folder / "a.ogg");
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder.write("joined.ogg", ogg + ogg)), "is several Ogg files");
}

TEST_CASE("audio: channels are averaged or chosen, without clipping") {
  const test::TemporaryFolder folder;
  write_sound(folder / "a.wav", {1.75, 0.25, -1, 0}, float_wav, 2);
  CHECK(tl::io::read_audio(folder / "a.wav").samples == std::vector{1.0F, -0.5F});
  CHECK(tl::io::read_audio(folder / "a.wav", {.channel = 0}).samples == std::vector{1.75F, -1.0F});
  CHECK_THROWS_SAYING(tl::FileError, tl::io::read_audio(folder / "a.wav", {.channel = 2}),
                      "has 2 channels, so no channel 2");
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

  // Depending on where the cut falls and on its release, libsndfile either fails or stops early.
  write_sound(folder / "a.flac", audio_tone(440, 8000, 40000), SF_FORMAT_FLAC | SF_FORMAT_PCM_16);
  const std::string flac = tl::io::read_file(folder / "a.flac");
  try {
    const tl::io::Audio cut = tl::io::read_audio(folder.write("cut.flac", flac.substr(0, flac.size() / 2)));
    CHECK(cut.truncated);
  } catch (const tl::FileError& error) {
    CHECK(error.what() == doctest::Contains("cut.flac: damaged audio"));
  }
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
