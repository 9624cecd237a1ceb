#include "job/events.h"
#include <fmt/format.h>

namespace ranktape::job {
namespace {

std::optional<tape::EventReader> reader_of(const Rank& rank) {
  const Shelf& shelf = rank.events_at;
  if (!shelf.file || rank.events) return std::nullopt;
  // A file that is not held open may have been written anew.
  if (tape::RecordFile file(*shelf.file); !shelf.file->holder) {
    const std::optional<tape::RecordedProcess> process = tape::read_process(file, shelf.index);
    if (!process || process->view.pid != rank.view.pid) return std::nullopt;
  }
  return tape::EventReader(*shelf.file, shelf.index);
}

}  // namespace

std::string damage_note(const tape::FilePart& file, std::string_view damage) {
  return fmt::format("{} is damaged: {}. What is whole was read.", file.path.filename().string(), damage);
}

tape::History history_of(const Rank& rank) {
  tape::History all = rank.events ? *rank.events : tape::History{};
  std::optional<tape::EventReader> reader = reader_of(rank);
  while (const std::optional<tape::History> stretch = reader ? reader->next() : std::nullopt) {
    all.overwritten = stretch->overwritten;
    all.events.insert(all.events.end(), stretch->events.begin(), stretch->events.end());
  }
  return all;
}

tape::Overwritten overwritten_of(const Rank& rank) {
  if (rank.events) return rank.events->overwritten;
  std::optional<tape::EventReader> reader = reader_of(rank);
  return reader ? reader->next().value_or(tape::History{}).overwritten : tape::Overwritten{};
}

EventStream::EventStream(std::span<const Rank* const> ranks) {
  for (const Rank* rank : ranks) {
    cursors_.push_back(
        {rank, reader_of(*rank), rank->events ? rank->events->events : std::vector<tape::Event>()});
    if (const std::optional<uint64_t> time = time_of_next(cursors_.back()))
      turns_.emplace(*time, cursors_.size() - 1);
  }
}

std::optional<uint64_t> EventStream::time_of_next(Cursor& cursor) {
  while (cursor.at == cursor.events.size()) {
    std::optional<tape::History> stretch = cursor.reader ? cursor.reader->next() : std::nullopt;
    if (!stretch) return std::nullopt;
    cursor.events = std::move(stretch->events);
    cursor.at = 0;
  }
  return cursor.rank->time_of(cursor.events[cursor.at].time);
}

std::optional<EventStream::Entry> EventStream::next() {
  if (current_) {
    Cursor& cursor = cursors_[current_->second];
    cursor.at++;
    // Times never go back, whatever a damaged file says.
    if (const std::optional<uint64_t> time = time_of_next(cursor))
      turns_.emplace(std::max(*time, current_->first), current_->second);
    current_.reset();
  }
  if (turns_.empty()) return std::nullopt;
  const Turn turn = current_.emplace(turns_.top());
  turns_.pop();
  const Cursor& cursor = cursors_[turn.second];
  return Entry{turn.first, cursor.rank, &cursor.events[cursor.at]};
}

std::set<std::string> EventStream::damage() const {
  constexpr size_t kMost = 8;
  std::set<std::string> notes;
  for (const Cursor& cursor : cursors_) {
    if (!cursor.reader) continue;
    for (const std::string& damage : cursor.reader->file().damage)
      if (notes.size() < kMost) notes.insert(damage_note(cursor.reader->file().part(), damage));
  }
  return notes;
}

void EventBatches::read_ahead() {
  coming_ = std::async([this] {
    constexpr size_t kBatch = 1 << 15;
    std::vector<Entry> batch;
    batch.reserve(kBatch);
    for (std::optional<EventStream::Entry> entry; batch.size() < kBatch && (entry = stream_.next());)
      batch.push_back({entry->time, entry->rank, *entry->event});
    return batch;
  });
}

std::vector<EventBatches::Entry> EventBatches::next() {
  std::vector<Entry> batch = coming_.get();
  read_ahead();
  return batch;
}

std::optional<MessageEnd> message_end(const Rank& rank, const tape::Event& event) {
  using tape::EventType;
  const uint64_t number = event.values[2];
  if (!tape::is_numbered(event.type) || number == 0 || event.peer < 0 ||
      tape::is_collective(tape::role(event.call)))
    return std::nullopt;
  if (event.type == EventType::call_begin || event.type == EventType::transfer_start)
    return MessageEnd{{rank.world, event.values[0], rank.rank, event.peer, event.tag, number}, true};
  return MessageEnd{{rank.world, event.values[0], event.peer, rank.rank, event.tag, number}, false};
}

}  // namespace ranktape::job
