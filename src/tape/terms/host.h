// What is seen of a process from outside: its binaries, its stacks and its host. Recordings hold these by
// the names of their fields, so they do not depend on the layout of a tape.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ranktape::tape {

// A program or library, and what tells it from a rebuilt one.
struct Binary {
  std::string path;
  std::string build_id;  // in hex
  uint64_t file_bytes = 0;
  uint64_t file_modified_ns = 0;
  uint64_t bias = 0;
  uint64_t low = 0;
  uint64_t high = 0;
};

struct PythonFrame {
  std::string function;
  std::string file;
  int32_t line = 0;
  uint32_t native = 0;  // the index, among a stack's addresses, of the interpreter's frame that runs it
};

struct RawStack {
  int32_t tid = 0;
  uint64_t stack_pointer = 0;
  // Innermost first. Return addresses have had 1 subtracted, so that they lie inside the call instruction.
  std::vector<uint64_t> addresses;
  bool truncated = false;
  uint64_t interpreter = 0;         // an address in the binary of Python, if its frames could be read
  std::vector<PythonFrame> python;  // innermost first
};

// The file system under a file, at the time of a failure.
struct FileSystem {
  std::string mount;  // empty if it was not looked at
  std::string type;
  uint64_t bytes = 0;
  uint64_t free_bytes = 0;
};

// The file that is mapped at the faulting address.
struct FaultFile {
  FileSystem system;
  bool exists = false;  // its name still leads to a file
  uint64_t bytes = 0;
  uint64_t modified_ns = 0;
};

// How far the clock of the recording's file system is ahead of a host's. It is the one clock that all hosts
// see.
struct FileClock {
  int64_t ahead_ns = 0;
  uint64_t doubt_ns = 0;  // the uncertainty of `ahead_ns`; zero if it was not measured
};

struct Adapter {
  std::string name;
  std::string model;
  std::string firmware;
  std::vector<std::string> ports;  // as "1: ACTIVE, Ethernet, 100 Gb/sec"
};

struct Interface {
  std::string name;
  std::vector<std::string> addresses;  // as "10.0.0.1/24"
  uint32_t mtu = 0;
  bool is_running = false;
  bool is_loopback = false;
};

// Of the state of an RDMA port, or of one of its error counters, since the job began.
struct PortChange {
  std::string port;  // as "mlx5_0:1"
  std::string name;  // "state", or that of the counter
  std::string before;
  std::string after;
};

// The facts about a host that a bug report needs.
struct HostFacts {
  std::string system;
  std::string kernel;
  std::string processor;
  std::vector<Adapter> adapters;
  FileSystem shared_memory;
  std::vector<FileSystem> mounts;  // those that hold the job's binaries
  // The targets of libraries that were loaded through symbolic links. Their names give the version.
  std::map<std::string, std::string> real_names;
  std::vector<Interface> interfaces;
  std::vector<PortChange> port_changes;
  int32_t ptrace_scope = 0;  // of Yama
};

}  // namespace ranktape::tape
