#include "ptx/pending_copies.hpp"

#include <algorithm>
#include <cstring>

#include "ptx/access.hpp"
#include "ptx/races.hpp"
#include "runtime/memory.hpp"

namespace cudasim::ptx {

void PendingCopies::read_source(Warp& w, const Inst& i, Mask m) {
  Copy& copy = copies_.emplace_back(Copy{m, i.mode, {}, {}, {}});
  const u32* const bytes = w.values<u32>(i.in[1]);
  Mask whole = 0;
  for (int lane : Lanes(m)) {
    copy.group[lane] = committed_[lane];
    whole |= Mask{bytes[lane] == copy.size} << lane;
    if (bytes[lane] == copy.size || bytes[lane] == 0) continue;
    const u64 from = w.values<u64>(i.in[0])[lane] + i.offset;
    if (bytes[lane] > copy.size || from % copy.size) w.fault(i, lane, "misaligned address or invalid size of a copy");
    std::memcpy(copy.data[lane], locate(w, i, lane, from, bytes[lane]), bytes[lane]);
  }
  if (!whole) return;
  Pointers from;
  translate(w, i, whole, copy.size, false, from);
  for (int lane : Lanes(whole)) std::memcpy(copy.data[lane], from.lane[lane], copy.size);
}

void PendingCopies::claim_destination(Warp& w, const Inst& i, Mask m) {
  Copy& copy = copies_.back();
  Pointers to;
  translate(w, i, m, copy.size, true, to);
  if (to.racing) report_racing_write(w, i, std::countr_zero(to.racing));
  for (int lane : Lanes(m)) {
    copy.address[lane] = to.lane[lane] - w.block->shared;
    std::memset(to.lane[lane], poison_byte, copy.size);
  }
}

void PendingCopies::commit(Mask m) {
  for (int lane : Lanes(m)) ++committed_[lane];
}

void PendingCopies::wait(Warp& w, const Inst& i, Mask m, int left) {
  for (Copy& copy : copies_) {
    Mask done = 0;
    for (int lane : Lanes(copy.lanes & m)) done |= Mask{copy.group[lane] < committed_[lane] - left} << lane;
    if (!done) continue;
    // The write counts as made now, so that other warps need a barrier after the wait.
    if (const Mask racing = w.block->races ? w.block->races->record(w, i, copy.address, done, copy.size, true) : 0)
      report_racing_write(w, i, std::countr_zero(racing));
    for (int lane : Lanes(done)) std::memcpy(w.block->shared + copy.address[lane], copy.data[lane], copy.size);
    copy.lanes &= ~done;
    w.block->wrote = true;
  }
  std::erase_if(copies_, [](const Copy& copy) { return !copy.lanes; });
}

}  // namespace cudasim::ptx
