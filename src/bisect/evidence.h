// What a recording says about the libraries that a job loaded and used. All candidates derive from this.
#pragma once

#include <set>

#include "job/model/job.h"

namespace ranktape::bisect {

using Names = std::set<std::string, std::less<>>;
using Variables = std::map<std::string, std::string>;

// Of Open MPI, as osc/rdma.
struct Component {
  std::string framework;
  std::string name;

  bool operator==(const Component&) const = default;
};

// One address of a network interface.
struct Interface {
  std::string name;
  std::string address;  // as 10.0.0.2/24
};

struct Evidence {
  // The failure
  job::Finding finding;        // the first error. Its kind is empty if there is none.
  std::set<tape::Call> calls;  // that ranks were in
  std::string stacks;          // the functions and files of their frames inside the runtime
  std::string complaints;      // the finding's text, and what the libraries logged
  bool is_blocked_in_send = false;
  uint64_t progress = 0;  // grows as a job gets further

  // The job
  tape::Launcher launcher = tape::Launcher::none;
  size_t ranks = 0;
  size_t hosts = 0;
  bool shares_hosts = false;
  bool has_windows = false;
  bool has_files = false;
  Names libraries;  // as "libucp"
  Variables settings;
  Names adapters;
  std::map<std::string, std::vector<Interface>> interfaces;  // by host

  tape::Library mpi = tape::Library::none;
  std::vector<Component> in_stacks;  // those of the culprits first, and the innermost first
  std::vector<Component> plugins;    // that were still loaded
  std::vector<Component> built_in;   // whether or not they were used
  Variables user_file;               // Open MPI's parameter files, which a recording does not hold
  Variables site_file;
  std::string open_mpi_library;  // the path of libopen-pal

  bool uses_ucx = false;
  job::UcxRelease ucx;
  Names providers;  // of libfabric, through which ranks reach their peers
  Names ucx_used;   // as "posix/memory"
  Names ucx_found;  // on any host

  bool has_library(std::string_view prefix) const;
  // Whether the stacks or the complaints have one of these words.
  bool shows(std::initializer_list<std::string_view> words) const;
  // Whether a rank was in a call whose name has one of these words.
  bool was_in(std::initializer_list<std::string_view> words) const;
  bool is_starting() const { return was_in({"MPI_Init", "shmem_init"}); }
  // Empty if it is not set.
  std::string setting(const std::string& name) const;
};

// `finding` is the job's first error, if it has one.
Evidence evidence_of(const job::Job& job, const job::Finding& finding);

// Why the ranks of a run did not all start with these settings. Empty if they did.
std::string why_not_applied(const job::Job& job, const job::Settings& settings);

// Without the empty ones.
std::vector<std::string> split(std::string_view list, char separator);

bool contains(std::string_view text, std::string_view word);

}  // namespace ranktape::bisect
