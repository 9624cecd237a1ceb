// stack-overflow: a thread faulted just past the end of its stack.
#include <csignal>

#include "diagnose/explanation.h"

namespace ranktape::diagnose {

std::optional<Explanation> StackOverflow::of_end(const AnalyzedWorld& world, const job::Rank& rank,
                                                 const job::End& end) {
  constexpr uint64_t kNear = 64 << 10;
  if (!end.is_trap() || end.signal != SIGSEGV || end.code == SI_KERNEL || end.stack_anchor == 0)
    return std::nullopt;
  const job::RankDetails& details = world.details(rank);
  const stacks::Mapping* stack = mapping_at(details.maps, end.stack_anchor);
  const uint64_t limit = details.limits.stack_bytes;
  const bool has_limit = end.tid == rank.pid && limit != UINT64_MAX;
  if (stack == nullptr && !has_limit) return std::nullopt;
  const uint64_t low = stack != nullptr ? stack->low : end.stack_anchor - limit + kNear;
  const uint64_t top = end.stack_pointer;
  const stacks::Mapping* under_top = mapping_at(details.maps, top);
  const bool is_writable = under_top != nullptr && under_top->permissions.find('w') != std::string::npos;
  const bool has_left_stack = top < low + kNear && (top >= low || !is_writable || end.address - top < kNear);
  if (!has_left_stack || end.address >= low || end.address + kNear < top) return std::nullopt;
  return Explanation{.facts = StackOverflow{&rank, has_limit ? limit : stack->high - stack->low},
                     .culprits = {rank.rank},
                     .doubt = Doubt::none,
                     .blame = job::Blame::program,
                     .is_proven = !(rank.unrecorded && rank.unrecorded->lacks_stack),
                     .outcome = job::Outcome::crash};
}

}  // namespace ranktape::diagnose
