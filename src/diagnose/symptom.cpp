#include "diagnose/symptom.h"

#include <csignal>

namespace ranktape::diagnose {
namespace {

const job::End& no_end() {
  static const job::End none;
  return none;
}

}  // namespace

Symptom::Symptom(const AnalyzedWorld& analyzed, const job::Rank& failed, const Explanation& looks)
    : world(analyzed),
      rank(failed),
      plain(looks),
      end(is_hang() ? no_end() : failed.end),
      time(is_hang() ? failed.seen - failed.quiet_ns() : end.time),
      is_fault(end.is_trap() && end.code != SI_KERNEL && (end.signal == SIGSEGV || end.signal == SIGBUS)),
      address(is_fault ? end.address : 0) {
  if (end.has_stack()) frames = world.job.frames(rank, world.details(rank).end_stack);
}

bool Symptom::is_in_library() const { return has_ended_in_library(end, frames); }

bool Symptom::follows(const job::Incident& incident) const {
  // The program has seen such a failure itself, or it struck between its calls.
  if (incident.call == tape::Call::none || tape::is_transport(incident.call))
    return incident.latest + kSoonAfter > time;
  for (const job::Thread& thread : rank.threads) {
    if (thread.is_inside && !thread.of_runtime && incident.latest >= thread.call.since) return true;
    if (thread.error.site == incident.site && thread.error.time + kSoonAfter > time) return true;
  }
  return std::ranges::any_of(rank.operations, [&](const job::Operation& operation) {
    return operation.site == incident.site && operation.since <= incident.latest;
  });
}

bool has_ended_in_library(const job::End& end, std::span<const stacks::Frame> frames) {
  for (const stacks::Frame& frame : frames)
    if (frame.origin != stacks::Origin::system) return frame.origin == stacks::Origin::runtime;
  return end.has_stack() && end.call != tape::Call::none;
}

const job::CallError* error_before_end(const job::Rank& rank) {
  const job::Thread* thread = rank.thread(rank.end.tid);
  return thread != nullptr && thread->error.time != 0 && rank.end.time - thread->error.time < kSoonAfter
             ? &thread->error
             : nullptr;
}

}  // namespace ranktape::diagnose
