// The tensor cores' mma.sync, and ldmatrix, which loads its operands.
//
// A fragment is an 8x8 matrix of 16-bit values. Lane l holds columns 2 (l % 4) and 2 (l % 4) + 1 of row l / 4.
#include "ptx/access.hpp"
#include "ptx/lanewise.hpp"
#include "ptx/minifloat.hpp"

namespace cudasim::ptx {
namespace {

constexpr int fragment_size = 8;

void require_whole_warp(const Warp& w, const Inst& i, Mask m) {
  if (m != all_lanes) w.fault(i, std::countr_zero(m), "the instruction needs all 32 lanes of the warp");
}

// Lanes may only meet at the very same instruction, so each has a `mode` of its own.
void emit_aligned(Decoder& d, Inst inst) {
  if (!d.take(".sync") || !d.take(".aligned")) unsupported();
  inst.flow = Flow::collective;
  inst.mode = d.builder.program.memory_sites++;
  inst.in[3] = d.constant(all_lanes, b32);
  d.emit(nullptr) = inst;
}

// Lanes 8 k to 8 k + 7 name the rows of fragment k.
template <int fragments, bool transposed>
void load_fragments(Warp& w, const Inst& i, Mask m) {
  require_whole_warp(w, i, m);
  Pointers rows;
  translate(w, i, all_lanes >> (warp_size - fragment_size * fragments), 2 * fragment_size, false, rows);
  for (int k = 0; k < fragments; ++k) {
    u16 values[fragment_size][fragment_size];
    for (int row = 0; row < fragment_size; ++row)
      std::memcpy(values[row], rows.lane[k * fragment_size + row], sizeof values[row]);
    const auto at = [&](int row, int column) -> u32 { return transposed ? values[column][row] : values[row][column]; };
    u32* const out = w.values<u32>(i.out[k]);
    for (int lane = 0; lane < warp_size; ++lane)
      out[lane] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16;
  }
}

void decode_ldmatrix(Decoder& d) {
  static constexpr Handler handlers[3][2] = {{load_fragments<1, false>, load_fragments<1, true>},
                                             {load_fragments<2, false>, load_fragments<2, true>},
                                             {load_fragments<4, false>, load_fragments<4, true>}};
  const int count = d.take_any({".x1", ".x2", ".x4"});
  const std::vector<Operand> results = d.items(0);
  if (count < 0 || results.size() != 1u << count || !d.take(".m8n8") || !d.take(".b16")) unsupported();
  const Space space = take_space(d);
  if (space != Space::shared && space != Space::generic) unsupported();
  Inst inst = decode_address(d, d.operand(1), space);
  inst.run = handlers[count][d.take(".trans")];
  for (std::size_t k = 0; k < results.size(); ++k) inst.out[k] = d.out(results[k], b32);
  emit_aligned(d, inst);
}

using Fragment = float[fragment_size][fragment_size];

void unpack(Fragment& to, const u32* pairs, Type type) {
  float* const flat = &to[0][0];
  if (type.kind == Type::half) {
    for (int n = 0; n < 2 * warp_size; ++n) flat[n] = from_half(pairs[n / 2] >> n % 2 * 16 & 0xFFFF);
  } else {
    for (int n = 0; n < 2 * warp_size; ++n) flat[n] = from_bfloat(pairs[n / 2] >> n % 2 * 16 & 0xFFFF);
  }
}

// D [16, 8] = A [16, 8 halves] B [8 halves, 8] + C. The table `target` has the registers of A, B and C. A's fragments
// go down before they go across, and B's are stored by columns. `type` is that of A and B, `other_type` that of C and
// D.
template <int halves>
void multiply_fragments(Warp& w, const Inst& i, Mask m) {
  require_whole_warp(w, i, m);
  const Slot* const a = w.block->program.tables[i.target].data();
  const Slot *const b = a + 2 * halves, *const c = b + halves;
  const bool in_float = i.other_type == f32;
  alignas(64) Fragment sums[2], left, stored, right;
  for (int band = 0; band < 2; ++band) {
    if (!in_float) unpack(sums[band], w.values<u32>(c[band]), i.other_type);
    for (int n = 0; in_float && n < 2 * warp_size; ++n)
      sums[band][n / 8][n % 8] = w.values<float>(c[2 * band + n % 2])[n / 2];
  }
  for (int half = 0; half < halves; ++half) {
    unpack(stored, w.values<u32>(b[half]), i.type);
    for (int n = 0; n < 2 * warp_size; ++n) right[n / 8][n % 8] = stored[n % 8][n / 8];
    for (int band = 0; band < 2; ++band) {
      unpack(left, w.values<u32>(a[2 * half + band]), i.type);
      for (int row = 0; row < fragment_size; ++row)
        for (int k = 0; k < fragment_size; ++k)
          for (int column = 0; column < fragment_size; ++column)
            sums[band][row][column] += left[row][k] * right[k][column];
    }
  }
  for (int band = 0; band < 2; ++band) {
    const float* const flat = &sums[band][0][0];
    for (int lane = 0; lane < warp_size; ++lane) {
      if (in_float) {
        w.values<float>(i.out[2 * band])[lane] = flat[2 * lane];
        w.values<float>(i.out[2 * band + 1])[lane] = flat[2 * lane + 1];
      } else {
        w.values<u32>(i.out[band])[lane] = nearest_half(flat[2 * lane]) | nearest_half(flat[2 * lane + 1]) << 16;
      }
    }
  }
}

void decode_mma(Decoder& d) {
  const std::size_t halves = 1 + d.take_any({".m16n8k8", ".m16n8k16"});
  if (halves == 0 || !d.take(".row") || !d.take(".col")) unsupported("this shape");
  Inst inst;
  inst.run = halves == 1 ? multiply_fragments<1> : multiply_fragments<2>;
  inst.other_type = d.take_type();
  inst.type = d.take_type();
  constexpr Type f16{Type::half, 2};
  const bool is_known = inst.type.is_small_float() && inst.type.bytes == 2 &&
                        (inst.other_type == f32 || (inst.other_type == f16 && inst.type == f16));
  if (!is_known || d.take_type() != inst.type || d.take_type() != inst.other_type) unsupported("these types");

  d.expect_operands(4);
  const std::size_t sums = inst.other_type.bytes;
  const Type sum_type = inst.other_type == f32 ? f32 : b32;
  const std::size_t sizes[] = {sums, 2 * halves, halves, sums};
  std::vector<Slot> sources;
  for (std::size_t operand = 0; operand < 4; ++operand) {
    const std::vector<Operand> items = d.items(operand);
    if (items.size() != sizes[operand]) unsupported("this number of registers");
    for (std::size_t k = 0; k < items.size(); ++k) {
      if (operand == 0)
        inst.out[k] = d.out(items[k], sum_type);
      else
        sources.push_back(d.in(items[k], operand == 3 ? sum_type : b32));
    }
  }
  inst.target = d.builder.program.tables.size();
  d.builder.program.tables.push_back(std::move(sources));
  emit_aligned(d, inst);
}

}  // namespace

bool decode_tensor(Decoder& d) {
  if (d.is("mma"))
    decode_mma(d);
  else if (d.is("ldmatrix"))
    decode_ldmatrix(d);
  else
    return false;
  return true;
}

}  // namespace cudasim::ptx
