#include "watch/sampler.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "host/file_systems.h"
#include "host/procfs.h"
#include "stacks/binaries.h"
#include "stacks/python.h"
#include "tape/format/futex.h"
#include "tape/format/sampling.h"

namespace ranktape::watch {
namespace {

constexpr uint64_t kAnswerLimit = 1200 * kMillisecond;
constexpr uint64_t kComputingTime = 20 * kMillisecond;
constexpr uint64_t kComputingLimit = 500 * kMillisecond;
constexpr int kAttempts = 3;
constexpr size_t kMostThreads = 64;

// Whether a buffer of a call, a request or a window is no longer mapped.
bool has_lost_memory(const tape::Tape& tables, std::span<const stacks::Mapping> mappings) {
  std::vector<uint64_t> addresses;
  for (const tape::Thread& thread : tables.threads)
    if (thread.inside != 0) addresses.insert(addresses.end(), {thread.call.buffer, thread.second.buffer});
  for (const tape::Request& request : tables.requests) addresses.push_back(request.operation.buffer);
  for (const tape::Comm& comm : tables.comms) addresses.push_back(comm.freed == 0 ? comm.base : 0);
  return std::any_of(addresses.begin(), addresses.end(), [&](uint64_t address) {
    return address >= tape::kPage && stacks::mapping_at(mappings, address) == nullptr;
  });
}

// The addresses at which mapped memory begins and ends, in turn.
std::vector<uint64_t> edges_of(std::span<const stacks::Mapping> mappings) {
  std::vector<uint64_t> edges;
  for (const stacks::Mapping& mapping : mappings) {
    if (edges.empty() || edges.back() != mapping.low) edges.insert(edges.end(), 2, mapping.low);
    edges.back() = mapping.high;
  }
  return edges;
}

std::string descriptor_of(int32_t pid, const stacks::SystemCall& call) {
  for (const long number :
       {SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_recvfrom, SYS_recvmsg,
        SYS_sendto, SYS_accept, SYS_connect, SYS_flock, SYS_fcntl, SYS_fsync})
    if (call.number == number) return host::descriptor_target(pid, call.arguments[0]);
  return {};
}

bool is_running(const stacks::SystemCall& call) { return call.registers.known == 0; }

// Whether the thread goes on to use some processor time, and none of it in the kernel.
bool only_computes(int32_t pid, int32_t tid) {
  const std::optional<host::TaskStatus> before = host::thread_status(pid, tid);
  for (const uint64_t deadline = tape::clock_ns() + kComputingLimit; before && tape::clock_ns() < deadline;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    const std::optional<host::TaskStatus> now = host::thread_status(pid, tid);
    if (!now || now->state != 'R' || now->kernel_ns != before->kernel_ns) return false;
    if (now->processor_ns >= before->processor_ns + kComputingTime) return true;
  }
  return false;
}

}  // namespace

std::optional<stacks::Sample> sample_from_outside(int32_t pid, int32_t tid, const stacks::SystemCall& call,
                                                  stacks::PythonReader& python,
                                                  const std::function<bool()>& is_safe) {
  const bool may_stop = host::thread_status(pid, tid).value_or(host::TaskStatus{}).state != 'D' &&
                        stacks::survives_stop(call, descriptor_of(pid, call));
  std::optional<stacks::Sample> sample =
      may_stop ? stacks::sample_by_stopping(tid, python, is_safe) : std::nullopt;
  return !sample || sample->pages.empty() ? stacks::sample_asleep(tid, call) : sample;
}

bool Sampler::can_ask() const {
  const tape::Control& control = tape_.control();
  return (tape::load(control.life) & FUTEX_TID_MASK) != 0 &&
         tape::load(control.question_asked) == tape::load(control.question_done) &&
         !host::process_status(pid_).value_or(host::TaskStatus{}).is_stopped();
}

bool Sampler::ask(tape::Question question, int32_t tid) {
  if (!can_ask()) return false;
  tape::Control& control = tape_.control();
  control.question = question;
  control.tid = tid;
  const uint32_t ticket = __atomic_add_fetch(&control.question_asked, 1, __ATOMIC_SEQ_CST);
  tape::futex_wake(control.question_asked);
  return tape::await_ticket(control.question_done, ticket, kAnswerLimit);
}

// The recorder takes the mark away once it has looked, so a missing answer counts as a doubt.
void Sampler::ask_for_doubts() {
  if (!can_ask()) return;
  tape_.note_loss(tape::Loss::unchecked);
  ask(tape::Question::doubts, 0);
}

stacks::SystemCall Sampler::system_call(int32_t tid) {
  if (const auto line = tape::read_file(fmt::format("/proc/{}/task/{}/syscall", pid_, tid)))
    return stacks::parse_system_call(*line);
  if (errno == ENOENT || errno == ESRCH || !ask(tape::Question::system_call, tid)) return {};
  return stacks::parse_system_call(tape::bounded(tape_.control().system_call));
}

void Sampler::describe_sleep(tape::ThreadView& thread) {
  const stacks::SystemCall call = system_call(thread.tid);
  thread.system_call = stacks::recorded_number(call);
  thread.arguments = call.arguments;
  thread.descriptor = descriptor_of(pid_, call);
  // A contended mutex holds 2 in its futex word.
  pthread_mutex_t mutex{};
  if (call.number == SYS_futex && static_cast<uint32_t>(call.arguments[1]) == FUTEX_WAIT_PRIVATE &&
      static_cast<uint32_t>(call.arguments[2]) == 2 &&
      stacks::read_memory(pid_, call.arguments[0], std::as_writable_bytes(std::span(&mutex, 1))) &&
      host::thread_status(pid_, mutex.__data.__owner))
    thread.mutex_owner = mutex.__data.__owner;
}

std::optional<stacks::Sample> Sampler::sample_from_inside(int32_t tid) {
  if (!ask(tape::Question::stack, tid) || tape_.control().registers.known == 0) return std::nullopt;
  stacks::Sample sample{tid, tape_.control().registers, {}};
  for (const tape::StackPage& page : tape_.sample())
    if (page.address != 0) sample.pages.push_back(page);
  return sample;
}

// A running thread may be in the middle of a large read or write, which a stop would cut short. Nothing
// outside the process can tell, but the recorder's thread can catch it outside the kernel. A sleeping thread
// may wake up and begin such a call, so it is stopped only if it is still in the same sleep.
std::optional<stacks::Sample> Sampler::sample_program_code(int32_t tid, stacks::PythonReader& python) {
  for (int attempt = 0; attempt < kAttempts; attempt++) {
    const stacks::SystemCall call = system_call(tid);
    if (is_running(call)) {
      if (std::optional<stacks::Sample> sample = sample_from_inside(tid)) return sample;
      if (only_computes(pid_, tid)) return sample_from_outside(pid_, tid, call, python);
      if (is_running(system_call(tid))) break;
      continue;
    }
    bool has_woken = false;
    std::optional<stacks::Sample> sample = sample_from_outside(pid_, tid, call, python, [&] {
      const stacks::SystemCall now = system_call(tid);
      has_woken = now.number != call.number || now.arguments != call.arguments || is_running(now);
      return !has_woken;
    });
    if (!has_woken) return sample ? sample : sample_from_inside(tid);
  }
  return std::nullopt;
}

std::optional<stacks::Sample> Sampler::sample(int32_t tid, stacks::PythonReader& python) {
  if (!tape::runs_only_library(tape_.threads(), tape_.descriptors(), tape_.process(), tid))
    return sample_program_code(tid, python);
  const std::optional<stacks::Sample> sample = sample_from_outside(pid_, tid, system_call(tid), python);
  return sample ? sample : sample_from_inside(tid);
}

stacks::Unwinder Sampler::unwinder(const tape::Tape& tables, tape::ProcessView& view) const {
  std::vector<tape::Binary> binaries = stacks::binaries_of(tables);
  std::string maps = tape::read_file(fmt::format("/proc/{}/maps", pid_)).value_or("");
  if (maps.empty()) maps = tables.ending_maps;
  const std::vector<stacks::Mapping> mappings = stacks::parse_maps(maps);
  if (!maps.empty()) view.binaries = stacks::other_binaries(mappings, binaries);
  // The list ends early if the process dies while it is read.
  const bool is_whole = maps.find("[stack]") != std::string::npos;
  view.mapped = is_whole && has_lost_memory(tables, mappings) ? edges_of(mappings) : std::vector<uint64_t>();
  binaries.insert(binaries.end(), view.binaries.begin(), view.binaries.end());
  stacks::Unwinder frames(std::move(binaries), {pid_});
  view.python_trouble = frames.python().trouble();
  return frames;
}

bool Sampler::is_in_handler(const tape::Ending& ending) {
  tape::Tape tables;
  tape::read_image(tape_.copy(tape::Part::tables), tables);
  tape::ProcessView view;
  stacks::Unwinder frames = unwinder(tables, view);
  const std::optional<stacks::Sample> taken = sample(ending.tid, frames.python());
  const uint64_t top = taken ? taken->registers.dwarf[tape::processor::kStackPointer] : 0;
  if (top < ending.handler_low || top >= ending.handler_high) return false;
  const bool is_on_alternate_stack = ending.handler_high - ending.handler_low != tape::Ending::kHandlerDepth;
  if (is_on_alternate_stack) return true;
  // On the thread's own stack, calls made after a longjmp() reach as deep as the handler did.
  frames.unwind(*taken);
  return std::ranges::count(frames.signal_frames(),
                            ending.handler_high - tape::processor::kSignalContextAt) != 0;
}

bool Sampler::has_been_mapped(const tape::Ending& ending) const {
  if (ending.signal != SIGSEGV || ending.code != SEGV_MAPERR) return false;
  const std::vector<stacks::Mapping> mappings =
      stacks::parse_maps(tape::read_file(fmt::format("/proc/{}/maps", pid_)).value_or(""));
  const stacks::Mapping* mapping = stacks::mapping_at(mappings, ending.address);
  // A handler that reports a crash may load libraries, which can land in any hole.
  return mapping != nullptr && mapping->path.find(".so") == std::string::npos;
}

void Sampler::take_ending_stack(tape::ProcessView& view) {
  tape::Tape tables;
  tape::read_image(tape_.copy(tape::Part::tables), tables);
  tape::read_image(tape_.copy(tape::Part::ending), tables);
  host::describe_files(tables, view);
  view.ending_stack =
      unwinder(tables, view).unwind({tables.ending.tid, tables.ending.registers, tables.ending_stack});
}

void Sampler::take_stacks(tape::ProcessView& view) {
  tape::Tape tables;
  tape::read_image(tape_.copy(tape::Part::tables), tables);
  const auto entry = [&](int32_t tid) {
    return std::find_if(tables.threads.begin(), tables.threads.end(),
                        [&](const tape::Thread& thread) { return thread.tid == static_cast<uint64_t>(tid); });
  };
  std::vector<int32_t> tids = host::threads_of(pid_);
  std::erase_if(
      tids, [&](int32_t tid) { return entry(tid) != tables.threads.end() && entry(tid)->of_runtime != 0; });
  std::stable_partition(tids.begin(), tids.end(),
                        [&](int32_t tid) { return tid == pid_ || entry(tid) != tables.threads.end(); });
  tids.resize(std::min(tids.size(), kMostThreads));
  stacks::Unwinder frames = unwinder(tables, view);
  view.stacks.clear();
  const tape::Ending& ending = tape_.ending();
  for (const int32_t tid : tids) {
    const bool is_ending = tid == view.ending_stack.tid && ending.state != tape::EndingState::returned &&
                           !view.fate.left_handler;
    if (is_ending) {
      view.stacks.push_back(view.ending_stack);
    } else if (const std::optional<stacks::Sample> taken = sample(tid, frames.python())) {
      view.stacks.push_back(frames.unwind(*taken));
    }
  }
  const bool is_alive = !host::process_status(pid_).value_or(host::TaskStatus{.is_exiting = true}).is_exiting;
  view.stack_trouble =
      view.stacks.empty() && is_alive ? "no stack could be taken safely, with ptrace or from inside" : "";
  view.stacks_ns = tape::clock_ns();
}

}  // namespace ranktape::watch
