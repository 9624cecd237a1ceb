#include "job/load/recorded_ranks.h"

#include <fmt/format.h>

#include "stacks/binaries.h"
#include "stacks/unwind.h"

namespace ranktape::job {
namespace {

class FileHistory : public HistoryReader {
 public:
  FileHistory(tape::EventReader reader, const ProcessClock& clock)
      : reader_(std::move(reader)), clock_(clock) {}

  std::optional<History> next() override {
    const std::optional<tape::History> stretch = reader_.next();
    return stretch ? std::optional(decode_history(*stretch, clock_)) : std::nullopt;
  }

  std::vector<std::string> damage() const override {
    std::vector<std::string> notes;
    for (const std::string& one : reader_.file().damage)
      notes.push_back(damage_note(reader_.file().part(), one));
    return notes;
  }

 private:
  tape::EventReader reader_;
  ProcessClock clock_;
};

class CoreHistory : public HistoryReader {
 public:
  explicit CoreHistory(History all) : all_(std::move(all)) {}
  std::optional<History> next() override { return std::exchange(all_, std::nullopt); }
  std::vector<std::string> damage() const override { return {}; }

 private:
  std::optional<History> all_;
};

// A file that is not held open may have been written anew, with other processes.
std::optional<tape::RecordedProcess> read_again(const RecordLocation& location, int32_t pid) {
  tape::RecordFile file(*location.file);
  std::optional<tape::RecordedProcess> process = tape::read_process(file, location.index);
  return process && process->view.pid == pid ? process : std::nullopt;
}

// Where no watcher was left to unwind the ending, the tape's own copy of the stack does.
void unwind_ending(tape::RecordedProcess& process, const stacks::Search& search) {
  const tape::Ending& ending = process.tape.ending;
  if (!process.view.ending_stack.addresses.empty() || ending.time == 0 || process.tape.ending_stack.empty() ||
      ending.state != tape::EndingState::final)
    return;
  std::vector<tape::Binary> binaries = stacks::binaries_of(process.tape);
  binaries.insert(binaries.end(), process.view.binaries.begin(), process.view.binaries.end());
  process.view.ending_stack = stacks::Unwinder(std::move(binaries), {.search = &search})
                                  .unwind({ending.tid, ending.registers, process.tape.ending_stack});
}

}  // namespace

std::string damage_note(const tape::FilePart& file, std::string_view damage) {
  return fmt::format("{} is damaged: {}. What is whole was read.", file.path.filename().string(), damage);
}

std::optional<tape::RecordedProcess> RecordedRanks::records_of(const Rank& rank) const {
  const RankOrigin& origin = origin_of(rank);
  std::optional<tape::RecordedProcess> process =
      origin.process ? *origin.process : read_again(origin.tables_at, rank.pid);
  if (!process) return process;
  if (origin.later_fate) process->view.fate = *origin.later_fate;
  unwind_ending(*process, search_);
  return process;
}

const RankDetails& RecordedRanks::details(const Rank& rank) const {
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = decoded_.try_emplace({rank.source_index, rank.clock_shift});
  if (const std::optional<tape::RecordedProcess> process = is_new ? records_of(rank) : std::nullopt)
    known->second = decode_details(*process, origin_of(rank).clock.shifted(rank.clock_shift));
  return known->second;
}

std::optional<tape::EventReader> RecordedRanks::event_reader(const Rank& rank) const {
  const RecordLocation& location = origin_of(rank).events_at;
  if (!location.file || (!location.file->holder && !read_again(location, rank.pid))) return std::nullopt;
  return tape::EventReader(*location.file, location.index);
}

std::unique_ptr<HistoryReader> RecordedRanks::history(const Rank& rank) const {
  const RankOrigin& origin = origin_of(rank);
  const ProcessClock clock = origin.clock.shifted(rank.clock_shift);
  if (origin.events) return std::make_unique<CoreHistory>(decode_history(*origin.events, clock));
  std::optional<tape::EventReader> reader = event_reader(rank);
  return reader ? std::make_unique<FileHistory>(std::move(*reader), clock) : nullptr;
}

tape::History RecordedRanks::raw_history(const Rank& rank) const {
  if (const auto& events = origin_of(rank).events) return *events;
  tape::History all{};
  std::optional<tape::EventReader> reader = event_reader(rank);
  while (const std::optional<tape::History> stretch = reader ? reader->next() : std::nullopt) {
    all.overwritten = stretch->overwritten;
    all.events.insert(all.events.end(), stretch->events.begin(), stretch->events.end());
  }
  return all;
}

}  // namespace ranktape::job
