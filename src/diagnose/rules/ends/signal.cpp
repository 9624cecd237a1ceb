// signal: a rank took a fatal signal. The facts say what it touched, or why it raised the signal itself.
#include <csignal>

#include "diagnose/symptom.h"
#include "job/model/addresses.h"

namespace ranktape::diagnose {
namespace {

using stacks::Frame;

Signal::Reason reason_for_abort(std::span<const Frame> frames) {
  const auto passes = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(frames, [&](const Frame& frame) {
      return frame.origin != stacks::Origin::user && std::ranges::any_of(names, [&](std::string_view name) {
               return frame.function.find(name) != std::string::npos;
             });
    });
  };
  if (passes({"assert_fail"})) return Signal::Reason::assertion;
  if (passes({"std::terminate"})) return Signal::Reason::uncaught_exception;
  if (passes({"chk_fail", "fortify_fail"})) return Signal::Reason::checked_overrun;
  return passes({"malloc", "free", "realloc", "calloc"}) ? Signal::Reason::corrupt_heap
                                                         : Signal::Reason::abort;
}

Signal::Reason reason_for(const job::Rank& rank, const tape::RawStack& stack, std::span<const Frame> frames) {
  using Reason = Signal::Reason;
  const job::End& end = rank.end;
  if (end.kind == job::EndKind::terminated) return Reason::unhandled;
  if (!end.is_trap() && end.sender != rank.pid) return Reason::sent;
  if (end.signal == SIGABRT) return reason_for_abort(frames);
  if (!end.is_trap())
    return rank.unrecorded && rank.unrecorded->lacks_stack ? Reason::cut_core : Reason::raised;
  if (end.signal == SIGFPE) return end.code == FPE_INTDIV ? Reason::integer_division : Reason::floating_point;
  if (end.signal == SIGILL) return Reason::illegal_instruction;
  if (end.code == SI_KERNEL)
    return stack.addresses.size() == 1 && !frames.empty() && frames[0].line != 0 ? Reason::overwritten_return
                                                                                 : Reason::unreported_address;
  if (end.signal == SIGBUS) return Reason::missing_page;
  return end.address == end.program_counter ? Reason::bad_jump : Reason::bad_address;
}

// SIGBUS means that a mapped file has no page there.
void examine_file(const job::Job& job, Signal& facts) {
  using Change = Signal::FileChange;
  const job::Rank& rank = *facts.rank;
  const job::Whereabouts at = job::locate(job, rank, rank.end.address);
  const tape::FaultFile& file = job.details(rank).fault_file;
  if (at.mapping == nullptr || at.segment != nullptr || file.system.mount.empty()) return;
  facts.is_file_code = std::ranges::any_of(job.details(rank).maps, [&](const stacks::Mapping& one) {
    return one.path == at.mapping->path && one.permissions.find('x') != std::string::npos;
  });
  if (at.mapping->is_deleted()) {
    facts.file_change = file.exists ? Change::replaced : Change::removed;
  } else if (facts.is_file_code && file.modified_ns > rank.started) {
    facts.file_change = Change::overwritten;
  } else {
    const bool has_page = file.bytes > at.mapping->offset + (rank.end.address - at.mapping->low);
    facts.file_change = has_page ? Change::none : Change::too_short;
  }
}

// MPICH's constant is -1, and that of the other ABIs is 1, which is also a null pointer plus one.
bool has_touched_in_place(const job::Rank& rank) {
  const job::Thread* thread = rank.thread(rank.end.tid);
  if (thread == nullptr || rank.end.call == tape::Call::none) return false;
  if (rank.library == tape::Library::mpich && !rank.has_standard_abi)
    return rank.end.address == UINT64_MAX || thread->call.buffer == UINT64_MAX;
  return thread->call.buffer == 1 && rank.end.address < tape::kPage;
}

// Of a call with a root, the tape has the send buffer, which only the root of a gather or reduction may give
// so. Of other calls it has a buffer that nobody may.
bool is_in_place_misused(const job::Rank& rank) {
  const job::Operation& call = rank.thread(rank.end.tid)->call;
  return (call.buffer == 1 || call.buffer == UINT64_MAX) &&
         (tape::role(call.call) != tape::Role::to_root || call.root != rank.rank);
}

// Managed runtimes take faults on pages that they protect, and on null pointers in the code that they
// generate.
bool was_meant_for_handler(const job::RankDetails& details, const job::End& end) {
  const auto is_anonymous = [&](uint64_t address) {
    return std::ranges::any_of(details.maps, [&](const stacks::Mapping& one) {
      return address >= one.low && address < one.high && one.path.empty();
    });
  };
  return end.displacing_handler != 0 &&
         ((end.code == SEGV_ACCERR && is_anonymous(end.address)) || is_anonymous(end.program_counter));
}

job::Blame blame_for(const Signal& facts, bool is_in_library) {
  using Reason = Signal::Reason;
  if (facts.reason == Reason::displaced_handler) return job::Blame::library;
  if (facts.reason == Reason::sent || facts.is_file_code) return job::Blame::environment;
  for (const Reason unclear :
       {Reason::unhandled, Reason::cut_core, Reason::illegal_instruction, Reason::missing_page})
    if (facts.reason == unclear) return job::Blame::unknown;
  if (facts.reason == Reason::in_place && is_in_place_misused(*facts.rank)) return job::Blame::program;
  // Inside the library it may be the library's bug, or memory that the program has corrupted.
  return is_in_library && facts.operation == nullptr ? job::Blame::unknown : job::Blame::program;
}

}  // namespace

std::optional<Explanation> Signal::of_end(const AnalyzedWorld& world, const job::Rank& rank,
                                          const job::End& end) {
  if (end.kind != job::EndKind::fault && end.kind != job::EndKind::terminated) return std::nullopt;
  const tape::RawStack& stack = world.details(rank).end_stack;
  const std::vector<Frame> frames = world.job.frames(rank, stack);
  Signal facts{&rank, reason_for(rank, stack, frames)};
  if (facts.reason == Reason::bad_address && end.address + tape::kPage < 2 * tape::kPage &&
      has_touched_in_place(rank))
    facts.reason = Reason::in_place;
  if (facts.reason == Reason::missing_page) examine_file(world.job, facts);
  for (const job::Operation& one : rank.operations)
    if (facts.operation == nullptr &&
        (facts.reason == Reason::bad_address || facts.reason == Reason::missing_page) &&
        one.bytes != tape::kNoSize && end.address - one.buffer < one.bytes)
      facts.operation = &one;
  const bool is_in_library = has_ended_in_library(end, frames);
  if (facts.reason == Reason::bad_address && !is_in_library &&
      was_meant_for_handler(world.details(rank), end))
    facts.reason = Reason::displaced_handler;
  const bool is_numbered = !(rank.unrecorded && rank.unrecorded->lacks_stack);
  const bool may_serve_peer = is_in_library && facts.operation == nullptr &&
                              facts.reason != Reason::in_place && facts.reason != Reason::sent &&
                              facts.reason != Reason::unhandled && world.size > 1;
  return Explanation{.facts = facts,
                     .culprits = {rank.rank},
                     .doubt = !is_numbered     ? Doubt::circumstantial
                              : may_serve_peer ? Doubt::inside_library
                                               : Doubt::none,
                     .blame = blame_for(facts, is_in_library),
                     .is_proven = is_numbered && facts.reason != Reason::displaced_handler,
                     .outcome = job::Outcome::crash};
}

// A rank that gives up just after its child has crashed. A child is often ended on purpose by other signals.
std::optional<Explanation> Signal::behind(const Symptom& symptom) {
  if (symptom.plain.is<Signal>() && symptom.end.signal != SIGABRT) return std::nullopt;
  for (const job::Incident* incident : symptom.incidents<job::KilledChild>()) {
    const int32_t signal = incident->as<job::KilledChild>()->signal;
    if (signal != SIGSEGV && signal != SIGBUS && signal != SIGABRT && signal != SIGFPE && signal != SIGILL)
      continue;
    Explanation found{.facts = Signal{.rank = &symptom.rank, .child = incident},
                      .culprits = {symptom.rank.rank},
                      .blame = job::Blame::program};
    return found.rests_on_record(false);
  }
  return std::nullopt;
}

}  // namespace ranktape::diagnose
