// Parts of a web page that needs no other file and no script: text, line charts and heat maps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tensorlab/core/tensor.hpp"
#include "tensorlab/train/progress.hpp"

namespace tensorlab::detail::html {

/// For between tags and inside quoted attributes.
inline std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    result += is_markup ? message("&#", static_cast<int>(c), ';') : std::string(1, c);
  }
  return result;
}

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;
  bool has_dots = true;
};

/// Round values that cover a range from `lowest` or from 0.
struct ChartAxis {
  bool is_logarithmic = false;
  std::vector<double> ticks;

  static ChartAxis linear(double highest, double least_step = 0) {
    highest = highest > 0 ? highest : 1;
    double step = std::pow(10, std::floor(std::log10(highest / 5)));
    step *= highest <= 10 * step ? 2 : highest <= 25 * step ? 5 : 10;
    ChartAxis axis{false, {0}};
    while (axis.ticks.back() < highest) axis.ticks.push_back(std::max(step, least_step) * std::ssize(axis.ticks));
    return axis;
  }

  static ChartAxis logarithmic(double lowest, double highest) {
    const double first = std::floor(std::log10(lowest)), step = std::ceil((std::log10(highest) - first) / 7);
    ChartAxis axis{true, {std::pow(10, first)}};
    while (axis.ticks.back() < highest) axis.ticks.push_back(axis.ticks.back() * std::pow(10, step));
    return axis;
  }

  /// From 0 to 1.
  [[nodiscard]] double place(double value) const {
    return is_logarithmic ? std::log(value / ticks.front()) / std::log(ticks.back() / ticks.front())
                          : value / ticks.back();
  }
};

/// Lines over epochs, for values of at least 0. A range of over 30 to 1 is drawn logarithmically. Series i has the CSS
/// class "s" + i.
inline std::string chart(std::string_view title, std::vector<Series> all, double epochs) {
  constexpr double left = 52, right = 448, top = 10, bottom = 190;
  double lowest = HUGE_VAL, highest = 0;
  for (Series& series : all) {
    std::erase_if(series.points, [](const auto& point) { return !std::isfinite(point.second); });
    for (const auto& [x, y] : series.points) lowest = std::min(lowest, y), highest = std::max(highest, y);
  }
  const ChartAxis across = ChartAxis::linear(epochs, 1);
  const ChartAxis up =
      lowest > 0 && highest > 30 * lowest ? ChartAxis::logarithmic(lowest, highest) : ChartAxis::linear(highest);
  const auto x_of = [&](double x) { return fixed(std::lerp(left, right, across.place(x)), 1); };
  const auto y_of = [&](double y) { return fixed(std::lerp(bottom, top, up.place(y)), 1); };

  std::string legend, svg;
  for (const double y : up.ticks) {
    svg += message("<path class='grid' d='M", left, ' ', y_of(y), 'H', right, "'/><text text-anchor='end' dy='4' x='",
                   left - 6, "' y='", y_of(y), "'>", y, "</text>");
  }
  for (const double x : across.ticks)
    svg += message("<text text-anchor='middle' y='208' x='", x_of(x), "'>", x, "</text>");
  for (std::size_t i = 0; i < all.size(); ++i) {
    legend += message(" <span class='s", i, "'>", escaped(all[i].name), "</span>");
    std::string line, dots;
    for (const auto& [x, y] : all[i].points) {
      line += message(x_of(x), ',', y_of(y), ' ');
      dots += message("<circle r='2.5' cx='", x_of(x), "' cy='", y_of(y), "'><title>", y, "</title></circle>");
    }
    svg += message("<g class='s", i, all[i].has_dots ? "" : " faint", "'><polyline points='", line, "'/>",
                   all[i].has_dots ? dots : "", "</g>");
  }
  return message("<figure><figcaption><b>", escaped(title), "</b>", legend, "</figcaption><svg viewBox='0 0 460 228' ",
                 "role='img' aria-label='", escaped(title), "'>", svg,
                 "<text text-anchor='middle' x='250' y='224'>epoch</text></svg></figure>\n");
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    const std::string_view group = bytes.substr(i, 3);
    std::uint32_t bits = 0;
    for (std::size_t k = 0; k < 3; ++k) bits = bits << 8 | (k < group.size() ? static_cast<std::uint8_t>(group[k]) : 0);
    for (std::size_t k = 0; k < 4; ++k) text += k <= group.size() ? digits[bits >> (18 - 6 * k) & 63] : '=';
  }
  return text;
}

/// Values [columns, rows] as the address of an image, with row 0 at the bottom. It is a BMP, which needs no encoder.
inline std::string heat_map(const Tensor<float>& values) {
  constexpr std::int64_t colours = 256, start = 54 + 4 * colours, widest = 1200;
  const std::vector<float> flat = values.to_vector();
  if (flat.empty()) return "data:,";
  const auto [lowest, highest] = std::ranges::minmax(flat);
  const std::int64_t width = std::min(values.size(0), widest), height = values.size(1), stride = round_up(width, 4);
  std::string file = "BM";
  constexpr std::int64_t one_plane_of_8_bits = 1 | 8 << 16;
  for (const std::int64_t field : std::initializer_list<std::int64_t>{start + stride * height, 0, start, 40, width,
                                                                      height, one_plane_of_8_bits, 0, 0, 0, 0, 0, 0}) {
    for (int byte = 0; byte < 4; ++byte) file += static_cast<char>(field >> 8 * byte);
  }
  for (int level = 0; level < colours; ++level) {  // from dark blue through red to yellow; blue is stored first
    const double x = level / 255.0;
    for (const double part : {0.12 + 0.5 * x + 0.35 * std::sin(6.28 * x), x * x * x, std::min(1.45 * x, 1.0), 0.0}) {
      file += static_cast<char>(std::lround(255 * part));
    }
  }
  for (std::int64_t row = 0; row < height; ++row) {
    for (std::int64_t column = 0; column < stride; ++column) {
      const float value = flat[std::min(column, width - 1) * values.size(0) / width * height + row];
      file += static_cast<char>(highest > lowest ? std::lround(255 * (value - lowest) / (highest - lowest)) : 0);
    }
  }
  return "data:image/bmp;base64," + base64(file);
}

}  // namespace tensorlab::detail::html
