// Shared memory that found no room, or that its owner took away.
#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "diagnose/below.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

using job::at_text;
using tape::IncidentKind;

Finding no_room(const Symptom& symptom, const tape::FileSystem& system, std::string summary) {
  Finding finding{.kind = job::Kind::shm_exhausted,
                  .proven = true,
                  .summary = std::move(summary),
                  .culprits = {symptom.rank.rank}};
  if (system.bytes != 0)
    finding.evidence.push_back(fmt::format("{} ({}) on {} holds {}, and had {} free", system.mount,
                                           system.type, symptom.rank.host.name, size_text(system.bytes),
                                           size_text(system.free_bytes)));
  std::map<uint64_t, uint64_t> segments;
  for (const job::Rank& rank : symptom.scene.world.ranks)
    for (const tape::Segment& segment : rank.whole().tape.segments)
      if (rank.host.name == symptom.rank.host.name && segment.life.ended == 0 &&
          segment.kind == tape::SegmentKind::file)
        segments[segment.identity] = std::max(segments[segment.identity], segment.bytes);
  uint64_t total = 0;
  for (const auto& [identity, bytes] : segments) total += bytes;
  finding.evidence.push_back(fmt::format("the job's {} on that host come to {}",
                                         counted(segments.size(), "segment"), size_text(total)));
  finding.advice =
      "Give it more room (in a container, --shm-size), remove what earlier jobs left there, or ask for less "
      "shared memory.";
  return finding;
}

// What an owner did before `time` that ends its segments, the earliest first.
struct Deed {
  uint64_t time;
  std::string text;
  std::optional<job::Place> place;
  bool is_cause;  // and not only a step on the way
};

std::vector<Deed> deeds_of(const Symptom& symptom, const job::Rank& owner, uint64_t identity,
                           uint64_t worker_uuid) {
  const job::Job& job = symptom.scene.job;
  std::vector<Deed> deeds;
  for (const tape::Incident& incident : owner.tape.incidents) {
    if (incident.kind != IncidentKind::truncated || incident.values[0] != identity) continue;
    const std::optional<job::Place> place = job::place_of_site(job, owner, incident.site);
    deeds.push_back({owner.time_of(incident.time),
                     fmt::format("truncated the segment from {} to {}{}", size_text(incident.values[2]),
                                 size_text(incident.values[1]), at_text(place)),
                     place, true});
  }
  for (const tape::Segment& segment : owner.whole().tape.segments) {
    if (segment.identity != identity || segment.life.ended == 0) continue;
    const std::optional<job::Place> place = job::place_of_site(job, owner, segment.end_site);
    deeds.push_back(
        {owner.time_of(segment.life.ended), "detached the segment" + at_text(place), place, true});
    break;
  }
  for (const tape::Worker& worker : owner.tape.workers)
    if (worker.uuid == worker_uuid && worker.life.ended != 0)
      deeds.push_back(
          {owner.time_of(worker.life.ended), "destroyed the worker at that endpoint's other end", {}, true});
  const tape::Process& process = owner.tape.process;
  if (process.phase >= tape::Phase::finalizing && process.fenced != 0)
    deeds.push_back({owner.time_of(process.fenced), "entered its last PMIx fence", {}, false});
  if (process.left_pmix != 0)
    deeds.push_back({owner.time_of(process.left_pmix), "finalized PMIx", {}, false});
  if (const job::End end = job::end_of(owner); end.kind != job::EndKind::none)
    deeds.push_back({end.time, end.signal != 0 ? "died of " + signal_name(end.signal) : "exited", {}, true});
  std::erase_if(deeds, [&](const Deed& deed) { return deed.time > symptom.time; });
  std::stable_sort(deeds.begin(), deeds.end(), [](const Deed& a, const Deed& b) { return a.time < b.time; });
  return deeds;
}

// Completes a summary that has named the segment.
Finding gone(const Symptom& symptom, const job::Rank& culprit, const std::vector<Deed>& deeds,
             const std::string& start) {
  Finding finding{.kind = job::Kind::segment_gone, .culprits = {culprit.rank}};
  const auto cause = std::find_if(deeds.begin(), deeds.end(), [](const Deed& deed) { return deed.is_cause; });
  finding.proven = cause != deeds.end();
  finding.summary =
      start + (finding.proven ? fmt::format(" Rank {} had {} {} before.", culprit.rank, cause->text,
                                            duration_text(symptom.time - cause->time))
                              : " Its pages are gone, and nothing recorded says who took them.");
  for (const Deed& deed : deeds) {
    finding.evidence.push_back(fmt::format(
        "at {}, rank {} {}", job::moment_text(symptom.scene.job, deed.time), culprit.rank, deed.text));
    add_place(finding, deed.place);
  }
  const tape::Process& process = symptom.rank.tape.process;
  if (process.phase == tape::Phase::finalizing && process.left_pmix != 0)
    finding.evidence.push_back(fmt::format(
        "rank {} had finalized PMIx at {}, so no later fence could hold its peers back", symptom.rank.rank,
        job::moment_text(symptom.scene.job, symptom.rank.time_of(process.left_pmix))));
  return finding;
}

// The endpoint to the owner that was being made, or had last been made, when the segment was attached.
const tape::Endpoint* endpoint_to(const Symptom& symptom, const job::Rank* owner,
                                  const tape::Segment& segment) {
  const tape::Endpoint* found = nullptr;
  for (const tape::Endpoint& endpoint : symptom.rank.whole().tape.endpoints)
    if (symptom.scene.peers.of_worker(endpoint.peer_uuid) == owner &&
        endpoint.life.created <= segment.life.created &&
        (found == nullptr || endpoint.life.created > found->life.created))
      found = &endpoint;
  return segment.life.layer != tape::Layer::mpi && owner != nullptr ? found : nullptr;
}

std::string avoidance(const tape::Segment& segment) {
  if (segment.life.layer != tape::Layer::ucp) return "";
  const char* name = segment.kind == tape::SegmentKind::xpmem  ? "xpmem"
                     : segment.kind == tape::SegmentKind::sysv ? "sysv"
                                                               : "posix";
  return fmt::format(" If the library is at fault, UCX_TLS=^{} avoids this transport.", name);
}

std::optional<Finding> own_detach(const Symptom& symptom, const tape::Segment& segment,
                                  const std::string& start) {
  const job::Rank& rank = symptom.rank;
  const std::optional<job::Place> place = job::place_of_site(symptom.scene.job, rank, segment.end_site);
  const std::string deed =
      segment.went_with_key != 0 ? "released the remote key that mapped it" : "detached it";
  Finding finding =
      gone(symptom, rank, {{rank.time_of(segment.life.ended), deed + at_text(place), place, true}}, start);
  if (segment.went_with_key != 0) finding.kind = job::Kind::stale_mkey;
  // Something else may have been there since, and gone again.
  finding.proven = false;
  finding.advice =
      "A pointer into shared memory is good only until its window is freed or its key is destroyed. Finish "
      "with it before that.";
  return finding;
}

std::optional<Finding> failed_attach(const Symptom& symptom) {
  for (const tape::Incident* failure : symptom.incidents(IncidentKind::ucx_failure)) {
    const job::Rank* owner = symptom.scene.rank_of_worker(failure->values[1]);
    // Newer releases try to open the segment first, and then find the peer out of reach.
    const std::string status = ucx_status_text(failure->values[0]);
    if (owner == nullptr || owner->host.name != symptom.rank.host.name ||
        (status != "UCS_ERR_SHMEM_SEGMENT" && status != "UCS_ERR_UNREACHABLE"))
      continue;
    Finding finding =
        gone(symptom, *owner, deeds_of(symptom, *owner, 0, failure->values[1]),
             fmt::format("Rank {} could not attach a segment of rank {} for its endpoint{}.",
                         symptom.rank.rank, owner->rank, during_text(symptom.scene, symptom.rank, *failure)));
    finding.advice = fmt::format(
        "Keep the worker of rank {} until its peers have connected, with a barrier before it is destroyed.",
        owner->rank);
    add_place(finding, job::place_of_site(symptom.scene.job, symptom.rank, failure->site));
    if (finding.proven) return finding;
  }
  return std::nullopt;
}

// Any rank of the host may have.
const job::Rank* who_cut(const Symptom& symptom, uint64_t identity) {
  const job::Rank* culprit = nullptr;
  for (const job::Rank& other : symptom.scene.world.ranks)
    for (const tape::Incident& incident : other.tape.incidents)
      if (incident.kind == IncidentKind::truncated && incident.values[0] == identity &&
          other.host.name == symptom.rank.host.name)
        culprit = &other;
  return culprit;
}

// Shared memory that the program has mapped itself.
std::optional<Finding> own_segment_cut(const Symptom& symptom) {
  const std::optional<stacks::Mapping> mapping = job::locate(symptom.rank, symptom.address).mapping;
  const job::Rank* culprit = mapping ? who_cut(symptom, mapping->identity) : nullptr;
  if (!mapping || culprit == nullptr) return std::nullopt;
  Finding finding = gone(
      symptom, *culprit, deeds_of(symptom, *culprit, mapping->identity, UINT64_MAX),
      fmt::format("Rank {} got SIGBUS in the program's segment {}.", symptom.rank.rank, mapping->file()));
  finding.advice =
      "Shrink a shared file only once no rank uses its end any more, and let all ask for the same size.";
  return finding;
}

}  // namespace

std::optional<Finding> shm_exhausted(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  for (const tape::Incident* incident : symptom.incidents(IncidentKind::exhausted)) {
    if (incident->values[2] != static_cast<uint64_t>(tape::Limit::space)) continue;
    const std::string_view text = rank.text_at(incident->text);
    const bool is_elsewhere = text.starts_with('/') && !text.starts_with("/dev/shm");
    Finding finding =
        no_room(symptom, is_elsewhere ? tape::FileSystem{} : rank.view.shared_memory,
                fmt::format("Rank {} found no room in {} for a segment{}{}.", rank.rank,
                            is_elsewhere ? text : "/dev/shm",
                            text.starts_with('/') ? " of " + size_text(incident->values[1]) : "",
                            during_text(symptom.scene, rank, *incident)));
    add_place(finding, job::place_of_site(symptom.scene.job, rank, incident->site));
    return finding;
  }

  constexpr uint64_t kNextToNothing = 64 << 10;
  const tape::FileSystem& system = rank.view.fault_file.system;
  if (!symptom.is_fault() || symptom.end.signal != SIGBUS || system.bytes == 0 ||
      system.free_bytes > kNextToNothing)
    return std::nullopt;
  const job::Whereabouts at = job::locate(rank, symptom.address);
  if (!at.mapping || !at.mapping->permissions.ends_with('s') ||
      (at.segment == nullptr && system.type != "tmpfs"))
    return std::nullopt;
  Finding finding = no_room(
      symptom, system,
      fmt::format("Rank {} touched a new page of shared memory, and {} is full.", rank.rank, system.mount));
  finding.where = symptom.plain.where;
  if (at.segment == nullptr) return finding;
  const std::optional<job::Place> made = job::place_of_site(symptom.scene.job, rank, at.segment->life.site);
  finding.evidence.push_back(
      fmt::format("the segment has {} and came from {}{}; it gets its pages only as they are touched",
                  size_text(at.segment->bytes), call_name(at.segment->life.call), at_text(made)));
  add_place(finding, made);
  return finding;
}

std::optional<Finding> segment_gone(const Symptom& symptom) {
  const job::Rank& rank = symptom.rank;
  const tape::Segment* segment = symptom.is_fault() ? job::locate(rank, symptom.address).segment : nullptr;
  if (segment == nullptr)
    return symptom.is_fault() && symptom.end.signal == SIGBUS ? own_segment_cut(symptom)
                                                              : failed_attach(symptom);
  const job::Rank* owner = symptom.scene.peers.owner_of_segment(rank, segment->identity);
  const tape::Endpoint* endpoint = endpoint_to(symptom, owner, *segment);
  const std::string start = fmt::format(
      "Rank {} got {} in a segment of {}{}.", rank.rank, signal_name(symptom.end.signal),
      owner == &rank     ? "its own"
      : owner != nullptr ? fmt::format("rank {}", owner->rank)
                         : "a peer",
      endpoint != nullptr ? ", reached through " + job::endpoint_text(symptom.scene.peers, rank, *endpoint)
                          : "");
  if (segment->life.ended != 0) return own_detach(symptom, *segment, start);
  if (symptom.end.signal != SIGBUS) return std::nullopt;

  const job::Rank* culprit = who_cut(symptom, segment->identity);
  if (culprit == nullptr && owner != nullptr && owner->world == rank.world) culprit = owner;
  if (culprit == nullptr) return std::nullopt;
  Finding finding = gone(
      symptom, *culprit,
      deeds_of(symptom, *culprit, segment->identity, endpoint != nullptr ? endpoint->peer_uuid : UINT64_MAX),
      start);
  finding.evidence.insert(
      finding.evidence.begin(),
      fmt::format("rank {} attached it at {}, in {}{}", rank.rank,
                  job::moment_text(symptom.scene.job, rank.time_of(segment->life.created)),
                  call_name(segment->life.call),
                  at_text(job::place_of_site(symptom.scene.job, rank, segment->life.site))));
  finding.advice = fmt::format(
      "Rank {} has to keep this memory until its peers have closed their endpoints: put a barrier before its "
      "teardown.{}",
      culprit->rank, avoidance(*segment));
  return finding;
}

}  // namespace ranktape::diagnose
