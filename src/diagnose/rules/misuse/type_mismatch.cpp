// type-mismatch: a message is received as other types than it was sent as.
//
// The recent history shows which receive took which message. For the rest of the run, each end of a channel
// has a list of its datatypes. One that matches nothing on the other end's list is a mismatch too.
#include "diagnose/rules/misuses.h"
#include "diagnose/symptom.h"

namespace ranktape::diagnose {
namespace {

using job::TypedChannel;

TypeMismatch::Side side_of(const job::Rank& rank, const TypedChannel& typed) {
  return {{&rank, typed.site, typed.call}, typed.datatype, typed.is_send ? typed.first_bytes : tape::kNoSize};
}

std::optional<TypeMismatch> compare_sides(const TypeMismatch::Side& sending,
                                          const TypeMismatch::Side& receiving, const Envelope& envelope,
                                          uint64_t bytes) {
  const std::optional<TypeClash> clash = clash_of(sending.rank->use.signature(sending.datatype),
                                                  receiving.rank->use.signature(receiving.datatype), bytes);
  return clash ? std::optional(TypeMismatch{sending, receiving, envelope.comm, envelope.tag, clash})
               : std::nullopt;
}

// A mismatch of `own` with a listed datatype of the channel's other end, if it matches none of those.
std::optional<TypeMismatch> mismatch_with_all(const TypeMismatch::Side& own, bool is_send,
                                              const job::Rank& other, job::CommId comm, int32_t tag) {
  std::optional<TypeMismatch> found;
  if (!other.use.has_all_typed_channels) return found;
  for (const TypedChannel& theirs : other.use.typed_channels) {
    const bool is_listed = theirs.comm == comm && theirs.peer == own.rank->rank && theirs.tag == tag;
    if (theirs.is_send == is_send || !(is_listed || theirs.peer == tape::kAnyPeer)) continue;
    // Of a message that a receive took, it is known only that it was empty or not.
    const Envelope envelope{comm, 0, tag};
    const std::optional<TypeMismatch> one =
        is_send
            ? compare_sides(own, side_of(other, theirs), envelope, own.bytes)
            : compare_sides(side_of(other, theirs), own, envelope, std::min<uint64_t>(theirs.first_bytes, 1));
    if (!one) return std::nullopt;
    if (is_listed && !found) found = one;
  }
  return found;
}

Mistake mistake_of_message(const TypeMismatch& facts, uint64_t times) {
  const auto& [sending, receiving] = std::tie(facts.sending, facts.receiving);
  return misuse_at(*receiving.rank, receiving.site, facts, {sending.rank->rank, receiving.rank->rank}, times,
                   sending.rank == receiving.rank ? Doubt::none : Doubt::crossed);
}

using MessagePlace = std::tuple<int32_t, job::Site, int32_t>;  // the receiver, its site, and the sender
using MismatchesByPlace = std::map<MessagePlace, Mistake>;

Mistake& entry_for(MismatchesByPlace& all, const TypeMismatch& facts) {
  const MessagePlace place{facts.receiving.rank->rank, facts.receiving.site, facts.sending.rank->rank};
  const auto known = all.find(place);
  return (known != all.end() ? known : all.emplace(place, mistake_of_message(facts, 0)).first)->second;
}

void compare_recent_messages(const AnalyzedWorld& world, MismatchesByPlace& all) {
  const RecentCalls& calls = world.recent_calls();
  for (int32_t rank = 0; rank < calls.size(); rank++) {
    for (const Step& receive : calls.steps_of(rank)) {
      if (receive.kind != Step::Kind::receive || !receive.partner.exists()) continue;
      const Step& send = calls[receive.partner];
      if (const auto facts =
              compare_sides({{world.find(receive.peer), send.site, send.call}, send.datatype, send.bytes},
                            {{world.find(rank), receive.site, receive.call}, receive.datatype},
                            {receive.comm, receive.peer, receive.tag}, send.bytes))
        entry_for(all, *facts).explanation.times++;
    }
  }
}

void compare_lists(const AnalyzedWorld& world, const job::Rank& rank, MismatchesByPlace& all) {
  for (const TypedChannel& typed : rank.use.typed_channels) {
    const job::Rank* other = world.find(typed.peer);
    if (other == nullptr || !world.is_sure_everywhere(typed.comm)) continue;
    const Flow& flow = typed.is_send ? world.matching.flow(other->rank, {typed.comm, rank.rank, typed.tag})
                                     : world.matching.flow(rank.rank, {typed.comm, other->rank, typed.tag});
    // The message may be one that no receive has taken.
    if (typed.is_send && flow.received < flow.sent &&
        (typed.first_number > flow.received || !other->operations.empty()))
      continue;
    if (const auto facts =
            mismatch_with_all(side_of(rank, typed), typed.is_send, *other, typed.comm, typed.tag)) {
      const bool is_only_use = std::ranges::count_if(rank.use.typed_channels, [&](const TypedChannel& one) {
                                 return one.is_send == typed.is_send && one.comm == typed.comm &&
                                        one.peer == typed.peer && one.tag == typed.tag;
                               }) == 1;
      uint64_t& times = entry_for(all, *facts).explanation.times;
      times = std::max({times, uint64_t{1}, is_only_use && typed.is_send ? flow.received : 0});
    }
  }
}

// A rank that sends a datatype to one peer and receives it from another, and disagrees with both, is
// outnumbered, unless they are in the same position.
void blame_outnumbered(MismatchesByPlace& all) {
  // By rank and datatype: to which it sends, and from which it receives.
  std::map<std::pair<int32_t, tape::DatatypeId>, std::array<std::set<int32_t>, 2>> peers;
  const auto peers_of = [&](const TypeMismatch::Side& side) -> auto& {
    return peers[{side.rank->rank, side.datatype}];
  };
  for (const auto& [place, mistake] : all) {
    const auto& facts = std::get<TypeMismatch>(mistake.explanation.facts);
    peers_of(facts.sending)[0].insert(facts.receiving.rank->rank);
    peers_of(facts.receiving)[1].insert(facts.sending.rank->rank);
  }
  const auto is_outnumbered = [&](const TypeMismatch::Side& side) {
    const auto& [to, from] = peers_of(side);
    return !to.empty() && !from.empty() && (to != from || to.size() > 1);
  };
  for (auto& [place, mistake] : all) {
    Explanation& found = mistake.explanation;
    const auto& facts = std::get<TypeMismatch>(found.facts);
    if (is_outnumbered(facts.sending) == is_outnumbered(facts.receiving)) continue;
    found.victims = found.culprits;
    found.culprits = {(is_outnumbered(facts.sending) ? facts.sending : facts.receiving).rank->rank};
  }
}

void compare_sides_of_call(const SeenMisuse& seen, std::vector<Mistake>& mistakes) {
  const auto side = [&](uint64_t value) {
    return TypeMismatch::Side{{seen.rank, seen.incident->site, seen.incident->call},
                              static_cast<tape::DatatypeId>(value),
                              value >> 16};
  };
  TypeMismatch facts{side(seen.misuse().first), side(seen.misuse().second), seen.misuse().comm};
  const uint64_t sent = facts.sending.bytes;
  facts.clash = clash_of(seen.rank->use.signature(facts.sending.datatype),
                         seen.rank->use.signature(facts.receiving.datatype), sent);
  const bool fits = tape::role(seen.incident->call) == tape::Role::rma ? sent <= facts.receiving.bytes
                                                                       : sent == facts.receiving.bytes;
  if (facts.clash || !fits) mistakes.push_back(mistake_of(seen, facts));
}

}  // namespace

void TypeMismatch::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for_each_seen(world, tape::Misuse::two_datatypes, tape::Misuse::two_datatypes,
                [&](const SeenMisuse& seen) { compare_sides_of_call(seen, mistakes); });
  if (!world.has_finalized()) return;
  MismatchesByPlace all;
  compare_recent_messages(world, all);
  for (const job::Rank& rank : world.ranks) compare_lists(world, rank, all);
  blame_outnumbered(all);
  for (auto& [place, mistake] : all) mistakes.push_back(std::move(mistake));
}

// A message of wider elements than its receive expects is too long for it.
std::optional<Explanation> TypeMismatch::behind(const Symptom& symptom) {
  const auto* error = std::get_if<LibraryError>(&symptom.plain.facts);
  if (error == nullptr || error->large_message == nullptr) return std::nullopt;
  const job::Operation& receive = *error->small_receive;
  const Envelope& envelope = error->large_message->envelope;
  const job::Rank* sender = symptom.world.find(envelope.source);
  const std::optional<TypeMismatch> facts =
      sender == nullptr
          ? std::nullopt
          : mismatch_with_all({{&symptom.rank, receive.site, receive.call}, receive.datatype, receive.bytes},
                              false, *sender, envelope.comm, envelope.tag);
  if (!facts) return std::nullopt;
  Explanation cause = mistake_of_message(*facts, 1).explanation;
  cause.clues = Clue::kRecorded;
  return cause;
}

}  // namespace ranktape::diagnose
