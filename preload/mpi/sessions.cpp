#include "preload/mpi/sessions.h"

#include "probe/tables/lock_free.h"

namespace ranktape::preload {
namespace {

constinit std::array<Word, 64> sessions{};

Word any_session() {
  for (const Word& slot : sessions)
    if (const Word session = tape::load(slot); session != 0) return session;
  return 0;
}

}  // namespace

bool has_world_model() {
  int initialized = 0;
  int finalized = 0;
  RANKTAPE_PMPI(Initialized, &initialized);
  RANKTAPE_PMPI(Finalized, &finalized);
  return initialized != 0 && finalized == 0;
}

bool has_session() { return any_session() != 0; }

void add_session(Word session) {
  if (std::ranges::none_of(sessions, [&](Word& slot) { return probe::claim<Word>(slot, 0, session); }))
    probe::note_loss(tape::Loss::calls);
}

void remove_session(Word session) {
  for (Word& slot : sessions) probe::claim<Word>(slot, session, 0);
}

Word world_group() {
  Word group = 0;
  if (const Word session = any_session(); session != 0) {
    RANKTAPE_PMPI(Group_from_session_pset, session, "mpi://WORLD", &group);
  } else if (has_world_model()) {
    RANKTAPE_PMPI(Comm_group, abi.world, &group);
  }
  return group;
}

}  // namespace ranktape::preload
