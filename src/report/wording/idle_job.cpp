// The words for rank-outside and stall, in a job with no recorded calls.
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using Group = diagnose::IdleJob::Group;

// "rank 2 is asleep in read, ...", "ranks 0,1 wait in all_reduce (train.py:11)"
std::string group_text(const Writer& out, const Group& group) {
  const job::Rank& first = *out.world.find(group.ranks[0]);
  if (!group.collective.empty()) {
    const std::optional<job::Place> place = job::place_of_thread(out.job, first, first.pid);
    return fmt::format("{} wait{} in {}{}", ranks_text(group.ranks), group.ranks.size() == 1 ? "s" : "",
                       group.collective, place ? line_text(*place) : "");
  }
  const diagnose::Ranks others(group.ranks.begin() + 1, group.ranks.end());
  return fmt::format("rank {} {}{}", first.rank, out.doing(first.rank),
                     others.empty() ? "" : ", like " + ranks_text(others));
}

void add_groups(Writer& out, const diagnose::IdleJob& facts) {
  for (const Group& group : first_few(facts.groups)) {
    out.add_place_of_rank(group.ranks[0]);
    out.add_evidence("{}", group_text(out, group));
  }
}

std::string idleness_text(const diagnose::IdleJob& facts) {
  return fmt::format("no rank has used the processor, done I/O or changed its stack for {}",
                     duration_text(facts.idle_ns));
}

}  // namespace

void word(Writer& out, const diagnose::AwaitedIdler& facts) {
  const std::vector<Group>& groups = facts.job.groups;
  out.say("{}, but {}.", capitalized(group_text(out, groups.back())), group_text(out, groups[0]));
  out.add_evidence("{}", idleness_text(facts.job));
  add_groups(out, facts.job);
  if (groups.size() == 2) out.finding.evidence.resize(1);
  out.advise("Find what keeps {} from the collective: input, a data loader, a lock, or a branch of its own.",
             ranks_text(out.found.culprits));
}

void word(Writer& out, const diagnose::IdleJob& facts) {
  out.say("{}.", capitalized(idleness_text(facts)));
  if (!out.found.culprits.empty()) out.say(" Unlike the others, {}.", group_text(out, facts.groups[0]));
  add_groups(out, facts);
  out.advise(
      "Find what the ranks wait for at these lines. If the wait is meant, raise --hang-after or "
      "RANKTAPE_HANG_AFTER.");
}

}  // namespace ranktape::report
