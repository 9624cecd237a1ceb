// The words for signal and stack-overflow.
#include <csignal>

#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::Signal;

// " in memcpy, called from pack (app.c:9)", or nothing.
std::string crash_place_text(const Writer& out, const job::Rank& rank) {
  const std::vector<stacks::Frame> frames = out.end_frames(rank);
  if (frames.empty()) return "";
  const stacks::Frame* own = job::own_frame(frames);
  const job::Place place = job::place_of_frame(rank, own != nullptr ? *own : frames[0]);
  std::string callee = own != nullptr && own != frames.data() ? function_text(own[-1]) : "";
  if (!callee.empty() && !own->callee.empty() && !own[-1].is_in_libc() &&
      own[-1].origin != stacks::Origin::runtime)
    callee = ranktape::short_name(own->callee);
  const stacks::Frame& inner = *std::find_if(frames.begin(), frames.end() - 1, [](const stacks::Frame& one) {
    return one.origin != stacks::Origin::system;
  });
  if (!callee.empty() && &inner < own && ranktape::short_name(inner.function) != callee)
    callee = fmt::format("{}{}, under {}", function_text(inner),
                         inner.line != 0 ? at_text(job::place_of_frame(rank, inner)) : "", callee);
  return fmt::format(" in {}{}{}", callee.empty() ? "" : callee + ", called from ",
                     ranktape::short_name(place.function), place.line != 0 ? at_text(place) : "");
}

std::string displacer_text(const Writer& out, const job::Rank& rank) {
  const tape::Binary* binary = out.job.details(rank).binary_at(rank.end.displacing_handler);
  return binary != nullptr ? std::string(file_name(binary->path)) : "a library";
}

std::string address_text(const Writer& out, const job::Rank& rank) {
  const std::string where = whereabouts_text(out.job, out.world.peers, rank, rank.end.address);
  return fmt::format("address {:#x}{}", rank.end.address, where.empty() ? "" : ", which " + where);
}

std::string file_text(const Writer& out, const Signal& facts) {
  const tape::FaultFile& file = out.job.details(*facts.rank).fault_file;
  std::string change;
  switch (facts.file_change) {
    case Signal::FileChange::unknown: return "";
    case Signal::FileChange::none: change = "has not been replaced"; break;
    case Signal::FileChange::replaced: change = "has been replaced"; break;
    case Signal::FileChange::removed: change = "has been removed"; break;
    case Signal::FileChange::overwritten:
      change = "has been overwritten since the rank started, with " + counted(file.bytes, "byte");
      break;
    case Signal::FileChange::too_short:
      change = "ends before that page, after " + counted(file.bytes, "byte");
      break;
  }
  return fmt::format(". That file is on {} ({}), and {}", file.system.mount, file.system.type, change);
}

// What happened, and what to do.
std::pair<std::string, std::string> signal_words(const Writer& out, const Signal& facts) {
  using Reason = Signal::Reason;
  const job::Rank& rank = *facts.rank;
  const std::string check_pointers =
      out.found.blame == job::Blame::program
          ? "Check the pointers and indices at that line, or rebuild with -fsanitize=address."
          : "It struck inside the library. Check the buffers, counts and handles that the call was given, or "
            "rebuild with "
            "-fsanitize=address.";
  switch (facts.reason) {
    case Reason::sent:
      return {fmt::format("process {} sent it", rank.end.sender),
              fmt::format("Find what process {} on {} is.", rank.end.sender, rank.host->name)};
    case Reason::assertion: return {"an assertion failed", "The job's own output has the assertion's text."};
    case Reason::uncaught_exception:
      return {"an exception was not caught", "The job's own output names the exception."};
    case Reason::checked_overrun:
      return {"a buffer was overrun",
              "Check the arrays of that function, or rebuild with -fsanitize=address."};
    case Reason::corrupt_heap:
      return {"the allocator found its heap corrupt",
              "The damage was done earlier, often by a receive buffer that is too small. Rebuild with "
              "-fsanitize=address."};
    case Reason::abort: return {"it called abort", "The job's own output, just before this, should say why."};
    case Reason::cut_core:
      return {
          "a handler may have raised it again, and what it was at first is in the part of the core that is "
          "missing",
          "Raise `ulimit -c`, or make room, and dump it again."};
    case Reason::unhandled:
    case Reason::raised: return {"it raised the signal itself", "Read the code at that line."};
    case Reason::integer_division: return {"an integer division by zero", "Check the operands at that line."};
    case Reason::floating_point:
      return {"a floating-point exception was trapped", "Check the operands at that line."};
    case Reason::illegal_instruction:
      return {fmt::format("the instruction at {:#x} is illegal", rank.end.address),
              "If the line is no trap, the code was built for another processor: check -march against this "
              "host."};
    case Reason::overwritten_return:
      return {
          "it used an invalid address, and its stack leads to no caller, as if the return address had been "
          "overwritten",
          "Check the writes to that function's local arrays, or rebuild with -fsanitize=address."};
    case Reason::unreported_address:
      return {"it used an address that is invalid or misaligned, which the processor does not report",
              check_pointers};
    case Reason::bad_jump:
      return {"it called or jumped to " + address_text(out, rank),
              "Check the function pointer or the object that is called there."};
    case Reason::missing_page:
      return {
          "it touched " + address_text(out, rank) + file_text(out, facts),
          facts.is_file_code
              ? "Do not rebuild, copy over or remove a program or library while a job uses it. Run from a "
                "copy, on a local disk if the file system is unsteady."
              : "Check whether that file was cut short or its file system is full."};
    case Reason::in_place:
      return {out.found.blame == job::Blame::program
                  ? "it was given MPI_IN_PLACE for a buffer that this rank must really have"
                  : "the library took MPI_IN_PLACE for an address",
              "Pass MPI_IN_PLACE only as the send buffer, and in a gather or reduction to a root only on "
              "that root. For a scatter it is the root's receive buffer."};
    case Reason::displaced_handler:
      return {fmt::format("it touched {}. That looks meant for the program's own handler of SIGSEGV, which "
                          "{} has replaced",
                          address_text(out, rank), displacer_text(out, rank)),
              "Keep the library from handling the signal: set UCX_ERROR_SIGNALS=SIGILL,SIGBUS,SIGFPE for "
              "UCX, and "
              "OMPI_MCA_opal_signal= for Open MPI. For Java, preloading libjsig.so also works."};
    case Reason::bad_address: break;
  }
  return {"it touched " + address_text(out, rank), check_pointers};
}

void add_circumstances(Writer& out, const job::Rank& rank) {
  const job::End& end = rank.end;
  out.add_evidence(
      "{}in {} of pid {} on {}", rank.unrecorded ? "" : fmt::format("at {}, ", out.moment(end.time)),
      end.tid == rank.pid ? "the main thread" : fmt::format("thread {}", end.tid), rank.pid, rank.host->name);
  if (rank.unrecorded && rank.unrecorded->lacks_stack)
    out.say(" The core is too short to tell its rank, so {} only numbers the cores.", rank.rank);
  if (const job::Thread* thread = rank.thread(end.tid);
      thread != nullptr && thread->call.call != tape::Call::none)
    out.add_evidence("{} {}{}{}", end.call != tape::Call::none ? "it was inside" : "its last call was",
                     call_name(thread->call.call), out.at(rank, thread->call.site),
                     thread->call.comm != 0 ? " " + envelope_text(out.job, rank, thread->call) : "");
  if (end.displacing_handler != 0)
    out.add_evidence("the signal went to a handler of {}, which was installed after the program's own",
                     displacer_text(out, rank));
  if (end.stuck_in_handler_ns >= job::kStuckHandler)
    out.add_evidence("the rank then stuck in a signal handler, so that the job seemed to hang");
}

void word_child(Writer& out, const job::Rank& rank, const job::Incident& incident) {
  const job::KilledChild& child = *incident.as<job::KilledChild>();
  out.say("A child process of rank {} crashed with {}, as the rank learned{}.", rank.rank,
          signal_name(child.signal), out.at(rank, incident.caller));
  out.add_site(rank, incident.caller);
  if (child.pid != 0)
    out.add_evidence("at {}, pid {} on {}", out.moment(incident.first), child.pid, rank.host->name);
  out.advise("Run that command or code by itself, or let it dump core.");
  const uint64_t bytes = out.job.details(rank).surroundings.unforked_bytes;
  if (bytes == 0 || child.signal != SIGSEGV) return;
  out.say(
      " fork() leaves {} of the rank's memory out of a child, as it does with memory that is registered for "
      "RDMA.",
      size_text(bytes));
  for (const job::Region& region : first_few(rank.regions, 2))
    if (region.life.ended == 0)
      out.add_evidence("{} was registered{}", region_text(region), out.at(rank, region.life.site));
  out.advise(
      "Let the child touch nothing that shares a page with registered memory: align such buffers to whole "
      "pages, or call exec at once.");
}

}  // namespace

void word(Writer& out, const Signal& facts) {
  const job::Rank& rank = *facts.rank;
  if (facts.child != nullptr) return word_child(out, rank, *facts.child);
  out.add_end_places(rank);
  if (facts.reason == Signal::Reason::unhandled) {
    out.say("Rank {} was ended by {}{}, which it raised itself or got from the kernel.", rank.rank,
            signal_name(rank.end.signal), out.at_first_place());
    out.advise(
        "Handle or ignore the signal, or remove its cause: a closed pipe, a timer, or a limit of `ulimit`.");
    add_time_of_end(out, rank);
    return add_last_call(out, rank);
  }
  const auto [what, advice] = signal_words(out, facts);
  out.say("Rank {} crashed with {}{}: {}.", rank.rank, signal_name(rank.end.signal),
          crash_place_text(out, rank), what);
  out.advise("{}", advice);
  add_circumstances(out, rank);
  if (const job::Operation* operation = facts.operation) {
    out.add_evidence("the address is {} into the buffer of {}{}",
                     counted(rank.end.address - operation->buffer, "byte"), call_name(operation->call),
                     at_text(job::place_of_operation(out.job, rank, *operation)));
    out.advise(
        "Check that this buffer is as large as its count and datatype say, and lives until the operation "
        "completes.");
  }
}

void word(Writer& out, const diagnose::StackOverflow& facts) {
  const job::Rank& rank = *facts.rank;
  const tape::RawStack& stack = out.job.details(rank).end_stack;
  const bool is_main = rank.end.tid == rank.pid;
  out.add_end_places(rank);
  out.say("Rank {} overflowed {} of {}{}, and got SIGSEGV at address {:#x}.", rank.rank,
          is_main ? "its stack" : "a thread's stack", size_text(facts.stack_bytes),
          crash_place_text(out, rank), rank.end.address);
  out.add_evidence("the stack pointer is {} below where the thread began, under {}",
                   size_text(rank.end.stack_anchor - rank.end.stack_pointer),
                   stack.truncated ? "more than a thousand calls" : counted(stack.addresses.size(), "call"));
  out.advise("{}, or raise the limit with {}.",
             stack.truncated ? "Check where the recursion should end" : "Move the large arrays to the heap",
             is_main ? "`ulimit -s` on every host" : "pthread_attr_setstacksize or OMP_STACKSIZE");
  add_circumstances(out, rank);
}

}  // namespace ranktape::report
