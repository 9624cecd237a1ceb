#include "report/wording/sides.h"

namespace ranktape::report {
namespace {

bool is_same_place(const job::Place& a, const job::Place& b) {
  return std::tie(a.function, a.file, a.line) == std::tie(b.function, b.file, b.line);
}

std::string_view module_of(std::span<const stacks::Frame> frames, const job::Place& place) {
  for (const stacks::Frame& frame : frames)
    if (is_same_place(job::place_of_frame({}, frame), place)) return frame.module;
  return "";
}

std::vector<stacks::Frame> main_frames(const job::Job& job, const job::Rank& rank) {
  const tape::RawStack* stack = job.main_stack(rank);
  return stack != nullptr ? job.frames(rank, *stack) : std::vector<stacks::Frame>();
}

// "Output::write (verlet.cpp:70)", or only that line if it calls MPI or nothing.
std::string branch_text(const job::Place& place) {
  return !place.callee.empty()
             ? "went into " + short_name(place.callee) + (place.line != 0 ? line_text(place) : "")
             : "is in that function itself" + (place.line != 0 ? line_text(place) : "");
}

}  // namespace

PlacedCall::PlacedCall(const job::Job& job, const job::Rank& caller, const job::Collective& collective)
    : rank(&caller),
      call(collective.call),
      frames(job.frames_of_site(caller, collective.site)),
      place(job::place_of_call(caller, frames)) {
  const job::Thread* thread = caller.main_thread();
  is_current = thread != nullptr && thread->is_inside && thread->call.call == call &&
               thread->call.collective_number == collective.number;
  // Without a call path only the stack has the line, and only while the rank is in that call.
  if (is_current && (!place || !place->is_own_line())) place = job::place_of_thread(job, caller, thread->tid);
  lead = place;
}

std::optional<std::array<job::Place, 2>> lead_with_parting(PlacedCall& one, PlacedCall& other) {
  auto parting = job::places_of_parting(*one.rank, one.frames, *other.rank, other.frames);
  if (!parting || !one.place || !other.place || !(*parting)[0].is_own) return std::nullopt;
  const auto& [here, there] = *parting;
  if (is_same_place(here, *one.place) && is_same_place(there, *other.place)) return std::nullopt;
  // A shared library that lies beside the program may be its own, or one that it only uses.
  const bool is_elsewhere = module_of(one.frames, here) != module_of(one.frames, *one.place);
  if (!is_elsewhere && one.place->line != 0 && !is_same_place(*one.place, *other.place)) return parting;
  one.lead = here;
  other.lead = there;
  return std::nullopt;
}

void add_parting_of_stacks(Writer& out) {
  const diagnose::Explanation& found = out.found;
  if (found.outcome != job::Outcome::hang || found.culprits.empty()) return;
  const int32_t contrast = !found.victims.empty() ? found.victims[0] : found.culprits.back();
  const job::Rank* one = out.world.find(found.culprits[0]);
  const job::Rank* other = out.world.find(contrast);
  if (one == nullptr || other == nullptr || one == other) return;
  const std::vector<stacks::Frame> ones = main_frames(out.job, *one);
  const std::vector<stacks::Frame> others = main_frames(out.job, *other);
  const std::optional<job::Place> here = job::place_of_call(*one, ones);
  const std::optional<job::Place> there = job::place_of_call(*other, others);
  if (!here || !there || (here->is_own_line() && !is_same_place(*here, *there))) return;
  const auto parting = job::places_of_parting(*one, ones, *other, others);
  if (!parting || ((*parting)[0].callee == (*parting)[1].callee && (*parting)[0].line == 0)) return;
  const std::string sentence = fmt::format(
      "Their stacks part in {}, where rank {} {} and rank {} {}.", short_name((*parting)[0].function),
      one->rank, branch_text((*parting)[0]), other->rank, branch_text((*parting)[1]));
  // A side that the summary has led with is not said twice.
  if (!(*parting)[0].callee.empty() &&
      out.finding.summary.find(callee_text((*parting)[0])) != std::string::npos)
    return;
  out.say(" {}", sentence);
  if ((*parting)[0].line != 0) out.add_place((*parting)[0]);
}

}  // namespace ranktape::report
