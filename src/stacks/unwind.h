// Turns a thread's registers and a copy of its stack into return addresses.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "stacks/search.h"
#include "tape/format/observation.h"

namespace ranktape::stacks {

inline constexpr size_t kMostFrames = 1024;

struct Sample {
  int32_t tid = 0;
  tape::Registers registers{};
  std::vector<tape::StackPage> pages;
};

// Fails where the system forbids it.
bool read_memory(int32_t pid, uint64_t address, std::span<std::byte> to);

// Where the unwinder gets the memory and the files that are not in a sample.
struct Surroundings {
  int32_t live_pid = 0;
  std::function<bool(uint64_t address, std::span<std::byte> to)> read;  // of a process that is gone
  std::string vdso;
  const Search* search = nullptr;
  int32_t former_pid = 0;  // of a process that is gone

  int32_t pid() const { return live_pid != 0 ? live_pid : former_pid; }
  bool copy(uint64_t address, std::span<std::byte> to) const;
  // The very build that was mapped, if it can be found.
  tape::Descriptor open(const tape::Binary& binary) const;
};

class PythonReader;

class Unwinder {
 public:
  Unwinder(std::vector<tape::Binary> binaries, Surroundings surroundings);
  Unwinder(Unwinder&& other) noexcept;
  ~Unwinder();

  // With the frames of Python, which are read from the process as it is now.
  tape::RawStack unwind(const Sample& sample);
  PythonReader& python();
  // The addresses of the signal frames on the stack that was last unwound, the innermost first.
  const std::vector<uint64_t>& signal_frames() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ranktape::stacks
