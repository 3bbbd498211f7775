#include <tensorlab/nn/recurrent.hpp>
#include <tensorlab/nn/state.hpp>

#include "support/padded.hpp"

namespace recurrent_test {

using test::Device;
using Value = test::Tensor<double>;
using State = tl::nn::RecurrentState<double, Device>;

enum class Kind : std::uint8_t { tanh, relu, lstm, gru, reset_before };

/// One step by the formulas, from small ops. `weights` are ih, hh and their biases.
State step_by_formula(Kind kind, const Value& x, const State& state, const test::Inputs& weights) {
  const Value& h = state.hidden;
  const std::int64_t size = h.size(1);
  const auto in = tl::split(tl::linear(x, weights[0], weights[2]), size, 1);
  const auto from = tl::split(tl::linear(h, weights[1], weights[3]), size, 1);
  const auto gate = [&](int i) { return tl::sigmoid(in[i] + from[i]); };
  if (kind == Kind::tanh) return {tl::tanh(in[0] + from[0])};
  if (kind == Kind::relu) return {tl::relu(in[0] + from[0])};
  if (kind == Kind::lstm) {
    const Value cell = gate(1) * state.cell + gate(0) * tl::tanh(in[2] + from[2]);
    return {gate(3) * tl::tanh(cell), cell};
  }
  const Value recalled =
      kind == Kind::gru ? gate(0) * from[2] : tl::linear(gate(0) * h, weights[1].slice(0, 2 * size, 3 * size));
  return {(1 - gate(1)) * tl::tanh(in[2] + recalled) + gate(1) * h};
}

template <class Layer>
tl::nn::RecurrentResult<Value> run_by_formula(Kind kind, const Layer& layer, Value x, const State& first) {
  std::vector<Value> hidden;
  std::vector<Value> cells;
  for (std::int64_t i = 0; i < std::ssize(layer.weights); i += 2) {
    std::vector<Value> directions;
    for (const std::int64_t index : {i, i + 1}) {
      const auto& w = layer.weights[index];
      State state{first.hidden.select(0, index), kind == Kind::lstm ? first.cell.select(0, index) : Value()};
      std::vector<Value> outputs(x.size(1));
      for (std::int64_t step = 0; step < x.size(1); ++step) {
        const std::int64_t t = index == i ? step : x.size(1) - 1 - step;
        state = step_by_formula(kind, x.select(1, t), state, {w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh});
        outputs[t] = state.hidden;
      }
      directions.push_back(tl::stack(outputs, 1));
      hidden.push_back(state.hidden);
      cells.push_back(kind == Kind::lstm ? state.cell : state.hidden);
    }
    x = tl::cat(directions, 2);
  }
  return {x, {tl::stack(hidden), tl::stack(cells)}};
}

/// Calls `f(kind, layer)` for two bidirectional layers of each kind.
template <class T, class F>
void for_each_kind(std::int64_t inputs, std::int64_t hidden, const F& f) {
  tl::manual_seed(3);
  f(Kind::tanh, tl::nn::Rnn<T, Device>(inputs, hidden, {.num_layers = 2, .bidirectional = true}));
  f(Kind::relu, tl::nn::Rnn<T, Device>(inputs, hidden, {2, tl::nn::Nonlinearity::relu, true, 0, true}));
  f(Kind::lstm, tl::nn::Lstm<T, Device>(inputs, hidden, {.num_layers = 2, .bidirectional = true}));
  f(Kind::gru, tl::nn::Gru<T, Device>(inputs, hidden, {.num_layers = 2, .bidirectional = true}));
  f(Kind::reset_before,
    tl::nn::Gru<T, Device>(inputs, hidden, {.num_layers = 2, .bidirectional = true, .reset_before = true}));
}

/// The layer's weights as inputs of a check, and a function that makes the layer use such inputs.
template <class Layer>
test::Inputs weights_of(const Layer& layer) {
  test::Inputs weights;
  tl::nn::for_each_parameter(
      layer, [&](const std::string& /*key*/, const Value& weight) { weights.push_back(weight.detach()); });
  return weights;
}
template <class Layer>
void use_weights(Layer& layer, const test::Inputs& weights) {
  auto next = weights.begin();
  tl::nn::for_each_parameter(layer, [&](const std::string& /*key*/, Value& weight) { weight = *next++; });
}

template <class Layer>
void check_against_formula(Kind kind, const Layer& layer) {
  INFO("kind ", static_cast<int>(kind));
  const Value x = test::sample<double>({2, 3, 3}, 1);
  const State first{test::sample<double>({4, 2, 5}, 2),
                    kind == Kind::lstm ? test::sample<double>({4, 2, 5}, 3) : Value()};
  const tl::NoGrad no_grad;
  const auto expected = run_by_formula(kind, layer, x, first);
  const auto actual = layer(x, first);
  CHECK_CLOSE(actual.output, test::doubles(expected.output));
  CHECK_CLOSE(actual.state.hidden, test::doubles(expected.state.hidden));
  if (kind == Kind::lstm) CHECK_CLOSE(actual.state.cell, test::doubles(expected.state.cell));
}

template <class Layer>
void check_gradients(Kind kind, Layer layer) {
  INFO("kind ", static_cast<int>(kind));
  const std::vector<std::int64_t> lengths{2, 0, 3};
  test::Inputs inputs = weights_of(layer);
  const std::size_t first = inputs.size();
  inputs.push_back(test::with_nan_padding(test::smooth_sample({3, 3, 2}, 1), lengths));
  inputs.push_back(test::smooth_sample({4, 3, 3}, 2));
  if (kind == Kind::lstm) inputs.push_back(test::smooth_sample({4, 3, 3}, 3));
  const auto f = [&](const test::Inputs& in) {
    use_weights(layer, in);
    const State state{in[first + 1], kind == Kind::lstm ? in.back() : Value()};
    const auto result = layer(tl::Padded{in[first], test::longs(lengths)}, state);
    std::vector<Value> parts{result.output.values().flatten(), result.state.hidden.flatten()};
    if (kind == Kind::lstm) parts.push_back(result.state.cell.flatten());
    return tl::cat(parts);
  };
  test::check_gradient(f, inputs);
}

template <class Layer>
void check_independence(Layer layer) {
  const auto f = [&](const test::Padded<double>& x, const test::Inputs& weights) {
    use_weights(layer, weights);
    return layer(x);
  };
  test::check_utterances_are_independent(f, {4, 5, 2}, {2, 0, 5, 1}, {2, 0, 5, 1}, weights_of(layer));
}

/// `exact` is the same layer in double.
template <class T, class Layer, class Exact>
void check_dtype(Layer layer, const Exact& exact, std::int64_t batch, std::int64_t frames) {
  tl::nn::copy_state(layer, exact);
  tl::nn::zero_grad(exact);
  const tl::Shape shape{batch, frames, 3};
  const auto y = layer(test::sample<T>(shape, 1));
  const Value expected = exact(test::sample<double>(shape, 1));
  y.backward(test::sample<T>(y.shape(), 2));
  expected.backward(test::sample<double>(y.shape(), 2));
  CHECK_CLOSE(y, test::doubles(expected));
  CHECK_CLOSE(tl::cast<T>(layer.weights[0].weight_hh.grad()), test::doubles(exact.weights[0].weight_hh.grad()));
}

TEST_CASE("recurrent layers follow their formulas, stacked, in both directions and with a state") {
  for_each_kind<double>(3, 5, [](Kind kind, const auto& layer) { check_against_formula(kind, layer); });
}

TEST_CASE("recurrent layers pass a gradient check through outputs and states, with NaN in the padding") {
  for_each_kind<double>(2, 3, [](Kind kind, auto layer) { check_gradients(kind, std::move(layer)); });
}

TEST_CASE("recurrent layers keep utterances apart, and the reverse direction starts at the last real frame") {
  for_each_kind<double>(2, 9, [](Kind /*kind*/, auto layer) { check_independence(std::move(layer)); });
}

TEST_CASE("a Gru agrees with double in each dtype") {
  const tl::nn::Gru<double, Device> exact(3, 19, {.bidirectional = true});
  test::for_each_dtype<tl::op::Recurrent>(
      [&]<class T>() { check_dtype<T>(tl::nn::Gru<T, Device>(3, 19, {.bidirectional = true}), exact, 2, 4); });
}

TEST_CASE("a wide Gru is the same on one thread and on five" * doctest::test_suite("large")) {
  const tl::nn::Gru<double, Device> gru(3, 100, {.bidirectional = true});
  const tl::Padded x{test::sample<double>({7, 9, 3}, 1), test::longs({3, 9, 0, 7, 9, 1, 4})};
  const int threads = tl::get_num_threads();
  std::vector<test::Values> gradients;
  for (const int count : {1, 5}) {
    tl::set_num_threads(count);
    tl::nn::zero_grad(gru);
    gru(x).values().backward(test::sample<double>({7, 9, 200}, 2));
    gradients.push_back(test::doubles(gru.weights[1].weight_hh.grad()));
  }
  tl::set_num_threads(threads);
  CHECK(test::closeness(gradients[0], gradients[1], test::tolerance<double>));
}

TEST_CASE("a Gru whose threads share each product is the same as on one thread" * doctest::test_suite("large")) {
  const tl::nn::Gru<double, Device> gru(3, 300, {.bidirectional = true, .reset_before = true});
  const tl::Padded x{test::sample<double>({3, 4, 3}, 1), test::longs({3, 4, 0})};
  const int threads = tl::get_num_threads();
  std::vector<test::Values> gradients;
  for (const int count : {1, 3}) {
    tl::set_num_threads(count);
    tl::nn::zero_grad(gru);
    gru(x).values().backward(test::sample<double>({3, 4, 600}, 2));
    gradients.push_back(test::doubles(gru.weights[1].weight_hh.grad()));
  }
  tl::set_num_threads(threads);
  CHECK(test::closeness(gradients[0], gradients[1], test::tolerance<double>));
}

TEST_CASE("an Lstm that is handed its own state goes on where it stopped") {
  const tl::nn::Lstm<double, Device> lstm(3, 4, {.num_layers = 2, .bias = false});
  const Value x = test::sample<double>({2, 6, 3}, 1);
  const auto start = lstm(x.slice(1, 0, 4), {});
  const auto rest = lstm(x.slice(1, 4, 6), start.state.detach());
  CHECK_CLOSE(tl::cat({start.output, rest.output}, 1), test::doubles(lstm(x)));
  CHECK(lstm(x.slice(1, 0, 0)).shape() == tl::Shape{2, 0, 4});
}

TEST_CASE("recurrent layers have PyTorch's keys, and name what does not fit") {
  const tl::nn::Gru<double, Device> gru(3, 4, {.bidirectional = true, .reset_before = true});
  std::string keys;
  tl::nn::for_each_parameter(gru, [&](const std::string& key, const Value& x) { keys += key + x.shape().string(); });
  CHECK(keys ==
        "weight_ih_l0[12, 3]weight_hh_l0[12, 4]bias_ih_l0[12]"
        "weight_ih_l0_reverse[12, 3]weight_hh_l0_reverse[12, 4]bias_ih_l0_reverse[12]");
  const Value x = test::sample<double>({2, 5, 3}, 1);
  CHECK(test::error_of([&] { (void)gru(x.transpose(1, 2)); }) == "Gru: input [2, 3, 5] is not [batch, time, 3]");
  CHECK(test::error_of([&] { (void)gru(x, {x}); }) == "Gru: input [2, 5, 3] needs a state [2, 2, 4], not [2, 5, 3]");
}

}  // namespace recurrent_test
