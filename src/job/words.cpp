#include "job/words.h"
#include "tape/format/variables.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>

namespace ranktape::job {
namespace {

std::string peer_text(int32_t peer) {
  switch (peer) {
    case tape::kAnyPeer: return "any rank";
    case tape::kNoPeer: return "MPI_PROC_NULL";
    case tape::kForeignPeer: return "a process outside this world";
    default: return fmt::format("rank {}", peer);
  }
}

}  // namespace

std::string ucx_text(const tape::Process& process) {
  return process.ucx_major == 0
             ? "UCX"
             : fmt::format("UCX {}.{}.{}", process.ucx_major, process.ucx_minor, process.ucx_release);
}

std::string moment_text(const Job& job, uint64_t time) {
  return fmt::format("{:.3f} s", static_cast<double>(static_cast<int64_t>(time - job.start)) / kSecond);
}

std::string comm_text(const Job& job, const Rank& rank, uint64_t id) {
  const tape::Comm* comm = rank.comm(id);
  if (comm == nullptr) return "a communicator that was not recorded";
  if (comm->kind == tape::CommKind::active_set)
    return id == tape::kAllPes ? "all PEs"
                               : "the active set of " + ranks_text(rank.tape.members(comm->members));
  const std::string_view name = tape::bounded(comm->name);
  if ((id == tape::kWorldComm || id == tape::kSelfComm) && name.starts_with("MPI_")) return std::string(name);
  const std::string_view noun = comm->kind == tape::CommKind::window ? "window"
                                : comm->kind == tape::CommKind::file ? "file"
                                : comm->remote.size != 0             ? "intercommunicator"
                                                                     : "communicator";
  if (!name.empty()) return fmt::format("{} \"{}\"", noun, name);
  if (comm->call == tape::Call::none) return fmt::format("an unnamed {}", noun);
  // One call makes all the parts of a split.
  const bool is_part = comm->kind == tape::CommKind::communicator && comm->members.range_count != 0 &&
                       static_cast<int32_t>(comm->members.size) < rank.tape.process.mpi_size &&
                       (comm->flags & tape::Comm::kForeign) == 0;
  return fmt::format("the {}{} from {}{}", noun,
                     is_part ? " of " + ranks_text(rank.tape.members(comm->members)) : "",
                     tape::info(comm->call).name, at_text(place_of_site(job, rank, comm->site)));
}

std::string envelope_text(const Job& job, const Rank& rank, const tape::Operation& operation) {
  using tape::Action;
  std::vector<std::string> parts;
  const bool receives = operation.action == Action::receive || operation.action == Action::probe;
  if (operation.action == Action::collective) {
    if (operation.peer >= 0) parts.push_back(fmt::format("root {}", operation.peer));
  } else if ((operation.action != Action::transfer && operation.action != Action::none) ||
             operation.peer != tape::kNoPeer) {
    const tape::Comm* comm = rank.comm(operation.comm);
    const bool is_no_member =
        operation.peer == tape::kForeignPeer && comm != nullptr && comm->flags == 0 && comm->remote.size == 0;
    parts.push_back((receives ? "from " : "to ") +
                    (is_no_member ? fmt::format("a rank outside 0 to {}", comm->members.size - 1)
                                  : peer_text(operation.peer)));
  }
  if (operation.tag >= 0) parts.push_back(fmt::format("tag {}", operation.tag));
  if (operation.tag == tape::kAnyTag) parts.emplace_back("any tag");
  if (operation.bytes != tape::kNoSize) parts.push_back(size_text(operation.bytes));
  if (operation.comm != 0 && !(operation.comm == tape::kAllPes && operation.action != Action::collective))
    parts.push_back("on " + comm_text(job, rank, operation.comm));
  return fmt::to_string(fmt::join(parts, ", "));
}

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

std::optional<Place> place_of_site(const Job& job, const Rank& rank, uint64_t site) {
  if (site == 0) return std::nullopt;
  const std::vector<stacks::Frame> frames = job.frames_at(rank, site - 1);
  const stacks::Frame* frame = own_frame(frames);
  if (frame == nullptr && frames[0].origin == stacks::Origin::system) frame = frames.data();
  return frame != nullptr ? std::optional(place_of_frame(rank, *frame)) : std::nullopt;
}

std::optional<Place> place_of_thread(const Job& job, const Rank& rank, uint64_t tid) {
  // The site comes first: below a call, the stack may be in a callback or a tool.
  for (const tape::Thread& thread : rank.tape.threads) {
    std::optional<Place> place =
        thread.tid == tid && thread.inside != 0 ? place_of_site(job, rank, thread.call.site) : std::nullopt;
    if (place && place->line != 0) return place;
    if (place && rank.stack_of(tid) == nullptr) return place;
  }
  const tape::RawStack* stack = rank.stack_of(tid);
  if (stack == nullptr) return std::nullopt;
  const std::vector<stacks::Frame> frames = job.frames(rank, *stack);
  const stacks::Frame* frame = own_frame(frames);
  // Once main has returned, no frame is the program's.
  if (frame == nullptr || frame->is_in_libc()) return std::nullopt;
  return place_of_frame(rank, *frame);
}

std::optional<Place> place_of_operation(const Job& job, const Rank& rank, const tape::Operation& operation) {
  for (const tape::Thread& thread : rank.tape.threads)
    if (thread.inside != 0 && thread.call.since == operation.since && thread.call.site == operation.site)
      return place_of_thread(job, rank, thread.tid);
  return place_of_site(job, rank, operation.site);
}

std::string at_text(const std::optional<Place>& place) {
  if (!place) return "";
  if (place->line == 0) return fmt::format(" ({})", place->function);
  return fmt::format(" ({}:{})", file_name(place->file), place->line);
}

}  // namespace ranktape::job
