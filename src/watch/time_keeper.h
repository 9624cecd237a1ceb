// Keeps account of where one process's time goes, from looks at its tape and from the kernel's counters.
#pragma once

#include <tuple>

#include "host/processors.h"
#include "host/procfs.h"
#include "host/tcp_traffic.h"
#include "tape/format/observation.h"
#include "watch/live_tape.h"

namespace ranktape::watch {

// What is read once for all processes of the host.
struct HostCounters {
  std::map<int32_t, uint64_t> idle_ns = host::idle_ns_by_processor();
  host::Connections connections = host::tcp_connections();
};

class TimeKeeper {
 public:
  // What the process does now stands for the `elapsed_ns` since the last look.
  void look(const LiveTape& tape, uint64_t elapsed_ns);
  // `status` has just been read.
  void note_state(const LiveTape& tape, const host::TaskStatus& status);
  // The first reading is the one that later ones are measured from.
  void read_counters(const LiveTape& tape, const HostCounters& host);
  // For a process that ends before its counters have been read twice.
  void read_binding(const tape::Process& process);

  void describe(tape::ProcessView& view) const;

 private:
  struct Stretch {
    double seconds = 0;
    double in_calls = 0;
  };
  struct Reading {
    uint64_t time_ns;
    host::ProcessorUse use;
    uint64_t major_faults;
    std::map<int32_t, uint64_t> idle_ns;
  };

  void add_to_series(double seconds, bool is_inside);
  void add_to_site(const tape::Operation& call, double seconds_inside);
  void describe_counters(tape::Timing& timing, tape::TimeDetails& details) const;

  Stretch whole_;
  std::vector<Stretch> series_;
  double step_ = 0.5;
  double recent_share_ = 0;
  double absence_ = 0;
  double longest_absence_ = 0;
  uint64_t activity_ = 0;
  int32_t tid_ = 0;
  std::map<std::tuple<uint64_t, tape::Call, int32_t>, Stretch> sites_;  // `seconds` is when it was last seen
  std::map<char, uint64_t> states_outside_;
  uint64_t major_faults_ = 0;
  std::vector<int32_t> binding_;
  std::optional<Reading> first_;
  std::optional<Reading> latest_;
  host::Connections connections_;  // also those that have been closed since
};

}  // namespace ranktape::watch
