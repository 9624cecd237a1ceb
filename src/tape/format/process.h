// The identity of a process, and the libraries that it has loaded.
#pragma once

#include "tape/format/header.h"

namespace ranktape::tape {

struct Process {
  Anchor start;
  Anchor latest;
  uint64_t job_key;  // equal in all processes of one launch, and zero without a launcher
  uint64_t stack_limit;
  uint64_t descriptor_limit;
  uint64_t locked_limit;
  std::array<uint32_t, 16> lost;  // by Loss
  int32_t pid;
  int32_t launcher_rank;
  int32_t launcher_size;
  int32_t mpi_rank;
  int32_t mpi_size;
  Text command;
  Text environment;  // allow-listed NAME=VALUE lines
  Text library_version;
  Library library;
  Launcher launcher;
  Phase phase;
  uint8_t thread_multiple;
  uint8_t counts_cycles;       // ticks are processor cycles and not nanoseconds
  uint8_t finalize_callbacks;  // MPI_Finalize runs code of the program's own
  uint8_t has_called;
  uint8_t exit_finalizes;  // as in OpenSHMEM, where the library finalizes at exit
  Text transports;         // that UCT found, as "posix/memory tcp/lo"
  uint16_t ucx_major;      // zero where UCX is unused or does not tell
  uint8_t ucx_minor;
  uint8_t ucx_release;
  uint64_t fenced;  // when it last entered a fence of PMIx
  uint64_t left_pmix;
  Text host;
  Text confinement;         // NAME=VALUE lines, with the names of terms/confinement.h
  uint8_t handles_signals;  // the program has a handler for one that may come at any time, such as SIGALRM
  uint8_t marks_estimates;  // see is_estimate()
  std::array<uint8_t, 2> unused;
  int32_t process_group;
  uint64_t array_asked_at;   // see Request::kInArray
  uint64_t verbs_recovered;  // the first good completion after the latest failed request or registration
  uint32_t fabric_release;   // of libfabric, with the major number in the upper half
  uint8_t fabric_gaps;       // see kUnknownRelease
  uint8_t has_standard_abi;
  Standing standing;
  uint8_t spare;
  int64_t open_requests;  // made or started, and not yet completed
  // It keeps what the search for defects needs: that count, datatypes, and the arguments of old collectives.
  uint8_t tracks_use;
  uint8_t is_strict;
  uint8_t lacks_typed_channels;  // their table has had no room
  uint8_t miscounts_requests;    // a call on requests has failed
  uint32_t reserved;
  std::array<uint64_t, 16> processors;  // a bit for each that it could run on when it started

  bool is_rank_without_calls() const { return standing != Standing::none && has_called == 0; }
};

struct Module {
  uint64_t seen;  // loaded at or before this time
  uint64_t unloaded;
  uint64_t bias;
  uint64_t low;
  uint64_t high;
  uint64_t file_bytes;
  uint64_t file_modified_ns;
  Text path;
  uint32_t build_id_bytes;
  std::array<uint8_t, 32> build_id;
};

// A fault rule that has fired. Reports name these, and no diagnosis reads them.
struct Injection {
  uint64_t time;  // of the first firing
  uint64_t count;
  uint64_t site;
  Text rule;
  Call call;
  uint16_t unused;
};

}  // namespace ranktape::tape
