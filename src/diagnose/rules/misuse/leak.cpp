// leak: requests that were never completed, and objects that pile up from one line.
#include "diagnose/rules/misuses.h"

namespace ranktape::diagnose {
namespace {

using job::LiveObjects;
using tape::ObjectKind;

// A program may well keep a datatype, a group or a persistent request for each of its 26 neighbours, or for
// each rank, until its end.
bool is_pile(const AnalyzedWorld& world, const LiveObjects& objects) {
  constexpr uint64_t kFew = 16;
  const bool may_be_for_peers = objects.kind == ObjectKind::datatype || objects.kind == ObjectKind::group ||
                                objects.kind == ObjectKind::persistent_request;
  return objects.count >=
         (may_be_for_peers ? std::max<uint64_t>(2 * kFew, static_cast<uint64_t>(world.size) + 1) : kFew);
}

using ObjectsBySite = std::map<job::Site, LiveObjects>;

void count_object(ObjectsBySite& all, job::Site site, tape::Call maker, ObjectKind kind) {
  all.try_emplace(site, LiveObjects{site, tape::info(maker).name, kind}).first->second.count++;
}

void find_unfreed(const AnalyzedWorld& world, const job::Rank& rank, std::vector<Mistake>& mistakes) {
  ObjectsBySite all;
  for (const job::Comm& comm : rank.comms)
    if (comm.freed == 0 && tape::makes_comm(comm.call))
      count_object(all, comm.site, comm.call,
                   comm.kind == tape::CommKind::window ? ObjectKind::window
                   : comm.kind == tape::CommKind::file ? ObjectKind::file
                                                       : ObjectKind::communicator);
  for (const LiveObjects& objects : rank.use.objects)
    if (objects.kind != ObjectKind::request) all.try_emplace(objects.site, objects);
  for (const auto& [site, objects] : all)
    if (world.is_strict() || is_pile(world, objects))
      mistakes.push_back(misuse_at(
          rank, site,
          Leak{&rank, objects, objects.kind == ObjectKind::communicator && rank.unrecorded_comms != 0},
          {rank.rank}, objects.count));
}

// Of sends that completed at once, the table has the latest at most. The others were made at the sites whose
// variables no call has released, unless the program has copied handles.
void find_uncompleted(const AnalyzedWorld& world, const job::Rank& rank, std::vector<Mistake>& mistakes) {
  const uint64_t open = rank.use.open_requests.value_or(0);
  if (open == 0) return;
  ObjectsBySite all;
  uint64_t explained = 0;
  for (const job::Operation& request : rank.operations) {
    explained++;
    // A receive that has no message is a finding of its own.
    if (request.action != tape::Action::receive || request.is_cancelled ||
        world.matching.of_receive(rank, request).found)
      count_object(all, request.site, request.call, ObjectKind::request);
  }
  const uint64_t rest = open - std::min(open, explained);
  std::vector<LiveObjects> suspects;
  uint64_t suspected = 0;
  for (LiveObjects one : rank.use.objects) {
    if (const auto listed = all.find(one.site); listed != all.end())
      one.count -= std::min(one.count, listed->second.count);
    if (one.kind != ObjectKind::request || one.count == 0 || rest == 0) continue;
    suspects.push_back(one);
    suspected += one.count;
  }
  const bool is_sure = suspected == rest || suspects.size() == 1;
  if (suspected != rest && !suspects.empty()) {
    suspects = {*std::ranges::min_element(suspects, {}, [&](const LiveObjects& one) {
      return std::pair(!all.contains(one.site), std::max(one.count, rest) - std::min(one.count, rest));
    })};
    suspects[0].count = std::min(suspects[0].count, rest);
  }
  for (const LiveObjects& one : suspects)
    if (const auto [entry, is_new] = all.try_emplace(one.site, one); !is_new)
      entry->second.count += one.count;
  for (const auto& [site, requests] : all) {
    const bool is_guess = !is_sure && !suspects.empty() && suspects[0].site == site;
    mistakes.push_back(misuse_at(rank, site, Leak{&rank, requests, rank.unrecorded_requests != 0},
                                 {rank.rank}, requests.count));
    mistakes.back().explanation.is_proven = !is_guess;
  }
}

}  // namespace

void Leak::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  if (!world.has_finalized()) return;
  for (const job::Rank& rank : world.ranks) {
    find_uncompleted(world, rank, mistakes);
    find_unfreed(world, rank, mistakes);
  }
}

}  // namespace ranktape::diagnose
