// The families of findings. Those about waits leave confidence and victims to hangs.cpp.
#pragma once

#include "diagnose/below.h"
#include "diagnose/phrases.h"
#include "job/ends.h"

namespace ranktape::diagnose {

// hangs.cpp: waits that are proven, or longer than `threshold_ns`.
std::vector<Finding> find_hangs(Scene& scene, uint64_t threshold_ns);

// cycles.cpp: the cause among ranks that wait for each other.
Finding explain_cycle(Scene& scene, const Blame& blame, const std::vector<int32_t>& ranks);
Finding thread_deadlock(const Scene& scene, const job::Rank& rank);

// messages.cpp
bool has_near_miss(const Scene& scene, const Reason& receive);
// Whether the last message that the source sent to anyone is a near miss, of a kind never received before.
bool has_stray_message(const Scene& scene, const Reason& receive);
Finding unmatched_message(const Scene& scene, const Reason& receive);

// mismatches.cpp
Finding collective_mismatch(const Scene& scene, const Mismatch& mismatch);
// The minority is at fault, unless `culprit` is known.
Finding communicator_mismatch(const Scene& scene, std::span<const Reason> collectives,
                              std::optional<int32_t> culprit = {});
// Where one rank calls at its peers' line, but with a communicator that it has not used there before.
std::optional<Finding> changed_communicator(const Scene& scene, std::span<const Reason> collectives);

// windows.cpp
Finding lock_held(const Scene& scene, std::span<const Reason> waiters);
Finding flush_stalled(const Scene& scene, std::span<const Reason> flushes);

// memory_waits.cpp
Finding wait_unsatisfied(Scene& scene, std::span<const Reason> waiters);

// absences.cpp: `waiter` is the longest wait for one of `ranks`.
Finding rank_outside(const Scene& scene, const std::vector<int32_t>& ranks, const Reason& waiter);
Finding rank_stopped(const Scene& scene, const std::vector<int32_t>& ranks, const Reason& waiter);
Finding stall(const Scene& scene, const std::vector<int32_t>& ranks, const Reason& waiter);

// failures.cpp: how ranks ended before their time.
struct Failures {
  std::vector<Finding> findings;
  bool interrupted = false;
  bool vanished = false;
  bool intended = false;  // one rank ended the job for all, with success
};
Failures find_failures(Scene& scene, const Defects& defects);

// crashes.cpp
Finding explain_fault(const Scene& scene, const job::Rank& rank);
// The places on the stack of a rank's ending, and then its call.
void add_ending_places(Finding& finding, const Scene& scene, const job::Rank& rank);

// exits.cpp
Finding rank_killed(const Scene& scene, const job::Rank& rank, const job::End& end);
Finding rank_exited(const Scene& scene, const job::Rank& rank, const job::End& end);
Finding library_error(Scene& scene, const job::Rank& rank, const job::End& end);

// hosts.cpp: `symptom` is what the others show, or null if the launcher ended them.
std::optional<Finding> host_lost(const Scene& scene, const Finding* symptom);

// setup.cpp
std::optional<Finding> wrong_launcher(const job::World& world);

}  // namespace ranktape::diagnose
