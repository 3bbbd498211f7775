#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <tensorlab/core/with_device.hpp>

#include "core/support.hpp"

namespace device_test {

const auto name_of = []<class Device>(Device) { return Device::name(); };

TEST_CASE("with_device calls with the named device, and returns the result") {
  CHECK(tl::with_device("cpu", name_of) == "Cpu");
  int calls = 0;
  tl::with_device<tl::Cpu>("cpu", [&](tl::Cpu) { ++calls; });
  CHECK(calls == 1);
  CHECK(tl::describe_device<tl::Cpu>().starts_with("cpu ("));
}

TEST_CASE("a name that is no device is refused") {
  for (const std::string name : {"gpu", "", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999", "CPU"}) {
    CHECK_REFUSED(DeviceError, tl::with_device(name, name_of),
                  "with_device: '" + name + "' is not a device; use auto, cpu, cuda or cuda:N");
  }
}

TEST_CASE("a card is found by its hardware, without a driver") {
  const auto root = std::filesystem::temp_directory_path() / ("tensorlab-cards-" + std::to_string(getpid()));
  const auto plug_in = [&](const char* address, const char* vendor, const char* kind) {
    const auto folder = root / "sys/bus/pci/devices" / address;
    std::filesystem::create_directories(folder);
    std::ofstream(folder / "vendor") << vendor << '\n';
    std::ofstream(folder / "class") << kind << '\n';
    return tl::detail::machine_has_nvidia_card(root);
  };
  CHECK_FALSE(tl::detail::machine_has_nvidia_card(root));
  CHECK_FALSE(plug_in("0000:00:02.0", "0x8086", "0x030000"));
  CHECK_FALSE(plug_in("0000:01:00.1", "0x10de", "0x040300"));  // NVIDIA's, but for sound
  CHECK(plug_in("0000:01:00.0", "0x10de", "0x030200"));
  std::filesystem::remove_all(root);

  std::filesystem::create_directories(root / "dev");
  std::ofstream(root / "dev/nvidiactl").put('\n');
  CHECK_FALSE(tl::detail::machine_has_nvidia_card(root));
  std::ofstream(root / "dev/nvidia3").put('\n');  // as in a container that was given the fourth card
  CHECK(tl::detail::machine_has_nvidia_card(root));
  std::filesystem::remove_all(root);
}

#if defined(TENSORLAB_HAS_CUDA)

TEST_CASE("cuda and auto choose the card, unless the call excludes it") {
  for (const char* name : {"cuda", "cuda:0", "auto"}) CHECK(tl::with_device(name, name_of) == "Cuda<0>");
  const std::string card = tl::describe_device<tl::Cuda<0>>();
  MESSAGE(card);  // scripts/gpu-check names the card with this
  CHECK(card.starts_with("cuda:0 ("));
  CHECK_REFUSED(DeviceError, tl::with_device<tl::Cpu>("auto", name_of),
                "with_device: 'auto' means Cuda, which this call excludes");
  CHECK_REFUSED(DeviceError, tl::with_device<tl::Cuda<0>>("cpu", name_of),
                "with_device: 'cpu' means Cpu, which this call excludes");
}

TEST_CASE("a card that does not exist is refused, and the slot keeps its own") {
  tl::bind_cuda_slot(5, 0);
  const std::string message = test::error_of<tl::DeviceError>([] { tl::with_device<tl::Cuda<5>>("cuda:99", name_of); });
  CHECK(message.starts_with("cuda:99: The driver shows only "));
  CHECK(tl::describe_device<tl::Cuda<5>>().starts_with("cuda:0 ("));
  CHECK_REFUSED(DeviceError, tl::bind_cuda_slot(5, 1),
                "bind_cuda_slot: Cuda<5> is already in use on card 0, so it cannot move to card 1");
  CHECK_REFUSED(DeviceError, tl::bind_cuda_slot(16, 0), "bind_cuda_slot: there is no slot 16 or no card 0");
}

// Its own ctest entry runs this, with every card hidden.
TEST_CASE("asking for cuda without a card fails with the reason" * doctest::test_suite("no-card") * doctest::skip()) {
  CHECK_THROWS_WITH_AS(tl::with_device("cuda", name_of), doctest::Contains("NVIDIA"), tl::DeviceError);
  CHECK_THROWS_AS((void)test::floats({1}), tl::DeviceError);
  if (tl::detail::machine_has_nvidia_card()) {
    CHECK_THROWS_AS(tl::with_device("auto", name_of), tl::DeviceError);
  } else {
    CHECK(tl::with_device("auto", name_of) == "Cpu");
  }
}

#else

TEST_CASE("a program without CUDA never takes the CPU in place of a card") {
  const std::string reason =
      "built without CUDA. Build it with nvcc or link tensorlab::prebuilt-cuda (CMake: -DTENSORLAB_CUDA=ON), "
      "or choose the cpu device.";
  CHECK_REFUSED(DeviceError, tl::with_device("cuda", name_of), "cuda: This program was " + reason);
  if (tl::detail::machine_has_nvidia_card()) {
    CHECK_REFUSED(DeviceError, tl::with_device("auto", name_of),
                  "auto: This machine has an NVIDIA card, but this program was " + reason);
  } else {
    CHECK(tl::with_device("auto", name_of) == "Cpu");
  }
}

TEST_CASE("threads share a loop without gaps, and an exception in one reaches the caller") {
  const int threads = tl::get_num_threads();
  tl::set_num_threads(3);
  CHECK(tl::describe_device<tl::Cpu>() == "cpu (3 threads)");
  std::vector<int> visits(1000);
  tl::detail::cpu::parallel_for(1000, 1000, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) visits[i] += tl::get_num_threads();  // 1 inside a parallel loop
  });
  CHECK(visits == std::vector<int>(1000, 1));
  tl::detail::cpu::parallel_for(1000, 1000, [&](std::int64_t begin, std::int64_t end) {
    tl::set_num_threads(4);  // a loop within a loop must still not take threads
    for (std::int64_t i = begin; i < end; ++i) visits[i] += tl::get_num_threads();
  });
  CHECK(visits == std::vector<int>(1000, 2));
  CHECK(tl::get_num_threads() == 3);
  const auto fail_last = [](std::int64_t /*begin*/, std::int64_t end) {
    if (end == 1000) throw tl::Error("last");
  };
  CHECK_REFUSED(Error, tl::detail::cpu::parallel_for(1000, 1000, fail_last), "last");
  CHECK_REFUSED(Error, tl::set_num_threads(0), "set_num_threads: 0 is not a number of threads");
  tl::set_num_threads(threads);
}

#endif

}  // namespace device_test
