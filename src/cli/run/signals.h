// The signals that `run` gets, and whether the job has got them too.
#pragma once

#include "cli/process.h"
#include "tape/io/files.h"

namespace ranktape::cli {

class Signals {
 public:
  struct Caught {
    int number;
    bool reached_job;  // it was sent to the whole process group, or to each process of a batch job
  };

  // Blocks all signals that are passed on, and `claimed`.
  explicit Signals(int claimed);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals() { dismiss_canary(); }

  // Gives a launch the signal state that `run` was started with.
  void restore_in(Launch& launch) const;

  std::optional<Caught> next(uint64_t limit_ns);

  pid_t canary() const { return canary_; }

 private:
  void start_canary();
  void dismiss_canary();
  bool canary_has(int signal) const;

  sigset_t caught_{};
  sigset_t blocked_before_{};
  bool ignored_children_ = false;
  pid_t canary_ = -1;
  tape::Descriptor canary_input_;
  uint64_t shared_ = 0;  // signals that an earlier canary got, and that next() has not yet returned
};

}  // namespace ranktape::cli
