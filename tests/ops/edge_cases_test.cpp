// Inputs at the edge of what an op takes, with PyTorch's results for them.
#include <cmath>
#include <tensorlab/tensorlab.hpp>

#include "support/padded.hpp"

namespace edge_cases_test {

using test::make;

TEST_CASE("a number as the base of pow keeps its precision") {
  CHECK(std::abs(tl::pow(0.1, make<double>({2}, {})).item() - 0.01) < 1e-16);
}

}  // namespace edge_cases_test
