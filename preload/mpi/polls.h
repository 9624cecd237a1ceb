// Recognizes a poll that repeats the thread's last call, which the tape then still describes.
#pragma once

#include <tuple>

#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"
#include "preload/mpi/wrapper.h"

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
    frame_ = probe::recorder.threaded ? 0 : call.frame;
    if (!call.has('R')) {
      envelope_ = envelope_of(call);
      return;
    }
    count_ = call.request_count();
    if (count_ < 1 || count_ > kMostRequests || call['R'] == 0) frame_ = 0;
    halves_ = static_cast<size_t>(count_) * abi.handle_bytes / sizeof(Half);
    for (size_t i = 0; frame_ != 0 && i < halves_; i++) handles_[i] = half_at(call, i);
  }

  bool is_repeated_by(const MpiCall& call, tape::Call name, uint64_t site) const {
    if (call.frame != frame_ || call.thread.activity != activity_ || call.operation.call != name ||
        call.operation.site != site || probe::recorder.threaded)
      return false;
    if (!call.has('R')) return envelope_ == envelope_of(call);
    if (call.request_count() != count_ || call['R'] == 0) return false;
    for (size_t i = 0; i < halves_; i++)
      if (handles_[i] != half_at(call, i)) return false;
    return true;
  }

  // The array of requests as it was before the library changed it.
  Word requests() const { return word(handles_.data()); }

 private:
  static constexpr int32_t kMostRequests = 8;
  using Envelope = std::tuple<int32_t, int32_t, Word>;
  using Half = probe::AnyHalf;

  static Envelope envelope_of(const MpiCall& call) {
    return {call.integer('p'), call.integer('g'), abi.handle(call['c'])};
  }
  static uint32_t half_at(const MpiCall& call, size_t index) {
    return reinterpret_cast<const Half*>(call['R'])[index];
  }

  uint64_t frame_ = 0;
  uint64_t activity_ = 0;
  Envelope envelope_;
  int32_t count_ = 0;
  size_t halves_ = 0;
  alignas(Word) std::array<uint32_t, size_t{2} * kMostRequests> handles_{};
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local LastPoll last_poll;

// Records a poll that has been made already, and has found something or failed.
template <tape::Call Name>
[[gnu::flatten, gnu::noinline]] int record_made_poll(Word* arguments, Caller caller, int result);

// A poll that repeats the last one has nothing new to describe, until it finds something.
template <tape::Call Name, size_t kCount>
int make_poll(MpiFunction& function, std::array<Word, kCount> arguments, Caller caller) {
  const auto with_copy = [&](auto use) {
    return std::apply([&](auto... all) { return use(std::array{all...}.data()); }, arguments);
  };
  tape::Thread* thread = probe::this_thread.entry;
  void* real = function.real.if_resolved();
  if (thread == nullptr || word(real) != function.direct || probe::this_thread.outer_frame != 0) [[unlikely]]
    return with_copy([&](Word* copy) { return intercept(function, copy, caller); });
  const MpiCall call{kPositions[static_cast<size_t>(Name)],
                     arguments.data(),
                     tape::role(Name),
                     false,
                     *thread,
                     thread->call,
                     caller.frame};
  if (!last_poll.is_repeated_by(call, Name, caller.site)) [[unlikely]]
    return with_copy([&](Word* copy) { return intercept_frequent<Name>(function, copy, caller); });
  alignas(Word) std::array<std::byte, kLargestStatus> status;
  if (call['s'] == abi.status_ignore) call['s'] = word(status.data());
  probe::this_thread.outer_frame = caller.frame;
  tape::store(thread->inside, 1);
  const int result = invoke<Name>(real, arguments);
  if (result != 0 || call.result('F') != 0) [[unlikely]]
    return with_copy([&](Word* copy) { return record_made_poll<Name>(copy, caller, result); });
  thread->polls++;
  close_call(*thread);
  return 0;
}

}  // namespace ranktape::preload
