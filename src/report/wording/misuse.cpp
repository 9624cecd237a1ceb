// The words for epoch-error, invalid-argument and buffer-conflict, for the out-of-bounds of a block from
// malloc(), and for the unmatched-message of a request that was never started.
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

using diagnose::SeenMisuse;
using tape::Misuse;

// The phrases about one defect.
struct MisuseWords {
  MisuseWords(const Writer& out, const SeenMisuse& seen)
      : misuse(seen.misuse()),
        rank(seen.rank->rank),
        call(out.call(seen.incident->call, *seen.rank, seen.incident->site)),
        other(out.call(misuse.other_call, *seen.rank, seen.incident->caller)),
        comm(misuse.comm != 0 ? comm_text(out.job, *seen.rank, misuse.comm) : "") {}

  const job::Misuse& misuse;
  int32_t rank;
  std::string call;
  std::string other;
  std::string comm;
};

void add_places(Writer& out, const SeenMisuse& seen, bool is_other_first = false) {
  if (is_other_first) out.add_site(*seen.rank, seen.incident->caller);
  out.add_site(*seen.rank, seen.incident->site);
  if (seen.incident->caller != 0) out.add_site(*seen.rank, seen.incident->caller);
}

std::string target_text(uint64_t value) {
  const auto target = static_cast<int32_t>(value);
  return target >= 0 ? fmt::format("rank {}", target) : "any rank";
}

std::string overlap_text(uint64_t bytes) {
  return bytes != 0 ? "overlap by " + counted(bytes, "byte") : "overlap";
}

void word_conflict(Writer& out, const SeenMisuse& seen) {
  const auto [misuse, rank, call, other, comm] = MisuseWords(out, seen);
  add_places(out, seen, misuse.sort == Misuse::buffer_changed);
  if (misuse.sort == Misuse::buffer_changed) {
    out.say("Rank {} changed the buffer of {} before that had completed in {}.", rank, other, call);
    return out.advise("Leave the buffer as it is until the operation has completed, or send from a copy.");
  }
  out.say("Rank {} called {} while {} was pending. Their buffers {}, and at least one of them is written.",
          rank, call, other, overlap_text(misuse.first));
  out.advise(
      "Give each pending operation memory of its own, or complete the first before the second. Check the "
      "offsets and counts.");
}

void word_conflict(Writer& out, const diagnose::BufferConflict::InWindow& conflict) {
  const auto& [first, second, window, target, offset, bytes] = conflict;
  out.say("{} of rank {} and {} of rank {} {}, at offset {} of rank {}'s part of {}, within one epoch.",
          out.call(first.call, *first.rank, first.site), first.rank->rank,
          out.call(second.call, *second.rank, second.site), second.rank->rank,
          overlap_text(bytes > 1 ? bytes : 0), offset, target, comm_text(out.job, *first.rank, window));
  out.add_site(*second.rank, second.site);
  out.add_site(*first.rank, first.site);
  out.advise(
      "The accesses of an epoch have no order. Put a {} between the two, or use MPI_Accumulate and "
      "MPI_Get_accumulate for both.",
      first.rank == second.rank ? "flush or a fence" : "fence");
}

}  // namespace

void word(Writer& out, const diagnose::EpochError& facts) {
  const auto [misuse, rank, call, other, window] = MisuseWords(out, facts);
  const bool is_last = tape::role(facts.incident->call) == tape::Role::finalize ||
                       facts.incident->call == tape::Call::MPI_Win_free;
  add_places(out, facts, is_last);
  switch (misuse.sort) {
    case Misuse::access_outside_epoch:
      out.say("Rank {} called {} on {} with no epoch open towards {}.", rank, call, window,
              target_text(misuse.first));
      return out.advise(
          "Make the access between two calls of MPI_Win_fence, under MPI_Win_lock of that rank, or after "
          "MPI_Win_start "
          "with a group that has it.");
    case Misuse::no_lock:
      out.say("Rank {} called {} on {} while it held no lock of {}.", rank, call, window,
              target_text(misuse.first));
      return out.advise(
          "This call is allowed only between MPI_Win_lock or MPI_Win_lock_all and its unlock. Check the "
          "target of both.");
    case Misuse::no_epoch:
      out.say("Rank {} called {} on {} with no epoch to end.", rank, call, window);
      return out.advise(
          "MPI_Win_complete ends what MPI_Win_start began, and MPI_Win_wait what MPI_Win_post began. Pair "
          "them up.");
    case Misuse::epoch_still_open:
      out.say("Rank {} called {} while the epoch that {} began on {} was still open.", rank, call, other,
              window);
      return out.advise("End that epoch first, with {}.",
                        misuse.other_call == tape::Call::MPI_Win_start  ? "MPI_Win_complete"
                        : misuse.other_call == tape::Call::MPI_Win_post ? "MPI_Win_wait"
                                                                        : "an unlock");
    default:
      out.say("Rank {} called {} while {} on {} was still pending: no fence had completed it.", rank, call,
              other, window);
      return out.advise(
          "Call MPI_Win_fence after the last access of the epoch, and without MPI_MODE_NOPRECEDE.");
  }
}

void word(Writer& out, const diagnose::InvalidArgument& facts) {
  const auto [misuse, rank, call, other, comm] = MisuseWords(out, facts);
  add_places(out, facts);
  out.say("Rank {} called {} ", rank, call);
  switch (misuse.sort) {
    case Misuse::unsuitable_reduction:
      out.say("with {} on {}", reduction_name(static_cast<uint8_t>(misuse.first)),
              signature_text(facts.rank->use.signature(static_cast<tape::DatatypeId>(misuse.second))));
      out.advise(
          "Use a datatype for which the operation is defined, such as MPI_SIGNED_CHAR for small numbers, or "
          "another operation.");
      break;
    case Misuse::aliased_buffers:
      out.say("with a send and a receive buffer that {}", overlap_text(misuse.first));
      out.advise("Use two buffers, or {}.", tape::is_message(tape::role(facts.incident->call))
                                                ? "MPI_Sendrecv_replace"
                                                : "MPI_IN_PLACE");
      break;
    case Misuse::negative_color:
      out.say("with the color {}", static_cast<int64_t>(misuse.first));
      out.advise(
          "A color must not be negative. Give MPI_UNDEFINED on a rank that is to get no communicator.");
      break;
    case Misuse::uncommitted_datatype:
      out.say("with a datatype that is not committed");
      out.advise("Call MPI_Type_commit on it first.");
      break;
    case Misuse::null_buffer:
      out.say("with a null pointer for a buffer of {}", counted(misuse.first, "byte"));
      out.advise("Give it a buffer, or a count of 0.");
      break;
    default:
      out.say("on the request of {}, which was still active", other);
      out.advise("Complete the request first, with a wait or a test.");
  }
  out.say(", which MPI forbids.");
  if (!out.found.is_error()) out.say(" This library accepted it, and another may not.");
}

void word(Writer& out, const diagnose::SmallBuffer& facts) {
  const auto [misuse, rank, call, other, comm] = MisuseWords(out, facts);
  add_places(out, facts);
  out.say("Rank {} called {} with a count that takes {}, but its buffer was allocated with only {}.", rank,
          call, counted(misuse.first, "byte"), misuse.second);
  out.advise(
      "Allocate the count times the size of the datatype, and in a gather, scatter or all-to-all that for "
      "each member.");
}

void word(Writer& out, const diagnose::BufferConflict& facts) {
  std::visit([&](const auto& how) { word_conflict(out, how); }, facts.how);
}

void word(Writer& out, const diagnose::UnstartedRequest& facts) {
  const auto [misuse, rank, call, other, comm] = MisuseWords(out, facts);
  add_places(out, facts);
  out.say(
      "Rank {} called {} on the persistent request of {} without having started it. That wait returned at "
      "once, so {} waits for {}.",
      rank, call, other, target_text(misuse.first),
      tape::role(misuse.other_call) == tape::Role::receive ? "a receive that was never posted"
                                                           : "a message that was never sent");
  out.advise("Call MPI_Start on a persistent request before each wait.");
}

}  // namespace ranktape::report
