#include "transformers.hpp"

bench::Timing bench::time_transformer_on_cpu(const Workload& work, const Request& request) {
  return time_transformer<float, tl::Cpu>(work, request);
}
