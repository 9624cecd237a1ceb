// Whose address it is that a rank has tried to reach over TCP.
#pragma once

#include "diagnose/joins/joined_world.h"

namespace ranktape::diagnose {

struct Route {
  struct Holder {
    std::string_view host;
    const tape::Interface* interface;
  };

  std::string_view address;
  int32_t port = 0;
  const tape::Interface* local = nullptr;     // that the connection leaves from, where that is known
  const tape::Interface* own = nullptr;       // of the rank's own host, if that has the address
  std::optional<Holder> holder;               // another host of the job that has it
  const job::Rank* peer = nullptr;            // that has a socket at that port
  const tape::Socket* peer_socket = nullptr;  // the other end of the connection
};

// `socket` may be null.
Route route_to(const JoinedWorld& world, const job::Rank& from, std::string_view address, int32_t port,
               const tape::Socket* socket);

// An address, other than of the loopback, that two hosts of the job both have.
struct SharedAddress {
  std::string_view address;
  std::array<Route::Holder, 2> holders;
};
std::optional<SharedAddress> find_shared_address(const job::Job& job);

}  // namespace ranktape::diagnose
