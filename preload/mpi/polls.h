// Recognizes a poll that repeats the thread's last call, which the tape then still describes.
#pragma once

#include "preload/hook/detour.h"
#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"
#include "preload/mpi/wrapper.h"

namespace ranktape::preload {

// It holds all that is needed once the library has returned, so a wrapper keeps nothing across the call.
struct LastPoll {
  static constexpr int32_t kMostRequests = 8;

  static constexpr bool covers(tape::Call call) {
    return call == tape::Call::MPI_Test || call == tape::Call::MPI_Testany || call == tape::Call::MPI_Iprobe;
  }

  // For a poll that has found nothing.
  void remember(const MpiCall& call) {
    activity = call.thread.activity;
    frame = call.frame;
    std::copy_n(call.arguments, arguments.size(), arguments.begin());
    Word& given_status = arguments[static_cast<size_t>(call.position('s'))];
    if (given_status == word(call.status) || given_status == word(own_status.data()))
      given_status = abi.status_ignore;
    status = given_status != abi.status_ignore ? given_status : word(own_status.data());
    if (!call.has('R')) return;
    const int32_t count = call.request_count();
    if (count < 1 || count > kMostRequests || call['R'] == 0) frame = 0;
    halves = frame != 0 ? static_cast<size_t>(count) * abi.handle_bytes / sizeof(uint32_t) : 0;
    std::copy_n(reinterpret_cast<const probe::AnyHalf*>(call['R']), halves, handles.begin());
  }

  bool has_handles_at(Word array) const {
    const auto* given = reinterpret_cast<const probe::AnyHalf*>(array);
    if (halves == 2) [[likely]]
      return probe::load_word(given) == probe::load_word(handles.data());
    for (size_t i = 0; i < halves; i++)
      if (handles[i] != given[i]) return false;
    return true;
  }

  uint64_t frame = 0;
  uint64_t activity = 0;
  std::array<Word, 5> arguments{};
  Word status = 0;  // that the library is given
  size_t halves = 0;
  // As they were before the library changed them.
  alignas(Word) std::array<uint32_t, size_t{2} * kMostRequests> handles{};
  alignas(Word) std::array<std::byte, kLargestStatus> own_status{};
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local LastPoll last_poll;

// Records the last poll, which has been made once more, and has found something or failed.
template <tape::Call Name>
[[gnu::flatten, gnu::noinline]] int record_made_poll(int result);

template <tape::Call Name>
class RepeatedPoll {
  static constexpr std::string_view kLetters = tape::info(Name).arguments;

 public:
  // With other threads it never is: one could complete a request, and be given its handle for a new one.
  static bool is_repeated(const Word* arguments, Caller caller) {
    const LastPoll& last = last_poll;
    if (caller.frame != last.frame) [[unlikely]]
      return false;
    const tape::Thread* thread = probe::this_thread.entry;
    if (thread == nullptr || thread->activity != last.activity || thread->call.site != caller.site ||
        thread->call.call != Name || probe::this_thread.outer_frame != 0 || probe::recorder.threaded)
        [[unlikely]]
      return false;
    return has_same(arguments, std::make_index_sequence<kLetters.size()>()) &&
           (kLetters.find('R') == std::string_view::npos ||
            last.has_handles_at(arguments[kLetters.find('R') % kLetters.size()]));
  }

  // It has nothing new to describe, until it finds something.
  template <size_t kCount>
  static int run(void* real, std::array<Word, kCount> arguments) {
    arguments[kLetters.find('s')] = last_poll.status;
    probe::this_thread.outer_frame = last_poll.frame;
    tape::store(probe::this_thread.entry->inside, 1);
    const int result = invoke<Name>(real, arguments);
    if (result != 0 || *reinterpret_cast<const int32_t*>(last_poll.arguments[kLetters.find('F')]) != 0)
        [[unlikely]]
      return record_made_poll<Name>(result);
    probe::this_thread.entry->polls++;
    close_call(*probe::this_thread.entry);
    return 0;
  }

  // For any other poll. A wrapper can jump here, because the arguments are its own.
  template <typename... Words>
  [[gnu::noinline]] static int take_detour(Words... words) {
    std::array<Word, room_for_arguments(Name)> arguments{words...};
    return intercept_frequent<Name>(*static_cast<MpiFunction*>(detoured.function), arguments.data(),
                                    detoured.caller);
  }

 private:
  // The upper half of an argument that is an int is undefined.
  template <size_t... kAll>
  static bool has_same(const Word* arguments, std::index_sequence<kAll...> /*all*/) {
    constexpr std::string_view kIntegers = "npg";
    return ((kIntegers.find(kLetters[kAll]) != std::string_view::npos
                 ? static_cast<uint32_t>(arguments[kAll]) == static_cast<uint32_t>(last_poll.arguments[kAll])
                 : arguments[kAll] == last_poll.arguments[kAll]) &&
            ...);
  }
};

}  // namespace ranktape::preload
