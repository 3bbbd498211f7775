// The fused transducer loss on Cpu. Each thread takes tiles of real nodes through the joint network while they are in
// its cache, with weights that are packed once. Backward also leaves out the nodes that next to no path visits.
#pragma once

#include <algorithm>
#include <array>
#include <limits>

#include "tensorlab/backend/cpu/packed_matrix.hpp"
#include "tensorlab/ops/rnnt_loss/cpu.hpp"
#include "tensorlab/ops/rnnt_loss/joint_op.hpp"

namespace tensorlab {
namespace detail::cpu {
inline namespace TENSORLAB_ISA {

/// Shares the frames among the threads by their numbers of wanted nodes, for which `wanted_in(frame)(u)` holds.
class FrameShares {
 public:
  template <class Wanted>
  FrameShares(const rnnt::Geometry& geometry, std::int64_t node_cost, const Wanted& wanted_in)
      : frames_(geometry.frames()), before_(scratch<std::int64_t>(frames_ + 1)) {
    std::int64_t total = before_.data()[0] = 0;
    for (std::int64_t frame = 0; frame < frames_; ++frame) {
      const auto is_wanted = wanted_in(frame);
      for (std::int64_t u = 0, count = geometry.nodes_of(frame); u < count; ++u) total += is_wanted(u) ? 1 : 0;
      before_.data()[frame + 1] = total;
    }
    parts_ = parts_for(total, node_cost);
  }

  [[nodiscard]] int parts() const { return parts_; }
  /// A part ends where the next one begins.
  [[nodiscard]] std::int64_t first_frame(int part) const {
    const std::int64_t* const before = before_.data();
    return std::lower_bound(before, before + frames_, before[frames_] * part / parts_) - before;
  }

 private:
  std::int64_t frames_;
  Scratch<std::int64_t> before_;
  int parts_ = 1;
};

/// One thread's tile of nodes, with their hidden vectors and logits.
template <class T>
class JointTile {
 public:
  static constexpr std::int64_t most_nodes = 128;
  struct Place {
    std::int64_t frame, u;
  };

  /// Whole vectors, since the last one is read whole, and an odd number of them, which spreads rows over the cache.
  static std::int64_t stride_for(std::int64_t count) { return (ceil_div(count, lanes<T>) | 1) * lanes<T>; }

  JointTile(const rnnt::Geometry& geometry, const rnnt::Joint<T>& joint, const PackedMatrix<T>& weight)
      : geometry_(geometry), joint_(joint), weight_(weight) {
    std::fill_n(logits(0), most_nodes * logit_stride(), T(0));
  }

  [[nodiscard]] std::int64_t hidden_stride() const { return stride_for(joint_.features + 1); }
  [[nodiscard]] std::int64_t logit_stride() const { return stride_for(geometry_.logits.channels); }
  [[nodiscard]] T* hidden(std::int64_t i) const { return hidden_.data() + i * hidden_stride(); }
  [[nodiscard]] T* logits(std::int64_t i) const { return logits_.data() + i * logit_stride(); }
  [[nodiscard]] Place place(std::int64_t i) const { return places_[i]; }

  /// Fills the tile with the wanted nodes of those frames, again and again, and calls `use(count)` each time.
  template <class Wanted, class Use>
  void run(std::int64_t first_frame, std::int64_t end_frame, const Wanted& wanted_in, const Use& use) {
    std::int64_t count = 0;
    const auto flush = [&, this] {
      compute(count);
      use(std::exchange(count, 0));
    };
    for (std::int64_t frame = first_frame; frame < end_frame; ++frame) {
      const auto is_wanted = wanted_in(frame);
      for (std::int64_t u = 0, nodes = geometry_.nodes_of(frame); u < nodes; ++u) {
        if (is_wanted(u)) places_[count++] = {frame, u};
        if (count == most_nodes) flush();
      }
    }
    if (count > 0) flush();
  }

 private:
  void compute(std::int64_t count) const {
    const std::int64_t features = joint_.features;
    const JointActivation activation = joint_.activation;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto [frame, u] = places_[i];
      const T* const encoder = joint_.encoder + frame * features;
      const T* const predictor =
          joint_.predictor + (frame / geometry_.logits.time * geometry_.logits.width + u) * features;
      T* const out = hidden(i);
      for_each_vector<T>(features, [=](std::int64_t j, auto extent) TENSORLAB_INLINE_LAMBDA {
        store(out + j, rnnt::activate(activation, load(encoder + j, extent) + load(predictor + j, extent)), extent);
      });
      out[features] = 1;
    }
    weight_.multiply(logits(0), logit_stride(), {hidden(0), hidden_stride()}, count, 0, geometry_.logits.channels);
  }

  const rnnt::Geometry& geometry_;
  const rnnt::Joint<T>& joint_;
  const PackedMatrix<T>& weight_;
  std::array<Place, most_nodes> places_{};
  Scratch<T> hidden_ = scratch<T>(most_nodes * hidden_stride());
  Scratch<T> logits_ = scratch<T>(most_nodes * logit_stride());
};

/// [features + 1, classes]
template <class T>
PackedMatrix<T> transposed_weight(const rnnt::Joint<T>& joint, std::int64_t classes) {
  PackedMatrix<T> matrix(joint.features + 1, classes);
  matrix.write_in_parallel({joint.weight, 1, joint.features}, joint.features, classes);
  for (std::int64_t c = 0; c < round_up(classes, panel_width<T>); ++c)
    *matrix.at(joint.features, c) = c < classes ? joint.weight_at(c, joint.features) : T(0);
  return matrix;
}

inline std::int64_t joint_node_cost(std::int64_t features, std::int64_t classes) {
  return features * classes / 16 + features + classes + 32;
}

/// Checks the labels, and starts every node.
template <class T>
void rnnt_start(Context& context, const rnnt::JointForward<T>& pass) {
  rnnt_check_labels(context, pass.lattice, pass.labels);
  const rnnt::Geometry& geometry = pass.lattice.geometry;
  const PackedMatrix<T> weight = transposed_weight(pass.joint, geometry.logits.channels);
  const auto all = [](std::int64_t /*frame*/) { return [](std::int64_t /*u*/) { return true; }; };
  const FrameShares shares(geometry, joint_node_cost(pass.joint.features, geometry.logits.channels), all);
  parallel_parts(shares.parts(), shares.parts(), [&](int part, std::int64_t /*begin*/, std::int64_t /*end*/) {
    const FlushSubnormals flush;
    JointTile<T> tile(geometry, pass.joint, weight);
    tile.run(shares.first_frame(part), shares.first_frame(part + 1), all, [&](std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) {
        rnnt_summarise(pass.lattice, tile.place(i).frame, tile.place(i).u, tile.logits(i));
      }
    });
  });
}

/// A thread sums the weight's gradient apart, and the predictor's for its first utterance, which others may share.
template <class T>
class JointGradients {
 public:
  explicit JointGradients(const rnnt::JointBackward<T>& pass)
      : pass_(pass),
        sizes_(pass.lattice.geometry.logits),
        features_(pass.joint.features),
        weight_size_(pass.grad_weight != nullptr ? (features_ + 1) * JointTile<T>::stride_for(sizes_.channels) : 0),
        sums_size_(weight_size_ + round_up(sizes_.width * features_, lanes<T>)),
        forward_weight_(transposed_weight(pass.joint, sizes_.channels)),
        backward_weight_({pass.joint.weight, features_, 1}, sizes_.channels, features_) {}

  void run() const {
    const auto matters = [this](std::int64_t frame) {
      return [nodes = pass_.lattice.nodes + frame * sizes_.width,
              least = least_occupancy(frame / sizes_.time)](std::int64_t u) { return nodes[u].occupancy() >= least; };
    };
    const FrameShares shares(pass_.lattice.geometry, 3 * joint_node_cost(features_, sizes_.channels), matters);
    const int parts = shares.parts();
    const Scratch<T> sums = scratch<T>(parts * sums_size_);
    parallel_parts(parts, parts, [&, this](int part, std::int64_t /*begin*/, std::int64_t /*end*/) {
      const FlushSubnormals flush;
      T* const own = sums.data() + part * sums_size_;
      std::fill_n(own, sums_size_, T(0));
      JointTile<T> tile(pass_.lattice.geometry, pass_.joint, forward_weight_);
      const Scratch<T> grad_hidden = scratch<T>(tile.most_nodes * tile.hidden_stride());
      const std::int64_t first = shares.first_frame(part);
      tile.run(first, shares.first_frame(part + 1), matters,
               [&, this](std::int64_t count) { add_tile(tile, count, grad_hidden.data(), own, first / sizes_.time); });
    });

    for (int part = 0; part < parts && shares.first_frame(part) < pass_.lattice.geometry.frames(); ++part) {
      const std::int64_t size = sizes_.width * features_;
      T* const out = pass_.grad_predictor + shares.first_frame(part) / sizes_.time * size;
      const T* const own = sums.data() + part * sums_size_ + weight_size_;
      for (std::int64_t i = 0; i < size; ++i) out[i] += own[i];
    }
    if (pass_.grad_weight != nullptr) write_grad_weight(sums.data(), parts);
  }

 private:
  /// The occupancies of each frame sum to at least 1, and so do those of each label. So all that is left out of either
  /// is less than the rounding error of that sum. A frame that durations skip is measured by one that they do not.
  [[nodiscard]] T least_occupancy(std::int64_t b) const {
    const T scale = pass_.lattice.scale(b, pass_.grad_loss);
    if (scale == 0) return math::infinity<T>;
    const auto terms = static_cast<T>(sizes_.length(b) + pass_.lattice.geometry.labels.length(b));
    return math::is_finite(scale) ? std::numeric_limits<T>::epsilon() / (2 * terms) : 0;
  }

  void add_tile(const JointTile<T>& tile, std::int64_t count, T* grad_hidden, T* own, std::int64_t first_b) const {
    for (std::int64_t i = 0; i < count; ++i) {
      const auto [frame, u] = tile.place(i);
      const T scale = pass_.lattice.scale(frame / sizes_.time, pass_.grad_loss);
      rnnt_gradient(pass_.lattice, frame, u, scale, tile.logits(i), tile.logits(i));
    }
    if (pass_.grad_weight != nullptr) {
      multiply_block(StridedLeft<T>{tile.hidden(0), 1, tile.hidden_stride()},
                     Panels<T>::row_major(tile.logits(0), tile.logit_stride()), {own, tile.logit_stride(), true},
                     features_ + 1, sizes_.channels, count);
    }
    backward_weight_.multiply(grad_hidden, tile.hidden_stride(), {tile.logits(0), tile.logit_stride()}, count, 0,
                              features_);

    const JointActivation activation = pass_.joint.activation;
    for (std::int64_t i = 0; i < count; ++i, grad_hidden += tile.hidden_stride()) {
      const auto [frame, u] = tile.place(i);
      const std::int64_t b = frame / sizes_.time;
      const T* const hidden = tile.hidden(i);
      T* const encoder = pass_.grad_encoder + frame * features_;
      T* const predictor =
          (b == first_b ? own + weight_size_ : pass_.grad_predictor + b * sizes_.width * features_) + u * features_;
      for_each_vector<T>(features_, [=](std::int64_t j, auto extent) TENSORLAB_INLINE_LAMBDA {
        const Vec<T> grad =
            rnnt::activation_gradient(activation, load(grad_hidden + j, extent), load(hidden + j, extent));
        store(encoder + j, load(encoder + j, extent) + grad, extent);
        store(predictor + j, load(predictor + j, extent) + grad, extent);
      });
    }
  }

  void write_grad_weight(const T* sums, int parts) const {
    const std::int64_t stride = JointTile<T>::stride_for(sizes_.channels);
    parallel_for(sizes_.channels, parts * (features_ + 1), [&, this](std::int64_t begin, std::int64_t end) {
      for (std::int64_t c = begin; c < end; ++c) {
        for (std::int64_t j = 0; j <= features_; ++j) {
          T sum = 0;
          for (int part = 0; part < parts; ++part) sum += sums[part * sums_size_ + j * stride + c];
          pass_.set_grad_weight(c, j, sum);
        }
      }
    });
  }

  const rnnt::JointBackward<T>& pass_;
  const Frames& sizes_;
  std::int64_t features_;
  std::int64_t weight_size_;  // a thread's sums are [features + 1, classes], and then [labels + 1, features]
  std::int64_t sums_size_;
  PackedMatrix<T> forward_weight_;
  PackedMatrix<T> backward_weight_;
};

}  // namespace TENSORLAB_ISA
}  // namespace detail::cpu

template <>
struct Kernel<op::RnntJointLoss, backend::Cpu> {
  template <class T>
  static void run(CpuContext& context, const detail::rnnt::JointForward<T>& pass) {
    detail::cpu::rnnt_start(context, pass);
    detail::cpu::rnnt_solve(context, pass.lattice, pass.loss);
  }

  template <class T>
  static void run(CpuContext& /*context*/, const detail::rnnt::JointBackward<T>& pass) {
    detail::cpu::JointGradients<T>(pass).run();
  }
};

}  // namespace tensorlab
