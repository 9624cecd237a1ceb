// The file that holds one host's part of a recording.
//
// Its records are: the host, its facts, the summaries of its processes, then each process's view, tables and
// ending, then each process's events, a stretch of time in each record. So a cut file loses history before it
// loses the diagnosis, and a large job is diagnosed from the beginnings of its files.
#pragma once

#include <functional>

#include "tape/io/records.h"
#include "tape/io/summary.h"

namespace ranktape::tape {

inline constexpr const char* kStateSuffix = ".state";  // rewritten while the job runs, and without events
inline constexpr const char* kSavedSuffix = ".tapes";  // written at a failure and at the end

struct ProcessImages {
  ProcessView view;
  std::string tables;  // these two come from image.h
  std::string ending;
};

// Gives the events of a process, by its index. Fetching them for one process at a time saves memory.
using HistoryOf = std::function<History(size_t)>;

std::string encode_host_file(const HostView& host, const HostFacts& facts,
                             std::span<const ProcessImages* const> processes, const HistoryOf& history_of);

struct Reading {
  bool checks_events = false;
  int32_t most_whole = 1024;  // of a world with more ranks, only the summaries are read
};

struct HostFile {
  std::optional<HostView> host;
  HostFacts facts;
  std::vector<RecordedProcess> processes;
  std::vector<std::string> damage;
  bool lost_processes = false;
};

// Reads what is whole. These throw UserError only for a file of a newer format.
HostFile read_host_file(RecordFile& file, const Reading& reading);
std::optional<HostView> read_host_view(RecordFile& file);
std::optional<RecordedProcess> read_process(RecordFile& file, uint32_t index);

// A process's events in the order of time, a stretch at a time. Damaged stretches are left out.
class EventReader {
 public:
  EventReader(FilePart part, uint32_t index);
  // Nothing after the last.
  std::optional<History> next();
  const RecordFile& file() const { return file_; }

 private:
  RecordFile file_;
  uint32_t index_;
  std::optional<Record> record_;
  bool has_begun_ = false;
};

}  // namespace ranktape::tape
