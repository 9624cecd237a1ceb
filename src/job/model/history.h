// A rank's events. The timeline and the views of `top` read them, and so does the search for defects in a job
// that has ended well. No diagnosis of a failure does.
#pragma once

#include <optional>

#include "job/model/operations.h"
#include "tape/terms/events.h"

namespace ranktape::job {

struct Event {
  Time time = 0;
  int32_t tid = 0;
  tape::EventType type = tape::EventType::none;
  tape::Layer layer = tape::Layer::mpi;
  tape::Call call = tape::Call::none;
  int32_t peer = tape::kNoPeer;  // of a collective, the root
  int32_t tag = tape::kNoTag;
  std::array<uint64_t, 4> values{};  // tape::info(type) names them
  bool is_time_estimated = false;    // in a burst of calls, the rank does not read the clock for each
};

// A rank's events, or a stretch of them, in the order of time.
struct History {
  uint64_t overwritten = 0;  // how many older ones are lost
  Time whole_from = 0;       // no later event is missing
  std::vector<Event> events;
};

// Gives a history a stretch at a time.
class HistoryReader {
 public:
  virtual ~HistoryReader() = default;
  // Nothing after the last.
  virtual std::optional<History> next() = 0;
  // Notes on what it could not read so far.
  virtual std::vector<std::string> damage() const = 0;
};

}  // namespace ranktape::job
