#include "job/model/places.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"

namespace ranktape::job {

namespace {

using stacks::Frame;
using stacks::Origin;

// The symbol of a C++ template has its return type and its arguments, which the program does not write.
std::string without_types(const std::string& function) {
  if (function.find('<') == std::string::npos || function.find("operator") != std::string::npos)
    return function;
  std::string name;
  int depth = 0;
  for (const char letter : short_name(function)) {
    depth += (letter == '<') - (letter == '>');
    if (depth == 0 && letter != '>') name += letter;
  }
  return name.substr(name.rfind(' ') + 1);
}

// The function that `caller`, one of `frames`, has called. Empty if that is MPI's, by any of its bindings, or
// the language's.
std::string callee_of(std::span<const Frame> frames, const Frame& caller) {
  if (&caller == frames.data() || (&caller)[-1].origin == Origin::runtime ||
      (&caller)[-1].is_in_language_library())
    return "";
  const std::string& name = !caller.callee.empty() ? caller.callee : (&caller)[-1].function;
  // A PMPI tool defines functions of those names.
  return name.starts_with("MPI_") || name.starts_with("mpi_") ? "" : without_types(name);
}

// `frames` lead to a call.
Place place_of_caller(const Rank& rank, std::span<const Frame> frames, const Frame& caller) {
  Place place = place_of_frame(rank, caller);
  place.callee = callee_of(frames, caller);
  return place;
}

bool is_same_call(const Frame& a, const Frame& b) {
  if (a.line != 0) return a.line == b.line && a.file == b.file && a.function == b.function;
  return a.module == b.module && a.offset == b.offset;
}

}  // namespace

const Frame* own_frame(std::span<const Frame> frames) {
  const auto first_that = [&](auto holds) {
    const auto found = std::ranges::find_if(
        frames, [&](const Frame& frame) { return frame.function != "_start" && holds(frame); });
    return found != frames.end() ? &*found : nullptr;
  };
  if (const Frame* frame = first_that([](const Frame& one) { return one.is_own && one.line != 0; }))
    return frame;
  // A stripped program has no name for its entry point, which is the one frame outside libc's.
  const bool ends_in_start = frames.size() > 1 && frames[frames.size() - 2].is_in_libc();
  if (const Frame* frame = first_that(
          [&](const Frame& one) { return one.is_own && !(ends_in_start && &one == &frames.back()); }))
    return frame;
  if (const Frame* frame = first_that([](const Frame& one) { return one.origin == Origin::user; }))
    return frame;
  // A program that the system installed has no frame outside the system's directories.
  const auto last = std::find_if(frames.rbegin(), frames.rend(),
                                 [](const Frame& frame) { return frame.origin == Origin::runtime; });
  return last != frames.rend() && last != frames.rbegin() ? &*last.base() : nullptr;
}

Place place_of_frame(const Rank& rank, const Frame& frame) {
  const std::string address = frame.module.empty()
                                  ? fmt::format("{:#x}", frame.offset)
                                  : fmt::format("{}+{:#x}", file_name(frame.module), frame.offset);
  return {rank.rank,   frame.function.empty() ? address : frame.function, frame.file, frame.line, "",
          frame.is_own};
}

std::optional<Place> place_of_call(const Rank& rank, std::span<const Frame> frames) {
  const Frame* frame = own_frame(frames);
  if (frame == nullptr && !frames.empty() && frames[0].origin == Origin::system) frame = frames.data();
  return frame != nullptr ? std::optional(place_of_caller(rank, frames, *frame)) : std::nullopt;
}

std::optional<Place> place_of_site(const Job& job, const Rank& rank, Site site) {
  return place_of_call(rank, job.frames_of_site(rank, site));
}

std::optional<Place> place_of_thread(const Job& job, const Rank& rank, int32_t tid) {
  // The site comes first: below a call, the stack may be in a callback or a tool.
  const Thread* thread = rank.thread(tid);
  std::optional<Place> place =
      thread != nullptr && thread->is_inside ? place_of_site(job, rank, thread->call.site) : std::nullopt;
  const tape::RawStack* stack = job.details(rank).stack_of(tid);
  if (stack == nullptr || (place && place->is_own_line())) return place;
  const std::vector<Frame> frames = job.frames(rank, *stack);
  const Frame* frame = own_frame(frames);
  // Once main has returned, no frame is the program's.
  if (frame == nullptr || frame->is_in_libc()) return std::nullopt;
  return place_of_caller(rank, frames, *frame);
}

std::optional<Place> place_of_wait(const Job& job, const Rank& rank, const Thread& thread) {
  const std::optional<Place> place = place_of_site(job, rank, thread.call.site);
  return place && place->is_own_line() ? place : place_of_thread(job, rank, thread.tid);
}

std::optional<Place> place_of_operation(const Job& job, const Rank& rank, const Operation& operation) {
  for (const Thread& thread : rank.threads)
    if (thread.is_inside && thread.call.since == operation.since && thread.call.site == operation.site)
      return place_of_thread(job, rank, thread.tid);
  return place_of_site(job, rank, operation.site);
}

std::optional<std::array<Place, 2>> places_of_parting(const Rank& one, std::span<const Frame> ones,
                                                      const Rank& other, std::span<const Frame> others) {
  const auto [here, there] =
      std::mismatch(ones.rbegin(), ones.rend(), others.rbegin(), others.rend(), is_same_call);
  if (here == ones.rend() || there == others.rend() || here->origin == Origin::runtime ||
      there->origin == Origin::runtime || here->module != there->module || here->function != there->function)
    return std::nullopt;
  return std::array{place_of_caller(one, ones, *here), place_of_caller(other, others, *there)};
}

}  // namespace ranktape::job
