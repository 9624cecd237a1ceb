// Writes a watcher's files: into the recording, or beside the tapes where the recording does not take them.
#pragma once

#include "tape/io/host_file.h"
#include "tape/io/kept_files.h"

namespace ranktape::watch {

class HostFileWriter {
 public:
  // `recording` is empty if it is not known.
  HostFileWriter(std::filesystem::path recording, const std::filesystem::path& tapes);

  // Without `history_of`, only the state is written. Says whether a whole copy of the tapes is now in place.
  bool write(tape::HostView host, std::span<const tape::ProcessImages* const> processes,
             const tape::HistoryOf& history_of);
  void note_trouble(std::string_view reason);

  // Removes what this writer has kept, if the recording was there once and has been removed since.
  void discard_if_unwanted() const;

 private:
  enum class Place : uint8_t { nowhere, kept, recording };

  bool put_in_recording(const std::string& name, std::string_view bytes);
  Place put(const std::string& name, std::string_view bytes);
  Place put_tapes(std::string_view bytes, bool finished);
  void update_clock();

  std::filesystem::path recording_;
  tape::KeptFiles kept_;
  std::string state_name_;
  std::string saved_name_;
  tape::FileClock clock_;
  tape::HostFacts facts_;
  uint64_t writes_ = 0;
  bool has_seen_recording_ = false;
  bool has_found_disk_full_ = false;
};

}  // namespace ranktape::watch
