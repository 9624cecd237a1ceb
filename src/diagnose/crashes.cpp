// Fatal signals: what was touched, by which code, and whether the stack ran out.
#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "diagnose/findings.h"
#include "job/activity.h"
#include "stacks/binaries.h"
#include "tape/format/processor.h"

namespace ranktape::diagnose {
namespace {

using stacks::Frame;
using stacks::Mapping;

constexpr uint64_t kNear = 64 << 10;

bool is_writable(const Mapping* mapping) {
  return mapping != nullptr && mapping->permissions.find('w') != std::string::npos;
}

uint64_t stack_pointer(const tape::Ending& ending) {
  return ending.registers.dwarf[tape::processor::kStackPointer];
}

// The size of the thread's stack if the fault lies just past its end, or else zero.
uint64_t overflowed_stack_bytes(const job::Rank& rank, std::span<const Mapping> maps) {
  const tape::Ending& ending = rank.tape.ending;
  const uint64_t top = stack_pointer(ending);
  if (ending.signal != SIGSEGV || ending.code <= 0 || ending.code == SI_KERNEL || ending.stack_anchor == 0)
    return 0;
  const Mapping* stack = mapping_at(maps, ending.stack_anchor);
  const bool is_main = ending.tid == rank.view.pid;
  const uint64_t limit = rank.tape.process.stack_limit;
  if (stack == nullptr && (!is_main || limit == RLIM_INFINITY)) return 0;
  const uint64_t low = stack != nullptr ? stack->low : ending.stack_anchor - limit + kNear;
  const bool has_left_stack = top < low + kNear && (top >= low || !is_writable(mapping_at(maps, top)) ||
                                                    ending.address - top < kNear);
  if (!has_left_stack || ending.address >= low || ending.address + kNear < top) return 0;
  return is_main && limit != RLIM_INFINITY ? limit : stack->high - stack->low;
}

std::string address_text(const Scene& scene, const job::Rank& rank) {
  const uint64_t address = rank.tape.ending.address;
  const std::string where = job::whereabouts_text(scene.job, scene.peers, rank, address);
  return fmt::format("address {:#x}{}", address, where.empty() ? "" : ", which " + where);
}

// A jump to what is not code has no frame worth naming but its caller's.
std::vector<Frame> ending_frames(const Scene& scene, const job::Rank& rank) {
  std::vector<Frame> frames = scene.job.frames(rank, rank.view.ending_stack);
  const tape::Ending& ending = rank.tape.ending;
  if (frames.size() > 1 && ending.signal == SIGSEGV && ending.code > 0 &&
      ending.address == ending.registers.pc)
    frames.erase(frames.begin());
  return frames;
}

struct Account {
  std::string what;
  std::string advice;
};

Account account_of_abort(std::span<const Frame> frames) {
  const auto passes = [&](std::initializer_list<std::string_view> names) {
    return std::any_of(frames.begin(), frames.end(), [&](const Frame& frame) {
      return frame.origin != stacks::Origin::user && std::any_of(names.begin(), names.end(), [&](auto name) {
               return frame.function.find(name) != std::string::npos;
             });
    });
  };
  if (passes({"assert_fail"}))
    return {"an assertion failed", "The job's own output has the assertion's text."};
  if (passes({"std::terminate"}))
    return {"an exception was not caught", "The job's own output names the exception."};
  if (passes({"chk_fail", "fortify_fail"}))
    return {"a buffer was overrun", "Check the arrays of that function, or rebuild with -fsanitize=address."};
  if (passes({"malloc", "free", "realloc", "calloc"}))
    return {"the allocator found its heap corrupt",
            "The damage was done earlier, often by a receive buffer that is too small. Rebuild with "
            "-fsanitize=address."};
  return {"it called abort", "The job's own output, just before this, should say why."};
}

// SIGBUS means that a mapped file has no page there.
Account account_of_file(const Scene& scene, const job::Rank& rank) {
  const job::Whereabouts at = job::locate(rank, rank.tape.ending.address);
  const tape::FaultFile& file = rank.view.fault_file;
  Account account{"it touched " + address_text(scene, rank),
                  "Check whether that file was cut short or its file system is full."};
  if (!at.mapping || at.segment != nullptr || file.system.mount.empty()) return account;
  const std::vector<Mapping> maps = stacks::parse_maps(rank.tape.ending_maps);
  const bool is_program = std::any_of(maps.begin(), maps.end(), [&](const Mapping& one) {
    return one.path == at.mapping->path && one.permissions.find('x') != std::string::npos;
  });
  std::string fate = "has not been replaced";
  if (at.mapping->is_deleted()) {
    fate = file.exists ? "has been replaced" : "has been removed";
  } else if (is_program && file.modified_ns > rank.tape.process.start.realtime_ns) {
    fate = fmt::format("has been overwritten since the rank started, with {}", counted(file.bytes, "byte"));
  } else if (file.bytes <= at.mapping->offset + (rank.tape.ending.address - at.mapping->low)) {
    fate = "ends before that page, after " + counted(file.bytes, "byte");
  }
  account.what += fmt::format(". That file is on {} ({}), and {}", file.system.mount, file.system.type, fate);
  if (is_program)
    account.advice =
        "Do not rebuild, copy over or remove a program or library while a job uses it. Run from a copy, on a "
        "local disk if the file system is unsteady.";
  return account;
}

Account account_of(const Scene& scene, const job::Rank& rank, std::span<const Frame> frames) {
  const tape::Ending& ending = rank.tape.ending;
  const std::string check =
      "Check the pointers and indices at that line, or rebuild with -fsanitize=address.";
  if (ending.code <= 0 && ending.sender != rank.view.pid)
    return {fmt::format("process {} sent it", ending.sender),
            fmt::format("Find what process {} on {} is.", ending.sender, rank.host.name)};
  if (ending.signal == SIGABRT) return account_of_abort(frames);
  if (ending.code <= 0 && rank.view.lacks_stack)
    return {
        "a handler may have raised it again, and what it was at first is in the part of the core that is "
        "missing",
        "Raise `ulimit -c`, or make room, and dump it again."};
  if (ending.code <= 0) return {"it raised the signal itself", "Read the code at that line."};
  if (ending.signal == SIGFPE)
    return {
        ending.code == FPE_INTDIV ? "an integer division by zero" : "a floating-point exception was trapped",
        "Check the operands at that line."};
  if (ending.signal == SIGILL)
    return {
        fmt::format("the instruction at {:#x} is illegal", ending.address),
        "If the line is no trap, the code was built for another processor: check -march against this host."};
  if (ending.code == SI_KERNEL && rank.view.ending_stack.addresses.size() == 1 && !frames.empty() &&
      frames[0].line != 0)
    return {
        "it used an invalid address, and its stack leads to no caller, as if the return address had been "
        "overwritten",
        "Check the writes to that function's local arrays, or rebuild with -fsanitize=address."};
  if (ending.code == SI_KERNEL)
    return {"it used an address that is invalid or misaligned, which the processor does not report", check};
  if (ending.address == ending.registers.pc && ending.signal != SIGBUS)
    return {"it called or jumped to " + address_text(scene, rank),
            "Check the function pointer or the object that is called there."};
  if (ending.signal == SIGBUS) return account_of_file(scene, rank);
  return {"it touched " + address_text(scene, rank), check};
}

void add_call_evidence(Finding& finding, const Scene& scene, const job::Rank& rank) {
  const tape::Ending& ending = rank.tape.ending;
  for (const tape::Thread& thread : rank.tape.threads) {
    if (thread.tid != static_cast<uint64_t>(ending.tid) || thread.call.call == tape::Call::none) continue;
    const std::string envelope =
        thread.call.comm != 0 ? " " + job::envelope_text(scene.job, rank, thread.call) : "";
    finding.evidence.push_back(
        fmt::format("{} {}{}{}", ending.call != tape::Call::none ? "it was inside" : "its last call was",
                    call_name(thread.call.call),
                    job::at_text(job::place_of_site(scene.job, rank, thread.call.site)), envelope));
  }
  for (const tape::Operation* operation : job::pending(rank)) {
    if (ending.address == 0 || operation->bytes == tape::kNoSize ||
        ending.address - operation->buffer >= operation->bytes)
      continue;
    finding.evidence.push_back(fmt::format(
        "the address is {} into the buffer of {}{}", counted(ending.address - operation->buffer, "byte"),
        call_name(operation->call), job::at_text(job::place_of_operation(scene.job, rank, *operation))));
    finding.advice =
        "Check that this buffer is as large as its count and datatype say, and lives until the operation "
        "completes.";
    break;
  }
}

void describe_overflow(Finding& finding, const job::Rank& rank, uint64_t bytes, const std::string& place) {
  const tape::Ending& ending = rank.tape.ending;
  const bool is_main = ending.tid == rank.view.pid;
  const bool recurses = rank.view.ending_stack.truncated;
  finding.kind = job::Kind::stack_overflow;
  finding.summary =
      fmt::format("Rank {} overflowed {} of {}{}, and got SIGSEGV at address {:#x}.", rank.rank,
                  is_main ? "its stack" : "a thread's stack", size_text(bytes), place, ending.address);
  finding.evidence.push_back(
      fmt::format("the stack pointer is {} below where the thread began, {}",
                  size_text(ending.stack_anchor - stack_pointer(ending)),
                  recurses ? "under more than a thousand calls"
                           : "under " + counted(rank.view.ending_stack.addresses.size(), "call")));
  finding.advice =
      fmt::format("{}, or raise the limit with {}.",
                  recurses ? "Check where the recursion should end" : "Move the large arrays to the heap",
                  is_main ? "`ulimit -s` on every host" : "pthread_attr_setstacksize or OMP_STACKSIZE");
}

}  // namespace

void add_ending_places(Finding& finding, const Scene& scene, const job::Rank& rank) {
  const std::vector<Frame> frames = ending_frames(scene, rank);
  const tape::Ending& ending = rank.tape.ending;
  // The frame that raised a signal on purpose is not where anything went wrong.
  if (!frames.empty() && frames[0].line != 0 && ending.kind == tape::EndingKind::fault && ending.code > 0)
    add_place(finding, job::place_of_frame(rank, frames[0]));
  const Frame* first = job::own_frame(frames);
  for (const Frame& frame : frames)
    if (&frame == first || (frame.origin == stacks::Origin::user && frame.line != 0))
      add_place(finding, job::place_of_frame(rank, frame));
  add_place(finding, job::place_of_site(scene.job, rank, ending.site));
}

Finding explain_fault(const Scene& scene, const job::Rank& rank) {
  const tape::Ending& ending = rank.tape.ending;
  const std::vector<Mapping> maps = stacks::parse_maps(rank.tape.ending_maps);
  const std::vector<Frame> frames = ending_frames(scene, rank);
  Finding finding{
      .kind = job::Kind::signal, .outcome = job::Outcome::crash, .proven = true, .culprits = {rank.rank}};
  add_ending_places(finding, scene, rank);
  std::string place;
  if (const Frame* own = job::own_frame(frames); own != nullptr || !frames.empty()) {
    const job::Place at = job::place_of_frame(rank, own != nullptr ? *own : frames[0]);
    std::string callee = own != nullptr && own != frames.data() ? short_name(own[-1].function) : "";
    const Frame& inner = *std::find_if(frames.begin(), frames.end() - 1,
                                       [](const Frame& one) { return one.origin != stacks::Origin::system; });
    if (!callee.empty() && ending.code > 0 && &inner < own && !inner.function.empty() &&
        short_name(inner.function) != callee)
      callee = fmt::format("{}{}, under {}", short_name(inner.function),
                           inner.line != 0 ? job::at_text(job::place_of_frame(rank, inner)) : "", callee);
    place = fmt::format(" in {}{}{}", callee.empty() ? "" : callee + ", called from ",
                        short_name(at.function), at.line != 0 ? job::at_text(at) : "");
  }
  if (const uint64_t bytes = overflowed_stack_bytes(rank, maps); bytes != 0) {
    describe_overflow(finding, rank, bytes, place);
  } else {
    const Account account = account_of(scene, rank, frames);
    finding.summary = fmt::format("Rank {} crashed with {}{}: {}.", rank.rank, signal_name(ending.signal),
                                  place, account.what);
    finding.advice = account.advice;
  }
  finding.evidence.push_back(
      fmt::format("{}in {} of pid {} on {}",
                  rank.view.is_unrecorded
                      ? ""
                      : fmt::format("at {}, ", job::moment_text(scene.job, rank.time_of(ending.time))),
                  ending.tid == rank.view.pid ? "the main thread" : fmt::format("thread {}", ending.tid),
                  rank.view.pid, rank.host.name));
  if (rank.view.lacks_stack) {
    finding.proven = false;
    finding.summary +=
        fmt::format(" The core is too short to tell its rank, so {} only numbers the cores.", rank.rank);
  }
  add_call_evidence(finding, scene, rank);
  if (rank.view.fate.stuck_in_handler_ns >= job::kStuckHandler)
    finding.evidence.emplace_back("the rank then stuck in a signal handler, so that the job seemed to hang");
  return finding;
}

}  // namespace ranktape::diagnose
