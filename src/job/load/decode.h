// Turns what a recording holds of a process into the model. Only here do the two meet.
#pragma once

#include "job/model/job.h"
#include "tape/io/summary.h"

namespace ranktape::job {

// Turns the ticks of a process into the job's time.
class ProcessClock {
 public:
  ProcessClock() = default;
  ProcessClock(const tape::Anchor& host_now, const tape::Process& process);

  ProcessClock shifted(int64_t by) const;
  // Zero stays zero.
  Time operator()(uint64_t ticks) const;
  // Whether the rank did not read the clock for this time. The true one is then a little later.
  bool is_estimate(uint64_t ticks) const { return marks_estimates_ && tape::is_estimate(ticks); }
  Time of_monotonic(uint64_t monotonic_ns) const { return realtime_ns_ + (monotonic_ns - monotonic_ns_); }

 private:
  uint64_t ticks_ = 0;  // these three are of one moment
  uint64_t monotonic_ns_ = 0;
  uint64_t realtime_ns_ = 0;
  double ns_per_tick_ = 0;  // zero where ticks are monotonic nanoseconds
  bool marks_estimates_ = false;
};

// `process` may be a summary. The caller gives the rank its host.
Rank decode_rank(const tape::RecordedProcess& process, const ProcessClock& clock);
RankDetails decode_details(const tape::RecordedProcess& process, const ProcessClock& clock);
History decode_history(const tape::History& history, const ProcessClock& clock);

// The parts of decode_rank(), in decode_calls.cpp, decode_transport.cpp and decode_end.cpp.
void decode_use(const tape::Tape& tape, MpiUse& use);
std::vector<CollectiveCount> decode_collective_counts(const tape::Tape& tape);
void decode_call_paths(const tape::Tape& tape, RankDetails& details);
void decode_calls(const tape::RecordedProcess& process, const ProcessClock& clock, Rank& rank);
void decode_transport(const tape::RecordedProcess& process, const ProcessClock& clock, Rank& rank);
void decode_transport(const tape::Tape& tape, const ProcessClock& clock, RankDetails& details);
End decode_end(const tape::RecordedProcess& process, const ProcessClock& clock);

}  // namespace ranktape::job
