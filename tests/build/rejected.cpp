// Mistakes that must not build. Each case's comment gives its target, a part of the message, and words that the
// diagnostic must contain. Without a case the file builds. The target is `host`, or an architecture for both ways to
// use Cuda, or only one of those ways: `nvcc` or `prebuilt`.
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <tensorlab/tensorlab.hpp>
#if 28 == CASE
#include <tensorlab/distributed/group.hpp>
#elif 51 == CASE
#include <tensorlab/linalg.hpp>
#elif 26 == CASE || 27 == CASE
#include <tensorlab/data/dataset.hpp>
#include <tensorlab/io/image.hpp>
#endif

namespace tl = tensorlab;
using tl::Cpu;
using tl::Cuda;

struct Unregistered {};
struct Unlisted {};

struct OnlyOnCpu {};

template <>
struct tl::Kernel<OnlyOnCpu, tl::backend::Cpu> {
  using dtypes = Types<float>;
  template <class T>
  static void run(CpuContext& /*context*/) {}
};

template <class T, class Device>
void only_on_cpu(const tl::Tensor<T, Device>& /*x*/) {
  tl::launch<OnlyOnCpu, T, Device>();
}

template <class T, class Device>
struct Head {
  tl::nn::Linear<T, Device> linear{2, 3};
  TENSORLAB_MEMBERS(linear)
  auto operator()(const auto& x) const { return linear(x); }
};

struct WithoutItsBase : Head<float, Cpu> {
  tl::nn::Dropout dropout;
  TENSORLAB_MEMBERS(dropout)
};

struct WithoutItsMap {
  std::map<int, std::optional<tl::nn::Dropout>> dropouts;
  tl::nn::Relu relu;
  TENSORLAB_MEMBERS(relu)
};

void use(const tl::Tensor<float, Cpu>& x, [[maybe_unused]] const tl::Tensor<std::int64_t, Cpu>& integers,
         [[maybe_unused]] const tl::Tensor<float, Cuda<0>>& on_gpu,
         [[maybe_unused]] const tl::Tensor<float, tl::Meta<Cpu>>& planned) {
#if CASE == 1  // host | no kernel for this dtype | Conv Cpu double
  tl::conv2d(integers, integers);
#elif CASE == 2   // host | no kernel for this dtype | half Cpu
  Head<tl::half, Cpu>{}(tl::cast<tl::half>(x));
#elif CASE == 3   // host | no kernel for this dtype | Conv Meta
  tl::conv2d(tl::to<tl::Meta<Cpu>>(integers), tl::to<tl::Meta<Cpu>>(integers));
#elif CASE == 4   // host | no kernel on this device | Unregistered Cpu
  tl::launch<Unregistered, float, Cpu>();
#elif CASE == 5   // host | different dtypes | float double
  x + tl::cast<double>(x);
#elif CASE == 6   // host | different dtypes | float long
  x.copy_(integers);
#elif CASE == 7   // host | compiled by nvcc | Cuda<0>
  tl::to<Cuda<0>>(x);
#elif CASE == 8   // host | labels | integer
  tl::ctc_loss(tl::Padded{x}, tl::Padded{x}, {.blank = 0});
#elif CASE == 9   // host | lengths must have an integer dtype |
  tl::Padded{x, x};
#elif CASE == 10  // host | have gradients | long
  integers.requires_grad_();
#elif CASE == 11  // host | not a dtype | Unlisted
  tl::Tensor<Unlisted>{};
#elif CASE == 12  // host | no data to read | Meta
  (void)planned.item();
#elif CASE == 13  // host | no data to move | Meta
  tl::to<Cpu>(planned);
#elif CASE == 14  // host | needs TENSORLAB_MEMBERS | Unlisted
  tl::nn::count_parameters(Unlisted{});
#elif CASE == 15  // sm_80 | different devices | Cpu Cuda<0>
  Head<float, Cuda<0>>{}(x);
#elif CASE == 16  // sm_80 | different devices | Cuda<0> Cuda<1>
  tl::to<Cuda<1>>(x) * on_gpu;
#elif CASE == 17  // sm_80 | reads host memory | Cuda<0>
  on_gpu.at({0});
#elif CASE == 18  // sm_75 | needs sm_80 | bf16
  tl::conv2d(tl::cast<tl::bf16>(on_gpu), tl::cast<tl::bf16>(on_gpu));
#elif CASE == 19  // nvcc | no kernel on this device | OnlyOnCpu Cuda<0>
  only_on_cpu(on_gpu);
#elif CASE == 20  // host | must have dtype bool | float
  tl::where(x, x, x);
#elif CASE == 21  // host | indices must have an integer dtype | float
  tl::index_select(x, 0, x);
#elif CASE == 22  // host | different dtypes | float double
  tl::layer_norm(x, {1}, tl::cast<double>(x));
#elif CASE == 23  // host | one gradient for each operand |
  tl::map([](float a, float b) { return a * b; }, [](float grad, float, float b) { return grad * b; }, x, x);
#elif CASE == 24  // host | make one from a mask | bool
  tl::scaled_dot_product_attention(x, x, x, tl::HeadLayout::time_first, x > 0);
#elif CASE == 25  // host | must not be const |
  tl::nn::set_training(static_cast<const tl::nn::Dropout&>(tl::nn::Dropout{}), false);
#elif CASE == 26  // host | decoded and transformed on the host | Cuda<0>
  tl::io::decode_image(tl::Tensor<std::uint8_t, Cuda<0>>());
#elif CASE == 27  // host | stages of a pipeline run on the host | Cuda<0>
  tl::data::Stream<tl::Tensor<float, Cuda<0>>> stream(nullptr);
#elif CASE == 28  // host | no kernel for this dtype | AllReduce bool
  tl::distributed::world().all_reduce_(x > 0);
#elif CASE == 29  // host | assigning to a temporary | copy_
  x.select(0, 1) = x;
#elif CASE == 30  // host | assigning to a temporary | copy_
  x.grad() = {};
#elif CASE == 31  // host | assigning to a temporary | copy_
  tl::Padded{x}.select(2, 0) = tl::Padded{x};
#elif CASE == 32  // host | an axis must be an integer | double
  (void)tl::max(x, 1e-6);
#elif CASE == 33  // host | an axis must be an integer | bool
  (void)tl::var(x, true);
#elif CASE == 34  // host | must be an integer | double
  (void)x.slice(0, 0, 0.9 * x.size(0));
#elif CASE == 35  // host | must be a number | bool
  (void)tl::leaky_relu(x, true);
#elif CASE == 36  // host | would be truncated | double
  (void)tl::clamp(integers, 0.5, 2.5);
#elif CASE == 37  // host | give Flatten its order |
  (void)tl::nn::Flatten{}(x);
#elif CASE == 38  // host | name the layout | heads_first
  (void)tl::scaled_dot_product_attention(x, x, x, {.window = {.causal = true}});
#elif CASE == 39  // host | TENSORLAB_MEMBERS leaves out | WithoutItsBase
  tl::nn::count_parameters(WithoutItsBase{});
#elif CASE == 40  // host | TENSORLAB_MEMBERS leaves out | WithoutItsMap
  tl::nn::count_parameters(WithoutItsMap{});
#elif CASE == 41  // host | no kernel for this dtype | half Cpu
  tl::matmul(tl::cast<tl::half>(x), tl::ones<tl::half, Cpu>({2, 2}));
#elif CASE == 42  // sm_80 | different devices | Cpu Cuda<0>
  x + on_gpu;
#elif CASE == 43  // prebuilt | functors need nvcc | OnlyOnCpu Cuda<0>
  only_on_cpu(on_gpu);
#elif CASE == 44  // prebuilt | functors need nvcc | Map Cuda<0>
  tl::map([](float a) { return a; }, on_gpu);
#elif CASE == 45  // prebuilt | functors need nvcc | Cuda<0>
  tl::scan(on_gpu, 0, [](float a, float b) { return a + b; });
#elif CASE == 46  // host | takes its kernel by name |
  const tl::nn::Conv2d<> conv{3, 8};
#elif CASE == 47  // host | takes its kernel by name |
  const tl::nn::Conv1d<> conv{3, 8, 3};
#elif CASE == 48  // host | size of the kernel is missing |
  const tl::nn::Conv2d<> conv{3, 8, {.stride = 2}};
#elif CASE == 49  // host | takes no Padded |
  (void)tl::fold(tl::Padded{x}, 4, {.kernel = 2});
#elif CASE == 50  // host | fewer operands than terms |
  (void)tl::einsum("ij,jk->ik", x);
#elif CASE == 51  // sm_80 | no kernel on this device | Svd Cuda<0>
  (void)tl::linalg::svd(on_gpu);
#elif CASE == 52  // host | a cell takes one frame |
  (void)tl::nn::GruCell<>(1, 1)(tl::Padded{x});
#elif CASE == 53  // host | convert indices or class labels | float
  (void)tl::one_hot(x, 3);
#elif CASE == 54  // host | different dtypes | float double
  (void)tl::nn::TransformerEncoderLayer<>(4, 2)(tl::cast<double>(x));
#elif CASE == 55  // host | takes a complex tensor |
  (void)tl::imag(x);
#elif CASE == 56  // host | a loss must be real |
  tl::sum(tl::fft(x)).backward();
#elif CASE == 57  // host | must be an integer | double
  (void)x[0.5];
#elif CASE == 58  // host | assigning to a temporary | copy_
  x[tl::tensor<int>({0})][0] = 1;
#elif CASE == 59  // host | cannot take the lengths |
  x += tl::Padded{x};
#elif CASE == 60  // host | flat range of numbers |
  (void)tl::tensor(std::vector<std::vector<float>>{});
#elif CASE == 61  // host | runs no hooks | Dropout
  tl::nn::register_forward_hook(*std::make_unique<tl::nn::Dropout>(), [](const tl::Tensor<float>&) {});
#elif CASE == 62  // host | an nn::Linear or a convolution | LayerNorm
  tl::nn::weight_norm(tl::nn::LayerNorm<>(2));
#elif CASE == 63  // sm_80 | no kernel on this device | Quantize Cuda<0>
  tl::nn::quantize(*std::make_unique<Head<float, Cuda<0>>>());
#elif CASE == 64  // host | no kernel for this dtype | Quantize Cpu double
  tl::nn::quantize(*std::make_unique<Head<double, Cpu>>());
#else
  only_on_cpu(x);
  x.copy_(x + x);
#endif
}
