#include "workloads.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tensorlab/speech/models.hpp>

#include "../examples/conformer.hpp"
#include "peak_memory.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr std::array workloads{
    Workload{"asrt251", 4, 1600, 200, 1424, 64},  Workload{"asrt251bn", 4, 1600, 200, 1424, 64},
    Workload{"asrt261", 4, 1600, 200, 1422, 64},  Workload{"deepspeech2", 8, 400, 161, 29, 60},
    Workload{"ctc-pinyin", 20, 200, 0, 1422, 64}, Workload{"ctc-letters", 32, 800, 0, 29, 200},
    Workload{"conformer", 8, 400, 40, 11, 7},     Workload{"wav2vec2", 1, 160000, 1, 32, 100},
};

std::int64_t peak_resident_mb() { return std::llround(peak_megabytes() * 1e6 / (1 << 20)); }

template <class T, class Device>
Timing time_workload(const Workload& work, const Request& request) {
  if (work.bins == 0) return time_loss<T, Device>(work, request);
  if (work.name == "conformer" || work.name == "wav2vec2") {
    if constexpr (std::is_same_v<T, tl::half>) {
      throw tl::Error(request.workload + " is timed only in float and bf16");
    } else {
      if (work.name == "wav2vec2") return time_model<T, Device>(tl::speech::Wav2Vec2<T, Device>(), work, request);
      return time_model<T, Device>(Conformer<T, Device>({work.bins, work.classes}), work, request);
    }
  }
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

  tl::set_allow_tf32_conv(request.tf32 != "off");
  tl::set_allow_tf32_matmul(request.tf32 == "all");
  return tl::with_device(request.device, [&]<class Device>(Device) {
    tl::manual_seed(0);
    const std::int64_t before = peak_resident_mb();
    Timing timing;
    tl::Types<float, tl::bf16, tl::half>::for_each([&]<class T>(std::type_identity<T>) {
      if constexpr (tl::computes<T, Device>) {
        if (request.dtype == tl::dtype_name<T>()) timing = time_workload<T, Device>(work, request);
      }
    });
    if (timing.seconds < 0)
      throw tl::Error("--dtype " + request.dtype + " needs --device cuda, and bf16 a build for sm_80");
    const std::int64_t on_card = std::is_same_v<Device, tl::Cpu> ? 0 : tl::memory_stats<Device>().peak_bytes >> 20;
    return Measurement{timing, peak_resident_mb() - before, on_card, tl::get_num_threads()};
  });
}

}  // namespace bench
