#include "report/survey.h"

#include <fmt/format.h>

#include "base/rank_lists.h"
#include "report/stack_groups.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

std::vector<uint64_t> place_of(const job::Job& job, const job::Rank& rank, const tape::RawStack& stack) {
  const std::vector<stacks::Frame> frames = job.frames(rank, stack);
  const stacks::Frame* own = job::own_frame(frames);
  std::vector<uint64_t> offsets;
  for (const stacks::Frame& frame :
       std::span(frames).subspan(own != nullptr ? static_cast<size_t>(own - frames.data()) : 0))
    offsets.push_back(frame.offset);
  return offsets;
}

}  // namespace

bool is_same_place(const job::Job& job, const job::Rank& rank, const tape::RawStack& a,
                   const tape::RawStack& b) {
  return place_of(job, rank, a) == place_of(job, rank, b);
}

// Where most ranks stand in one place, the rest are odd. Otherwise those are that the others may wait for.
Survey survey_of(const job::Job& job) {
  const job::World& world = job.worlds[0];
  const std::vector<StackGroup> groups = group_stacks(job, world, {}, false);
  const auto most = std::find_if(groups.begin(), groups.end(), [&](const StackGroup& group) {
    return !group.of_other_threads && 2 * group.ranks.size() > world.ranks.size();
  });
  Survey survey;
  for (const job::Rank& rank : world.ranks) {
    if (rank.unrecorded && rank.unrecorded->is_moving) survey.moving.push_back(rank.rank);
    if (most != groups.end() ? !std::binary_search(most->ranks.begin(), most->ranks.end(), rank.rank)
                             : rank.current_call().empty())
      survey.odd.push_back(rank.rank);
  }
  if (survey.odd.size() == world.ranks.size() || survey.moving.size() == world.ranks.size())
    survey.odd.clear();
  return survey;
}

std::string survey_text(const job::Job& job, const Survey& survey, const TextStyle& style) {
  const job::Finding odd{.culprits = survey.odd};
  return "Stacks:\n" + stacks_text(job, {&odd, 1}, style) +
         paragraph("Odd: ", ranks_text(survey.odd), style, Tone::strong) +
         paragraph("Moving: ", ranks_text(survey.moving), style, Tone::strong);
}

}  // namespace ranktape::report
