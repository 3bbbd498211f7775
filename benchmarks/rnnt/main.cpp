// tensorlab-bench-rnnt plain|fused BATCH FRAMES LABELS CLASSES FEATURES RUNS: times a transducer's loss with its
// gradient on Cpu. It prints a line of JSON; benchmarks/rnnt/compare_rnnt.py runs it.

#include <functional>
#include <iostream>
#include <string>

#include "../peak_memory.hpp"
#include "../timing.hpp"

int main(int argc, char** argv) try {
  const std::string form = argc == 8 ? argv[1] : "";
  if (form != "plain" && form != "fused") {
    throw tl::Error("usage: tensorlab-bench-rnnt plain|fused BATCH FRAMES LABELS CLASSES FEATURES RUNS");
  }
  const auto number = [&](int index) -> std::int64_t { return std::stoll(argv[index]); };
  const std::int64_t batch = number(2), frames = number(3), count = number(4), classes = number(5),
                     features = number(6);
  const int runs = std::stoi(argv[7]);
  if (runs < 1) throw tl::Error("RUNS must be at least 1");

  const double before = peak_megabytes();
  const tl::Padded labels{tl::randint<std::int64_t>(0, classes - 1, {batch, count})};
  const auto leaf = [](const tl::Shape& shape) { return tl::randn(shape).requires_grad_(); };
  double seconds = 0;
  if (form == "plain") {
    const auto logits = leaf({batch, frames, count + 1, classes});
    seconds = bench::median_seconds(runs, [&] {
      logits.zero_grad();
      tl::rnnt_loss(tl::Padded{logits}, labels).backward();
    });
  } else {
    const auto encoder = leaf({batch, frames, features}), predictor = leaf({batch, count + 1, features});
    const tl::nn::Linear output(features, classes);
    seconds = bench::median_seconds(runs, [&] {
      encoder.zero_grad();
      predictor.zero_grad();
      output.weight.zero_grad();
      output.bias.zero_grad();
      tl::rnnt_joint_loss(tl::Padded{encoder}, predictor, output.weight, output.bias, labels).backward();
    });
  }
  std::cout << "{\"seconds\": " << seconds << ", \"megabytes\": " << peak_megabytes() - before << "}\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
