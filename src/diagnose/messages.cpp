// A receive or probe that no send matches, and the messages that nearly do.
#include <algorithm>

#include "diagnose/findings.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;

struct NearMiss {
  enum class Differs : uint8_t { tag, comm, source, destination };

  Differs differs;
  int32_t receiver;
  Envelope envelope;
  const Flow* flow;
};

// Messages that nobody receives and that differ from the awaited one in a single part, the closest first.
std::vector<NearMiss> near_misses(const Scene& scene, const Reason& reason, bool look_at_others) {
  using Differs = NearMiss::Differs;
  const tape::Operation& receive = reason.operation();
  const int32_t receiver = reason.rank().rank;
  std::vector<NearMiss> misses;
  if (receive.tag < 0 && receive.tag != tape::kAnyTag) return misses;
  for (const auto& [envelope, flow] : scene.matching.inbox(receiver)) {
    if (flow.unclaimed() == 0 || flow.at_sender == nullptr || envelope.tag < 0) continue;
    const bool other_tag = receive.tag != tape::kAnyTag && receive.tag != envelope.tag;
    const bool other_comm = receive.comm != envelope.comm;
    const bool other_source = receive.peer != tape::kAnyPeer && receive.peer != envelope.source;
    if (int{other_tag} + int{other_comm} + int{other_source} == 1)
      misses.push_back({other_tag    ? Differs::tag
                        : other_comm ? Differs::comm
                                     : Differs::source,
                        receiver, envelope, &flow});
  }
  for (const job::Rank& other :
       look_at_others ? std::span(scene.world.ranks) : std::span<const job::Rank>()) {
    for (const auto& [envelope, flow] : scene.matching.inbox(other.rank))
      if (other.rank != receiver && envelope.comm == receive.comm && envelope.tag == receive.tag &&
          flow.unclaimed() != 0 && (receive.peer == tape::kAnyPeer || receive.peer == envelope.source))
        misses.push_back({Differs::destination, other.rank, envelope, &flow});
  }
  std::stable_sort(misses.begin(), misses.end(),
                   [](const NearMiss& a, const NearMiss& b) { return a.differs < b.differs; });
  return misses;
}

std::string advice_for(const NearMiss& miss) {
  constexpr std::array kParts = {"tag", "communicator", "source", "destination"};
  return fmt::format("Compare the {} in this receive and in that send: one of them is probably wrong.",
                     kParts[static_cast<size_t>(miss.differs)]);
}

void add_near_miss(Finding& finding, const Scene& scene, const NearMiss& miss) {
  constexpr std::array kParts = {"with another tag", "on another communicator", "from another source",
                                 "to another rank"};
  const job::Rank& sender = *scene.world.find(miss.envelope.source);
  const std::optional<job::Place> place =
      job::place_of_site(scene.job, sender, miss.flow->at_sender->send_site);
  finding.evidence.push_back(
      fmt::format("near miss, {}: rank {} has sent{} {} to rank {} with tag {} on {}, which nothing receives",
                  kParts[static_cast<size_t>(miss.differs)], sender.rank, at_text(place),
                  counted(miss.flow->unclaimed(), "message"), miss.receiver, miss.envelope.tag,
                  job::comm_text(scene.job, sender, miss.envelope.comm)));
  if (miss.differs <= NearMiss::Differs::comm) add_place(finding, place);
}

void add_history(Finding& finding, const Scene& scene, const Reason& reason) {
  const tape::Operation& receive = reason.operation();
  const job::Rank* source = scene.world.find(receive.peer);
  if (source == nullptr || receive.tag < 0 ||
      scene.matching.flow(reason.rank().rank, {receive.comm, receive.peer, tape::kOtherTags}).ambiguous)
    return;
  const Flow flow = scene.matching.flow(reason.rank().rank, {receive.comm, receive.peer, receive.tag});
  if (flow.at_sender == nullptr)
    return finding.evidence.push_back(fmt::format("rank {} has never sent such a message", source->rank));
  const std::optional<job::Place> sent = job::place_of_site(scene.job, *source, flow.at_sender->send_site);
  finding.evidence.push_back(
      fmt::format("rank {} has sent {}, the last at {}{}, and earlier receives took {}", source->rank,
                  counted(flow.sent, "such message"),
                  job::moment_text(scene.job, source->time_of(flow.at_sender->send_time)), at_text(sent),
                  flow.sent == 1 ? "it" : "them all"));
  if (flow.wildcard_site != 0) {
    const std::optional<job::Place> wildcard =
        job::place_of_site(scene.job, reason.rank(), flow.wildcard_site);
    finding.evidence.push_back(
        fmt::format("near miss: a wildcard receive{} took such a message", at_text(wildcard)));
    finding.advice =
        "A wildcard receive may have taken the message that was meant for this one. Give it a source or a "
        "tag of its own.";
    add_place(finding, wildcard);
  }
  add_place(finding, sent);
}

// The possible sources of a wildcard receive, by how many such messages they have sent.
using Counts = std::map<uint64_t, std::vector<int32_t>>;

Counts count_sources(const Scene& scene, const Reason& reason) {
  const tape::Operation& receive = reason.operation();
  std::map<int32_t, uint64_t> sent;
  for (const int32_t source : *reason.need->blamed)
    if (source != reason.rank().rank) sent[source] = 0;
  for (const auto& [envelope, flow] : scene.matching.inbox(reason.rank().rank))
    if (envelope.comm == receive.comm && sent.contains(envelope.source) &&
        (receive.tag == tape::kAnyTag || receive.tag == envelope.tag))
      sent[envelope.source] += flow.sent;
  Counts by_count;
  for (const auto& [source, count] : sent) by_count[count].push_back(source);
  return by_count;
}

// Any rank that runs ahead leaves a near miss for a wildcard. It was meant for a later receive if it is too
// large for this one, or if its sender has given its share where others have not.
bool is_for_later(const NearMiss& miss, const tape::Operation& receive, const Counts& by_count) {
  const tape::Channel* sent = miss.flow->at_sender;
  if (receive.action == tape::Action::receive && sent != nullptr && sent->send_bytes > receive.bytes)
    return true;
  if (by_count.size() != 2) return false;
  const auto& [most, leaders] = *by_count.rbegin();
  return most == by_count.begin()->first + 1 && std::ranges::binary_search(leaders, miss.envelope.source);
}

// Where all possible sources but one have sent equally many, that one is behind.
std::optional<int32_t> laggard(Finding& finding, const Counts& by_count) {
  std::vector<std::string> parts;
  for (const auto& [count, sources] : by_count)
    if (parts.size() < kMostLines) parts.push_back(fmt::format("{} from {}", count, ranks_text(sources)));
  if (!parts.empty())
    finding.evidence.push_back(fmt::format("such messages so far: {}", fmt::join(parts, "; ")));
  const bool stands_out = !by_count.empty() && by_count.size() <= 2 && by_count.begin()->second.size() == 1;
  return stands_out ? std::optional(by_count.begin()->second[0]) : std::nullopt;
}

}  // namespace

bool has_near_miss(const Scene& scene, const Reason& receive) {
  const std::vector<NearMiss> misses = near_misses(scene, receive, false);
  return !misses.empty() && misses[0].differs <= NearMiss::Differs::comm;
}

bool has_stray_message(const Scene& scene, const Reason& receive) {
  return std::ranges::any_of(near_misses(scene, receive, false), [&](const NearMiss& miss) {
    const auto is_later = [&](const tape::Channel& other) {
      return other.send_time > miss.flow->at_sender->send_time;
    };
    return miss.differs <= NearMiss::Differs::comm && miss.flow->received == 0 &&
           std::ranges::none_of(scene.world.find(miss.envelope.source)->tape.channels, is_later);
  });
}

Finding unmatched_message(const Scene& scene, const Reason& receive) {
  const tape::Operation& operation = receive.operation();
  const int32_t receiver = receive.rank().rank;
  Finding finding{.kind = job::Kind::unmatched_message, .evidence = {reason_text(scene, receive)}};
  add_places(finding, scene, receive);
  const Counts by_count = operation.peer < 0 ? count_sources(scene, receive) : Counts();
  std::vector<NearMiss> misses = near_misses(scene, receive, true);
  if (operation.peer < 0)
    std::erase_if(misses, [&](const NearMiss& miss) { return is_for_later(miss, operation, by_count); });
  for (const NearMiss& miss : std::span(misses).first(std::min(misses.size(), kMostLines / 2)))
    add_near_miss(finding, scene, miss);
  std::optional<int32_t> source = operation.peer >= 0 ? operation.peer : laggard(finding, by_count);
  if (operation.peer < 0 && !misses.empty()) source = misses[0].envelope.source;
  if (source) add_place_of_rank(finding, scene, *source);
  finding.advice =
      source
          ? fmt::format("Find why rank {} did not send this, or why rank {} expects it.", *source, receiver)
          : fmt::format("Rank {} expects more messages than the others send. Compare the two counts.",
                        receiver);
  add_history(finding, scene, receive);
  if (!misses.empty()) finding.advice = advice_for(misses[0]);

  const std::string tag = operation.tag >= 0 ? fmt::format(" with tag {}", operation.tag) : "";
  finding.summary =
      fmt::format("Rank {} {} for a message{} from ", receiver, waited_text(scene, *receive.wait), tag);
  if (operation.peer >= 0) {
    finding.summary += fmt::format("rank {}, which {}.", *source, doing_text(scene, *source));
  } else {
    finding.summary += "any rank, and none has sent one.";
    if (source)
      finding.summary +=
          fmt::format(" Rank {} is the likeliest source, and {}.", *source, doing_text(scene, *source));
  }
  if (!misses.empty() && misses[0].differs == NearMiss::Differs::tag)
    finding.summary += fmt::format(" It has sent one with tag {}.", misses[0].envelope.tag);
  if (!misses.empty() && misses[0].differs == NearMiss::Differs::comm)
    finding.summary += " It has sent one on another communicator.";
  finding.culprits = *make_set({receiver, source.value_or(receiver)});
  add_thread_evidence(finding, scene, receive.rank());
  if (const job::Rank* sender = source && *source != receiver ? scene.world.find(*source) : nullptr)
    add_thread_evidence(finding, scene, *sender);
  return finding;
}

}  // namespace ranktape::diagnose
