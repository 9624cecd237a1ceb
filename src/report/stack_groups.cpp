#include "report/stack_groups.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantities.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

using stacks::Frame;
using stacks::Origin;

constexpr size_t kOuterFrames = 4;
constexpr size_t kInnerFrames = 8;

std::string frame_text(const job::Rank& rank, const Frame& frame, bool internals) {
  std::string text = job::place_of_frame(rank, frame).function;
  if (!internals) text = short_name(text);
  if (frame.line != 0 && (internals || frame.is_own))
    text += fmt::format(" {}:{}", file_name(frame.file), frame.line);
  if (internals && !frame.function.empty())
    text += fmt::format(" [{}{}]", file_name(frame.module), frame.inlined ? ", inlined" : "");
  return text;
}

// `frames` is outermost first. Of a stack that crashed, the innermost few are kept, and "..." marks those
// left out.
std::vector<Frame> folded(std::vector<Frame> frames, bool has_crashed) {
  constexpr ptrdiff_t kCrashFrames = 6;
  const auto is_start_up = [](const Frame& frame) {
    return frame.function == "_start" || (frame.is_in_libc() && frame.function != "exit");
  };
  // A stripped program has no name for its entry point, which is the one frame outside libc's.
  const auto second = frames.begin() + (frames.size() > 2 && is_start_up(frames[1]) ? 1 : 0);
  if (const auto first = std::find_if_not(second, frames.end(), is_start_up); first != frames.end())
    frames.erase(frames.begin(), first);
  // Python starts a thread, and the script of `python -m`, below frames of its library.
  const auto own = std::ranges::find(frames, Origin::user, &Frame::origin);
  if (own != frames.end() && std::all_of(frames.begin(), own + 1, std::mem_fn(&Frame::is_python)))
    frames.erase(frames.begin(), own);
  std::erase_if(frames, [](const Frame& frame) { return frame.file.starts_with("<frozen importlib"); });
  // The ranks of `ranktape demo` begin below its command line.
  const auto command_line = std::find_if(frames.rbegin(), frames.rend(), [](const Frame& frame) {
    return frame.function.find("ranktape::cli::") != std::string::npos;
  });
  if (command_line != frames.rbegin()) frames.erase(frames.begin(), command_line.base());
  // abort() and the like have frames of their own below the function that was called.
  while (has_crashed && frames.size() > 1 && frames.back().is_in_libc() &&
         frames[frames.size() - 2].is_in_libc())
    frames.pop_back();
  const auto into_mpi = std::ranges::find(frames, Origin::runtime, &Frame::origin);
  const bool has_own = std::ranges::any_of(frames, &Frame::is_own);
  std::vector<Frame> kept;
  bool is_folding = false;
  for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
    const bool is_shown =
        has_own ? frame->is_own
                : frame->origin == Origin::user || (frame < into_mpi && into_mpi != frames.end());
    // A Fortran binding is better known by the function that it calls.
    if (is_folding && kept.back().origin == Origin::runtime && frame->function.starts_with("MPI_") &&
        !kept.back().function.starts_with("MPI_") && kept.back().function != "...") {
      kept.back() = *frame;
      continue;
    }
    if (is_shown || !is_folding || frame == into_mpi ||
        (has_crashed && frames.end() - frame <= kCrashFrames)) {
      kept.push_back(*frame);
      // A function that has left by a tail call is known only to its caller.
      if (!is_shown && !is_folding && frame != frames.begin() && !frame[-1].callee.empty() &&
          frame->origin != Origin::runtime && !frame->is_in_libc())
        kept.back().function = frame[-1].callee;
    } else if (has_crashed && kept.back().function != "...") {
      kept.push_back({.function = "...", .origin = Origin::system});
    }
    is_folding = !is_shown;
  }
  return kept;
}

// What the tape alone tells of a rank whose stack could not be taken.
std::vector<std::string> lines_without_stack(const job::Job& job, const job::Rank& rank) {
  const job::Thread* thread = rank.main_thread();
  const job::State state = rank.state();
  if (thread == nullptr || state == job::State::finished) return {fmt::format("({})", name(state))};
  const std::optional<job::Place> place = job::place_of_site(job, rank, thread->call.site);
  const std::string_view call = tape::info(thread->call.call).name;
  const std::string note = state == job::State::killed ? "killed" : "no stack";
  if (!thread->is_inside || !place)
    return {fmt::format("({}; {} {}{})", note, thread->is_inside ? "in" : "after", call, at_text(place))};
  return {
      place->function + (place->line != 0 ? fmt::format(" {}:{}", file_name(place->file), place->line) : ""),
      fmt::format("{} ({})", call, note)};
}

// Whether it is of another thread than the main one, and its lines.
using Key = std::pair<bool, std::vector<std::string>>;

std::vector<Key> keys_of(const job::Job& job, const job::Rank& rank, bool internals) {
  const tape::RawStack* main = job.main_stack(rank);
  std::vector<std::string> lines =
      main != nullptr ? stack_lines(job, rank, *main, internals) : lines_without_stack(job, rank);
  if (rank.is_stopped() && !lines.empty()) lines.back() += " (stopped)";
  std::vector<Key> keys{{false, std::move(lines)}};
  for (const tape::RawStack& stack : job.details(rank).stacks) {
    if (main == nullptr || stack.tid == main->tid) continue;
    // Idle workers of a thread pool have no frame of the program's own, and libc starts those of MPI.
    const std::vector<Frame> frames = job.frames(rank, stack);
    const Frame* own = job::own_frame(frames);
    if (internals || (own != nullptr && !own->is_in_libc()))
      keys.emplace_back(true, stack_lines(job, rank, stack, internals));
  }
  return keys;
}

}  // namespace

std::vector<std::string> stack_lines(const job::Job& job, const job::Rank& rank, const tape::RawStack& stack,
                                     bool internals) {
  std::vector<Frame> frames = job.frames(rank, stack);
  std::reverse(frames.begin(), frames.end());
  const bool is_fault = &stack == &job.details(rank).end_stack && rank.end.kind == job::EndKind::fault;
  if (!internals) frames = folded(std::move(frames), is_fault);
  std::vector<std::string> lines;
  if (stack.truncated) lines.emplace_back("...");
  for (size_t first = 0, last = 0; first < frames.size(); first = last) {
    while (last < frames.size() && frames[last].offset == frames[first].offset &&
           frames[last].function == frames[first].function)
      last++;
    lines.push_back(frame_text(rank, frames[first], internals) +
                    (last - first > 1 ? fmt::format(" ({} times)", last - first) : ""));
  }
  if (!internals && lines.size() > kOuterFrames + kInnerFrames + 1) {
    lines.erase(lines.begin() + kOuterFrames + 1, lines.end() - kInnerFrames);
    lines[kOuterFrames] = "...";
  }
  return lines;
}

std::vector<StackGroup> group_stacks(const job::Job& job, const job::World& world,
                                     std::span<const int32_t> culprits, bool internals) {
  std::map<Key, std::vector<int32_t>> alike;
  std::map<std::pair<uint64_t, job::State>, std::vector<std::vector<int32_t>*>> by_fingerprint;
  for (const job::Rank& rank : world.ranks) {
    const uint64_t fingerprint = internals ? rank.fingerprints.stacks : rank.fingerprints.place;
    auto& lists = by_fingerprint[{fingerprint, rank.state()}];
    if (fingerprint == 0) lists.clear();
    if (lists.empty())
      for (Key& key : keys_of(job, rank, internals)) lists.push_back(&alike[std::move(key)]);
    for (std::vector<int32_t>* ranks : lists)
      if (ranks->empty() || ranks->back() != rank.rank) ranks->push_back(rank.rank);
  }

  std::vector<StackGroup> groups;
  groups.reserve(alike.size());
  for (auto& [key, ranks] : alike) groups.push_back({std::move(ranks), key.second, key.first});
  const auto order = [&](const StackGroup& group) {
    const bool is_innocent = std::ranges::none_of(
        group.ranks, [&](int32_t rank) { return std::ranges::binary_search(culprits, rank); });
    return std::tuple(is_innocent, group.of_other_threads, group.ranks.size(), group.ranks[0]);
  };
  std::vector<std::pair<decltype(order(groups[0])), size_t>> keys;
  for (size_t i = 0; i < groups.size(); i++) keys.emplace_back(order(groups[i]), i);
  std::ranges::sort(keys);
  std::vector<StackGroup> ordered;
  ordered.reserve(groups.size());
  for (const auto& [key, index] : keys) ordered.push_back(std::move(groups[index]));
  return ordered;
}

}  // namespace ranktape::report
