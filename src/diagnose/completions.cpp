// What lies behind a bad completion. Its status says little: a stale key and an overrun have the same.
#include <fmt/format.h>

#include "diagnose/below.h"
#include "diagnose/verbs.h"
#include "job/addresses.h"
#include "job/ends.h"
#include "job/words.h"
#include "tape/terms/events.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;
using job::Kind;
using tape::Mkey;
using tape::Opcode;
using tape::Post;
using tape::Status;

uint8_t right_for(Opcode opcode) {
  return opcode == Opcode::write    ? tape::kRemoteWrite
         : opcode == Opcode::read   ? tape::kRemoteRead
         : opcode == Opcode::atomic ? tape::kRemoteAtomic
                                    : 0;
}

class Inquest {
 public:
  Inquest(const Scene& scene, const job::Rank& rank, const tape::BadCompletion& completion)
      : scene_(scene),
        rank_(rank),
        completion_(completion),
        time_(rank.time_of(completion.time)),
        pair_(pair_of(scene, rank, job::endpoint_at(rank, completion.endpoint, completion.time),
                      completion.peer_uuid)) {}

  Finding run() {
    std::optional<Finding> finding;
    const Status status = completion_.status;
    if (pair_.peer != nullptr && status >= Status::invalid_request && status <= Status::remote_operation)
      for (const Post& post : completion_.posts)
        if (!finding && right_for(post.opcode) != 0 && post.bytes != 0) finding = refused_access(post);
    if (!finding && status == Status::receiver_not_ready) finding = no_receive();
    if (!finding && status == Status::retries_exceeded) finding = no_answer();
    if (!finding) finding = unexplained();
    finding->evidence.insert(
        finding->evidence.begin(),
        fmt::format(
            "at {}, rank {} got {}{}{}, on {}", moment(rank_, completion_.time), rank_.rank, name(status),
            completion_.layer == tape::Layer::verbs
                ? fmt::format(" (wr_id {}, vendor_err {:#x})", completion_.request, completion_.vendor_error)
                : "",
            at_text(place(rank_, completion_.site)), pair_text(pair_)));
    for (const job::Rank* rank : {&rank_, pair_.peer != &rank_ ? pair_.peer : nullptr})
      for (const tape::Incident& incident :
           rank != nullptr ? std::span(rank->tape.incidents) : std::span<const tape::Incident>())
        if (incident.kind == tape::IncidentKind::log && incident.layer == tape::Layer::verbs &&
            finding->evidence.size() < kMostLines)
          finding->evidence.push_back(fmt::format("at {}, rank {}'s adapter reported: {}",
                                                  moment(*rank, incident.time), rank->rank,
                                                  rank->text_at(incident.text)));
    add_place(*finding, place(rank_, completion_.site));
    finding->victims = {rank_.rank};
    return *finding;
  }

 private:
  std::optional<job::Place> place(const job::Rank& rank, uint64_t site) const {
    return job::place_of_site(scene_.job, rank, site);
  }
  std::string moment(const job::Rank& rank, uint64_t ticks) const {
    return job::moment_text(scene_.job, rank.time_of(ticks));
  }

  // "Rank 0's write of 8193 bytes (app.c:12)"
  std::string deed_text(const Post& post) const {
    if (post.time == 0) return fmt::format("A request of rank {}", rank_.rank);
    constexpr std::array kNouns = {"request", "send", "write", "read", "atomic"};
    const auto index = static_cast<size_t>(post.opcode);
    return fmt::format("Rank {}'s {} of {}{}", rank_.rank, kNouns[index < kNouns.size() ? index : 0],
                       size_text(post.bytes), at_text(place(rank_, post.site)));
  }

  Finding blaming(Kind kind, const job::Rank& culprit, uint64_t site, const Post& post, std::string_view what,
                  std::string advice) const {
    Finding finding{.kind = kind,
                    .proven = true,
                    .summary = fmt::format("{} {}.", deed_text(post), what),
                    .culprits = {culprit.rank},
                    .advice = std::move(advice)};
    add_place(finding, place(culprit, site));
    add_place(finding, place(rank_, post.site));
    return finding;
  }

  const Mkey* region_with(uint32_t key) const {
    const Mkey* found = nullptr;
    for (const Mkey& region : pair_.peer->tape.mkeys)
      if (region.life.layer == completion_.layer && region.key == key &&
          (found == nullptr ||
           (region.life.created > found->life.created && pair_.peer->time_of(region.life.created) < time_)))
        found = &region;
    return found;
  }

  std::optional<Finding> unknown_key(const Post& post) const {
    // A table with fewer entries has not begun to reuse them, however small the tape.
    constexpr size_t kSurelyAll = 128;
    if (completion_.status != Status::remote_access || pair_.peer->tape.mkeys.size() >= kSurelyAll)
      return std::nullopt;
    Finding finding =
        blaming(Kind::unregistered_address, rank_, post.site, post,
                fmt::format("used rkey {:#x}, which no recorded region of rank {} has had", post.key,
                            pair_.peer->rank),
                "Check how the key is exchanged: it has to be the peer's rkey, in this host's byte order.");
    finding.proven = false;  // it may be a memory window's
    return finding;
  }

  std::optional<Finding> refused_access(const Post& post) const {
    const job::Rank& owner = *pair_.peer;
    const Mkey* region = region_with(post.key);
    if (region == nullptr) return unknown_key(post);
    const uint64_t ended = region->life.ended != 0 ? owner.time_of(region->life.ended) : UINT64_MAX;
    const uint64_t posted = rank_.time_of(post.time);
    std::optional<Finding> finding = ended > posted ? misuse(post, *region) : std::nullopt;
    if (!finding && ended < time_ + (owner.host.name != rank_.host.name ? job::kClockDoubt : 0))
      finding =
          blaming(Kind::stale_mkey, owner, region->end_site, post,
                  fmt::format("used rkey {:#x}, which rank {} {} deregistered{} {}", post.key, owner.rank,
                              ended <= posted ? "had" : "then", at_text(place(owner, region->end_site)),
                              ended <= posted ? duration_text(posted - ended) + " before"
                                              : "while the request was under way"),
                  fmt::format("Let rank {} deregister the region only when its peers have had their last "
                              "completion, and told it so.",
                              owner.rank));
    if (!finding) return finding;
    finding->evidence.push_back(fmt::format(
        "rank {} registered {} with rkey {:#x} and {} at {}{}{}", owner.rank,
        range_text(region->address, region->bytes), region->key, tape::rights_text(region->rights),
        moment(owner, region->life.created), at_text(place(owner, region->life.site)),
        finding->kind == Kind::stale_mkey ? ", and deregistered it at " + moment(owner, region->life.ended)
                                          : ""));
    add_place(*finding, place(owner, region->life.site));
    return finding;
  }

  std::optional<Finding> misuse(const Post& post, const Mkey& region) const {
    const job::Rank& owner = *pair_.peer;
    const uint64_t offset = post.address - region.address;
    if (offset > region.bytes || post.bytes > region.bytes - offset)
      return blaming(Kind::out_of_bounds, rank_, post.site, post,
                     fmt::format("at {:#x} {} of rank {}'s region", post.address,
                                 post.address < region.address
                                     ? fmt::format("begins {} before the start", size_text(-offset))
                                     : fmt::format("runs {} past the end",
                                                   size_text(offset + post.bytes - region.bytes)),
                                 owner.rank),
                     "Check the address and the length against what the target registered and sent.");
    const uint8_t right = right_for(post.opcode);
    const std::string flag = tape::rights_text(right);
    if ((region.rights & right) == 0)
      return blaming(
          Kind::completion_error, owner, region.life.site, post,
          fmt::format("was refused, because rank {} registered the region{} without the access right {}",
                      owner.rank, at_text(place(owner, region.life.site)), flag),
          fmt::format("Register the region with IBV_ACCESS_{}.", flag));
    if (pair_.theirs == nullptr || completion_.layer != tape::Layer::verbs) return std::nullopt;
    if ((pair_.theirs->rights & right) == 0)
      return blaming(Kind::completion_error, owner, pair_.theirs->life.site, post,
                     fmt::format("was refused, because rank {}'s queue pair lacks the access right {}",
                                 owner.rank, flag),
                     fmt::format("Add IBV_ACCESS_{} to qp_access_flags, in the step to INIT.", flag));
    if (pair_.theirs->worker == region.domain) return std::nullopt;
    return blaming(
        Kind::completion_error, owner, region.life.site, post,
        fmt::format(
            "was refused, because rank {}'s region is in another protection domain than its queue pair",
            owner.rank),
        "Make both in one protection domain.");
  }

  Finding no_receive() const {
    const Post& post = completion_.posts[0];
    Finding finding =
        blaming(Kind::completion_error, pair_.peer != nullptr ? *pair_.peer : rank_, 0, post,
                fmt::format("failed, because {} had no receive posted",
                            pair_.peer != nullptr ? fmt::format("rank {}", pair_.peer->rank) : "its peer"),
                "Post receives before the sends can arrive, or raise rnr_retry and min_rnr_timer.");
    finding.proven = pair_.peer != nullptr;
    if (pair_.theirs == nullptr || pair_.endpoint == nullptr) return finding;
    add_place(finding, place(*pair_.peer, pair_.theirs->life.site));
    finding.evidence.push_back((pair_.theirs->flags & tape::Endpoint::kSharedReceives) != 0
                                   ? "the peer takes its receives from a shared queue, which had run dry"
                                   : fmt::format("in all, {} posted, against {}",
                                                 counted(pair_.endpoint->sends, "send"),
                                                 counted(pair_.theirs->receives, "receive")));
    return finding;
  }

  std::optional<Finding> no_answer() const {
    if (pair_.peer == nullptr) return std::nullopt;
    const job::Rank& peer = *pair_.peer;
    const Post& post = completion_.posts[0];
    const std::string_view noun = completion_.layer == tape::Layer::verbs ? "queue pair" : "endpoint";
    const std::string keep =
        fmt::format("Let rank {} keep its {} until its peers have had their last completion, and told it so.",
                    peer.rank, noun);
    if (const tape::Endpoint* theirs = pair_.theirs;
        theirs != nullptr && theirs->life.ended != 0 && peer.time_of(theirs->life.ended) < time_)
      return blaming(
          Kind::completion_error, peer, theirs->end_site, post,
          fmt::format("got no answer, because its peer is gone: rank {} destroyed its {}{} at {}", peer.rank,
                      noun, at_text(place(peer, theirs->end_site)), moment(peer, theirs->life.ended)),
          keep);
    if (const job::End end = job::end_of(peer); end.kind != job::EndKind::none && end.time < time_)
      return blaming(Kind::completion_error, peer, 0, post,
                     fmt::format("got no answer, because its peer is gone: rank {} ended at {}", peer.rank,
                                 job::moment_text(scene_.job, end.time)),
                     keep);
    if (pair_.theirs == nullptr || pair_.theirs->state == tape::QueueState::receiving ||
        pair_.theirs->state == tape::QueueState::sending)
      return std::nullopt;
    // A state is only the last one, and a teardown may have changed it since.
    Finding finding = blaming(
        Kind::completion_error, peer, pair_.theirs->life.site, post,
        fmt::format("got no answer, and rank {}'s {} is in state {}", peer.rank, noun,
                    name(pair_.theirs->state)),
        "Bring both queue pairs to RTR before either sends, and keep them there until both are done.");
    finding.proven = pair_.theirs->uuid == 0;
    return finding;
  }

  Finding unexplained() const {
    const Status status = completion_.status;
    const Post& post = completion_.posts[0];
    const bool is_receive = post.time == 0;
    Finding finding = blaming(
        Kind::completion_error, rank_, post.site, post, fmt::format("completed with {}", name(status)),
        status == Status::retries_exceeded
            ? "The peer was there, so look at the path: the port's state, the GID index, the MTU and the "
              "packet sequence numbers. `ranktape check` tests the links."
        : status == Status::local_protection ? "The local buffer is not in the region of its lkey, or that "
                                               "region is gone or lacks IBV_ACCESS_LOCAL_WRITE."
        : status == Status::local_length || status == Status::invalid_request
            ? "Check that each receive is as long as the message that it takes, and that the peer allows "
              "this operation."
            : "Look at the peer's asynchronous events and at the kernel's log, on both hosts.");
    finding.proven = status == Status::local_protection || (status == Status::local_length && is_receive);
    return finding;
  }

  const Scene& scene_;
  const job::Rank& rank_;
  const tape::BadCompletion& completion_;
  uint64_t time_;
  Pair pair_;
};

// A program may free memory and try again.
bool stuck_at_limit(const job::Rank& rank, const tape::Incident& incident) {
  return incident.kind == tape::IncidentKind::exhausted && tape::is_transport(incident.call) &&
         tape::layer_of(incident.call) != tape::Layer::ucp &&
         incident.values[2] == static_cast<uint64_t>(tape::Limit::locked_memory) &&
         std::none_of(rank.tape.mkeys.begin(), rank.tape.mkeys.end(),
                      [&](const Mkey& region) { return region.life.created > incident.latest; });
}

}  // namespace

std::optional<Breakdown> first_breakdown(const Scene& scene) {
  const job::Rank* first = nullptr;
  const tape::BadCompletion* earliest = nullptr;
  std::vector<int32_t> others;
  for (const job::Rank& rank : scene.world.ranks) {
    for (const tape::BadCompletion& completion : rank.tape.completions) {
      others.push_back(rank.rank);

      if (first == nullptr || rank.time_of(completion.time) < first->time_of(earliest->time))
        std::tie(first, earliest) = std::pair(&rank, &completion);
    }
  }
  if (first != nullptr) {
    Finding finding = Inquest(scene, *first, *earliest).run();
    finding.victims = *make_set(std::move(others));
    return Breakdown{std::move(finding), first->time_of(earliest->time), earliest->is_own != 0};
  }
  for (const job::Rank& rank : scene.world.ranks) {
    for (const tape::Incident& incident : rank.tape.incidents) {
      if (!stuck_at_limit(rank, incident)) continue;
      Finding finding = limit_met(scene, rank, incident);
      finding.proven = true;
      return Breakdown{std::move(finding), rank.time_of(incident.time), true};
    }
  }
  return std::nullopt;
}

}  // namespace ranktape::diagnose
