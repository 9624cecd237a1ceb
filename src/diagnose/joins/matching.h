// Matches pending receives with the messages that were sent and not yet received, by MPI's rules of order.
#pragma once

#include <optional>
#include <set>

#include "job/model/job.h"

namespace ranktape::diagnose {

struct Envelope {
  job::CommId comm;
  int32_t source;
  int32_t tag;

  auto operator<=>(const Envelope&) const = default;
};

// The messages from one rank to another under one tag.
struct Flow {
  Envelope envelope{};
  int32_t receiver = 0;
  bool is_ambiguous = false;  // a pending wildcard may have claimed here, or elsewhere
  uint64_t sent = 0;
  uint64_t received = 0;
  uint64_t claimed = 0;                     // by pending receives
  const job::Channel* at_sender = nullptr;  // with the last send
  job::Site wildcard_site = 0;              // of a wildcard receive that took or claims one of them

  uint64_t unclaimed() const { return sent - std::min(sent, received + claimed); }
};

struct Match {
  bool found = false;
  bool is_certain = false;  // that it is found, or that it is not
  int32_t peer = tape::kNoPeer;
};

class Matching {
 public:
  explicit Matching(const job::World& world);

  // `receive` is one of the receiver's pending operations.
  Match of_receive(const job::Rank& receiver, const job::Operation& receive) const;
  Match of_send(const job::Rank& sender, const job::Operation& send) const;

  // In the order of their envelopes.
  std::span<const Flow> inbox(int32_t receiver) const;
  // An empty one if nothing was ever sent so.
  const Flow& flow(int32_t receiver, const Envelope& envelope) const;
  // The flows to all ranks that fit a receive's envelope, and hold messages that nothing receives.
  std::span<const Flow* const> unclaimed_like(const Envelope& pattern) const;
  // Whether a receive from any source has taken or claimed a message of this communicator.
  bool has_used_any_source(int32_t receiver, job::CommId comm) const {
    return wildcard_users_.contains({receiver, comm});
  }

 private:
  void collect_flows();
  void claim_messages(const job::Rank& receiver);

  const job::World& world_;
  std::vector<Flow> flows_;           // by receiver, then by envelope
  std::vector<size_t> inbox_starts_;  // by receiver
  std::vector<Match> matches_;        // one for each pending operation of each rank
  std::vector<size_t> match_starts_;  // by a rank's position in its world
  std::set<std::pair<int32_t, job::CommId>> wildcard_users_;
  std::set<std::pair<int32_t, job::CommId>> doubtful_leftovers_;  // wildcards had a choice, and left some
  mutable std::optional<std::vector<const Flow*>> unclaimed_;     // by communicator, tag and source
};

}  // namespace ranktape::diagnose
