#include "report/trace.h"

#include <algorithm>

#include "job/model/events.h"
#include "tape/terms/events.h"

namespace ranktape::report {
namespace {

using tape::EventType;

std::vector<Moment> moments_of(const job::Job& job, const job::Rank& rank, Trace& trace) {
  const job::History history = job::history_of(job, rank);
  if (history.overwritten != 0) trace.whole_from = since_start(job, history.whole_from);
  std::vector<Moment> moments;
  for (const job::Event& event : history.events)
    if (!tape::info(event.type).name.empty()) moments.push_back({since_start(job, event.time), event});
  return moments;
}

// Polls that find nothing are no events, and neither is a call that the program makes of UCX.
void add_unlogged_waits(const job::Job& job, const job::Rank& rank, const std::map<int32_t, size_t>& open,
                        Trace& trace) {
  for (const job::Thread& thread : rank.threads) {
    const int32_t tid = thread.tid;
    if (open.contains(tid) || !thread.waits()) continue;
    const job::Operation& call = thread.call;
    const job::Event event{.time = call.since,
                           .tid = tid,
                           .type = EventType::call_begin,
                           .layer = tape::layer_of(call.call),
                           .call = call.call,
                           .peer = call.is_collective() ? call.root : call.peer,
                           .tag = call.tag,
                           .values = {call.comm, call.bytes, 0, call.site}};
    const uint64_t time = since_start(job, call.since);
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
  const job::End& end = rank.end;
  trace.last_seen = std::max(since_start(job, end.kind != job::EndKind::none ? end.time : rank.seen),
                             moments.empty() ? 0 : moments.back().time);

  std::map<int32_t, size_t> open;  // by thread
  for (const Moment& moment : moments) {
    const job::Event& event = moment.event;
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
