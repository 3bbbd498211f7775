#pragma once

#include <exception>
#include <iostream>
#include <string>
#include <tensorlab/tensorlab.hpp>
#include <type_traits>

namespace test {

/// The exit status of `body` on the named device: 1 after an exception, and 77 for cuda on a machine without a GPU.
template <class Body>
int run_on(const std::string& device, const Body& body) try {
  const auto is_cpu = []<class Device>(Device) { return std::is_same_v<Device, tensorlab::Cpu>; };
  if (device == "cuda" && tensorlab::with_device("auto", is_cpu)) {
    std::cout << "skipped: this machine has no GPU\n";
    return 77;
  }
  return tensorlab::with_device(device, body);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

}  // namespace test
