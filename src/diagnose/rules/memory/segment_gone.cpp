// segment-gone: a rank reached for shared memory that its owner, or it itself, had taken away.
#include <csignal>

#include "diagnose/symptom.h"
#include "job/model/addresses.h"

namespace ranktape::diagnose {
namespace {

Explanation gone(SegmentGone facts) {
  const auto cause = std::ranges::find_if(facts.actions, &OwnerAction::ends_segment);
  const bool is_recorded = cause != facts.actions.end();
  const job::Rank& culprit = *facts.culprit;
  // A library that takes its memory away in its own teardown has not waited for the peers.
  const bool is_teardown =
      is_recorded && culprit.phase >= tape::Phase::finalizing && cause->what != OwnerAction::What::truncated;
  const job::Blame blame = !is_recorded  ? job::Blame::unknown
                           : is_teardown ? job::Blame::library
                                         : job::Blame::program;
  return Explanation{.facts = std::move(facts), .culprits = {culprit.rank}, .blame = blame}.rests_on_record(
      is_recorded);
}

std::optional<Explanation> failed_attach(const Symptom& symptom) {
  for (const job::Incident* incident : symptom.incidents<job::UcxFailure>()) {
    const job::UcxFailure& failure = *incident->as<job::UcxFailure>();
    const job::Rank* owner = symptom.world.peer(failure.peer);
    // Newer releases try to open the segment first, and then find the peer out of reach.
    if (owner == nullptr || !owner->shares_host_with(symptom.rank) ||
        (failure.status != job::UcxStatus::shmem_segment && failure.status != job::UcxStatus::unreachable))
      continue;
    Explanation found = gone({SegmentGone::FailedAttach{&symptom.rank, incident}, symptom.time, owner,
                              owner_actions(symptom.world, *owner, 0, failure.peer, symptom.time)});
    if (found.is_proven) return found;
  }
  return std::nullopt;
}

std::optional<Explanation> own_file_cut(const Symptom& symptom) {
  const stacks::Mapping* mapping = job::locate(symptom.world.job, symptom.rank, symptom.address).mapping;
  const job::Rank* culprit =
      mapping != nullptr ? who_truncated(symptom.world, symptom.rank, mapping->identity) : nullptr;
  if (culprit == nullptr) return std::nullopt;
  return gone({SegmentGone::OwnFile{&symptom.rank, mapping}, symptom.time, culprit,
               owner_actions(symptom.world, *culprit, mapping->identity, 0, symptom.time)});
}

// Something else may have been at that address since, and gone again.
Explanation own_detach(const Symptom& symptom, const SegmentFault& fault) {
  const job::Life& life = fault.segment->life;
  Explanation found =
      gone({fault, symptom.time, &symptom.rank, {{OwnerAction::What::detached, life.ended, life.end_site}}});
  found.blame = symptom.is_in_library() ? job::Blame::unknown : job::Blame::program;
  return found.rests_on_record(false);
}

}  // namespace

std::optional<Explanation> SegmentGone::behind(const Symptom& symptom) {
  const AnalyzedWorld& world = symptom.world;
  const bool lacks_page = symptom.is_fault && symptom.end.signal == SIGBUS;
  const std::optional<SegmentFault> fault =
      symptom.is_fault ? segment_fault(world, symptom.rank, symptom.address) : std::nullopt;
  if (!fault) return lacks_page ? own_file_cut(symptom) : failed_attach(symptom);
  const job::Segment& segment = *fault->segment;
  if (segment.life.ended != 0)
    return segment.went_with_key ? std::nullopt : std::optional(own_detach(symptom, *fault));
  if (!lacks_page) return std::nullopt;
  const job::Rank* cutter = who_truncated(world, symptom.rank, segment.identity);
  const job::Rank* responsible = cutter != nullptr ? cutter : fault->owner;
  if (responsible == nullptr || responsible->world != world.index) return std::nullopt;
  const job::PeerId worker = fault->endpoint != nullptr ? fault->endpoint->peer : 0;
  return gone({*fault, symptom.time, responsible,
               owner_actions(world, *responsible, segment.identity, worker, symptom.time)});
}

}  // namespace ranktape::diagnose
