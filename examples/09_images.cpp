// From folders of images to TFRecords, a CNN with one head for each attribute, and the classes of a new image.
// Usage: 09_images auto|cpu|cuda [joint|by-task] [EPOCHS] [FOLDER IMAGE]
// FOLDER has a level of folders for each attribute, as in red/circle/1.jpg. Without it, the images are drawn here.
#include <iostream>
#include <set>
#include <tensorlab/data/image_folder.hpp>
#include <tensorlab/data/image_transforms.hpp>
#include <tensorlab/data/loader.hpp>
#include <tensorlab/data/records.hpp>
#include <tensorlab/io/example_builder.hpp>
#include <tensorlab/tensorlab.hpp>
#include <tensorlab/train/trainer.hpp>

#include "run.hpp"
#include "shapes.hpp"

namespace data = tensorlab::data;
namespace io = tensorlab::io;
namespace nn = tensorlab::nn;
using Attributes = std::vector<std::vector<std::string>>;  // the names of each one's classes
constexpr int side = 32;

template <class Device>
struct MultiTask {
  using Conv = nn::Conv2d<float, Device>;
  using Linear = nn::Linear<float, Device>;
  using Block = nn::Sequential<Conv, nn::LocalResponseNorm, nn::MaxPool2d>;
  static constexpr nn::Conv2dOptions same{.kernel = 3, .padding = 1, .activation = tl::Activation::relu};
  static Block block(int inputs, int outputs) { return {{inputs, outputs, same}, {.size = 5}, {.kernel = 2}}; }

  nn::Sequential<Block, Block, Block, nn::Flatten> trunk{
      block(3, 16), block(16, 32), block(32, 32), {.channels_first = false}};
  std::vector<nn::Sequential<Linear, nn::Relu, Linear>> heads;
  TENSORLAB_MEMBERS(trunk, heads)

  explicit MultiTask(const Attributes& attributes) {
    for (const auto& names : attributes)
      heads.push_back({{32 * (side / 8) * (side / 8), 64}, {}, {64, std::ssize(names)}});
  }

  // Pixels travel as bytes, which is a quarter of the traffic, and become floats on the device.
  tl::Tensor<float, Device> features(const tl::Tensor<std::uint8_t, Device>& images) const {
    return trunk(tl::cast<float>(images) / 64 - 2);
  }
};

/// Writes `records`/train and /test, with every fifth image in the latter. The files' bytes go in as they are.
Attributes write_records(const std::filesystem::path& root, const std::filesystem::path& records) {
  const auto folders_of = [&](const std::string& file) {
    const std::filesystem::path folder = std::filesystem::path(file).lexically_relative(root).parent_path();
    return std::vector<std::string>(folder.begin(), folder.end());
  };
  const std::vector<std::string> files = data::image_files(root);
  if (files.size() < 5) throw tl::Error(root.string() + ": has fewer than 5 JPEG or PNG files");
  std::vector<std::set<std::string>> names(std::max<std::size_t>(folders_of(files[0]).size(), 1));
  for (const std::string& file : files) {
    if (folders_of(file).size() != names.size()) throw tl::Error(file + ": is not in one folder for each attribute");
    for (std::size_t level = 0; const std::string& name : folders_of(file)) names[level++].insert(name);
  }

  io::RecordWriter train(records / "train", {.shards = 4}), test(records / "test");
  // In the folders' order, a shuffle buffer would see one class at a time.
  for (int count = 0; const std::string& file : data::make_loader(data::from_vector(files).shuffle(), {.seed = 0})) {
    std::vector<std::int64_t> labels;
    for (std::size_t level = 0; const std::string& name : folders_of(file)) {
      labels.push_back(std::distance(names[level].begin(), names[level].find(name)));
      ++level;
    }
    const auto example = io::ExampleBuilder().add("image", io::read_file(file)).add("labels", labels).add("path", file);
    (++count % 5 == 0 ? test : train).write(example.serialize());
  }
  train.close();
  test.close();
  Attributes attributes;
  for (const auto& sorted : names) attributes.emplace_back(sorted.begin(), sorted.end());
  return attributes;
}

tl::Tensor<std::uint8_t> middle_of(const tl::Tensor<std::uint8_t>& image) {
  return data::center_crop(data::resize_shorter_side(image, side), side);
}

auto batches_of(const std::filesystem::path& records, bool augments) {
  const auto decode = [augments](const io::Example& example, data::Random& random) {
    auto image = io::decode_image(example, "image");
    image = augments ? data::random_resized_crop(image, side, random, {.scale = {0.7, 1}}) : middle_of(image);
    if (augments && random.chance(0.5)) image = data::flip_horizontal(image);
    return std::pair(image, example.tensor<std::int64_t>("labels"));
  };
  return data::examples(io::record_files(records), {.shuffle_files = true, .interleave = 4})
      .shuffle(1000)
      .map(decode)
      .skip_bad_files([](const tl::FileError& error) { std::cerr << error.what() << "; skipped\n"; })
      .batch(32);
}

/// Returns the lowest of the attributes' accuracies.
template <class Device>
double score(const MultiTask<Device>& model, const std::filesystem::path& records) {
  const tl::NoGrad no_grad;
  std::vector<double> right(model.heads.size());
  double count = 0;
  for (const auto& [images, labels] : data::make_loader<Device>(batches_of(records, false), {.epochs = 1})) {
    const auto features = model.features(images);
    for (std::size_t task = 0; task < right.size(); ++task) {
      const auto guesses = tl::argmax(model.heads[task](features), 1).to_vector(),
                 truths = labels.select(1, task).to_vector();
      for (std::size_t i = 0; i < guesses.size(); ++i) right[task] += guesses[i] == truths[i] ? 1 : 0;
    }
    count += static_cast<double>(images.size(0));
  }
  for (const double hits : right) std::cout << ' ' << std::lround(100 * hits / count) << '%';
  return std::ranges::min(right) / count;
}

/// Jointly, a step lowers the sum of all heads' losses. By task, the heads take turns, batch by batch.
template <class Device>
double train(MultiTask<Device>& model, const std::filesystem::path& records, bool is_joint, int epochs) {
  const std::int64_t tasks = std::ssize(model.heads), passes = is_joint ? epochs : epochs * tasks;
  tl::optim::Adam optimizer(model);
  const tl::optim::CosineDecay schedule{.lr = 3e-3, .total_steps = passes};
  tl::train::Trainer trainer(model, optimizer, {.epochs = passes});
  double accuracy = 0;
  trainer.before_epoch = [&] { optimizer.set_lr(schedule(trainer.epoch())); };
  trainer.after_epoch = [&](const tl::train::Epoch& epoch) {
    std::cout << "epoch " << epoch.number << ": right on the test images:";
    accuracy = score(model, records / "test");
    std::cout << "; waited for input " << std::lround(100 * epoch.input_wait) << "% of the time\n" << std::flush;
  };
  auto loader = data::make_loader<Device>(batches_of(records / "train", true), {.seed = 0, .epochs = passes});
  trainer.fit(loader, [&](const auto& batch) {
    const auto features = model.features(batch.first);
    const auto loss_of = [&](std::int64_t task) {
      return tl::cross_entropy(model.heads[task](features), batch.second.select(1, task));
    };
    auto loss = loss_of(is_joint ? 0 : trainer.step() % tasks);
    for (std::int64_t task = 1; is_joint && task < tasks; ++task) loss = loss + loss_of(task);
    return loss;
  });
  return accuracy;
}

template <class Device>
std::string classify(const MultiTask<Device>& model, const Attributes& attributes,
                     const tl::Tensor<std::uint8_t>& image) {
  const tl::NoGrad no_grad;
  const auto features = model.features(tl::to<Device>(middle_of(image).unsqueeze(0)));
  std::string classes;
  for (std::size_t task = 0; task < attributes.size(); ++task) {
    classes += (task == 0 ? "" : "/") + attributes[task][tl::argmax(model.heads[task](features), 1).item()];
  }
  return classes;
}

int main(int argc, char** argv) {
  return run(argc, argv, [&]<class Device>(Device) {
    const std::string mode = argc > 2 ? argv[2] : "joint";
    if ((mode != "joint" && mode != "by-task") || argc == 5 || argc > 6) {
      throw tl::Error("usage: 09_images auto|cpu|cuda [joint|by-task] [EPOCHS] [FOLDER IMAGE]");
    }
    const ScratchFolder work;
    const bool is_drawn = argc < 6;
    const std::filesystem::path folder = is_drawn ? work.path / "images" : argv[4],
                                file = is_drawn ? work.path / "new.png" : argv[5];
    if (is_drawn) draw_shapes(folder, file);
    const auto image = io::read_image(file);

    const Attributes attributes = write_records(folder, work.path);
    MultiTask<Device> model(attributes);
    const double accuracy = train(model, work.path, mode == "joint", argc > 3 ? std::stoi(argv[3]) : 8);
    const std::string classes = classify(model, attributes, image);
    std::cout << file.string() << ": " << classes << '\n';
    return !is_drawn || (accuracy > 0.9 && classes == "green/ring");
  });
}
