// Where a watcher's files go: into the recording, or beside the tapes on a host that does not share it.
#pragma once

#include "tape/io/host_file.h"

namespace ranktape::watch {

class HostFileWriter {
 public:
  HostFileWriter(std::filesystem::path recording, const std::filesystem::path& tapes);

  // Without `history_of`, only the state is written.
  void write(tape::HostView host, std::span<const tape::ProcessImages* const> processes,
             const tape::HistoryOf& history_of);
  void note_trouble(std::string_view reason);

 private:
  const std::filesystem::path& directory();

  std::filesystem::path recording_;
  std::filesystem::path kept_;
  std::string stem_;
  tape::FileClock clock_;
  tape::HostFacts facts_;
  uint64_t writes_ = 0;
  bool is_shared_ = false;
};

}  // namespace ranktape::watch
