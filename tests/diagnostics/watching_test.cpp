#include <tensorlab/diagnostics/doctor.hpp>
#include <tensorlab/diagnostics/profiler.hpp>

#include "diagnostics/models.hpp"
#if defined(TENSORLAB_HAS_CUDA)
#include <cudnn_version.h>
#endif

namespace watching_test {

using Meta = tl::Meta<test::Device>;
using Tagger = test::Tagger<>;
using Kind = tl::Profile::Kind;

TEST_CASE("the summary of a user's model has each layer's shape, parameters and work") {
  const test::Tagger<Meta> model;
  tl::nn::requires_grad_(model.output, false);
  CHECK(tl::nn::summary(model, model.batch(2, 10)).string() ==
        "layer   type       output of each item  parameters   FLOPs\n"
        "conv    Conv1d     [10, 8]                     104  3.84 k\n"
        "norm    BatchNorm  [10, 8]                      16\n"
        "        relu       [10, 8]\n"
        "        dropout    [10, 8]\n"
        "gru     Gru        [10, 6]                     288  10.1 k\n"
        "output  Linear     [10, 5]                      35  1.20 k\n"
        "443 parameters (408 trainable); 15.1 kFLOP forward for a batch of 2");
}

struct Speller {
  tl::nn::Embedding<float, Meta> embedding{30, 8};
  tl::nn::MultiheadAttention<float, Meta> attention{8, 2};
  tl::nn::Linear<float, Meta> output{8, 30, {.bias = false}};
  TENSORLAB_MEMBERS(embedding, attention, output)

  tl::Tensor<float, Meta> operator()(const tl::Tensor<std::int64_t, Meta>& tokens) const {
    return output(attention(embedding(tokens)));
  }
};

TEST_CASE("a summary sees embeddings and attention, and counts a tied weight once") {
  Speller model;
  model.output.weight.tie_to(model.embedding.weight);
  const tl::nn::Summary summary = tl::nn::summary(model, tl::zeros<std::int64_t, Meta>({3, 7}));
  INFO(summary.string());
  CHECK(summary.parameters == tl::nn::count_parameters(model));
  CHECK(summary.layers.front().type == "Embedding");
  CHECK(summary.layers.front().output == tl::Shape{3, 7, 8});
  CHECK(summary.layers.back().output == tl::Shape{3, 7, 30});
  CHECK(summary.layers.back().parameters == 0);
  CHECK(summary.flops == 2 * 21 * (4 * 8 * 8 + 2 * 7 * 8 + 8 * 30));
}

TEST_CASE("the profiler has each op's calls, bytes and work, each transfer, and a trace") {
  const tl::nn::Linear<float, test::Device> layer(4, 5);
  tl::Profiler profiler;
  CHECK_ERROR(tl::Profiler(), "Profiler: another one is running");
  {
    const tl::ProfileRange range("a \"step\"");
    const auto y = layer(tl::to<test::Device>(tl::ones<float>({3, 4})));
    tl::sum(y).backward();
    (void)tl::to<tl::Cpu>(y.detach());
  }
  const tl::Profile profile = profiler.stop();
  (void)layer(tl::ones<float, test::Device>({3, 4}));
  INFO(profile.string());
  const auto total = [&](Kind kind, const std::string& name) {
    const auto all = profile.totals(kind);
    const auto found = std::ranges::find(all, name, &tl::Profile::Total::name);
    return found == all.end() ? tl::Profile::Total() : *found;
  };
  const tl::Profile::Total linear = total(Kind::kernel, "Linear");
  CHECK(linear.device == test::Device::name());
  CHECK(linear.calls == 1);
  CHECK(linear.flops == 2 * 3 * 4 * 5);
  CHECK(linear.bytes >= 3 * 5 * 4);
  CHECK((linear.seconds > 0 && linear.seconds <= profile.seconds));
  CHECK(total(Kind::kernel, "Linear backward").calls == 1);
  constexpr bool is_off_host = !std::is_same_v<test::Device, tl::Cpu>;
  CHECK(total(Kind::transfer, "Cpu to Cuda<0>").bytes == (is_off_host ? 48 : 0));
  CHECK(total(Kind::transfer, "Cuda<0> to Cpu").bytes == (is_off_host ? 60 : 0));

  const auto trace = tl::detail::Json::parse(profile.chrome_trace());
  const auto& events = trace["traceEvents"].items();
  CHECK(events.size() == profile.events.size() + (is_off_host ? 2 : 1));
  CHECK(events.back()["name"].text() == "a \"step\"");
  CHECK(events.back()["dur"].number() > 0);
#if defined(NVTX_VERSION)
  CHECK(static_cast<bool>(tl::detail::range_markers.push));
#endif
}

TEST_CASE("each event of a profile is a range for NVTX, and those beyond the cap are counted") {
  static std::string seen;
  seen.clear();
  const tl::detail::Setting markers(
      tl::detail::range_markers,
      {[](const char* name) { return (seen += std::string("(") + name), 0; }, [] { return (seen += ')'), 0; }});
  tl::Profiler profiler({.max_events = 1});
  {
    const tl::ProfileRange range("step");
    (void)tl::ones<float, test::Device>({1});
  }
  CHECK(seen == "(step(Fill))");
  CHECK(profiler.stop().dropped_events == 1);
}

TEST_CASE("the NaN switch names the first op, forward or backward, and is silent about a sound model") {
  const auto x = test::floats({0, 4});
  const auto bad = test::floats({1, std::nanf("")});
  tl::set_detect_nan(true);
  CHECK_ERROR(tl::exp(tl::log(x - 1)), "log: is the first op to produce NaN, in its result [2] from [2]");
  CHECK_ERROR(tl::sum(x / x), "div: is the first op to produce NaN, in its result [2] from [2] and [2]");
  CHECK_ERROR(tl::sum(tl::sqrt(x.clone().requires_grad_()) * 0).backward(),
              "sqrt: its backward is the first to produce NaN, in the gradient [2]");
  CHECK_ERROR(x + bad, "add: its operand [2] holds NaN that no op made; look at the data and the weights");
  CHECK_NOTHROW(tl::exp(bad.slice(0, 0, 1)));
  const Tagger model;
  CHECK_NOTHROW(Tagger::loss_of(model(Tagger::batch(2, 3))).backward());
  tl::set_detect_nan(false);
  CHECK(std::isnan(tl::sum(x / x).item()));
}

TEST_CASE("the doctor tries each device, and leaves the first slots to the program") {
  const tl::Diagnosis found = tl::diagnose();
  INFO(found.string());
  CHECK(found.cpu_works);
  CHECK(tl::detail::Json::parse(found.json())["cpu"]["works"].boolean());
#if defined(TENSORLAB_HAS_CUDA)
  CHECK(found.cards.at(0).works);
  CHECK((found.cudnn.starts_with(std::to_string(CUDNN_MAJOR) + '.') && !found.cublas.empty()));
  CHECK_NOTHROW(tl::bind_cuda_slot(1, 0));
#endif
}

TEST_CASE("a card that cannot load the kernels is told what to rebuild with, or that nothing runs it") {
  namespace problem = tl::detail::card_problem;
  CHECK(problem::wrong_architecture("T4", 75, {80, 90}, 13000, 13000).string() ==
        "T4 is sm_75, but this program was built for sm_80, sm_90. Rebuild with -arch=sm_75 (CMake: "
        "-DCMAKE_CUDA_ARCHITECTURES=75).");
  CHECK(problem::wrong_architecture("1080 Ti", 61, {80}, 13000, 13000)
            .remedy.starts_with("Rebuild with CUDA 12, cuDNN 9.10 or older, and -arch=sm_61"));
  CHECK(problem::wrong_architecture("K40", 35, {80}, 12080, 12080).cause.find("no supported toolkit runs") !=
        std::string::npos);
  CHECK(problem::wrong_architecture("1080 Ti", 61, {80}, 12080, 12080).remedy.starts_with("Rebuild with -arch=sm_61"));
  CHECK(problem::wrong_architecture("K80", 37, {80}, 12000, 12000).cause.find("no supported toolkit runs this card") !=
        std::string::npos);
  CHECK(problem::wrong_architecture("H100", 90, {80}, 12020, 12080)
            .remedy.starts_with("Update the driver, or rebuild with -arch=sm_90"));
  CHECK(problem::misfit({"cuDNN", 91002, 12090}, 13000)->cause ==
        "The cuDNN 9.10.2 that is loaded is for CUDA 12.9, but this program is for CUDA 13.0.");
  CHECK(!problem::misfit({"cuDNN", 91002, 12090}, 12020));
  CHECK(problem::dropped_by({"cuDNN", 91100}, "V100", 70));
  CHECK(!problem::dropped_by({"cuDNN", 91002}, "V100", 70));
}

}  // namespace watching_test
