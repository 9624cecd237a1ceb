#include "watch/watched_process.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "job/model/end.h"
#include "job/model/thread.h"
#include "tape/format/futex.h"
#include "tape/io/image.h"

namespace ranktape::watch {
namespace {

constexpr uint64_t kHoldTime = 5 * kSecond;
constexpr uint64_t kFreshStacks = 1500 * kMillisecond;

}  // namespace

WatchedProcess::WatchedProcess(std::filesystem::path path, std::function<void()> wake,
                               std::function<size_t()> count_deaths)
    : path_(std::move(path)),
      tape_(path_),
      ticket_(tape_.control().capture_done),
      death_watch_(tape_, std::move(wake), std::move(count_deaths)) {
  images_.view.pid = tape_.process().pid;
  first_status_ = host::process_status(images_.view.pid);
  read_status(0);
  idle_timers_.tick(tape_, 0);
}

void WatchedProcess::read_status(uint64_t period_ns) {
  // A process that makes calls is neither stopped nor dead, and only its memory is of interest.
  const bool has_moved =
      std::exchange(activity_at_status_, idle_timers_.activity()) != idle_timers_.activity();
  if (is_dead() || (has_moved && status_ && !is_stopped() && tape_.process().has_called != 0 &&
                    tape::clock_ns() < status_due_))
    return;
  status_due_ = tape::clock_ns() + period_ns;
  tape::ProcessView& view = images_.view;
  status_ = host::process_status(view.pid);
  if (status_ && (!first_status_ || status_->start_time != first_status_->start_time)) status_.reset();
  if (!status_ || status_->is_exiting || status_->resident_bytes == 0) return;
  alive_at_ = tape::clock_ns();
  time_keeper_.note_state(tape_, *status_);
  if (view.parent_pid == 0) view.parent_pid = status_->parent;
  view.resident_bytes = status_->resident_bytes;
  if (view.first_resident_bytes == 0 || tape_.process().phase < tape::Phase::running)
    view.first_resident_bytes = view.resident_bytes;
}

void WatchedProcess::pass_time(uint64_t elapsed_ns, bool job_is_suspended) {
  if (is_dead()) return;
  idle_timers_.tick(tape_, job_is_suspended ? 0 : elapsed_ns);
  if (!is_held())
    images_.view.stopped_ns = is_stopped() ? images_.view.stopped_ns + std::max<uint64_t>(elapsed_ns, 1) : 0;
  if (const uint64_t time = tape::load(tape_.ending().time); time != handler_time_) {
    handler_time_ = time;
    handler_ns_ = fate().stuck_in_handler_ns = 0;
    fate().left_handler = false;
  } else if (time != 0 && !is_stopped()) {
    handler_ns_ += elapsed_ns;
  }
}

void WatchedProcess::look(uint64_t elapsed_ns) {
  if (is_timed() && !is_stopped()) time_keeper_.look(tape_, elapsed_ns);
}

void WatchedProcess::read_counters(const HostCounters& host) {
  if (is_timed()) time_keeper_.read_counters(tape_, host);
}

bool WatchedProcess::has_stuck_in_handler() {
  const tape::Ending& ending = tape_.ending();
  if (handler_ns_ < job::kStuckHandler || fate().left_handler || fate().stuck_in_handler_ns != 0 ||
      ending.state != tape::EndingState::in_handler || ending.may_be_repaired != 0 ||
      sampler_.has_been_mapped(ending))
    return false;
  fate().left_handler = !sampler_.is_in_handler(ending);
  if (fate().left_handler || ending.time != handler_time_) return false;
  fate().stuck_in_handler_ns = handler_ns_;
  return true;
}

News WatchedProcess::news_of_ending() {
  const tape::Ending& ending = tape_.ending();
  has_final_ending_ = ending.state == tape::EndingState::final;
  has_left_ = ending.kind == tape::EndingKind::exit && ending.call == tape::Call::none &&
              (ending.phase == tape::Phase::finalized ||
               (ending.phase == tape::Phase::started && ending.status == 0));
  if (has_left_) {
    held_until_ = 0;
    return News::left;
  }
  if (ending.kind == tape::EndingKind::terminated && is_held()) return News::ended;
  sampler_.take_ending_stack(images_.view);
  return ending.kind == tape::EndingKind::terminated ? News::ended : News::failed;
}

// A process owns the futex in its tape only from its first recorded call. Before that, only /proc shows its
// death.
News WatchedProcess::news_of_death() {
  const tape::Fate* seen = death_watch_.death();
  const bool owns_futex = (tape::load(tape_.control().life) & (FUTEX_TID_MASK | FUTEX_OWNER_DIED)) != 0;
  const bool is_gone = !status_ || (status_->state == 'Z' && host::threads_of(images_.view.pid).size() < 2);
  const bool is_replaced = status_ && !status_->is_exiting && status_->stack_start != 0 &&
                           status_->stack_start != first_status_->stack_start;
  // The death watch also learns the time and the wait status, so wait for it, unless the process was gone
  // before this watcher started.
  const bool awaits_death_watch = is_marked_dead(tape_) && first_status_;
  if (seen == nullptr && (owns_futex ? awaits_death_watch || status_ : !is_gone && !is_replaced))
    return News::none;
  tape::Fate& death = fate();
  death.dead = true;
  death.replaced = seen != nullptr ? seen->replaced : is_replaced;
  death.died_alone = seen != nullptr && seen->died_alone;
  death.wait_status = seen != nullptr           ? seen->wait_status
                      : status_ && !is_replaced ? status_->wait_status
                                                : -1;
  death.time_ns = seen != nullptr ? seen->time_ns : first_status_ ? tape::clock_ns() : 0;
  // Peers may fail of its death before the next look finds it.
  if (seen == nullptr && alive_at_ != 0 && tape_.process().is_rank_without_calls()) death.time_ns = alive_at_;
  if (!is_held()) copy_tables();
  is_final_ = true;
  const bool is_told = tape_.ending().time != 0 && (tape_.ending().state == tape::EndingState::final ||
                                                    images_.view.ending_stack.tid != 0);
  return has_left_ || is_told || (death.replaced && !owns_futex) ? News::left : News::ended;
}

News WatchedProcess::take_news() {
  if (is_dead()) return News::none;
  if (const uint32_t asked = tape::load(tape_.control().capture_asked); asked != ticket_) {
    ticket_ = asked;
    return news_of_ending();
  }
  if (const News news = news_of_death(); news != News::none) return news;
  return has_stuck_in_handler() ? news_of_ending() : News::none;
}

void WatchedProcess::release() {
  if (tape::load(tape_.control().capture_done) != ticket_)
    tape::serve_ticket(tape_.control().capture_done, ticket_);
}

void WatchedProcess::copy_tables() {
  tape::ProcessView& view = images_.view;
  // The counters are read after the copy, so that a thread that moved meanwhile is not taken for quiet.
  images_.tables = tape_.copy(tape::Part::tables);
  idle_timers_.tick(tape_, 0);
  view.seen_ns = tape::clock_ns();
  idle_timers_.describe(is_dead() ? 0 : view.pid, sampler_, view);
  if (!is_dead()) time_keeper_.read_binding(tape_.process());
  time_keeper_.describe(view);
  view.stacks_current = view.stacks_ns != 0 && !has_left_ &&
                        (idle_timers_.activity() == activity_at_stacks_ ||
                         (!is_dead() && view.seen_ns - view.stacks_ns < kFreshStacks));
}

void WatchedProcess::hold() {
  if (is_final_) return;
  copy_tables();
  held_until_ = tape::clock_ns() + kHoldTime;
}

void WatchedProcess::take_stacks() {
  if (has_left() || is_marked_dead(tape_)) return;
  tape::ProcessView taken = images_.view;
  sampler_.take_stacks(taken);
  idle_timers_.note_disturbance();
  // A rank that was killed just now keeps the stacks that it had.
  if (taken.stacks.empty() && taken.stack_trouble.empty()) return;
  images_.view = std::move(taken);
  images_.view.stacks_current = true;
  activity_at_stacks_ = idle_timers_.activity();
}

void WatchedProcess::ask_for_doubts() {
  if (!is_ending() && idle_timers_.quiet_ns() >= job::kSettled) sampler_.ask_for_doubts();
}

void WatchedProcess::look_around(host::Survey& survey) {
  if (has_left() || is_marked_dead(tape_)) return;
  tape::Surroundings found = survey.around(images_.view.pid);
  tape::Tape tables;
  tape::read_image(images_.tables, tables);
  if (std::ranges::find(tables.incidents, tape::IncidentKind::child_killed, &tape::Incident::kind) !=
          tables.incidents.end() ||
      std::ranges::any_of(found.children,
                          [](const tape::Child& one) { return WIFSIGNALED(one.wait_status); }))
    found.unforked_bytes = host::unforked_bytes(images_.view.pid);
  // A rank that was killed just now keeps what was found before.
  if (!is_marked_dead(tape_)) images_.view.surroundings = std::move(found);
}

void WatchedProcess::refresh() {
  if (!is_final_ && !is_held()) copy_tables();
  images_.ending = tape_.copy(tape::Part::ending);
}

void WatchedProcess::kill() const {
  if (!is_dead() && status_) ::kill(images_.view.pid, SIGKILL);
}

}  // namespace ranktape::watch
