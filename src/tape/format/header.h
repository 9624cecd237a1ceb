// A tape's directory, and the types that all its sections use.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/hash.h"
#include "tape/terms/calls.h"
#include "tape/terms/messages.h"
#include "tape/terms/process.h"
#include "tape/terms/transport.h"

namespace ranktape::tape {

inline constexpr std::array<char, 8> kMagic = {'R', 'A', 'N', 'K', 'T', 'A', 'P', 'E'};
inline constexpr uint32_t kVersion = 2;
inline constexpr uint64_t kDefaultBytes = uint64_t{4} << 20;
inline constexpr uint64_t kLeastBytes = uint64_t{512} << 10;
inline constexpr uint64_t kMostBytes = uint64_t{1} << 30;

enum class SectionKind : uint16_t {
  none,
  control,
  process,
  text,
  threads,
  requests,
  channels,
  channel_totals,
  comms,
  ranges,
  locks,
  modules,
  workers,
  endpoints,
  segments,
  mkeys,
  flushes,
  ending,
  ending_stack,
  ending_maps,
  sample_stack,
  thread_ring,  // only in format 1
  shared_ring,
  rare_ring,
  incidents,
  accesses,
  completions,
  injections,
  // These occur only in a host's saved files, and never in a live tape.
  history,
  events,
  brief,
  brief_threads,
  brief_workers,
  endpoint_uuids,
  // These are in a live tape too.
  event_sources,
  ucp_requests,
  ucp_sends,
  blocks,
  descriptors,
  callers,  // see terms/sites.h. The first entry is no site, and is nonzero once a path has found no room
  collective_counts,
  signatures,  // by DatatypeId
  typed_channels,
  object_counts,
};

// Sections are copied and saved in these parts.
enum class Part : uint8_t { live_only, tables, ending, events };

struct Section {
  SectionKind kind;
  Part part;
  uint8_t sparse;
  uint32_t entry_bytes;
  uint64_t offset;
  uint64_t count;
};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t section_count;
  std::array<Section, 64> sections;
};

struct Anchor {
  uint64_t ticks;
  uint64_t monotonic_ns;
  uint64_t realtime_ns;
};

// An offset into the text section, of a string that ends in NUL. Zero is the empty string.
using Text = uint32_t;

// The releases of UCX for which the recorder knows the layout of the operation tables and the log handlers.
constexpr bool is_known_ucx(unsigned major, unsigned minor) {
  return major == 1 && minor >= 11 && minor <= 23;
}

// The tag of a channel that counts one-sided operations, and not messages.
inline constexpr int32_t kRmaTag = -6;

}  // namespace ranktape::tape
