// Resampling on Cpu. A thread lists the terms of its positions once, and reuses the list while the length is the same.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/backend/cpu/runtime.hpp"
#include "tensorlab/backend/cpu/simd.hpp"
#include "tensorlab/ops/resample/op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

template <class T>
struct Term {
  std::int64_t offset;
  T weight;
};

template <class T>
class TermTable {
 public:
  /// Lists the written positions from `first` to `last`. The positions that they read are `step` apart.
  void cover(const ResampleGeometry& geometry, std::int64_t length, std::int64_t first, std::int64_t last,
             std::int64_t step) {
    if (std::exchange(covered_, {length, first, last}) == std::array{length, first, last}) return;
    terms_.clear();
    starts_.assign(1, 0);
    for (std::int64_t at = first; at < last; ++at) {
      geometry.for_each_term(at, length, [&, this](std::int64_t k, double weight) {
        terms_.push_back({k * step, static_cast<T>(weight)});
      });
      most_terms_ = std::max(most_terms_, std::ssize(terms_) - starts_.back());
      starts_.push_back(std::ssize(terms_));
    }
  }

  [[nodiscard]] std::int64_t size() const { return std::ssize(starts_) - 1; }
  [[nodiscard]] std::int64_t most_terms() const { return most_terms_; }
  /// The terms of position `first + i`.
  std::span<const Term<T>> operator[](std::int64_t i) const {
    return {terms_.data() + starts_[i], terms_.data() + starts_[i + 1]};
  }

 private:
  std::array<std::int64_t, 3> covered_{-1};
  std::vector<Term<T>> terms_;
  std::vector<std::int64_t> starts_;
  std::int64_t most_terms_ = 1;
};

/// out[i] is the weighted sum of in[term.offset + i], for i below `count`.
template <class T>
TENSORLAB_INLINE void sum_terms(T* out, const T* in, std::span<const Term<T>> terms, std::int64_t count) {
  if (count == 1) {
    T total = 0;
    for (const auto& term : terms) total += term.weight * in[term.offset];
    *out = total;
    return;
  }
  std::int64_t first = 0;
  for (constexpr int block = 4; first + block * lanes<T> <= count; first += block * lanes<T>) {
    std::array<Vec<T>, block> totals;
    totals.fill(Vec<T>(0));
    for (const auto& term : terms) {
      const T* const from = in + term.offset + first;
      unroll<block>([&](auto v)
                        TENSORLAB_INLINE_LAMBDA { totals[v] += Vec<T>(term.weight) * load(from + v * lanes<T>); });
    }
    unroll<block>([&](auto v) TENSORLAB_INLINE_LAMBDA { store(out + first + v * lanes<T>, totals[v]); });
  }
  for_each_vector<T>(count - first, [=](std::int64_t i, auto extent) TENSORLAB_INLINE_LAMBDA {
    Vec<T> total(0);
    for (const auto& term : terms) total += Vec<T>(term.weight) * load(in + term.offset + first + i, extent);
    store(out + first + i, total, extent);
  });
}

/// Writes the positions that `table` covers, each of `inner` elements, from `out` on.
template <class T>
[[gnu::noinline]] void resample_line(T* out, const T* in, const TermTable<T>& table, std::int64_t inner) {
  for (std::int64_t i = 0, count = table.size(); i < count; ++i) sum_terms(out + i * inner, in, table[i], inner);
}

/// Resamples both axes of a plane a row at a time, so that what lies between the two steps stays in cache.
template <class T>
class PlaneResampler {
 public:
  explicit PlaneResampler(const ResamplePass& pass)
      : across_(pass.across()),
        across_first_(pass.grows() && across_.inner < lanes<T>),
        read_(across_.read() * across_.inner),
        written_(across_.written() * across_.inner) {
    columns_.cover(across_, across_.size, 0, across_.written(), across_.inner);
  }

  /// The offsets of `rows` are numbers of rows.
  void run(T* out, const T* in, const TermTable<T>& rows) {
    const std::int64_t slots = across_first_ ? rows.most_terms() : 1;
    const auto between = scratch<T>(slots * (across_first_ ? written_ : read_));
    std::int64_t done =
        0;  // the rows before this one have been resampled across, and the last of them are in the slots
    for (std::int64_t i = 0; i < rows.size(); ++i, out += written_) {
      terms_.assign(rows[i].begin(), rows[i].end());
      if (across_first_) {
        for (Term<T>& term : terms_) {
          const std::int64_t row = std::exchange(term.offset, term.offset % slots * written_);
          if (row < done) continue;
          resample_line(between.data() + term.offset, in + row * read_, columns_, across_.inner);
          done = row + 1;
        }
        sum_terms<T>(out, between.data(), terms_, written_);
      } else {
        for (Term<T>& term : terms_) term.offset *= read_;
        sum_terms<T>(between.data(), in, terms_, read_);
        resample_line(out, between.data(), columns_, across_.inner);
      }
    }
  }

 private:
  ResampleGeometry across_;
  bool across_first_;            ///< Pixels that fill no vector are slow, so fewer rows of them are taken across.
  std::int64_t read_, written_;  ///< The elements of a row.
  TermTable<T> columns_;
  std::vector<Term<T>> terms_;
};

template <class T>
void resample(T* out, const T* in, const ResamplePass& pass) {
  const bool planar = pass.is_planar();
  const std::int64_t read_row = planar ? pass.across().read() * pass.next.inner : pass.inner;
  const std::int64_t written_row = planar ? pass.across().written() * pass.next.inner : pass.inner;
  const std::int64_t written = pass.written();
  const std::int64_t cost = written_row + read_row * (1 + pass.read() / written);
  parallel_for(pass.outer * written, cost, [&](std::int64_t begin, std::int64_t end) {
    TermTable<T> table;
    std::optional<PlaneResampler<T>> plane;
    if (planar) plane.emplace(pass);
    for (std::int64_t o = begin / written; o * written < end; ++o) {
      const std::int64_t first = std::max<std::int64_t>(begin - o * written, 0);
      table.cover(pass, pass.length(o), first, std::min(end - o * written, written), planar ? 1 : pass.inner);
      T* const to = out + (o * written + first) * written_row;
      const T* const from = in + o * pass.read() * read_row;
      if (plane) {
        plane->run(to, from, table);
      } else {
        resample_line(to, from, table, pass.inner);
      }
    }
  });
}

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::Resample, backend::Cpu> {
  template <class T>
  static void run(CpuContext& /*context*/, T* out, const T* in, const detail::ResamplePass& pass) {
    detail::cpu::resample(out, in, pass);
  }
};

}  // namespace tensorlab
