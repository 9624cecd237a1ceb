// Buffers and windows whose memory was released while MPI still had it.
#include <fmt/format.h>

#include <algorithm>

#include "diagnose/below.h"
#include "job/activity.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;
using tape::Operation;

constexpr const char* kKeepAdvice =
    "Keep the buffer until MPI_Wait or MPI_Test has completed its request. Look for a free, a resize, or the "
    "end of a scope.";

bool is_inside_call(const job::Rank& rank, const Operation& operation) {
  return std::any_of(rank.tape.threads.begin(), rank.tape.threads.end(), [&](const tape::Thread& thread) {
    return &operation == &thread.call || &operation == &thread.second;
  });
}

// With MPI_BOTTOM, the address is in the datatype.
bool has_lost_buffer(const job::Rank& rank, const Operation& operation) {
  return operation.buffer >= tape::kPage && operation.bytes != 0 && operation.bytes != tape::kNoSize &&
         operation.action != tape::Action::buffered_send && !tape::is_shmem(operation.call) &&
         !job::was_mapped(rank, operation.buffer);
}

Finding lost_buffer(const Symptom& symptom, const job::Rank& owner, const Operation& operation) {
  const job::Job& job = symptom.scene.job;
  const std::optional<job::Place> posted = job::place_of_operation(job, owner, operation);
  Finding finding{.kind = job::Kind::buffer_released, .culprits = {owner.rank}};
  const bool blocks = is_inside_call(owner, operation);
  finding.summary = fmt::format("The buffer that rank {} gave to {}{} is {}.", owner.rank,
                                call_name(operation.call), at_text(posted),
                                blocks ? "not mapped: it was released, or was never valid"
                                       : "no longer mapped, and the operation has not completed");
  finding.evidence.push_back(fmt::format(
      "the buffer is {}; the operation is {}, since {}", range_text(operation.buffer, operation.bytes),
      job::envelope_text(job, owner, operation), job::moment_text(job, owner.time_of(operation.since))));
  if (&owner != &symptom.rank)
    finding.evidence.push_back(fmt::format("rank {} {}", owner.rank, doing_text(symptom.scene, owner.rank)));
  finding.advice = blocks ? "Check where that pointer comes from, and what has freed it." : kKeepAdvice;
  add_place(finding, posted);
  return finding;
}

std::optional<Finding> lost_window(const Symptom& symptom, const job::Rank& owner) {
  const tape::Thread* thread = symptom.rank.main_thread();
  for (const tape::Comm& window : owner.tape.comms) {
    if (window.call != tape::Call::MPI_Win_create || window.freed != 0 || window.bytes == 0) continue;
    const bool is_hit = &owner == &symptom.rank && symptom.address - window.base < window.bytes;
    const bool is_used = thread != nullptr && thread->inside != 0 && thread->call.comm == window.id;
    if ((!is_hit && !is_used) || job::was_mapped(owner, window.base)) continue;
    Finding finding{.kind = job::Kind::buffer_released, .proven = is_hit, .culprits = {owner.rank}};
    finding.summary = fmt::format("Rank {} has released the memory of {}, which it has not freed.",
                                  owner.rank, job::comm_text(symptom.scene.job, owner, window.id));
    finding.evidence.push_back(
        fmt::format("the window is {}, which is no longer mapped", range_text(window.base, window.bytes)));
    finding.advice = "Free the memory only after MPI_Win_free, or let MPI_Win_allocate own it.";
    add_place(finding, job::place_of_site(symptom.scene.job, owner, window.site));
    return finding;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> buffer_released(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  if (!symptom.is_hang() && !symptom.is_in_library()) return std::nullopt;
  for (const Operation* operation : job::pending(rank)) {
    // A bad pointer that faults in the very call that was given it needs no other name.
    const bool is_hit =
        symptom.address - operation->buffer < operation->bytes && !is_inside_call(rank, *operation);
    if ((symptom.is_fault() && !is_hit) || !has_lost_buffer(rank, *operation)) continue;
    Finding finding = lost_buffer(symptom, rank, *operation);
    finding.proven = symptom.is_fault();
    return finding;
  }
  if (std::optional<Finding> finding = lost_window(symptom, rank); finding || symptom.is_hang())
    return finding;

  // On one host a rank reads its peer's buffer itself, and is then the one that fails.
  for (const job::Rank& peer : symptom.scene.world.ranks) {
    if (&peer == &rank || (symptom.is_fault() && job::locate(rank, symptom.address).segment == nullptr))
      continue;
    for (const Operation* operation : job::pending(peer)) {
      const bool concerns = operation->peer == rank.rank || operation->peer == tape::kAnyPeer ||
                            operation->action == tape::Action::collective;
      if (concerns && has_lost_buffer(peer, *operation)) return lost_buffer(symptom, peer, *operation);
    }
    if (std::optional<Finding> finding = lost_window(symptom, peer)) return finding;
  }
  return std::nullopt;
}

void add_dead_buffers(const Scene& scene, const job::Rank& rank, Defects& defects) {
  for (const tape::Incident& incident : rank.tape.incidents) {
    if (incident.kind != tape::IncidentKind::dead_buffer) continue;
    const auto call = static_cast<tape::Call>(incident.values[2]);
    const std::optional<job::Place> posted = job::place_of_site(scene.job, rank, incident.values[1]);
    Finding finding{.kind = job::Kind::buffer_released, .culprits = {rank.rank}, .advice = kKeepAdvice};
    finding.summary = fmt::format(
        "Rank {} gave {}{} a buffer on the stack, and its function returned before the request was "
        "completed{}.",
        rank.rank, call_name(call), at_text(posted), during_text(scene, rank, incident));
    finding.evidence.push_back(
        fmt::format("the buffer, at {:#x}, was then below the stack pointer", incident.values[0]));
    add_place(finding, posted);
    add_place(finding, job::place_of_site(scene.job, rank, incident.site));
    defects.push_back(
        {.finding = std::move(finding),
         .origin = &rank,
         .ticks = incident.latest,
         .site = incident.site,
         .writes = tape::role(call) == tape::Role::receive || tape::is_collective(tape::role(call))});
  }
}

}  // namespace ranktape::diagnose
