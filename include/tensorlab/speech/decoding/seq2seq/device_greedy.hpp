// An attention decoder's greedy search on a GPU. Each token is one CUDA graph, whose choice is the next one's input.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/compare.hpp"
#include "tensorlab/ops/gather.hpp"
#include "tensorlab/speech/decoding/seq2seq/model.hpp"
#include "tensorlab/train/graphed.hpp"

namespace tensorlab::detail {

/// Appends tokens [rows, count], and gives the log probabilities [rows, classes] of the next. A window whose number of
/// queries is 0 does not read its audio.
template <class Device>
using NextTokenScores =
    std::function<Tensor<float, Device>(const Tensor<std::int64_t, Device>& tokens, const Lengths<Device>& queries)>;

template <class Device>
class GreedyTokens {
 public:
  GreedyTokens(NextTokenScores<Device> scores, std::int64_t rows, const std::vector<char>& is_allowed, std::int64_t end)
      : scores_(std::move(scores)),
        end_(end),
        tokens_(empty<std::int64_t, Device>({rows, 1})),
        queries_(empty<std::int32_t, Device>({rows})),
        recent_(zeros<float, Device>({EncodedWindows::greedy_steps_at_once, rows, 2})) {
    std::vector<float> mask;
    mask.reserve(is_allowed.size());
    for (const char allowed : is_allowed) mask.push_back(allowed != 0 ? 0 : -HUGE_VALF);
    mask_ = tensor<float, Device>(mask);
  }
  GreedyTokens(const GreedyTokens&) = delete;
  GreedyTokens& operator=(const GreedyTokens&) = delete;
  ~GreedyTokens() = default;

  /// See `EncodedWindows::greedy_steps`. It waits once.
  std::vector<ChosenToken> run(const std::vector<std::int64_t>& tokens, const Lengths<Device>& queries,
                               std::int64_t count) {
    upload(tokens_, tokens.data());
    queries_.copy_(queries);
    for (std::int64_t i = 0; i < count; ++i) replayed_();
    const std::vector<float> pairs = recent_.slice(0, recent_.size(0) - count).to_vector();
    std::vector<ChosenToken> chosen;
    for (std::size_t i = 0; i < pairs.size(); i += 2) chosen.push_back({std::llround(pairs[i]), pairs[i + 1]});
    return chosen;
  }

 private:
  void step() const {
    const Tensor<float, Device> allowed = scores_(tokens_, queries_) + mask_;
    tokens_.copy_(argmax(allowed, 1).unsqueeze(1));
    queries_.copy_(masked_fill(queries_, tokens_.squeeze(1) == end_, 0));
    // A float holds any token's number, so one copy brings both.
    const auto choice = cat(std::vector{cast<float>(tokens_), gather(allowed, 1, tokens_)}, 1);
    recent_.copy_(cat(std::vector{recent_.slice(0, 1), choice.unsqueeze(0)}, 0));
  }

  NextTokenScores<Device> scores_;
  std::int64_t end_;
  Tensor<std::int64_t, Device> tokens_;
  Lengths<Device> queries_;
  Tensor<float, Device> mask_, recent_;
  train::Graphed<Device, std::function<void()>> replayed_{[this] { step(); }, {}};
};

}  // namespace tensorlab::detail
