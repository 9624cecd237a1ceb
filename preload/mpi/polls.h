// Recognizes a poll that repeats the thread's last call, which the tape then still describes.
#pragma once

#include <tuple>
#include "preload/mpi/call.h"

namespace ranktape::preload {

class LastPoll {
 public:
  static constexpr bool covers(tape::Call call) {
    return call == tape::Call::MPI_Test || call == tape::Call::MPI_Testany || call == tape::Call::MPI_Iprobe;
  }

  // For a poll that has found nothing.
  void remember(const MpiCall& call) {
    activity_ = call.thread.activity;
    // Another thread could complete a request, and be given its handle for a new one.
    frame_ = probe::recorder.threaded ? nullptr : call.arguments;
    if (!call.has('R')) {
      envelope_ = envelope_of(call);
      return;
    }
    count_ = call.request_count();
    if (count_ < 1 || count_ > kMostRequests || call['R'] == 0) frame_ = nullptr;
    for (size_t i = 0; frame_ != nullptr && i < halves(); i++) handles_[i] = half_at(call, i);
  }

  bool is_repeated_by(const MpiCall& call, tape::Call name, uint64_t site) const {
    if (call.arguments != frame_ || call.thread.activity != activity_ || call.operation.call != name ||
        call.operation.site != site || probe::recorder.threaded)
      return false;
    if (!call.has('R')) return envelope_ == envelope_of(call);
    if (call.request_count() != count_ || call['R'] == 0) return false;
    for (size_t i = 0; i < halves(); i++)
      if (handles_[i] != half_at(call, i)) return false;
    return true;
  }

  // The array of requests as it was before the library changed it.
  Word requests() const { return word(handles_.data()); }

 private:
  static constexpr int32_t kMostRequests = 8;
  using Envelope = std::tuple<int32_t, int32_t, Word>;
  using Half [[gnu::may_alias]] = uint32_t;

  static Envelope envelope_of(const MpiCall& call) {
    return {call.integer('p'), call.integer('g'), abi.handle(call['c'])};
  }
  static uint32_t half_at(const MpiCall& call, size_t index) {
    return reinterpret_cast<const Half*>(call['R'])[index];
  }
  size_t halves() const { return static_cast<size_t>(count_) * abi.handle_bytes / sizeof(Half); }

  const Word* frame_ = nullptr;
  uint64_t activity_ = 0;
  Envelope envelope_;
  int32_t count_ = 0;
  alignas(Word) std::array<uint32_t, size_t{2} * kMostRequests> handles_{};
};

}  // namespace ranktape::preload
