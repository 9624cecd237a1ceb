#include "probe/crash/ending.h"

#include <cstdlib>

#include "probe/core/events.h"
#include "probe/core/system.h"
#include "probe/crash/signal_frame.h"
#include "probe/crash/signals.h"
#include "probe/crash/stack_copy.h"
#include "probe/startup/tape_file.h"
#include "probe/tables/modules.h"

namespace ranktape::probe {
namespace {

using tape::Ending;
using tape::EndingKind;
using tape::EndingState;

constexpr uint64_t kCaptureLimit = 2 * kSecond;

constinit int32_t writer = 0;  // the thread that is changing the ending
constinit bool is_complete = false;
constinit bool is_captured = false;
constinit bool has_recovered = false;
constinit uint64_t repaired_kinds = 0;       // of faults that a handler has returned from: see kind_bit()
constinit uint64_t handler_fingerprint = 0;  // of the signal frame of the latest ending

// Threads may fault at once. Waiting is bounded, since the holder may itself have been interrupted for good.
class EndingLock {
 public:
  EndingLock() {
    const uint64_t deadline = tape::clock_ns() + 2 * kCaptureLimit;
    while (tape::load(writer) != thread_id() && !(held_ = claim(writer, 0, thread_id())) &&
           tape::clock_ns() < deadline)
      syscall(SYS_sched_yield);
  }
  EndingLock(const EndingLock&) = delete;
  EndingLock& operator=(const EndingLock&) = delete;
  ~EndingLock() {
    if (held_) tape::store(writer, 0);
  }

 private:
  KeepErrno keep_errno_;
  bool held_ = false;
};

Ending& ending() { return *recorder.tape.ending; }

uint64_t stack_pointer() { return reinterpret_cast<uint64_t>(__builtin_frame_address(0)); }

uint64_t current_fingerprint() {
  return frame_fingerprint(ending().handler_high, ending().registers.dwarf[tape::processor::kStackPointer]);
}

// A handler that throws, or switches to another context, never returns. It has been left once the stack
// pointer is outside it, or later calls have written over its signal frame.
bool is_in_handler(uint64_t stack) {
  return ending().time != 0 && ending().state == EndingState::in_handler && ending().tid == thread_id() &&
         stack >= ending().handler_low && stack < ending().handler_high &&
         current_fingerprint() == handler_fingerprint;
}

bool is_decided() {
  return ending().time != 0 && ending().state == EndingState::final && ending().kind != EndingKind::exit;
}

// The entry is filled in place, because the signal stack may be a small one of the program's.
Ending& begin_ending(EndingKind kind) {
  has_recovered = has_recovered || ending().time != 0;
  is_complete = is_captured = false;
  Ending& entry = ending();
  withdraw(entry);
  std::memset(&entry, 0, sizeof entry);
  entry.kind = kind;
  entry.tid = thread_id();
  entry.stack_anchor = this_thread.stack_anchor;
  entry.phase = recorder.tape.process->phase;
  if (const tape::Thread* thread = this_thread.entry; thread != nullptr) {
    entry.activity = thread->activity;
    if (thread->inside != 0) {
      entry.call = current_call(*thread).call;
      entry.site = current_call(*thread).site;
    }
  }
  return entry;
}

// Shortens runs of spaces, which are a third of the text.
void copy_maps() {
  const std::span<char> to = recorder.tape.ending_maps;
  size_t used = 0;
  if (const int file = open_raw("/proc/self/maps", O_RDONLY); file >= 0) {
    std::array<char, 512> block;
    for (long got = 0; (got = syscall(SYS_read, file, block.data(), block.size())) > 0;) {
      ending().mappings += static_cast<uint32_t>(std::count(block.begin(), block.begin() + got, '\n'));
      for (const char letter : std::span(block.data(), static_cast<size_t>(got)))
        if (used + 1 < to.size() && (letter != ' ' || used < 2 || to[used - 1] != ' ' || to[used - 2] != ' '))
          to[used++] = letter;
    }
    close_raw(file);
  }
  to[used] = '\0';
}

void complete() {
  if (is_complete) return;
  is_complete = true;
  copy_stack(ending().registers, ending().stack_anchor, recorder.tape.ending_stack);
  close_tape_descriptor();  // the process may have no other to spare
  copy_maps();
  ending().descriptors = count_names("/proc/self/fd");
  ending().descriptor_limit = soft_limit(RLIMIT_NOFILE);
  ending().mapping_limit = static_cast<uint32_t>(number_in_file(kMappingLimitFile));
}

// The launcher kills the other ranks as soon as this one is gone, and perhaps the watcher with them.
void await_capture() {
  if (is_captured) return;
  is_captured = true;
  recorder.tape.process->latest = tape::read_anchor(recorder.counts_cycles);
  tape::Control& control = *recorder.tape.control;
  const uint32_t ticket = __atomic_add_fetch(&control.capture_asked, 1, __ATOMIC_SEQ_CST);
  tape::ring_doorbell(control);
  tape::await_ticket(control.capture_done, ticket, kCaptureLimit);
}

void decide() {
  complete();
  // If the watcher saved the rank's state while a handler ran, it must now learn that the rank did not
  // recover.
  const tape::Control& control = *recorder.tape.control;
  if (ending().state != EndingState::final && tape::load(control.capture_done) == control.capture_asked)
    is_captured = false;
  tape::store(ending().state, EndingState::final);
  await_capture();
}

// A bit for each reason that the kernel gives for a fault, and none for a signal that was sent.
uint64_t kind_bit(const Ending& fault) {
  constexpr std::array kTraps = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  constexpr int32_t kCodes = 16;
  const auto* found = std::find(kTraps.begin(), kTraps.end(), fault.signal);
  if (found == kTraps.end() || fault.code <= 0 || fault.code >= kCodes) return 0;
  return uint64_t{1} << ((found - kTraps.begin()) * kCodes + fault.code);
}

// Programs protect or unmap their own memory to learn when it is used. A null pointer, a jump to data, a
// write to a constant and an overflow into a stack's guard are accidents.
bool seems_provoked(const Ending& fault) {
  constexpr uint64_t kNear = 64 << 10;
  const uint64_t stack = fault.registers.dwarf[tape::processor::kStackPointer];
  const bool is_of_memory = fault.signal == SIGSEGV || fault.signal == SIGBUS;
  if (is_of_memory && (fault.address < kNear || fault.address == fault.registers.pc ||
                       fault.was_making_frame != 0 || stack + tape::kPage - fault.address < kNear))
    return false;
  if ((repaired_kinds & kind_bit(fault)) != 0) return true;
  // A handler may mask a floating-point trap, or emulate an instruction.
  if (!is_of_memory) return kind_bit(fault) != 0 && !(fault.signal == SIGFPE && fault.code == FPE_INTDIV);
  return kind_bit(fault) != 0 && !is_constant_of_module(fault.address);
}

void record_signal(EndingKind kind, const siginfo_t& info, const ucontext_t& context, Handler handler) {
  if (const Ending& last = ending(); last.time != 0 && last.state == EndingState::returned)
    repaired_kinds |= kind_bit(last);
  Ending& entry = begin_ending(kind);
  const bool was_sent = info.si_code <= 0;
  entry.signal = info.si_signo;
  entry.code = info.si_code;
  entry.sender =
      info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE ? info.si_pid : 0;
  entry.address = was_sent || kind != EndingKind::fault ? 0 : reinterpret_cast<uint64_t>(info.si_addr);
  entry.registers = tape::processor::registers_of(context);
  entry.stack_register = tape::processor::kStackPointer;
  entry.was_making_frame = entry.signal == SIGSEGV && entry.address != 0 &&
                           entry.address != entry.registers.pc &&
                           tape::processor::was_making_frame(entry.registers.pc);
  entry.state = EndingState::in_handler;
  entry.may_be_repaired = handler == Handler::of_program && seems_provoked(entry);
  if (handler == Handler::of_runtime) entry.displacing_handler = handler_in_place_of_programs(entry.signal);
  entry.handler_high = reinterpret_cast<uint64_t>(&context);
  handler_fingerprint = current_fingerprint();
  const auto signal_stack = reinterpret_cast<uint64_t>(context.uc_stack.ss_sp);
  const bool on_signal_stack = entry.handler_high - signal_stack < context.uc_stack.ss_size;
  entry.handler_low = on_signal_stack ? signal_stack : entry.handler_high - Ending::kHandlerDepth;
  tape::store(entry.time, now());
  emit_shared(
      handler == Handler::of_program && has_recovered ? recorder.tape.shared_ring : recorder.tape.rare_ring,
      packed({.time = entry.time,
              .type = tape::EventType::signal_receive,
              .layer = tape::Layer::os,
              .values = {static_cast<uint64_t>(entry.signal), entry.address,
                         static_cast<uint64_t>(entry.sender)}}));
}

// Inlined, because the registers are only good while the function that read them has not returned.
[[gnu::always_inline]] inline Ending& record_here(EndingKind kind, int32_t status) {
  Ending& entry = begin_ending(kind);
  entry.status = status;
  tape::processor::read_registers(entry.registers);
  entry.stack_register = tape::processor::kStackPointer;
  tape::store(entry.time, now());
  return entry;
}

}  // namespace

void note_signal(EndingKind kind, const siginfo_t& info, const ucontext_t& context, Handler handler) {
  const EndingLock lock;
  const Ending& earlier = ending();
  const bool raised_again = earlier.time != 0 && earlier.state == EndingState::returned &&
                            earlier.tid == thread_id() && info.si_code <= 0 && info.si_pid == recorder.pid &&
                            info.si_signo == earlier.signal;
  const uint64_t interrupted = tape::processor::registers_of(context).dwarf[tape::processor::kStackPointer];
  // The launcher's SIGTERM must not replace the fault of a thread that is stuck in its handler.
  const bool ends_stuck_handler = kind == EndingKind::terminated && earlier.time != 0 &&
                                  earlier.state == EndingState::in_handler && earlier.tid != thread_id() &&
                                  !has_recovered;
  if (ends_stuck_handler) return await_capture();
  if (!is_decided() && !is_in_handler(interrupted) && !raised_again)
    record_signal(kind, info, context, handler);
  if (handler == Handler::none) {
    decide();
  } else if (handler == Handler::of_runtime) {
    complete();
    await_capture();
  } else if (!has_recovered) {
    complete();
  }
}

void note_handler_returned(int signal) {
  const EndingLock lock;
  Ending& entry = ending();
  if (entry.state != EndingState::in_handler || entry.tid != thread_id()) return;
  // When the handler returns, abort() restores the default action itself and ends the process, unseen.
  if (signal == SIGABRT && (entry.sender == recorder.pid || entry.signal != signal)) {
    complete();
    await_capture();
  }
  if (entry.signal == signal) tape::store(entry.state, EndingState::returned);
}

void note_jump() {
  if (!is_on() || !is_in_handler(stack_pointer()) || !is_recorded_process()) return;
  const EndingLock lock;
  if (is_in_handler(stack_pointer())) tape::store(ending().state, EndingState::returned);
}

void note_abort(EndingKind kind, int32_t status, std::string_view message) {
  if (!is_recorded_process()) return;
  const EndingLock lock;
  if (is_decided()) return;
  if (!is_in_handler(stack_pointer())) copy_text(record_here(kind, status).message, message);
  emit_rare({.type = tape::EventType::process_abort,
             .layer = tape::Layer::mpi,
             .values = {static_cast<uint64_t>(status)}});
  decide();
}

void watch_exit() {
  static constinit bool is_watched = false;
  if (claim(is_watched, false, true)) on_exit([](int status, void*) { note_exit(status); }, nullptr);
}

void note_exit(int32_t status) {
  if (!is_recorded_process()) return;
  const EndingLock lock;
  emit_rare({.type = tape::EventType::process_exit,
             .layer = tape::Layer::os,
             .values = {static_cast<uint64_t>(status)}});
  if (!is_decided() && !is_in_handler(stack_pointer())) {
    tape::Process& process = *recorder.tape.process;
    if (process.exit_finalizes != 0 && status == 0) process.phase = tape::Phase::finalized;
    const tape::Phase phase = record_here(EndingKind::exit, status).phase;
    is_complete = phase == tape::Phase::finalized;  // a finalized rank's stack is of no interest
  }
  decide();
}

}  // namespace ranktape::probe
