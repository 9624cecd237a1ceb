#include "job/load/cores.h"

#include <elf.h>
#include <fmt/format.h>

#include "base/quantities.h"
#include "job/load/unrecorded.h"
#include "stacks/binaries.h"
#include "stacks/core.h"
#include "stacks/python.h"
#include "tape/format/variables.h"
#include "tape/io/image.h"

namespace ranktape::job {
namespace {

using stacks::Core;
namespace processor = tape::processor;

bool is_fault(int signal) {
  return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGFPE || signal == SIGILL;
}

// gcore stops a process, and names that signal or none.
bool has_died(const Core& core) {
  const int signal = core.signal.si_signo;
  return is_fault(signal) || signal == SIGQUIT || signal == SIGXCPU || signal == SIGXFSZ ||
         signal == SIGSYS || signal == SIGTRAP;
}

// No watcher was there to time the threads, but a call knows when it began.
void time_threads(LoneProcess& lone) {
  const ProcessClock clock(lone.host.now, lone.process.tape.process);
  const Time seen = clock.of_monotonic(lone.process.view.seen_ns);
  for (const tape::Thread& thread : lone.process.tape.threads) {
    const Time since = clock(thread.inside != 0 ? thread.call.since : thread.left);
    const uint64_t quiet = thread.activity != 0 ? seen - std::min(seen, since) : 0;
    lone.process.view.threads.push_back(
        {.tid = static_cast<int32_t>(thread.tid), .state = "R", .quiet_ns = quiet, .poll_idle_ns = quiet});
  }
}

// A file that is named like a tape is only a hint, and gcore's names may be cut off with its notes.
std::optional<LoneProcess> recorded_process(const Core& core) {
  for (const stacks::Mapping& mapping : core.mappings) {
    const uint64_t size = mapping.high - mapping.low;
    if (size < tape::kLeastBytes || size > tape::kMostBytes ||
        (!mapping.path.empty() && !mapping.file().ends_with(tape::kTapeSuffix)) ||
        core.bytes_at(mapping.low, tape::kMagic.size()) !=
            std::string_view(tape::kMagic.data(), tape::kMagic.size()))
      continue;
    std::string image = core.bytes_at(mapping.low, size);
    image.resize(size);
    LoneProcess lone;
    tape::read_image(image, lone.process.tape);
    const tape::Process& process = lone.process.tape.process;
    if (process.pid == 0) continue;
    lone.events = std::make_shared<const tape::History>(tape::read_history(image));
    lone.process.tape.text.resize(lone.process.tape.text.find_last_not_of('\0') + 1);
    // The cores of a hung job are made one after another.
    lone.host = {.name = std::string(lone.process.tape.text_at(process.host)),
                 .now = process.latest,
                 .finished = true,
                 .period_ns = 3600 * kSecond};
    lone.process.view = {.pid = process.pid,
                         .seen_ns = process.latest.monotonic_ns,
                         .stacks_ns = process.latest.monotonic_ns,
                         .stacks_current = true};
    time_threads(lone);
    return lone;
  }
  return std::nullopt;
}

// A handler that raises the signal again while it is blocked has returned by the time that it strikes. What
// the kernel gave that handler is still on its stack, and is known by the registers that it restored.
std::vector<uint64_t> returned_signal_frames(const Core& core) {
  constexpr uint64_t kLargestSignalStack = 8 << 20;
  if (core.signal.si_code != SI_TKILL || core.signal.si_signo == SIGABRT) return {};
  const tape::Registers& registers = core.threads[0].registers;
  const std::array<uint64_t, 2> place = processor::place_in_context(registers);
  std::vector<uint64_t> frames =
      core.find({reinterpret_cast<const char*>(place.data()), sizeof place}, place[0], kLargestSignalStack);
  for (uint64_t& frame : frames) frame -= processor::kSignalContextAt + processor::kPlaceInContext;
  return frames;
}

// A handler that prints a backtrace and raises the signal again leaves the first one on the stack.
void find_ending(const Core& core, stacks::Unwinder& unwinder, LoneProcess& lone) {
  const Core::Thread& thread = core.threads[0];
  siginfo_t info = core.signal;
  tape::Registers registers = thread.registers;
  unwinder.unwind({thread.tid, registers, {}});
  const auto word_at = [&](uint64_t address) {
    uint64_t word = 0;
    core.read(address, std::as_writable_bytes(std::span(&word, 1)));
    return word;
  };
  for (const uint64_t frame :
       unwinder.signal_frames().empty() ? returned_signal_frames(core) : unwinder.signal_frames()) {
    ucontext_t context{};
    siginfo_t first{};
    if (!core.read(frame + processor::kSignalContextAt,
                   std::as_writable_bytes(std::span(&context, 1))
                       .first(offsetof(ucontext_t, uc_mcontext) + sizeof(mcontext_t))) ||
        !core.read(processor::signal_info_in(frame, word_at), std::as_writable_bytes(std::span(&first, 1))) ||
        !is_fault(first.si_signo))
      continue;
    info = first;
    registers = processor::registers_of(context);
  }
  const bool was_sent = info.si_code <= 0;
  lone.process.tape.ending = {
      .time = lone.host.now.ticks,
      .address = was_sent ? 0 : reinterpret_cast<uint64_t>(info.si_addr),
      .stack_anchor = thread.tid == core.pid ? core.auxiliary(AT_RANDOM) : thread.thread_pointer - 1,
      .registers = registers,
      .tid = thread.tid,
      .signal = info.si_signo,
      .code = info.si_code,
      .sender = was_sent ? info.si_pid : 0,
      .kind = is_fault(info.si_signo) ? tape::EndingKind::fault : tape::EndingKind::terminated};
  lone.process.tape.ending.stack_register = processor::kStackPointer;
}

void add_stacks(const Core& core, const stacks::Search& search, LoneProcess& lone) {
  std::vector<tape::Binary> binaries = stacks::binaries_of(lone.process.tape);
  for (tape::Binary& binary : core.binaries())
    if (stacks::binary_at(binaries, binary.low) == nullptr)
      lone.process.view.binaries.push_back(std::move(binary));
  binaries.insert(binaries.end(), lone.process.view.binaries.begin(), lone.process.view.binaries.end());
  stacks::Unwinder unwinder(
      binaries, {0, [&](uint64_t at, std::span<std::byte> to) { return core.read(at, to); }, core.vdso(),
                 &search, core.pid});
  lone.process.view.python_trouble = unwinder.python().trouble();

  tape::Ending& ending = lone.process.tape.ending;
  if (has_died(core) && ending.time == 0) find_ending(core, unwinder, lone);
  if (ending.time != 0)
    lone.process.view.ending_stack =
        unwinder.unwind({ending.tid, ending.registers, lone.process.tape.ending_stack});
  if (lone.process.tape.ending_maps.empty()) lone.process.tape.ending_maps = core.maps_text();
  const bool has_ended = has_died(core) || (ending.time != 0 && ending.state == tape::EndingState::final);
  for (const Core::Thread& thread : core.threads)
    if (std::ranges::none_of(lone.process.tape.threads, [&](const tape::Thread& one) {
          return one.of_runtime != 0 && one.tid == static_cast<uint64_t>(thread.tid);
        }))
      lone.process.view.stacks.push_back(has_ended && thread.tid == ending.tid
                                             ? lone.process.view.ending_stack
                                             : unwinder.unwind({thread.tid, thread.registers, {}}));
}

}  // namespace

void add_core(Assembly& assembly, const std::string& name, tape::Descriptor file, uint64_t time,
              const stacks::Search& search) {
  const Core core(std::move(file));
  std::optional<LoneProcess> recorded = recorded_process(core);
  if (!recorded && core.threads.empty())
    throw UserError(
        fmt::format("it is cut short at {} of {}, and its threads are in the part that is missing. Raise "
                    "`ulimit -c`, or make room, and dump it again",
                    size_text(core.bytes), size_text(core.whole_bytes)));
  LoneProcess lone =
      recorded ? std::move(*recorded) : unrecorded_process(core.pid, core.command, core.environment(), time);
  lone.process.view.parent_pid = core.parent_pid;
  lone.process.view.lacks_stack = !recorded && core.bytes_at(core.auxiliary(AT_RANDOM), 1).empty();
  add_stacks(core, search, lone);
  if (has_died(core))
    lone.process.view.fate = {
        .dead = true, .wait_status = core.signal.si_signo, .time_ns = lone.process.view.seen_ns};

  std::vector<std::string>& notes = assembly.job.notes;
  if (core.bytes < core.whole_bytes)
    notes.push_back(fmt::format(
        "{} is cut short at {} of {}, so stacks{} may be missing. Raise `ulimit -c`, or make room for it.",
        name, size_text(core.bytes), size_text(core.whole_bytes),
        recorded ? " and events" : " and the rank's number"));
  if (!recorded && core.bytes >= core.whole_bytes)
    notes.emplace_back(
        "The job was not recorded, so its calls and events are not known. `ranktape run` adds them to every "
        "core.");
  const std::vector<tape::Binary> binaries = decode_details(lone.process, {}).binaries;
  if (!binaries.empty() && binaries[0].build_id.empty() && !recorded)
    notes.push_back(fmt::format(
        "{} has no build id, so nothing shows that the file is still the one that ran.", binaries[0].path));
  for (const std::string& executable : search.executables) {
    const auto is_it = [&](const tape::Binary& binary) {
      return binary.build_id == stacks::build_id_of(executable);
    };
    if (std::none_of(binaries.begin(), binaries.end(), is_it))
      notes.push_back(
          fmt::format("{} is not a build that the process in {} ran, so it was not used.", executable, name));
  }
  assembly.add_process(std::move(lone));
}

}  // namespace ranktape::job
