// Needs the headers, C++20, OpenMP and the libraries of tensorlab::speech.
#include <sndfile.h>
#include <soxr.h>
#include <utf8proc.h>

#ifdef TENSORLAB_WITH_FFMPEG
extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
}
#endif

#include <tensorlab/backend/cpu/threads.hpp>

int main() {  // NOLINT(bugprone-exception-escape): a crash fails the test
  tensorlab::set_num_threads(2);
#ifdef TENSORLAB_WITH_FFMPEG
  if (avformat_version() == 0 || avcodec_version() == 0 || avutil_version() == 0) return 1;
#endif
  const bool linked = sf_version_string() != nullptr && soxr_version() != nullptr && utf8proc_version() != nullptr;
  return linked && tensorlab::get_num_threads() == 2 ? 0 : 1;
}
