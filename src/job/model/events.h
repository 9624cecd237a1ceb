// The events of ranks, merged in the order of time.
#pragma once

#include <future>
#include <queue>
#include <set>

#include "job/model/job.h"

namespace ranktape::job {

History history_of(const Job& job, const Rank& rank);
// Enough to tell what was overwritten.
History first_stretch_of(const Job& job, const Rank& rank);

// The events of several ranks in the order of time. It holds a short stretch of each.
class EventStream {
 public:
  struct Entry {
    uint64_t time;
    const Rank* rank;
    const Event* event;  // valid until the next is taken
  };

  EventStream(const Job& job, std::span<const Rank* const> ranks);
  std::optional<Entry> next();
  // Notes on what it could not read so far.
  std::set<std::string> damage() const;

 private:
  struct Cursor {
    const Rank* rank;
    std::unique_ptr<HistoryReader> reader;
    std::vector<Event> events;
    size_t at = 0;
  };
  using Turn = std::pair<uint64_t, size_t>;

  std::optional<uint64_t> time_of_next(Cursor& cursor);

  std::vector<Cursor> cursors_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
  std::optional<Turn> current_;
};

// The same in batches. Another thread unpacks and merges the next batch while the caller uses one.
class EventBatches {
 public:
  struct Entry {
    uint64_t time;
    const Rank* rank;
    Event event;
  };

  EventBatches(const Job& job, std::span<const Rank* const> ranks) : stream_(job, ranks) { read_ahead(); }
  EventBatches(const EventBatches&) = delete;
  EventBatches& operator=(const EventBatches&) = delete;
  // Empty at the end.
  std::vector<Entry> next();
  std::set<std::string> damage() const {
    coming_.wait();
    return stream_.damage();
  }

 private:
  void read_ahead();

  EventStream stream_;
  std::future<std::vector<Entry>> coming_;  // last, as its destructor waits for the thread
};

// One end of a message: its number among those with the same envelope makes it the same at both.
struct MessageEnd {
  using Key = std::tuple<int32_t, uint64_t, int32_t, int32_t, int32_t, uint64_t>;
  Key key;  // world, communicator, sender, receiver, tag and number
  bool is_send;
};
std::optional<MessageEnd> message_end(const Rank& rank, const Event& event);

}  // namespace ranktape::job
