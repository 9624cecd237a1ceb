#include "diagnose/joins/count_sums.h"

#include <algorithm>

namespace ranktape::diagnose {

// Let d(i, j) be what member i sends to j, less what j expects of it, and s and r their weights. The members'
// sums give the sums of d, d s(i), d r(j) and d s(i) r(j), and so that of d (s(i) - s(m)) (r(j) - r(m)) for
// any member m. That is zero if m is the sender or receiver wherever d is not, and otherwise only by a 64-bit
// chance.
std::optional<Imbalance> imbalance_of(std::span<const job::CountSums> members) {
  uint64_t plain = 0;
  uint64_t by_sender = 0;
  uint64_t by_receiver = 0;
  uint64_t by_both = 0;
  for (size_t member = 0; member < members.size(); member++) {
    const job::CountSums& sums = members[member];
    const uint64_t s = tape::sender_weight(member);
    const uint64_t r = tape::receiver_weight(member);
    plain += sums.sent - sums.received;
    by_sender += sums.sent * s - sums.received_weighted;
    by_receiver += sums.sent_weighted - sums.received * r;
    by_both += sums.sent_weighted * s - sums.received_weighted * r;
  }
  if (by_both == 0) return std::nullopt;
  Imbalance imbalance{.surplus = static_cast<int64_t>(plain)};
  std::vector<size_t>& parties = imbalance.parties;
  for (size_t member = 0; member < members.size(); member++) {
    const uint64_t s = tape::sender_weight(member);
    const uint64_t r = tape::receiver_weight(member);
    if (by_both - by_receiver * s - by_sender * r + plain * s * r == 0) parties.push_back(member);
  }
  const auto is_from_first = [&] {
    return by_both == plain * tape::sender_weight(parties[0]) * tape::receiver_weight(parties[1]);
  };
  if (parties.size() == 2 && !is_from_first()) std::ranges::reverse(parties);
  imbalance.is_one_block = parties.size() == 2 && is_from_first();
  return imbalance;
}

}  // namespace ranktape::diagnose
