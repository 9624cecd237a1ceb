// One-sided calls that do not return: for a lock, or for their target.
#include <algorithm>

#include "diagnose/findings.h"
#include "job/activity.h"
#include "job/addresses.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;

const Reason& longest(std::span<const Reason> reasons) {
  return *std::max_element(reasons.begin(), reasons.end(), [](const Reason& a, const Reason& b) {
    return job::quiet_ns(a.rank()) < job::quiet_ns(b.rank());
  });
}

// The endpoint to `target` that the origin's flush waits on, and the worker at its other end, if they are
// known.
struct Link {
  const tape::Flush* flush = nullptr;
  const tape::Endpoint* endpoint = nullptr;
  const tape::Worker* worker = nullptr;
};

Link link_to(const Reason& reason, const job::Rank& target) {
  const tape::Flush* flush = job::open_flush(reason.rank(), *reason.wait->thread);
  for (const tape::Flush& other : reason.rank().tape.flushes)
    for (const tape::Worker& worker : target.tape.workers)
      if (other.life.ended == 0 && other.life.tid == reason.wait->thread->tid && other.peer_uuid != 0 &&
          other.peer_uuid == worker.uuid)
        flush = &other;
  for (const tape::Endpoint& endpoint : reason.rank().whole().tape.endpoints) {
    if (flush == nullptr || endpoint.peer_uuid == 0 || !is_flushed_by(endpoint, *flush)) continue;
    for (const tape::Worker& worker : target.tape.workers)
      if (worker.uuid == endpoint.peer_uuid) return {flush, &endpoint, &worker};
    if (endpoint.uuid != 0 && flush->endpoint != 0) return {flush, &endpoint};
  }
  return {flush};
}

bool is_starved(const Reason& reason, const job::Rank& target) {
  const tape::Worker* worker = link_to(reason, target).worker;
  return worker != nullptr && job::is_neglected(target, *worker);
}

// Of several targets, those that can be seen not to answer.
std::vector<int32_t> silent_targets(const Scene& scene, const Reason& reason) {
  std::vector<int32_t> silent;
  for (const int32_t number : *reason.need->blamed) {
    const job::Rank* target = scene.world.find(number);
    if (target != nullptr &&
        (link_to(reason, *target).worker != nullptr ? is_starved(reason, *target)
                                                    : job::state_of(*target) == "outside"))
      silent.push_back(number);
  }
  return silent;
}

void add_flush_evidence(Finding& finding, const Scene& scene, const Reason& reason, const job::Rank& target) {
  const job::Rank& origin = reason.rank();
  const auto [flush, endpoint, serving] = link_to(reason, target);
  std::string line = fmt::format(
      "{}: {} began at {}",
      endpoint != nullptr ? job::endpoint_text(scene.peers, origin, *endpoint)
                          : fmt::format("ranks {} -> {}", origin.rank, target.rank),
      endpoint != nullptr && endpoint->life.ended != 0 ? "its close, which flushes it,"
      : flush != nullptr && !tape::has_trait(flush->life.call, tape::kRemoteAccess)
          ? "flush"
          : call_name(reason.operation().call),
      job::moment_text(scene.job,
                       origin.time_of(flush != nullptr ? flush->life.created : reason.operation().since)));
  for (const tape::Channel& channel : origin.tape.channels)
    if (channel.comm == reason.operation().comm && channel.peer == target.rank &&
        channel.tag == tape::kRmaTag && channel.sent > channel.received)
      line += fmt::format(", {} outstanding{} on {}", counted(channel.sent - channel.received, "operation"),
                          at_text(job::place_of_site(scene.job, origin, channel.send_site)),
                          job::comm_text(scene.job, origin, channel.comm));
  finding.evidence.push_back(line);

  for (const tape::Worker& worker : target.tape.workers) {
    if ((worker.life.ended != 0 && &worker != serving) || finding.evidence.size() > kMostLines) continue;
    const uint64_t idle = job::idle_ns(target, worker);
    finding.evidence.push_back(
        fmt::format("rank {}, worker {}{}: {}", target.rank, &worker - target.tape.workers.data(),
                    &worker == serving ? ", which serves this endpoint" : "",
                    worker.life.ended != 0
                        ? "destroyed at " + job::moment_text(scene.job, target.time_of(worker.life.ended))
                    : worker.progress == 0 ? "never progressed"
                    : idle >= job::kSettled
                        ? "last progressed at about " + job::moment_text(scene.job, target.seen() - idle)
                        : fmt::format("is being progressed, {} so far", counted(worker.progress, "poll"))));
  }
}

}  // namespace

Finding lock_held(const Scene& scene, std::span<const Reason> waiters) {
  Finding finding{.kind = job::Kind::lock_held};
  std::vector<Reason> ordered{longest(waiters)};
  ordered.insert(ordered.end(), waiters.begin(), waiters.end());
  for (const Reason& waiter : ordered) {
    for (const int32_t number : *waiter.need->blamed) {
      if (std::find(finding.culprits.begin(), finding.culprits.end(), number) != finding.culprits.end())
        continue;
      finding.culprits.push_back(number);
      if (finding.culprits.size() > kMostLines) continue;
      const job::Rank& holder = *scene.world.find(number);
      const tape::Lock& lock = *conflicting_locks(holder, waiter.rank(), waiter.operation())[0];
      const std::optional<job::Place> taken = job::place_of_site(scene.job, holder, lock.site);
      const bool is_variable = lock.target == tape::kNoPeer;
      const std::string what =
          is_variable ? "the lock"
                      : fmt::format("{} lock on {}", lock.exclusive != 0 ? "an exclusive" : "a shared",
                                    lock.target >= 0 ? fmt::format("rank {}", lock.target) : "all ranks");
      add_place(finding, taken);
      add_place_of_rank(finding, scene, number);
      finding.evidence.push_back(
          fmt::format("rank {} took {} at {}{}{}, and has not unlocked it", number, what,
                      job::moment_text(scene.job, holder.time_of(lock.since)), at_text(taken),
                      is_variable ? "" : ", in " + job::comm_text(scene.job, holder, lock.window)));
      if (!finding.summary.empty()) continue;
      finding.summary = fmt::format("Rank {} {} for ", waiter.rank().rank, waited_text(scene, *waiter.wait));
      finding.summary += &holder == &waiter.rank()
                             ? fmt::format("{} that it holds itself{}.", what, at_text(taken))
                             : fmt::format("rank {}, which holds {}{} and {}.", number, what, at_text(taken),
                                           doing_text(scene, number));
    }
  }
  add_places(finding, scene, ordered[0]);
  finding.culprits = *make_set(std::move(finding.culprits));
  finding.advice =
      "Unlock on every path, before any call that waits for another rank. Take several locks in one order "
      "everywhere.";
  return finding;
}

Finding flush_stalled(const Scene& scene, std::span<const Reason> flushes) {
  Finding finding{.kind = job::Kind::flush_stalled};
  std::vector<Reason> explained;
  for (const Reason& flush : flushes) {
    const std::vector<int32_t> silent = silent_targets(scene, flush);
    finding.culprits.insert(finding.culprits.end(), silent.begin(), silent.end());
    if (!silent.empty()) explained.push_back(flush);
  }
  const Reason reason = longest(explained.empty() ? flushes : explained);
  const std::vector<int32_t> targets =
      explained.empty() ? *reason.need->blamed : silent_targets(scene, reason);
  finding.culprits = *make_set(explained.empty() ? targets : finding.culprits);
  const int32_t number = targets[0];
  const job::Rank* target = scene.world.find(number);
  const bool is_direct = tape::is_transport(reason.operation().call);
  const bool is_closing = reason.operation().call == tape::Call::MPI_Finalize;
  const bool is_away = !is_direct && target != nullptr && job::state_of(*target) == "outside";
  const bool starved = target != nullptr && !is_away && is_starved(reason, *target);
  finding.summary = fmt::format(
      "Rank {} {} for rank {}, which {}{}.", reason.rank().rank, waited_text(scene, *reason.wait), number,
      doing_text(scene, number),
      starved ? fmt::format(" and has stopped progressing the UCX worker that serves this {}",
                            is_direct || is_closing || tape::is_shmem(reason.operation().call) ? "endpoint"
                                                                                               : "window")
              : "");
  add_place_of_rank(finding, scene, number);
  add_places(finding, scene, reason);
  if (target != nullptr) add_flush_evidence(finding, scene, reason, *target);
  if (finding.culprits.size() > 1)
    finding.evidence.push_back(fmt::format("operations are outstanding to {}", ranks_text(finding.culprits)));
  if (is_closing) {
    if (target != nullptr && target->main_thread() != nullptr)
      if (const std::string sleep = sleep_text(*target, target->main_thread()->tid); !sleep.empty())
        finding.evidence.push_back(fmt::format("rank {} is {}", number, sleep));
    finding.advice =
        "The library stops answering before all peers have closed their endpoints, which is no fault of the "
        "program. Try another transport (UCX_TLS) or a newer release, and report this recording to its "
        "authors.";
  } else if (is_direct || tape::is_shmem(reason.operation().call)) {
    finding.advice = fmt::format(
        "On this transport the target has to answer. Let rank {} call {} while its peers may flush, or use a "
        "transport with remote access in hardware.",
        number,
        tape::layer_of(reason.operation().call) == tape::Layer::native ? "receive"
        : is_direct                                                    ? "ucp_worker_progress on that worker"
                                                                       : "OpenSHMEM now and then");
  } else if (is_away) {
    finding.advice = fmt::format(
        "On this transport the target has to be inside MPI to answer. Let rank {} call MPI now and then "
        "(MPI_Iprobe will do), or turn on the library's asynchronous progress.",
        number);
  } else if (starved) {
    finding.advice =
        "The target's library polls another worker than the window's. Try another one-sided component (in "
        "Open MPI, --mca osc ^ucx) or a newer release, and report this recording to its authors.";
  } else {
    finding.advice =
        "The target is inside MPI, so the operation is slow or was lost below it. If it is small, try "
        "another transport (UCX_TLS) or one-sided component.";
  }
  return finding;
}

}  // namespace ranktape::diagnose
