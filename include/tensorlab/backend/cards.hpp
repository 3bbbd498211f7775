// Which card each Cuda slot means, and whether the machine has one. None of this needs CUDA.
#pragma once

#include <unistd.h>

#include <array>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tensorlab/backend/cpu/host_memory.hpp"
#include "tensorlab/base/device.hpp"
#include "tensorlab/base/job.hpp"
#include "tensorlab/base/prebuilt.hpp"
#if !defined(TENSORLAB_PREBUILT)
#include <glob.h>
#endif

namespace tensorlab {
namespace detail {

struct SlotTable {
  struct Slot {
    std::optional<int> card;
    bool in_use = false;
  };
  std::mutex mutex;
  std::array<Slot, max_cuda_slots> slots;
};
TENSORLAB_SHARED inline SlotTable slot_table;

int card_of_slot(int slot);

/// Nothing unless `bind_cuda_slot` has chosen one.
std::optional<int> bound_card(int slot);

void mark_slot_in_use(int slot, int card);

/// Looks at the hardware, not the driver, so that it also finds a card whose driver is missing.
bool machine_has_nvidia_card(const std::string& root = "");

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED int card_of_slot(int slot) {
  const std::scoped_lock lock(slot_table.mutex);
  return slot_table.slots.at(slot).card.value_or(slot);
}

TENSORLAB_COMPILED std::optional<int> bound_card(int slot) {
  const std::scoped_lock lock(slot_table.mutex);
  return slot_table.slots.at(slot).card;
}

TENSORLAB_COMPILED void mark_slot_in_use(int slot, int card) {
  const std::scoped_lock lock(slot_table.mutex);
  slot_table.slots.at(slot) = {card, true};
}

TENSORLAB_COMPILED bool machine_has_nvidia_card(const std::string& root) {
  const auto matches = [&](const char* pattern) {
    glob_t found{};
    glob((root + pattern).c_str(), 0, nullptr, &found);
    std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    return paths;
  };
  // A container may be given any card's device and no PCI entries, and WSL2 has neither.
  if (!matches("/dev/nvidia[0-9]*").empty() || !matches("/usr/lib/wsl/lib/libcuda.so.1").empty()) return true;
  for (const std::string& device : matches("/sys/bus/pci/devices/*")) {
    if (cpu::read_system_file(device + "/vendor").starts_with("0x10de") &&
        cpu::read_system_file(device + "/class").starts_with("0x03"))
      return true;
  }
  return false;
}
#endif

}  // namespace detail

/// Makes `Cuda<slot>` mean `card`. Call it before the slot is first used.
inline void bind_cuda_slot(int slot, int card) {
  if (slot < 0 || slot >= max_cuda_slots || card < 0) {
    detail::fail<DeviceError>("bind_cuda_slot: there is no slot ", slot, " or no card ", card);
  }
  const std::scoped_lock lock(detail::slot_table.mutex);
  auto& entry = detail::slot_table.slots.at(slot);
  if (entry.in_use && entry.card != card) {
    detail::fail<DeviceError>("bind_cuda_slot: Cuda<", slot, "> is already in use on card ", entry.card.value_or(slot),
                              ", so it cannot move to card ", card);
  }
  entry.card = card;
}

}  // namespace tensorlab
