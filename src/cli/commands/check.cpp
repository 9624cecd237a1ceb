#include <fmt/format.h>

#include "base/error.h"
#include "base/rank_lists.h"
#include "check/member.h"
#include "check/verdict.h"
#include "cli/commands/commands.h"
#include "cli/commands/local_ranks.h"
#include "cli/output.h"
#include "probe/startup/launcher_rank.h"

namespace ranktape::cli {
namespace {

constexpr int kBroken = 3;

// Not every launcher's job id differs from that of an earlier launch, whose files may have been left.
std::filesystem::path meeting_of(const tape::LauncherRank& given, const std::string& directory) {
  const char* nonce = getenv("OMPI_MCA_orte_precondition_transports");
  return std::filesystem::absolute(directory) /
         fmt::format("ranktape-check-{:016x}", hash_text(nonce != nullptr ? nonce : "", given.job_key));
}

int check_as(const tape::LauncherRank& given, check::Plan plan, const CheckOptions& options) {
  plan.rank = given.rank;
  plan.size = given.size;
  plan.meeting = meeting_of(given, options.directory);
  const std::vector<check::RankResult> results = check::take_part(plan);
  if (given.rank != 0) return 0;
  const check::Verdict verdict = check::judge(results, given.size);
  write_output(options.json ? verdict_json(verdict) : verdict_text(verdict, style_for(STDOUT_FILENO).width));
  if (verdict.is_broken() && plan.limit_ns < kSecond)
    say("a busy host can take longer than this --timeout. Raise it before you blame the fabric");
  return verdict.is_broken() ? kBroken : 0;
}

}  // namespace

int check(const CheckOptions& options) {
  const std::string transport =
      lower_case(options.transport.value_or(options.device.empty() ? "auto" : "verbs"));
  if (transport != "auto" && transport != "verbs")
    throw UserError(fmt::format("--transport is \"{}\". Give auto or verbs", transport));
  const std::optional<int32_t> gid = options.gid_index ? parse_number(*options.gid_index) : -1;
  if (gid.value_or(INT32_MAX) > UINT8_MAX)
    throw UserError(
        fmt::format("--gid-index is \"{}\". Give a number from 0 to 255", options.gid_index.value_or("")));
  const std::optional<uint64_t> limit = parse_duration(options.timeout);
  if (!limit)
    throw UserError(
        fmt::format("--timeout is \"{}\". Give a time, such as 90, 90s or 1m30s", options.timeout));
  if (options.directory.empty()) throw UserError("--dir is empty. Give a directory that all hosts share");
  const check::Plan plan{.only_verbs = transport == "verbs",
                         .device = options.device,
                         .gid_index = gid.value_or(-1),
                         .limit_ns = *limit};

  const tape::LauncherRank given = probe::own_launcher_rank();
  if (given.size > 1) return check_as(given, plan, options);
  if (given.rank > 0)
    throw UserError(
        "the launcher does not tell the number of ranks. Start the check with mpirun, mpiexec or srun");
  return run_local_ranks([&](int, int) { return check_as(probe::own_launcher_rank(), plan, options); });
}

}  // namespace ranktape::cli
