// Matches pending receives with the messages that were sent and not yet received, by MPI's rules of order.
#pragma once

#include <map>

#include "job/model.h"

namespace ranktape::diagnose {

// The messages from one rank to another under one tag.
struct Flow {
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t claimed = 0;                      // by pending receives
  bool ambiguous = false;                    // a pending wildcard may have claimed here, or elsewhere
  const tape::Channel* at_sender = nullptr;  // with the last send
  uint64_t wildcard_site = 0;                // of a wildcard receive that took or claims one of them

  uint64_t unclaimed() const { return sent - std::min(sent, received + claimed); }
};

struct Envelope {
  uint64_t comm;
  int32_t source;
  int32_t tag;

  auto operator<=>(const Envelope&) const = default;
};

using Inbox = std::map<Envelope, Flow>;

struct Match {
  bool found = false;
  bool certain = false;
  int32_t peer = tape::kNoPeer;
};

class Matching {
 public:
  explicit Matching(const job::World& world);

  // For one of job::pending().
  Match of_receive(const tape::Operation& receive) const;
  Match of_send(const job::Rank& sender, const tape::Operation& send) const;

  const Inbox& inbox(int32_t receiver) const;
  Flow flow(int32_t receiver, const Envelope& envelope) const;

 private:
  void claim_messages(const job::Rank& receiver);

  std::map<int32_t, Inbox> inboxes_;
  std::map<const tape::Operation*, Match> receives_;
};

}  // namespace ranktape::diagnose
