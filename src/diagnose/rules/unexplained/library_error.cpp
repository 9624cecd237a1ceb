// library-error: an error handler or MPI_Abort ended a rank.
#include <cstring>

#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

using Misuse = LibraryError::Misuse;

// Where the call itself shows what was wrong with it.
Misuse misuse_in(const AnalyzedWorld& world, const job::End& end, const job::Operation& call) {
  if (end.call == tape::Call::none || tape::role(end.call) == tape::Role::abort) return Misuse::none;
  if (end.phase == tape::Phase::finalized) return Misuse::after_finalize;
  if (end.phase == tape::Phase::started && tape::layer_of(end.call) == tape::Layer::mpi)
    return Misuse::before_init;
  return tape::is_shmem(end.call) && std::max(call.peer, call.root) >= world.size ? Misuse::no_such_pe
                                                                                  : Misuse::none;
}

// A library has only so many communicators, and may call their lack an internal error.
std::optional<LibraryError::Leak> leak_of(const job::Rank& rank) {
  if (rank.unrecorded_comms == 0 || !tape::makes_comm(rank.end.call)) return std::nullopt;
  std::map<job::Site, LibraryError::Leak> by_site;
  for (const job::Comm& comm : rank.comms)
    if (comm.freed == 0) by_site.try_emplace(comm.site, LibraryError::Leak{&comm, 0}).first->second.count++;
  const auto most = std::ranges::max_element(by_site, {}, [](const auto& one) { return one.second.count; });
  return most != by_site.end() ? std::optional(most->second) : std::nullopt;
}

// A message that is longer than its receive is the commonest error, and its sender is half of it.
const Flow* oversized_message(const AnalyzedWorld& world, const job::Rank& rank,
                              const job::Operation& receive) {
  const Match match = receive.is_receive_or_probe() ? world.matching.of_receive(rank, receive) : Match{};
  for (const Flow& flow : match.found ? world.matching.inbox(rank.rank) : std::span<const Flow>())
    if (flow.envelope.comm == receive.comm && flow.envelope.source == match.peer && flow.claimed != 0 &&
        (receive.tag == tape::kAnyTag || receive.tag == flow.envelope.tag) && flow.at_sender != nullptr &&
        flow.at_sender->last_send_bytes > receive.bytes)
      return &flow;
  return nullptr;
}

// A collective that truncates a message, though all its members gave the same size, is not theirs to answer
// for.
bool is_agreed_size_truncated(const AnalyzedWorld& world, const job::Rank& rank, const job::End& end) {
  const job::Thread* thread = rank.thread(end.tid);
  const job::Comm* comm =
      thread != nullptr && thread->call.is_collective() ? rank.comm(thread->call.comm) : nullptr;
  if (comm == nullptr || thread->call.bytes == tape::kNoSize ||
      strcasestr(end.message.c_str(), "truncat") == nullptr || !world.missing.empty() ||
      !world.is_sure_everywhere(*comm))
    return false;
  // A member that is far ahead has forgotten what it gave.
  return std::ranges::none_of(world.ranks, [&](const job::Rank& member) {
    const job::Comm* theirs = member.comm(comm->id);
    return theirs != nullptr && theirs->collectives_entered >= thread->call.collective_number &&
           theirs->collective(thread->call.collective_number) == nullptr;
  });
}

bool has_complained_of_arguments(const AnalyzedWorld& world, const job::Rank& rank, const job::End& end) {
  if (tells_of_arguments(end.message))
    return !is_agreed_size_truncated(world, rank, end) && !is_of_unmade_window(end);
  // The library may have ended the rank with no error handler, and MPICH gives the cause last, where it is
  // cut off.
  return (end.message.empty() || rank.library == tape::Library::mpich) &&
         std::ranges::any_of(rank.incidents, [&](const job::Incident& one) {
           const auto* line = one.as<job::LogLine>();
           return line != nullptr && one.layer == tape::Layer::mpi && one.latest + kSoonAfter > end.time &&
                  tape::role(one.call) != tape::Role::init &&
                  tells_of_arguments(world.job.text(rank, line->text));
         });
}

}  // namespace

std::optional<Explanation> LibraryError::of_end(const AnalyzedWorld& world, const job::Rank& rank,
                                                const job::End& end) {
  if (end.kind != job::EndKind::aborted && end.kind != job::EndKind::failed) return std::nullopt;
  LibraryError facts{&rank};
  if (const job::Thread* thread = rank.thread(end.tid); thread != nullptr && thread->is_recorded) {
    facts.misuse = misuse_in(world, end, thread->call);
    facts.leak = leak_of(rank);
  }
  for (const job::Operation& operation : rank.operations)
    if (operation.awaited_by == end.tid && facts.large_message == nullptr &&
        (facts.large_message = oversized_message(world, rank, operation)) != nullptr)
      facts.small_receive = &operation;
  // A program that aborts after an error may have been right to.
  const bool is_own_choice = end.kind == job::EndKind::aborted && error_before_end(rank) == nullptr;
  const job::CallError* error = error_before_end(rank);
  const bool is_programs = is_own_choice || facts.misuse != Misuse::none || facts.leak ||
                           facts.large_message != nullptr || has_complained_of_arguments(world, rank, end) ||
                           (error != nullptr && tells_of_arguments(world.job.text(rank, error->message)));
  const bool has_other_sender =
      facts.large_message != nullptr && facts.large_message->envelope.source != rank.rank;
  return Explanation{.facts = facts,
                     .culprits = {rank.rank},
                     .doubt = has_other_sender ? Doubt::tie
                              : is_programs    ? Doubt::none
                                               : Doubt::inside_library,
                     .blame = is_programs ? job::Blame::program : job::Blame::unknown,
                     .is_proven = true,
                     .outcome = job::Outcome::error};
}

}  // namespace ranktape::diagnose
