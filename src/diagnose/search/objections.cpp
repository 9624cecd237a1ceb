// Checks the recorded calls for what MPI demands, and the failure for signs of another cause than the
// library.
#include <cerrno>
#include <cstring>

#include "base/quantities.h"
#include "diagnose/search/inquire.h"

namespace ranktape::diagnose {
namespace {

using stacks::Frame;
using tape::Role;

bool mentions(std::string_view text, std::initializer_list<const char*> words) {
  const std::string whole(text);
  return std::ranges::any_of(words,
                             [&](const char* word) { return strcasestr(whole.c_str(), word) != nullptr; });
}

bool has_mismatch(const AnalyzedWorld& world, const job::Rank& rank) {
  return std::ranges::any_of(rank.comms, [&](const job::Comm& comm) {
    return !world.collectives.mismatches_on(rank, comm).empty();
  });
}

bool has_unmapped_buffer(const AnalyzedWorld& world, const job::Rank& rank) {
  return std::ranges::any_of(rank.operations, [&](const job::Operation& one) {
    // A collective's buffer may be MPI_IN_PLACE, or of no significance on this member.
    return !one.is_collective() && one.buffer != 0 && one.bytes != 0 &&
           !world.details(rank).was_mapped(one.buffer);
  });
}

bool has_unknown_handle(const job::Rank& rank, const job::Operation* call) {
  if (std::ranges::any_of(rank.threads,
                          [](const job::Thread& one) { return one.is_inside && one.has_unknown_requests; }))
    return true;
  if (call == nullptr || tape::layer_of(call->call) != tape::Layer::mpi ||
      !tape::has_argument(call->call, "cwf"))
    return false;
  const job::Comm* comm = rank.comm(call->comm);
  return comm != nullptr ? comm->freed != 0 : call->comm != tape::kSelfComm;
}

// A thread may have left its call between the failure and the look at it.
bool has_threads_at_once(const job::Rank& rank) {
  constexpr uint64_t kAtOnce = 50 * kMillisecond;
  const job::Time time = rank.end.time != 0 ? rank.end.time : rank.seen;
  return !rank.is_thread_multiple && std::ranges::count_if(rank.threads, [&](const job::Thread& one) {
                                       return one.is_programs() &&
                                              (one.is_inside || one.left + kAtOnce > time);
                                     }) > 1;
}

bool has_left_pending(const AnalyzedWorld& world, const job::Operation* call) {
  if (call == nullptr || !tape::is_one_of<Role::finalize, Role::free_comm>(tape::role(call->call)))
    return false;
  return std::ranges::any_of(world.ranks, [&](const job::Rank& rank) {
    return std::ranges::any_of(rank.operations, [](const job::Operation& one) { return !one.is_blocking; }) ||
           std::ranges::any_of(world.matching.inbox(rank.rank),
                               [](const Flow& flow) { return flow.unclaimed() != 0; });
  });
}

Objection objection_in_calls(const AnalyzedWorld& world, const Inside& inside) {
  for (const job::Rank* rank : {inside.rank, inside.served_rank}) {
    if (rank == nullptr) continue;
    if (has_mismatch(world, *rank)) return Objection::mismatch;
    if (has_unmapped_buffer(world, *rank)) return Objection::unmapped_buffer;
  }
  if (std::ranges::any_of(world.ranks, has_threads_at_once)) return Objection::threads;
  // Only the calls of MPI and OpenSHMEM are recorded with all that is demanded of them.
  const job::Rank& rank = *inside.rank;
  if (!world.missing.empty() || rank.unrecorded || rank.library == tape::Library::none ||
      rank.library == tape::Library::unknown || rank.has_lost(tape::Loss::requests) ||
      rank.has_lost(tape::Loss::comms) ||
      (inside.call != nullptr ? tape::is_transport(inside.call->call)
                              : !rank.is_runtime_thread(rank.end.tid)))
    return Objection::unrecorded;
  if (has_unknown_handle(rank, inside.call)) return Objection::unknown_handle;
  return has_left_pending(world, inside.call) ? Objection::left_pending : Objection::none;
}

bool carries_data(const job::Operation& operation) {
  return operation.bytes != 0 && (operation.is_message() || tape::has_argument(operation.call, "bBnNjJL"));
}

// A buffer that is null, too short or freed gives an address near zero, or near memory that is mapped.
bool may_be_of_buffer(const job::RankDetails& details, const job::End& end) {
  constexpr uint64_t kNear = uint64_t{256} << 20;
  return end.address < kNear || details.maps.empty() || details.are_maps_cut ||
         std::ranges::any_of(details.maps, [&](const stacks::Mapping& one) {
           return end.address + kNear > one.low && end.address < one.high + kNear;
         });
}

// In a library without names, any function may be one that copies.
bool may_copy(const Frame& frame, bool is_address_of_buffer) {
  if (frame.origin != stacks::Origin::runtime) return true;
  const std::string_view module = file_name(frame.module);
  if (frame.function.empty())
    return is_address_of_buffer && (!module.starts_with("mca_") || module.starts_with("mca_op_"));
  return mentions(frame.function,
                  {"copy", "cpy", "pack", "convertor", "_op_", "reduce_local", "typerep", "yaks"});
}

Objection objection_to_crash(const AnalyzedWorld& world, const Signal& crash, const Inside& inside) {
  using Reason = Signal::Reason;
  // The program's function is above these, and the library's checks of arguments are at most one call deeper.
  constexpr size_t kShallow = 2;
  if (inside.stacks.empty()) return Objection::unrecorded;
  const std::span<const Frame> frames = inside.stacks[0].frames;
  switch (crash.reason) {
    case Reason::assertion:
    case Reason::abort:
    case Reason::integer_division: return Objection::none;
    case Reason::in_place:
      // Only then is it known to have been given where it may be.
      return inside.call->root == inside.rank->rank && tape::role(inside.call->call) == Role::to_root &&
                     inside.call->buffer == inside.rank->end.address
                 ? Objection::none
                 : Objection::in_arguments;
    case Reason::bad_address:
    case Reason::unreported_address:
    case Reason::bad_jump: break;
    case Reason::corrupt_heap:
    case Reason::checked_overrun: return Objection::in_buffer;
    default: return Objection::awaits_outside;
  }
  if (inside.call != nullptr && tape::role(inside.call->call) != Role::init &&
      tape::role(inside.call->call) != Role::finalize &&
      static_cast<size_t>(std::ranges::count_if(frames, [](const Frame& one) {
        return !one.inlined && one.origin == stacks::Origin::runtime;
      })) <= kShallow)
    return Objection::in_arguments;
  const bool has_data = (inside.call != nullptr && carries_data(*inside.call)) ||
                        std::ranges::any_of(inside.rank->operations, carries_data);
  return has_data && may_copy(frames.back(), may_be_of_buffer(world.details(*inside.rank), inside.rank->end))
             ? Objection::in_buffer
             : Objection::none;
}

Objection objection_to_error(const AnalyzedWorld& world, const Explanation& error, const Inside& inside) {
  const job::End& end = inside.rank->end;
  // All members gave this collective the same size, so nothing of theirs can be too long for it.
  if (inside.call != nullptr && inside.call->is_collective() && inside.call->bytes != tape::kNoSize &&
      mentions(end.message, {"truncat"}))
    return Objection::none;
  if (inside.call != nullptr && tape::role(inside.call->call) == Role::init) return Objection::awaits_outside;
  const bool has_asserted = std::ranges::any_of(error.complaints, [&](const Complaint& one) {
    const auto* line = one.incident->as<job::LogLine>();
    return line != nullptr && mentions(world.job.text(*one.rank, line->text), {"assert"});
  });
  return has_asserted || mentions(end.message, {"MPI_ERR_INTERN", "internal MPI error", "internal error",
                                                "unsupported", "not supported", "not implemented"})
             ? Objection::none
             : Objection::reported;
}

// Not every system call can be seen to fail, but a library tells of one that makes it give up.
bool has_complained_of_system(const AnalyzedWorld& world, const Explanation& error) {
  return std::ranges::any_of(error.complaints, [&](const Complaint& one) {
    const auto* line = one.incident->as<job::LogLine>();
    return line == nullptr ||
           mentions(world.job.text(*one.rank, line->text),
                    {"not permitted", "permission denied", "no such", "no space", "cannot allocate",
                     "out of memory", "too many open", "connection re", "timed out", "unreachable", "errno"});
  });
}

// At a rate that any network or memory beats by far.
bool may_be_slow(const AnalyzedWorld& world, const WaitEdge& edge) {
  constexpr double kSlowBytesPerSecond = 10e6;
  const job::Operation& operation = edge.operation();
  if (operation.has_user_reduction || edge.wait->is_indirect) return true;
  double bytes = operation.bytes != tape::kNoSize ? static_cast<double>(operation.bytes) : 0;
  if (const job::Comm* comm = edge.rank().comm(operation.comm);
      comm != nullptr && operation.is_collective()) {
    if (!tape::has_reduction(operation.call)) bytes *= std::min<double>(comm->members.size, world.size);
    for (const job::CountedCollectives& counted : comm->counted)
      if (counted.covers(operation.collective_number))
        bytes = static_cast<double>(counted.sums.sent + counted.sums.received);
  }
  return bytes > kSlowBytesPerSecond * static_cast<double>(edge.waited_ns()) / kSecond;
}

// The ranks of a call on a file wait for each other by spinning, and for the disk by sleeping.
bool awaits_outside(const Wait& wait) {
  const tape::Call call = wait.thread->call.call;
  if (tape::role(call) == Role::init) return true;
  if (!tape::has_argument(call, "fHv")) return tape::role(call) == Role::open_ended;
  return wait.thread->state != job::KernelState::running;
}

// It is inside a call, or makes one after another.
bool is_in_mpi(const job::Rank* rank) {
  const job::Thread* thread = rank != nullptr ? rank->main_thread() : nullptr;
  return thread != nullptr && !rank->is_stopped() && rank->phase != tape::Phase::finalized &&
         (thread->activity != job::Activity::outside || thread->quiet_ns < job::kSettled);
}

// Such as a wait for requests whose peers are all MPI_PROC_NULL.
bool has_nothing_to_await(const WaitEdge& edge) {
  const job::Thread& thread = *edge.wait->thread;
  return &edge.operation() == &thread.call && tape::is_on_requests(tape::role(thread.call.call)) &&
         !thread.has_unknown_requests;
}

Objection objection_to_wait(const AnalyzedWorld& world, const WaitEdge& waiter, const Inquiry& inquiry) {
  for (const Wait& wait : world.waits()) {
    if (wait.is_over()) continue;
    if (awaits_outside(wait)) return Objection::awaits_outside;
    for (const Need& need : wait.needs)
      if (need.is_unexplained() && may_be_slow(world, {&wait, &need})) return Objection::may_be_slow;
  }
  if (may_be_slow(world, waiter) || (waiter.need->is_unexplained() && !waiter.need->awaited.empty()))
    return Objection::may_be_slow;
  // Of the traffic between hosts, only that over TCP can be seen to flow.
  const auto& hosts = world.job.hosts;
  const bool is_network_unseen =
      inquiry.shared_address || !world.details(waiter.rank()).surroundings.is_seen ||
      std::ranges::any_of(hosts, [](const auto& host) { return !host.second.adapters.empty(); });
  return hosts.size() > 1 && is_network_unseen ? Objection::awaits_outside : Objection::none;
}

}  // namespace

Objection objection_to_library(const AnalyzedWorld& world, const Explanation& error, const Inquiry& inquiry) {
  const Inside& inside = *inquiry.inside;
  if (const Objection found = objection_in_calls(world, inside); found != Objection::none) return found;
  // A size that does not fit an int may as well have been mangled by the library.
  if (inside.oddities.huge_bytes == 0 &&
      std::ranges::any_of(inquiry.system_failures,
                          [](const SystemFailure& one) { return one.call->error == EFAULT; }))
    return Objection::bad_address;
  if (!inquiry.system_failures.empty() || has_complained_of_system(world, error))
    return Objection::failed_system_call;
  if (const auto* flush = std::get_if<FlushStalled>(&error.facts))
    return is_in_mpi(world.find(flush->target)) ? objection_to_wait(world, flush->flush, inquiry)
                                                : Objection::may_be_slow;
  if (const auto* stall = std::get_if<Stall>(&error.facts)) {
    const bool is_due = stall->waiter.is(Dependency::progress) || has_nothing_to_await(stall->waiter);
    return is_due && stall->far_ahead.empty() ? objection_to_wait(world, stall->waiter, inquiry)
                                              : Objection::unrecorded;
  }
  if (const auto* crash = std::get_if<Signal>(&error.facts)) return objection_to_crash(world, *crash, inside);
  return objection_to_error(world, error, inside);
}

}  // namespace ranktape::diagnose
