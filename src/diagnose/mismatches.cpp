// Members of a communicator that disagree about a collective.
#include <algorithm>
#include <set>

#include "diagnose/findings.h"

namespace ranktape::diagnose {
namespace {

using Aspect = Mismatch::Aspect;
using job::at_text;

std::string reduction_name(uint8_t reduction) {
  constexpr std::array kNames = {"MPI_OP_NULL", "MPI_MAX",    "MPI_MIN",    "MPI_SUM",     "MPI_PROD",
                                 "MPI_LAND",    "MPI_BAND",   "MPI_LOR",    "MPI_BOR",     "MPI_LXOR",
                                 "MPI_BXOR",    "MPI_MAXLOC", "MPI_MINLOC", "MPI_REPLACE", "MPI_NO_OP"};
  return reduction < kNames.size() ? kNames[reduction] : "an operation of the program's own";
}

std::string arguments_text(const tape::Collective& call, Aspect aspect) {
  switch (aspect) {
    case Aspect::root: return fmt::format(" with root {}", call.root);
    case Aspect::size: return " with " + counted(call.bytes, "byte");
    case Aspect::reduction: return " with " + reduction_name(call.reduction);
    default: return call.call == tape::Call::shmem_finalize && call.site == 0 ? " by exiting" : "";
  }
}

// Behind a Fortran binding only the stack has the line, and only while the rank is in that call.
std::optional<job::Place> place_of(const Scene& scene, const Side& side) {
  for (const int32_t number : std::span(side.ranks).first(std::min(side.ranks.size(), kMostLines))) {
    const job::Rank& rank = *scene.world.find(number);
    std::optional<job::Place> place =
        job::place_of_site(scene.job, rank, number == side.ranks[0] ? side.call.site : 0);
    const tape::Thread* thread = rank.main_thread();
    if ((!place || place->line == 0) && thread != nullptr && thread->inside != 0 &&
        thread->call.call == side.call.call && thread->call.order == side.call.order)
      place = job::place_of_thread(scene.job, rank, thread->tid);
    if (place) return place;
  }
  return std::nullopt;
}

std::string advice_for(const Mismatch& mismatch) {
  const std::string culprits = ranks_text(mismatch.culprits);
  switch (mismatch.aspect) {
    case Aspect::root:
      return fmt::format("All members must name the same root. Check how it is computed on {}.", culprits);
    case Aspect::size:
      if (is_allocation(mismatch.sides[0].call.call))
        return fmt::format(
            "All PEs must allocate the same size, or later blocks lie at other offsets. Ask for the largest "
            "that any needs, also on {}.",
            culprits);
      return fmt::format("Count times datatype must be the same on all members. Check both on {}.", culprits);
    case Aspect::reduction:
      return fmt::format("All members must give the same operation. Check it on {}.", culprits);
    case Aspect::counts:
      return fmt::format(
          "Each member must expect of another exactly the bytes that it sends. Check the counts and "
          "datatypes on {}.",
          mismatch.sides.size() == 2 ? ranks_text({mismatch.sides[0].ranks[0], mismatch.sides[1].ranks[0]})
                                     : culprits);
    default:
      return fmt::format(
          "All members must call the same collectives in the same order. Look for a branch, an early return "
          "or an error path that was taken on {} alone.",
          culprits);
  }
}

void add_last_agreed(Finding& finding, const Scene& scene, const Mismatch& mismatch) {
  const job::Rank& rank = *scene.world.find(mismatch.sides[0].ranks[0]);
  const tape::Comm& comm = *rank.comm(mismatch.comm);
  const tape::Collective& last = comm.history[(mismatch.order - 1) % comm.history.size()];
  if (last.order != 0 && last.order + 1 == mismatch.order)
    finding.evidence.push_back(fmt::format("the collective before it was {}{}", call_name(last.call),
                                           at_text(job::place_of_site(scene.job, rank, last.site))));
}

std::string imbalance_text(const Mismatch& mismatch) {
  const Imbalance& imbalance = mismatch.imbalance;
  const int32_t first = mismatch.sides[0].ranks[0];
  if (imbalance.parties.empty()) return "several members send other amounts than their peers expect";
  if (imbalance.parties.size() == 1)
    return fmt::format("rank {} disagrees with several members about their blocks' sizes", first);
  const int32_t second = mismatch.sides[1].ranks[0];
  if (!imbalance.is_one_block)
    return fmt::format("ranks {} and {} each send another amount than the other expects", first, second);
  const auto surplus = static_cast<uint64_t>(imbalance.surplus);
  return fmt::format("rank {} sends {} {} than rank {} expects of it", first,
                     counted(imbalance.surplus > 0 ? surplus : -surplus, "byte"),
                     imbalance.surplus > 0 ? "more" : "less", second);
}

void describe_counts(Finding& finding, const Scene& scene, const Mismatch& mismatch) {
  for (const Side& side : mismatch.sides)
    if (side.ranks[0] == mismatch.culprits[0]) add_place(finding, place_of(scene, side));
  for (const Side& side : std::span(mismatch.sides).first(std::min(mismatch.sides.size(), kMostLines))) {
    const std::optional<job::Place> place = place_of(scene, side);
    add_place(finding, place);
    finding.evidence.push_back(fmt::format("rank {}{} sends {} to the others, and expects {} of them",
                                           side.ranks[0], at_text(place), counted(side.tally.sent, "byte"),
                                           side.tally.received));
  }
  const Side& first = mismatch.sides[0];
  finding.summary = fmt::format("In {}{}, collective {} on {}, {}.", call_name(first.call.call),
                                finding.where.empty() ? "" : at_text(finding.where[0]), mismatch.order,
                                job::comm_text(scene.job, *scene.world.find(first.ranks[0]), mismatch.comm),
                                imbalance_text(mismatch));
}

void describe_sides(Finding& finding, const Scene& scene, const Mismatch& mismatch) {
  std::vector<const Side*> sides;
  for (const Side& side : mismatch.sides) sides.push_back(&side);
  std::stable_partition(sides.begin(), sides.end(), [&](const Side* side) {
    return std::binary_search(side->ranks.begin(), side->ranks.end(), mismatch.culprits[0]);
  });
  if (sides.size() > kMostLines) sides.erase(sides.begin() + kMostLines - 1, sides.end() - 1);
  std::vector<std::string> calls;
  for (const Side* side : sides) {
    const std::optional<job::Place> place = place_of(scene, *side);
    add_place(finding, place);
    calls.push_back(fmt::format("{} called {}{}{}", ranks_text(side->ranks), call_name(side->call.call),
                                at_text(place), arguments_text(side->call, mismatch.aspect)));
  }
  const job::Rank& first = *scene.world.find(sides[0]->ranks[0]);
  finding.summary = fmt::format("{} where {}, as collective {} on {}.", capitalized(calls[0]), calls.back(),
                                mismatch.order, job::comm_text(scene.job, first, mismatch.comm));
  finding.evidence.assign(calls.begin() + 1, calls.end() - 1);
}

// An optimizer may give one line several sites.
bool is_one_line(const Scene& scene, const job::Rank& rank, uint64_t site, uint64_t other_site) {
  if (site == other_site) return true;
  const std::optional<job::Place> place = job::place_of_site(scene.job, rank, site);
  const std::optional<job::Place> other = job::place_of_site(scene.job, rank, other_site);
  return place && other && place->line != 0 && place->line == other->line && place->file == other->file;
}

// Whether a rank's earlier calls at its present line were on the communicator of `awaited`, and none on its
// own.
bool has_changed_from(const Scene& scene, const Reason& reason, const tape::Operation& awaited) {
  const tape::Operation& own = reason.operation();
  const auto has_called_in = [&](const tape::Operation& next) {
    const tape::Comm* comm = reason.rank().comm(next.comm);
    return comm != nullptr && std::ranges::any_of(comm->history, [&](const tape::Collective& call) {
             return call.call == own.call && call.order < next.order &&
                    is_one_line(scene, reason.rank(), call.site, own.site);
           });
  };
  return own.call == awaited.call && own.comm != awaited.comm && !has_called_in(own) &&
         has_called_in(awaited);
}

}  // namespace

Finding collective_mismatch(const Scene& scene, const Mismatch& mismatch) {
  Finding finding{
      .kind = job::Kind::collective_mismatch, .culprits = mismatch.culprits, .advice = advice_for(mismatch)};
  (mismatch.aspect == Aspect::counts ? describe_counts : describe_sides)(finding, scene, mismatch);
  const int32_t root = mismatch.sides[0].call.root;
  if ((mismatch.aspect == Aspect::size || mismatch.aspect == Aspect::counts) && root >= 0)
    finding.evidence.push_back(fmt::format("the root is rank {}", root));
  add_last_agreed(finding, scene, mismatch);
  for (const int32_t rank : {mismatch.sides.front().ranks[0], mismatch.sides.back().ranks[0]})
    if (const std::span<const Wait> waits = scene.waits_of(rank); !waits.empty())
      if (const std::string line = fmt::format("rank {} {}", rank, waited_text(scene, waits[0]));
          finding.evidence.empty() || finding.evidence.back() != line)
        finding.evidence.push_back(line);
  add_place_of_rank(finding, scene, mismatch.culprits[0]);
  return finding;
}

Finding communicator_mismatch(const Scene& scene, std::span<const Reason> collectives,
                              std::optional<int32_t> culprit) {
  struct Group {
    Reason reason;
    std::vector<int32_t> ranks;
  };
  std::map<std::pair<uint64_t, uint64_t>, Group> by_call;
  for (const Reason& reason : collectives)
    by_call.try_emplace({reason.operation().comm, reason.operation().order}, Group{reason, {}})
        .first->second.ranks.push_back(reason.rank().rank);
  std::vector<Group> groups;
  groups.reserve(by_call.size());
  for (auto& [call, group] : by_call) groups.push_back({group.reason, *make_set(std::move(group.ranks))});
  std::sort(groups.begin(), groups.end(), [&](const Group& a, const Group& b) {
    return std::tuple(a.ranks[0] != culprit, a.ranks.size(), a.ranks[0]) <
           std::tuple(b.ranks[0] != culprit, b.ranks.size(), b.ranks[0]);
  });
  Finding finding{.kind = job::Kind::collective_mismatch};
  std::vector<std::string> calls;
  for (const Group& group : groups) {
    if (group.ranks.size() == groups[0].ranks.size())
      finding.culprits.insert(finding.culprits.end(), group.ranks.begin(), group.ranks.end());
    if (calls.size() == kMostLines) continue;
    const tape::Operation& operation = group.reason.operation();
    add_places(finding, scene, group.reason);
    finding.evidence.push_back(reason_text(scene, group.reason));
    calls.push_back(fmt::format(
        "{} called {}{}{}", ranks_text(group.ranks), call_name(operation.call),
        at_text(job::place_of_operation(scene.job, group.reason.rank(), operation)),
        operation.comm != 0 ? " on " + job::comm_text(scene.job, group.reason.rank(), operation.comm) : ""));
  }
  finding.culprits = culprit ? std::vector{*culprit} : *make_set(std::move(finding.culprits));
  finding.summary = fmt::format("{} where {}{}.", capitalized(calls[0]), calls.back(),
                                culprit ? "" : ", and each side waits for the other");
  finding.advice = fmt::format(
      "Check which communicator is passed here on {}, and whether a collective was skipped or "
      "two were called in another order.",
      ranks_text(finding.culprits));
  return finding;
}

std::optional<Finding> changed_communicator(const Scene& scene, std::span<const Reason> collectives) {
  std::map<int32_t, const Reason*> by_rank;
  for (const Reason& reason : collectives) by_rank[reason.rank().rank] = &reason;
  std::map<int32_t, const Reason*> waiter_for;  // by the rank that changed
  std::set<std::pair<uint64_t, uint64_t>> seen;
  for (const Reason& waiter : collectives) {
    const tape::Operation& awaited = waiter.operation();
    if (!seen.insert({awaited.comm, awaited.order}).second) continue;
    for (const int32_t rank : *waiter.need->blamed)
      if (const auto absent = by_rank.find(rank);
          absent != by_rank.end() && has_changed_from(scene, *absent->second, awaited))
        waiter_for[rank] = &waiter;
  }
  if (waiter_for.size() != 1) return std::nullopt;
  const auto [rank, waiter] = *waiter_for.begin();
  // If it waits only for those who wait for it, they may as well have made one call too many.
  const auto is_with_waiter = [&, comm = waiter->operation().comm](int32_t other) {
    return by_rank.contains(other) && by_rank[other]->operation().comm == comm;
  };
  if (std::ranges::all_of(*by_rank[rank]->need->blamed, is_with_waiter)) return std::nullopt;
  Finding finding = communicator_mismatch(scene, std::array{*by_rank[rank], *waiter}, rank);
  finding.evidence.push_back(
      fmt::format("the earlier calls at that line on rank {} were on {}", rank,
                  job::comm_text(scene.job, waiter->rank(), waiter->operation().comm)));
  return finding;
}

}  // namespace ranktape::diagnose
