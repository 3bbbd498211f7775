// Sampling images and volumes at given coordinates, and the coordinates of an affine map.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "tensorlab/core/placement.hpp"
#include "tensorlab/ops/elementwise.hpp"
#include "tensorlab/ops/grid_sample/op.hpp"
#include "tensorlab/ops/ranges.hpp"
#if defined(TENSORLAB_COMPILES_CPU_KERNELS)
#include "tensorlab/ops/grid_sample/cpu.hpp"
#endif
#if defined(TENSORLAB_COMPILES_CUDA_KERNELS)
#include "tensorlab/ops/grid_sample/cuda.cuh"
#endif

namespace tensorlab {
namespace detail {

/// Positions are held in the grid's dtype, which is exact up to `longest`.
inline GridGeometry grid_geometry(const Shape& input, const Shape& grid, const std::int32_t* lengths,
                                  const GridSampleOptions& options, std::int64_t longest) {
  const int axes = input.rank() - 2;
  if (axes != 2 && axes != 3) {
    fail<ShapeError>("grid_sample: input ", input,
                     " is neither [batch, height, width, channels] nor [batch, depth, height, width, channels]");
  }
  if (grid.rank() != input.rank() || grid[0] != input[0] || grid.back() != axes) {
    fail<ShapeError>("grid_sample: input ", input, " needs a grid [", input[0], axes == 3 ? ", depth" : "",
                     ", height, width, ", axes, "], not ", grid);
  }
  if (axes == 3 && options.mode == GridSampleMode::bicubic) {
    fail<ShapeError>("grid_sample: bicubic takes images, not the volumes ", input);
  }
  const std::array sizes{input[axes], input[axes - 1], axes == 3 ? input[1] : 1};
  if (std::max({sizes[0], sizes[1], sizes[2]}) > longest) {
    fail<ShapeError>("grid_sample: the grid's dtype can tell ", longest, " positions apart, but the input is ", input);
  }
  return {input[0], grid.product(1, axes + 1), input.back(), axes, sizes, lengths, options};
}

template <class T, class Device, class P = Precise<T>>
Tensor<T, Device> sample_grid(const Tensor<T, Device>& x, const Lengths<Device>& lengths, const Tensor<P, Device>& grid,
                              const GridSampleOptions& options) {
  using Value = Tensor<T, Device>;
  using Wide = Tensor<P, Device>;
  constexpr const char* name = "grid_sample";
  constexpr std::int64_t longest = std::int64_t{1} << std::min(std::numeric_limits<P>::digits, 31);
  const GridGeometry geometry = grid_geometry(x.shape(), grid.shape(), lengths.data(), options, longest);
  const Value input = packed(x);
  const Wide points = packed(grid);
  Shape shape = grid.shape();
  shape.back() = geometry.channels;
  Value result = allocate<T, Device>(shape);
  if (result.numel() > 0) {
    launch<op::GridSample, T, Device>(GridSampleForward<T>{geometry, result.data(), input.data(), points.data()});
  }
  if (ends_without_gradient(name, result, x, grid)) return result;

  const bool has_slopes = grid.requires_grad() && options.mode != GridSampleMode::nearest;
  // `geometry` points into the lengths, so they are kept.
  const auto backward =
      [geometry, kept = lengths, input_shape = x.shape(), wanted = std::array{x.requires_grad(), grid.requires_grad()},
       saved_input = Saved(name, has_slopes ? input : Value()), saved_grid = Saved(name, points)](const Value& grad) {
        const Wide grad_input = wanted[0] ? filled<P, Device>(input_shape, 0) : Wide();
        const Wide grad_grid = wanted[1] ? filled<P, Device>(saved_grid->shape(), 0) : Wide();
        if (grad.numel() > 0 && input_shape.numel() > 0) {
          launch<op::GridSample, T, Device>(
              GridSampleBackward<T>{geometry, grad_input.data(), saved_input->defined() ? grad_grid.data() : nullptr,
                                    packed(grad).data(), saved_input->data(), saved_grid->data()});
        }
        return std::tuple(wanted[0] ? cast<T>(grad_input) : Value(), grad_grid);
      };
  attach_gradient(name, result, backward, x, grid);
  return result;
}

}  // namespace detail

/// Reads x [batch, height, width, channels] at the points of `grid` [batch, height', width', 2], and gives [batch,
/// height', width', channels]. A point is (x, y), from (-1, -1) at the top left to (1, 1); NaN counts as -1. Volumes
/// have a depth after the batch, and points (x, y, z). The grid has the dtype of x, or float for half and bf16.
///
/// Of a Padded x, each utterance spans -1 to 1 by itself. The result has the lengths of the grid, if that has any. On
/// Cuda, the gradient of x is summed in any order, so its last bits can vary.
template <Operand X, Operand Grid>
Like<Grid, DtypeOf<X>> grid_sample(const X& x, const Grid& grid, const GridSampleOptions& options = {}) {
  using T = DtypeOf<X>;
  using Device = DeviceOf<X>;
  using Checked = std::conditional_t<std::is_same_v<DtypeOf<Grid>, Precise<T>>, TensorOf<Grid, T>, Grid>;
  if constexpr (gate<op::GridSample, T, Device, Checked>()) {
    return detail::lift(grid, [&](const TensorOf<Grid>& points) {
      return detail::sample_grid<T, Device>(detail::values_of(x), detail::lengths_of(x), cast<Precise<T>>(points),
                                            options);
    });
  }
  return {};
}

/// The grid for `grid_sample` that maps the coordinates of a result of `size` through `theta`. For theta [batch, 2, 3]
/// the size is [batch, height, width, channels], and for theta [batch, 3, 4] it has a depth too. The channels are
/// ignored.
template <class T, class Device>
Tensor<T, Device> affine_grid(const Tensor<T, Device>& theta, const Shape& size, bool align_corners = false) {
  if constexpr (gate<op::GridSample, T, Device>()) {
    const int axes = size.rank() - 2;
    if ((axes != 2 && axes != 3) || theta.shape() != Shape{size[0], axes, axes + 1}) {
      detail::fail<ShapeError>(
          "affine_grid: theta ", theta.shape(), " and size ", size,
          " are neither [batch, 2, 3] and [batch, height, width, channels], nor [batch, 3, 4] and ",
          "[batch, depth, height, width, channels]");
    }
    detail::checked_bytes("affine_grid", size, axes);
    const std::int64_t batch = size[0];
    const auto map = cast<Precise<T>>(theta);
    // From the width outwards, each axis repeats the points so far. That keeps the inner loops long.
    auto grid = map.select(2, axes);
    std::int64_t points = 1;
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t count = size[axes - axis];
      const double reach = count <= 1 ? 0 : 1 - (align_corners ? 0 : 1 / static_cast<double>(count));
      const auto coordinates = linspace<Precise<T>, Device>(-reach, reach, count).unsqueeze(1);
      const Shape row{batch, 1, points * axes};
      const auto slopes = broadcast_to(map.select(2, axis).unsqueeze(1), {batch, points, axes}).reshape(row);
      grid = coordinates * slopes + grid.reshape(row);
      points *= count;
    }
    Shape shape = size;
    shape.back() = axes;
    return cast<T>(grid.reshape(shape));
  }
  return {};
}

}  // namespace tensorlab
