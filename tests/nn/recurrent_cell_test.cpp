#include <tensorlab/nn/recurrent_cell.hpp>

#include "support/reference.hpp"

namespace recurrent_cell_test {

namespace nn = tl::nn;
using test::Device;

template <class T>
test::Tensor<T> two_lstm_steps(test::reference::Case<T>& c) {
  const auto cell = c.loaded(nn::LstmCell<T, Device>(3, 2));
  const auto x = c[0];
  const auto [hidden, memory] = cell(x, cell(x, {c[1], c[2]}));
  return tl::cat({hidden, memory}, -1);
}

template <class T>
test::Tensor<T> two_gru_steps(test::reference::Case<T>& c) {
  const auto cell = c.loaded(nn::GruCell<T, Device>(3, 2));
  const auto x = c[0];
  return cell(x, cell(x, c[1]));
}

TEST_CASE("cells take PyTorch's weights, and agree with it") {
  test::for_each_dtype<tl::op::RecurrentCell>([&]<class T>() {
    CHECK_AS_PYTORCH_WITHIN(4, "LstmCell", two_lstm_steps(c));
    CHECK_AS_PYTORCH_WITHIN(4, "GruCell", two_gru_steps(c));
    CHECK_AS_PYTORCH_WITHIN(4, "RnnCell", c.loaded(nn::RnnCell<T, Device>(3, 2))(c[0], c[1]));
    CHECK_AS_PYTORCH_WITHIN(4, "bare_LstmCell", c.loaded(nn::LstmCell<T, Device>(3, 2, {.bias = false}))(c[0]).hidden);
    CHECK_AS_PYTORCH_WITHIN(4, "bare_GruCell", c.loaded(nn::GruCell<T, Device>(3, 2, {.bias = false}))(c[0]));
    CHECK_AS_PYTORCH_WITHIN(4, "bare_RnnCell",
                            c.loaded(nn::RnnCell<T, Device>(3, 4, {false, nn::Nonlinearity::relu}))(c[0]));
  });
}

/// One seed gives both the same weights. 19 units fill a vector and a part of one.
template <class Layer, class Cell, class State>
void check_loop_is_layer(const std::function<test::Tensor<double>(const State&)>& output_of) {
  tl::manual_seed(1);
  const Layer layer(3, 19);
  tl::manual_seed(1);
  const Cell cell(3, 19);
  const auto x = test::smooth_sample({5, 4, 3}, 1);
  State state;
  for (const auto& frame : tl::unbind(x, 1)) state = cell(frame, state);
  const auto expected = layer(x).select(1, 3);
  CHECK_CLOSE(output_of(state), test::doubles(expected));
  tl::sum(expected * expected + output_of(state) * output_of(state)).backward();
  CHECK_CLOSE(cell.weight_ih.grad(), test::doubles(layer.weights[0].weight_ih.grad()));
  CHECK_CLOSE(cell.weight_hh.grad(), test::doubles(layer.weights[0].weight_hh.grad()));
  CHECK_CLOSE(cell.bias_hh.grad(), test::doubles(layer.weights[0].bias_hh.grad()));
}

TEST_CASE("a loop over a cell is the layer") {
  check_loop_is_layer<nn::Gru<double, Device>, nn::GruCell<double, Device>, test::Tensor<double>>(std::identity());
  check_loop_is_layer<nn::Lstm<double, Device>, nn::LstmCell<double, Device>, nn::RecurrentState<double, Device>>(
      [](const auto& state) { return state.hidden; });
}

TEST_CASE("cells refuse what does not fit") {
  nn::LstmCell<float, Device> cell(3, 2);
  const auto x = test::sample<float>({4, 3}, 1);
  CHECK_ERROR(cell(x.unsqueeze(0)), "LstmCell: input [1, 4, 3] is not [batch, 3]");
  CHECK_ERROR(cell(x, {.cell = x}), "LstmCell: input [4, 3] needs a state [4, 2], not [4, 3]");
  CHECK_ERROR((nn::GruCell<float, Device>(3, 0)), "GruCell: hidden must be at least 1, not 0");
  cell.weight_ih = nn::Parameter<float, Device>(x);
  CHECK_ERROR(cell(x), "LstmCell: weight_ih [4, 3] and weight_hh [8, 2] do not fit 2 hidden units");
}

}  // namespace recurrent_cell_test
