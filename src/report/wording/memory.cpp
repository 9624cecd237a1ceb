// The words for shm-exhausted, segment-gone, unregistered-address, stale-mkey, out-of-bounds and
// buffer-released. Those for the accesses and requests behind some of them are in remote_access.cpp.
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::OwnerAction;

constexpr std::string_view kKeepBuffer =
    "Keep the buffer until MPI_Wait or MPI_Test has completed its request. Look for a free, a resize, or the "
    "end of a scope.";
constexpr std::string_view kFinishWithPointer =
    "A pointer into shared memory is good only until its window is freed or its key is destroyed. Finish "
    "with it before that.";

void say_fault(Writer& out, const diagnose::SegmentFault& fault) {
  const job::Rank& rank = *fault.rank;
  out.say("Rank {} got {} in a segment of {}{}.", rank.rank, signal_name(rank.end.signal),
          owner_text(rank, fault.owner),
          fault.endpoint != nullptr
              ? ", reached through " + endpoint_text(out.world.peers, rank, *fault.endpoint)
              : "");
}

std::string action_text(const Writer& out, const job::Rank& rank, const OwnerAction& action) {
  switch (action.what) {
    case OwnerAction::What::truncated:
      return fmt::format("truncated the segment from {} to {}{}", size_text(action.truncation->old_bytes),
                         size_text(action.truncation->new_bytes), out.at(rank, action.site));
    case OwnerAction::What::detached: return "detached the segment" + out.at(rank, action.site);
    case OwnerAction::What::destroyed_worker: return "destroyed the worker at that endpoint's other end";
    case OwnerAction::What::last_fence: return "entered its last PMIx fence";
    case OwnerAction::What::left_pmix: return "finalized PMIx";
    case OwnerAction::What::ended: break;
  }
  return rank.end.signal != 0 ? "died of " + signal_name(rank.end.signal) : "exited";
}

// These begin the summary and give the advice, and return the rank that failed.
const job::Rank& word_loss(Writer& out, const diagnose::SegmentFault& fault, const job::Rank& culprit) {
  const job::Segment& segment = *fault.segment;
  say_fault(out, fault);
  out.add_evidence("rank {} attached it at {}, in {}{}", fault.rank->rank, out.moment(segment.life.created),
                   call_name(segment.life.call), out.at(*fault.rank, segment.life.site));
  const char* transport = segment.kind == tape::SegmentKind::xpmem  ? "xpmem"
                          : segment.kind == tape::SegmentKind::sysv ? "sysv"
                                                                    : "posix";
  out.advise(
      "Rank {} has to keep this memory until its peers have closed their endpoints: put a barrier before its "
      "teardown.{}",
      culprit.rank,
      segment.life.layer == tape::Layer::ucp
          ? fmt::format(" If the library is at fault, UCX_TLS=^{} avoids this transport.", transport)
      : segment.life.layer == tape::Layer::ofi
          ? " If the library is at fault, FI_PROVIDER=^shm avoids this provider."
          : "");
  if (segment.life.ended != 0) out.advise("{}", kFinishWithPointer);
  return *fault.rank;
}

const job::Rank& word_loss(Writer& out, const diagnose::SegmentGone::OwnFile& file,
                           const job::Rank& /*culprit*/) {
  out.say("Rank {} got SIGBUS in the program's segment {}.", file.rank->rank, file.mapping->file());
  out.advise(
      "Shrink a shared file only once no rank uses its end any more, and let all ask for the same size.");
  return *file.rank;
}

const job::Rank& word_loss(Writer& out, const diagnose::SegmentGone::FailedAttach& attach,
                           const job::Rank& culprit) {
  out.say("Rank {} could not attach a segment of rank {} for its endpoint{}.", attach.rank->rank,
          culprit.rank, out.during(*attach.rank, *attach.failure));
  out.advise(
      "Keep the worker of rank {} until its peers have connected, with a barrier before it is destroyed.",
      culprit.rank);
  return *attach.rank;
}

void word_lost(Writer& out, const job::Rank& owner, const job::Operation* operation) {
  const std::optional<job::Place> posted = job::place_of_operation(out.job, owner, *operation);
  out.say("The buffer that rank {} gave to {}{} is {}.", owner.rank, call_name(operation->call),
          at_text(posted),
          operation->is_blocking ? "not mapped: it was released, or was never valid"
                                 : "no longer mapped, and the operation has not completed");
  out.add_evidence("the buffer is {}; the operation is {}, since {}",
                   range_text(operation->buffer, operation->bytes), envelope_text(out.job, owner, *operation),
                   out.since(*operation));
  out.advise("{}", operation->is_blocking ? "Check where that pointer comes from, and what has freed it."
                                          : kKeepBuffer);
  out.add_place(posted);
}

void word_lost(Writer& out, const job::Rank& owner, const job::Comm* window) {
  out.say("Rank {} has released the memory of {}, which it has not freed.", owner.rank,
          comm_text(out.job, owner, window->id));
  out.add_evidence("the window is {}, which is no longer mapped",
                   range_text(window->window.base, window->window.bytes));
  out.advise("Free the memory only after MPI_Win_free, or let MPI_Win_allocate own it.");
  out.add_site(owner, window->site);
}

void word_lost(Writer& out, const job::Rank& owner, const job::Incident* incident) {
  const job::DeadBuffer& dead = *incident->as<job::DeadBuffer>();
  out.say(
      "Rank {} gave {}{} a buffer on the stack, and its function returned before the request was "
      "completed{}.",
      owner.rank, call_name(dead.call), out.at(owner, dead.posted), out.during(owner, *incident));
  out.add_evidence("the buffer, at {:#x}, was then below the stack pointer", dead.address);
  out.advise("{}", kKeepBuffer);
  out.add_site(owner, dead.posted);
  out.add_site(owner, incident->site);
}

void word_stale(Writer& out, const diagnose::StaleMkey::DestroyedKey& facts) {
  const job::Rank& rank = *facts.rank;
  const job::Life& life = facts.key->life;
  out.say("Rank {} used a remote key{} {} after it had destroyed it{}.", rank.rank,
          out.during(rank, *facts.use), duration_text(facts.use->first - life.ended),
          out.at(rank, life.end_site));
  out.add_evidence("the key was unpacked at {}{}", out.moment(life.created), out.at(rank, life.site));
  out.advise("Destroy a remote key only after its last operation has been flushed.");
  out.add_site(rank, life.end_site);
  out.add_site(rank, facts.use->site);
}

void word_stale(Writer& out, const diagnose::SegmentFault& fault) {
  const job::Rank& rank = *fault.rank;
  const job::Life& life = fault.segment->life;
  const std::string action = "released the remote key that mapped it" + out.at(rank, life.end_site);
  say_fault(out, fault);
  out.say(" Rank {} had {} {} before.", rank.rank, action, duration_text(rank.end.time - life.ended));
  out.add_evidence("at {}, rank {} {}", out.moment(life.ended), rank.rank, action);
  out.advise("{}", kFinishWithPointer);
  out.add_site(rank, life.end_site);
}

void word_stale(Writer& out, const auto& access_or_request) { word(out, access_or_request); }

}  // namespace

void word(Writer& out, const diagnose::ShmExhausted& facts) {
  const job::Rank& rank = *facts.rank;
  if (facts.failure != nullptr) {
    const job::Exhaustion& lack = *facts.failure->as<job::Exhaustion>();
    const std::string_view subject = out.job.text(rank, lack.subject);
    out.say("Rank {} found no room in {} for a segment{}{}.", rank.rank,
            facts.system != nullptr ? "/dev/shm" : subject,
            subject.starts_with('/') ? " of " + size_text(lack.bytes) : "", out.during(rank, *facts.failure));
    out.add_site(rank, facts.failure->site);
  } else {
    out.say("Rank {} touched a new page of shared memory, and {} is full.", rank.rank, facts.system->mount);
    out.add_end_places(rank);
  }
  if (facts.system != nullptr && facts.system->bytes != 0)
    out.add_evidence("{} ({}) on {} holds {}, and had {} free", facts.system->mount, facts.system->type,
                     rank.host->name, size_text(facts.system->bytes), size_text(facts.system->free_bytes));
  out.add_evidence("the job's {} on that host come to {}", counted(facts.segments_on_host, "segment"),
                   size_text(facts.bytes_on_host));
  if (const job::Segment* segment = facts.segment) {
    out.add_evidence("the segment has {} and came from {}{}; it gets its pages only as they are touched",
                     size_text(segment->bytes), call_name(segment->life.call),
                     out.at(rank, segment->life.site));
    out.add_site(rank, segment->life.site);
  }
  out.advise(
      "Give it more room (in a container, --shm-size), remove what earlier jobs left there, or ask for less "
      "shared memory.");
}

void word(Writer& out, const diagnose::SegmentGone& facts) {
  const job::Rank& culprit = *facts.culprit;
  const job::Rank& failed = std::visit(
      [&](const auto& loss) -> const job::Rank& { return word_loss(out, loss, culprit); }, facts.loss);
  if (const auto cause = std::ranges::find_if(facts.actions, &OwnerAction::ends_segment);
      cause != facts.actions.end()) {
    out.say(" Rank {} had {} {} before.", culprit.rank, action_text(out, culprit, *cause),
            duration_text(facts.time - cause->time));
  } else {
    out.say(" Its pages are gone, and nothing recorded says who took them.");
  }
  for (const OwnerAction& action : facts.actions) {
    out.add_evidence("at {}, rank {} {}", out.moment(action.time), culprit.rank,
                     action_text(out, culprit, action));
    out.add_site(culprit, action.site);
  }
  if (const auto* attach = std::get_if<diagnose::SegmentGone::FailedAttach>(&facts.loss))
    out.add_site(failed, attach->failure->site);
  if (failed.phase == tape::Phase::finalizing && failed.left_pmix != 0)
    out.add_evidence("rank {} had finalized PMIx at {}, so no later fence could hold its peers back",
                     failed.rank, out.moment(failed.left_pmix));
}

void word(Writer& out, const diagnose::UnregisteredAddress& facts) {
  std::visit([&](const auto& how) { word(out, how); }, facts.how);
}

void word(Writer& out, const diagnose::StaleMkey& facts) {
  std::visit([&](const auto& how) { word_stale(out, how); }, facts.how);
}

void word(Writer& out, const diagnose::OutOfBounds& facts) {
  std::visit([&](const auto& how) { word(out, how); }, facts.how);
}

void word(Writer& out, const diagnose::BufferReleased& facts) {
  std::visit([&](const auto* what) { word_lost(out, *facts.owner, what); }, facts.what);
  if (facts.failed_elsewhere) out.add_evidence("rank {} {}", facts.owner->rank, out.doing(facts.owner->rank));
}

}  // namespace ranktape::report
