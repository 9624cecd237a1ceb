// The recorded functions, and what each means to a diagnosis.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ranktape::tape {

// The interface that a call or an event belongs to. `os` is for signals, libraries and the process itself.
enum class Layer : uint8_t { mpi, shmem, ucp, uct, verbs, native, os, ofi };

// Whether a peer gives a number for the region that it accesses, and learns of a failure from a completion.
constexpr bool names_regions_by_key(Layer layer) {
  return layer == Layer::verbs || layer == Layer::native || layer == Layer::ofi;
}

enum class Role : uint8_t {
  none,
  init,
  finalize,
  abort,
  // Point to point. A call with a request among its arguments does not block.
  send,
  synchronous_send,
  buffered_send,
  receive,
  send_receive,
  probe,
  poll_probe,
  matched_receive,
  // Requests
  start,
  wait_all,
  wait_any,
  test_all,
  test_any,
  peek,
  cancel,
  free_request,
  // Collectives, by whom a member has to wait for
  all_to_all,    // every member
  from_root,     // the root at least
  to_root,       // every member, on the root
  some_to_some,  // members that the library chooses
  open_ended,    // also something that is not recorded: a disk, another job
  create_group,  // every member of the new communicator
  // Objects
  free_comm,
  set_name,
  set_attribute,
  // One-sided
  rma,
  lock,
  unlock,
  flush,
  flush_local,
  post,
  access,
  complete,
  expose_wait,
  expose_test,
  // A call that may block for reasons that are not recorded
  other,
  // OpenSHMEM's own
  memory_wait,
  memory_test,
  memory_lock,
  memory_test_lock,
  memory_unlock,
  // Transports, where the program calls them itself
  transport,
  completion_poll,
  ready,  // marks partitions of a send
};

// What a diagnosis has to know of a call, beyond its role.
enum Traits : uint8_t {
  kNone = 0,
  kAllocates = 1,     // from the symmetric heap, so all PEs must ask for the same size
  kRemoteAccess = 2,  // a put, get or atomic of a transport
  kSynchronizes = 4,  // no member leaves it before all have entered, so it ties the hosts' clocks together
  // It sleeps until an event comes, or tries to. Its `buffer` has a bit for each channel that it sleeps on.
  kSleeps = 8,
  // It blocks until all events of the object in its `buffer` have been acknowledged.
  kAwaitsAcknowledgement = 16,
};

enum class Call : uint16_t {
  none,
#define RANKTAPE_CALL(name, ...) name,
#include "tape/terms/calls.def"
#undef RANKTAPE_CALL
};

struct CallInfo {
  std::string_view name;
  Role role;
  Layer layer;
  uint8_t traits;
  std::string_view arguments;  // a letter each; see calls.def
};

inline constexpr std::array kCalls = std::to_array<CallInfo>({
    {"", Role::none, Layer::mpi, kNone, ""},
#define RANKTAPE_CALL(name, arity, role, arguments, availability, layer, traits) \
  {#name, Role::role, Layer::layer, traits, arguments},
#include "tape/terms/calls.def"
#undef RANKTAPE_CALL
});

// A call from a newer or damaged tape is one with no name and no role.
constexpr const CallInfo& info(Call call) {
  const auto index = static_cast<size_t>(call);
  return kCalls[index < kCalls.size() ? index : 0];
}

constexpr Role role(Call call) { return info(call).role; }
constexpr Layer layer_of(Call call) { return info(call).layer; }
constexpr bool has_trait(Call call, Traits trait) { return (info(call).traits & trait) != 0; }

constexpr bool is_shmem(Call call) { return layer_of(call) == Layer::shmem; }
constexpr bool is_transport(Call call) { return layer_of(call) != Layer::mpi && !is_shmem(call); }

constexpr bool is_fabric_receive(Call call) { return call == Call::fi_recv || call == Call::fi_trecv; }

// Whether it has an argument with one of these letters of calls.def.
constexpr bool has_argument(Call call, std::string_view letters) {
  return info(call).arguments.find_first_of(letters) != std::string_view::npos;
}
constexpr bool returns_request(Call call) { return has_argument(call, "r"); }
constexpr bool is_persistent(Call call) { return has_argument(call, "q"); }
constexpr bool makes_comm(Call call) { return has_argument(call, "CXWH"); }  // or a window or file
constexpr bool has_reduction(Call call) { return has_argument(call, "O"); }
constexpr bool has_single_count(Call call) { return has_argument(call, "n"); }

template <Role... kRoles>
constexpr bool is_one_of(Role role) {
  constexpr uint64_t kSet = ((uint64_t{1} << static_cast<unsigned>(kRoles)) | ...);
  return (kSet >> static_cast<unsigned>(role) & 1) != 0;
}

constexpr bool is_message(Role role) {
  return is_one_of<Role::send, Role::synchronous_send, Role::buffered_send, Role::receive, Role::send_receive,
                   Role::probe, Role::poll_probe, Role::matched_receive>(role);
}

constexpr bool is_on_requests(Role role) {
  return is_one_of<Role::start, Role::wait_all, Role::wait_any, Role::test_all, Role::test_any, Role::peek,
                   Role::cancel, Role::free_request>(role);
}

constexpr bool is_collective(Role role) {
  return is_one_of<Role::all_to_all, Role::from_root, Role::to_root, Role::some_to_some, Role::open_ended,
                   Role::create_group>(role);
}

// A blocking collective of MPI that moves data, and that may or may not wait for all members.
constexpr bool may_synchronize(Call call) {
  return is_one_of<Role::all_to_all, Role::from_root, Role::to_root, Role::some_to_some>(role(call)) &&
         has_argument(call, "c") && has_argument(call, "b") && !has_argument(call, "rq");
}

// A remote access, or a lock or flush of one: what passive-target synchronization consists of.
constexpr bool is_passive_target(Role role) {
  return is_one_of<Role::rma, Role::lock, Role::unlock, Role::flush, Role::flush_local>(role);
}

constexpr bool is_one_sided(Role role) {
  return is_passive_target(role) ||
         is_one_of<Role::post, Role::access, Role::complete, Role::expose_wait, Role::expose_test>(role);
}

constexpr bool is_poll(Role role) {
  return is_one_of<Role::poll_probe, Role::test_all, Role::test_any, Role::peek, Role::expose_test,
                   Role::memory_test, Role::memory_test_lock, Role::completion_poll>(role);
}

// Of the remote accesses. An atomic one that also fetches may well change nothing.
constexpr bool is_get(Call call) { return call == Call::MPI_Get || call == Call::MPI_Rget; }
constexpr bool is_put(Call call) { return call == Call::MPI_Put || call == Call::MPI_Rput; }
constexpr bool is_accumulate(Call call) {
  return call == Call::MPI_Accumulate || call == Call::MPI_Raccumulate;
}

// is_poll() by Call, for the recorder's hot path. There is no bounds check, so never index it with a Call
// that was read from a tape.
inline constexpr auto kIsPoll = [] {
  std::array<bool, kCalls.size()> all{};
  for (size_t call = 0; call < all.size(); call++) all[call] = is_poll(kCalls[call].role);
  return all;
}();

}  // namespace ranktape::tape
