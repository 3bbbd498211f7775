// Changes of the sample rate, through soxr.
#pragma once

#if !__has_include(<soxr.h>)
#error "tensorlab needs soxr: apt install libsoxr-dev, or conda install soxr"
#endif

#include <soxr.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "tensorlab/base/error.hpp"
#include "tensorlab/base/prebuilt.hpp"

namespace tensorlab {
namespace detail {

inline constexpr int lowest_sample_rate = 1000;
inline constexpr int highest_sample_rate = 768'000;

constexpr bool is_sample_rate(int rate) { return rate >= lowest_sample_rate && rate <= highest_sample_rate; }

template <class Kind = Error, class Name>
void check_sample_rate(const Name& name, int rate) {
  if (is_sample_rate(rate)) return;
  fail<Kind>(name, ": the sample rate ", rate, " Hz is outside ", lowest_sample_rate, " to ", highest_sample_rate);
}

/// Takes a recording piece by piece.
class Resampler {
 public:
  TENSORLAB_SHARED Resampler(int from_rate, int to_rate) : from_rate_(from_rate), to_rate_(to_rate) {
    check_sample_rate("resample", from_rate);
    check_sample_rate("resample", to_rate);
    if (from_rate == to_rate) return;
    const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    soxr_error_t error = nullptr;
    // soxr sets up global tables without a lock when a resampler is made.
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    state_.reset(soxr_create(from_rate, to_rate, 1, &error, nullptr, &quality, nullptr));
    check(error);
  }

  static std::size_t output_size(std::size_t samples, int from_rate, int to_rate) {
    return (samples * to_rate + from_rate / 2) / from_rate;
  }

  /// Appends what is ready to `out`. After the last piece, that is all that is left.
  void push(std::span<const float> piece, bool is_last, std::vector<float>& out) {
    if (!state_) return void(out.insert(out.end(), piece.begin(), piece.end()));
    taken_ += piece.size();
    const std::size_t before = out.size(), owed = output_size(taken_, from_rate_, to_rate_) - given_;
    // soxr wants somewhere to read and write even when there is nothing.
    out.resize(before + owed + 1);
    const float* const samples = piece.empty() ? out.data() : piece.data();
    std::size_t written = 0;
    // The complement of the length tells soxr that this is all the input.
    check(soxr_process(state_.get(), samples, is_last ? ~piece.size() : piece.size(), nullptr, out.data() + before,
                       owed, &written));
    given_ += written;
    out.resize(before + (is_last ? owed : written));
  }

 private:
  void check(soxr_error_t error) const {
    if (error != nullptr) fail("resample: ", from_rate_, " Hz to ", to_rate_, " Hz: ", error);
  }

  int from_rate_;
  int to_rate_;
  std::unique_ptr<soxr, void (*)(soxr_t)> state_{nullptr, soxr_delete};
  std::size_t taken_ = 0;
  std::size_t given_ = 0;
};

/// Lowers the rate by a whole factor. Each second is resampled on its own, with a margin of its neighbours, so a part
/// of a recording comes out bitwise equal to the whole if this starts at `start_for` it.
class Decimator {
 public:
  Decimator(int from_rate, int to_rate) : from_rate_(from_rate), to_rate_(to_rate) {}

  [[nodiscard]] std::int64_t start_for(std::int64_t frame) const {
    return std::max<std::int64_t>(0, frame / from_rate_ - 1) * from_rate_;
  }

  /// Appends what is ready to `out`. After the last piece, that is all that is left.
  void push(std::span<const float> piece, bool is_last, std::vector<float>& out) {
    const std::size_t second = from_rate_, factor = from_rate_ / to_rate_, margin = 256 * factor;
    pending_.insert(pending_.end(), piece.begin(), piece.end());
    while (pending_.size() >= lead_ + second + margin || (is_last && pending_.size() > lead_)) {
      std::vector<float> block;
      const std::size_t taken = std::min(pending_.size(), lead_ + second + margin);
      Resampler(from_rate_, to_rate_).push(std::span(pending_).first(taken), true, block);
      block.resize(std::min(block.size(), (lead_ + second) / factor));
      out.insert(out.end(), block.begin() + static_cast<std::ptrdiff_t>(lead_ / factor), block.end());
      const auto done = static_cast<std::ptrdiff_t>(std::min(taken, lead_ + second - margin));
      pending_.erase(pending_.begin(), pending_.begin() + done);
      lead_ = margin;
    }
  }

 private:
  int from_rate_;
  int to_rate_;
  std::vector<float> pending_;
  std::size_t lead_ = 0;  ///< The samples of `pending_` that are the margin before the next second.
};

}  // namespace detail

namespace io {

/// n samples become n * to_rate / from_rate, rounded.
inline std::vector<float> resample(std::span<const float> samples, int from_rate, int to_rate) {
  std::vector<float> result;
  detail::Resampler(from_rate, to_rate).push(samples, true, result);
  return result;
}

}  // namespace io
}  // namespace tensorlab
