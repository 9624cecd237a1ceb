// Reads tapes, live or saved. Every field of a tape is untrusted.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tape/format.h"

namespace ranktape::tape {

struct Ring {
  SectionKind kind{};
  std::vector<Event> events;  // oldest first

  uint64_t overwritten() const { return events.empty() ? 0 : events.front().number - 1; }
};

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
  std::vector<Ring> rings;

  std::string_view text_at(uint64_t offset) const;
  // Empty if the members were not recorded.
  std::vector<int32_t> members(const Group& group) const;
  uint32_t lost(Loss loss) const { return process.lost[static_cast<size_t>(loss)]; }
};

// The directory of a tape, with every section inside `image`. Throws UserError.
std::vector<Section> read_directory(std::string_view image);

// Adds the sections of `image` to `tape`. Throws UserError.
void read_image(std::string_view image, Tape& tape);

// One part of a tape that is being written, as a small tape without unused or torn entries.
// `directory` comes from read_directory().
std::string copy_part(std::string_view live, std::span<const Section> directory, Part part);

template <size_t N>
std::string_view bounded(const std::array<char, N>& text) {
  const std::string_view all(text.data(), N);
  return all.substr(0, all.find('\0'));
}

}  // namespace ranktape::tape
