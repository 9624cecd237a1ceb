// Where a rank's time went, between its MPI_Init and its MPI_Finalize. Its watcher finds that out by looking
// at it at random moments, so it costs the rank nothing. Times are in seconds, and shares go from 0 to 1.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tape/terms/calls.h"

namespace ranktape::tape {

// What is kept of every rank, however large the job. It is part of the format, and may only grow at its end.
struct Timing {
  float seconds = 0;
  float in_calls = 0;
  float longest_absence = 0;         // from all calls, in one piece
  float recent_share = 0;            // in calls, over the last few seconds
  float runnable_threads = 0;        // on average
  float queued_threads = 0;          // those of them that had no processor
  float step = 0;                    // the time of each entry of `series`, which doubles as the job goes on
  std::array<uint8_t, 32> series{};  // percent in calls

  float outside() const { return seconds - in_calls; }
  float share_in_calls() const { return seconds > 0 ? in_calls / seconds : 0; }
};

// The calls at one site, with one peer.
struct SiteTime {
  uint64_t site = 0;
  Call call = Call::none;
  int32_t peer = 0;  // of a collective, its root
  float in_calls = 0;
  float last_seen = 0;  // in such a call or after it, from the rank's MPI_Init
};

// What a rank has sent to one address.
struct TcpTraffic {
  std::string address;
  bool is_local = false;  // it is the rank's own host
  uint64_t bytes = 0;
  uint64_t segments = 0;
  float round_trip = 0;  // the shortest, so that neither queues nor a busy peer count
};

struct TimeDetails {
  std::vector<SiteTime> sites;  // those with most time first, and then a few that were seen last
  // Of the time outside calls:
  float asleep_share = 0;
  float disk_share = 0;  // in an uninterruptible sleep
  // Of all its time:
  float queued_share = 0;           // in which the thread that makes its calls waited for a processor
  float throttled_share = 0;        // by the quota of its cgroup
  float major_faults = 0;           // each second
  std::vector<int32_t> processors;  // that its threads may run on
  std::vector<int32_t>
      idle_processors;          // the first few others that the job could have used, and that had room
  std::vector<TcpTraffic> tcp;  // the busiest first
};

}  // namespace ranktape::tape
