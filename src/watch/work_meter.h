// Whether a rank that makes no recorded calls gets anywhere: it or its children use the processor or do I/O,
// or its main thread sleeps at another place than before.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace ranktape::watch {

class WorkMeter {
 public:
  // Looks at the process, if that is due.
  void update(int32_t pid);
  // It changes whenever work has been seen.
  uint64_t signs() const { return signs_; }

 private:
  struct Usage {
    uint64_t processor_ns = 0;
    uint64_t bytes = 0;

    void add(int32_t pid);
  };
  struct Gauge {
    std::optional<Usage> last;
    uint64_t excess_ns = 0;  // of processor time, over what idle threads take for their timers

    bool shows_work(const Usage& now, uint64_t elapsed_ns);
  };

  bool has_worked(int32_t pid, uint64_t elapsed_ns);

  uint64_t signs_ = 0;
  uint64_t looked_at_ = 0;
  uint64_t worked_at_ = 0;
  Gauge own_;
  Gauge children_;
  std::string place_;
};

}  // namespace ranktape::watch
