// Works out which messages are under way between two ranks that have used more tags than a tape has room for.
//
// Each rank folds its idle tags into a total for the peer, at moments of its own choosing, so the two ranks'
// counts for one tag no longer agree. But all their counts together tell how many messages are under way, and
// the totals' checksums tell whether a guess at those messages' tags is right.
#pragma once

#include "job/model/job.h"

namespace ranktape::job {

// Rewrites the channels and pending sends of such ranks, so that both ends agree tag by tag again. Where no
// guess is right, both ends get a channel with kOtherTags instead. Returns the ranks that wait for a message
// from one of those.
std::vector<int32_t> unfold_tags(World& world);

}  // namespace ranktape::job
