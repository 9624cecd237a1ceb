// Writes a watcher's files: into the recording, or beside the tapes where the recording does not take them.
#pragma once

#include "tape/io/host_file.h"
#include "tape/io/kept_files.h"
#include "watch/live_tape.h"

namespace ranktape::watch {

// Some of a host's processes at one moment. With none, nothing is written.
struct HostSnapshot {
  tape::HostView host;
  std::vector<const tape::ProcessImages*> images;
  std::vector<const LiveTape*> tapes;  // of the same processes, for their events
};

class HostFileWriter {
 public:
  // `recording` is empty if it is not known.
  HostFileWriter(std::filesystem::path recording, const std::filesystem::path& tapes);

  // Says whether a whole copy of the tapes is now in place.
  bool save_tapes(const HostSnapshot& snapshot);
  // The state of a host that has finished is removed instead, if the recording has its tapes.
  void write_state(const HostSnapshot& snapshot);
  void note_trouble(std::string_view reason);

  // Removes what this writer has kept, if the recording was there once and has been removed since.
  void discard_if_unwanted() const;

 private:
  enum class Place : uint8_t { nowhere, kept, recording };

  bool put_in_recording(const std::string& name, std::string_view bytes);
  Place put(const std::string& name, std::string_view bytes);
  std::string encode(const HostSnapshot& snapshot, const tape::HistoryOf& history_of);
  void update_clock();

  std::filesystem::path recording_;
  tape::KeptFiles kept_;
  std::string state_name_;
  std::string saved_name_;
  tape::FileClock clock_;
  tape::HostFacts facts_;
  uint64_t writes_ = 0;
  Place saved_in_ = Place::nowhere;  // by the last save_tapes()
  bool has_seen_recording_ = false;
  bool has_found_disk_full_ = false;
};

}  // namespace ranktape::watch
