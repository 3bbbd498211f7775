// Whisper's decoder for the searches, with its key/value cache.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tensorlab/ops/cat.hpp"
#include "tensorlab/ops/cross_entropy.hpp"
#include "tensorlab/ops/matmul.hpp"
#include "tensorlab/speech/decoding/seq2seq/device_greedy.hpp"
#include "tensorlab/speech/models/whisper/audio_cache.hpp"
#include "tensorlab/speech/recognition/memory.hpp"

namespace tensorlab::detail::whisper {

/// Gives the encoder's result [1, frames, features] for a window's samples.
template <class T, class Device>
using Encode = std::function<Tensor<T, Device>(std::span<const float>)>;

template <class T, class Device>
class Windows final : public EncodedWindows {
 public:
  /// `alignment_heads` has a layer and a head for each.
  Windows(const speech::WhisperDecoder<T, Device>& decoder, const std::vector<std::int64_t>& alignment_heads,
          const Encode<T, Device>& encode, std::span<const std::span<const float>> windows)
      : decoder_(decoder),
        alignment_heads_(alignment_heads),
        audio_(decoder.layers.size()),
        windows_(std::ssize(windows)) {
    const NoGrad no_grad;
    // One window fills any device, and its activations then do not grow with the batch.
    for (std::int64_t w = 0; w < windows_; ++w) {
      const Value encoded = encode(windows[w]);
      for (std::size_t i = 0; i < audio_.size(); ++i)
        audio_[i].store(decoder.layers[i].cross_attention(), encoded, w, windows_);
    }
  }

  void start(std::int64_t beams, std::int64_t capacity) override {
    // Most texts are far shorter than they may be. A graph needs memory that never moves.
    cache_ = empty_cache_for(windows_ * beams, has_graphs<Device> ? capacity : std::min(capacity, first_capacity));
    capacity_ = capacity;
    length_ = 0;
    replayed_.clear();
    greedy_.reset();
  }

  [[nodiscard]] Tensor<float> step(const Tensor<std::int64_t>& tokens, const std::vector<bool>& active) override {
    const NoGrad no_grad;
    if constexpr (!has_graphs<Device>) make_room_for(tokens.size(1));
    return to<Cpu>(replayed_(to<Device>(tokens), queries_of(active, tokens.numel() / std::ssize(active))));
  }

  [[nodiscard]] bool steps_on_device() const override { return has_graphs<Device>; }

  [[nodiscard]] std::vector<ChosenToken> greedy_steps(const std::vector<std::int64_t>& tokens,
                                                      const std::vector<bool>& active,
                                                      const std::vector<char>& is_allowed, std::int64_t end,
                                                      std::int64_t count) override {
    if constexpr (has_graphs<Device>) {
      const NoGrad no_grad;
      if (!greedy_) greedy_ = std::make_unique<GreedyTokens<Device>>(scorer(), std::ssize(tokens), is_allowed, end);
      return greedy_->run(tokens, queries_of(active, 1), count);
    }
    return {};
  }

  void reorder(const Tensor<std::int64_t>& sources) override { cache_.value().reorder(to<Device>(sources)); }

  [[nodiscard]] std::vector<float> log_probs(std::int64_t window, std::span<const std::int64_t> tokens,
                                             std::int64_t first) const override {
    const NoGrad no_grad;
    const auto given = tensor<std::int64_t, Device>(tokens).unsqueeze(0);
    Value x = decoder_.embed(given.slice(1, 0, -1));
    for (std::size_t i = 0; i < audio_.size(); ++i)
      x = after_rest(i, audio_[i].of(window), decoder_.layers[i].add_self_attention(x));
    const Value logits = decoder_.logits(x.slice(1, first - 1));
    return (-cast<float>(cross_entropy(logits, given.slice(1, first), {.reduction = Reduction::none}))).to_vector();
  }

  [[nodiscard]] Tensor<float> attention(std::int64_t window, std::span<const std::int64_t> tokens,
                                        std::int64_t frames) const override {
    const NoGrad no_grad;
    std::vector<Tensor<float, Device>> weights;
    Value x = decoder_.embed(tensor<std::int64_t, Device>(tokens).unsqueeze(0));
    for (std::size_t i = 0; 2 * weights.size() < alignment_heads_.size(); ++i) {
      const Layer<T, Device>& layer = decoder_.layers.at(i);
      const auto both = layer.add_self_attention(x);
      const Value queries = layer.cross_attention().queries(both.normalised).select(0, 0);
      const KeysAndValues<T, Device> audio = audio_[i].of(window);
      const Value keys = audio.keys.select(0, 0).slice(0, 0, frames);
      for (std::size_t at = 0; at < alignment_heads_.size(); at += 2) {
        if (std::cmp_not_equal(alignment_heads_[at], i)) continue;
        const std::int64_t head = alignment_heads_[at + 1];
        const auto scores = cast<float>(linear(queries.select(1, head), keys.select(1, head)));
        weights.push_back(softmax(scores / std::sqrt(static_cast<double>(keys.size(2))), 1).unsqueeze(0));
      }
      if (2 * weights.size() < alignment_heads_.size()) x = after_rest(i, audio, both);
    }
    return to<Cpu>(cat(weights, 0));
  }

 private:
  using Value = Tensor<T, Device>;

  static constexpr std::int64_t first_capacity = 64;

  [[nodiscard]] nn::KvCache<T, Device> empty_cache_for(std::int64_t rows, std::int64_t capacity) const {
    const Attention<T, Device>& layer = decoder_.layers[0].self_attn;
    return {rows, capacity, layer.heads, layer.k_proj.weight.size(0) / layer.heads, {.layers = std::ssize(audio_)}};
  }

  /// All rows have the same length.
  void make_room_for(std::int64_t tokens) {
    const nn::KvCache<T, Device> old = cache_.value();  // NOLINT(bugprone-unchecked-optional-access): it throws
    const std::int64_t held = std::exchange(length_, length_ + tokens);
    if (length_ <= old.capacity()) return;
    const auto larger = empty_cache_for(old.batch(), std::min(capacity_, std::max(length_, 2 * old.capacity())));
    for (std::int64_t i = 0; i < old.layers(); ++i)
      larger[i].append(old[i].keys().slice(1, 0, held), old[i].values().slice(1, 0, held));
    cache_ = larger;
  }

  /// How many queries each window has in a step.
  static Lengths<Device> queries_of(const std::vector<bool>& active, std::int64_t each) {
    std::vector<std::int32_t> counts;
    counts.reserve(active.size());
    for (const bool is_active : active) counts.push_back(is_active ? static_cast<std::int32_t>(each) : 0);
    return tensor<std::int32_t, Device>(counts);
  }

  [[nodiscard]] NextTokenScores<Device> scorer() const {
    return [this](const auto& tokens, const auto& queries) { return this->next_log_probs(tokens, queries); };
  }

  /// It reads the tokens' positions from the cache, so a graph can replay it.
  [[nodiscard]] Tensor<float, Device> next_log_probs(const Tensor<std::int64_t, Device>& tokens,
                                                     const Lengths<Device>& queries) const {
    const nn::KvCache<T, Device>& cache = cache_.value();  // NOLINT(bugprone-unchecked-optional-access): it throws
    Value x = decoder_.embed_tokens(tokens) + decoder_.embed_positions(cache.positions(tokens));
    for (std::size_t i = 0; i < audio_.size(); ++i) {
      const Layer<T, Device>& layer = decoder_.layers[i];
      const Attention<T, Device>& cross = layer.cross_attention();
      auto both = layer.add_self_attention(x, cache[i]);
      // The beams of a window are queries of one row, so its keys and values are stored and read once.
      const Value query = cross.queries(both.normalised.reshape({queries.numel(), -1, x.size(2)}));
      const Value heard = audio_[i].attend(query, queries);
      x = layer.after_attention(both.sum, cross.merged(heard).reshape(x.shape()));
    }
    return log_softmax(cast<float>(decoder_.logits(x.select(1, -1))), 1);
  }

  [[nodiscard]] Value after_rest(std::size_t i, const KeysAndValues<T, Device>& audio,
                                 const NormalisedSum<Value>& x) const {
    const Layer<T, Device>& layer = decoder_.layers[i];
    return layer.after_attention(x.sum, layer.cross_attention()(x.normalised, audio));
  }

  const speech::WhisperDecoder<T, Device>& decoder_;
  const std::vector<std::int64_t>& alignment_heads_;
  std::vector<AudioCache<T, Device>> audio_;  // of each layer
  std::int64_t windows_;
  std::int64_t capacity_ = 0, length_ = 0;  // the most tokens that a row may get, and how many it has
  std::optional<nn::KvCache<T, Device>> cache_;
  train::Graphed<Device, NextTokenScores<Device>> replayed_{scorer(), {}};
  std::unique_ptr<GreedyTokens<Device>> greedy_;
};

/// The decoder, the tokens and whatever `encode` uses must outlive it.
template <class T, class Device>
class Inference final : public Seq2SeqModel {
 public:
  Inference(const speech::WhisperDecoder<T, Device>& decoder, const speech::WhisperOptions& options,
            const DecoderTokens& tokens, const std::vector<std::int64_t>& alignment_heads, Encode<T, Device> encode)
      : decoder_(decoder),
        options_(options),
        tokens_(tokens),
        alignment_heads_(alignment_heads),
        encode_(std::move(encode)) {}

  [[nodiscard]] const DecoderTokens& tokens() const override { return tokens_; }
  [[nodiscard]] std::int64_t window_frames() const override { return options_.max_source_positions; }
  [[nodiscard]] std::int64_t max_tokens() const override { return options_.max_target_positions; }

  [[nodiscard]] std::int64_t max_windows(std::int64_t beams) const override {
    if (!std::is_same_v<Device, Cpu>) return INT32_MAX;  // a GPU reports a failed allocation
    const std::int64_t numbers =
        2 * options_.decoder_layers * options_.d_model * (window_frames() + beams * max_tokens());
    return std::max<std::int64_t>(free_host_bytes() / 3 / (numbers * std::int64_t{sizeof(T)}), 1);
  }

  [[nodiscard]] std::unique_ptr<EncodedWindows> encode(std::span<const std::span<const float>> windows) const override {
    return std::make_unique<Windows<T, Device>>(decoder_, alignment_heads_, encode_, windows);
  }

 private:
  const speech::WhisperDecoder<T, Device>& decoder_;
  speech::WhisperOptions options_;
  const DecoderTokens& tokens_;
  const std::vector<std::int64_t>& alignment_heads_;
  Encode<T, Device> encode_;
};

}  // namespace tensorlab::detail::whisper
