// Puts one job together from the files of a recording or bundle, and from cores.
#pragma once

#include "job/model.h"

namespace ranktape::job {

enum class Depth : uint8_t {
  glance,  // the tables, without even checking the events
  tables,
  events,  // the files stay open, for their events to be read
  stream,  // the same, but damage to the events is found only by who reads them
};

// Told after each file how many of them have been read.
using Progress = std::function<void(size_t done, size_t all)>;

// Whether a host's watcher has not finished, and is not long overdue. `clock` is the reader's.
bool is_heard(const tape::HostView& host, const tape::FileClock& clock);

class Assembly {
 public:
  // `symbols` must outlive the job.
  explicit Assembly(stacks::Symbols& symbols) : symbols_(symbols) {}

  // They are told apart by their names. Throws UserError for one of a newer format.
  void add_files(const std::vector<tape::FilePart>& files, const tape::Reading& reading, Depth depth,
                 const Progress& progress);
  void add_dump(Rank process);
  Job finish(const tape::FileClock& clock);

  Job job;

 private:
  Rank& entry_for(const std::string& host, int32_t pid, const tape::Tape& tape);
  void add_host(const tape::FilePart& part, tape::HostFile file);
  void add_manifest(const tape::FilePart& part);

  stacks::Symbols& symbols_;
  std::deque<Rank> processes_;
  std::map<std::tuple<uint64_t, int32_t, int32_t, std::string>, Rank*> known_;
  bool has_trouble_ = false;
};

bool is_host_file(const std::filesystem::path& path);

}  // namespace ranktape::job
