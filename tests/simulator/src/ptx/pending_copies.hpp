// The cp.async copies that a warp has started, but not yet waited for.
#pragma once

#include <cstddef>
#include <vector>

#include "ptx/program.hpp"

namespace cudasim::ptx {

// Each lane has groups of its own. A destination holds poison until its lane waits.
class PendingCopies {
 public:
  void clear() { *this = {}; }

  // The two halves of one cp.async. The address is that of the Inst, and `mode` is the size. in[1] says how many of
  // the bytes are read; the rest are zeros.
  void read_source(Warp& w, const Inst& i, Mask m);
  void claim_destination(Warp& w, const Inst& i, Mask m);

  void commit(Mask m);
  // Completes all but the newest `left` groups. With -1, it also completes the copies that are in no group yet.
  void wait(Warp& w, const Inst& i, Mask m, int left);

 private:
  struct Copy {
    Mask lanes;
    u32 size;
    int group[warp_size];
    u64 address[warp_size];
    std::byte data[warp_size][16];
  };

  std::vector<Copy> copies_;
  int committed_[warp_size] = {};
};

}  // namespace cudasim::ptx
