// What the peer's side shows about a bad completion. The status alone says little: a stale key and an overrun
// have the same.
#pragma once

#include "diagnose/joins/links.h"

namespace ranktape::diagnose {

struct FailedRequest {
  enum class Reason : uint8_t {
    unknown_key,
    out_of_bounds,
    withdrawn_region,
    region_lacks_right,
    queue_lacks_right,
    other_domain,
    no_receive,
    short_receive,
    peer_destroyed,  // its end of the connection
    peer_ended,
    peer_not_ready,
    unexplained,
  };

  Reason reason = Reason::unexplained;
  Connection connection;
  const job::BadCompletion* completion = nullptr;
  const job::Post* post = nullptr;
  const job::Region* region = nullptr;  // of the peer, that has the post's key
};

// The first in the world. Later ones are most likely its effects.
std::optional<FailedRequest> first_failed_request(const JoinedWorld& world);

// The access right that a post needs at its target, or zero.
uint8_t right_for(tape::Opcode opcode, tape::Layer layer);
bool is_of_datagrams(const Connection& connection);

}  // namespace ranktape::diagnose
