// The tape of a running process, mapped into its watcher.
#pragma once

#include <filesystem>
#include <span>

#include "tape/format/futex.h"
#include "tape/io/files.h"
#include "tape/io/reader.h"

namespace ranktape::watch {

class LiveTape {
 public:
  // Throws UserError.
  explicit LiveTape(const std::filesystem::path& path);
  LiveTape(const LiveTape&) = delete;
  LiveTape& operator=(const LiveTape&) = delete;

  std::string copy(tape::Part part) const;

  tape::Control& control() const { return entries<tape::Control>(tape::SectionKind::control)[0]; }
  const tape::Process& process() const { return entries<tape::Process>(tape::SectionKind::process)[0]; }
  // Puts the present time into the tape, so that a core of the process shows how long its calls have lasted.
  // It also makes a thread that estimates the time read the clock again.
  void set_clock(const tape::Anchor& now) const {
    entries<tape::Process>(tape::SectionKind::process)[0].latest = now;
    for (tape::Thread& thread : used_threads())
      if (tape::load(thread.burst_end) != 0) tape::store(thread.burst_end, 0);
  }
  void note_loss(tape::Loss loss) const {
    tape::store(entries<tape::Process>(tape::SectionKind::process)[0].lost[static_cast<size_t>(loss)], 1);
  }
  const tape::Ending& ending() const { return entries<tape::Ending>(tape::SectionKind::ending)[0]; }
  std::span<const tape::Thread> threads() const { return used_threads(); }
  std::span<const tape::CallDescriptor> descriptors() const {
    return entries<tape::CallDescriptor>(tape::SectionKind::descriptors);
  }
  std::span<const tape::Worker> workers() const { return entries<tape::Worker>(tape::SectionKind::workers); }
  std::span<const tape::StackPage> sample() const {
    return entries<tape::StackPage>(tape::SectionKind::sample_stack);
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(char* address) const;
  };

  std::string_view bytes() const { return {mapping_.get(), mapping_.get_deleter().bytes}; }

  // Empty unless the tape was written by this very version.
  template <typename Entry>
  std::span<Entry> entries(tape::SectionKind kind) const {
    for (const tape::Section& section : directory_)
      if (section.kind == kind && section.entry_bytes == sizeof(Entry))
        return {reinterpret_cast<Entry*>(mapping_.get() + section.offset), section.count};
    return {};
  }

  std::span<tape::Thread> used_threads() const {
    const std::span all = entries<tape::Thread>(tape::SectionKind::threads);
    return all.first(std::min<size_t>(tape::load(control().threads_used), all.size()));
  }

  tape::Descriptor file_;
  std::unique_ptr<char, Unmap> mapping_;
  std::vector<tape::Section> directory_;
};

}  // namespace ranktape::watch
