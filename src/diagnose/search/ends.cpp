#include "diagnose/search/ends.h"

#include <csignal>

#include "base/parse.h"
#include "job/model/places.h"

namespace ranktape::diagnose {
namespace {

using job::EndKind;

// A signal to the whole process group reaches ranks a moment before `run` notes it.
constexpr uint64_t kSignalLead = 200 * kMillisecond;

// A rank that ended before its time.
struct EarlyEnd {
  const job::Rank* rank;
  EndKind kind;  // its own, except where only the other ranks show that an exit was early
};

// A wrapper may run the program to ask for its version, or a tool of UCX, and only then start the rank. So
// the end of a process that has not begun MPI is that of a rank only if nothing more can come, or if it has
// the parent of other ranks.
bool may_be_prelude(const AnalyzedWorld& world, const job::Rank& rank) {
  const auto has_exited = [](const job::Rank& one) {
    return one.end.kind == EndKind::completed || one.end.kind == EndKind::exited;
  };
  const auto has_begun = [](const job::Rank& one) { return one.phase != tape::Phase::started; };
  const job::Manifest& manifest = world.job.manifest;
  // Any script of Python gets a tape by raising, also one that a wrapper only tries. Its watcher ends with
  // it, so only `run` knows that the job goes on.
  const bool may_be_trial = manifest.status < 0 && !manifest.command.empty() && !rank.has_called &&
                            std::ranges::any_of(rank.incidents, &job::Incident::as<job::PythonException>);
  // A script may launch a test on each host, and go on whatever its status.
  if (rank.standing == tape::Standing::launched && !rank.has_called)
    return world.is_without_calls && manifest.status <= 0 && std::ranges::all_of(world.ranks, has_exited);
  if (has_begun(rank) || !has_exited(rank) ||
      !(world.job.was_running() || manifest.stop_time_ns != 0 || may_be_trial))
    return false;
  if (rank.has_called && std::ranges::none_of(world.ranks, has_begun)) return false;
  return std::ranges::none_of(world.ranks, [&](const job::Rank& other) {
    return other.has_called && &other != &rank && other.parent_pid == rank.parent_pid &&
           other.shares_host_with(rank);
  });
}

// The first comes first.
std::vector<EarlyEnd> early_ends(const AnalyzedWorld& world) {
  const bool has_begun =
      std::ranges::find(world.ranks, tape::Phase::initializing, &job::Rank::phase) != world.ranks.end();
  // Once a rank has finalized and exited with a status, the launcher does not wait for the others to do so
  // too.
  job::Time given_up = UINT64_MAX;
  for (const job::Rank& rank : world.ranks)
    if (rank.end.kind == EndKind::completed && rank.end.status != 0)
      given_up = std::min(given_up, rank.end.time);
  std::vector<EarlyEnd> all;
  for (const job::Rank& rank : world.ranks) {
    if (may_be_prelude(world, rank)) continue;
    const job::End& end = rank.end;
    const bool was_cut_short =
        !end.is_own_doing() && end.time > given_up && rank.phase >= tape::Phase::finalizing;
    if (end.kind == EndKind::completed && !rank.has_called && has_begun)
      all.push_back({&rank, EndKind::exited});
    if (end.is_untimely() && !was_cut_short) all.push_back({&rank, end.kind});
  }
  std::ranges::stable_sort(all, {}, [](const EarlyEnd& one) { return one.rank->end.time; });
  return all;
}

// With no watcher there is no order of deaths. A single rank that left no record still stands out among ranks
// that were terminated.
const EarlyEnd* first_of(std::span<const EarlyEnd> all) {
  const auto count = [&](EndKind kind) {
    return static_cast<size_t>(std::ranges::count(all, kind, &EarlyEnd::kind));
  };
  const auto seen =
      std::ranges::find_if(all, [](const EarlyEnd& one) { return one.kind != EndKind::vanished; });
  if (seen == all.end()) return nullptr;
  const bool stands_out = count(EndKind::vanished) == 1 && seen->kind == EndKind::terminated;
  return &*(stands_out ? std::ranges::find(all, EndKind::vanished, &EarlyEnd::kind) : seen);
}

// Tells the ends that somebody outside the job brought about.
class Outsiders {
 public:
  Outsiders(const job::Manifest& manifest, std::span<const EarlyEnd> all) : manifest_(manifest), all_(all) {}

  bool have_ended(const EarlyEnd& one) const {
    const job::Rank& rank = *one.rank;
    const job::End& end = rank.end;
    const bool was_sent = one.kind == EndKind::terminated ||
                          (one.kind == EndKind::fault && end.code <= 0 && end.sender != rank.pid);
    const bool is_death = was_sent || one.kind == EndKind::killed || one.kind == EndKind::vanished;
    if (manifest_.stop_time_ns != 0 && (one.kind != EndKind::fault || was_sent || end.after_stop) &&
        end.time + (is_death ? kSignalLead : 0) >= manifest_.stop_time_ns)
      return true;
    // Ranks whose launcher has died are killed by its daemons, or leave by themselves.
    if (manifest_.command_signal != 0 && rank.numbering.launcher != tape::Launcher::none &&
        (is_death || rank.is_runtime_thread(end.tid)))
      return true;
    if (!was_sent || end.sender == rank.pid) return false;
    if (end.code == SI_KERNEL && (end.signal == SIGINT || end.signal == SIGHUP || end.signal == SIGQUIT))
      return true;
    return end.sender != 0 && (end.sender == rank.parent_pid || ranks_signalled_by_sender_of(rank) > 1);
  }

 private:
  size_t ranks_signalled_by_sender_of(const job::Rank& rank) const {
    if (signalled_.empty())
      for (const EarlyEnd& one : all_) signalled_[{one.rank->end.sender, one.rank->host->name}]++;
    return signalled_[{rank.end.sender, rank.host->name}];
  }

  const job::Manifest& manifest_;
  std::span<const EarlyEnd> all_;
  mutable std::map<std::pair<int32_t, std::string_view>, size_t> signalled_;  // by sender and host
};

// Unlike MPI_Abort, this is an ordinary way for a program of OpenSHMEM to end.
bool is_global_success(const job::End& end) {
  return end.kind == EndKind::aborted && end.status == 0 && end.call == tape::Call::shmem_global_exit;
}

bool were_killed_together(const AnalyzedWorld& world) {
  constexpr uint64_t kAtOnce = 50 * kMillisecond;
  if (std::ranges::any_of(world.ranks,
                          [](const job::Rank& rank) { return rank.end.kind != EndKind::killed; }))
    return false;
  const auto [first, last] =
      std::ranges::minmax_element(world.ranks, {}, [](const job::Rank& one) { return one.end.time; });
  return last->end.time - first->end.time < kAtOnce;
}

// Hydra then kills all ranks without a warning, just as it does after one has died.
bool has_reached_time_limit(const AnalyzedWorld& world) {
  constexpr double kStartDoubt = 1;  // seconds by which the launcher's clock may have begun earlier
  std::string_view text = world.details(world.ranks[0]).setting("MPIEXEC_TIMEOUT");
  const double limit = take_number(text).value_or(0);
  const double age = static_cast<double>(world.ranks[0].end.time - world.job.start) / kSecond;
  return limit > 0 && age + kStartDoubt >= limit;
}

// Slurm cancels a step with SIGKILL, and says so itself. Scripts end their helpers in that way.
bool may_be_cancelled_step(const AnalyzedWorld& world) {
  return world.is_without_calls && world.ranks[0].numbering.launcher == tape::Launcher::slurm &&
         std::ranges::all_of(world.ranks, [](const job::Rank& rank) { return rank.end.signal == SIGKILL; });
}

// A fault-tolerant job goes on without a rank that it has lost: others finalize later, and the command
// succeeds.
bool has_survived(const AnalyzedWorld& world, const EarlyEnd& lost) {
  const job::End& end = lost.rank->end;
  if (world.job.manifest.status != 0 || lost.kind == EndKind::exited ||
      lost.rank->phase != tape::Phase::running)
    return false;
  return std::ranges::any_of(world.ranks, [&](const job::Rank& rank) {
    const job::Thread* thread = rank.main_thread();
    return rank.phase == tape::Phase::finalized && rank.end.kind == EndKind::completed &&
           rank.end.status == 0 && thread != nullptr && thread->left > end.time;
  });
}

class EndSearch {
 public:
  EndSearch(const AnalyzedWorld& world, const CauseSearch& causes) : world_(world), causes_(causes) {}

  EndVerdict run() {
    verdict_.has_vanished_ranks = std::ranges::find(all_, EndKind::vanished, &EarlyEnd::kind) != all_.end();
    verdict_.were_killed_together = were_killed_together(world_);
    const EarlyEnd* first = first_of(all_);
    if (first == nullptr) {
      if (all_.empty()) add_failing_statuses();
      return verdict_;
    }
    // One of ranks that are killed together is bound to die first.
    const bool is_first_by_chance = verdict_.were_killed_together && first->rank->end.oom_kills == 0;
    verdict_.is_interrupted =
        outsiders_.have_ended(*first) ||
        (is_first_by_chance && (has_reached_time_limit(world_) || may_be_cancelled_step(world_)));
    verdict_.is_intended = !verdict_.is_interrupted && is_global_success(first->rank->end);
    if (verdict_.is_interrupted || verdict_.is_intended) return verdict_;

    std::optional<Explanation> aftermath = crash_on_what_was_left(*first);
    verdict_.explanations.push_back(aftermath ? std::move(*aftermath) : explain(*first));
    if (!aftermath) add_later_ends(*first);
    Explanation& cause = verdict_.explanations[0];
    if (auto* killed = std::get_if<RankKilled>(&cause.facts);
        killed != nullptr && is_first_by_chance && all_.size() > 1) {
      killed->may_be_killed_together = true;
      cause.is_proven = false;
      cause.doubt = Doubt::order_of_deaths;
    }
    if (has_survived(world_, *first)) {
      for (Explanation& one : verdict_.explanations) one.outcome = job::Outcome::healthy;
      cause.alike.clear();
      return std::move(verdict_);
    }
    for (const job::Rank& rank : world_.ranks)
      if (rank.end.kind != EndKind::completed) cause.victims.push_back(rank.rank);
    return std::move(verdict_);
  }

 private:
  Explanation explain(const EarlyEnd& one) const { return causes_.behind_end(*one.rank, describe(one)); }

  Explanation describe(const EarlyEnd& one) const {
    job::End end = one.rank->end;
    end.kind = one.kind;
    std::optional<Explanation> plain;
    for_each_kind([&]<typename Kind>(Kind*) {
      if constexpr (requires { &Kind::of_end; }) {
        if (!plain) plain = Kind::of_end(world_, *one.rank, end);
      }
    });
    return std::move(plain).value();
  }

  // All ranks got to the end, and some then said that the job had failed.
  void add_failing_statuses() {
    const job::Rank* first = nullptr;
    Ranks failed;
    for (const job::Rank& rank : world_.ranks) {
      if (rank.end.kind != EndKind::completed || rank.end.status == 0 ||
          outsiders_.have_ended({&rank, rank.end.kind}))
        continue;
      failed.push_back(rank.rank);
      if (first == nullptr || rank.end.time < first->end.time) first = &rank;
    }
    if (first == nullptr) return;
    Explanation& found = verdict_.explanations.emplace_back(describe({first, first->end.kind}));
    found.culprits = std::move(failed);
  }

  // An early exit says little where a peer then crashed on what that rank had left behind.
  std::optional<Explanation> crash_on_what_was_left(const EarlyEnd& leaver) const {
    const auto crash = std::ranges::find(all_, EndKind::fault, &EarlyEnd::kind);
    if (leaver.kind != EndKind::exited || crash == all_.end()) return std::nullopt;
    Explanation found = explain(*crash);
    return found.culprits == Ranks{leaver.rank->rank} ? std::optional(std::move(found)) : std::nullopt;
  }

  // Equal for ranks that ended in one way, at one place.
  uint64_t manner_of(const EarlyEnd& one) {
    const job::Rank& rank = *one.rank;
    const uint64_t way = mix(static_cast<uint64_t>(one.kind), static_cast<uint64_t>(rank.end.signal));
    const auto [known, is_new] = manners_.try_emplace(mix(way, rank.fingerprints.place));
    if (!is_new && rank.fingerprints.place != 0) return known->second;
    const std::vector<stacks::Frame> frames = world_.job.frames(rank, world_.details(rank).end_stack);
    const stacks::Frame* frame = job::own_frame(frames);
    return known->second = frame != nullptr ? mix(hash_text(frame->module, way), frame->offset) : way;
  }

  void add_later_ends(const EarlyEnd& first) {
    std::vector<Explanation>& found = verdict_.explanations;
    std::map<uint64_t, size_t> by_manner{{manner_of(first), 0}};
    size_t allowance = world_.detail_allowance();
    for (const EarlyEnd& other : all_) {
      const job::Rank& rank = *other.rank;
      const bool is_own_doing = rank.end.is_own_doing() || other.kind == EndKind::exited;
      if (&other == &first || !is_own_doing || outsiders_.have_ended(other)) continue;
      if (const auto same = by_manner.find(manner_of(other)); same != by_manner.end()) {
        found[same->second].alike.push_back(rank.rank);
      } else if (other.kind == EndKind::fault &&
                 (rank.end.call != tape::Call::none || rank.is_runtime_thread(rank.end.tid))) {
        // A crash inside the library, after a peer has gone, is most likely its effect.
        found[0].crashed_after.push_back(rank.rank);
        found[0].outcome = job::Outcome::crash;
      } else if (other.kind == EndKind::fault && allowance != 0) {
        allowance--;
        Explanation own = explain(other);
        if (own.row() == found[0].row() && own.culprits == found[0].culprits) continue;
        by_manner[manner_of(other)] = found.size();
        found.push_back(std::move(own));
      }
    }
  }

  const AnalyzedWorld& world_;
  const CauseSearch& causes_;
  const std::vector<EarlyEnd> all_ = early_ends(world_);
  const Outsiders outsiders_{world_.job.manifest, all_};
  std::map<uint64_t, uint64_t> manners_;  // of ranks that look alike
  EndVerdict verdict_;
};

}  // namespace

EndVerdict judge_ends(const AnalyzedWorld& world, const CauseSearch& causes) {
  return EndSearch(world, causes).run();
}

}  // namespace ranktape::diagnose
