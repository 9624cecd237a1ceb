#include "diagnose/joins/divergence.h"

#include <set>

#include "job/model/places.h"
#include "tape/terms/sites.h"

namespace ranktape::diagnose {
namespace {

// Equal in all ranks for one function that is called by one path through the program's own code. The branches
// inside a library do not count, and neither do the copies that an optimizer makes of a line.
using PathKey = uint64_t;
using Counts = std::map<PathKey, uint64_t>;

PathKey key_of(const job::Job& job, const job::Rank& rank, const job::Collective& call) {
  const std::vector<stacks::Frame> frames = job.frames_of_site(rank, call.site);
  const bool has_own = std::ranges::any_of(frames, &stacks::Frame::is_own);
  auto key = static_cast<uint64_t>(call.call);
  for (const stacks::Frame& frame : frames)
    if (frame.is_own || !has_own)
      key = frame.line != 0 ? mix(hash_text(frame.file, key), static_cast<uint64_t>(frame.line))
                            : mix(key, frame.offset);
  return key;
}

// Members whose collectives have been the same.
struct Course {
  const job::Rank* rank;
  const job::Comm* comm;
  Ranks ranks;
  Counts counts;
  std::map<PathKey, job::Collective> firsts;
  std::vector<PathKey> recent;  // of the communicator's history

  bool has_left() const { return comm->freed != 0 || rank->phase >= tape::Phase::finalizing; }
  bool has_called(PathKey key) const { return firsts.contains(key); }
  // Only as far back as the history goes.
  Counts counts_up_to(uint64_t number) const {
    Counts earlier = counts;
    for (size_t i = 0; i < recent.size(); i++)
      if (comm->history[i].number > number) earlier[recent[i]]--;
    return earlier;
  }
  std::optional<PathKey> key_at(uint64_t number) const {
    const job::Collective* call = comm->collective(number);
    return call != nullptr ? std::optional(recent[static_cast<size_t>(call - comm->history.data())])
                           : std::nullopt;
  }
};

// Nothing unless all its collectives have been counted.
std::optional<Course> course_of(const JoinedWorld& world, const job::Rank& rank, const job::Comm& comm) {
  Course course{&rank, &comm};
  std::map<std::pair<job::Site, tape::Call>, PathKey> keys;
  uint64_t total = 0;
  for (const job::CollectiveCount& one : world.details(rank).collective_counts) {
    if (one.comm != comm.id || one.count == 0) continue;
    const PathKey key = keys[{one.first.site, one.first.call}] = key_of(world.job, rank, one.first);
    course.counts[key] += one.count;
    total += one.count;
    job::Collective& first = course.firsts.try_emplace(key, one.first).first->second;
    if (one.first.number < first.number) first = one.first;
  }
  for (const job::Collective& call : comm.history) {
    const auto key = keys.find({call.site, call.call});
    if (key == keys.end()) return std::nullopt;
    course.recent.push_back(key->second);
  }
  return total == comm.collectives_entered ? std::optional(std::move(course)) : std::nullopt;
}

// The most common first. Empty if a member's is not known.
std::vector<Course> courses_of(const JoinedWorld& world, const RankSet& members, job::CommId id) {
  std::vector<Course> courses;
  std::map<std::pair<Counts, std::vector<PathKey>>, size_t> by_calls;
  std::map<uint64_t, size_t> by_looks;
  for (const int32_t number : members) {
    const job::Rank* rank = world.find(number);
    const job::Comm* comm = rank != nullptr ? rank->comm(id) : nullptr;
    if (comm == nullptr) return {};
    // In a large job, one member stands for all that are at the same place, after the same latest calls.
    uint64_t looks =
        mix(rank->fingerprints.place != 0 ? rank->fingerprints.place : static_cast<uint64_t>(number),
            comm->collectives_entered);
    for (const job::Collective& call : comm->history)
      looks = mix(looks, tape::site_below(tape::caller_of(call.site), call.site % tape::kPage));
    const auto [index, is_new] = by_looks.try_emplace(looks);
    if (is_new) {
      std::optional<Course> course =
          by_looks.size() <= world.detail_allowance() ? course_of(world, *rank, *comm) : std::nullopt;
      if (!course) return {};
      index->second = by_calls.try_emplace({course->counts, course->recent}, courses.size()).first->second;
      if (index->second == courses.size()) courses.push_back(std::move(*course));
    }
    courses[index->second].ranks.push_back(number);
  }
  std::ranges::stable_sort(courses, std::greater(), [](const Course& one) { return one.ranks.size(); });
  return courses;
}

// The numbers at which two members were at one and the same point of the program.
struct Lag {
  uint64_t behind;
  uint64_t ahead;  // or a number between that and `behind`, if the history does not reach it
};

// The number of the `nth` call by a path, or the last before the history if it is older. Nothing if it is
// still to come.
std::optional<uint64_t> number_of_call(const Course& course, PathKey key, uint64_t nth) {
  uint64_t count = course.has_called(key) ? course.counts.at(key) : 0;
  if (count < nth) return std::nullopt;
  for (size_t i = course.recent.size(); i-- > 0;)
    if (course.recent[i] == key && count-- == nth) return course.comm->history[i].number;
  return course.comm->collectives_entered - course.recent.size();
}

// By the latest call of `one`. If that is by the surplus path it seems early, and the last by another path
// tells.
std::optional<Lag> lag_of(const Course& one, const Course& other) {
  if (one.has_left() || one.recent.empty()) return std::nullopt;
  const Lag ends{one.comm->collectives_entered, other.comm->collectives_entered};
  if (other.has_left()) return ends.ahead < ends.behind ? std::optional(ends) : std::nullopt;
  size_t before = one.recent.size() - 1;
  while (before > 0 && one.recent[before] == one.recent.back()) before--;
  for (const size_t i : {one.recent.size() - 1, before}) {
    const job::Collective& call = one.comm->history[i];
    const std::optional<uint64_t> number =
        number_of_call(other, one.recent[i], one.counts_up_to(call.number)[one.recent[i]]);
    // With a root that changes, the two have only taken turns at that line.
    const job::Collective* theirs = other.comm->collective(number.value_or(0));
    if (number == call.number || (theirs != nullptr && theirs->root != call.root)) break;
    if (number && *number < call.number) return Lag{call.number, *number};
  }
  return std::nullopt;
}

// A path by which one course has more calls than another.
struct Surplus {
  const Course* more;
  const Course* fewer;
  PathKey key;
  uint64_t calls;
  uint64_t their_calls;
  std::optional<Lag> lag;

  const job::Collective& first() const { return more->firsts.at(key); }
  // Lower is the likelier cause. What only one side has called is no effect of an earlier parting. In a loop,
  // one call too few looks like nearly a round too many, so the smaller lag counts.
  std::array<uint64_t, 5> order() const {
    if (!lag) return {2, first().number};
    if (their_calls == 0) return {0, first().number};
    return {1, lag->behind - lag->ahead, more->comm->collectives_entered - lag->behind, more->ranks.size(),
            first().number};
  }
};

uint64_t distance(uint64_t a, uint64_t b) { return std::max(a, b) - std::min(a, b); }

// Lines that stand in for each other cancel out: the others have more calls of that function elsewhere.
void drop_alternatives(std::vector<Surplus>& surpluses, const Course& other, Counts own, Counts theirs) {
  for (const auto& entry : other.firsts) {
    const job::Collective& first = entry.second;
    const uint64_t missing = theirs[entry.first] - std::min(theirs[entry.first], own[entry.first]);
    const auto best = std::ranges::min_element(surpluses, {}, [&](const Surplus& one) {
      return std::tuple(one.first().call != first.call, distance(one.calls - one.their_calls, missing),
                        distance(one.first().number, first.number));
    });
    if (best == surpluses.end() || best->first().call != first.call) continue;
    best->their_calls += missing;
    if (best->their_calls >= best->calls) surpluses.erase(best);
  }
}

std::vector<Surplus> surpluses_behind_lag(const Course& one, const Course& other) {
  const std::optional<Lag> lag = lag_of(one, other);
  if (!lag) return {};
  const Counts own = one.counts_up_to(lag->behind);
  Counts theirs = other.counts_up_to(lag->ahead);
  std::vector<Surplus> surpluses;
  for (const auto& [key, calls] : own)
    if (calls > theirs[key]) surpluses.push_back({&one, &other, key, calls, theirs[key], lag});
  drop_alternatives(surpluses, other, own, theirs);
  if (lag->behind < one.comm->collectives_entered)
    std::erase_if(surpluses, [&](const Surplus& surplus) { return surplus.key != one.recent.back(); });
  // If they were level to the last call of a member that has left, they parted only there.
  if (other.has_left() && one.key_at(lag->ahead) == other.key_at(lag->ahead))
    std::erase_if(surpluses, [&](const Surplus& surplus) {
      return one.counts_up_to(lag->ahead)[surplus.key] <= surplus.their_calls;
    });
  return surpluses;
}

// The latest collective of `one` is its first by a new path, where `other` took one that they had always
// shared.
std::optional<Surplus> fresh_parting(const Course& one, const Course& other) {
  const uint64_t number = one.comm->collectives_entered;
  const std::optional<PathKey> key = one.key_at(number);
  const std::optional<PathKey> usual = other.key_at(number);
  if (!key || !usual || other.has_called(*key) || !one.has_called(*usual)) return std::nullopt;
  const job::Collective& first = one.firsts.at(*key);
  const bool had_agreed = one.firsts.at(*usual).number == other.firsts.at(*usual).number;
  if (first.number != number || !had_agreed || first.root == one.rank->rank) return std::nullopt;
  return Surplus{&one, &other, *key, 1, 0};
}

// Members that came to a line at different times take turns there, as with an owner that changes.
bool is_taken_in_turn(std::span<const Course> courses, PathKey key) {
  std::set<uint64_t> firsts;
  for (const Course& course : courses)
    if (course.has_called(key)) firsts.insert(course.firsts.at(key).number);
  return firsts.size() > 1;
}

// Zero if the histories do not reach the first surplus call.
uint64_t number_of_first(const Surplus& surplus) {
  if (surplus.their_calls == 0) return surplus.first().number;
  const Course& one = *surplus.more;
  const Course& other = *surplus.fewer;
  bool were_in_step = one.key_at(1) && other.key_at(1);
  for (const job::Collective& call : one.comm->history) {
    const std::optional<PathKey> key = one.key_at(call.number);
    const std::optional<PathKey> theirs = other.key_at(call.number);
    if (!key || !theirs) continue;
    if (key == surplus.key && key != theirs) return were_in_step ? call.number : 0;
    if (key != surplus.key && key == theirs)
      were_in_step = one.counts_up_to(call.number)[*key] == other.counts_up_to(call.number)[*key];
  }
  return 0;
}

std::vector<Surplus> surpluses_against_first(std::span<const Course> courses, bool has_mismatch) {
  std::vector<Surplus> all;
  for (const Course& course : courses.subspan(1)) {
    for (const auto& [one, other] :
         {std::pair(&course, courses.data()), std::pair(courses.data(), &course)}) {
      std::ranges::copy(surpluses_behind_lag(*one, *other), std::back_inserter(all));
      if (const std::optional<Surplus> fresh = has_mismatch ? std::nullopt : fresh_parting(*one, *other))
        all.push_back(*fresh);
    }
  }
  // Once a member has left, such turns have cancelled out.
  std::erase_if(
      all, [&](const Surplus& one) { return !one.fewer->has_left() && is_taken_in_turn(courses, one.key); });
  return all;
}

}  // namespace

std::optional<Divergence> find_divergence(const JoinedWorld& world, const job::Rank& member,
                                          const job::Comm& comm, bool has_mismatch) {
  if (!world.is_sure_everywhere(comm)) return std::nullopt;
  const std::vector<Course> courses = courses_of(world, world.collectives.members(member, comm), comm.id);
  const std::vector<Surplus> all =
      !courses.empty() ? surpluses_against_first(courses, has_mismatch) : std::vector<Surplus>();
  if (all.empty()) return std::nullopt;
  const Surplus& best = *std::ranges::min_element(all, {}, &Surplus::order);
  Divergence found{
      comm.id, {best.more->rank, {}, best.calls}, {best.fewer->rank, {}, best.their_calls}, best.first()};
  found.surplus.number = number_of_first(best);
  if (const job::Collective* matched = best.fewer->comm->collective(found.surplus.number))
    found.matched = *matched;
  found.has_rejoined = best.lag.has_value();
  for (size_t i = 0; i < best.more->recent.size(); i++)
    if (best.more->recent[i] != best.key) found.usual = best.more->comm->history[i].site;

  // Each other course has been compared with the first, and is like that unless it differs by this path.
  const bool has_first_more = best.more == courses.data();
  for (const Course& course : courses) {
    const bool differs = std::ranges::any_of(all, [&](const Surplus& one) {
      return one.key == best.key && (has_first_more ? one.fewer : one.more) == &course &&
             &course != courses.data();
    });
    const bool has_more =
        best.fewer->has_called(best.key) ? differs != has_first_more : course.has_called(best.key);
    append((has_more ? found.more : found.fewer).ranks, course.ranks);
  }
  for (Divergence::Party* party : {&found.more, &found.fewer}) party->ranks = sorted(std::move(party->ranks));
  return found;
}

}  // namespace ranktape::diagnose
