// The states, rights and errors of the objects below MPI.
#pragma once

#include <cstdint>

namespace ranktape::tape {

// What a peer may do to a region, or through a queue pair. The bits are those of libibverbs.
inline constexpr uint8_t kLocalWrite = 1;
inline constexpr uint8_t kRemoteWrite = 2;
inline constexpr uint8_t kRemoteRead = 4;
inline constexpr uint8_t kRemoteAtomic = 8;

// Numbered as in libibverbs.
enum class QueueState : uint8_t { reset, initialized, receiving, sending, drained, send_error, error };

enum class SegmentKind : uint8_t { file, sysv, xpmem };

enum class Opcode : uint8_t { none, send, write, read, atomic, other, receive };

// Numbered as in libibverbs, also for the in-tree transport.
enum class Status : uint32_t {
  success,
  local_length,
  local_operation,
  local_protection = 4,
  flushed,
  invalid_request = 9,
  remote_access,
  remote_operation,
  retries_exceeded,
  receiver_not_ready,
};

// What gives a program events. The last two give them only for being acknowledged.
enum class SourceKind : uint8_t { worker, completion_queue, async_events, connection_events };

// What the last attempt to arm a worker or a completion queue came to.
enum class Arming : uint8_t { never, armed, solicited_only, busy };

enum class MessageKind : uint8_t { tagged, active, stream };

// Why some of a process's use of libfabric was not recorded.
inline constexpr uint8_t kUnknownRelease = 1;
inline constexpr uint8_t kUnknownProvider = 2;
inline constexpr uint8_t kUnpatchedTable = 4;

enum class Limit : uint8_t {
  none,
  descriptors,
  host_descriptors,
  locked_memory,
  mappings,
  address_space,
  space,
  sysv_size,
  sysv_count,
  sysv_total
};

}  // namespace ranktape::tape
