#include "diagnose/joins/requests.h"

#include <algorithm>
#include <map>

namespace ranktape::diagnose {

std::optional<RequestPile> request_pile_of(const job::Rank& rank) {
  constexpr uint64_t kLeast = 10'000;
  const uint64_t pending = rank.operations.size() + rank.unrecorded_requests;
  if (pending < kLeast) return std::nullopt;
  std::map<job::Site, std::pair<size_t, const job::Operation*>> by_site;
  for (const job::Operation& operation : rank.operations)
    if (operation.awaited_by == 0) by_site.try_emplace(operation.site, 0, &operation).first->second.first++;
  const auto most = std::ranges::max_element(by_site, {}, [](const auto& one) { return one.second.first; });
  if (most == by_site.end() || 4 * most->second.first < rank.operations.size()) return std::nullopt;
  return RequestPile{pending, most->second.second};
}

}  // namespace ranktape::diagnose
