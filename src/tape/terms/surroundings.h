// What a watcher finds around a process when the job has failed: its sockets and its children.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ranktape::tape {

// Of TCP.
struct Socket {
  // The kernel's numbers. Others occur too.
  enum State : int32_t { established = 1, connecting = 2, listening = 10 };

  int32_t state = 0;
  std::string address;
  int32_t port = 0;
  std::string peer_address;
  int32_t peer_port = 0;
  uint64_t unacknowledged_bytes = 0;
  uint64_t unread_bytes = 0;
  uint32_t retries = 0;  // transmissions in a row that got no answer

  bool is_unanswered() const { return state == connecting || (state == established && retries != 0); }
};

struct Child {
  int32_t pid = 0;
  std::string name;
  std::string state;        // the letter from procfs
  int32_t wait_status = 0;  // of one that has ended, and has not been waited for
};

struct Surroundings {
  bool is_seen = false;
  std::vector<Socket> sockets;  // the first few hundred, beginning with those that get no answer
  std::vector<Child> children;
  // Of memory that a child of fork() does not get, as libibverbs arranges for registered memory. It is
  // measured only once a child has crashed.
  uint64_t unforked_bytes = 0;
};

}  // namespace ranktape::tape
