// Small exchanges on the host. Each exchange starts with one, which turns ranks that are out of step into an error.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensorlab/base/prebuilt.hpp"
#include "tensorlab/distributed/transport.hpp"
#if defined(TENSORLAB_WITH_MPI)
#include "tensorlab/distributed/mpi.hpp"
#endif

namespace tensorlab::detail {

/// One from each rank.
template <class Plain>
std::vector<Plain> gather_values(const Plain& own) {
  std::vector<Plain> all(transport().place.size, own);
  transport().start_gather(all.data(), sizeof(Plain));
  transport().finish();
  return all;
}

/// Each rank in turn sends its own, so that a long one costs the others no padding.
std::vector<std::string> gather_texts(std::string_view own);

/// Each text is an occasion, and its terms on further lines.
[[noreturn]] inline void fail_rendezvous(const std::vector<std::string>& texts) {
  const auto other = std::ranges::find_if(texts, [&](const std::string& text) { return text != texts[0]; });
  const std::size_t same = std::ranges::mismatch(texts[0], *other).in1 - texts[0].begin();
  const std::size_t start = texts[0].substr(0, same).rfind('\n') + 1;
  const auto line = [=](const std::string& text) { return text.substr(start, text.find('\n', start) - start); };
  if (start == 0) {
    fail<distributed::RankError>("the ranks are out of step: rank 0 is at ", line(texts[0]), ", but rank ",
                                 other - texts.begin(), " at ", line(*other));
  }
  const auto term = [&](const std::string& text) { return line(text).empty() ? "nothing more" : line(text); };
  fail<distributed::RankError>(texts[0].substr(0, texts[0].find('\n')), ": the ranks disagree: rank 0 has ",
                               term(texts[0]), ", but rank ", other - texts.begin(), " has ", term(*other));
}

using RankValues = std::array<double, 3>;

/// How often this process has called `rendezvous`.
TENSORLAB_SHARED inline std::atomic<std::int64_t> rendezvous_count = 0;

/// Waits for all ranks, and gives each one's values. All throw unless all come for one occasion, on the same terms.
std::vector<RankValues> rendezvous(std::string_view occasion, const RankValues& own = {}, std::string_view terms = {});

#if !defined(TENSORLAB_PREBUILT)
TENSORLAB_COMPILED std::vector<std::string> gather_texts(std::string_view own) {
  std::vector<std::string> texts;
  for (const std::size_t size : gather_values(own.size())) texts.emplace_back(size, '\0');
  texts[transport().place.rank] = own;
  for (int rank = 0; rank < std::ssize(texts); ++rank)
    transport().start_broadcast(texts[rank].data(), std::ssize(texts[rank]), rank);
  transport().finish();
  return texts;
}

TENSORLAB_COMPILED std::vector<RankValues> rendezvous(std::string_view occasion, const RankValues& own,
                                                      std::string_view terms) {
  if (transport().place.size == 1) return {own};
  ++rendezvous_count;
  struct Entry {
    std::uint64_t hash;
    RankValues values;
  };
  const std::string text = message(occasion, '\n', terms);
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  std::vector<RankValues> all_values;
  for (const Entry& entry : gather_values(Entry{hash, own})) {
    if (entry.hash != hash) fail_rendezvous(gather_texts(text));
    all_values.push_back(entry.values);
  }
  return all_values;
}
#endif

}  // namespace tensorlab::detail
