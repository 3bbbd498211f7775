// Finds audio that was lost, in the containers whose demuxers pass over damage.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>

#include "tensorlab/io/audio/ffmpeg/container.hpp"

namespace tensorlab::detail::ffmpeg {

/// In seconds. Timestamps and lengths in headers may be this far off in a sound file.
inline constexpr double timing_slack = 0.25;

/// Compares each packet's timestamp with the end of the audio before it.
class Timeline {
 public:
  /// Whether audio is missing before `packet`.
  [[nodiscard]] bool has_hole_before(const AVPacket& packet, const Container& container) const {
    if (!end_ || packet.pts == AV_NOPTS_VALUE) return false;
    const double jump = container.seconds(packet.pts) - *end_;
    if (jump <= timing_slack) return false;
    // Transport streams that were joined have unrelated clocks.
    constexpr double longest_hole = 60;
    if (container.part().is("mpegts")) return jump <= longest_hole;
    // A sound FLV of a live stream has pauses.
    return container.part().is("asf") || (container.part().is("flv") && container.has_logged_error());
  }

  /// `decoded` is the length of the packet's audio in seconds. A new decoder gives less than the packet holds.
  void add(const AVPacket& packet, double decoded, const Container& container) {
    if (packet.pts != AV_NOPTS_VALUE && packet.pts != last_timestamp_) end_ = container.seconds(packet.pts);
    last_timestamp_ = packet.pts;
    if (end_) *end_ += std::max(decoded, container.seconds(packet.duration));
  }

 private:
  std::optional<double> end_;
  std::int64_t last_timestamp_ = AV_NOPTS_VALUE;
};

/// Neither sign is enough alone: a copy may keep the size of its original, and the picture may outlast the audio.
inline bool is_cut_flv(const Container& container, std::int64_t reached) {
  const AVFormatContext& context = *container.context();
  const AVDictionaryEntry* const size = av_dict_get(context.metadata, "filesize", nullptr, 0);
  return size != nullptr && std::strtoll(size->value, nullptr, 10) > container.part().end - container.part().begin &&
         static_cast<double>(context.duration) / AV_TIME_BASE - container.seconds(reached) > timing_slack;
}

/// AVI has no timestamps, so a loss shows only at the end, when the packets have come as far as `reached`.
inline Ending ending_of_avi(const Container& container, std::int64_t reached) {
  const AVStream& stream = *container.stream();
  const auto falls_short_of = [&](std::int64_t length) {
    return container.seconds(length) - container.seconds(reached) > timing_slack;
  };
  constexpr std::int64_t length_in_a_pipe = 1 << 30;
  if (stream.nb_frames == length_in_a_pipe || !falls_short_of(stream.nb_frames)) return Ending::whole;
  // The demuxer reduces the durations if the file is smaller than its header says. Some streams have none.
  for (const AVStream* const any : std::span(container.context()->streams, container.context()->nb_streams)) {
    if (any->duration >= 0 && any->duration < any->nb_frames) return Ending::cut;
  }
  // Headers may be wrong, so the index must agree. It counts bytes where the header counts blocks of a fixed size.
  const AVIndexEntry* const last = container.index_entry(INT64_MAX);
  if (last == nullptr) return Ending::whole;
  const int unit = last->timestamp > stream.nb_frames ? std::max(1, stream.codecpar->block_align) : 1;
  return falls_short_of(last->timestamp / unit) ? Ending::incomplete : Ending::whole;
}

}  // namespace tensorlab::detail::ffmpeg
