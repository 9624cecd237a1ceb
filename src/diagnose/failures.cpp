// Of the ranks that ended badly, the one that began it, as opposed to those that the launcher then ended.
#include <algorithm>
#include <csignal>

#include "diagnose/findings.h"

namespace ranktape::diagnose {
namespace {

using job::End;
using job::EndKind;

// A signal to the whole process group reaches ranks a moment before `run` notes it.
constexpr uint64_t kSignalLead = 200 * kMillisecond;

struct Casualty {
  const job::Rank* rank;
  End end;
};

bool is_from_outside(const Scene& scene, const Casualty& casualty, std::span<const Casualty> all) {
  const job::Manifest& manifest = scene.job.manifest;
  const job::Rank& rank = *casualty.rank;
  const tape::Ending& ending = rank.tape.ending;
  const EndKind kind = casualty.end.kind;
  const bool was_sent = kind == EndKind::terminated ||
                        (kind == EndKind::fault && ending.code <= 0 && ending.sender != rank.view.pid);
  const bool is_death = was_sent || kind == EndKind::killed || kind == EndKind::vanished;
  if (manifest.stop_time_ns != 0 && (kind != EndKind::fault || was_sent || rank.view.fate.after_stop) &&
      casualty.end.time + (is_death ? kSignalLead : 0) >= manifest.stop_time_ns)
    return true;
  // Ranks whose launcher has died are killed by its daemons, or leave by themselves.
  if (manifest.command_signal != 0 && rank.tape.process.launcher != tape::Launcher::none &&
      (is_death || rank.is_runtime_thread(static_cast<uint64_t>(ending.tid))))
    return true;
  if (!was_sent || ending.sender == rank.view.pid) return false;
  if (ending.code == SI_KERNEL &&
      (ending.signal == SIGINT || ending.signal == SIGHUP || ending.signal == SIGQUIT))
    return true;
  return ending.sender != 0 && (ending.sender == rank.view.parent_pid ||
                                std::any_of(all.begin(), all.end(), [&](const Casualty& other) {
                                  return other.rank != &rank &&
                                         other.rank->tape.ending.sender == ending.sender &&
                                         other.rank->host.name == rank.host.name;
                                }));
}

// Unlike MPI_Abort, this is an ordinary way for a program of OpenSHMEM to end.
bool is_global_success(const Casualty& casualty) {
  return casualty.end.kind == EndKind::aborted && casualty.end.status == 0 &&
         casualty.rank->tape.ending.call == tape::Call::shmem_global_exit;
}

std::vector<Casualty> casualties_of(const job::World& world) {
  const bool has_begun = std::any_of(world.ranks.begin(), world.ranks.end(), [](const job::Rank& rank) {
    return rank.tape.process.phase == tape::Phase::initializing;
  });
  // Once a rank has finalized and exited with a status, the launcher does not wait for the others to do so
  // too.
  uint64_t given_up = UINT64_MAX;
  for (const job::Rank& rank : world.ranks)
    if (const End end = job::end_of(rank); end.kind == EndKind::completed && end.status != 0)
      given_up = std::min(given_up, end.time);
  std::vector<Casualty> all;
  for (const job::Rank& rank : world.ranks) {
    End end = job::end_of(rank);
    if (end.kind == EndKind::completed && rank.tape.process.has_called == 0 && has_begun)
      end.kind = EndKind::exited;
    if (end.kind >= EndKind::terminated && end.time > given_up &&
        rank.tape.process.phase >= tape::Phase::finalizing)
      continue;
    if (end.kind != EndKind::none && end.kind != EndKind::completed) all.push_back({&rank, end});
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const Casualty& a, const Casualty& b) { return a.end.time < b.end.time; });
  return all;
}

Finding describe(Scene& scene, const Casualty& casualty) {
  casualty.rank->whole();
  switch (casualty.end.kind) {
    case EndKind::fault: return explain_fault(scene, *casualty.rank);
    case EndKind::aborted:
    case EndKind::failed: return library_error(scene, *casualty.rank, casualty.end);
    case EndKind::exited: return rank_exited(scene, *casualty.rank, casualty.end);
    default: return rank_killed(scene, *casualty.rank, casualty.end);
  }
}

Finding explain(Scene& scene, const Defects& defects, const Casualty& casualty) {
  return explain_end(scene, defects, *casualty.rank, describe(scene, casualty));
}

// An early exit says little where a peer then crashed on what that rank had left behind.
std::optional<Finding> aftermath_of(Scene& scene, const Defects& defects, const Casualty& leaver,
                                    std::span<const Casualty> all) {
  const auto crash = std::find_if(all.begin(), all.end(),
                                  [](const Casualty& one) { return one.end.kind == EndKind::fault; });
  if (leaver.end.kind != EndKind::exited || crash == all.end()) return std::nullopt;
  Finding finding = explain(scene, defects, *crash);
  return finding.culprits == std::vector{leaver.rank->rank} ? std::optional(std::move(finding))
                                                            : std::nullopt;
}

// Where a rank ended, equal for ranks that did so in one place.
std::string spot_of(const Scene& scene, const Casualty& casualty) {
  const std::vector<stacks::Frame> frames =
      scene.job.frames(*casualty.rank, casualty.rank->whole().view.ending_stack);
  const stacks::Frame* frame = job::own_frame(frames);
  return fmt::format("{} {} {} {}", static_cast<int>(casualty.end.kind), casualty.end.signal,
                     frame != nullptr ? frame->module : "", frame != nullptr ? frame->offset : 0);
}

}  // namespace

Failures find_failures(Scene& scene, const Defects& defects) {
  Failures failures;
  const std::vector<Casualty> all = casualties_of(scene.world);
  const auto unseen = std::count_if(all.begin(), all.end(),
                                    [](const Casualty& one) { return one.end.kind == EndKind::vanished; });
  // With no watcher there is no order of deaths. A single rank that left no ending still stands out.
  const auto first = std::find_if(all.begin(), all.end(), [&](const Casualty& one) {
    return one.end.kind != EndKind::vanished ||
           (unseen == 1 && all.size() > 1 && std::all_of(all.begin(), all.end(), [](const Casualty& other) {
              return other.end.kind == EndKind::vanished || other.end.kind == EndKind::terminated;
            }));
  });
  failures.vanished = unseen != 0;
  if (first == all.end()) return failures;
  const auto cause = unseen == 1 && first->end.kind == EndKind::terminated
                         ? std::find_if(all.begin(), all.end(),
                                        [](const Casualty& one) { return one.end.kind == EndKind::vanished; })
                         : first;
  failures.interrupted = is_from_outside(scene, *cause, all);
  failures.intended = !failures.interrupted && is_global_success(*cause);
  if (failures.interrupted || failures.intended) return failures;

  const std::optional<Finding> aftermath = aftermath_of(scene, defects, *cause, all);
  failures.findings.push_back(aftermath ? *aftermath : explain(scene, defects, *cause));
  std::map<std::string, size_t> finding_at{{spot_of(scene, *cause), 0}};
  std::map<size_t, std::vector<int32_t>> alike;
  std::vector<int32_t> followers;
  std::map<std::tuple<uint64_t, EndKind, int32_t>, std::string> spots;
  for (const Casualty& other : all) {
    const bool is_own_end = other.end.kind >= EndKind::fault && other.end.kind <= EndKind::exited;
    if (&other == &*cause || aftermath || !is_own_end || is_from_outside(scene, other, all)) continue;
    std::string& spot = spots[{other.rank->likeness.place, other.end.kind, other.end.signal}];
    if (spot.empty() || other.rank->likeness.place == 0) spot = spot_of(scene, other);
    if (const auto same = finding_at.find(spot); same != finding_at.end()) {
      alike[same->second].push_back(other.rank->rank);
    } else if (other.end.kind == EndKind::fault && other.rank->tape.ending.call == tape::Call::none &&
               !other.rank->is_runtime_thread(static_cast<uint64_t>(other.rank->tape.ending.tid))) {
      finding_at[spot] = failures.findings.size();
      Finding own = explain(scene, defects, other);
      if (own.has_same_cause(failures.findings[0])) {
        finding_at.erase(spot);
      } else {
        failures.findings.push_back(std::move(own));
      }
    } else if (other.end.kind == EndKind::fault) {
      // A crash inside the library, after a peer has gone, is most likely its effect.
      followers.push_back(other.rank->rank);
      failures.findings[0].outcome = job::Outcome::crash;
    }
  }
  for (const auto& [index, ranks] : alike)
    failures.findings[index].evidence.push_back(
        fmt::format("{} then ended in the same way, at the same place", ranks_text(ranks)));
  if (!followers.empty())
    failures.findings[0].evidence.push_back(
        fmt::format("{} then crashed inside the library", ranks_text(followers)));
  for (const job::Rank& rank : scene.world.ranks)
    if (job::end_of(rank).kind != EndKind::completed) failures.findings[0].victims.push_back(rank.rank);
  failures.findings[0].victims = *make_set(std::move(failures.findings[0].victims));
  return failures;
}

}  // namespace ranktape::diagnose
