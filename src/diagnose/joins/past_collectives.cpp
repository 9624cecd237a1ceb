#include "diagnose/joins/past_collectives.h"

#include <bit>

namespace ranktape::diagnose {
namespace {

using job::CollectiveCount;

struct Member {
  const job::Rank* rank;
  const job::Comm* comm;
  std::span<const CollectiveCount> counts;
};

std::span<const CollectiveCount> counts_on(const job::Rank& rank, job::CommId comm) {
  return {std::ranges::lower_bound(rank.use.collectives, comm, {}, &CollectiveCount::comm),
          std::ranges::upper_bound(rank.use.collectives, comm, {}, &CollectiveCount::comm)};
}

// What the members have to agree on.
struct Arguments {
  tape::Call call;
  uint8_t reduction;
  int32_t root;
  uint64_t bytes;
  uint64_t signature;

  auto operator<=>(const Arguments&) const = default;
};

struct Totals {
  uint64_t count = 0;
  uint64_t number_sum = 0;
  uint64_t shape_sum = 0;
  uint64_t placed_shape_sum = 0;
  uint64_t first = UINT64_MAX;

  auto operator<=>(const Totals&) const = default;
};
using Ledger = std::map<Arguments, Totals>;

// Members that have the same ledger.
struct Camp {
  const Member* member;
  Ledger ledger;
  Ranks ranks;
};

// The number by which `divisor` was multiplied, modulo 2^64, if it has few enough bits.
uint64_t exact_quotient(uint64_t product, uint64_t divisor) {
  if (divisor == 0) return 0;
  const int twos = std::countr_zero(divisor);
  const uint64_t odd = divisor >> twos;
  uint64_t inverse = odd;
  for (int round = 0; round < 5; round++) inverse *= 2 - odd * inverse;
  return ((product >> twos) * inverse) & (UINT64_MAX >> twos);
}

class LedgerComparison {
 public:
  LedgerComparison(const JoinedWorld& world, std::span<const Member> members)
      : world_(world), members_(members) {
    for (const Member& member : members)
      for (const CollectiveCount& one : member.counts)
        if (one.is_mixed) mixed_.insert({one.first.call, one.first.reduction});
    for (const Member& member : members)
      for (const CollectiveCount& one : member.counts)
        if (member.rank->use.signature(one.first.datatype).is_untyped())
          untyped_.insert(without_type(one.first));
  }

  std::optional<PastMismatch> first_mismatch() const {
    const std::vector<Camp> camps = camps_by_size();
    if (camps.size() < 2) return std::nullopt;
    const Camp& usual = camps[0];
    std::vector<uint64_t> numbers{UINT64_MAX};
    for (const Camp& camp : std::span(camps).subspan(1)) numbers.push_back(first_difference(camp, usual));
    const auto earliest = std::min_element(numbers.begin() + 1, numbers.end());
    const Camp& odd = camps[static_cast<size_t>(earliest - numbers.begin())];
    const std::optional<job::Collective> odd_call = call_at(odd, *earliest, usual, 0);
    if (!odd_call) return std::nullopt;
    const uint64_t line = world_.line_key(*odd.member->rank, odd_call->site);
    const std::optional<job::Collective> usual_call = call_at(usual, *earliest, odd, line);
    if (!usual_call) return std::nullopt;
    Mismatch mismatch{
        odd.member->comm->id,
        *earliest != UINT64_MAX ? *earliest : 0,
        aspect_of(arguments_of(*odd.member, *odd_call), arguments_of(*usual.member, *usual_call)),
        {{*usual_call, usual.ranks}}};
    for (size_t i = 1; i < camps.size(); i++) {
      if (numbers[i] != *earliest) {
        append(mismatch.sides[0].ranks, camps[i].ranks);
      } else {
        mismatch.sides.push_back(
            {call_at(camps[i], *earliest, usual, 0).value_or(job::Collective{}), camps[i].ranks});
      }
    }
    // A side's call is that of its first rank.
    std::sort(mismatch.sides[0].ranks.begin() + 1, mismatch.sides[0].ranks.end());
    choose_culprits(mismatch, members_.size());
    return PastMismatch{std::move(mismatch), std::max<uint64_t>(surplus_of(odd, usual), 1)};
  }

 private:
  Arguments without_type(const job::Collective& call) const {
    if (mixed_.contains({call.call, call.reduction}))
      return {call.call, call.reduction, tape::kAnyPeer, 0, 0};
    // Some members of an intercommunicator give no reduction.
    return {call.call, members_[0].comm->remote.size == 0 ? call.reduction : uint8_t{0}, call.root,
            call.bytes, 0};
  }

  Arguments arguments_of(const Member& member, const job::Collective& call) const {
    Arguments arguments = without_type(call);
    if (!untyped_.contains(arguments)) arguments.signature = member.rank->use.signature(call.datatype).hash;
    return arguments;
  }

  std::vector<Camp> camps_by_size() const {
    std::vector<Camp> camps;
    std::map<Ledger, size_t> indices;
    for (const Member& member : members_) {
      Ledger ledger;
      for (const CollectiveCount& one : member.counts) {
        if (one.count == 0) continue;
        Totals& totals = ledger[arguments_of(member, one.first)];
        totals = {totals.count + one.count, totals.number_sum + one.number_sum,
                  totals.shape_sum + one.shape_sum, totals.placed_shape_sum + one.placed_shape_sum,
                  std::min(totals.first, one.first.number)};
      }
      const size_t index = indices.try_emplace(ledger, camps.size()).first->second;
      if (index == camps.size()) camps.push_back({&member, std::move(ledger)});
      camps[index].ranks.push_back(member.rank->rank);
    }
    std::ranges::stable_sort(camps, std::greater(), [](const Camp& one) { return one.ranks.size(); });
    return camps;
  }

  static Totals totals_of(const Camp& camp, const Arguments& arguments) {
    const auto found = camp.ledger.find(arguments);
    return found != camp.ledger.end() ? found->second : Totals{};
  }

  static uint64_t surplus_of(const Camp& one, const Camp& other) {
    uint64_t surplus = 0;
    for (const auto& [arguments, totals] : one.ledger)
      surplus += totals.count - std::min(totals.count, totals_of(other, arguments).count);
    return surplus;
  }

  // The number of the first collective that `one` shows to differ, or UINT64_MAX.
  uint64_t first_surplus(const Camp& one, const Camp& other) const {
    uint64_t first = UINT64_MAX;
    const auto offer = [&](uint64_t number) {
      if (number != 0 && number <= one.member->comm->collectives_entered) first = std::min(first, number);
    };
    // Where a collective was left out, all later numbers differ, so their sums say nothing.
    const bool is_aligned = one.member->comm->collectives_entered == other.member->comm->collectives_entered;
    for (const auto& [arguments, ours] : one.ledger) {
      const Totals theirs = totals_of(other, arguments);
      if (ours.first < theirs.first) offer(ours.first);
      if (!is_aligned) continue;
      const uint64_t count = ours.count - theirs.count;
      const uint64_t sum = ours.number_sum - theirs.number_sum;
      if (count == 0 && sum == 0)
        offer(exact_quotient(ours.placed_shape_sum - theirs.placed_shape_sum,
                             ours.shape_sum - theirs.shape_sum));
      if (count == 1 && surplus_of(one, other) == 1) offer(sum);
      for (const CollectiveCount& path : one.member->counts)
        if (path.count == count && path.number_sum == sum &&
            arguments_of(*one.member, path.first) == arguments)
          offer(path.first.number);
    }
    return first;
  }

  uint64_t first_difference(const Camp& one, const Camp& other) const {
    return std::min(first_surplus(one, other), first_surplus(other, one));
  }

  // Whether the other member has made these calls at that line less often, or at other times.
  bool is_surplus_of_line(const Member& member, const CollectiveCount& own, const Member& other) const {
    return std::ranges::none_of(other.counts, [&](const CollectiveCount& one) {
      const bool is_as_often =
          one.count > own.count || (one.count == own.count && one.placed_shape_sum == own.placed_shape_sum);
      return is_as_often && arguments_of(other, one.first) == arguments_of(member, own.first) &&
             world_.line_key(*other.rank, one.first.site) == world_.line_key(*member.rank, own.first.site);
    });
  }

  // Where it is not on record, the likeliest of the calls that the camp has made otherwise than the other.
  // `line` is where that one was, if it is known.
  std::optional<job::Collective> call_at(const Camp& camp, uint64_t number, const Camp& other,
                                         uint64_t line) const {
    const Member& member = *camp.member;
    const job::Collective* recent = member.comm->collective(number);
    const CollectiveCount* best = nullptr;
    std::array<bool, 5> best_signs{};
    for (const CollectiveCount& one : member.counts) {
      const Arguments arguments = arguments_of(member, one.first);
      const Totals ours = totals_of(camp, arguments);
      const Totals theirs = totals_of(other, arguments);
      if (one.count == 0 || one.first.number > number || ours == theirs) continue;
      const std::array signs = {
          one.first.number == number,
          recent != nullptr && recent->site == one.first.site &&
              without_type(*recent) == without_type(one.first),
          ours.count > theirs.count || (ours.count == theirs.count && ours.number_sum < theirs.number_sum),
          is_surplus_of_line(member, one, *other.member),
          line != 0 && world_.line_key(*member.rank, one.first.site) == line};
      if (best != nullptr && std::pair(signs, one.first.number) <= std::pair(best_signs, best->first.number))
        continue;
      best = &one;
      best_signs = signs;
    }
    if (number != UINT64_MAX && number > member.comm->collectives_entered)
      return job::Collective{.call = member.comm->freed != 0 ? tape::Call::MPI_Comm_free
                                                             : tape::Call::MPI_Finalize};
    return best != nullptr ? std::optional(best->first) : std::nullopt;
  }

  static Mismatch::Aspect aspect_of(const Arguments& one, const Arguments& other) {
    using enum Mismatch::Aspect;
    if (one.call != other.call) return call;
    if (one.reduction != other.reduction) return reduction;
    if (one.root != other.root) return root;
    if (one.bytes != other.bytes) return size;
    return one.signature != other.signature ? datatype : shape;
  }

  const JoinedWorld& world_;
  std::span<const Member> members_;
  std::set<std::pair<tape::Call, uint8_t>> mixed_;  // some member knows these only by their checksums
  std::set<Arguments> untyped_;                     // some member has given these as bytes
};

bool has_counted_all(const Member& member) {
  uint64_t total = 0;
  for (const CollectiveCount& one : member.counts) total += one.count;
  return total == member.comm->collectives_entered;
}

std::optional<PastMismatch> first_mismatch_of(const JoinedWorld& world, std::span<const Member> members) {
  const auto& [rank, comm, counts] = members[0];
  std::optional<PastMismatch> first;
  if (std::ranges::all_of(members, has_counted_all))
    first = LedgerComparison(world, members).first_mismatch();
  // The latest few are known in full.
  const auto offer = [&](const Mismatch& recent) {
    const uint64_t number = first ? first->first.number : 0;
    if (number == 0 || recent.number <= number) first = {recent, first ? first->count : 1};
  };
  if (comm->remote.size != 0) return first;
  if (const std::vector<Mismatch>& recent = world.collectives.mismatches_on(*rank, *comm); !recent.empty())
    offer(recent[0]);
  for (const job::CountedCollectives& counted : comm->counted)
    for (const uint64_t number : {counted.last.number, counted.first_number})
      if (const std::optional<Mismatch> miscount = compare_counts(world.model(), *comm, number))
        offer(*miscount);
  return first;
}

}  // namespace

std::vector<PastMismatch> past_mismatches(const JoinedWorld& world) {
  std::map<job::CommId, std::vector<Member>> by_comm;
  for (const job::Rank& rank : world.ranks)
    for (const job::Comm& comm : rank.comms)
      if (comm.kind != tape::CommKind::active_set && comm.id != tape::kAllPes &&
          comm.members.size + comm.remote.size > 1 && world.is_sure_everywhere(comm))
        by_comm[comm.id].push_back({&rank, &comm, counts_on(rank, comm.id)});
  std::vector<PastMismatch> all;
  for (const auto& [id, members] : by_comm) {
    // Otherwise some have forgotten it.
    if (members.size() != members[0].comm->members.size + members[0].comm->remote.size) continue;
    if (std::optional<PastMismatch> first = first_mismatch_of(world, members))
      all.push_back(std::move(*first));
  }
  return all;
}

}  // namespace ranktape::diagnose
