// A core dump, from the kernel or from gcore. Only what is asked for is read.
#pragma once

#include <csignal>
#include <map>

#include "stacks/binaries.h"
#include "stacks/unwind.h"

namespace ranktape::stacks {

class Core {
 public:
  struct Thread {
    int32_t tid;
    tape::Registers registers;
    uint64_t thread_pointer;
  };

  // Throws UserError if the file is not a core dump for this processor architecture.
  explicit Core(tape::Descriptor file);

  bool read(uint64_t address, std::span<std::byte> to) const;
  // As much as the core has from `address` on.
  std::string bytes_at(uint64_t address, uint64_t most) const;
  // The addresses at which `wanted` occurs. It searches the `most` bytes below `near`, and every other
  // mapping of at most `most` bytes.
  std::vector<uint64_t> find(std::string_view wanted, uint64_t near, uint64_t most) const;
  // The program comes first, and then its libraries.
  std::vector<tape::Binary> binaries() const;
  std::string vdso() const;
  // The environment that the process was started with, as NAME=VALUE.
  std::vector<std::string> environment() const;
  // In the format of procfs.
  std::string maps_text() const;
  uint64_t auxiliary(uint64_t type) const;

  int32_t pid = 0;
  int32_t parent_pid = 0;
  std::string command;
  std::vector<Thread> threads;  // the first is the one that got the signal
  siginfo_t signal{};
  std::vector<Mapping> mappings;
  uint64_t bytes = 0;
  uint64_t whole_bytes = 0;  // more than `bytes` if it was cut short

 private:
  struct Load {
    uint64_t address;
    uint64_t offset;
    uint64_t bytes;
  };

  void read_note(uint32_t type, std::string_view contents);
  void read_files(std::string_view contents);

  tape::Descriptor file_;
  std::vector<Load> loads_;
  std::map<uint64_t, Mapping> files_;
  std::map<uint64_t, uint64_t> auxiliary_;
};

}  // namespace ranktape::stacks
