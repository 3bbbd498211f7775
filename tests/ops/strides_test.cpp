// Each op on random shapes and strides of the device under test, against contiguous tensors on Cpu.
#include <tensorlab/tensorlab.hpp>

#include "support/tensors.hpp"

namespace strides_test {

struct Layout {
  tl::Shape shape, order, steps;
  int axis;
};

Layout draw_layout(std::mt19937& bits) {
  Layout layout{};
  const int rank = 3 + static_cast<int>(bits() % 2);
  for (int axis = 0; axis < rank; ++axis) {
    const bool is_long = axis == rank - 1 || (axis == 1 && bits() % 4 == 0);
    layout.shape.push_back(1 + static_cast<std::int64_t>(bits() % (is_long ? 37 : 4)));
    layout.order.insert(static_cast<int>(bits() % (axis + 1)), axis);
    layout.steps.push_back(bits() % 3 == 0 ? 2 : 1);
  }
  layout.axis = static_cast<int>(bits() % rank);
  return layout;
}

/// The values of x, with its axes stored in the layout's order and with gaps between them.
test::Tensor<double> laid_out(const tl::Tensor<double>& x, const Layout& layout) {
  tl::Shape stored = layout.shape;
  for (int axis = 0; axis < x.dim(); ++axis)
    stored[static_cast<int>(layout.order[axis])] = x.size(axis) * layout.steps[axis] + layout.steps[axis] - 1;
  auto view = tl::full<double, test::Device>(stored, test::not_a_number).permute(layout.order);
  for (int axis = 0; axis < x.dim(); ++axis)
    view = view.slice(axis, layout.steps[axis] - 1, view.size(axis), layout.steps[axis]);
  return view.copy_(tl::to<test::Device>(x));
}

template <class Device>
using Function = std::function<tl::Tensor<double, Device>(const tl::Tensor<double, Device>&, int)>;

void check_layouts(const std::string& name, const Function<tl::Cpu>& plain, const Function<test::Device>& tested) {
  std::seed_seq seeds(name.begin(), name.end());
  std::mt19937 bits(seeds);
  for (unsigned trial = 0; trial < 6; ++trial) {
    const Layout layout = draw_layout(bits);
    INFO(name, " of ", layout.shape, " in order ", layout.order, " with steps ", layout.steps, " on axis ",
         layout.axis);
    const auto x = tl::to<tl::Cpu>(test::smooth_sample(layout.shape, trial)).requires_grad_();
    const auto strided = laid_out(x.detach(), layout).requires_grad_();
    tl::manual_seed(trial);
    const auto expected = plain(x, layout.axis);
    tl::manual_seed(trial);
    const auto found = tested(strided, layout.axis);
    const auto grad = test::smooth_sample(expected.shape(), 99);
    expected.backward(tl::to<tl::Cpu>(grad));
    found.backward(grad);
    CHECK_CLOSE(found, test::doubles(expected));
    CHECK_CLOSE(strided.grad(), test::doubles(x.grad()));
  }
}

/// [batch, time, 1 or width, channels]
template <class X>
X as_image(const X& x) {
  return x.dim() == 4 ? x : x.unsqueeze(2);
}

#define CHECK_LAYOUTS(...)                                                               \
  [] {                                                                                   \
    const auto f = [](const auto& x, [[maybe_unused]] int axis) { return __VA_ARGS__; }; \
    check_layouts(#__VA_ARGS__, f, f);                                                   \
  }()

TEST_CASE("elementwise ops and reductions on random layouts") {
  CHECK_LAYOUTS(tl::gelu(x) * x.slice(axis, 0, 1) - tl::maximum(x, x.select(0, 0) / 2));
  CHECK_LAYOUTS(tl::where(x > 0.5, tl::tanh(x), tl::dropout(x)));
  CHECK_LAYOUTS(tl::mean(x, axis) + tl::amax(x, axis) + tl::logsumexp(x, axis) + tl::var(x, axis, {0, false}));
  CHECK_LAYOUTS(tl::softmax(x, axis) + tl::cumsum(x, axis) + tl::logcumsumexp(x, axis) + tl::cumprod(x, axis));
}

TEST_CASE("indexing on random layouts") {
  CHECK_LAYOUTS(tl::sort(x, axis).values + tl::flip(x, axis) + tl::tril(x));
  CHECK_LAYOUTS(tl::scatter_add(x, axis, tl::argmax(x, axis, {true}), x));
  CHECK_LAYOUTS(tl::masked_select(x, x > -1.5));
  CHECK_LAYOUTS(tl::pad(tl::cat({x, x}, axis), {2, 1, 0, 3}, {tl::PadMode::reflect, 0}));
  CHECK_LAYOUTS(tl::cross_entropy(x, tl::argmin(x, -1), {0, tl::Reduction::none, 0.1}));
}

TEST_CASE("the functions behind layers on random layouts") {
  CHECK_LAYOUTS(tl::matmul(x, x.transpose(-1, -2)));
  CHECK_LAYOUTS(tl::layer_norm(x, {x.size(-1)}, x.flatten(0, -2).select(0, 0), {}, 0.1) +
                tl::group_norm(x, 1, {}, {}, 0.1));
  CHECK_LAYOUTS(tl::local_response_norm(x, 3, {0.5, 0.75, 1}));
  CHECK_LAYOUTS(tl::adaptive_max_pool2d(tl::avg_pool2d(as_image(x), 3, {2, 1, true}), {2, 1}));
  CHECK_LAYOUTS(tl::interpolate(x, {{}, {1.7}, tl::InterpolateMode::linear, false}));
  CHECK_LAYOUTS(tl::scaled_dot_product_attention(as_image(x), as_image(x), as_image(x), tl::HeadLayout::time_first,
                                                 {{axis == 1}, 0.25}));
}

#undef CHECK_LAYOUTS

}  // namespace strides_test
