// Atomics and futexes, with which a process and its watcher synchronize. Everything here is signal-safe.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "tape/format/clock.h"

namespace ranktape::tape {

template <typename T>
T load(const T& word) {
  T value;
  __atomic_load(&word, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <typename T, typename V>
void store(T& word, V value) {
  auto converted = static_cast<T>(value);
  __atomic_store(&word, &converted, __ATOMIC_RELEASE);
}

template <typename T>
void store_relaxed(T& word, T value) {
  __atomic_store(&word, &value, __ATOMIC_RELAXED);
}

// Copies memory that another thread may be reading or writing. The caller has to detect a torn copy, by a
// word that changes with each write.
inline void copy_words(void* to, const void* from, size_t bytes) {
#ifdef RANKTAPE_UNDER_TSAN
  for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
    store(static_cast<uint64_t*>(to)[i], load(static_cast<const uint64_t*>(from)[i]));
#else
  __builtin_memcpy(to, from, bytes);
#endif
}

inline void clear_words(void* first, size_t bytes) {
#ifdef RANKTAPE_UNDER_TSAN
  for (size_t i = 0; i < bytes / sizeof(uint64_t); i++) store(static_cast<uint64_t*>(first)[i], 0);
#else
  __builtin_memset(first, 0, bytes);
#endif
}

inline void futex_wake(uint32_t& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
}

// Sleeps while `word` holds `value`, for at most `limit_ns` unless that is zero. May return early.
inline void futex_wait(const uint32_t& word, uint32_t value, uint64_t limit_ns = 0) {
  const timespec limit = to_timespec(limit_ns);
  syscall(SYS_futex, &word, FUTEX_WAIT, value, limit_ns != 0 ? &limit : nullptr, nullptr, 0);
}

// Waits until the counter `done` has caught up with `ticket`.
inline bool await_ticket(const uint32_t& done, uint32_t ticket, uint64_t limit_ns) {
  const uint64_t deadline = clock_ns() + limit_ns;
  for (;;) {
    const uint32_t seen = load(done);
    if (static_cast<int32_t>(seen - ticket) >= 0) return true;
    const uint64_t now = clock_ns();
    if (now >= deadline) return false;
    futex_wait(done, seen, deadline - now);
  }
}

inline void serve_ticket(uint32_t& done, uint32_t ticket) {
  store(done, ticket);
  futex_wake(done);
}

inline void ring_doorbell(Control& control) {
  __atomic_fetch_and(&control.life, ~uint32_t{FUTEX_WAITERS}, __ATOMIC_SEQ_CST);
  futex_wake(control.life);
}

}  // namespace ranktape::tape
