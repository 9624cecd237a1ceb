#include "cli/commands/top_loader.h"

#include <fmt/chrono.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <csignal>

#include "base/quantities.h"
#include "job/load/input.h"
#include "report/text.h"

namespace ranktape::cli {
namespace {

namespace fs = std::filesystem;
using tui::Command;
using tui::Wants;

constexpr uint64_t kRefreshPeriod = 250 * kMillisecond;
constexpr uint64_t kLeastLoadPeriod = 700 * kMillisecond;
constexpr uint64_t kLongestLoadPeriod = 5 * kSecond;  // a watcher that is killed changes no file
constexpr uint64_t kEventPeriod = 3 * kSecond;
constexpr uint64_t kRestPerLoad = 4;  // a large job is read less often

}  // namespace

TopLoader::TopLoader(std::vector<std::string> paths, stacks::Symbols& symbols, const job::Progress& progress)
    : paths_(std::move(paths)), symbols_(symbols), news_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (std::error_code error; paths_.size() == 1 && fs::is_directory(paths_[0], error)) recording_ = paths_[0];
  load(progress);
  publish();
}

TopLoader::~TopLoader() {
  is_dismissed_ = true;
  order(Command::quit);
  if (thread_.joinable()) thread_.join();
}

// A resize has to interrupt the thread that waits for keys.
void TopLoader::start() {
  sigset_t of_terminal;
  sigset_t before;
  sigemptyset(&of_terminal);
  for (const int signal : {SIGWINCH, SIGTSTP, SIGINT, SIGTERM, SIGHUP}) sigaddset(&of_terminal, signal);
  pthread_sigmask(SIG_BLOCK, &of_terminal, &before);
  thread_ = std::thread([this] { work(); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

tui::Picture TopLoader::picture() {
  eventfd_t count = 0;
  eventfd_read(news_.get(), &count);
  const std::lock_guard lock(mutex_);
  return picture_;
}

void TopLoader::want(const Wants& wants) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(wants_, wants) != wants) woken_.notify_one();
}

void TopLoader::order(Command command) {
  const std::lock_guard lock(mutex_);
  commands_.push_back(command);
  woken_.notify_one();
}

void TopLoader::publish() {
  if (!std::exchange(has_news_, false)) return;
  draft_.notes = report::all_notes(draft_.snapshot->job, draft_.snapshot->diagnosis, symbols_);
  tui::Picture earlier;  // freed outside the lock
  const std::lock_guard lock(mutex_);
  earlier = std::exchange(picture_, draft_);
  eventfd_write(news_.get(), 1);
}

void TopLoader::tell(std::string message) {
  draft_.message = std::move(message);
  draft_.messages++;
  has_news_ = true;
}

void TopLoader::load(const job::Progress& progress) {
  const uint64_t began = tape::clock_ns();
  fingerprint_ = job::fingerprint_of(recording_);
  job::Job job = job::read_input(paths_, symbols_, job::Depth::glance, progress);
  // `run` has made the directory, and the first rank is yet to come.
  job.live = job.live || (job.worlds.empty() && job.manifest.status < 0 && !job.manifest.command.empty() &&
                          job.notes.empty());
  // A recording that is being removed loses its hosts before its directory.
  if (!draft_.snapshot || draft_.snapshot->rows.empty() || !job.worlds.empty())
    draft_.snapshot = std::make_shared<const tui::Snapshot>(std::move(job), draft_.snapshot.get());
  loaded_at_ = tape::clock_ns();
  load_ns_ = loaded_at_ - began;
  has_old_details_ = has_news_ = true;
}

void TopLoader::ask(watch::Ask what) {
  const uint32_t earlier = own_request_;
  own_request_ = watch::ask_hosts(recording_, what, [this] { return is_dismissed_.load(); });
  if (own_request_ > earlier) watch::remove_request(recording_, earlier, watch::Ask::events);
  events_asked_at_ = tape::clock_ns();
}

void TopLoader::refresh(const Wants& wants) {
  if (is_paused_ || draft_.is_gone || recording_.empty()) return;
  if (!job::holds_recording(recording_)) {
    draft_.is_gone = has_news_ = draft_.snapshot->job.live;
    return;
  }
  const uint64_t rest = kRestPerLoad * load_ns_;
  const bool needs_events = is_live() && !wants.traces.empty() &&
                            tape::clock_ns() - events_asked_at_ > std::max(kEventPeriod, rest);
  if (needs_events) ask(watch::Ask::events);
  const uint64_t age = tape::clock_ns() - loaded_at_;
  if (needs_events ||
      (age > std::max(kLeastLoadPeriod, rest) &&
       ((is_live() && age > kLongestLoadPeriod) || job::fingerprint_of(recording_) != fingerprint_)))
    load();
}

void TopLoader::add_details(const Wants& wants) {
  const job::Job& job = draft_.snapshot->job;
  if (std::exchange(has_old_details_, false)) {
    draft_.traces.clear();
    draft_.groups.reset();
  }
  if (wants.stacks != Wants::Stacks::none && (!draft_.groups || draft_.stacks != wants.stacks)) {
    auto groups = std::make_shared<std::vector<std::vector<report::StackGroup>>>();
    for (const job::World& world : job.worlds) {
      std::vector<int32_t> culprits;
      for (const tui::Row& row : draft_.snapshot->rows)
        if (row.is_culprit && row.rank->world == world.index) culprits.push_back(row.rank->rank);
      groups->push_back(report::group_stacks(job, world, culprits, wants.stacks == Wants::Stacks::whole));
    }
    draft_.groups = std::move(groups);
    draft_.stacks = wants.stacks;
    has_news_ = true;
  }
  std::erase_if(draft_.traces, [&](const auto& trace) {
    return std::find(wants.traces.begin(), wants.traces.end(), trace.first) == wants.traces.end();
  });
  for (const tui::RankId& id : wants.traces) {
    const tui::Row* row = draft_.snapshot->find(id);
    if (row == nullptr || draft_.traces.contains(id)) continue;
    draft_.traces[id] = std::make_shared<const report::Trace>(report::trace_of(job, *row->rank));
    // In a large job the first of these reads a whole host, which no key should wait for.
    for (const job::Segment& segment : job.details(*row->rank).segments)
      draft_.snapshot->peers.owner_of_segment(*row->rank, segment.identity);
    has_news_ = true;
  }
}

// The copy is a recording that has ended, whatever becomes of the job.
void TopLoader::save_snapshot() {
  if (recording_.empty())
    return tell("Only a recording is copied. `ranktape bundle` makes one file of cores.");
  if (is_live()) ask(watch::Ask::events);
  const std::string stem =
      fmt::format("ranktape-snapshot-{:%Y%m%d-%H%M%S}", fmt::localtime(std::time(nullptr)));
  std::string name = stem;
  for (int attempt = 2; fs::exists(name); attempt++) name = fmt::format("{}-{}", stem, attempt);
  job::copy_recording(recording_, name);
  tell(fmt::format("Saved {}", name));
}

void TopLoader::serve(Command command) {
  if (command == Command::pause || command == Command::resume) is_paused_ = command == Command::pause;
  if (command == Command::save_snapshot) save_snapshot();
  if (command != Command::take_stacks || recording_.empty()) return;
  is_paused_ = false;
  ask(watch::Ask::save);
  load();
  tell(own_request_ != 0 ? "Stacks were taken."
                         : "Stacks cannot be asked for, as the recording cannot be written to.");
}

void TopLoader::work() {
  // Reading the libraries' symbols is slow the first time, and the user is still reading the first screen.
  if (const tui::Row* row = tui::Session{draft_}.focus();
      row != nullptr && draft_.snapshot->job.main_stack(*row->rank) != nullptr)
    draft_.snapshot->job.frames(*row->rank, *draft_.snapshot->job.main_stack(*row->rank));
  for (Wants wants; !is_dismissed_;) {
    std::deque<Command> commands;
    {
      std::unique_lock lock(mutex_);
      woken_.wait_for(lock, std::chrono::nanoseconds(kRefreshPeriod),
                      [&] { return !commands_.empty() || wants_ != wants; });
      commands.swap(commands_);
      wants = wants_;
    }
    try {
      for (const Command command : commands) serve(command);
      if (is_dismissed_) return;
      refresh(wants);
      add_details(wants);
    } catch (const std::exception& error) {
      if (job::holds_recording(recording_) || !commands.empty()) tell(capitalized(error.what()) + ".");
    }
    publish();
  }
}

}  // namespace ranktape::cli
