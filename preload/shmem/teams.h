// The sets of PEs on which OpenSHMEM's collectives run, and the contexts whose PEs are numbered within a
// team.
//
// Members are worked out from the calls that make a team. The library is never asked, because one that lacks
// teams prints an error for each question.
#pragma once

#include "preload/hook/interpose.h"
#include "tape/format/tape.h"

namespace ranktape::preload {

// Null for a set that reaches outside the job.
tape::Comm* active_set(int32_t first, int32_t log_stride, int32_t size);
tape::Comm* all_pes();

// Null unless it is the team of all PEs, or was split from that.
tape::Comm* find_team(Word handle);
void forget_team(Word handle);

// The call that has just split `parent`.
struct TeamSplit {
  const tape::Comm& parent;
  const tape::Operation& operation;

  void add_strided(Word handle, int32_t start, int32_t stride, int32_t size, uint64_t axis = 0) const;
  void add_grid(Word row, Word column, int32_t width) const;
};

// `team` is null if its members are not known.
void add_team_context(Word context, const tape::Comm* team);
void add_plain_context(Word context);
// The PE's number among all, or tape::kForeignPeer.
int32_t pe_in_job(Word context, int32_t pe);

}  // namespace ranktape::preload
