#include "job/load/unrecorded.h"

#include "tape/format/launcher.h"

namespace ranktape::job {

LoneProcess unrecorded_process(int32_t pid, std::string_view command,
                               std::span<const std::string> environment, uint64_t time) {
  const auto value_of = [&](std::string_view name) -> const char* {
    for (const std::string& assignment : environment)
      if (assignment.starts_with(name) && assignment[name.size()] == '=') return &assignment[name.size() + 1];
    return nullptr;
  };
  LoneProcess lone;
  const tape::Anchor now{1, 1, time};
  lone.host = {.name = "an unknown host", .now = now, .finished = true};
  for (const char* name :
       {"HOSTNAME", "MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "PMIX_HOSTNAME", "SLURMD_NODENAME"})
    if (const char* host = value_of(name); host != nullptr) lone.host.name = host;
  lone.process.view = {
      .pid = pid, .seen_ns = 1, .stacks_ns = 1, .stacks_current = true, .is_unrecorded = true};

  const tape::LauncherRank given = tape::launcher_rank_of(value_of);
  std::string& text = lone.process.tape.text;
  text = '\0' + std::string(command) + '\0';
  lone.process.tape.process = {.start = now,
                               .latest = now,
                               .job_key = given.job_key,
                               .stack_limit = UINT64_MAX,
                               .pid = pid,
                               .launcher_rank = given.rank,
                               .launcher_size = given.size,
                               .mpi_rank = -1,
                               .mpi_size = -1,
                               .command = 1,
                               .environment = static_cast<tape::Text>(text.size()),
                               .launcher = given.launcher,
                               .phase = tape::Phase::running,
                               .has_called = 1};
  for (const std::string& assignment : environment)
    if (tape::is_allow_listed(assignment)) text += assignment + '\n';
  return lone;
}

void name_calls(Job& job) {
  for (World& world : job.worlds) {
    for (Rank& rank : world.ranks) {
      const tape::RawStack* stack = rank.unrecorded ? job.main_stack(rank) : nullptr;
      for (const stacks::Frame& frame :
           stack != nullptr ? job.frames(rank, *stack) : std::vector<stacks::Frame>())
        if (frame.origin == stacks::Origin::runtime &&
            (frame.function.starts_with("MPI_") || frame.function.starts_with("shmem_")))
          rank.unrecorded->call = frame.function;
    }
  }
}

}  // namespace ranktape::job
