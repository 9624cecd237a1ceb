#include "job/model/events.h"

namespace ranktape::job {

History history_of(const Job& job, const Rank& rank) {
  History all;
  const std::unique_ptr<HistoryReader> reader = job.source->history(rank);
  while (const std::optional<History> stretch = reader ? reader->next() : std::nullopt) {
    all.overwritten = stretch->overwritten;
    all.whole_from = stretch->whole_from;
    all.events.insert(all.events.end(), stretch->events.begin(), stretch->events.end());
  }
  return all;
}

History first_stretch_of(const Job& job, const Rank& rank) {
  const std::unique_ptr<HistoryReader> reader = job.source->history(rank);
  return reader ? reader->next().value_or(History{}) : History{};
}

EventStream::EventStream(const Job& job, std::span<const Rank* const> ranks) {
  for (const Rank* rank : ranks) {
    cursors_.push_back({rank, job.source->history(*rank)});
    if (const std::optional<uint64_t> time = time_of_next(cursors_.back()))
      turns_.emplace(*time, cursors_.size() - 1);
  }
}

std::optional<uint64_t> EventStream::time_of_next(Cursor& cursor) {
  while (cursor.at == cursor.events.size()) {
    std::optional<History> stretch = cursor.reader ? cursor.reader->next() : std::nullopt;
    if (!stretch) return std::nullopt;
    cursor.events = std::move(stretch->events);
    cursor.at = 0;
  }
  return cursor.events[cursor.at].time;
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
    for (const std::string& damage : cursor.reader->damage())
      if (notes.size() < kMost) notes.insert(damage);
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

std::optional<MessageEnd> message_end(const Rank& rank, const Event& event) {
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
