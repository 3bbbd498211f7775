// The int8 part of tensorlab-bench-kernels.
#pragma once

namespace bench {

/// Registers the peak of the int8 instructions, and quantised linear layers beside oneDNN's matrix multiplication.
void add_int8_benchmarks();

}  // namespace bench
