// Samples of the manual. scripts/make-docs copies the marked parts into it.
#include <doctest/doctest.h>

#include <tensorlab/ops/cdist.hpp>
#include <tensorlab/ops/closeness.hpp>
#include <tensorlab/ops/einsum.hpp>
#include <tensorlab/ops/norm.hpp>
#include <tensorlab/tensorlab.hpp>

namespace math_samples {

namespace tl = tensorlab;

TEST_CASE("the most similar of unit vectors is the nearest") {
  tl::manual_seed(0);
  const auto frames = tl::randn({2, 5, 8}), codebook = tl::normalize(tl::randn({16, 8}));
  // [einsum]
  const auto unit = tl::normalize(frames);                            // [batch, time, channels]
  const auto similarity = tl::einsum("btc,kc->btk", unit, codebook);  // a malformed literal does not build
  const auto nearest = tl::argmin(tl::cdist(unit, codebook), -1);
  // [/einsum]
  CHECK(tl::equal(nearest, tl::argmax(similarity, -1)));
}

}  // namespace math_samples
