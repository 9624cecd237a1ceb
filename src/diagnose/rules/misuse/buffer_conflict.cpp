// buffer-conflict: pending operations share memory that one of them writes, a buffer changes while it is
// being sent, or one-sided accesses of one epoch touch the same bytes of a window. Only --strict records
// these.
#include "diagnose/rules/misuses.h"
#include "job/model/events.h"

namespace ranktape::diagnose {
namespace {

struct WindowAccess {
  Party origin;
  uint64_t low;
  uint64_t high;
};
using Target = std::pair<job::CommId, int32_t>;
using AccessesByTarget = std::map<Target, std::vector<WindowAccess>>;

bool is_atomic_access(tape::Call call) { return !tape::is_put(call) && !tape::is_get(call); }
bool is_sure_to_write(tape::Call call) { return tape::is_put(call) || tape::is_accumulate(call); }

class WindowConflicts {
 public:
  explicit WindowConflicts(const AnalyzedWorld& world) : world_(world) {}

  // Accesses of one origin conflict until it flushes them or ends their epoch.
  void read(const job::Rank& rank) {
    AccessesByTarget open;
    job::Site site = 0;
    for (const job::Event& event : job::history_of(world_.job, rank).events) {
      if (event.type == tape::EventType::transfer_access) add(rank, site, event, open);
      if (event.type != tape::EventType::call_begin) continue;
      site = event.values[3];
      const tape::Role role = tape::role(event.call);
      const bool is_fence = event.call == tape::Call::MPI_Win_fence;
      // A local flush completes a get, and so does a wait for its request.
      if (tape::is_on_requests(role) || role == tape::Role::flush_local) forget_reads(open);
      if (!is_fence && !tape::is_one_of<tape::Role::unlock, tape::Role::flush, tape::Role::complete>(role))
        continue;
      std::erase_if(open, [&](const auto& entry) {
        const auto& [target, accesses] = entry;
        if (target.first != event.values[0] || (event.peer >= 0 && event.peer != target.second)) return false;
        std::vector<WindowAccess> own;
        std::vector<WindowAccess>& epoch = is_fence ? fenced_[event.values[2]][target] : own;
        epoch.insert(epoch.end(), accesses.begin(), accesses.end());
        compare(target, own);
        return true;
      });
    }
  }

  // Between two fences, those of all origins do.
  void finish(std::vector<Mistake>& mistakes) {
    for (auto& [fence, targets] : fenced_)
      for (auto& [target, accesses] : targets) compare(target, accesses);
    for (auto& [place, mistake] : found_) mistakes.push_back(std::move(mistake));
  }

 private:
  void add(const job::Rank& rank, job::Site site, const job::Event& event, AccessesByTarget& open) const {
    const job::Rank* target = world_.find(event.peer);
    const job::Comm* window = target != nullptr ? target->comm(event.values[0]) : nullptr;
    if (window == nullptr) return;
    const uint64_t low =
        event.values[2] * static_cast<uint64_t>(std::max(window->window.unit, 1)) + event.values[3];
    open[{window->id, event.peer}].push_back({{&rank, site, event.call}, low, low + event.values[1]});
  }

  static void forget_reads(AccessesByTarget& open) {
    for (auto& [target, accesses] : open)
      std::erase_if(accesses, [](const WindowAccess& one) { return !is_sure_to_write(one.origin.call); });
  }

  // Of each function, only the access that reaches furthest needs comparing with those that begin later.
  void compare(const Target& target, std::vector<WindowAccess>& accesses) {
    std::ranges::stable_sort(accesses, {}, &WindowAccess::low);
    std::map<tape::Call, const WindowAccess*> furthest;
    for (const WindowAccess& one : accesses) {
      const tape::Call call = one.origin.call;
      for (const auto& [other_call, other] : furthest)
        if (other->high > one.low && (is_sure_to_write(call) || is_sure_to_write(other_call)) &&
            !(is_atomic_access(call) && is_atomic_access(other_call)))
          note(target, *other, one);
      const WindowAccess*& last = furthest[call];
      if (last == nullptr || last->high < one.high) last = &one;
    }
  }

  void note(const Target& target, const WindowAccess& first, const WindowAccess& second) {
    const job::Rank& rank = *second.origin.rank;
    const BufferConflict facts{BufferConflict::InWindow{first.origin, second.origin, target.first,
                                                        target.second, second.low,
                                                        std::min(first.high, second.high) - second.low}};
    found_
        .try_emplace({rank.rank, second.origin.site, first.origin.rank->rank},
                     misuse_at(rank, second.origin.site, facts, {first.origin.rank->rank, rank.rank}, 0,
                               first.origin.rank == &rank ? Doubt::none : Doubt::crossed))
        .first->second.explanation.times++;
  }

  const AnalyzedWorld& world_;
  std::map<uint64_t, AccessesByTarget> fenced_;  // by the number of the fence that has completed them
  std::map<std::tuple<int32_t, job::Site, int32_t>, Mistake> found_;
};

}  // namespace

void BufferConflict::find_mistakes(const AnalyzedWorld& world, std::vector<Mistake>& mistakes) {
  for_each_seen(world, tape::Misuse::buffers_overlap, tape::Misuse::buffer_changed,
                [&](const SeenMisuse& seen) { mistakes.push_back(mistake_of(seen, BufferConflict{seen})); });
  if (!world.is_strict()) return;
  WindowConflicts conflicts(world);
  for (const job::Rank& rank : world.ranks)
    if (rank.rank < world.recent_calls().size() && !rank.rma_channels.empty() &&
        !world.recent_calls().steps_of(rank.rank).empty())
      conflicts.read(rank);
  conflicts.finish(mistakes);
}

}  // namespace ranktape::diagnose
