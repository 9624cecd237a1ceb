// unsafe-send: the job has got through only because sends were buffered, or a collective did not synchronize.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {

void UnsafeSend::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  const auto site_of = [](const Blocked& one) { return (one.send != nullptr ? one.send : one.step)->site; };
  std::map<std::vector<std::pair<int32_t, job::Site>>, size_t> indices;
  for (std::vector<Blocked>& cycle : replay_unbuffered(world.recent_calls(), false).cycles) {
    std::vector<std::pair<int32_t, job::Site>> places;
    Ranks ranks;
    for (const Blocked& one : cycle) {
      ranks.push_back(one.rank);
      if (one.relies_on_library()) places.emplace_back(one.rank, site_of(one));
    }
    std::ranges::sort(places);
    const size_t index = indices.try_emplace(places, mistakes.size()).first->second;
    if (index == mistakes.size()) {
      // Other ranks that are in the same cycle of lines then have the same spot.
      const auto first = std::ranges::min_element(cycle, {}, [&](const Blocked& one) {
        return std::tuple(!one.relies_on_library(), one.send == nullptr,
                          world.line_key(*world.find(one.rank), site_of(one)), one.rank);
      });
      std::rotate(cycle.begin(), first, cycle.end());
      mistakes.push_back(
          misuse_at(*world.find(cycle[0].rank), site_of(cycle[0]), UnsafeSend{cycle}, ranks, 0));
    }
    mistakes[index].explanation.times++;
  }
}

}  // namespace ranktape::diagnose
