// libfabric, alone or below any MPI.
#include <algorithm>

#include "bisect/change.h"

namespace ranktape::bisect {

bool uses_libfabric(const Evidence& evidence) {
  if (!evidence.has_library("libfabric")) return false;
  if (!evidence.providers.empty() || contains(evidence.stacks, "libfabric")) return true;
  return !evidence.uses_ucx && !uses_btls(evidence);
}

void add_libfabric(const Evidence& evidence, Changes& changes) {
  if (!uses_libfabric(evidence)) return;
  changes.push_back(
      {{{"FI_MR_CACHE_MONITOR", "disabled"}},
       "turning off libfabric's memory hooks",
       "ofi/hooks",
       shown_or(evidence.shows({"ofi_mr_cache", "ofi_intercept", "ofi_uffd"}), hook_tie(evidence)),
       Cost::moderate,
       "Memory is registered again for each large message.",
       false});
  if (evidence.shares_hosts)
    changes.push_back({{{"FI_SHM_DISABLE_CMA", "1"}},
                       "turning off libfabric's cross-memory attach",
                       "ofi/cma",
                       shown_or(evidence.shows({"process_vm_"}), Tie::loaded),
                       Cost::slight,
                       "Large messages within a host are copied twice."});
  const bool is_tcp =
      evidence.providers.contains("tcp") || evidence.setting("FI_PROVIDER").starts_with("tcp");
  changes.push_back({{{"FI_PROVIDER", is_tcp ? "sockets" : "tcp"}},
                     is_tcp ? "using libfabric's sockets provider" : "using libfabric's tcp provider",
                     "ofi",
                     transport_tie(evidence),
                     Cost::heavy,
                     "Messages fall back to TCP, which takes many times as long."});
}

}  // namespace ranktape::bisect
