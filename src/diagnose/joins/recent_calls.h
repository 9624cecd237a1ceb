// The ranks' recent histories as steps, with each send joined to its receive. Whatever is missing from a
// history, or is in doubt, has no partner.
#pragma once

#include "job/model/job.h"

namespace ranktape::diagnose {

class JoinedWorld;

struct StepId {
  static constexpr uint32_t kNone = UINT32_MAX;

  int32_t rank = -1;
  uint32_t index = kNone;

  bool exists() const { return rank >= 0; }
};

struct Step {
  enum class Kind : uint8_t {
    call,        // the entry into one. It may post a receive
    send,        // is posted
    send_end,    // a call has waited for the send at `start`
    receive,     // has completed. The call at `start` has posted it
    wait,        // for all of some requests has returned, and `number` are still open
    collective,  // a blocking one
    choice,      // a call has completed requests that only timing chose
  };

  job::Site site = 0;
  job::CommId comm = 0;
  uint64_t number = 0;  // among the messages of its channel, or the collectives of its communicator
  uint64_t bytes = tape::kNoSize;
  StepId partner;
  uint32_t start = StepId::kNone;
  int32_t peer = tape::kNoPeer;
  int32_t tag = tape::kNoTag;
  tape::Call call = tape::Call::none;
  tape::DatatypeId datatype = 0;
  Kind kind = Kind::call;
  bool is_token =
      false;  // a standard send from a line whose messages are all empty. No library keeps those waiting
  // Of a receive: what it, or the probe before it, asked for, and whether a poll or a wait for any has chosen
  // it.
  bool is_from_any = false;
  bool has_any_tag = false;
  bool is_chosen = false;
};

class RecentCalls {
 public:
  // It is empty unless the world has finalized, and is small enough.
  explicit RecentCalls(const JoinedWorld& world);

  int32_t size() const { return static_cast<int32_t>(steps_.size()); }
  // Empty for a rank in which several threads have made calls.
  std::span<const Step> steps_of(int32_t rank) const { return steps_[static_cast<size_t>(rank)]; }
  const Step& operator[](StepId id) const { return steps_of(id.rank)[id.index]; }
  // The steps at which members made the collective of this one.
  std::span<const StepId> members_in(const Step& collective) const { return collectives_[collective.start]; }
  size_t collective_count() const { return collectives_.size(); }

 private:
  void join_messages(const JoinedWorld& world);
  void join_collectives(const JoinedWorld& world);

  std::vector<std::vector<Step>> steps_;
  std::vector<std::vector<StepId>> collectives_;  // by the `start` of their steps
};

}  // namespace ranktape::diagnose
