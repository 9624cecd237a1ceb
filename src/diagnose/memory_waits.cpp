// Waits of OpenSHMEM for a variable that another PE is to write.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "diagnose/findings.h"
#include "job/activity.h"
#include "job/addresses.h"
#include "job/words.h"

namespace ranktape::diagnose {
namespace {

std::string condition_text(const Scene& scene, const Reason& reason) {
  constexpr std::array kComparisons = {"==", "!=", ">", "<=", "<", ">="};  // as Open MPI numbers them
  const tape::Operation& condition = reason.wait->thread->second;
  const uint64_t address = reason.operation().buffer;
  const tape::Binary* binary = stacks::binary_at(reason.rank().loaded_binaries(), address);
  const stacks::Symbol* symbol = binary != nullptr ? job::symbol_at(scene.job, *binary, address) : nullptr;
  std::string variable = fmt::format("the variable at {:#x}", address);
  if (symbol != nullptr) {
    const uint64_t offset = address - binary->bias - symbol->offset;
    variable = symbol->readable() + (offset != 0 ? fmt::format("+{}", offset) : "");
  }
  if (static_cast<size_t>(condition.tag) >= kComparisons.size() ||
      reason.rank().tape.process.library != tape::Library::open_mpi)
    return variable + " to change";
  return fmt::format("{} to be {} {}", variable, kComparisons[static_cast<size_t>(condition.tag)],
                     static_cast<int64_t>(condition.order));
}

// A write to the wrong PE leaves that one with more writers than the others have.
void add_misdirected_writes(Finding& finding, const Scene& scene, const Reason& wait) {
  constexpr size_t kMostWrites = 3;
  const auto beside = scene.writes.beside(wait.rank().rank, wait.operation());
  const auto crowded =
      std::ranges::max_element(beside, {}, [](const auto& one) { return one.second.size(); });
  if (crowded == beside.end()) return;
  const auto& [target, writes] = *crowded;
  if (writes.size() == 1 && beside.size() > 1)
    return finding.evidence.push_back(
        fmt::format("the same variable was written on {}", counted(beside.size(), "other rank")));
  for (const RemoteWrites::Write& write : std::span(writes).first(std::min(writes.size(), kMostWrites))) {
    const std::optional<job::Place> place = job::place_of_site(scene.job, *write.writer, write.access->site);
    finding.evidence.push_back(fmt::format("near miss: rank {} wrote the same variable on rank {}, with {}{}",
                                           write.writer->rank, target, call_name(write.access->call),
                                           job::at_text(place)));
    add_place(finding, place);
  }
}

// Where one PE collects from the others, those that are still to write.
void add_silent_ranks(Finding& finding, const Scene& scene, int32_t waiter,
                      std::span<const RemoteWrites::Write> writes) {
  std::set<int32_t> writers{waiter};
  for (const RemoteWrites::Write& write : writes) writers.insert(write.writer->rank);
  std::vector<int32_t> silent;
  for (const job::Rank& rank : scene.world.ranks)
    if (!writers.contains(rank.rank)) silent.push_back(rank.rank);
  if (silent.empty() || silent.size() + 1 >= writers.size()) return;
  finding.summary += fmt::format(" Most ranks have written it, but not {}.", ranks_text(silent));
  finding.evidence.push_back(fmt::format("rank {} {}", silent[0], doing_text(scene, silent[0])));
  finding.advice =
      fmt::format("Check whether {} should have written it too. If not, check the values that were written.",
                  ranks_text(silent));
}

// Where a value is handed from PE to PE, the wait at which it stopped: that PE was written, and wrote no
// other.
std::optional<Reason> where_it_stopped(const Scene& scene, const tape::Operation& unwritten) {
  const auto written = scene.writes.beside(tape::kNoPeer, unwritten);
  std::set<int32_t> writers;
  for (const auto& [target, writes] : written)
    for (const RemoteWrites::Write& write : writes) writers.insert(write.writer->rank);
  std::vector<Reason> stops;
  for (const auto& [target, writes] : written)
    for (const Wait& wait : scene.waits_of(target))
      if (const Need& need = wait.needs[0];
          need.want == Want::memory && need.operation.order == unwritten.order && !writers.contains(target))
        stops.push_back({&wait, &need});
  return stops.size() == 1 ? std::optional(stops[0]) : std::nullopt;
}

}  // namespace

RemoteWrites::RemoteWrites(const job::World& world) {
  for (const job::Rank& rank : world.ranks)
    for (const tape::Access& access : rank.tape.accesses)
      if (access.space == tape::kAllPes) by_target_[access.peer].push_back({&rank, &access});
}

std::vector<RemoteWrites::Write> RemoteWrites::into(int32_t target, const tape::Operation& wait) const {
  const auto found = by_target_.find(target);
  std::vector<Write> writes = found != by_target_.end() ? found->second : std::vector<Write>();
  std::erase_if(writes, [&](const Write& write) {
    return write.access->address >= wait.order + wait.bytes ||
           write.access->address + write.access->bytes <= wait.order;
  });
  std::sort(writes.begin(), writes.end(), [](const Write& a, const Write& b) { return a.time() > b.time(); });
  return writes;
}

std::map<int32_t, std::vector<RemoteWrites::Write>> RemoteWrites::beside(int32_t target,
                                                                         const tape::Operation& wait) const {
  std::map<int32_t, std::vector<Write>> all;
  for (const auto& [other, unused] : by_target_) {
    if (other == target) continue;
    if (std::vector<Write> writes = into(other, wait); !writes.empty()) all[other] = std::move(writes);
  }
  return all;
}

Finding wait_unsatisfied(Scene& scene, std::span<const Reason> waiters) {
  const auto earliest = [&]() -> const Reason& {
    return *std::ranges::min_element(
        waiters, {}, [](const Reason& one) { return one.rank().time_of(one.operation().since); });
  };
  const bool is_unwritten = scene.writes.into(earliest().rank().rank, earliest().operation()).empty();
  const std::optional<Reason> stop =
      is_unwritten ? where_it_stopped(scene, earliest().operation()) : std::nullopt;
  if (stop) waiters = {&*stop, 1};
  const Reason& first = earliest();
  const job::Rank& waiter = first.rank();
  const std::vector<RemoteWrites::Write> writes = scene.writes.into(waiter.rank, first.operation());
  Finding finding{.kind = job::Kind::wait_unsatisfied};
  // Waits elsewhere may only follow from the first.
  for (const Reason& reason : waiters) {
    const bool has_writer = reason.need->blamed && !reason.need->blamed->empty();
    if (&reason == &first || (!has_writer && writes.empty()))
      finding.culprits.push_back(has_writer ? reason.need->blamed->front() : reason.rank().rank);
  }
  finding.culprits = *make_set(std::move(finding.culprits));
  finding.summary = fmt::format("Rank {} {} for {}. ", waiter.rank, waited_text(scene, *first.wait),
                                condition_text(scene, first));

  for (const RemoteWrites::Write& write : std::span(writes).first(std::min(writes.size(), kMostLines))) {
    const std::optional<job::Place> place = job::place_of_site(scene.job, *write.writer, write.access->site);
    const std::string deed = fmt::format("{}{}", call_name(write.access->call), job::at_text(place));
    if (&write == writes.data())
      finding.summary += fmt::format("Rank {} wrote it last, with {}, and {}.", write.writer->rank, deed,
                                     doing_text(scene, write.writer->rank));
    finding.evidence.push_back(fmt::format("rank {} wrote it with {}, last at {}", write.writer->rank, deed,
                                           job::moment_text(scene.job, write.time())));
    if (finding.where.size() < 2) add_place(finding, place);
  }
  finding.evidence.push_back(fmt::format(
      "the wait began at {}", job::moment_text(scene.job, waiter.time_of(first.operation().since))));
  add_places(finding, scene, first);
  if (!writes.empty()) {
    add_place_of_rank(finding, scene, writes[0].writer->rank);
    finding.advice =
        "Check the value of that last write, whether it or a local store overwrote the awaited one, and "
        "whether another write was to follow.";
    add_silent_ranks(finding, scene, waiter.rank, writes);
    return finding;
  }
  finding.summary += "No rank is known to have written it.";
  const tape::Binary* owner = stacks::binary_at(waiter.loaded_binaries(), first.operation().buffer);
  if (const Mismatch* sizes = owner == nullptr ? scene.collectives.uneven_allocation(waiter) : nullptr) {
    Finding cause = collective_mismatch(scene, *sizes);
    cause.evidence.push_back("how it showed: " + finding.summary);
    add_places(cause, scene, first);
    return cause;
  }
  add_misdirected_writes(finding, scene, first);
  std::vector<int32_t> elsewhere;
  for (const job::Rank& rank : scene.world.ranks)
    if (job::state_of(rank) == "outside") elsewhere.push_back(rank.rank);
  if (!elsewhere.empty())
    finding.evidence.push_back(fmt::format("rank {} {}", elsewhere[0], doing_text(scene, elsewhere[0])));
  finding.advice =
      "Find the put or atomic that is to end this wait, and check its PE, its address and the branch that it "
      "is in.";
  return finding;
}

}  // namespace ranktape::diagnose
