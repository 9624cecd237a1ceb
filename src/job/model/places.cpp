#include "job/model/places.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"

namespace ranktape::job {

const stacks::Frame* own_frame(std::span<const stacks::Frame> frames) {
  for (const stacks::Frame& frame : frames)
    if (frame.origin == stacks::Origin::user && frame.function != "_start") return &frame;
  // A program that the system installed has no frame outside the system's directories.
  const auto last = std::find_if(frames.rbegin(), frames.rend(), [](const stacks::Frame& frame) {
    return frame.origin == stacks::Origin::runtime;
  });
  return last != frames.rend() && last != frames.rbegin() ? &*last.base() : nullptr;
}

Place place_of_frame(const Rank& rank, const stacks::Frame& frame) {
  const std::string address = frame.module.empty()
                                  ? fmt::format("{:#x}", frame.offset)
                                  : fmt::format("{}+{:#x}", file_name(frame.module), frame.offset);
  return {rank.rank, frame.function.empty() ? address : frame.function, frame.file, frame.line};
}

std::optional<Place> place_of_site(const Job& job, const Rank& rank, Site site) {
  if (site == 0) return std::nullopt;
  const std::vector<stacks::Frame> frames = job.frames_at(rank, site - 1);
  const stacks::Frame* frame = own_frame(frames);
  if (frame == nullptr && frames[0].origin == stacks::Origin::system) frame = frames.data();
  return frame != nullptr ? std::optional(place_of_frame(rank, *frame)) : std::nullopt;
}

std::optional<Place> place_of_thread(const Job& job, const Rank& rank, int32_t tid) {
  // The site comes first: below a call, the stack may be in a callback or a tool.
  const Thread* thread = rank.thread(tid);
  std::optional<Place> place =
      thread != nullptr && thread->is_inside ? place_of_site(job, rank, thread->call.site) : std::nullopt;
  const tape::RawStack* stack = job.details(rank).stack_of(tid);
  if (stack == nullptr || (place && place->line != 0)) return place;
  const std::vector<stacks::Frame> frames = job.frames(rank, *stack);
  const stacks::Frame* frame = own_frame(frames);
  // Once main has returned, no frame is the program's.
  if (frame == nullptr || frame->is_in_libc()) return std::nullopt;
  return place_of_frame(rank, *frame);
}

std::optional<Place> place_of_wait(const Job& job, const Rank& rank, const Thread& thread) {
  const std::optional<Place> place = place_of_site(job, rank, thread.call.site);
  return place && place->line != 0 ? place : place_of_thread(job, rank, thread.tid);
}

std::optional<Place> place_of_operation(const Job& job, const Rank& rank, const Operation& operation) {
  for (const Thread& thread : rank.threads)
    if (thread.is_inside && thread.call.since == operation.since && thread.call.site == operation.site)
      return place_of_thread(job, rank, thread.tid);
  return place_of_site(job, rank, operation.site);
}

}  // namespace ranktape::job
