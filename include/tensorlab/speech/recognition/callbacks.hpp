// How a recogniser tells a BatchRunner where recordings come from, and what to make of their logits.
#pragma once

#include <cstddef>
#include <functional>

#include "tensorlab/speech/transcript.hpp"

namespace tensorlab::detail {

class Recording;
struct LogitsSink;

/// Hands all of a recording's logits to a sink.
using LogitsFeed = std::function<void(const LogitsSink&)>;
using OpenRecording = std::function<Recording(std::size_t index)>;
/// Is called on many threads at once.
using DecodeRecording = std::function<speech::Transcript(std::size_t index, const LogitsFeed& feed)>;

}  // namespace tensorlab::detail
