// tensorlab-bench-input: one measurement of the input pipeline, as a line of JSON. benchmarks/input/compare.py runs it.
//   write FILE rows|pixels|photos COUNT [gzip|zlib]   makes a file of such records
//   rows|pixels FILE                                  reads, parses and batches it as fast as it can
//   photos FILE STEP_MS                               feeds a consumer that sleeps that long for each batch
//   audio MANIFEST STEP_MS                            the same for recordings

#include <chrono>
#include <cmath>
#include <iostream>
#include <tensorlab/data/image_transforms.hpp>
#include <tensorlab/data/loader.hpp>
#include <tensorlab/data/records.hpp>
#include <tensorlab/io/audio.hpp>
#include <tensorlab/io/example_builder.hpp>
#include <tensorlab/io/image.hpp>
#include <tensorlab/speech/features.hpp>
#include <tensorlab/speech/manifest.hpp>
#include <tensorlab/speech/speed.hpp>

#include "../peak_memory.hpp"

namespace tl = tensorlab;
namespace data = tensorlab::data;
namespace io = tensorlab::io;

namespace {

using Examples = std::vector<io::Example>;

/// Waves under noise, which make a JPEG of 500 x 375 about as large as a photograph's.
tl::Tensor<std::uint8_t> picture(std::int64_t height, std::int64_t width, data::Random& random) {
  const auto image = tl::empty<std::uint8_t>({height, width, 3});
  const double pace = random.uniform(0.01, 0.1);
  for (std::int64_t i = 0; i < image.numel(); ++i) {
    const std::int64_t row = i / (3 * width), column = i / 3 % width;
    image.data()[i] =
        static_cast<std::uint8_t>(108 + 80 * std::sin(pace * (row + column * (1 + i % 3))) + random.below(40));
  }
  return image;
}

void write(const std::filesystem::path& path, const std::string& kind, std::int64_t count,
           const std::string& compression) {
  io::RecordWriter writer(path, {compression == "gzip"   ? io::Compression::gzip
                                 : compression == "zlib" ? io::Compression::zlib
                                                         : io::Compression::none});
  data::Random random(0);
  std::vector<tl::Tensor<std::uint8_t>> pictures(16);
  std::vector<std::string> photos;
  for (auto& image : pictures) {
    image = picture(32, 32, random);
    if (kind == "photos") photos.push_back(io::encode_jpeg(picture(375, 500, random)));
  }
  for (std::int64_t i = 0; i < count; ++i) {
    io::ExampleBuilder example;
    example.add("label", i % 1000);
    if (kind == "rows") {
      std::vector<double> dense(32);
      std::vector<std::int64_t> tokens(1 + i % 40);
      std::ranges::generate(dense, [&] { return random.normal(); });
      std::ranges::generate(tokens, [&] { return random.below(30000); });
      example.add("dense", dense).add("tokens", tokens).add("weight", 0.5);
    } else {
      kind == "photos" ? example.add("image", photos[i % 16]) : example.add_raw("image", pictures[i % 16]);
    }
    writer.write(example.serialize());
  }
  writer.close();
}

/// The last member of a batch is its labels, whose sum shows that both sides read the same.
template <class Batch>
void consume(const data::Stream<Batch>& batches, double step_ms) {
  const auto start = std::chrono::steady_clock::now();
  auto loader = data::make_loader(batches, {.epochs = 1});
  std::int64_t items = 0, total = 0;
  for (const Batch& batch : loader) {
    for (const std::int64_t label : std::get<std::tuple_size_v<Batch> - 1>(batch).to_vector()) ++items, total += label;
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(step_ms));
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  std::cout << R"({"items": )" << items << R"(, "label_sum": )" << total << R"(, "seconds": )" << seconds.count()
            << R"(, "waited_share": )" << loader.stats().input_wait() << R"(, "peak_mb": )"
            << std::lround(peak_megabytes()) << "}\n";
}

auto parse_rows(const Examples& rows) {
  return std::tuple(io::stack_feature<float>(rows, "dense", {32}), io::pad_feature<std::int64_t>(rows, "tokens"),
                    io::stack_feature<float>(rows, "weight"), io::stack_feature<std::int64_t>(rows, "label"));
}

auto parse_pixels(const Examples& rows) {
  return std::pair(io::stack_raw<std::uint8_t>(rows, "image", {32, 32, 3}),
                   io::stack_feature<std::int64_t>(rows, "label"));
}

auto augment_photo(const io::Example& example, data::Random& random) {
  const auto image = data::random_resized_crop(io::decode_image(example, "image"), 224, random);
  return std::pair(random.chance(0.5) ? data::flip_horizontal(image) : image, example.value<std::int64_t>("label"));
}

auto audio_batches(const std::filesystem::path& manifest) {
  const auto utterances = data::from_vector(tl::speech::read_manifest(manifest).utterances);
  const auto decode = [features = tl::speech::Features({.bins = 80})](const tl::speech::Utterance& utterance,
                                                                      data::Random& random) {
    const io::Audio audio = io::read_audio(utterance.audio, {.sample_rate = 16000});
    return std::pair(features(tl::speech::change_speed(audio.samples, 0.9 + 0.1 * random.below(3))),
                     std::ssize(utterance.text));
  };
  return data::concatenate(std::vector(10, utterances))
      .shuffle()
      .map(decode)
      .bucket([](const auto& item) { return item.first.size(0); }, {.max_frames = 6400, .pool = 96})
      .map(data::collate_padded);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> words(argv + 1, argv + argc);
  words.resize(5);
  const std::string &kind = words[0], &path = words[1];
  if (kind == "write") {
    write(path, words[2], std::stoll(words[3]), words[4]);
  } else if (kind == "rows") {
    consume(data::examples({path}).group(256).map(parse_rows), 0);
  } else if (kind == "pixels") {
    consume(data::examples({path}).group(256).map(parse_pixels), 0);
  } else if (kind == "photos") {
    consume(data::examples({path}).shuffle(500).map(augment_photo).batch(64), std::stod(words[2]));
  } else if (kind == "audio") {
    consume(audio_batches(path), std::stod(words[2]));
  } else {
    throw tl::Error("usage: see the top of benchmarks/input/main.cpp");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "tensorlab-bench-input: " << error.what() << '\n';
  return 1;
}
