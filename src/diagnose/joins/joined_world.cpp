#include "diagnose/joins/joined_world.h"

#include "job/model/places.h"
#include "tape/terms/sites.h"

namespace ranktape::diagnose {

JoinedWorld::JoinedWorld(const job::Job& whole, const job::World& part)
    : job(whole),
      index(part.index),
      size(part.size),
      ranks(part.ranks),
      missing(part.missing()),
      is_without_calls(std::ranges::all_of(part.ranks, &job::Rank::is_without_calls)),
      peers(whole),
      matching(part),
      collectives(part),
      locks(part),
      writes(part),
      world_(part) {
  for (const job::Rank& rank : ranks)
    for (const job::Comm& comm : rank.comms)
      if (!comm.is_sure()) unsure_comms_.insert(comm.id);
}

const job::Rank* JoinedWorld::peer(job::PeerId id) const {
  const job::Rank* rank = peers.with_id(id);
  return rank != nullptr && rank->world == index ? rank : nullptr;
}

bool JoinedWorld::has_finalized() const {
  using tape::Loss;
  return !job.live && !job.damaged && !ranks.empty() && missing.empty() &&
         std::ranges::all_of(ranks, [](const job::Rank& rank) {
           return rank.use.is_tracked && rank.phase == tape::Phase::finalized && !rank.may_be_misplaced &&
                  std::ranges::none_of(std::array{Loss::threads, Loss::channels, Loss::calls,
                                                  Loss::bound_past, Loss::looked_up, Loss::fault_tolerance},
                                       [&](Loss loss) { return rank.has_lost(loss); });
         });
}

const RecentCalls& JoinedWorld::recent_calls() const {
  if (!recent_calls_) recent_calls_.emplace(*this);
  return *recent_calls_;
}

size_t JoinedWorld::detail_allowance() const {
  constexpr size_t kSmallJob = 1024;
  constexpr size_t kSample = 64;
  return ranks.size() <= kSmallJob ? kSmallJob : kSample;
}

const std::vector<SetupDifference>& JoinedWorld::setup_differences() const {
  if (!setup_differences_) setup_differences_ = compare_setups(job, world_);
  return *setup_differences_;
}

uint64_t JoinedWorld::line_key(const job::Rank& rank, job::Site site, int32_t tid) const {
  const auto look_up = [&]() -> uint64_t {
    std::optional<job::Place> place = job::place_of_site(job, rank, site);
    if ((!place || !place->is_own_line()) && tid != 0) place = job::place_of_thread(job, rank, tid);
    if (!place) return 0;
    return mix(hash_text(place->line != 0 ? place->file : place->function),
               static_cast<uint64_t>(place->line));
  };
  if (rank.fingerprints.place == 0) return look_up();
  // Ranks that look alike run the same code, and wherever that is mapped, its offsets within a page are
  // equal. So are the numbers of their call paths, as a rule.
  const auto [known, is_new] = line_keys_.try_emplace(
      {rank.fingerprints.place, tape::site_below(tape::caller_of(site), site % tape::kPage)});
  return is_new ? known->second = look_up() : known->second;
}

}  // namespace ranktape::diagnose
