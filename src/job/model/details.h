// The bulky part of what is known of a rank. A large job has no room for that of all its ranks, so it is
// asked for, one rank at a time, with Job::details().
#pragma once

#include <map>
#include <span>

#include "job/model/transport.h"
#include "stacks/mapping.h"
#include "tape/terms/host.h"
#include "tape/terms/surroundings.h"
#include "tape/terms/timing.h"

namespace ranktape::job {

struct UnloadedBinary {
  tape::Binary binary;
  Time unloaded = 0;
};

// Each is UINT64_MAX if it is unlimited.
struct Limits {
  uint64_t stack_bytes = UINT64_MAX;
  uint64_t descriptors = UINT64_MAX;
  uint64_t locked_bytes = UINT64_MAX;
};

struct RankDetails {
  std::string command;
  std::string library_version;
  std::string found_transports;                 // by UCT, as "posix/memory tcp/lo"
  std::map<std::string, std::string> settings;  // the variables of MPI and UCX that it started with
  Limits limits;
  // Its namespaces, user and further limits as it started, by the names in tape/terms/confinement.h. Empty in
  // recordings of release 0.1.0.
  std::map<std::string, std::string, std::less<>> confinement;
  std::string texts;  // each ends in NUL, and a TextId is its offset

  std::vector<tape::Binary> binaries;    // that are loaded, the program first
  std::vector<UnloadedBinary> unloaded;  // the latest first
  std::vector<Endpoint> endpoints;
  std::vector<Segment> segments;
  std::vector<RemoteKey> remote_keys;
  EventState event_state;
  std::vector<Site> callers;                       // the tree of call paths
  std::vector<CollectiveCount> collective_counts;  // empty if a path has found no room

  std::vector<tape::RawStack> stacks;  // empty unless the rank has not moved since they were taken
  tape::RawStack end_stack;
  std::map<int32_t, std::string> awaited_files;  // by thread: what its system call's descriptor refers to

  std::vector<stacks::Mapping> maps;  // when it ended
  bool are_maps_cut = false;          // the highest ones are missing
  // Where mapped memory began and ended in turn, when the stacks were taken. Empty unless a buffer was
  // outside it.
  std::vector<uint64_t> mapped_edges;
  tape::FaultFile fault_file;
  tape::FileSystem shared_memory;
  tape::Surroundings surroundings;
  tape::TimeDetails time;

  std::string_view text(TextId id) const;
  // Empty if it is not set.
  std::string_view setting(const std::string& name) const;
  // Whether memory was mapped there, when the rank ended or its stacks were taken. True if that is not known.
  bool was_mapped(uint64_t address) const;
  // The return addresses of a call and of those that led there, innermost first.
  std::vector<uint64_t> path_of(Site site) const;

  // These give null if there is none.
  const tape::RawStack* stack_of(int32_t tid) const;
  const tape::Binary* loaded_binary_at(uint64_t address) const;
  // Failing a loaded one, the last that was there.
  const tape::Binary* binary_at(uint64_t address) const;
  // The endpoint that had this handle at `time`.
  const Endpoint* endpoint_at(uint64_t handle, Time time) const;
};

}  // namespace ranktape::job
