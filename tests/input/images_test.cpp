#include <set>
#include <tensorlab/data/image_folder.hpp>
#include <tensorlab/data/image_transforms.hpp>
#include <tensorlab/io/safetensors.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace images_test {

namespace data = tensorlab::data;
using namespace tl::io;
using Image = tl::Tensor<std::uint8_t>;

const SafetensorsReader& pillow() {
  static const SafetensorsReader file(test::beside_program("images.safetensors"));
  return file;
}

Image stored(const std::string& name) { return pillow().get<std::uint8_t>(name); }

std::string bytes_of(const std::string& name) {
  const auto bytes = stored(name).to_vector();
  return {bytes.begin(), bytes.end()};
}

template <class A, class B>
double largest_difference(const tl::Tensor<A>& a, const tl::Tensor<B>& b) {
  REQUIRE(a.shape() == b.shape());
  const test::Values left = test::doubles(a), right = test::doubles(b);
  double largest = 0;
  for (std::size_t i = 0; i < left.size(); ++i) largest = std::max(largest, std::abs(left[i] - right[i]));
  return largest;
}

TEST_CASE("images: grey, palette, alpha, CMYK, progressive and turned files decode as in Pillow") {
  int files = 0;
  for (const std::string& key : pillow().keys()) {
    if (!key.starts_with("RGBA of ")) continue;
    INFO(key);
    const Image file = stored(key.substr(8)), expected = stored(key);
    const double allowed = key.ends_with(".jpg") ? 1 : 0;
    CHECK(largest_difference(decode_image(file, {.channels = 4}), expected) <= allowed);
    CHECK(largest_difference(decode_image(file), expected.slice(2, 0, 3)) <= allowed);
    ++files;
  }
  CHECK(files == 19);
  CHECK(largest_difference(decode_image(stored("RGBA.png"), {.channels = 1}).squeeze(2), stored("grey")) == 0);
  CHECK(decode_image(stored("LA.png"), {.channels = 0}).shape() == tl::Shape{11, 14, 2});
  CHECK(decode_image(stored("turned-6.jpg"), {.upright = false}).shape() == tl::Shape{11, 14, 3});
}

TEST_CASE("images: 16 bits are kept or rounded, and 8 are spread over 16") {
  const auto deep = pillow().get<std::uint16_t>("deep");
  CHECK(largest_difference(decode_image<std::uint16_t>(stored("deep.png")), deep) == 0);
  CHECK(std::ranges::equal(decode_image(stored("deep.png")).to_vector(), deep.to_vector(), {}, {},
                           [](double value) { return std::round(value / 257); }));
  CHECK(decode_image<std::uint16_t>(stored("RGB.png")).at({5, 5, 0}) ==
        257 * decode_image(stored("RGB.png")).at({5, 5, 0}));
}

TEST_CASE("images: what is encoded decodes") {
  const Image rgba = stored("RGBA of RGBA.png");
  for (const int channels : {1, 2, 3, 4}) {
    CHECK(largest_difference(decode_image(encode_png(rgba.slice(2, 0, channels)), {.channels = 0}),
                             rgba.slice(2, 0, channels)) == 0);
  }
  CHECK(largest_difference(decode_image(encode_jpeg(rgba.slice(2, 0, 1), 100), {.channels = 0}), rgba.slice(2, 0, 1)) <=
        2);
  CHECK_THROWS_SAYING(tl::ShapeError, encode_jpeg(rgba), "is neither grey nor RGB");
}

TEST_CASE("images: bad files are refused by name, but bytes beside the picture are not") {
  const test::TemporaryFolder folder;
  const std::string jpeg = bytes_of("RGB.jpg"), png = bytes_of("RGB.png");
  const std::string untidy = std::string(jpeg).insert(jpeg.find("\xFF\xDB"), "junk") + "more";
  CHECK(largest_difference(decode_image(untidy), decode_image(jpeg)) == 0);
  CHECK(largest_difference(decode_image(untidy + "a video: \xFF\xDA..."), decode_image(jpeg)) == 0);
  std::string turned = bytes_of("turned-6.jpg");
  CHECK(decode_image(turned.insert(turned.find("\xFF\xE1"), "junk")).shape() == tl::Shape{14, 11, 3});
  for (const std::string& bytes : {jpeg, png, untidy, bytes_of("progressive.jpg")}) {
    for (std::size_t size = 0; size + 6 < bytes.size(); ++size)
      CHECK_THROWS_AS(decode_image(bytes.substr(0, size)), tl::FileError);
  }
  CHECK_THROWS_SAYING(tl::FileError, read_image(folder.write("a.jpg", png.substr(0, 99))),
                      "a.jpg: damaged PNG: it is cut short");
  CHECK_THROWS_SAYING(tl::FileError, read_image(folder.write("a.jpg", "RIFF1234WEBPVP8")), "a.jpg: is a WebP image");
  CHECK_THROWS_SAYING(tl::FileError, read_image(folder.write("a.jpg", "<html>")), "a.jpg: is not a JPEG or PNG image");
  for (const std::string& bytes : {jpeg, png}) {
    CHECK_THROWS_SAYING(tl::FileError, decode_image(bytes, {.max_pixels = 153}),
                        "has 14 x 11 pixels, which is above the limit of 153");
  }
}

/// Gradients with noise, which code as a photograph does.
Image noisy_picture(std::int64_t height, std::int64_t width) {
  const Image image = tl::empty<std::uint8_t>({height, width, 3});
  data::Random random(1);
  for (std::int64_t i = 0; i < image.numel(); ++i) {
    image.data()[i] = static_cast<std::uint8_t>(i / 3 % width + i / 3 / width * (i % 3) / 2 + random() % 30);
  }
  return image;
}

/// Three strips of 16 rows with restart markers between them, and `junk` after each.
std::string with_restarts(const std::string& strip, const std::string& junk) {
  using namespace std::string_literals;
  const std::size_t scan = strip.find("\xFF\xDA");
  const std::string coded = strip.substr(scan + 14, strip.size() - scan - 16) + junk;
  std::string header = strip.substr(0, scan);
  header[header.find("\xFF\xC0") + 6] = 48;
  return header + "\xFF\xDD\0\4\0\4"s + strip.substr(scan, 14) + coded + "\xFF\xD0" + coded + "\xFF\xD1" + coded +
         "\xFF\xD9";
}

TEST_CASE("JPEG: what cameras leave beside the picture is harmless, and hides no damage") {
  using namespace std::string_literals;
  const std::string strip = encode_jpeg(noisy_picture(16, 64)), clean = with_restarts(strip, "");
  const std::size_t scan = clean.find("\xFF\xDA"), tables = clean.find("\xFF\xC4");
  const std::string junk = "what was in the camera's buffer", padded = with_restarts(strip, junk);
  for (std::string bytes :
       {padded, with_restarts(strip, std::string(100, '\0')), std::string(clean).insert(scan, "junk"),
        std::string(clean).replace(11, 1, "\2"), std::string(clean).replace(scan + 12, 1, "\0"s),
        std::string(padded).erase(tables, padded.find("\xFF\xDD") - tables)}) {
    CHECK(largest_difference(decode_image(bytes), decode_image(clean)) == 0);
    CHECK_THROWS_SAYING(tl::FileError, decode_image(bytes.erase(bytes.find("\xFF\xD1") + 20, 300)), "damaged");
  }
  for (const char* name : {"RGB.jpg", "L.jpg", "CMYK.jpg", "progressive.jpg"}) {
    std::string bytes = bytes_of(name);
    CHECK(largest_difference(decode_image(bytes.insert(bytes.size() - 2, 50, '\0')), decode_image(bytes_of(name))) ==
          0);
  }
}

TEST_CASE("JPEG: a scan that damage has made too long, too short or blank is refused") {
  const std::string whole = encode_jpeg(noisy_picture(96, 128));
  const std::size_t coded = whole.find("\xFF\xDA") + 14, size = whole.size() - coded - 2;
  data::Random random(2);
  for (int i = 0; i < 20; ++i) {
    const std::size_t at = coded + random() % (size - 1000);
    CHECK_THROWS_SAYING(tl::FileError, decode_image(std::string(whole).insert(at, whole, at, 512)), "damaged");
    CHECK_THROWS_SAYING(tl::FileError, decode_image(std::string(whole).erase(at, 512)), "damaged");
    CHECK_THROWS_SAYING(tl::FileError, decode_image(std::string(whole).replace(at, 64, 64, '\0')), "damaged");
  }
  const std::string blanked = whole.substr(0, coded + size / 2) + std::string(4 * size, '\0') + "\xFF\xD9";
  CHECK_THROWS_SAYING(tl::FileError, decode_image(blanked), "damaged JPEG");
}

TEST_CASE("PNG: every changed byte of the pixels is noticed") {
  const std::string png = bytes_of("RGB.png");
  for (std::size_t i = png.find("IDAT"); i < png.find("IEND") - 4; ++i) {
    std::string changed = png;
    changed[i] ^= 4;
    CHECK_THROWS_SAYING(tl::FileError, decode_image(changed), "damaged PNG");
  }
}

TEST_CASE("resize equals Pillow's, and reads a crop in place") {
  const Image image = decode_image(stored("RGB.png"));
  for (const tl::Size2 size : {tl::Size2(3, 4), tl::Size2(7, 30), tl::Size2(25, 14), tl::Size2(1, 1)}) {
    const auto expected = pillow().get(tl::detail::message("resized to ", size.height, ' ', size.width));
    CHECK(largest_difference(data::resize(tl::cast<float>(image), size), expected) < 1e-3);
    CHECK(largest_difference(data::resize(image, size), expected) < 0.501);
  }
  const Image part = data::crop(image, 2, 3, {6, 9});
  CHECK(largest_difference(data::resize(part, 4), data::resize(part.clone(), 4)) == 0);
  CHECK(data::resize_shorter_side(image, 20).shape() == tl::Shape{20, 25, 3});
  CHECK_THROWS_SAYING(tl::ShapeError, data::resize(image.select(2, 0), 4), "[11, 14] is not an image");
}

TEST_CASE("crops and flips") {
  const Image image = tl::tensor<std::uint8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}).reshape({3, 4, 1});
  using Pixels = std::vector<std::uint8_t>;
  CHECK(data::center_crop(image, {1, 2}).to_vector() == Pixels{5, 6});
  CHECK(data::flip_horizontal(data::crop(image, 1, 2, 2)).to_vector() == Pixels{7, 6, 11, 10});
  CHECK(data::flip_vertical(data::crop(image, 1, 2, 2)).to_vector() == Pixels{10, 11, 6, 7});
  data::Random random(0);
  std::set<int> corners;
  std::set<Pixels> resized;
  for (int draw = 0; draw < 100; ++draw) {
    corners.insert(data::random_crop(image, 2, random).at({0, 0, 0}));
    resized.insert(data::random_resized_crop(image, 2, random).to_vector());
  }
  CHECK(corners == std::set{0, 1, 2, 4, 5, 6});
  CHECK(resized.size() > 10);
  CHECK(data::random_resized_crop(image, {1, 4}, random, {{1, 1}, {4, 4}}).to_vector() == Pixels{4, 5, 6, 7});
  CHECK_THROWS_SAYING(tl::ShapeError, data::random_crop(image, 4, random), "does not lie inside the image [3, 4, 1]");
}

TEST_CASE("ImageFolder numbers classes by name, and leaves other files out") {
  const test::TemporaryFolder root;
  CHECK_THROWS_SAYING(tl::FileError, data::ImageFolder(root.path()), "has no JPEG or PNG files");
  for (const char* name :
       {"cat/a.PNG", "cat big/x/b.jpeg", "Dog/c.jpg", "cat/._a.PNG", "cat/Thumbs.db", ".cache/d.png"}) {
    root.write(name, bytes_of("L.png"));
  }
  const data::ImageFolder folder(root / "");
  CHECK(folder.classes() == std::vector<std::string>{"Dog", "cat", "cat big"});
  REQUIRE(folder.files().size() == 3);
  CHECK(folder.files()[1] == std::pair<std::string, std::int64_t>(root / "cat big/x/b.jpeg", 2));
  CHECK(folder.images().batch(3)[0].first.shape() == tl::Shape{3, 11, 14, 3});
  CHECK(data::ImageFolder(root.path(), {"ant", "cat big", "cat", "Dog"}).files()[0].second == 3);
  CHECK_THROWS_SAYING(tl::FileError, data::ImageFolder(root.path(), {"cat"}), "Dog: is not one of the classes");
  std::filesystem::create_directory_symlink(root / "cat", root / "lion");
  std::filesystem::create_directory_symlink(root.path(), root / "cat/all");
  CHECK(data::ImageFolder(root.path()).files().size() == 4);
  root.write("bee/a.webp", "");
  CHECK_THROWS_SAYING(tl::FileError, data::ImageFolder(root.path()), "bee: has no JPEG or PNG files");
  root.write("stray.png", "");
  CHECK_THROWS_SAYING(tl::FileError, data::ImageFolder(root.path()), "stray.png: is not in the folder of a class");
}

TEST_CASE("a test set that lacks a class keeps the training set's numbers, or is refused") {
  const test::TemporaryFolder root;
  for (const char* name :
       {"pets/train/ant/a.png", "pets/train/bee/a.png", "pets/train/cat/a.png", "pets/val/ant/a.png",
        "pets/val/cat/a.png", "pets/new/bee/a.png", "pets/new/dog/a.png", "apart/cat/a.png", "plants/fern/a.png"}) {
    root.write(name, bytes_of("L.png"));
  }
  const data::ImageFolder validation(root / "pets/val/");
  CHECK(validation.classes() == data::ImageFolder(root / "pets/train").classes());
  CHECK(validation.files()[1].second == 2);
  CHECK_THROWS_SAYING(tl::FileError, data::ImageFolder(root / "pets/new"), "'bee' would be number 0, but is 1");
  CHECK_THROWS_SAYING(tl::FileError, data::ImageFolder(root / "apart"), "'cat' would be number 0, but is 2");
  CHECK(data::ImageFolder(root / "apart", validation.classes()).files()[0].second == 2);
  CHECK(data::ImageFolder(root / "plants").files()[0].second == 0);
}

}  // namespace images_test
