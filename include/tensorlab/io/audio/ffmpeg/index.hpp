// Remembers where decoding can start in the files that were read lately, so that the segments of a long compressed file
// take linear time in all, in any order and from any threads.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/io/audio/ffmpeg/demuxer.hpp"

namespace tensorlab::detail::ffmpeg {

/// A place from which a new decoder gives the same samples as one that came from the start.
struct SeekPoint {
  std::int64_t frame = 0;
  Part part;
  PacketPlace earlier;      ///< Where to seek.
  std::int64_t offset = 0;  ///< Of the first packet that brings the decoder into its state.
  int warm_up_packets = 0;  ///< None at the start of a part.
};

struct SeekIndex {
  std::mutex mutex;  ///< Held while it is extended, so that other threads wait and do not do the same.
  std::optional<Part> first_part;
  std::vector<SeekPoint> points;
  std::optional<std::int64_t> frames;  ///< Of the whole file, once `points` reach its end.
};

/// The least recently used indexes go once all of them take more than 64 MB, which is about a thousand hours of audio.
class SeekIndexCache {
 public:
  TENSORLAB_SHARED static SeekIndexCache& instance() {
    // Never destroyed, since threads may still read while the program exits.
    static auto* const cache = new SeekIndexCache;
    return *cache;
  }

  std::shared_ptr<SeekIndex> find(const AudioSource& source) {
    constexpr std::int64_t smallest_file = 1 << 16;
    if (!source.identity() || source.size() < smallest_file) return std::make_shared<SeekIndex>();
    const std::scoped_lock lock(mutex_);
    if (const auto found = places_.find(*source.identity()); found != places_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
    } else {
      entries_.push_front({*source.identity(), std::make_shared<SeekIndex>(), 0});
      places_.emplace(*source.identity(), entries_.begin());
      resize(entries_.front(), 0);
    }
    return entries_.front().index;
  }

  void note_size(const AudioSource& source, std::size_t points) {
    if (!source.identity()) return;
    const std::scoped_lock lock(mutex_);
    if (const auto found = places_.find(*source.identity()); found != places_.end()) resize(*found->second, points);
  }

 private:
  struct Entry {
    AudioSource::Identity identity;
    std::shared_ptr<SeekIndex> index;
    std::size_t bytes;
  };

  void resize(Entry& entry, std::size_t points) {
    constexpr std::size_t most_bytes = std::size_t{64} << 20, entry_bytes = 512;
    bytes_ -= entry.bytes;
    entry.bytes = entry_bytes + points * sizeof(SeekPoint);
    bytes_ += entry.bytes;
    for (; bytes_ > most_bytes && entries_.size() > 1; entries_.pop_back()) {
      bytes_ -= entries_.back().bytes;
      places_.erase(entries_.back().identity);
    }
  }

  std::mutex mutex_;
  std::list<Entry> entries_;
  std::map<AudioSource::Identity, std::list<Entry>::iterator> places_;
  std::size_t bytes_ = 0;
};

}  // namespace tensorlab::detail::ffmpeg
