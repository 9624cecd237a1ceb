// The words for collective-mismatch.
#include "report/wording/sides.h"

namespace ranktape::report {
namespace {

using diagnose::Mismatch;
using diagnose::Side;
using Aspect = Mismatch::Aspect;

std::string arguments_text(const Writer& out, const Side& side, Aspect aspect) {
  const job::Collective& call = side.call;
  switch (aspect) {
    case Aspect::datatype:
      return " with " + signature_text(out.world.find(side.ranks[0])->use.signature(call.datatype));
    case Aspect::root: return fmt::format(" with root {}", call.root);
    case Aspect::size: return " with " + counted(call.bytes, "byte");
    case Aspect::reduction: return " with " + reduction_name(call.reduction);
    default: return call.call == tape::Call::shmem_finalize && call.site == 0 ? " by exiting" : "";
  }
}

PlacedCall call_of(const Writer& out, const Side& side) {
  PlacedCall placed(out.job, *out.world.find(side.ranks[0]), side.call);
  // Another member may still be in the call, and have it on its stack.
  job::Collective without_site = side.call;
  without_site.site = 0;
  for (const int32_t number : first_few(side.ranks))
    if (!placed.place) placed = {out.job, *out.world.find(number), without_site};
  return placed;
}

void advise_on_mismatch(Writer& out, const Mismatch& mismatch) {
  const std::string culprits = ranks_text(mismatch.culprits);
  switch (mismatch.aspect) {
    case Aspect::root:
      return out.advise("All members must name the same root. Check how it is computed on {}.", culprits);
    case Aspect::size:
      if (tape::has_trait(mismatch.sides[0].call.call, tape::kAllocates))
        return out.advise(
            "All PEs must allocate the same size, or later blocks lie at other offsets. Ask for the largest "
            "that any needs, also on {}.",
            culprits);
      return out.advise("Count times datatype must be the same on all members. Check both on {}.", culprits);
    case Aspect::reduction:
      return out.advise("All members must give the same operation. Check it on {}.", culprits);
    case Aspect::datatype:
      return out.advise(
          "The datatypes of all members must consist of the same basic types. Check the one on {}.",
          culprits);
    case Aspect::shape:
      return out.advise(
          "All members must give the same root, and the same count times datatype. Check them on {}.",
          culprits);
    case Aspect::counts:
      return out.advise(
          "Each member must expect of another exactly the bytes that it sends. Check the counts and "
          "datatypes on {}.",
          mismatch.sides.size() == 2 ? ranks_text({mismatch.sides[0].ranks[0], mismatch.sides[1].ranks[0]})
                                     : culprits);
    case Aspect::call:
      return out.advise(
          "All members must call the same collectives in the same order. Look for a branch, an early return "
          "or an error path that was taken on {} alone.",
          culprits);
  }
}

std::string imbalance_text(const Mismatch& mismatch) {
  const diagnose::Imbalance& imbalance = mismatch.imbalance;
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

void word_counts(Writer& out, const Mismatch& mismatch, const std::string& comm) {
  for (const Side& side : mismatch.sides)
    if (side.ranks[0] == mismatch.culprits[0]) out.add_place(call_of(out, side).place);
  for (const Side& side : first_few(mismatch.sides)) {
    const std::optional<job::Place> place = call_of(out, side).place;
    out.add_place(place);
    out.add_evidence("rank {}{} sends {} to the others, and expects {} of them", side.ranks[0],
                     at_text(place), counted(side.sums.sent, "byte"), side.sums.received);
  }
  out.say("In {}, collective {} on {}, {}.",
          call_text(mismatch.sides[0].call.call,
                    out.finding.where.empty() ? std::nullopt : std::optional(out.finding.where[0])),
          mismatch.number, comm, imbalance_text(mismatch));
}

// "Rank 2 is in H5Fclose (save.c:23) while ranks 0,1,3 are in H5Dwrite (save.c:21)."
void say_different_calls(Writer& out, const diagnose::Ranks& ones, const PlacedCall& one,
                         const diagnose::Ranks& others, const PlacedCall& other) {
  const auto is_in = [](const diagnose::Ranks& ranks) {
    return ranks_text(ranks) + (ranks.size() == 1 ? " is in" : " are in");
  };
  out.advise(
      "A function that makes collective calls must be called by all ranks, in the same order. Look for a "
      "branch, an early return or an error path that was taken on {} alone.",
      ranks_text(out.found.culprits));
  if (one.is_current && other.is_current)
    return out.say("{} {} while {} {}.", capitalized(is_in(ones)), one.text(), is_in(others), other.text());
  out.say("{} called {} where {} called {}.", capitalized(ranks_text(ones)), one.text(), ranks_text(others),
          other.text());
}

void advise_on_same_call(Writer& out) {
  out.advise(
      "Check the arguments of that call on {0}, and look for an earlier call of the same library that only "
      "{0} made or left out.",
      ranks_text(out.found.culprits));
}

void add_parting(Writer& out, const std::optional<std::array<job::Place, 2>>& parting) {
  if (!parting) return;
  const auto& [here, there] = *parting;
  out.add_evidence("their paths part in {}: rank {}{}, rank {}{}", short_name(here.function), here.rank,
                   at_text(here), there.rank, at_text(there));
  out.add_place(here);
}

void word_sides(Writer& out, const Mismatch& mismatch, const std::string& comm) {
  std::vector<const Side*> sides;
  sides.reserve(mismatch.sides.size());
  for (const Side& side : mismatch.sides) sides.push_back(&side);
  std::stable_partition(sides.begin(), sides.end(), [&](const Side* side) {
    return std::ranges::binary_search(side->ranks, mismatch.culprits[0]);
  });
  if (sides.size() > kMostLines) sides.erase(sides.begin() + kMostLines - 1, sides.end() - 1);
  std::vector<PlacedCall> placed;
  std::vector<std::string> calls;
  for (const Side* side : sides) {
    placed.push_back(call_of(out, *side));
    calls.push_back(fmt::format("{} called {}{}", ranks_text(side->ranks), placed.back().mpi_text(),
                                arguments_text(out, *side, mismatch.aspect)));
  }
  const auto parting = lead_with_parting(placed[0], placed.back());
  for (const PlacedCall& one : placed) out.add_place(one.lead);
  for (const PlacedCall& one : placed) out.add_place(one.place);
  out.finding.evidence.assign(calls.begin() + 1, calls.end() - 1);
  const std::string which =
      mismatch.number != 0 ? fmt::format("collective {}", mismatch.number) : "one of the collectives";
  if (mismatch.aspect == Aspect::shape) calls.back() += " with another root or size";
  const std::string in_mpi = fmt::format("{} where {}, as {} on {}", calls[0], calls.back(), which, comm);
  if (!placed[0].is_indirect() && !placed.back().is_indirect()) {
    out.say("{}.", capitalized(in_mpi));
  } else if (placed[0].text() != placed.back().text()) {
    say_different_calls(out, sides[0]->ranks, placed[0], sides.back()->ranks, placed.back());
    out.add_evidence("{}", in_mpi);
  } else {
    const auto below = [&](const Side& side) {
      return fmt::format("{}{} on {}", call_name(side.call.call), arguments_text(out, side, mismatch.aspect),
                         ranks_text(side.ranks));
    };
    out.say("The ranks disagree in {}, which called {}, and {}.", placed[0].text(), below(*sides[0]),
            below(*sides.back()));
    out.add_evidence("that was {} on {}", which, comm);
    advise_on_same_call(out);
  }
  add_parting(out, parting);
}

void word_mismatch(Writer& out, const Mismatch* found) {
  const Mismatch& mismatch = *found;
  advise_on_mismatch(out, mismatch);
  const job::Rank& first = *out.world.find(mismatch.sides[0].ranks[0]);
  (mismatch.aspect == Aspect::counts ? word_counts : word_sides)(out, mismatch,
                                                                 comm_text(out.job, first, mismatch.comm));
  if (const int32_t root = mismatch.sides[0].call.root;
      (mismatch.aspect == Aspect::size || mismatch.aspect == Aspect::counts) && root >= 0)
    out.add_evidence("the root is rank {}", root);
  if (const job::Collective* last = first.comm(mismatch.comm)->collective(mismatch.number - 1))
    out.add_evidence("the collective before it was {}{}", call_name(last->call), out.at(first, last->site));
  diagnose::Ranks shown{first.rank, mismatch.sides.back().ranks[0]};
  if (shown[0] == shown[1]) shown.pop_back();
  for (const int32_t rank : shown)
    if (const std::span<const diagnose::Wait> waits = out.world.waits_of(rank);
        !waits.empty() && !waits[0].is_over())
      out.add_evidence("rank {} {}", rank, out.waited(waits[0]));
  if (out.found.is_error()) out.add_place_of_rank(mismatch.culprits[0]);
}

void word_mismatch(Writer& out, const diagnose::CollectiveMismatch::Crossed& crossed) {
  const auto call_in = [&](const diagnose::WaitEdge& edge) {
    const job::Operation& operation = edge.operation();
    return PlacedCall(
        out.job, edge.rank(),
        {.number = operation.collective_number, .site = operation.site, .call = operation.call});
  };
  out.advise(
      "Check which communicator is passed here on {}, and whether a collective was skipped or two were "
      "called in another order.",
      ranks_text(out.found.culprits));
  const std::span groups = first_few(crossed.groups);
  PlacedCall first = call_in(groups[0].edge);
  PlacedCall last = call_in(groups.back().edge);
  const auto parting = lead_with_parting(first, last);
  if (first.is_indirect()) out.add_place(first.lead);
  std::vector<std::string> calls;
  for (const auto& [edge, ranks] : groups) {
    const job::Operation& operation = edge.operation();
    out.add_places(edge);
    out.add_evidence("{}", out.edge_text(edge));
    calls.push_back(
        fmt::format("{} called {}{}", ranks_text(ranks),
                    call_text(operation.call, job::place_of_operation(out.job, edge.rank(), operation)),
                    operation.comm != 0 ? " on " + comm_text(out.job, edge.rank(), operation.comm) : ""));
  }
  if ((first.is_indirect() || last.is_indirect()) && first.text() != last.text()) {
    say_different_calls(out, groups[0].ranks, first, groups.back().ranks, last);
  } else if (first.is_indirect()) {
    out.say("The ranks disagree in {}, which waits in {} on {}, and in {} on {}.", first.text(),
            call_name(first.call), ranks_text(groups[0].ranks), call_name(last.call),
            ranks_text(groups.back().ranks));
    advise_on_same_call(out);
  } else {
    out.say("{} where {}{}.", capitalized(calls[0]), calls.back(),
            crossed.has_changed_habit ? "" : ", and each side waits for the other");
  }
  add_parting(out, parting);
  if (const diagnose::WaitEdge& waiter = crossed.groups.back().edge; crossed.has_changed_habit)
    out.add_evidence("the earlier calls at that line on rank {} were on {}", crossed.groups[0].ranks[0],
                     comm_text(out.job, waiter.rank(), waiter.operation().comm));
}

void word_mismatch(Writer& out, const diagnose::CollectiveMismatch::Concurrent& concurrent) {
  const auto& [rank, incident] = concurrent;
  const job::ConcurrentCollective& other = *incident->as<job::ConcurrentCollective>();
  out.say(
      "Two threads of rank {} were in collectives on {} at once, which MPI forbids: one called {}{} while "
      "another was in {}{}.",
      rank->rank, comm_text(out.job, *rank, other.comm), call_name(incident->call),
      out.at(*rank, incident->site), call_name(other.other_call), out.at(*rank, other.other_site));
  out.add_evidence("that happened {} on rank {}, first at {}", counted(incident->count, "time"), rank->rank,
                   out.moment(incident->first));
  out.add_site(*rank, incident->site);
  out.add_site(*rank, other.other_site);
  out.advise(
      "Give each thread a communicator of its own, made before the threads start, or make them take turns in "
      "the same order on all ranks.");
}

void word_mismatch(Writer& out, const diagnose::Divergence& divergence) { word(out, divergence); }

}  // namespace

void word(Writer& out, const diagnose::SurvivedMismatch& facts) {
  word_mismatch(out, &facts.mismatch);
  out.say(" No rank blocked, but the results may be wrong.");
}

void word(Writer& out, const diagnose::CollectiveMismatch& facts) {
  std::visit([&](const auto& how) { word_mismatch(out, how); }, facts.how);
}

}  // namespace ranktape::report
