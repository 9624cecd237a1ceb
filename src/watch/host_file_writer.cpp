#include "watch/host_file_writer.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>

#include "host/facts.h"
#include "host/procfs.h"
#include "tape/format/clock.h"
#include "tape/format/variables.h"
#include "watch/orphaned_tapes.h"

namespace ranktape::watch {

HostFileWriter::HostFileWriter(std::filesystem::path recording, const std::filesystem::path& tapes)
    : recording_(std::move(recording)),
      kept_(tapes.string() + tape::kKeptSuffix),
      stem_(fmt::format("{}.{:x}", host::host_name(), tape::clock_ns(CLOCK_REALTIME) / 1000)) {}

// A network file system may show the recording late. One that was seen, and has been removed, is not wanted.
const std::filesystem::path& HostFileWriter::directory() {
  if (is_shared_) return recording_;
  is_shared_ = access(recording_.c_str(), W_OK | X_OK) == 0;
  if (is_shared_) {
    for (const char* suffix : {tape::kStateSuffix, tape::kSavedSuffix})
      if (is_own_directory(kept_)) unlink((kept_ / (stem_ + suffix)).c_str());
    rmdir(kept_.c_str());
    return recording_;
  }
  mkdir(kept_.c_str(), 0700);
  return is_own_directory(kept_) ? kept_ : recording_;
}

void HostFileWriter::note_trouble(std::string_view reason) {
  tape::replace_file(directory() / (host::host_name() + tape::kTroubleSuffix), reason);
}

void HostFileWriter::write(tape::HostView host, std::span<const tape::ProcessImages* const> processes,
                           const tape::HistoryOf& history_of) {
  constexpr uint64_t kWritesPerReading = 64;
  const std::filesystem::path& to = directory();
  if (is_shared_ &&
      (clock_.doubt_ns == 0 || clock_.doubt_ns > 50 * kMillisecond || writes_ % kWritesPerReading == 0)) {
    const tape::FileClock reading = tape::read_file_clock(to);
    if (reading.doubt_ns != 0 && (clock_.doubt_ns == 0 || reading.doubt_ns < 2 * clock_.doubt_ns))
      clock_ = reading;
  }
  if (writes_++ == 0 || history_of) facts_ = host::host_facts(processes);
  host.clock = clock_;
  const auto put = [&](const char* suffix, const tape::HistoryOf& events) {
    if (tape::replace_file(to / (stem_ + suffix), tape::encode_host_file(host, facts_, processes, events)))
      return;
    note_trouble(fmt::format("its tapes could not be saved: {}", std::strerror(errno)));
  };
  if (history_of) put(tape::kSavedSuffix, history_of);
  if (host.finished) {
    unlink((to / (stem_ + tape::kStateSuffix)).c_str());
  } else {
    put(tape::kStateSuffix, {});
  }
}

}  // namespace ranktape::watch
