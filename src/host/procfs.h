// What the kernel tells about processes and the host.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace ranktape::host {

struct TaskStatus {
  std::string name;
  char state = '?';
  int32_t parent = 0;
  bool is_exiting = false;
  uint64_t processor_ns = 0;
  uint64_t kernel_ns = 0;  // the part of that which was spent in the kernel
  uint64_t resident_bytes = 0;
  uint64_t major_faults = 0;
  uint64_t start_time = 0;   // tells a process from a later one with its id
  uint64_t stack_start = 0;  // changes with exec
  int32_t wait_status = 0;

  bool is_stopped() const { return state == 'T' || state == 't'; }
};

// Of the whole process, or of one thread. Nothing if it is gone.
std::optional<TaskStatus> process_status(int32_t pid);
std::optional<TaskStatus> thread_status(int32_t pid, int32_t tid);

std::vector<int32_t> threads_of(int32_t pid);
std::vector<int32_t> all_processes();
std::vector<int32_t> children_of(int32_t pid);

// The same for all generations, and much cheaper where the kernel lists each thread's children.
std::vector<int32_t> descendants_of(int32_t pid);

// What the process has read and written, by read(), write() and their like.
uint64_t transferred_bytes(int32_t pid);
// The stack pointer and program counter of its main thread. Empty unless that sleeps.
std::string place_of_sleep(int32_t pid);

// The thread's number of context switches.
uint64_t switch_count(int32_t pid, int32_t tid);

// Empty if it is not open, or may not be looked at.
std::string descriptor_target(int32_t pid, uint64_t descriptor);

uint64_t oom_kill_count();
uint64_t host_memory_bytes();
std::string host_name();

}  // namespace ranktape::host
