// Complex transforms of any length on Cpu, in n log n time. The algorithm depends only on the length, so a row gives
// the same bits in any batch.
#pragma once

#include <algorithm>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/ops/fft/lane_fft.hpp"

namespace tensorlab::detail::cpu {
inline namespace TENSORLAB_ISA {

/// Shorter rows take a lane each. From here on they would leave the cache that way, and fill the lanes alone.
inline constexpr std::int64_t shortest_in_four_steps = 512;

/// What one caller of a plan works in.
template <class T>
struct FftWorkspace {
  int threads;  ///< That share a long row.
  Scratch<T> memory;
};

template <class T>
class ComplexFft {
 public:
  [[gnu::cold, gnu::noinline]] explicit ComplexFft(std::int64_t size) : size_(size) {
    if (!has_small_factors(size)) {
      prepare_convolution();
    } else if (size >= shortest_in_four_steps) {
      prepare_four_steps(size);
    } else {
      down_ = LaneFft<T>(size);
    }
  }

  /// How many rows one call takes at most.
  [[nodiscard]] std::int64_t group() const { return is_in_lanes() ? lanes<T> : 1; }

  /// How many threads one row deserves.
  [[nodiscard]] int threads() const { return parts_for(width(), 4 * height()); }

  [[nodiscard]] FftWorkspace<T> workspace() const {
    const int parts = threads();
    return {parts, scratch<T>(parts * 2 * line_size() + matrix_size() + 2 * std::ssize(response_))};
  }

  /// The rows of `out` and `in` lie their strides apart, and may be the same.
  [[gnu::noinline]] void operator()(const FftWorkspace<T>& work, Complex<T>* out, std::int64_t out_stride,
                                    const Complex<T>* in, std::int64_t in_stride, std::int64_t rows, bool inverse,
                                    T scale) const {
    // The inverse is the conjugate of the transform of the conjugate.
    const T sign = inverse ? -1 : 1;
    if (is_in_lanes()) {
      T* const line = work.memory.data();
      T* const result = line + line_size();
      if (rows < lanes<T>) std::fill_n(line, size_ * point_size<T>, T(0));
      transpose_block(line, lanes<T>, &in->re, 2 * in_stride, rows, 2 * size_);
      scale_points(line, 1, sign);
      down_(result, line);
      scale_points(result, scale, scale * sign);
      transpose_block(&out->re, 2 * out_stride, result, lanes<T>, 2 * size_, rows);
    } else if (chirp_.empty()) {
      four_steps(work, out, in, sign, scale);
    } else {
      convolve(work, out, in, sign, scale);
    }
  }

 private:
  using V = Vec<T>;

  [[nodiscard]] std::int64_t height() const { return down_.size(); }
  [[nodiscard]] std::int64_t width() const { return across_.size(); }
  [[nodiscard]] bool is_in_lanes() const { return width() == 0; }
  [[nodiscard]] static std::int64_t vectors(std::int64_t count) { return ceil_div(count, lanes<T>); }
  [[nodiscard]] std::int64_t line_size() const {
    return vectors(std::max(height(), width())) * lanes<T> * point_size<T>;
  }
  [[nodiscard]] std::int64_t matrix_size() const {
    return vectors(height()) * vectors(width()) * lanes<T> * point_size<T>;
  }

  void scale_points(T* points, T of_re, T of_im) const {
    if (of_re == 1 && of_im == 1) return;
    for (T* const end = points + size_ * point_size<T>; points < end; points += point_size<T>) {
      store_point(points, load_point(points).scaled(V(of_re), V(of_im)));
    }
  }

  // Bailey's four steps see a row as a matrix [height, width]. They transform its columns, multiply element (k, j) by
  // the root k * j, transpose it, and transform its columns again. Adjacent columns fill the lanes.

  [[gnu::cold]] void prepare_four_steps(std::int64_t size) {
    const auto cost = [size](std::int64_t rows) {
      const std::int64_t columns = size / rows;
      // The points in idle lanes count too. A lopsided matrix has long columns, which leave the cache.
      return std::pair(columns > 4 * rows ? size + columns : (vectors(rows) * columns + vectors(columns) * rows),
                       columns);
    };
    std::int64_t rows = 1;
    for (std::int64_t other = 2; other * other <= size; ++other) {
      if (size % other == 0 && cost(other) < cost(rows)) rows = other;
    }
    down_ = LaneFft<T>(rows);
    across_ = LaneFft<T>(size / rows);
    lane_roots_ = std::vector<Complex<T>>(rows * lanes<T>);
    block_roots_ = std::vector<Complex<T>>(rows * vectors(width()));
    T* const by_lane = &lane_roots_[0].re;
    for (std::int64_t k = 0; k < rows; ++k) {
      for (std::int64_t lane = 0; lane < lanes<T>; ++lane) {
        const Complex<T> root = unit_root<T>(k * lane, size);
        by_lane[k * point_size<T> + lane] = root.re;
        by_lane[k * point_size<T> + lanes<T> + lane] = root.im;
      }
      for (std::int64_t block = 0; block < vectors(width()); ++block) {
        block_roots_[block * rows + k] = unit_root<T>(k * block * lanes<T>, size);
      }
    }
  }

  [[gnu::noinline]] void four_steps(const FftWorkspace<T>& work, Complex<T>* out, const Complex<T>* in, T sign,
                                    T scale) const {
    constexpr std::int64_t point = point_size<T>;
    const std::int64_t rows = height(), columns = width();
    // For each vector of rows, a point for each column, up to a whole vector of columns.
    T* const matrix = work.memory.data() + work.threads * 2 * line_size();
    parallel_parts(work.threads, vectors(columns), [&, this](int part, std::int64_t begin, std::int64_t end) {
      T* const line = work.memory.data() + part * 2 * line_size();
      T* const result = line + line_size();
      std::fill(result + rows * point, result + vectors(rows) * lanes<T> * point, T(0));
      for (std::int64_t block = begin; block < end; ++block) {
        const std::int64_t first = block * lanes<T>, count = std::min(lanes<T>, columns - first);
        for (std::int64_t i = 0; i < rows; ++i) {
          store_point(line + i * point, load_complex(in + i * columns + first, count).scaled(V(1), V(sign)));
        }
        down_(result, line);
        const T* const by_lane = &lane_roots_[0].re;
        const Complex<T>* const by_block = &block_roots_[block * rows];
        for (std::int64_t k = 1; k < rows; ++k) {
          const Point<V> root = load_point(by_lane + k * point) * in_each_lane(by_block[k]);
          store_point(result + k * point, load_point(result + k * point) * root);
        }
        for (std::int64_t k = 0; k < rows; k += lanes<T>) {
          T* const tile = matrix + (k * vectors(columns) + first) * point;
          transpose_block(tile, point, result + k * point, point, lanes<T>, lanes<T>);
          transpose_block(tile + lanes<T>, point, result + k * point + lanes<T>, point, lanes<T>, lanes<T>);
        }
      }
    });
    parallel_parts(work.threads, vectors(rows), [&, this](int part, std::int64_t begin, std::int64_t end) {
      T* const result = work.memory.data() + part * 2 * line_size();
      for (std::int64_t block = begin; block < end; ++block) {
        const std::int64_t first = block * lanes<T>, count = std::min(lanes<T>, rows - first);
        across_(result, matrix + first * vectors(columns) * point);
        for (std::int64_t k = 0; k < columns; ++k) {
          store_complex(out + k * rows + first, load_point(result + k * point).scaled(V(scale), V(scale * sign)),
                        count);
        }
      }
    });
  }

  // Bluestein's algorithm: since 2jk = j^2 + k^2 - (k - j)^2, a transform is a convolution with a chirp. That is done
  // by transforms of a longer size that has small factors.

  [[gnu::cold]] void prepare_convolution() {
    constexpr std::int64_t tile = 256;  // fills the lanes in both directions
    std::int64_t padded = ceil_div(2 * size_ - 1, tile) * tile;
    while (!has_small_factors(padded, 5)) padded += tile;
    prepare_four_steps(padded);
    chirp_ = std::vector<Complex<T>>(size_);
    response_ = std::vector<Complex<T>>(padded);
    for (std::int64_t k = 0; k < size_; ++k) {
      chirp_[k] = unit_root<T>(k * k % (2 * size_), 2 * size_);
      response_[k] = response_[(padded - k) % padded] = {chirp_[k].re, -chirp_[k].im};
    }
    four_steps(workspace(), response_.data(), response_.data(), 1, T(1) / static_cast<T>(padded));
  }

  void convolve(const FftWorkspace<T>& work, Complex<T>* out, const Complex<T>* in, T sign, T scale) const {
    auto* const row =
        reinterpret_cast<Complex<T>*>(work.memory.data() + work.threads * 2 * line_size() + matrix_size());
    multiply(work, row, in, chirp_, sign);
    std::fill(row + size_, row + response_.size(), Complex<T>{});
    four_steps(work, row, row, 1, 1);
    multiply(work, row, row, response_, sign);
    four_steps(work, row, row, -1, scale);
    multiply(work, out, row, chirp_, sign);
  }

  /// out = in * factors, or times their conjugates if `sign` is -1.
  [[gnu::noinline]] static void multiply(const FftWorkspace<T>& work, Complex<T>* out, const Complex<T>* in,
                                         const std::vector<Complex<T>>& factors, T sign) {
    const std::int64_t size = std::ssize(factors);
    parallel_parts(work.threads, vectors(size), [&](int /*part*/, std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin * lanes<T>; i < end * lanes<T>; i += lanes<T>) {
        const Point<V> factor = load_complex(&factors[i], size - i).scaled(V(1), V(sign));
        store_complex(out + i, load_complex(in + i, size - i) * factor, size - i);
      }
    });
  }

  std::int64_t size_;
  LaneFft<T> down_, across_;
  /// The root for row k and column block * lanes + lane is the product of two, which keeps the tables small.
  std::vector<Complex<T>> lane_roots_, block_roots_;
  std::vector<Complex<T>> chirp_, response_;
};

}  // namespace TENSORLAB_ISA
}  // namespace tensorlab::detail::cpu
