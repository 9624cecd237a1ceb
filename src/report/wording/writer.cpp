#include "report/wording/writer.h"

#include <csignal>

#include "diagnose/joins/thread_waits.h"
#include "tape/terms/system_calls.h"

namespace ranktape::report {
namespace {

using diagnose::Dependency;
using job::KernelState;

constexpr size_t kMostPlaces = 4;

std::string system_call_name(const job::Thread& thread) {
  switch (thread.system_call) {
    case tape::system_call::kRead: return "read";
    case tape::system_call::kWrite: return "write";
    case tape::system_call::kOpenat: return "open";
    case tape::system_call::kFutex: return "a futex wait";
    case tape::system_call::kNanosleep:
    case tape::system_call::kClockNanosleep: return "sleep";
    case tape::system_call::kPause: return "pause";
    case tape::system_call::kPoll:
    case tape::system_call::kPpoll: return "poll";
    case tape::system_call::kWait4: return "wait";
    default:
      return thread.system_call < 0
                 ? ""
                 : fmt::format("system call {}", thread.system_call % tape::system_call::kForeign);
  }
}

std::string on_file_text(const job::RankDetails& details, int32_t tid) {
  const auto file = details.awaited_files.find(tid);
  return file != details.awaited_files.end() ? " on " + file->second : "";
}

std::string wait_text(const job::Job& job, const diagnose::Wait& wait) {
  return call_text(wait.thread->call.call, job::place_of_wait(job, *wait.rank, *wait.thread));
}

std::string awaited_text(const job::Job& job, const diagnose::WaitEdge& edge) {
  const job::Operation& operation = edge.operation();
  const std::string comm = comm_text(job, edge.rank(), operation.comm);
  if (operation.is_epoch())
    return fmt::format("for rank {} to call {} on {}", operation.peer,
                       operation.tag == tape::kPostTag ? "MPI_Win_post" : "MPI_Win_complete", comm);
  const std::string envelope = envelope_text(job, edge.rank(), operation);
  const std::string others = ranks_text(edge.need->awaited.list());
  const bool has_comm = operation.comm != 0;
  switch (edge.need->dependency) {
    case Dependency::message: return "for a message " + envelope;
    case Dependency::receiver: return "with a message " + envelope + ", that no receive matches";
    case Dependency::members:
      return has_comm ? fmt::format("for {} to join collective {} on {}", others, operation.collective_number,
                                    comm)
                      : "for " + others;
    case Dependency::memory: return fmt::format("for the variable at {:#x}", operation.buffer);
    case Dependency::lock:
      return fmt::format("for a lock{} that is held by {}", has_comm ? " on " + comm : "", others);
    case Dependency::target:
    case Dependency::posted_receive:
      return has_comm && operation.comm != tape::kAllPes ? fmt::format("for {}, on {}", others, comm)
                                                         : "for " + others;
    default: return envelope.empty() ? "" : "(" + envelope + ")";
  }
}

// What a thread outside MPI does: "asleep in read on pipe:[71], called from load (app.c:9)".
std::string outside_text(const job::Job& job, const job::Rank& rank, int32_t tid) {
  const job::Thread* thread = rank.thread(tid);
  // The signal that ends a sleeper wakes it.
  const bool may_be_woken = rank.end.kind == job::EndKind::terminated && thread != nullptr &&
                            thread->state == KernelState::running &&
                            thread->processor_share < job::kIdleShare;
  const KernelState state = thread != nullptr && !may_be_woken ? thread->state : KernelState::unseen;
  const tape::RawStack* stack = job.details(rank).stack_of(tid);
  const std::vector<stacks::Frame> frames =
      stack != nullptr ? job.frames(rank, *stack) : std::vector<stacks::Frame>();
  const stacks::Frame* own = job::own_frame(frames);
  const bool sleeps =
      state == KernelState::sleeping || state == KernelState::uninterruptible || state == KernelState::other;
  std::string text = state == KernelState::unseen ? "" : "computing";
  if (sleeps) {
    std::string callee = own != nullptr && own != frames.data() ? ranktape::short_name(own[-1].function) : "";
    if (callee.empty()) callee = system_call_name(*thread);
    text = state == KernelState::uninterruptible ? "blocked in the kernel" : "asleep";
    // A rank that is outside MPI cannot be inside one of its functions: it is held up on the way there.
    if (callee.starts_with("MPI_") && thread->is_recorded && !thread->is_inside) {
      text += " on its way into " + callee;
    } else if (!callee.empty()) {
      text += " in " + callee.substr(std::min(callee.find_first_not_of('_'), callee.size()));
    }
    text += on_file_text(job.details(rank), tid);
  }
  if (own == nullptr) return text;
  const job::Place place = job::place_of_call(rank, frames).value_or(job::Place{});
  if (!sleeps && !place.callee.empty())
    return fmt::format("{}in {}", text.empty() ? "" : text + " ", callee_text(place));
  return fmt::format("{}{} {}{}", text,
                     sleeps         ? ", called from"
                     : text.empty() ? "in"
                                    : " in",
                     ranktape::short_name(place.function), place.line != 0 ? line_text(place) : "");
}

// "waits in OpenMP (app.c:9) for its thread 4242, which is computing in relax (app.c:13)"
std::string thread_waits_text(const job::Job& job, const job::Rank& rank,
                              std::span<const diagnose::ThreadWait> chain) {
  constexpr std::array kWays = {"waits in OpenMP{} for its thread {}", "waits{} for the end of its thread {}",
                                "waits{} for a mutex of its thread {}",
                                "sleeps{}, probably for its thread {}"};
  std::string text;
  for (const diagnose::ThreadWait& wait : chain) {
    const std::optional<job::Place> place = job::place_of_thread(job, rank, wait.waiter->tid);
    text += fmt::format(fmt::runtime(kWays[static_cast<size_t>(wait.way)]), place ? line_text(*place) : "",
                        wait.holder->tid) +
            ", which ";
  }
  const job::Thread& holder = *chain.back().holder;
  return text + (holder.activity != job::Activity::outside
                     ? "is in " + call_text(holder.call.call, job::place_of_wait(job, rank, holder))
                     : "is " + outside_text(job, rank, holder.tid));
}

}  // namespace

void Writer::add_place(const std::optional<job::Place>& place) {
  if (!place || finding.where.size() >= kMostPlaces) return;
  const bool is_known = std::ranges::any_of(finding.where, [&](const job::Place& other) {
    return other.function == place->function && other.file == place->file && other.line == place->line;
  });
  if (!is_known) finding.where.push_back(*place);
}

void Writer::add_place_of_rank(int32_t number) {
  const job::Rank* rank = world.find(number);
  if (rank == nullptr || finding.where.size() == kMostPlaces) return;
  if (const std::vector<diagnose::ThreadWait> chain = diagnose::follow_thread_waits(job, *rank);
      !chain.empty())
    add_place(job::place_of_thread(job, *rank, chain.back().holder->tid));
  const std::optional<job::Place> place = job::place_of_thread(job, *rank, rank->main_tid());
  if (place) return add_place(place);
  if (const job::Thread* thread = rank->main_thread()) add_site(*rank, thread->call.site);
}

void Writer::add_places(const diagnose::WaitEdge& edge) {
  if (finding.where.size() == kMostPlaces) return;
  add_place(job::place_of_wait(job, edge.rank(), *edge.wait->thread));
  if (edge.operation().site != edge.wait->thread->call.site) add_site(edge.rank(), edge.operation().site);
}

std::vector<stacks::Frame> Writer::end_frames(const job::Rank& rank) const {
  std::vector<stacks::Frame> frames = job.frames(rank, job.details(rank).end_stack);
  const job::End& end = rank.end;
  if (frames.size() > 1 && end.is_trap() && end.signal == SIGSEGV && end.address == end.program_counter)
    frames.erase(frames.begin());
  return frames;
}

void Writer::add_end_places(const job::Rank& rank) {
  const std::vector<stacks::Frame> frames = end_frames(rank);
  // The frame that raised a signal on purpose is not where anything went wrong.
  if (!frames.empty() && frames[0].line != 0 && rank.end.is_trap())
    add_place(job::place_of_frame(rank, frames[0]));
  if (job::own_frame(frames) != nullptr) add_place(job::place_of_call(rank, frames));
  for (const stacks::Frame& frame : frames)
    if (frame.is_own && frame.line != 0) add_place(job::place_of_frame(rank, frame));
  add_site(rank, rank.end.site);
}

void Writer::add_thread_waits(const job::Rank& rank) {
  size_t lines = 0;
  for (const job::Thread& thread : rank.threads) {
    const job::Thread* joined =
        thread.awaited_thread != 0 && !thread.is_parked ? rank.thread(thread.awaited_thread) : nullptr;
    if ((thread.mutex_owner == 0 && joined == nullptr) || thread.of_runtime || lines++ >= kMostLines)
      continue;
    const std::optional<job::Place> place = job::place_of_thread(job, rank, thread.tid);
    add_evidence("rank {}, thread {}, waits{} for {}", rank.rank, thread.tid, place ? line_text(*place) : "",
                 thread.mutex_owner != 0 ? fmt::format("a mutex that thread {} holds", thread.mutex_owner)
                                         : fmt::format("thread {} to end", thread.awaited_thread));
    add_place(place);
  }
}

std::string Writer::at_first_place() const { return finding.where.empty() ? "" : at_text(finding.where[0]); }

std::string Writer::during(const job::Rank& rank, const job::Incident& incident) const {
  return incident.call != tape::Call::none ? " in " + call(incident.call, rank, incident.site)
                                           : at(rank, incident.site);
}

std::string Writer::waited(const diagnose::Wait& wait) const {
  const std::string time = duration_text(wait.thread->quiet_ns);
  return wait.polls() ? fmt::format("has polled {} for {}", wait_text(job, wait), time)
                      : fmt::format("has waited {} in {}", time, wait_text(job, wait));
}

std::string Writer::edge_text(const diagnose::WaitEdge& edge) const {
  const job::Operation& operation = edge.operation();
  const job::Rank& rank = edge.rank();
  std::string text = fmt::format("rank {}", rank.rank);
  if (world.waits_of(rank.rank).size() > 1) text += fmt::format(", thread {},", edge.wait->thread->tid);
  if (edge.wait->is_over()) return text + " has finalized";
  text += fmt::format(" {} {}{} {}", edge.wait->polls() ? "polls" : "waits in",
                      call_name(edge.wait->thread->call.call),
                      at_text(job::place_of_wait(job, rank, *edge.wait->thread)), awaited_text(job, edge));
  if (text.ends_with(' ')) text.pop_back();
  if (operation.call != edge.wait->thread->call.call)
    text += fmt::format("; {} {}{}", operation.action == tape::Action::probe ? "asked by" : "posted by",
                        call_name(operation.call), at(rank, operation.site));
  if (edge.wait->is_indirect)
    return text + "; a callback or a tool runs under that call, so nothing is proven";
  if (const job::Comm* comm = rank.comm(operation.comm);
      comm != nullptr && !comm->spans_worlds && !world.is_sure_everywhere(*comm))
    return text + "; the effect of some calls on that communicator is not known, so nothing is proven";
  // Such a thread is why the hang is not proven.
  for (const job::Thread& other : rank.threads)
    if (other.is_programs() && other.quiet_ns < edge.waited_ns() / 2 && !other.waits())
      return text + fmt::format("; its thread {} still makes calls{}", other.tid, at(rank, other.call.site));
  return text;
}

std::string Writer::sleep_text(const job::Rank& rank, int32_t tid) const {
  const job::Thread* thread = rank.thread(tid);
  if (thread == nullptr || thread->state != KernelState::sleeping || thread->system_call < 0) return "";
  return "asleep in " + system_call_name(*thread) + on_file_text(job.details(rank), tid);
}

std::string Writer::doing(int32_t number) const {
  const job::Rank* rank = world.find(number);
  if (rank == nullptr) return "was not recorded";
  if (rank->phase == tape::Phase::finalized) return "has finalized";
  if (rank->is_old) return "has not been heard of since " + moment(rank->seen);
  if (rank->state() == job::State::finished) return "has exited";
  if (rank->is_stopped()) return "is stopped";
  const job::Thread* thread = rank->main_thread();
  const bool is_at_work = thread != nullptr && rank->quiet_ns() < job::kSettled;
  // Beside a first thread that is at work, another that waits may only be listening.
  for (const diagnose::Wait& wait : world.waits_of(number))
    if (!is_at_work || wait.thread->tid == rank->pid)
      return (wait.polls() ? "polls " : "is in ") + wait_text(job, wait);
  // The ranks of a job that has failed were seen only once.
  if (thread != nullptr && thread->is_inside && !job.live && job.manifest.stop_time_ns == 0)
    return "is in " + call_text(thread->call.call, job::place_of_thread(job, *rank, thread->tid));
  if (is_at_work) {
    for (const job::Thread& other : rank->threads)
      if (other.is_programs() && other.quiet_ns < thread->quiet_ns) thread = &other;
    return "keeps making other calls, the latest being " + call(thread->call.call, *rank, thread->call.site);
  }
  if (const std::vector<diagnose::ThreadWait> chain = diagnose::follow_thread_waits(job, *rank);
      !chain.empty())
    return thread_waits_text(job, *rank, chain);
  const std::string outside = outside_text(job, *rank, rank->main_tid());
  if (world.is_without_calls && !outside.empty()) return "is " + outside;
  return fmt::format("{}{}{}",
                     !rank->has_called                                        ? "has not called MPI_Init"
                     : thread != nullptr && tape::is_shmem(thread->call.call) ? "is outside OpenSHMEM"
                     : rank->library == tape::Library::none                   ? "is in its own code"
                                                                              : "is outside MPI",
                     outside.empty() ? "" : ", ", outside);
}

}  // namespace ranktape::report
