#include "diagnose/phrases.h"

#include <sys/syscall.h>

#include <algorithm>

#include "job/activity.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;

constexpr size_t kMostPlaces = 4;

std::string system_call_name(const tape::ThreadView& thread) {
  switch (thread.system_call) {
    case SYS_read: return "read";
    case SYS_write: return "write";
    case SYS_openat: return "open";
    case SYS_futex: return "a futex wait";
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return "sleep";
    case SYS_pause: return "pause";
    case SYS_poll:
    case SYS_ppoll: return "poll";
    case SYS_wait4: return "wait";
    default: return thread.system_call < 0 ? "" : fmt::format("system call {}", thread.system_call);
  }
}

uint64_t main_tid(const job::Rank& rank) {
  const tape::Thread* thread = rank.main_thread();
  return thread != nullptr ? thread->tid : static_cast<uint64_t>(rank.view.pid);
}

std::string awaited_text(const Scene& scene, const Reason& reason) {
  const tape::Operation& operation = reason.operation();
  const std::string comm = job::comm_text(scene.job, reason.rank(), operation.comm);
  if (is_epoch(operation))
    return fmt::format("for rank {} to call {} on {}", operation.peer,
                       operation.tag == tape::kPostTag ? "MPI_Win_post" : "MPI_Win_complete", comm);
  const std::string envelope = job::envelope_text(scene.job, reason.rank(), operation);
  const std::string others = reason.need->blamed ? ranks_text(*reason.need->blamed) : "";
  switch (reason.need->want) {
    case Want::message: return "for a message " + envelope;
    case Want::receiver: return "with a message " + envelope + ", that no receive matches";
    case Want::members:
      return operation.comm == 0
                 ? "for " + others
                 : fmt::format("for {} to join collective {} on {}", others, operation.order, comm);
    case Want::memory: return fmt::format("for the variable at {:#x}", operation.buffer);
    case Want::lock:
      if (operation.comm == 0) return "for a lock that is held by " + others;
      return fmt::format("for a lock on {} that is held by {}", comm, others);
    case Want::target:
      return operation.comm == 0 || operation.comm == tape::kAllPes
                 ? "for " + others
                 : fmt::format("for {}, on {}", others, comm);
    default: return envelope.empty() ? "" : "(" + envelope + ")";
  }
}

}  // namespace

std::string_view call_name(tape::Call call) {
  const std::string_view name = tape::info(call).name;
  return name.empty() ? "an unknown call" : name;
}

std::string call_text(const Scene& scene, const Wait& wait) {
  const job::Rank& rank = *wait.rank;
  const tape::Thread& thread = *wait.thread;
  std::optional<job::Place> place = job::place_of_site(scene.job, rank, thread.call.site);
  if (!place || place->line == 0) place = job::place_of_thread(scene.job, rank, thread.tid);
  return fmt::format("{}{}", call_name(thread.call.call), at_text(place));
}

std::string waited_text(const Scene& scene, const Wait& wait) {
  const std::string time = duration_text(job::quiet_ns(*wait.rank));
  return wait.polls ? fmt::format("has polled {} for {}", call_text(scene, wait), time)
                    : fmt::format("has waited {} in {}", time, call_text(scene, wait));
}

std::string reason_text(const Scene& scene, const Reason& reason) {
  const tape::Operation& operation = reason.operation();
  std::string text = fmt::format("rank {}", reason.rank().rank);
  if (scene.waits_of(reason.rank().rank).size() > 1)
    text += fmt::format(", thread {},", reason.wait->thread->tid);
  if (reason.rank().tape.process.phase == tape::Phase::finalized) return text + " has finalized";
  text += fmt::format(" {} {} {}", reason.wait->polls ? "polls" : "waits in", call_text(scene, *reason.wait),
                      awaited_text(scene, reason));
  if (text.ends_with(' ')) text.pop_back();
  if (operation.call != reason.wait->thread->call.call)
    text += fmt::format("; {} {}{}", operation.action == tape::Action::probe ? "asked by" : "posted by",
                        call_name(operation.call),
                        at_text(job::place_of_site(scene.job, reason.rank(), operation.site)));
  return text;
}

std::string sleep_text(const job::Rank& rank, uint64_t tid) {
  const tape::ThreadView* view = rank.thread_view(tid);
  if (view == nullptr || view->state != "S" || system_call_name(*view).empty()) return "";
  return "asleep in " + system_call_name(*view) + (view->descriptor.empty() ? "" : " on " + view->descriptor);
}

std::string thread_text(const job::Job& job, const job::Rank& rank, uint64_t tid) {
  const tape::ThreadView* view = rank.thread_view(tid);
  const tape::RawStack* stack = rank.stack_of(tid);
  const std::vector<stacks::Frame> frames =
      stack != nullptr ? job.frames(rank, *stack) : std::vector<stacks::Frame>();
  const stacks::Frame* own = job::own_frame(frames);
  std::string callee = own != nullptr && own != frames.data() ? own[-1].function : "";
  const bool sleeps = view != nullptr && view->state != "R" && view->state != "T" && view->state != "t";
  if (callee.empty() && sleeps) callee = system_call_name(*view);
  std::string text = "computing";
  if (view == nullptr || rank.is_stopped()) text = "";
  if (sleeps) text = view->state == "D" ? "blocked in the kernel" : "asleep";
  // A rank that is outside MPI cannot be inside one of its functions: it is held up on the way there.
  const auto is_outside = [&](const tape::Thread& thread) { return thread.tid == tid && thread.inside == 0; };
  if (sleeps && callee.starts_with("MPI_") && std::ranges::any_of(rank.tape.threads, is_outside))
    text += " on its way into " + std::exchange(callee, "");
  if (sleeps && !callee.empty())
    text += " in " + callee.substr(std::min(callee.find_first_not_of('_'), callee.size()));
  if (sleeps && !view->descriptor.empty()) text += " on " + view->descriptor;
  if (own == nullptr) return text;
  const job::Place place = job::place_of_frame(rank, *own);
  return fmt::format("{}{} {}{}", text,
                     sleeps         ? ", called from"
                     : text.empty() ? "in"
                                    : " in",
                     short_name(place.function), place.line != 0 ? at_text(place) : "");
}

std::string doing_text(const Scene& scene, int32_t number) {
  const job::Rank* rank = scene.world.find(number);
  if (rank == nullptr) return "was not recorded";
  if (rank->tape.process.phase == tape::Phase::finalized) return "has finalized";
  if (rank->is_old)
    return fmt::format("has not been heard of since {}", job::moment_text(scene.job, rank->seen()));
  if (job::state_of(*rank) == "finished") return "has exited";
  if (rank->is_stopped()) return "is stopped";
  if (const std::span<const Wait> waits = scene.waits_of(number); !waits.empty())
    return (waits[0].polls ? "polls " : "is in ") + call_text(scene, waits[0]);
  const tape::Thread* thread = rank->main_thread();
  // The ranks of a job that has failed were seen only once.
  if (thread != nullptr && thread->inside != 0 && !scene.job.live && scene.job.manifest.stop_time_ns == 0)
    return fmt::format("is in {}{}", call_name(thread->call.call),
                       at_text(job::place_of_thread(scene.job, *rank, thread->tid)));
  if (job::quiet_ns(*rank) < job::kSettled && thread != nullptr)
    return fmt::format("keeps making other calls, the latest being {}{}", call_name(thread->call.call),
                       at_text(job::place_of_site(scene.job, *rank, thread->call.site)));
  const std::string doing = thread_text(scene.job, *rank, main_tid(*rank));
  return fmt::format("{}{}{}",
                     rank->tape.process.has_called == 0                       ? "has not called MPI_Init"
                     : thread != nullptr && tape::is_shmem(thread->call.call) ? "is outside OpenSHMEM"
                     : rank->tape.process.library == tape::Library::none      ? "is in its own code"
                                                                              : "is outside MPI",
                     doing.empty() ? "" : ", ", doing);
}

void add_place(Finding& finding, const std::optional<job::Place>& place) {
  if (!place || finding.where.size() == kMostPlaces) return;
  const bool is_known = std::any_of(finding.where.begin(), finding.where.end(), [&](const job::Place& other) {
    return other.function == place->function && other.file == place->file && other.line == place->line;
  });
  if (!is_known) finding.where.push_back(*place);
}

void add_place_of_rank(Finding& finding, const Scene& scene, int32_t number) {
  const job::Rank* rank = scene.world.find(number);
  if (rank == nullptr || finding.where.size() == kMostPlaces) return;
  std::optional<job::Place> place = job::place_of_thread(scene.job, *rank, main_tid(*rank));
  if (const tape::Thread* thread = rank->main_thread(); !place && thread != nullptr)
    place = job::place_of_site(scene.job, *rank, thread->call.site);
  add_place(finding, place);
}

void add_places(Finding& finding, const Scene& scene, const Reason& reason) {
  if (finding.where.size() == kMostPlaces) return;
  const tape::Thread& thread = *reason.wait->thread;
  const std::optional<job::Place> site = job::place_of_site(scene.job, reason.rank(), thread.call.site);
  add_place(finding,
            site && site->line != 0 ? site : job::place_of_thread(scene.job, reason.rank(), thread.tid));
  if (reason.operation().site != thread.call.site)
    add_place(finding, job::place_of_site(scene.job, reason.rank(), reason.operation().site));
}

void add_thread_evidence(Finding& finding, const Scene& scene, const job::Rank& rank) {
  size_t lines = 0;
  for (const tape::ThreadView& thread : rank.view.threads) {
    const auto tid = static_cast<uint64_t>(thread.tid);
    if (thread.mutex_owner == 0 || rank.is_runtime_thread(tid) || lines++ >= kMostLines) continue;
    const std::optional<job::Place> place = job::place_of_thread(scene.job, rank, tid);
    finding.evidence.push_back(fmt::format("rank {}, thread {}, waits{} for a mutex that thread {} holds",
                                           rank.rank, thread.tid, at_text(place), thread.mutex_owner));
    add_place(finding, place);
  }
}

}  // namespace ranktape::diagnose
