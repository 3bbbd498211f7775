// Needs the library of tensorlab::linalg.
#include <tensorlab/linalg/solve.hpp>

namespace tl = tensorlab;

int main() {  // NOLINT(bugprone-exception-escape): a crash fails the test
  return tl::linalg::solve(tl::full({1, 1}, 2), tl::tensor({6})).item() == 3 ? 0 : 1;
}
