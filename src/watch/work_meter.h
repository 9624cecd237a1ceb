// Whether a rank that makes no recorded calls gets anywhere: it or its children use the processor or do I/O,
// or its main thread sleeps at another place than before.
#pragma once

#include <cstdint>
#include <string>

namespace ranktape::watch {

class WorkMeter {
 public:
  // Looks at the process, if that is due.
  void update(int32_t pid);
  // It changes whenever work has been seen.
  uint64_t signs() const { return signs_; }

 private:
  uint64_t signs_ = 0;
  uint64_t looked_at_ = 0;
  uint64_t processor_ns_ = 0;
  uint64_t excess_ns_ = 0;  // of processor time, over what idle threads take for their timers
  uint64_t bytes_ = 0;
  std::string place_;
};

}  // namespace ranktape::watch
