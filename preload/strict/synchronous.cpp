// MPI may let any standard send wait for its receive, and any collective for all members. Here it always
// does.
#include "preload/strict/strict.h"

namespace ranktape::preload {

void* make_synchronous(tape::Call call, bool large_counts, void* real, const Word* arguments,
                       bool may_replace) {
  using tape::Call;
  if (tape::may_synchronize(call)) {
    const Word comm = arguments[kPositions[static_cast<size_t>(call)]['c' - 'A']];
    // An invalid handle is left for the program's own call to find.
    if (!abi.is_known() || (abi.handle(comm) != 0 && abi.handle(comm) != abi.null_comm))
      RANKTAPE_PMPI(Barrier, comm);
  }
  void* synchronous = nullptr;
  if (call == Call::MPI_Send)
    synchronous = large_counts ? RANKTAPE_SYMBOL("PMPI_Ssend_c") : RANKTAPE_SYMBOL("PMPI_Ssend");
  if (call == Call::MPI_Isend)
    synchronous = large_counts ? RANKTAPE_SYMBOL("PMPI_Issend_c") : RANKTAPE_SYMBOL("PMPI_Issend");
  if (call == Call::MPI_Send_init)
    synchronous = large_counts ? RANKTAPE_SYMBOL("PMPI_Ssend_init_c") : RANKTAPE_SYMBOL("PMPI_Ssend_init");
  return synchronous != nullptr && may_replace ? synchronous : real;
}

}  // namespace ranktape::preload
