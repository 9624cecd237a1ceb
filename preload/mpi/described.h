// The path of a frequent call that has a descriptor, because it was made from the same place before. It
// leaves the tables as the general path of wrapper.cpp would, and writes one cell.
//
// In a burst, a call that differs from its descriptor's last one only in its buffer, or in the tag that it
// receives, is routine: it reads no clock unless it can block, and calls nothing but the library. Any other
// call first adapts the descriptor.
#pragma once

#include <utility>

#include "preload/hook/detour.h"
#include "preload/hook/outer_call.h"
#include "preload/mpi/call.h"
#include "preload/mpi/datatypes.h"
#include "preload/mpi/epochs.h"
#include "preload/mpi/open_requests.h"
#include "preload/mpi/wrapper.h"
#include "probe/tables/channels.h"
#include "probe/tables/collective_counts.h"
#include "probe/tables/concurrency.h"
#include "probe/tables/descriptors.h"

namespace ranktape::preload {

// A poll has a path of its own, and what a wait for any request costs depends on its array.
constexpr bool is_described(tape::Call call) {
  return is_frequent(call) && !tape::is_poll(tape::role(call)) && tape::role(call) != tape::Role::wait_any;
}

// The ranks' collectives are compared by their whole paths. Of other calls only the program's line is wanted.
inline probe::CallPath path_of(tape::Call call, Caller caller) {
  const bool is_compared = tape::is_collective(tape::role(call));
  return probe::path_of_call(caller.site, caller.frame,
                             is_compared ? probe::PathDepth::whole : probe::PathDepth::to_program);
}

// These two move the call from its descriptor to the thread's own entry.
[[gnu::noinline, gnu::cold]] int fail_described(MpiCall call, int code);
// For a return that the call's cell cannot hold.
[[gnu::noinline, gnu::cold]] void emit_return(tape::Thread& thread);

[[gnu::noinline]] void add_described_request(Word handle, const probe::Descriptor& descriptor);

// Stands in for a cell that has been overwritten.
inline constinit tape::Cell unread_cell{};

// A branch for each test lets the compiler keep the arguments in their registers.
#define RANKTAPE_REQUIRE(condition) \
  if (!(condition)) [[unlikely]]    \
  return nullptr

template <tape::Call Name>
class DescribedCall {
  using Descriptor = probe::Descriptor;
  using Role = tape::Role;

  static constexpr Role kRole = tape::role(Name);
  static constexpr size_t kArity = tape::info(Name).arguments.size();
  static constexpr bool kIsOnRequests = tape::is_on_requests(kRole);
  static constexpr bool kIsCollective = tape::is_collective(kRole);
  static constexpr bool kSends = tape::is_message(kRole) && kRole != Role::receive;
  static constexpr bool kIsBlockingReceive = kRole == Role::receive && !tape::returns_request(Name);
  static constexpr bool kPostsReceive = kRole == Role::receive && tape::returns_request(Name);
  static constexpr bool kIsAlwaysTimed = kIsCollective || (kSends && !tape::returns_request(Name));
  static constexpr bool kMayBeRoutine = !kIsOnRequests && kRole != Role::send_receive;

  static constexpr int position(char letter) {
    return kPositions[static_cast<size_t>(Name)][static_cast<size_t>(letter - 'A')];
  }
  static constexpr bool has(char letter) { return position(letter) >= 0; }

  // Of these letters, the function has one at most. This gives zero if it has none.
  template <char... kLetters>
  static Word argument(const Word* arguments) {
    constexpr int kAt = std::max({position(kLetters)...});
    if constexpr (kAt >= 0) return arguments[kAt];
    return 0;
  }
  template <char... kLetters>
  static int32_t integer(const Word* arguments) {
    return static_cast<int32_t>(argument<kLetters...>(arguments));
  }

 public:
  // Null unless the call is routine.
  static Descriptor* find_routine(const MpiFunction& function, const Word* arguments, Caller caller) {
    if (!kMayBeRoutine) return nullptr;
    const probe::CallKey key = key_of(nullptr, arguments, caller);
    Descriptor& own = probe::first_slot_of(key);
    RANKTAPE_REQUIRE(own.site == key.site && own.frame == key.frame && own.armed == &function);
    RANKTAPE_REQUIRE(own.comm_handle == key.comm && (!has('t') || own.datatype == key.datatype));
    RANKTAPE_REQUIRE(!has('O') || own.reduction == key.reduction);
    RANKTAPE_REQUIRE(!(has('p') || has('k')) || own.rank == key.rank);
    RANKTAPE_REQUIRE(!has('n') || own.count == integer<'n'>(arguments));
    RANKTAPE_REQUIRE(probe::has_come_by(own.path));
    const probe::ThreadState& state = probe::this_thread;
    RANKTAPE_REQUIRE(state.outer_frame == 0 && state.entry != nullptr && probe::is_in_burst(*state.entry));
    RANKTAPE_REQUIRE(is_ready(own, arguments));
    return &own;
  }

  template <size_t kCount>
  static int run_routine(Descriptor& own, std::array<Word, kCount> arguments) {
    if (kRole == Role::receive) address(*own.operation, own.operation->peer, integer<'g'>(arguments.data()));
    const uint64_t since = kIsBlockingReceive ? probe::now() : probe::estimate_time();
    MpiCall call = call_of(own, arguments.data());
    begin<true>(call, own, own, since);
    return finish<true>(call, own, own, invoke<Name>(own.function, arguments));
  }

  template <size_t kCount>
  static int adapt_and_run(MpiFunction& function, std::array<Word, kCount> arguments, Caller caller) {
    void* real = function.real.if_resolved();
    const probe::ThreadState& state = probe::this_thread;
    Descriptor* own = nullptr;
    if ((state.outer_frame | state.tool_site) == 0 && probe::has_block() && real != nullptr) [[likely]]
      own = probe::find_descriptor(key_of(real, arguments.data(), caller), abi.handle_mask);
    Descriptor* receiving = own;
    if (has('P') && own != nullptr)
      receiving = probe::find_descriptor(receiving_key_of(real, arguments.data(), caller), abi.handle_mask);
    const uint64_t bytes = receiving != nullptr ? size_of(*own, arguments.data()) : 0;
    if (receiving == nullptr || (has('t') && !fits(bytes, arguments.data()))) [[unlikely]] {
      std::array copy = arguments;
      return intercept_frequent<Name>(function, copy.data(), caller);
    }
    if (probe::is_block_full()) [[unlikely]]
      probe::take_next_block();
    if (!own->is_renewed) [[unlikely]] {
      probe::renew_descriptor(*own);
      if (has('P')) probe::renew_descriptor(*receiving);
    }
    adapt(*own, function, arguments.data(), bytes);
    const bool reads_clock = must_read_clock(*own) || !probe::is_in_burst(*state.entry);
    alignas(Word) std::array<std::byte, has('s') ? kLargestStatus : 0> status;
    MpiCall call = call_of(*own, arguments.data());
    call.status = status.data();
    begin<false>(call, *own, *receiving, reads_clock ? probe::now() : probe::estimate_time());
    return finish<false>(call, *own, *receiving, invoke<Name>(own->function, arguments));
  }

  // The same for a wrapper, which can jump here because the arguments are its own.
  template <typename... Words>
  [[gnu::noinline, gnu::flatten]] static int take_detour(Words... words) {
    std::array<Word, room_for_arguments(Name)> arguments{words...};
    return adapt_and_run(*static_cast<MpiFunction*>(detoured.function), arguments, detoured.caller);
  }

  // For a call that has succeeded on the general path, and that the thread's entry still shows.
  static void learn(void* real, const Word* arguments, Caller caller, const tape::Thread& thread) {
    const probe::CallKey key = key_of(real, arguments, caller);
    const tape::Operation& call = thread.call;
    tape::Comm* comm = nullptr;
    if (!kIsOnRequests) {
      comm = probe::find_comm(has('w') ? tape::CommKind::window : tape::CommKind::communicator,
                              abi.handle(key.comm));
      if (comm == nullptr || comm->id != call.comm || !suits(*comm, key, call)) return;
    }
    const probe::ReturnSlot* path = path_of(Name, caller).slots;
    if (Descriptor* own = add(key, path, call, comm)) {
      own->cell_head = static_cast<uint32_t>(
          tape::Cell::head_of(kIsOnRequests ? tape::CellKind::wait : tape::CellKind::call, own->id));
      own->element_bytes = has('t') ? static_cast<uint32_t>(known_size(abi.handle(key.datatype))) : 0;
      if (kIsCollective) {
        const tape::Collective& collective = comm->history[call.order % comm->history.size()];
        own->memo = probe::load_word(&collective.root);
        own->entered = &probe::count_of_collectives(*comm, collective, call.datatype);
      }
    }
    if (has('P')) add(receiving_key_of(real, arguments, caller), path, thread.second, comm);
  }

 private:
  static probe::CallKey key_of(void* real, const Word* arguments, Caller caller) {
    return {real,
            caller.site,
            caller.frame,
            argument<'c', 'w'>(arguments),
            argument<'t'>(arguments),
            argument<'O'>(arguments),
            integer<'p', 'k'>(arguments)};
  }

  // Of the receiving half of MPI_Sendrecv. No other frame is odd.
  static probe::CallKey receiving_key_of(void* real, const Word* arguments, Caller caller) {
    return {real,
            caller.site,
            caller.frame | 1,
            argument<'c'>(arguments),
            argument<'T'>(arguments),
            0,
            integer<'P'>(arguments)};
  }

  static Descriptor* add(const probe::CallKey& key, const probe::ReturnSlot* path,
                         const tape::Operation& call, tape::Comm* comm) {
    return probe::find_descriptor(key, abi.handle_mask) == nullptr
               ? probe::add_descriptor(key, path, call, comm)
               : nullptr;
  }

  // What is rare is left to the general path.
  static bool suits(const tape::Comm& comm, const probe::CallKey& key, const tape::Operation& call) {
    if (has('w') && (call.peer < 0 || comm.call == tape::Call::MPI_Win_create_dynamic)) return false;
    if (kIsCollective && (comm.remote.size != 0 || call.bytes == 0)) return false;
    return tape::is_message(kRole) || !has('t') || known_size(abi.handle(key.datatype)) != 0;
  }

  static bool is_ready(const Descriptor& own, const Word* arguments) {
    if (kSends) return own.operation->tag == integer<'g'>(arguments) && is_last_on_channel(own);
    if (kIsBlockingReceive) return integer<'g'>(arguments) >= 0;
    if (kPostsReceive)
      return integer<'g'>(arguments) >= 0 && own.comm->last_receiver == probe::this_thread.entry->tid;
    if (kIsCollective) return !probe::recorder.threaded;
    if (kRole == Role::flush) return own.memo == probe::locks_added;
    return argument<'d'>(arguments) <= own.memo && is_target_like_origin(arguments, ~Word{0}) &&
           is_last_on_channel(own) && own.operation->since >= own.comm->epochs.changed;
  }

  // If so, the channel is still that of the descriptor's last call, and shows its site and size.
  static bool is_last_on_channel(const Descriptor& own) {
    return own.channel->send_time == own.operation->since;
  }

  static bool is_target_like_origin(const Word* arguments, Word handle_mask) {
    return integer<'N'>(arguments) == integer<'n'>(arguments) &&
           ((argument<'T'>(arguments) ^ argument<'t'>(arguments)) & handle_mask) == 0;
  }

  static uint64_t size_of(const Descriptor& own, const Word* arguments) {
    if (!has('t')) return tape::kNoSize;
    const int32_t count = integer<'n'>(arguments);
    return own.element_bytes != 0 ? static_cast<uint64_t>(int64_t{count} * own.element_bytes)
                                  : bytes_of(count, argument<'t'>(arguments));
  }

  static bool fits(uint64_t bytes, const Word* arguments) {
    return bytes < tape::Cell::kNoBytes && (tape::is_message(kRole) || bytes != 0) &&
           (kRole != Role::rma || is_target_like_origin(arguments, abi.handle_mask));
  }

  static int32_t recorded_tag(int32_t tag) { return tag == abi.any_tag ? tape::kAnyTag : tag; }

  // Makes the descriptor show this call's tag and size, and arms it if the next like call can be routine.
  static void adapt(Descriptor& own, const MpiFunction& function, const Word* arguments, uint64_t bytes) {
    tape::Operation& operation = *own.operation;
    if (kIsOnRequests) {
      operation.comm = 0;
      return address(operation, tape::kNoPeer, tape::kNoTag);
    }
    // A send whose tag keeps changing would only lose time on the tests for a routine call.
    const bool has_new_tag = kSends && operation.tag != integer<'g'>(arguments);
    if (has('g')) address(operation, operation.peer, recorded_tag(integer<'g'>(arguments)));
    if (operation.bytes != bytes) {
      if (kSends && (bytes == 0 || operation.bytes == 0)) own.channel = &probe::no_channel;
      if (has('g') && operation.bytes == 0) operation.datatype = id_of_datatype(argument<'t'>(arguments));
      operation.bytes = bytes;
      own.stamp = probe::next_stamp(own.stamp);
      if (kIsCollective)
        own.entered = &probe::count_of_collectives(*own.comm, collective_of(own), operation.datatype);
    }
    own.cell_bytes = static_cast<uint32_t>(bytes);
    own.count = integer<'n'>(arguments);
    // The upper half of an argument that is an int is undefined, but as a rule the same each time.
    own.comm_handle = argument<'c', 'w'>(arguments);
    own.datatype = argument<'t'>(arguments);
    own.reduction = argument<'O'>(arguments);
    const bool needs_status = has('s') && operation.peer == tape::kAnyPeer;
    own.armed = kMayBeRoutine && (!has('t') || own.element_bytes != 0) && !needs_status && !has_new_tag &&
                        !(kIsCollective && own.entered->is_mixed != 0)
                    ? &function
                    : nullptr;
  }

  // The peer of a blocking receive is not waiting yet, so that one can afford the clock. Receives match in
  // the order in which they were posted, which estimates keep only within a thread.
  static bool must_read_clock(const Descriptor& own) {
    const uint64_t tid = probe::this_thread.entry->tid;
    if (kPostsReceive) return std::exchange(own.comm->last_receiver, tid) != tid;
    return kIsBlockingReceive || (kRole == Role::start && probe::recorder.threaded);
  }

  static MpiCall call_of(const Descriptor& own, Word* arguments) {
    return {kPositions[static_cast<size_t>(Name)],
            arguments,
            kRole,
            false,
            *probe::this_thread.entry,
            *own.operation,
            own.frame};
  }

  template <bool kIsRoutine>
  static void begin(MpiCall& call, Descriptor& own, const Descriptor& receiving, uint64_t since) {
    probe::this_thread.outer_frame = own.frame;
    call.operation.since = since;
    if (has('b')) call.operation.buffer = call['b'];
    if (kIsBlockingReceive) call.operation.order = 0;
    if (has('P')) describe_receive(call, receiving);
    advance(call.thread);
    __atomic_store_n(reinterpret_cast<probe::AnyWord*>(&call.thread.unknown_requests), own.thread_state,
                     __ATOMIC_RELEASE);
    own.cell = &count_and_write<kIsRoutine>(call, own, since);
  }

  static void describe_receive(MpiCall& call, const Descriptor& receiving) {
    tape::Operation& receive = call.thread.second;
    probe::copy_operation(receive, *receiving.operation);
    receive.since = call.operation.since;
    receive.buffer = call['B'];
    receive.bytes = bytes_of(call.count('N'), call['T']);
    address(receive, receiving.operation->peer, recorded_tag(call.integer('G')));
  }

  template <bool kIsRoutine>
  static tape::Cell& count_and_write(MpiCall& call, Descriptor& own, uint64_t since) {
    tape::Operation& operation = call.operation;
    if constexpr (kIsOnRequests) {
      before_requests(call);
      return probe::write_cell(probe::paired(static_cast<int32_t>(own.cell_head), operation.tag), since,
                               static_cast<uint32_t>(operation.peer), operation.comm);
    }
    if (kSends && kIsRoutine) operation.order = probe::repeat_send(*own.channel, operation, since);
    if (kSends && !kIsRoutine) probe::count_send(operation, own.channel);
    if (kIsCollective) enter_collective<kIsRoutine>(call, own);
    if (kRole == Role::rma && kIsRoutine) probe::repeat_access(*own.channel, since);
    if (kRole == Role::rma && !kIsRoutine) count_access(call, own);
    if (!kIsRoutine && has('s') && has_wildcard(has('P') ? call.thread.second : operation) &&
        call['s'] == abi.status_ignore)
      call['s'] = word(call.status);
    const int32_t tag = !has('g') ? tape::kNoTag : kIsRoutine ? call.integer('g') : operation.tag;
    return probe::write_cell(probe::paired(static_cast<int32_t>(own.cell_head), tag), since, own.cell_bytes,
                             kSends || kIsCollective ? operation.order : 0);
  }

  template <bool kIsRoutine>
  static void enter_collective(MpiCall& call, const Descriptor& own) {
    if (!kIsRoutine && probe::recorder.threaded) probe::check_collective_is_alone(call.thread);
    tape::Collective collective = collective_of(own);
    call.operation.order = collective.order = probe::enter_collective(*own.comm, collective, *own.entered);
    if (!kIsRoutine) probe::add_shape(*own.entered, collective);
  }

  static tape::Collective collective_of(const Descriptor& own) {
    return std::bit_cast<tape::Collective>(
        std::array<uint64_t, 4>{0, own.operation->site, own.operation->bytes, own.memo});
  }

  static void count_access(const MpiCall& call, Descriptor& own) {
    const tape::Operation& operation = call.operation;
    if (!check_access(*own.comm, operation)) own.armed = nullptr;
    probe::count_rma(operation, *own.comm, own.channel);
    const auto unit = static_cast<uint64_t>(std::max(own.comm->unit, 1));
    const uint64_t first = call['d'] * unit;
    if (first >= own.reach || first + operation.bytes > own.reach) {
      own.reach = first + operation.bytes;
      note_reach(operation, *own.comm, call['d'], {0, operation.bytes});
      own.memo = call['d'];
    } else {
      own.memo = (own.reach - operation.bytes) / unit;
    }
    if (static_cast<int64_t>(own.memo) < 0) own.armed = nullptr;
  }

  // Whether the call's return needs a reading of the clock. After a blocking receive the program often
  // answers at once, so in a burst that is not the time for one.
  static bool is_return_timed(const tape::Thread& thread, uint64_t since) {
    const auto is_burst_on = [&] { return tape::load(thread.burst_end) != 0; };
    if (kIsBlockingReceive)
      return !is_burst_on() || (probe::this_thread.latest & ~probe::kHasWaited) != since;
    if (has('r') || tape::is_one_of<Role::start, Role::rma>(kRole)) return probe::this_thread.latest != since;
    if (kRole != Role::flush) return true;
    return probe::this_thread.latest != since || (!is_burst_on() && probe::this_thread.idle_flush != since);
  }

  template <bool kIsRoutine>
  static int finish(MpiCall& call, Descriptor& own, Descriptor& receiving, int result) {
    if (result != 0) [[unlikely]]
      return fail(call, own, result);
    tape::Thread& thread = *probe::this_thread.entry;
    const uint64_t since = own.operation->since;
    if (!is_return_timed(thread, since)) [[likely]] {
      thread.left = kIsBlockingReceive ? since + 1 : since;
      settle<kIsRoutine>(call, own, receiving, kIsBlockingReceive ? 2 : 1);
    } else if (kIsRoutine && !kIsAlwaysTimed) {
      end_late(own, argument<'r'>(call.arguments));
    } else {
      end_timed<kIsRoutine>(call, own, receiving);
    }
    advance(thread);
    close_call(thread);
    return 0;
  }

  // For a routine call that has taken longer than they do as a rule.
  [[gnu::noinline, gnu::flatten]] static void end_late(Descriptor& own, Word request) {
    std::array<Word, kArity> arguments{};
    if constexpr (has('r')) arguments[position('r')] = request;
    MpiCall call = call_of(own, arguments.data());
    end_timed<true>(call, own, own);
  }

  template <bool kIsRoutine>
  static void end_timed(MpiCall& call, Descriptor& own, Descriptor& receiving) {
    const uint64_t since = own.operation->since;
    const uint64_t span = (probe::this_thread.entry->left = probe::now()) - since + 1;
    // Steps below the call may have taken so many blocks that the cell's has been used again.
    const bool is_in_cell = span <= UINT32_MAX && own.cell->words[0] == since;
    if (!is_in_cell) [[unlikely]]
      own.cell = &unread_cell;
    settle<kIsRoutine>(call, own, receiving, span);
    if (!is_in_cell) [[unlikely]]
      emit_return(*probe::this_thread.entry);
  }

  template <bool kIsRoutine>
  static void settle(MpiCall& call, Descriptor& own, Descriptor& receiving, uint64_t span) {
    tape::Operation& operation = *own.operation;
    const bool is_matched = kIsBlockingReceive && (kIsRoutine || !has_wildcard(operation));
    if (is_matched) {
      operation.order = probe::count_receive(operation, operation.peer, operation.tag, own.channel);
      tape::store_relaxed(own.cell->words[2], operation.order);
    }
    tape::store(reinterpret_cast<probe::AnyHalf*>(&own.cell->words[1])[1], span);
    if (has('P') || (kIsBlockingReceive && !is_matched))
      complete_receive(has('P') ? call.thread.second : operation, own.comm,
                       reinterpret_cast<const std::byte*>(call['s']), receiving.id, call.thread.left);
    if (kIsOnRequests) after_requests(call);
    if (has('r')) {
      if (kSends) note_variable(call['r'], operation.site, Name);
      count_requests(1);
      add_request(abi.handle_at(call['r']), own);
    }
    if (kRole == Role::flush) note_flush<kIsRoutine>(own);
  }

  static void add_request(Word handle, const Descriptor& own) {
    if (!probe::repeat_request(handle, *own.operation, own.stamp)) [[unlikely]]
      add_described_request(handle, own);
  }

  template <bool kIsRoutine>
  static void note_flush(Descriptor& own) {
    if (kIsRoutine) {
      own.channel->received = own.channel->sent;
      return;
    }
    own.memo = tape::load(probe::locks_added);
    note_lock_used(*own.comm, own.operation->peer);
    probe::note_flushed(own.operation->comm, own.operation->peer, own.channel);
    if (own.channel == &probe::no_channel) own.armed = nullptr;
  }

  // Only the arguments that are read after a failure are passed on, so the others need not outlive the call.
  static int fail(const MpiCall& call, const Descriptor& own, int code) {
    std::array<Word, kArity> kept{};
    if constexpr (has('s')) kept[position('s')] = call['s'];
    if (kIsOnRequests) std::copy_n(call.arguments, kArity, kept.begin());
    tape::Thread& thread = *probe::this_thread.entry;
    return fail_described({call.positions, kept.data(), kRole, false, thread, thread.call, own.frame, nullptr,
                           own.comm, call.requests, call.handles},
                          code);
  }
};

#undef RANKTAPE_REQUIRE

}  // namespace ranktape::preload
