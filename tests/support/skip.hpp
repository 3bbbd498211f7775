// How a test says that it cannot run here.
#pragma once

#include <string>

namespace test {

/// Call it and return. Unless another case fails, the program then exits with 77, which ctest reports as skipped.
void skip(const std::string& reason);

}  // namespace test
