// The recorder that lives in a rank, and its tape.
//
// The rules of src/probe and preload, whose code runs inside other people's programs:
// - Only libc is linked. A second C++ run-time or unwinder in the process breaks real jobs.
// - Nothing throws, and errno is as the real function left it.
// - What runs for every message neither locks nor allocates.
// - What is marked signal-safe calls nothing but system calls and other such functions.
// - The constructor runs before that of libc, so that a crash in any other is caught. Until then there
//   are no threads, no stdio streams and no malloc.
// - Nothing has a destructor: other threads still run during exit.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <cerrno>
#include <climits>
#include <span>
#include <string_view>

#include "tape/format/futex.h"
#include "tape/format/tape.h"

namespace ranktape::probe {

using Path = std::array<char, PATH_MAX>;

// Events that any thread or signal handler may write.
struct Ring {
  tape::Event* events;
  uint64_t count;  // a power of two
  uint64_t written;
};

// Where the sections of the mapped tape are.
struct Sections {
  tape::Control* control;
  tape::Process* process;
  tape::Ending* ending;
  std::span<char> text;
  std::span<tape::Thread> threads;
  std::span<tape::Request> requests;
  std::span<tape::Channel> channels;
  std::span<tape::Channel> channel_totals;
  std::span<tape::Comm> comms;
  std::span<tape::Range> ranges;
  std::span<tape::Lock> locks;
  std::span<tape::Module> modules;
  std::span<tape::Worker> workers;
  std::span<tape::Endpoint> endpoints;
  std::span<tape::Segment> segments;
  std::span<tape::Mkey> mkeys;
  std::span<tape::Flush> flushes;
  std::span<tape::Access> accesses;
  std::span<tape::Incident> incidents;
  std::span<tape::BadCompletion> completions;
  std::span<tape::Injection> injections;
  std::span<tape::EventSource> event_sources;
  std::span<tape::UcpRequest> ucp_requests;
  std::span<tape::UcpSend> ucp_sends;
  std::span<tape::StackPage> ending_stack;
  std::span<char> ending_maps;
  std::span<tape::StackPage> sample_stack;
  std::span<tape::Block> blocks;
  std::span<tape::CallDescriptor> descriptors;
  std::span<uint64_t> callers;
  std::span<tape::CollectiveCount> collective_counts;
  std::span<tape::Signature> signatures;
  std::span<tape::TypedChannel> typed_channels;
  std::span<tape::ObjectCount> object_counts;
  Ring shared_ring;
  Ring rare_ring;
};

enum class State : uint8_t { idle, on, off };

struct Recorder {
  State state;
  bool counts_cycles;
  bool concurrent;  // several threads may be in MPI at once
  bool threaded;    // more than one thread of the program has made a call
  pid_t pid;
  std::span<std::byte> mapping;
  Sections tape;
};

extern Recorder recorder;

// Starts recording if the environment asks for it, once. Says whether the recorder is on.
bool start(tape::Standing standing = tape::Standing::none);

// Whether the job has asked for the checks that cost time or change timing. Since those change what the ranks
// do together, this also holds in a rank whose recorder could not start.
bool is_strict();

inline bool is_on() { return tape::load(recorder.state) == State::on; }

// Unlike is_on(), this is false in a child of vfork() or of a raw clone. Signal-safe.
inline bool is_recorded_process() { return is_on() && getpid() == recorder.pid; }

// Counts something that the tape lacks. A negative `change` takes that back, once it no longer matters.
inline void note_loss(tape::Loss loss, int32_t change = 1) {
  constexpr uint32_t kStuckAt = 1U << 31;  // so that the count never wraps round to zero
  uint32_t& count = recorder.tape.process->lost[static_cast<size_t>(loss)];
  if (tape::load(count) < kStuckAt)
    __atomic_add_fetch(&count, static_cast<uint32_t>(change), __ATOMIC_RELAXED);
}

// Gives the empty text when there is no room. Signal-safe.
tape::Text add_text(std::string_view text);
// The same, but equal texts mostly share their room.
tape::Text intern_text(std::string_view text);

// Zeroed memory that is never freed, and costs nothing until it is touched. Null if there is none.
void* reserve_bytes(size_t bytes);

template <typename T>
T* reserve(size_t count) {
  return static_cast<T*>(reserve_bytes(count * sizeof(T)));
}

template <size_t N>
void copy_text(std::array<char, N>& to, std::string_view text) {
  to[text.copy(to.data(), N - 1)] = '\0';
}

class Locked {
 public:
  explicit Locked(pthread_mutex_t& mutex) : mutex_(mutex) { pthread_mutex_lock(&mutex_); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() { pthread_mutex_unlock(&mutex_); }

 private:
  pthread_mutex_t& mutex_;
};

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace ranktape::probe
