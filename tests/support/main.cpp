// The main of every doctest program. It fails if the filters leave no test, and skips if a GPU is needed but absent or
// a test calls test::skip.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <iostream>
#include <string_view>

#include "support/skip.hpp"

#if defined(TENSORLAB_TESTS_NEED_GPU)
#include <cuda_runtime_api.h>

#include <tensorlab/backend/cards.hpp>
#endif

namespace {

bool ran_nothing = false;
bool skipped_a_case = false;

struct EmptyRunListener final : doctest::IReporter {
  explicit EmptyRunListener(const doctest::ContextOptions& /*options*/) {}
  void test_run_end(const doctest::TestRunStats& stats) override {
    ran_nothing = stats.numTestCasesPassingFilters == 0;
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
};

/// A card that is there but cannot be used is no reason to skip: the tests then fail with the cause.
bool gpu_is_missing() {
#if defined(TENSORLAB_TESTS_NEED_GPU)
  int count = 0;
  return (cudaGetDeviceCount(&count) != cudaSuccess || count == 0) && !tensorlab::detail::machine_has_nvidia_card();
#else
  return false;
#endif
}

}  // namespace

namespace test {
const char* shared_data_folder() { return TENSORLAB_SHARED_DATA; }

void skip(const std::string& reason) {
  std::cout << "skipped: " << reason << '\n';
  skipped_a_case = true;
}
}  // namespace test

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  if (std::count(argv, argv + argc, std::string_view("--no-skip")) == 0 && gpu_is_missing()) {
    std::cout << "skipped: this machine has no GPU\n";
    return skipped;
  }
  doctest::registerReporter<EmptyRunListener>("empty-run", 0, false);
  const int status = doctest::Context(argc, argv).run();
  if (ran_nothing) std::cerr << "no test case matches the filters\n";
  if (ran_nothing) return 1;
  return status == 0 && skipped_a_case ? skipped : status;
}
