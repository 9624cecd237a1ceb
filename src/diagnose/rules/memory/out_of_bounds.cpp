// out-of-bounds: a remote access that runs past the window, region or symmetric segment that it is meant for.
#include "diagnose/rules/remote_access.h"

namespace ranktape::diagnose {

void OutOfBounds::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for (const BadAccess& bad : find_bad_accesses(world))
    if (bad.landing == BadAccess::Landing::past_window || bad.landing == BadAccess::Landing::past_region)
      mistakes.push_back(mistake_of(OutOfBounds{bad}, bad, *bad.origin, bad.access->site));
  for (const AsymmetricArgument& bad : find_asymmetric_arguments(world))
    if (bad.segment != nullptr) mistakes.push_back(mistake_of(OutOfBounds{bad}, world, bad));
}

std::optional<TransportFailure> OutOfBounds::of_transport(const AnalyzedWorld& world) {
  const std::optional<FailedRequest> failed = first_failed_request(world);
  if (!failed || failed->reason != FailedRequest::Reason::out_of_bounds) return std::nullopt;
  return failure_of(OutOfBounds{*failed}, world, *failed, *failed->connection.rank, true);
}

}  // namespace ranktape::diagnose
