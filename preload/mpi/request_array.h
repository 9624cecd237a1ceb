// The long array of requests that the program last waited on or tested. Programs ask about the same array
// again and again, so its requests stay marked in the tape, and only positions that have changed cost a
// lookup.
//
// The requests are not held during the call, so this is only for programs in which one thread at a time calls
// MPI.
#pragma once

#include <cstring>

#include "preload/mpi/abi.h"
#include "probe/core/system.h"
#include "probe/tables/requests.h"

namespace ranktape::preload {

class RequestArray {
 public:
  static constexpr int32_t kLeastCount = 9;

  // Makes this describe the caller's array, and calls `on_marked` for each request that is new in it. False
  // if there is no memory for that.
  template <typename OnMarked>
  bool update(Word handles, size_t count, const tape::Thread& thread, OnMarked on_marked) {
    const bool is_stale = std::exchange(probe::is_request_array_stale, false) || &thread != thread_;
    shorten(is_stale || count > capacity_ ? 0 : std::min(count, count_));
    if (count > capacity_ && !grow(count)) return false;
    thread_ = &thread;
    for (; count_ < count; count_++) set_handle(count_, abi.null_request);
    // A request may have moved, so all that have left are unmarked before any is marked.
    size_t first_change = count;
    for_each_change(handles, 0, [&](size_t position) {
      first_change = std::min(first_change, position);
      forget(position);
    });
    for_each_change(handles, first_change, [&](size_t position) {
      if (const probe::HeldRequest* request = mark(position, abi.handle_at(handles, position)))
        on_marked(*request);
    });
    tape::store(probe::recorder.tape.process->array_asked_at, thread.activity);
    return true;
  }

  // Holds the request at `position`, and no longer counts it as known. Null if it is not recorded.
  probe::HeldRequest* take(size_t position) {
    probe::HeldRequest* request = position < count_ ? requests_[position] : nullptr;
    // A callback has been given the handle for a new request, before the old one could be counted.
    if (request != nullptr && request->entry->asked_at != tape::Request::kInArray) {
      probe::note_loss(tape::Loss::channels);
      request = nullptr;
    }
    if (position < count_) forget(position);
    if (request != nullptr) request->key |= probe::HeldRequest::kHeld;
    return request;
  }

  // A long array's requests are scattered over more memory than the cache holds.
  void prefetch(size_t position) const {
    if (position < count_ && requests_[position] != nullptr)
      __builtin_prefetch(requests_[position]->entry, 1);
  }

  bool is_null(size_t position) const {
    return position >= count_ || handle_at(position) == abi.null_request;
  }
  uint32_t unknown() const { return unknown_; }

  bool wants_statuses = false;

 private:
  template <typename Visit>
  void for_each_change(Word handles, size_t first, Visit visit) const {
    constexpr size_t kBlock = 256;
    for (; first < count_; first += kBlock) {
      const size_t last = std::min(count_, first + kBlock);
      const size_t offset = first * abi.handle_bytes;
      if (std::memcmp(handles_ + offset, reinterpret_cast<const std::byte*>(handles) + offset,
                      (last - first) * abi.handle_bytes) == 0)
        continue;
      for (size_t position = first; position < last; position++)
        if (abi.handle_at(handles, position) != handle_at(position)) visit(position);
    }
  }

  Word handle_at(size_t position) const { return abi.handle_at(word(handles_), position); }
  void set_handle(size_t position, Word handle) {
    abi.handle_bytes == sizeof(Word)
        ? static_cast<void>(reinterpret_cast<Word*>(handles_)[position] = handle)
        : static_cast<void>(reinterpret_cast<uint32_t*>(handles_)[position] = static_cast<uint32_t>(handle));
  }

  probe::HeldRequest* mark(size_t position, Word handle) {
    set_handle(position, handle);
    probe::HeldRequest* request = probe::hold_request(handle);
    if (request != nullptr) probe::let_go(*request);
    // Sends that completed at once share a handle, and its entry goes to the first of them.
    if (request == nullptr || request->entry->asked_at == tape::Request::kInArray) {
      unknown_++;
      return nullptr;
    }
    requests_[position] = request;
    request->origin.stamp = 0;
    request->entry->asked_by = thread_->tid;
    request->entry->asked_at = tape::Request::kInArray;
    return request;
  }

  // A program may poll two arrays in turn, so the request is left as one that was asked about by itself.
  void forget(size_t position) {
    if (handle_at(position) == abi.null_request) return;
    set_handle(position, abi.null_request);
    const probe::HeldRequest* request = std::exchange(requests_[position], nullptr);
    if (request == nullptr) unknown_--;
    if (request != nullptr && request->entry->asked_at == tape::Request::kInArray)
      request->entry->asked_at = probe::recorder.tape.process->array_asked_at;
  }

  void shorten(size_t count) {
    while (count_ > count) forget(--count_);
    wants_statuses = wants_statuses && count != 0;
  }

  bool grow(size_t count) {
    constexpr size_t kLeastCapacity = 4096;
    const probe::KeepErrno keep_errno;
    if (capacity_ != 0) probe::unmap_raw(requests_, 2 * capacity_ * sizeof(Word));
    capacity_ = std::bit_ceil(std::max(count, kLeastCapacity));
    requests_ = reinterpret_cast<probe::HeldRequest**>(probe::reserve<Word>(2 * capacity_));
    if (requests_ == nullptr) return capacity_ = 0, false;
    handles_ = reinterpret_cast<std::byte*>(requests_ + capacity_);
    return true;
  }

  const tape::Thread* thread_ = nullptr;
  std::byte* handles_ = nullptr;             // as the library has them
  probe::HeldRequest** requests_ = nullptr;  // null for the null request, and for one that is not recorded
  size_t count_ = 0;
  size_t capacity_ = 0;
  uint32_t unknown_ = 0;
};

}  // namespace ranktape::preload
