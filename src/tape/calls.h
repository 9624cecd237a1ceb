// The recorded functions, and what each means to a diagnosis.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ranktape::tape {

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
  ucx,
  native,
  verbs,
  verbs_poll,
};

enum class Call : uint16_t {
  none,
#define RANKTAPE_CALL(name, ...) name,
#include "tape/calls.def"
#undef RANKTAPE_CALL
};

struct CallInfo {
  std::string_view name;
  Role role;
  std::string_view arguments;  // a letter each; see calls.def
};

inline constexpr std::array kCalls = std::to_array<CallInfo>({
    {"", Role::none, ""},
#define RANKTAPE_CALL(name, arity, role, arguments, ...) {#name, Role::role, arguments},
#include "tape/calls.def"
#undef RANKTAPE_CALL
});

// A call from a newer or damaged tape is one with no name and no role.
constexpr const CallInfo& info(Call call) {
  const auto index = static_cast<size_t>(call);
  return kCalls[index < kCalls.size() ? index : 0];
}

constexpr Role role(Call call) { return info(call).role; }

constexpr bool is_collective(Role role) { return role >= Role::all_to_all && role <= Role::create_group; }

constexpr bool is_shmem(Call call) { return info(call).name.starts_with("shmem_"); }

constexpr bool is_poll(Role role) {
  return role == Role::poll_probe || role == Role::test_all || role == Role::test_any || role == Role::peek ||
         role == Role::expose_test || role == Role::memory_test || role == Role::memory_test_lock ||
         role == Role::verbs_poll;
}
// For a call that the recorder itself has written, on its hot path.
inline constexpr auto kIsPoll = [] {
  std::array<bool, kCalls.size()> all{};
  for (size_t call = 0; call < all.size(); call++) all[call] = is_poll(kCalls[call].role);
  return all;
}();

constexpr bool is_transport(Call call) { return role(call) >= Role::ucx; }
constexpr bool is_verbs(Call call) { return role(call) >= Role::verbs; }

}  // namespace ranktape::tape
