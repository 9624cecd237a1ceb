#include "watch/host_file_writer.h"

#include <fmt/format.h>

#include <cstring>

#include "host/facts.h"
#include "host/procfs.h"
#include "tape/format/clock.h"
#include "tape/format/variables.h"
#include "tape/io/disk_reserve.h"

namespace ranktape::watch {

HostFileWriter::HostFileWriter(std::filesystem::path recording, const std::filesystem::path& tapes)
    : recording_(std::move(recording)), kept_(tapes) {
  const std::string stem =
      fmt::format("{}.{:013x}", host::host_name(), tape::clock_ns(CLOCK_REALTIME) / 1000);
  state_name_ = stem + tape::kStateSuffix;
  saved_name_ = stem + tape::kSavedSuffix;
}

// It is tried every time: a network file system may show the recording late, and a full disk may be cleared.
bool HostFileWriter::put_in_recording(const std::string& name, std::string_view bytes) {
  if (recording_.empty()) return false;
  if (!tape::replace_file(recording_ / name, bytes)) {
    if (!tape::release_reserve_if_full(recording_)) return false;
    has_found_disk_full_ = true;
    if (!tape::replace_file(recording_ / name, bytes)) return false;
  }
  has_seen_recording_ = true;
  kept_.remove(name);
  return true;
}

HostFileWriter::Place HostFileWriter::put(const std::string& name, std::string_view bytes) {
  if (put_in_recording(name, bytes)) return Place::recording;
  return kept_.put(name, bytes) ? Place::kept : Place::nowhere;
}

void HostFileWriter::note_trouble(std::string_view reason) {
  put(host::host_name() + tape::kTroubleSuffix, reason);
}

void HostFileWriter::update_clock() {
  constexpr uint64_t kWritesPerReading = 64;
  if (clock_.doubt_ns != 0 && clock_.doubt_ns <= 50 * kMillisecond && writes_ % kWritesPerReading != 0)
    return;
  const tape::FileClock reading = tape::read_file_clock(recording_);
  if (reading.doubt_ns != 0 && (clock_.doubt_ns == 0 || reading.doubt_ns < 2 * clock_.doubt_ns))
    clock_ = reading;
}

std::string HostFileWriter::encode(const HostSnapshot& snapshot, const tape::HistoryOf& history_of) {
  update_clock();
  if (writes_++ == 0 || history_of) facts_ = host::host_facts(snapshot.images);
  tape::HostView host = snapshot.host;
  host.clock = clock_;
  return tape::encode_host_file(host, facts_, snapshot.images, history_of);
}

bool HostFileWriter::save_tapes(const HostSnapshot& snapshot) {
  if (snapshot.tapes.empty()) return true;
  const std::string bytes = encode(
      snapshot, [&](size_t i) { return tape::read_history(snapshot.tapes[i]->copy(tape::Part::events)); });
  // Until the job is over, the little room that a full disk has left is for the hosts' states.
  const bool spares_disk = has_found_disk_full_ && !snapshot.host.finished;
  saved_in_ = spares_disk && kept_.put(saved_name_, bytes) ? Place::kept : put(saved_name_, bytes);
  return saved_in_ != Place::nowhere;
}

void HostFileWriter::write_state(const HostSnapshot& snapshot) {
  if (snapshot.tapes.empty()) return;
  if (!snapshot.host.finished || saved_in_ == Place::nowhere) {
    put(state_name_, encode(snapshot, {}));
    return;
  }
  if (saved_in_ == Place::recording) {
    unlink((recording_ / state_name_).c_str());
  } else {
    // The state is much smaller than the tapes and holds the diagnosis, so the recording may still take it.
    put_in_recording(state_name_, encode(snapshot, {}));
  }
  kept_.remove(state_name_);
}

void HostFileWriter::discard_if_unwanted() const {
  if (has_seen_recording_ && access(recording_.c_str(), F_OK) != 0 && errno == ENOENT)
    kept_.remove(saved_name_);
}

}  // namespace ranktape::watch
