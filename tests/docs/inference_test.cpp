#include <tensorlab/io/safetensors.hpp>
#include <tensorlab/tensorlab.hpp>

#include "support/files.hpp"
#include "support/tensors.hpp"

namespace inference_docs {

namespace nn = tl::nn;

// [fused]
struct Network {
  nn::Linear<> expand{64, 256}, contract{256, 64}, head{64, 29};
  TENSORLAB_MEMBERS(expand, contract, head)

  tl::Tensor<> operator()(const tl::Tensor<>& x) const {
    return head(nn::fused_add(x, contract, nn::fused_gelu(expand, x)));  // x + contract(gelu(expand(x)))
  }
};
// [/fused]

TEST_CASE("packing and quantising") {
  const test::TemporaryFolder folder;
  const auto path = folder / "weights", small = folder / "small";
  tl::io::save(Network(), path);
  const auto x = tl::randn({10, 64});
  const auto plain = tl::io::load<Network>(path)(x);

  // [pack]
  auto model = tl::io::load<Network>(path);
  nn::set_training(model, false);
  nn::pack_weights(model);
  const tl::NoGrad no_grad;
  const auto y = model(x);
  // [/pack]
  CHECK_CLOSE(y, test::doubles(plain));

  // [quantize]
  nn::quantize(model, [](const std::string& key) { return key != "head"; });  // without a predicate, every layer
  tl::io::save(model, small);

  auto loaded = nn::with_deferred_init([&] {  // never holds the float weights
    Network made;
    nn::quantize(made, [](const std::string& key) { return key != "head"; });
    tl::io::load(made, small);
    return made;
  });
  // [/quantize]
  CHECK(nn::is_quantized(loaded.expand.weight));
  CHECK(test::closeness(test::doubles(loaded(x)), test::doubles(model(x)), test::tolerance<float>));
}

}  // namespace inference_docs
