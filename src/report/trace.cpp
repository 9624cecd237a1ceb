#include "report/trace.h"

#include <algorithm>

#include "job/activity.h"
#include "job/ends.h"
#include "job/events.h"
#include "tape/terms/events.h"

namespace ranktape::report {
namespace {

using tape::EventType;

std::vector<Moment> moments_of(const job::Job& job, const job::Rank& rank, Trace& trace) {
  const tape::History history = job::history_of(rank);
  if (history.overwritten.count != 0)
    trace.whole_from = since_start(job, rank.time_of(history.overwritten.whole_from));
  std::vector<Moment> moments;
  for (const tape::Event& event : history.events)
    if (!tape::info(event.type).name.empty())
      moments.push_back({since_start(job, rank.time_of(event.time)), event});
  return moments;
}

// Polls that find nothing are no events, and neither is a call that the program makes of UCX.
void add_unlogged_waits(const job::Job& job, const job::Rank& rank, const std::map<int32_t, size_t>& open,
                        Trace& trace) {
  for (const tape::Thread& thread : rank.tape.threads) {
    const auto tid = static_cast<int32_t>(thread.tid);

    if (open.contains(tid) || job::quiet_ns(rank) < job::kSettled ||
        !(job::is_polling(rank, thread) || job::is_blocked(thread)))
      continue;
    const tape::Operation& call = thread.call;
    const tape::Event event{.time = call.since,
                            .tid = tid,
                            .type = EventType::call_begin,
                            .layer = tape::layer_of(call.call),
                            .call = call.call,
                            .peer = call.peer,
                            .tag = call.tag,
                            .values = {call.comm, call.bytes, 0, call.site}};
    const uint64_t time = since_start(job, rank.time_of(call.since));
    // The tables may be older than the events.
    const bool is_latest = std::none_of(trace.slices.begin(), trace.slices.end(), [&](const Slice& slice) {
      return slice.is_call && slice.begin.event.tid == tid && slice.begin.event.time >= call.since &&
             slice.end > time;
    });
    if (is_latest) trace.slices.push_back({{time, event}, trace.last_seen, true});
  }
}

}  // namespace

Trace trace_of(const job::Job& job, const job::Rank& rank) {
  Trace trace;
  const std::vector<Moment> moments = moments_of(job, rank, trace);
  const job::End end = job::end_of(rank);
  trace.last_seen = std::max(since_start(job, end.kind != job::EndKind::none ? end.time : rank.seen()),
                             moments.empty() ? 0 : moments.back().time);

  std::map<int32_t, size_t> open;  // by thread
  for (const Moment& moment : moments) {
    const tape::Event& event = moment.event;
    const auto call = open.find(event.tid);
    if (event.type == EventType::call_begin) {
      // A call that was left by a jump ends where the next begins.
      if (call != open.end()) trace.slices[call->second].end = moment.time;
      open[event.tid] = trace.slices.size();
      trace.slices.push_back({moment, trace.last_seen, true});
    } else if (call != open.end()) {
      Slice& slice = trace.slices[call->second];
      slice.below.push_back(moment);
      if (event.type != EventType::call_end) continue;
      slice.end = moment.time;
      slice.has_returned = true;
      open.erase(call);
    } else if (event.type != EventType::call_end) {
      trace.slices.push_back({moment, moment.time});
    }
  }
  add_unlogged_waits(job, rank, open, trace);
  std::stable_sort(trace.slices.begin(), trace.slices.end(),
                   [](const Slice& a, const Slice& b) { return a.begin.time < b.begin.time; });
  return trace;
}

}  // namespace ranktape::report
