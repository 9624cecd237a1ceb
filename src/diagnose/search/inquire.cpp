#include "diagnose/search/inquire.h"

#include <climits>

#include "base/quantities.h"

namespace ranktape::diagnose {
namespace {

using stacks::Frame;

constexpr size_t kMostFailing = 8;

// Open MPI 4 has each component in a file, and Open MPI 5 has them in its library.
bool is_in_component(const Frame& frame) {
  const std::string_view name = frame.function;
  return file_name(frame.module).starts_with("mca_") ||
         (name.starts_with("mca_") && name.find("_base_") == std::string_view::npos);
}

bool is_in_shared_memory(const Inside& inside) {
  const std::string names =
      inside.component ? inside.component->function + " " + std::string(file_name(inside.component->module))
                       : "";
  return std::ranges::any_of(std::array{"vader", "btl_sm", "osc_sm", "uct_mm", "_shm", "POSIX"},
                             [&](const char* part) { return names.find(part) != std::string::npos; });
}

Oddities oddities_of(const AnalyzedWorld& world, const job::Rank& rank, const job::Operation* call) {
  Oddities found;
  for (const job::Thread& thread : rank.threads)
    found.threads_inside += thread.is_programs() && thread.is_inside ? 1 : 0;
  const auto note_size = [&](const job::Operation& operation) {
    if (operation.bytes != tape::kNoSize && operation.bytes > INT_MAX) found.huge_bytes = operation.bytes;
  };
  std::ranges::for_each(rank.operations, note_size);
  const job::Comm* comm = call != nullptr ? rank.comm(call->comm) : nullptr;
  if (comm == nullptr) return found;
  note_size(*call);
  found.has_null_peer = tape::is_on_requests(tape::role(call->call)) && call->peer == tape::kNoPeer &&
                        call->tag != tape::kNoTag;
  found.is_between_groups = comm->remote.size != 0;
  const job::Collective* own = call->is_collective() ? comm->collective(call->collective_number) : nullptr;
  if (own == nullptr || own->element_bytes == 0) return found;
  for (const job::Rank& member : world.ranks) {
    const job::Comm* theirs = member.comm(comm->id);
    const job::Collective* other = theirs != nullptr ? theirs->collective(own->number) : nullptr;
    if (other == nullptr || other->element_bytes == 0 || other->element_bytes == own->element_bytes) continue;
    found.other_datatype = &member;
    found.element_bytes = own->element_bytes;
    found.other_element_bytes = other->element_bytes;
    break;
  }
  return found;
}

// A one-sided operation needs no call of its target's, and neither does a message that arrives early.
void find_served(const AnalyzedWorld& world, Inside& inside) {
  const bool has_own_data = std::ranges::any_of(inside.rank->operations,
                                                [](const job::Operation& own) { return own.is_message(); });
  const auto consider = [&](const job::Rank& peer, const job::Operation& operation) {
    const bool is_one_sided = tape::is_passive_target(tape::role(operation.call));
    if (operation.peer != inside.rank->rank ||
        !(is_one_sided || (operation.is_send() && !has_own_data && inside.served == nullptr)))
      return false;
    inside.served_rank = &peer;
    inside.served = &operation;
    return is_one_sided;
  };
  for (const job::Rank& peer : world.ranks) {
    if (&peer == inside.rank) continue;
    for (const job::Thread& thread : peer.threads)
      if (thread.is_inside && consider(peer, thread.call)) return;
    for (const job::Operation& operation : peer.operations)
      if (consider(peer, operation)) return;
  }
}

std::optional<Inside> inside_of_end(const AnalyzedWorld& world, const job::Rank& rank,
                                    const Explanation& error) {
  const Symptom symptom(world, rank, error);
  if (!symptom.is_in_library() || rank.end.kind == job::EndKind::aborted) return std::nullopt;
  const job::Thread* thread = rank.thread(rank.end.tid);
  Inside inside{&rank, thread != nullptr && rank.end.call != tape::Call::none ? &thread->call : nullptr};
  std::vector<Frame> frames = inner_frames(world.job, rank, world.details(rank).end_stack);
  // Below the library's last frame, only the function that it called there is of interest.
  const auto last = std::find_if(frames.rbegin(), frames.rend(),
                                 [](const Frame& one) { return one.origin == stacks::Origin::runtime; });
  if (last == frames.rend()) return inside;
  // An error handler's frames say how the error was reported, and not where it arose.
  // libucs is how all of UCX logs and aborts.
  const auto culpable = std::find_if(
      last, frames.rend(), [](const Frame& one) { return !file_name(one.module).starts_with("libucs."); });
  if (error.is<Signal>())
    inside.component = culpable != frames.rend() && !rank.end.is_trap() ? *culpable : *last;
  frames.erase(last.base() + (last != frames.rbegin() ? 1 : 0), frames.end());
  if (inside.call == nullptr || std::ranges::any_of(frames, is_progress)) find_served(world, inside);
  inside.stacks.push_back({std::move(frames), {rank.rank}});
  return inside;
}

Inside inside_of_wait(const AnalyzedWorld& world, const WaitEdge& waiter, const Ranks& waiting) {
  Inside inside{&waiter.rank(), &waiter.operation(), group_inner_stacks(world, sample_of(world, waiting))};
  for (const InnerStack& stack : inside.stacks) {
    const auto first = std::ranges::find_if(stack.frames, is_in_component);
    if (std::ranges::binary_search(stack.ranks, waiter.rank().rank))
      inside.component = first != stack.frames.end() ? *first : stack.frames[0];
  }
  return inside;
}

std::optional<Inside> inside_of(const AnalyzedWorld& world, const Explanation& error) {
  std::optional<Inside> inside;
  if (error.blame != job::Blame::unknown) return inside;
  if (const auto* stall = std::get_if<Stall>(&error.facts);
      stall != nullptr && stall->waiter.need->is_unexplained())
    inside = inside_of_wait(world, stall->waiter, {stall->waiter.rank().rank});
  if (const auto* flush = std::get_if<FlushStalled>(&error.facts);
      flush != nullptr && flush->silence == FlushStalled::Silence::unexplained)
    inside = inside_of_wait(world, flush->flush, {flush->flush.rank().rank});
  if (const auto* signal = std::get_if<Signal>(&error.facts);
      signal != nullptr && signal->child == nullptr && signal->rank->end.kind == job::EndKind::fault)
    inside = inside_of_end(world, *signal->rank, error);
  if (const auto* failure = std::get_if<LibraryError>(&error.facts))
    inside = inside_of_end(world, *failure->rank, error);
  if (inside) inside->oddities = oddities_of(world, *inside->rank, inside->call);
  return inside;
}

void add_system_failures(const AnalyzedWorld& world, const Explanation& plain, const Ranks& ranks,
                         Inquiry& inquiry) {
  constexpr size_t kMost = 3;
  std::vector<SystemFailure>& found = inquiry.system_failures;
  size_t allowance = world.detail_allowance();
  for (const int32_t number : ranks) {
    const job::Rank* rank = world.find(number);
    if (rank == nullptr || rank->incidents.empty()) continue;
    const std::vector<const job::Incident*> incidents =
        Symptom(world, *rank, plain).incidents<job::FailedSystemCall>();
    for (auto last = incidents.rbegin(); last != incidents.rend() && found.size() < kMost; ++last) {
      const SystemFailure failure(world.job, *rank, **last);
      if (!failure.is_routine() &&
          std::ranges::none_of(found, [&](const SystemFailure& one) { return one.is_like(failure); }))
        found.push_back(failure);
    }
    if (--allowance == 0) break;
  }
}

}  // namespace

void inquire(const AnalyzedWorld& world, Explanation& error, bool has_warnings) {
  const Explanation& plain = error.symptom ? *error.symptom : error;
  const bool is_hang = plain.outcome == job::Outcome::hang;
  Ranks failing = error.culprits;
  if (!error.symptom) append(failing, error.alike);
  failing = sorted(std::move(failing));

  Inquiry inquiry{inside_of(world, error), compare_ranks(world, failing)};
  for (const int32_t number : std::span(failing).first(std::min(failing.size(), kMostFailing)))
    if (const job::Rank* rank = world.find(number)) inquiry.failing.push_back(rank);
  if (error.blame != job::Blame::program)
    add_system_failures(world, plain, is_hang && failing.empty() ? plain.victims : plain.culprits, inquiry);
  if (inquiry.inside) {
    Inside& inside = *inquiry.inside;
    if (inquiry.failing.empty()) inquiry.failing.push_back(inside.rank);
    if (!error.is<Signal>()) inquiry.shared_address = find_shared_address(world.job);
    inside.objection = has_warnings ? Objection::mistake : objection_to_library(world, error, inquiry);
    if (inside.objection == Objection::none && (inside.wall = container_wall_of(world, *inside.rank))) {
      inside.objection = Objection::containers;
      if (is_in_shared_memory(inside)) error.blame = job::Blame::environment;
      error.is_proven = error.is_proven && error.blame == job::Blame::unknown;
    }
    if (inside.objection == Objection::none) {
      error.blame = job::Blame::library;
      // The program could still have corrupted the library's memory.
      error.is_proven = false;
    }
    if (inside.objection == Objection::bad_address) error.blame = job::Blame::program;
  }
  error.inquiry = std::make_shared<const Inquiry>(std::move(inquiry));
}

}  // namespace ranktape::diagnose
