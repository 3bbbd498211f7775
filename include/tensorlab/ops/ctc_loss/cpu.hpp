// The CTC loss on Cpu: vectors run along the labels, and threads take whole utterances.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <utility>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/base/registry.hpp"
#include "tensorlab/ops/ctc_loss/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// What backward needs. Occupancies are summed for each class that an utterance uses, which is called a slot.
template <class T>
struct CtcSaved {
  std::int64_t most_slots;
  ctc::Normaliser<T>* normalisers;  // [batch, time]
  ctc::Outcome<T>* outcomes;        // [batch]
  std::int32_t* slot_counts;        // [batch]
  std::int32_t* slot_classes;       // [batch, most_slots]
  T* occupancies;                   // [batch, time, most_slots]

  CtcSaved(ctc::Arena& arena, const ctc::Geometry& geometry)
      : most_slots(geometry.for_backward ? std::min(geometry.labels.time, geometry.logits.channels) : 0),
        normalisers(arena.take<ctc::Normaliser<T>>(geometry.logits.rows())),
        outcomes(arena.take<ctc::Outcome<T>>(geometry.logits.batch)),
        slot_counts(arena.take<std::int32_t>(geometry.logits.batch)),
        slot_classes(arena.take<std::int32_t>(geometry.logits.batch * most_slots)),
        occupancies(arena.take<T>(geometry.logits.rows() * most_slots)) {}
};

template <class T>
ctc::Normaliser<T> ctc_normaliser(const T* logits, std::int64_t classes) {
  constexpr T lowest = -math::infinity<T>;
  // Two running maxima, since one would wait for itself.
  Vec<T> top(lowest);
  Vec<T> other(lowest);
  for_each_vector<T>(classes, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
    top = std::exchange(other, math::larger(load(logits + c, extent, lowest), top));
  });
  const T largest = fold_lanes<T>(math::larger(top, other), [](T a, T b) { return math::larger(a, b); });
  Vec<T> sum(0);
  for_each_vector<T>(classes, [&](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
    sum += math::exp(load(logits + c, extent, lowest) - Vec<T>(largest));
  });
  return {largest, std::log(sum_lanes<T>(sum))};
}

/// One thread's working memory, and the two recursions over one utterance at a time.
template <class T>
class CtcLattice {
 public:
  CtcLattice(ctc::Arena& arena, const ctc::Geometry& geometry)
      : geometry_(geometry),
        width_(round_up(geometry.labels.time + 1, widest)),
        classes_(arena.take<std::int32_t>(width_)),
        slots_(arena.take<std::int32_t>(width_)),
        slot_of_class_(arena.take<std::int32_t>(geometry.logits.channels)),
        differs_(arena.take<T>(width_)),
        label_logits_(arena.take<T>(width_)),
        states_(arena.take<T>(4 * row_size())),
        shares_(arena.take<T>(2 * width_ * (geometry.for_backward ? geometry.logits.time : 1))) {}

  /// `labels` are those of utterance b, checked.
  void solve(std::int64_t b, const T* logits, const std::int32_t* labels, const CtcSaved<T>& saved) {
    frames_ = geometry_.logits.length(b);
    count_ = geometry_.labels.length(b);
    for (std::int64_t i = 0; i < width_; ++i) {
      classes_[i] = i < count_ ? labels[i] : static_cast<std::int32_t>(geometry_.blank);
      differs_[i] = i > 0 && classes_[i] != classes_[i - 1] ? 1 : 0;
    }
    const std::int64_t first_row = b * geometry_.logits.time;
    const ctc::Normaliser<T>* normalisers = saved.normalisers + first_row;
    const bool saw_nan = std::any_of(normalisers, normalisers + frames_, [](auto n) { return std::isnan(n.log_sum); });
    T ends_in_blank = 0;
    const ctc::Wide<T> total = saw_nan || count_ > frames_ ? ctc::wide_zero<T>()
                                                           : forward(logits + first_row * geometry_.logits.channels,
                                                                     normalisers, ends_in_blank);
    saved.outcomes[b] = ctc::outcome_of(total, saw_nan, geometry_, b);
    if (!geometry_.for_backward || !saved.outcomes[b].has_gradient()) return;
    saved.slot_counts[b] = assign_slots(saved.slot_classes + b * saved.most_slots);
    trace_back(ends_in_blank, saved.occupancies + first_row * saved.most_slots, saved.most_slots);
  }

 private:
  using V = Vec<T>;
  /// The lanes of the widest vectors. The workspace may be sized by a file for other instructions than this one.
  static constexpr std::int64_t widest = 64 / sizeof(T);

  /// A row of states has a spare vector at each end, for the neighbours of the first and the last pair.
  [[nodiscard]] std::int64_t row_size() const { return width_ + 2 * widest; }
  [[nodiscard]] T* row(int index, T value) const {
    std::fill_n(states_ + index * row_size(), row_size(), value);
    return states_ + index * row_size() + widest;
  }

  /// The pairs, in whole vectors, that a path can reach by frame t and still finish from.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> band(std::int64_t t) const {
    return {std::max<std::int64_t>(count_ - frames_ + t, 0) / lanes<T> * lanes<T>,
            round_up(std::min(t, count_) + 1, lanes<T>)};
  }

  ctc::Wide<T> forward(const T* logits, const ctc::Normaliser<T>* normalisers, T& ends_in_blank) const {
    T* const blank_mantissas = row(0, 0);
    T* const blank_exponents = row(1, -math::infinity<T>);
    T* const label_mantissas = row(2, 0);
    T* const label_exponents = row(3, -math::infinity<T>);
    blank_mantissas[0] = 1;
    blank_exponents[0] = 0;
    // Vector stores may alias anything, so members would be read again after each.
    T* const label_logits = label_logits_;
    const T* const differs = differs_;
    for (std::int64_t t = 0; t < frames_; ++t, logits += geometry_.logits.channels) {
      const auto [first, end] = band(t);
      const ctc::Normaliser<T> normaliser = normalisers[t];
      const ctc::Wide<V> blank_probability = normaliser.probability(V(logits[geometry_.blank]));
      for (std::int64_t i = end - lanes<T>; i >= first; i -= lanes<T>) {
        unroll<lanes<T>>([&, this](auto lane)
                             TENSORLAB_INLINE_LAMBDA { label_logits[i + lane] = logits[classes_[i + lane]]; });
      }
      T* const shares = shares_ + (geometry_.for_backward ? 2 * width_ * t : 0);
      // Going down, each pair still finds its neighbour's value of the frame before.
      for (std::int64_t i = end - lanes<T>; i >= first; i -= lanes<T>) {
        ctc::Wide<V> blank{load(blank_mantissas + i), load(blank_exponents + i)};
        ctc::Wide<V> label{load(label_mantissas + i), load(label_exponents + i)};
        const ctc::Wide<V> before{load(label_mantissas + i - 1), load(label_exponents + i - 1)};
        const ctc::Shares<V> kept = ctc::advance(blank, label, before, load(differs + i) > V(0), blank_probability,
                                                 normaliser.probability(load(label_logits + i)));
        store(blank_mantissas + i, blank.mantissa);
        store(blank_exponents + i, blank.exponent);
        store(label_mantissas + i, label.mantissa);
        store(label_exponents + i, label.exponent);
        store(shares + 2 * i, kept.blank);
        store(shares + 2 * i + lanes<T>, kept.label);
      }
    }
    return ctc::add<T>({blank_mantissas[count_], blank_exponents[count_]},
                       {label_mantissas[count_ - 1], label_exponents[count_ - 1]}, ends_in_blank);
  }

  std::int32_t assign_slots(std::int32_t* slot_classes) const {
    std::int32_t used = 0;
    for (std::int64_t i = 0; i < count_; ++i) slot_of_class_[classes_[i]] = -1;
    for (std::int64_t i = 0; i < count_; ++i) {
      std::int32_t& slot = slot_of_class_[classes_[i]];
      if (slot < 0) slot_classes[slot = used++] = classes_[i];
      slots_[i] = slot;
    }
    return used;
  }

  void trace_back(T ends_in_blank, T* occupancies, std::int64_t most_slots) const {
    T* const blanks = row(0, 0);
    T* const labels = row(1, 0);
    T* const handed_back = row(2, 0);
    T* const occupied = row(3, 0);
    blanks[count_] = ends_in_blank;
    handed_back[count_] = 1 - ends_in_blank;
    for (std::int64_t t = frames_ - 1; t >= 0; --t) {
      const auto [first, end] = band(t);
      const T* const shares = shares_ + 2 * width_ * t;
      T* const sums = occupancies + t * most_slots;
      std::fill_n(sums, most_slots, T(0));
      for (std::int64_t i = first; i < end; i += lanes<T>) {
        V blank = load(blanks + i);
        V label = load(labels + i) + load(handed_back + i + 1);
        // Paths keep close together, so most of the band is empty.
        if (xsimd::any(label > V(0))) {
          store(occupied, label);
          const std::int64_t real = std::min(lanes<T>, count_ - i);
          for (std::int64_t lane = 0; lane < real; ++lane) sums[slots_[i + lane]] += occupied[lane];
        }
        const ctc::Shares<V> kept{load(shares + 2 * i), load(shares + 2 * i + lanes<T>)};
        store(handed_back + i, ctc::retreat(blank, label, load(differs_ + i) > V(0), kept));
        store(blanks + i, blank);
        store(labels + i, label);
      }
      handed_back[end] = 0;  // collected, and now outside the band
    }
  }

  ctc::Geometry geometry_;
  std::int64_t width_;
  std::int32_t* classes_;
  std::int32_t* slots_;
  std::int32_t* slot_of_class_;
  T* differs_;
  T* label_logits_;
  T* states_;
  T* shares_;  // [time, width / lanes, 2, lanes]
  std::int64_t frames_ = 0;
  std::int64_t count_ = 0;
};

/// The workspace: the checked labels, then a lattice for each thread.
template <class T>
struct CtcWorkspace {
  int parts;
  std::int64_t lattice_bytes;
  std::int32_t* labels;
  std::uint8_t* lattices;

  CtcWorkspace(ctc::Arena& arena, const ctc::Geometry& geometry)
      : parts(parts_for(geometry.logits.batch, 8 * geometry.logits.time * (geometry.labels.time + 16))),
        lattice_bytes(ctc::bytes_of<CtcLattice<T>>(geometry)),
        labels(arena.take<std::int32_t>(geometry.labels.rows())),
        lattices(arena.take<std::uint8_t>(parts * lattice_bytes)) {}
};

template <class T>
void ctc_forward(const op::CtcLoss::Arguments<T>& arguments, const CtcWorkspace<T>& workspace) {
  const ctc::Geometry& geometry = arguments.geometry;
  const Frames& frames = geometry.logits;
  const auto saved = ctc::laid_out<CtcSaved<T>>(arguments.saved, geometry);
  parallel_for(frames.rows(), 4 * frames.channels + 32, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    for (std::int64_t row = begin; row < end; ++row) {
      if (row % frames.time >= frames.length(row / frames.time)) continue;
      saved.normalisers[row] = ctc_normaliser(arguments.logits + row * frames.channels, frames.channels);
    }
  });

  // Utterances differ in cost, so each thread takes the next that is left. No result depends on who takes which.
  std::atomic<std::int64_t> next{0};
  parallel_parts(workspace.parts, workspace.parts, [&](int part, std::int64_t /*begin*/, std::int64_t /*end*/) {
    const FlushSubnormals flush;
    auto lattice = ctc::laid_out<CtcLattice<T>>(workspace.lattices + part * workspace.lattice_bytes, geometry);
    for (std::int64_t b = next++; b < frames.batch; b = next++) {
      lattice.solve(b, arguments.logits, workspace.labels + b * geometry.labels.time, saved);
    }
  });

  double sum = 0;
  *arguments.no_path_count = 0;
  for (std::int64_t b = 0; b < frames.batch; ++b) {
    const ctc::Outcome<T> outcome = saved.outcomes[b];
    if (geometry.reduction == Reduction::none) arguments.loss[b] = outcome.loss;
    sum += outcome.term();
    *arguments.no_path_count += outcome.has_no_path() ? 1 : 0;
  }
  if (geometry.reduction != Reduction::none) *arguments.loss = static_cast<T>(sum);
}

template <class T>
void ctc_backward(T* grad_logits, const T* grad_loss, const T* logits, const CtcSaved<T>& saved,
                  const ctc::Geometry& geometry) {
  const Frames& frames = geometry.logits;
  parallel_for(frames.rows(), 4 * frames.channels + 32, [&](std::int64_t begin, std::int64_t end) {
    const FlushSubnormals flush;
    for (std::int64_t row = begin; row < end; ++row) {
      const std::int64_t b = row / frames.time;
      const ctc::Outcome<T> outcome = saved.outcomes[b];
      const T upstream = grad_loss[geometry.reduction == Reduction::none ? b : 0];
      const bool counts = row - b * frames.time < frames.length(b) && upstream != 0;
      T* const out = grad_logits + row * frames.channels;
      if (!counts || !outcome.has_gradient()) {
        std::fill_n(out, frames.channels, counts ? outcome.weight : T(0));
        continue;
      }
      const T scale = outcome.weight * upstream;
      const T* const in = logits + row * frames.channels;
      const ctc::Normaliser<T> normaliser = saved.normalisers[row];
      for_each_vector<T>(frames.channels, [=](std::int64_t c, auto extent) TENSORLAB_INLINE_LAMBDA {
        store(out + c, math::exp(normaliser.log_probability(load(in + c, extent))) * Vec<T>(scale), extent);
      });
      T on_labels = 0;
      for (std::int32_t slot = 0; slot < saved.slot_counts[b]; ++slot) {
        const T occupancy = saved.occupancies[row * saved.most_slots + slot];
        out[saved.slot_classes[b * saved.most_slots + slot]] -= scale * occupancy;
        on_labels += occupancy;
      }
      out[geometry.blank] -= scale * (1 - on_labels);
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::CtcLoss, backend::Cpu> {
  template <class T>
  static op::CtcLoss::Bytes bytes(const op::CtcLoss::Geometry& geometry) {
    using namespace detail;
    return {ctc::bytes_of<cpu::CtcSaved<T>>(geometry), ctc::bytes_of<cpu::CtcWorkspace<T>>(geometry)};
  }

  template <class T, class Label>
  static void run(CpuContext& context, const op::CtcLoss::Arguments<T>& arguments, const Label* labels) {
    using namespace detail;
    const ctc::Geometry& geometry = arguments.geometry;
    const auto workspace = ctc::laid_out<cpu::CtcWorkspace<T>>(arguments.workspace, geometry);
    const ctc::LabelCheck check{geometry.logits.channels, geometry.blank, context.fault()};
    for (std::int64_t b = 0; b < geometry.labels.batch; ++b) {
      const std::int64_t first = b * geometry.labels.time;
      for (std::int64_t i = 0; i < geometry.labels.length(b); ++i) {
        workspace.labels[first + i] = check(labels[first + i], b, i);
      }
    }
    cpu::ctc_forward(arguments, workspace);
  }
};

template <>
struct Kernel<op::CtcLossBackward, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* grad_logits, const T* grad_loss, const T* logits, std::uint8_t* saved,
                  const op::CtcLoss::Geometry& geometry) {
    using namespace detail;
    cpu::ctc_backward(grad_logits, grad_loss, logits, ctc::laid_out<cpu::CtcSaved<T>>(saved, geometry), geometry);
  }
};

}  // namespace tensorlab
