// The pool of threads, and packed weights that threads share. It is built with ThreadSanitizer.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <set>
#include <tensorlab/nn/linear.hpp>
#include <tensorlab/nn/pack.hpp>
#include <thread>

#include "support/tensors.hpp"

namespace kernels_test {

namespace cpu = tl::detail::cpu;
using namespace std::chrono_literals;

/// Whether each of `count` items is visited once.
bool visits_all(int parts, std::int64_t count) {
  std::vector<int> visits(count);
  cpu::parallel_parts(parts, count, [&](int /*part*/, std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) ++visits[i];
  });
  cpu::share_tasks(parts, count, [&](cpu::TaskQueue& queue) {
    for (std::int64_t i = 0; queue.take(i);) ++visits[i];
  });
  return visits == std::vector(count, 2);
}

TEST_CASE("each part runs once, whether the threads are awake, asleep or too few") {
  tl::set_num_threads(4);
  for (int round = 0; round < 2000; ++round) {
    if (round % 200 == 0) std::this_thread::sleep_for(2ms);
    REQUIRE(visits_all(1 + round % 6, round % 23));
  }
}

TEST_CASE("parts run on threads of their own, within which loops are serial") {
  tl::set_num_threads(3);
  std::array<std::thread::id, 3> threads;
  std::array<int, 3> inner{};
  std::atomic<int> arrived = 0;
  cpu::parallel_parts(3, 3, [&](int part, std::int64_t /*begin*/, std::int64_t /*end*/) {
    threads[part] = std::this_thread::get_id();
    inner[part] = visits_all(2, 9) ? tl::get_num_threads() : 0;
    for (++arrived; arrived < 3;) std::this_thread::yield();
  });
  CHECK(std::set(threads.begin(), threads.end()).size() == 3);
  CHECK(inner == std::array{1, 1, 1});
  CHECK(tl::get_num_threads() == 3);
}

TEST_CASE("an exception in a part reaches the caller, and the pool goes on") {
  tl::set_num_threads(3);
  const auto throwing = [](int part, std::int64_t /*begin*/, std::int64_t /*end*/) {
    if (part > 0) throw tl::Error("a part failed");
  };
  CHECK_THROWS_WITH(cpu::parallel_parts(3, 3, throwing), "a part failed");
  CHECK(visits_all(3, 10));
}

TEST_CASE("a child process runs its loops without the threads that it has lost") {
  tl::set_num_threads(3);
  REQUIRE(visits_all(3, 10));
  const pid_t child = fork();
  if (child == 0) _exit(visits_all(3, 10) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("threads multiply by a packed or quantised weight while another reads it") {
  for (const bool quantizes : {false, true}) {
    tl::nn::Linear<> layer(128, 200);
    const auto x = tl::randn({30, 128});
    (void)(quantizes ? tl::nn::quantize(layer) : tl::nn::pack_weights(layer));
    const test::Values expected = test::doubles(layer(x));
    std::vector<test::Values> results(3);
    {
      std::vector<std::jthread> threads;
      threads.reserve(results.size());
      for (test::Values& result : results) {
        threads.emplace_back([&] {
          tl::set_num_threads(2);
          const tl::NoGrad no_grad;
          for (int i = 0; i < 5; ++i) result = test::doubles(layer(x));
        });
      }
      (void)layer.weight.at({0, 0});
    }
    for (const test::Values& result : results) CHECK(test::closeness(result, expected, test::tolerance<float>));
  }
}

}  // namespace kernels_test
