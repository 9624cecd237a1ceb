// unregistered-address: a remote access to memory that its target never offered.
#include "diagnose/rules/remote_access.h"

namespace ranktape::diagnose {

void UnregisteredAddress::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for (const AsymmetricArgument& bad : find_asymmetric_arguments(world))
    if (bad.segment == nullptr) mistakes.push_back(mistake_of(UnregisteredAddress{bad}, world, bad));
  for (const BadAccess& bad : find_bad_accesses(world))
    if (bad.landing == BadAccess::Landing::no_region)
      mistakes.push_back(mistake_of(UnregisteredAddress{bad}, bad, *bad.origin, bad.access->site));
}

std::optional<TransportFailure> UnregisteredAddress::of_transport(const AnalyzedWorld& world) {
  const std::optional<FailedRequest> failed = first_failed_request(world);
  if (!failed || failed->reason != FailedRequest::Reason::unknown_key) return std::nullopt;
  // The key may be that of a memory window, and those are not recorded.
  return failure_of(UnregisteredAddress{*failed}, world, *failed, *failed->connection.rank, false);
}

}  // namespace ranktape::diagnose
