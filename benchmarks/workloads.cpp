#include "workloads.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <string_view>
#include <tensorlab/speech/models.hpp>
#include <tensorlab/tensorlab.hpp>

namespace tl = tensorlab;

namespace bench {
namespace {

struct Workload {
  std::string_view name;
  std::int64_t batch;
  std::int64_t frames;
  std::int64_t bins;  ///< 0 for a loss without a model.
  std::int64_t classes;
  std::int64_t labels;
};

constexpr std::array workloads{
    Workload{"asrt251", 4, 1600, 200, 1424, 64},  Workload{"asrt251bn", 4, 1600, 200, 1424, 64},
    Workload{"asrt261", 4, 1600, 200, 1422, 64},  Workload{"deepspeech2", 8, 400, 161, 29, 60},
    Workload{"ctc-pinyin", 20, 200, 0, 1422, 64}, Workload{"ctc-letters", 32, 800, 0, 29, 200},
};

std::int64_t peak_resident_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024;
}

double median_seconds(int runs, const std::function<void()>& step, void (*wait)()) {
  constexpr int warm_ups = 2;
  std::vector<double> seconds;
  for (int run = 0; run < warm_ups + runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    step();
    wait();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (run >= warm_ups) seconds.push_back(elapsed.count());
  }
  std::ranges::sort(seconds);
  return (seconds[(runs - 1) / 2] + seconds[runs / 2]) / 2;
}

template <class Device>
auto random_labels(const Workload& work) {
  return tl::Padded{tl::randint<std::int64_t, Device>(1, work.classes, {work.batch, work.labels})};
}

template <class T, class Device>
double time_loss(const Workload& work, const Request& request) {
  const auto logits = tl::randn<T, Device>({work.batch, work.frames, work.classes}).requires_grad_();
  const auto labels = random_labels<Device>(work);
  const auto step = [&] {
    logits.zero_grad();
    tl::ctc_loss(tl::Padded{logits}, labels, {.blank = 0}).backward();
  };
  return median_seconds(request.runs, step, tl::synchronize<Device>);
}

template <class T, class Device, class Model>
double time_model(Model model, const Workload& work, const Request& request) {
  tl::nn::set_training(model, !request.infer);
  const tl::Padded features{tl::randn<T, Device>({work.batch, work.frames, work.bins})};
  if (request.infer) {
    const tl::NoGrad no_grad;
    return median_seconds(request.runs, [&] { model(features); }, tl::synchronize<Device>);
  }
  const auto labels = random_labels<Device>(work);
  tl::optim::Adam optimizer(model);
  const auto step = [&] {
    optimizer.zero_grad();
    tl::ctc_loss(model(features), labels, {.blank = 0}).backward();
    optimizer.step();
  };
  return median_seconds(request.runs, step, tl::synchronize<Device>);
}

template <class T, class Device>
double time_workload(const Workload& work, const Request& request) {
  if (work.bins == 0) return time_loss<T, Device>(work, request);
  if (work.name == "deepspeech2") return time_model<T, Device>(tl::speech::DeepSpeech2<T, Device>(), work, request);
  if (work.name == "asrt261") {  // with the GRU that PyTorch has
    return time_model<T, Device>(tl::speech::Asrt261<T, Device>({.reset_before = false}), work, request);
  }
  const tl::speech::Asrt251Options options{work.bins, work.classes, work.name == "asrt251bn"};
  return time_model<T, Device>(tl::speech::Asrt251<T, Device>(options), work, request);
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const Workload& work : workloads) names.emplace_back(work.name);
  return names;
}

Measurement measure(const Request& request) {
  Workload work = *std::ranges::find(workloads, request.workload, &Workload::name);
  if (request.infer && work.bins == 0) throw tl::Error(request.workload + " is a loss, and has no --infer form");
  if (request.infer) work.batch = 1;
  if (request.batch > 0) work.batch = request.batch;
  if (request.frames > 0) {
    work.labels = std::max<std::int64_t>(1, work.labels * request.frames / work.frames);
    work.frames = request.frames;
  }

  return tl::with_device(request.device, [&]<class Device>(Device) {
    tl::manual_seed(0);
    const std::int64_t before = peak_resident_mb();
    double seconds = -1;
    tl::Types<float, tl::bf16, tl::half>::for_each([&]<class T>(std::type_identity<T>) {
      if constexpr (tl::computes<T, Device>) {
        if (request.dtype == tl::dtype_name<T>()) seconds = time_workload<T, Device>(work, request);
      }
    });
    if (seconds < 0) throw tl::Error("--dtype " + request.dtype + " needs --device cuda, and bf16 a build for sm_80");
    const std::int64_t on_card = std::is_same_v<Device, tl::Cpu> ? 0 : tl::memory_stats<Device>().peak_bytes >> 20;
    return Measurement{seconds, peak_resident_mb() - before, on_card, tl::get_num_threads()};
  });
}

}  // namespace bench
