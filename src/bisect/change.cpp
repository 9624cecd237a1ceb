#include "bisect/change.h"

#include <algorithm>

#include "base/parse.h"

namespace ranktape::bisect {

Tie transport_tie(const Evidence& evidence) { return evidence.calls.empty() ? Tie::loaded : Tie::serving; }

Tie hook_tie(const Evidence& evidence) {
  const bool is_at_an_end = evidence.calls.empty() || evidence.is_starting() || evidence.was_in({"inalize"});
  return is_at_an_end && evidence.finding.outcome != job::Outcome::error ? Tie::serving : Tie::loaded;
}

Names failing_collectives(const Evidence& evidence) {
  Names names;
  for (const tape::Call call : evidence.calls)
    for (const std::string_view known :
         {"allgather", "allgatherv", "allreduce", "alltoall", "alltoallv", "barrier", "bcast", "exscan",
          "gather", "reduce", "reduce_scatter", "reduce_scatter_block", "scan", "scatter"})
      if (const std::string_view name = tape::info(call).name;
          name.starts_with("MPI_") && same_word(name.substr(4), known))
        names.emplace(known);
  return names;
}

}  // namespace ranktape::bisect
