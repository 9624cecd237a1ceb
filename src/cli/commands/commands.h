// The subcommands, one file each. They give the exit status, and throw UserError.
#pragma once

#include "cli/run/options.h"

namespace ranktape::cli {

inline constexpr int kOwnFailure = 125;

struct RunResult {
  int status = 0;
  bool was_interrupted = false;
  std::string first_kind;  // of the first error finding, if there is one
};
// `title` names the recording, in place of the program's name.
RunResult run_job(const OptionTexts& texts, const std::vector<std::string>& command,
                  const std::string& title = "");

struct BisectOptions {
  std::optional<std::string> directory;
  std::optional<std::string> runs;
  std::optional<std::string> budget;
  std::optional<std::string> hang_after;
  bool json = false;
  bool anyway = false;
};
int bisect_job(const BisectOptions& options, const std::vector<std::string>& command);

struct InputOptions {
  std::vector<std::string> paths;
  std::vector<std::string> debug_directories;
  std::vector<std::string> executables;
  std::string sysroot;
  std::vector<std::string> own;
};

struct DiffOptions {
  InputOptions input;  // with two paths
  bool json = false;
};
int diff(const DiffOptions& options);

struct ReportOptions {
  InputOptions input;
  bool json = false;
  bool markdown = false;
  bool internals = false;
  bool all_ranks = false;
};
int report(const ReportOptions& options);

struct TimelineOptions {
  InputOptions input;
  std::string format = "text";
  std::optional<std::string> ranks;
  std::optional<std::string> layers;
  std::optional<std::string> events;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> last;
};
int timeline(const TimelineOptions& options);

int top(const InputOptions& input);

struct ListOptions {
  std::vector<std::string> directories;
  std::optional<std::string> ids;
  std::optional<std::string> users;
  std::optional<std::string> programs;
  std::optional<std::string> outcomes;
  std::optional<std::string> kinds;
  std::optional<std::string> hosts;
  std::optional<std::string> since;
  bool counts = false;
  bool json = false;
};
int list(const ListOptions& options);

struct PruneOptions {
  std::vector<std::string> directories;
  std::optional<std::string> older_than;
  std::optional<std::string> max_size;
  bool healthy = false;
  bool is_dry_run = false;
};
int prune(const PruneOptions& options);

struct AttachOptions {
  std::string pid;
  InputOptions search;
  std::string samples = "3";
  std::string interval = "200ms";
  bool json = false;
  bool internals = false;
};
int attach(const AttachOptions& options);

struct BundleOptions {
  InputOptions input;
  std::optional<std::string> output;
  bool lists = false;
};
int bundle(const BundleOptions& options);

int collect(const std::string& path, const std::vector<std::string>& launcher);

struct CheckOptions {
  std::string directory = ".";
  std::optional<std::string> transport;
  std::string device;
  std::optional<std::string> gid_index;
  std::string timeout = "30s";
  bool json = false;
};
int check(const CheckOptions& options);

struct DemoOptions {
  std::optional<std::string> name;
  std::optional<std::string> directory;
};
int demo(const DemoOptions& options);

// These are started by ranktape, never by hand.
int watch(const std::string& recording, const std::string& tapes);
// Without receipts it sends this host's files, and with them it removes those that they cover.
int collect_host(const std::string& recording, const std::string& tapes,
                 const std::vector<std::string>& receipts);
int demo_ranks(const std::string& name);
// Prints the variables that make a task record, as Slurm's TaskProlog gives them.
int slurm_prolog();
// Settles the recordings of the job's steps, and prints the paths of those that have a finding.
int slurm_epilog();

}  // namespace ranktape::cli
