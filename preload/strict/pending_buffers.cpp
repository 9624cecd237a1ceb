// The buffers of operations that have not completed. Nothing else may write to one, or read one that is
// written.
#include "preload/mpi/buffers.h"
#include "preload/mpi/misuse.h"
#include "preload/strict/strict.h"
#include "probe/core/events.h"

namespace ranktape::preload {
namespace {

using tape::Misuse;
using tape::Role;

constexpr size_t kMostPending = 1024;
constexpr size_t kChunkBytes = 64 << 10;
constexpr uint64_t kMostChunks = 16;

struct PendingBuffer {
  Span span;
  OtherCall origin;
  uint64_t comm;
  Word request;    // or zero, if only its window's synchronization completes it
  uint64_t since;  // by which a request is told from a later one with its handle
  std::optional<uint64_t> checksum;
  int32_t target;
  bool is_written;
  bool is_on_window;
  bool is_persistent;
  bool is_active;
};

struct PendingBuffers {
  std::array<PendingBuffer, kMostPending> entries;
  size_t count;
  std::array<uint64_t, kChunkBytes / sizeof(uint64_t)> chunk;

  std::span<PendingBuffer> all() { return std::span(entries).first(count); }
};

constinit pthread_mutex_t pending_mutex = PTHREAD_MUTEX_INITIALIZER;
constinit PendingBuffers* pending = nullptr;

// Of a large buffer, it covers chunks that are spread evenly from the first to the last. Of one with gaps,
// the first and the last byte.
std::optional<uint64_t> checksum_of(const Span& span) {
  const uint64_t bytes = span.high - span.low;
  const uint64_t each = span.is_dense ? std::min<uint64_t>(bytes, kChunkBytes) : 1;
  const uint64_t chunks = span.is_dense ? std::min((bytes + kChunkBytes - 1) / kChunkBytes, kMostChunks) : 2;
  const std::span words = std::span(pending->chunk).first((each + sizeof(uint64_t) - 1) / sizeof(uint64_t));
  uint64_t sum = 0;
  uint64_t sum_of_sums = 0;
  for (uint64_t i = 0; i < chunks; i++) {
    words.back() = 0;
    if (!read_safely(span.low + (bytes - each) * i / std::max<uint64_t>(chunks - 1, 1),
                     std::as_writable_bytes(words).first(each)))
      return std::nullopt;
    for (const uint64_t value : words) sum_of_sums += sum += value ^ value >> 32;
  }
  return mix(sum, sum_of_sums);
}

void check_overlap(const Span& span, bool is_written, uint64_t comm) {
  for (const PendingBuffer& other : pending->all()) {
    if (!other.is_active || !(is_written || other.is_written)) continue;
    if (const std::optional<uint64_t> shared = shared_bytes(span, other.span))
      return note_misuse(Misuse::buffers_overlap, comm, other.origin, *shared);
  }
}

void activate(PendingBuffer& buffer) {
  buffer.is_active = true;
  buffer.checksum = !buffer.is_written ? checksum_of(buffer.span) : std::nullopt;
}

void deactivate(PendingBuffer& buffer) {
  // After a call that failed, a request may have ended long before it is missed here.
  if (std::exchange(buffer.is_active, false) && buffer.checksum &&
      probe::recorder.tape.process->miscounts_requests == 0 &&
      checksum_of(buffer.span).value_or(*buffer.checksum) != buffer.checksum)
    note_misuse(Misuse::buffer_changed, buffer.comm, buffer.origin);
}

template <typename HasEnded>
void remove_if(HasEnded has_ended) {
  for (size_t i = pending->count; i-- > 0;) {
    if (!has_ended(pending->entries[i])) continue;
    deactivate(pending->entries[i]);
    pending->entries[i] = pending->entries[--pending->count];
  }
}

// The table of requests shows what the call has started and completed, whichever form it has.
void follow_requests(const MpiCall& call) {
  const Word peeked = call.operation.call == tape::Call::MPI_Request_get_status ? abi.handle(call['h']) : 0;
  remove_if([&](PendingBuffer& buffer) {
    if (buffer.request == 0) return false;
    const probe::HeldRequest* request = probe::find_request(buffer.request);
    if (request == nullptr) return true;
    const tape::Operation& operation = request->entry->operation;
    if (!buffer.is_persistent) return operation.since != buffer.since || buffer.request == peeked;
    if ((operation.flags & tape::Operation::kInactive) != 0 || buffer.request == peeked) {
      deactivate(buffer);
    } else if (std::exchange(buffer.since, operation.since) != operation.since && !buffer.is_active) {
      check_overlap(buffer.span, buffer.is_written, buffer.comm);
      activate(buffer);
    }
    return false;
  });
}

void add_pending(const MpiCall& call, const Span& span, bool is_written) {
  if (span.empty() || pending->count == kMostPending) return;
  const tape::Operation& operation = call.operation;
  const Word request = call.has('q')   ? abi.handle_at(call['q'])
                       : call.has('r') ? abi.handle_at(call['r'])
                                       : 0;
  PendingBuffer& buffer = pending->entries[pending->count++];
  buffer = {span,
            {operation.site, operation.call},
            operation.comm,
            request,
            operation.since,
            std::nullopt,
            operation.peer,
            is_written,
            call.role == Role::rma,
            call.has('q')};
  if (!buffer.is_persistent) activate(buffer);
}

// Only the target knows the unit of its window, so the analyzer compares the accesses.
void emit_access(const MpiCall& call) {
  const tape::Operation& access = call.operation;
  const Span span = call.has('T') ? span_of(0, call.count('N'), call['T']) : span_of(0, 1, call['t']);
  if (access.peer < 0 || span.empty()) return;
  const auto emit = [&](uint64_t offset, uint64_t bytes) {
    probe::emit({.time = access.since,
                 .type = tape::EventType::transfer_access,
                 .call = access.call,
                 .peer = access.peer,
                 .values = {access.comm, bytes, call['d'], offset}});
  };
  if (span.is_dense) return emit(span.low, span.high - span.low);
  // Only these are sure not to be in a gap.
  emit(span.low, 1);
  emit(span.high - 1, 1);
}

bool start_pending() {
  if (pending == nullptr) pending = probe::reserve<PendingBuffers>(1);
  return pending != nullptr;
}

}  // namespace

void check_buffers(const MpiCall& call) {
  const auto [read, written] = buffers_of(call);
  if (call.role == Role::rma && call.comm != nullptr) emit_access(call);
  for (const Buffer* buffer : {&read, &written}) {
    const Span span = buffer->span();
    if (span.empty()) continue;
    const uint64_t allocated = allocated_bytes(buffer->address);
    if (allocated != 0 && span.high > buffer->address + allocated && is_still_allocated(buffer->address))
      note_misuse(Misuse::buffer_too_small, call.operation.comm, {}, span.high - buffer->address, allocated);
    const probe::Locked locked(pending_mutex);
    if (!call.has('q') && pending != nullptr) check_overlap(span, buffer == &written, call.operation.comm);
  }
}

void follow_buffers(const MpiCall& call) {
  const bool is_started = call.has('r') || call.has('q') || call.role == Role::rma;
  const auto [read, written] = is_started ? buffers_of(call) : Buffers();
  const std::array spans = {read.span(), written.span()};
  const probe::Locked locked(pending_mutex);
  if (!start_pending()) return;
  if (is_started) {
    add_pending(call, spans[0], false);
    add_pending(call, spans[1], true);
  } else if (tape::is_on_requests(call.role)) {
    follow_requests(call);
  } else if (tape::is_one_of<Role::unlock, Role::flush, Role::flush_local, Role::complete,
                             Role::some_to_some>(call.role)) {
    const tape::Operation& end = call.operation;
    remove_if([&](const PendingBuffer& buffer) {
      return buffer.is_on_window && buffer.comm == end.comm && (!call.has('p') || buffer.target == end.peer);
    });
  }
}

}  // namespace ranktape::preload
