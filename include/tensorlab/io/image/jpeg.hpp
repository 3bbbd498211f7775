// JPEG through libjpeg-turbo.
#pragma once

#if !__has_include(<turbojpeg.h>)
#error "tensorlab needs turbojpeg: apt install libturbojpeg0-dev, or conda install libjpeg-turbo"
#endif

#include <turbojpeg.h>

#include <charconv>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tensorlab/io/image/jpeg_tidy.hpp"
#include "tensorlab/io/image/pixels.hpp"

namespace tensorlab::detail::image {

using JpegCodec = std::unique_ptr<void, int (*)(tjhandle)>;

/// libjpeg-turbo does not read EXIF.
inline int jpeg_orientation(std::string_view bytes) {
  constexpr std::string_view exif("Exif\0\0", 6);
  for (;;) {
    const auto [marker, payload] = take_segment(bytes);
    if (marker == 0 || marker == jpeg_scan || marker == jpeg_end) return 1;
    if (marker == jpeg_app1 && payload.starts_with(exif)) return orientation_in(payload.substr(exif.size()));
  }
}

/// Adobe's programs, which write nearly all such files, store each ink inverted.
inline Tensor<std::uint8_t> without_inks(const Tensor<std::uint8_t>& cmyk) {
  const auto rgb = empty<std::uint8_t>({cmyk.size(0), cmyk.size(1), 3});
  std::uint8_t* to = rgb.data();
  for (const std::uint8_t *from = cmyk.data(), *end = from + cmyk.numel(); from != end; from += 4) {
    for (int c = 0; c < 3; ++c) *to++ = static_cast<std::uint8_t>((from[c] * from[3] + 127) / 255);
  }
  return rgb;
}

inline std::string encode_jpeg(const Tensor<std::uint8_t>& image, int quality) {
  check_is_image("encode_jpeg", image.shape());
  const bool is_grey = image.size(2) == 1;
  if (!is_grey && image.size(2) != 3) fail<ShapeError>("encode_jpeg: ", image.shape(), " is neither grey nor RGB");
  if (std::max(image.size(0), image.size(1)) > 65500) fail<ShapeError>("encode_jpeg: ", image.shape(), " is too large");
  if (quality < 1 || quality > 100) fail("encode_jpeg: the quality is ", quality, ", outside 1 to 100");
  const JpegCodec codec(tjInitCompress(), tjDestroy);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  const int status = tjCompress2(codec.get(), packed(image).data(), static_cast<int>(image.size(1)), 0,
                                 static_cast<int>(image.size(0)), is_grey ? TJPF_GRAY : TJPF_RGB, &bytes, &size,
                                 is_grey ? TJSAMP_GRAY : TJSAMP_420, quality, TJFLAG_ACCURATEDCT);
  const std::unique_ptr<unsigned char, void (*)(unsigned char*)> owner(bytes, tjFree);
  if (status != 0) fail("encode_jpeg: ", tjGetErrorStr2(codec.get()));
  return {reinterpret_cast<const char*>(bytes), size};
}

/// Whether a warning may be about bytes beside the picture. Cameras write many such files.
inline bool may_be_harmless(std::string_view warning) {
  for (const char* sign : {"extraneous bytes before marker", "unknown JFIF revision", "Invalid SOS parameters"}) {
    if (warning.find(sign) != std::string_view::npos) return true;
  }
  return false;
}

/// Whether a warning is about padding before the end of a tidied file, which a progressive one keeps: a few bytes,
/// or a run of equal ones.
inline bool is_about_padding(std::string_view warning, std::string_view tidy) {
  if (!warning.ends_with("extraneous bytes before marker 0xd9")) return false;
  std::size_t count = 0;
  std::from_chars(warning.begin() + warning.find_first_of("0123456789"), warning.end(), count);
  constexpr std::size_t few = 8;
  if (count <= few) return true;
  tidy.remove_suffix(2);
  return count < tidy.size() && tidy.find_first_not_of(tidy.back(), tidy.size() - count) == std::string_view::npos;
}

struct DecodedJpeg {
  Tensor<std::uint8_t> pixels;
  std::string warning;  ///< The first one, which may be harmless.
};

inline DecodedJpeg decompress_jpeg(std::string_view bytes, const io::ImageOptions& options) {
  const JpegCodec codec(tjInitDecompress(), tjDestroy);
  if (!codec) fail<OutOfMemory>(options.name, ": libjpeg-turbo cannot start");
  const auto warning_of = [&](int status) {
    std::string text = status == 0 ? "" : tjGetErrorStr2(codec.get());
    if (status == 0 || (tjGetErrorCode(codec.get()) == TJERR_WARNING && may_be_harmless(text))) return text;
    refuse(options, "damaged or unsupported JPEG: ", text);
  };
  const auto* const data = reinterpret_cast<const unsigned char*>(bytes.data());
  int width = 0, height = 0, subsampling = 0, colours = 0;
  const int status = tjDecompressHeader3(codec.get(), data, bytes.size(), &width, &height, &subsampling, &colours);
  // It also fails on a subsampling that it has no name for, though it can decode that.
  if (width < 1 || height < 1) {
    warning_of(status);
    refuse(options, "damaged JPEG: it has no picture");
  }
  check_size(options, height, width);
  const bool has_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
  const int format = has_inks ? TJPF_CMYK : colours == TJCS_GRAY ? TJPF_GRAY : TJPF_RGB;
  const auto pixels = empty<std::uint8_t>({height, width, tjPixelSize[format]});
  const int decoded = tjDecompress2(codec.get(), data, bytes.size(), pixels.data(), width, 0, height, format,
                                    TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
  std::string warning = warning_of(decoded);
  return {has_inks ? without_inks(pixels) : pixels, std::move(warning)};
}

template <class T>
Tensor<T> decode_jpeg(std::string_view bytes, const io::ImageOptions& options) {
  DecodedJpeg decoded = decompress_jpeg(bytes, options);
  if (!decoded.warning.empty() || first_scan_has_blank_run(bytes)) {
    const auto pixel = empty<std::uint8_t>({1, 1, 3});
    std::fill_n(pixel.data(), 3, 0);
    const std::string tidy = JpegTidier(encode_jpeg(pixel, 1), options).tidy(bytes);
    if (!decoded.warning.empty()) decoded = decompress_jpeg(tidy, options);
    if (!decoded.warning.empty() && !is_about_padding(decoded.warning, tidy)) {
      refuse(options, "damaged JPEG: ", decoded.warning);
    }
  }
  return finished<T>(decoded.pixels, jpeg_orientation(bytes), options);
}

}  // namespace tensorlab::detail::image
