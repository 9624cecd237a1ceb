// Matches messages between worlds, which spawn, or connect and accept, have joined. Each side knows their
// communicator under an id of its own, so the two are paired by their sizes and by when they were made.
#pragma once

#include <optional>

#include "job/model/job.h"

namespace ranktape::diagnose {

struct FarMessage {
  const job::Rank* peer;
  std::optional<bool> is_matched;       // nothing where the counts do not tell
  const job::Channel* stray = nullptr;  // of the peer, with unreceived messages under another tag
};

// For a pending send or receive. Nothing unless its peer is surely one rank of another world.
std::optional<FarMessage> far_message_of(const job::Job& job, const job::Rank& rank,
                                         const job::Operation& operation);

}  // namespace ranktape::diagnose
