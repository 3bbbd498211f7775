// Changes to one image [height, width, channels] on the host, for the stages of a pipeline. None has a gradient; for
// batches on a device there are `interpolate` and `flip`.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "tensorlab/data/random.hpp"
#include "tensorlab/io/image/pixels.hpp"
#include "tensorlab/ops/window.hpp"

namespace tensorlab {
namespace detail::image {

/// For each output along one axis, a triangle over the inputs. When shrinking it widens, so that nothing aliases.
struct Taps {
  std::int64_t most;
  std::vector<std::int64_t> first, count;
  std::vector<float> weights;  // [outputs, most]

  Taps(std::int64_t inputs, std::int64_t outputs) {
    const double scale = static_cast<double>(inputs) / static_cast<double>(outputs), reach = std::max(scale, 1.0);
    most = 2 * static_cast<std::int64_t>(std::ceil(reach)) + 1;
    weights.resize(outputs * most);
    for (std::int64_t i = 0; i < outputs; ++i) {
      const double centre = (static_cast<double>(i) + 0.5) * scale;
      first.push_back(std::max<std::int64_t>(std::llround(centre - reach), 0));
      count.push_back(std::min<std::int64_t>(std::llround(centre + reach), inputs) - first[i]);
      const std::span row = std::span(weights).subspan(i * most, count[i]);
      float total = 0;
      for (auto at = static_cast<double>(first[i]) + 0.5; float& weight : row) {
        total += weight = static_cast<float>(std::max(1 - std::abs(at++ - centre) / reach, 0.0));
      }
      for (float& weight : row) weight /= total;
    }
  }
};

template <class T>
Tensor<T> resized(Tensor<T> source, Size2 size) {
  const std::int64_t channels = source.size(2), line = source.size(1) * channels;
  if (source.stride(2) != 1 || source.stride(1) != channels) source = packed(source);  // a crop is read in place
  const Taps down(source.size(0), size.height), across(source.size(1), size.width);
  const auto result = empty<T>({size.height, size.width, channels});
  constexpr std::int64_t lanes = 4;  // a pixel's channels go together, and may read past the last one
  std::vector<float> buffer(line + lanes);
  float* const sums = buffer.data();
  T* to = result.data();
  for (std::int64_t y = 0; y < size.height; ++y) {
    std::fill_n(sums, line, 0.0F);
    for (std::int64_t k = 0; k < down.count[y]; ++k) {
      const T* const row = source.data() + (down.first[y] + k) * source.stride(0);
      const float weight = down.weights[y * down.most + k];
      TENSORLAB_SIMD_LOOP
      for (std::int64_t i = 0; i < line; ++i) sums[i] += weight * static_cast<float>(row[i]);
    }
    for (std::int64_t x = 0; x < size.width; ++x) {
      for (std::int64_t c = 0; c < channels; c += lanes) {
        std::array<float, lanes> pixel{};
        const float* from = sums + across.first[x] * channels + c;
        for (const float weight : std::span(across.weights).subspan(x * across.most, across.count[x])) {
          TENSORLAB_SIMD_LOOP
          for (std::int64_t lane = 0; lane < lanes; ++lane) pixel[lane] += weight * from[lane];
          from += channels;
        }
        for (std::int64_t lane = 0; lane < std::min(lanes, channels - c); ++lane) {
          *to++ = static_cast<T>(pixel[lane] + (std::is_integral_v<T> ? 0.5F : 0.0F));
        }
      }
    }
  }
  return result;
}

template <class T, class Device>
constexpr bool check_pixels() {
  constexpr bool is_pixel = Types<std::uint8_t, std::uint16_t, float>::contains<T>;
  static_assert(is_pixel, "tensorlab: images have the dtype std::uint8_t, std::uint16_t or float");
  return check_on_host<Device>() && is_pixel;
}

}  // namespace detail::image

namespace data {

/// Bilinear with antialiasing, as in PIL and torchvision.
template <class T, class Device>
Tensor<T> resize(const Tensor<T, Device>& image, Size2 size) {
  if constexpr (detail::image::check_pixels<T, Device>()) {
    detail::image::check_is_image("resize", image.shape());
    if (size.height < 1 || size.width < 1) detail::fail<ShapeError>("resize: the size ", size, " must be at least 1");
    return size.height == image.size(0) && size.width == image.size(1) ? image : detail::image::resized(image, size);
  }
  return {};
}

/// So that the shorter side has `size`, and the proportions stay: torchvision's Resize(size).
template <class T, class Device>
Tensor<T> resize_shorter_side(const Tensor<T, Device>& image, Integer size) {
  detail::image::check_is_image("resize_shorter_side", image.shape());
  const std::int64_t shorter = std::min(image.size(0), image.size(1));
  return resize(image, {image.size(0) * size / shorter, image.size(1) * size / shorter});
}

/// A view. The rectangle must lie inside the image.
template <class T, class Device>
Tensor<T, Device> crop(const Tensor<T, Device>& image, Integer top, Integer left, Size2 size) {
  detail::image::check_is_image("crop", image.shape());
  if (std::min<std::int64_t>(top, left) < 0 || std::min(size.height, size.width) < 1 ||
      size.height > image.size(0) - top || size.width > image.size(1) - left) {
    detail::fail<ShapeError>("crop: ", size, " from ", Size2(top, left), " does not lie inside the image ",
                             image.shape());
  }
  return image.slice(0, top, top + size.height).slice(1, left, left + size.width);
}

/// The middle of image [height, width, channels].
template <class T, class Device>
Tensor<T, Device> center_crop(const Tensor<T, Device>& image, Size2 size) {
  // Halves go to the even number, as in torchvision.
  const auto half = [](std::int64_t spare) {
    return std::max<std::int64_t>(std::llrint(static_cast<double>(spare) / 2), 0);
  };
  return crop(image, half(image.size(0) - size.height), half(image.size(1) - size.width), size);
}

/// A part of image [height, width, channels] at a random place.
template <class T, class Device>
Tensor<T, Device> random_crop(const Tensor<T, Device>& image, Size2 size, Random& random) {
  const std::int64_t top = random.below(std::max<std::int64_t>(image.size(0) - size.height, 0) + 1);
  return crop(image, top, random.below(std::max<std::int64_t>(image.size(1) - size.width, 0) + 1), size);
}

struct ResizedCropOptions {
  std::array<double, 2> scale{0.08, 1};           ///< The range of the crop's share of the area.
  std::array<double, 2> ratio{3.0 / 4, 4.0 / 3};  ///< The range of its width over its height.
};

/// A rectangle of random place, area and proportions, resized. If ten draws do not fit, it takes the middle.
template <class T, class Device>
Tensor<T> random_resized_crop(const Tensor<T, Device>& image, Size2 size, Random& random,
                              const ResizedCropOptions& options = {}) {
  detail::image::check_is_image("random_resized_crop", image.shape());
  const auto &scale = options.scale, &ratio = options.ratio;
  if (!(scale[0] > 0 && scale[0] <= scale[1] && scale[1] <= 1 && ratio[0] > 1e-6 && ratio[0] <= ratio[1] &&
        ratio[1] < 1e6)) {
    detail::fail("random_resized_crop: scale and ratio must rise from above 0, and scale end at 1 or below");
  }
  const auto height = static_cast<double>(image.size(0)), width = static_cast<double>(image.size(1));
  const auto rounded = [](double length) { return std::max<std::int64_t>(std::llround(length), 1); };
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = height * width * random.uniform(scale[0], scale[1]);
    const double proportion = std::exp(random.uniform(std::log(ratio[0]), std::log(ratio[1])));
    const Size2 part(rounded(std::sqrt(area / proportion)), rounded(std::sqrt(area * proportion)));
    if (part.height <= image.size(0) && part.width <= image.size(1))
      return resize(random_crop(image, part, random), size);
  }
  return resize(
      center_crop(image, {rounded(std::min(height, width / ratio[0])), rounded(std::min(width, height * ratio[1]))}),
      size);
}

/// Left becomes right.
template <class T, class Device>
Tensor<T> flip_horizontal(const Tensor<T, Device>& image) {
  if constexpr (detail::image::check_pixels<T, Device>()) {
    detail::image::check_is_image("flip_horizontal", image.shape());
    return detail::image::oriented(detail::packed(image), 2);
  }
  return {};
}

/// Top becomes bottom.
template <class T, class Device>
Tensor<T> flip_vertical(const Tensor<T, Device>& image) {
  if constexpr (detail::image::check_pixels<T, Device>()) {
    detail::image::check_is_image("flip_vertical", image.shape());
    return detail::image::oriented(detail::packed(image), 4);
  }
  return {};
}

}  // namespace data
}  // namespace tensorlab
