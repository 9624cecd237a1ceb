// Turns a thread's registers and a copy of its stack into return addresses.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tape/observation.h"

namespace ranktape::stacks {

inline constexpr size_t kMostFrames = 1024;

struct Sample {
  int32_t tid = 0;
  tape::Registers registers{};
  std::vector<tape::StackPage> pages;
};

// Fails where the system forbids it.
bool read_memory(int32_t pid, uint64_t address, std::span<std::byte> to);

class Unwinder {
 public:
  // Where `live_pid` is not zero, that process gives the memory and the files that are otherwise missing.
  Unwinder(std::vector<tape::Binary> binaries, int32_t live_pid);
  ~Unwinder();

  tape::RawStack unwind(const Sample& sample);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ranktape::stacks
