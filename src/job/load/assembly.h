// Puts one job together from the files of a recording or bundle, and from cores.
#pragma once

#include <unordered_map>

#include "job/load/manifest_file.h"
#include "job/load/recorded_ranks.h"
#include "stacks/symbols.h"
#include "tape/format/clock.h"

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

// A process that no watcher wrote down: it comes from a core, or was looked at from outside.
struct LoneProcess {
  tape::HostView host;
  tape::RecordedProcess process;
  std::shared_ptr<const tape::History> events;
};

class Assembly {
 public:
  // `symbols` must outlive the job.
  explicit Assembly(stacks::Symbols& symbols) : symbols_(symbols) {}

  // They are told apart by their names. Throws UserError for one of a newer format.
  void add_files(const std::vector<tape::FilePart>& files, const tape::Reading& reading, Depth depth,
                 const Progress& progress);
  void add_process(LoneProcess lone);
  Job finish(const tape::FileClock& clock);

  Job job;
  bool notes_missing_ranks = true;

 private:
  struct Copy;
  struct DecodedFile;

  static Copy decode_copy(tape::RecordedProcess process, std::shared_ptr<const tape::HostView> host);
  static DecodedFile decode_file(tape::FilePart part, const tape::Reading& reading, Depth depth);
  // The index of the process that `copy` is of, and whether it is the first copy.
  std::pair<size_t, bool> entry_for(const Copy& copy);
  void keep(size_t index, Copy copy);
  void add_host(DecodedFile file);
  void add_manifest(const tape::FilePart& part);

  stacks::Symbols& symbols_;
  // These three have an entry for each process.
  std::vector<Rank> ranks_;
  std::deque<RankOrigin> origins_;
  std::vector<uint64_t> progress_;
  std::unordered_map<uint64_t, size_t> indices_;  // by a hash of who the process is
  bool has_trouble_ = false;
};

bool is_host_file(const std::filesystem::path& path);

}  // namespace ranktape::job
