#include "diagnose/symptom.h"

#include <csignal>
#include <cstring>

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

bool Symptom::may_come_from_below() const {
  if (is_hang()) return true;
  if (const job::CallError* error = error_before_end(rank))
    return !tells_of_arguments(world.job.text(rank, error->message));
  return plain.blame != job::Blame::program && is_in_library();
}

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

// The numbers of the error classes differ between libraries, but all word these alike.
bool tells_of_arguments(std::string_view message) {
  const std::string whole(message);
  return std::ranges::any_of(std::array{"invalid", "truncat", "null pointer", "aliased", "overlap",
                                        "RMA_SYNC", "wrong synchronization", "RMA_RANGE"},
                             [&](const char* word) { return strcasestr(whole.c_str(), word) != nullptr; });
}

bool is_of_unmade_window(const job::End& end) {
  return tape::has_argument(end.call, "W") && end.message.find("MPI_ERR_WIN") != std::string::npos;
}

const job::CallError* error_before_end(const job::Rank& rank) {
  const job::Thread* thread = rank.thread(rank.end.tid);
  return thread != nullptr && thread->error.time != 0 && rank.end.time - thread->error.time < kSoonAfter
             ? &thread->error
             : nullptr;
}

}  // namespace ranktape::diagnose
