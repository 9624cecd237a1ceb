// Reads tapes, live or saved. Every field of a tape is untrusted.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "tape/format/tape.h"

namespace ranktape::tape {

// The contents of a tape, or of those parts of it that have been read.
struct Tape {
  Process process{};
  std::string text;
  std::vector<Thread> threads;
  std::vector<Request> requests;
  std::vector<Channel> channels;
  std::vector<Comm> comms;
  std::vector<Range> ranges;
  std::vector<Lock> locks;
  std::vector<Module> modules;
  std::vector<Worker> workers;
  std::vector<Endpoint> endpoints;
  std::vector<Segment> segments;
  std::vector<Mkey> mkeys;
  std::vector<Flush> flushes;
  std::vector<Access> accesses;
  std::vector<Incident> incidents;
  Ending ending{};
  std::vector<StackPage> ending_stack;
  std::string ending_maps;
  std::vector<BadCompletion> completions;
  std::vector<Injection> injections;
  std::vector<EventSource> event_sources;
  std::vector<UcpRequest> ucp_requests;
  std::vector<UcpSend> ucp_sends;
  std::vector<uint64_t> callers;
  std::vector<CollectiveCount> collective_counts;
  std::vector<Signature> signatures;
  std::vector<TypedChannel> typed_channels;
  std::vector<ObjectCount> object_counts;

  std::string_view text_at(uint64_t offset) const;
  // Empty if the members were not recorded.
  std::vector<int32_t> members(const Group& group) const;
  uint32_t lost(Loss loss) const { return process.lost[static_cast<size_t>(loss)]; }
};

// A process's events, or a stretch of them, in the order of time.
struct History {
  Overwritten overwritten{};
  std::vector<Event> events;
};

// The directory of a tape, with every section inside `image`. Throws UserError.
std::vector<Section> read_directory(std::string_view image);

// Adds the sections of `image` to `tape`. Throws UserError.
void read_image(std::string_view image, Tape& tape);

// Merges the blocks and rings of `image`. Throws UserError.
History read_history(std::string_view image);

// Adds the used entries of a section from read_directory(). Throws UserError.
template <typename Entry>
void read_entries(std::string_view image, const Section& section, std::vector<Entry>& entries) {
  // Entries that claim to be far smaller than ours would multiply the memory that reading takes.
  constexpr size_t kMostGrowth = 4;
  if (section.entry_bytes * kMostGrowth < sizeof(Entry))
    throw UserError("a table has entries of a wrong size");
  if (section.sparse == 0) entries.reserve(entries.size() + section.count);
  for (uint64_t i = 0; i < section.count; i++) {
    const char* from = image.data() + section.offset + i * section.entry_bytes;
    uint64_t used = 1;
    if (section.sparse != 0) std::memcpy(&used, from, sizeof used);
    if (used != 0)
      std::memcpy(static_cast<void*>(&entries.emplace_back()), from,
                  std::min<size_t>(section.entry_bytes, sizeof(Entry)));
  }
}

template <typename Entry>
void read_single(std::string_view image, const Section& section, Entry& entry) {
  std::vector<Entry> entries;
  read_entries(image, section, entries);
  entry = entries.empty() ? Entry{} : entries.front();
}

template <size_t N>
std::string_view bounded(const std::array<char, N>& text) {
  const std::string_view all(text.data(), N);
  return all.substr(0, all.find('\0'));
}

}  // namespace ranktape::tape
