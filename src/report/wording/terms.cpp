#include "report/wording/terms.h"

#include <fmt/format.h>
#include <cmath>

#include "job/model/addresses.h"

namespace ranktape::report {
namespace {

std::string peer_text(int32_t peer) {
  if (peer <= tape::kFirstFarPeer) return "a process outside this world";
  switch (peer) {
    case tape::kAnyPeer: return "any rank";
    case tape::kNoPeer: return "MPI_PROC_NULL";
    case tape::kForeignPeer: return "a process outside this world";
    default: return fmt::format("rank {}", peer);
  }
}

}  // namespace

std::string_view call_name(tape::Call call) {
  const std::string_view name = tape::info(call).name;
  return name.empty() ? "an unknown call" : name;
}

std::string moment_text(const job::Job& job, job::Time time, bool is_estimate) {
  const double seconds = static_cast<double>(static_cast<int64_t>(time - job.start)) / kSecond;
  return is_estimate ? fmt::format("{:.1f} s or soon after", std::floor(seconds * 10) / 10)
                     : fmt::format("{:.3f} s", seconds);
}

std::string comm_text(const job::Job& job, const job::Rank& rank, job::CommId id) {
  const job::Comm* comm = rank.comm(id);
  if (comm == nullptr) return "a communicator that was not recorded";
  if (id == tape::kAllPes && comm->kind == tape::CommKind::active_set) return "all PEs";
  if (comm->kind == tape::CommKind::active_set)
    return (comm->call != tape::Call::none ? "the team of " : "the active set of ") +
           ranks_text(comm->members.members());
  const std::string_view name = comm->name;
  if ((id == tape::kWorldComm || id == tape::kSelfComm) && name.starts_with("MPI_")) return std::string(name);
  const std::string_view noun = comm->kind == tape::CommKind::window ? "window"
                                : comm->kind == tape::CommKind::file ? "file"
                                : tape::is_persistent(comm->call)    ? "persistent request"
                                : comm->remote.size != 0             ? "intercommunicator"
                                                                     : "communicator";
  if (!name.empty()) return fmt::format("{} \"{}\"", noun, name);
  if (comm->call == tape::Call::none) return fmt::format("an unnamed {}", noun);
  // One call makes all the parts of a split.
  const bool is_part = comm->kind == tape::CommKind::communicator && !comm->members.ranges.empty() &&
                       static_cast<int32_t>(comm->members.size) < rank.numbering.mpi_size &&
                       !comm->spans_worlds;
  return fmt::format("the {}{} from {}{}", noun, is_part ? " of " + ranks_text(comm->members.members()) : "",
                     tape::info(comm->call).name, at_text(job::place_of_site(job, rank, comm->site)));
}

std::string unready_text(const job::Partitions& partitions) {
  return partitions.ready + 1 == partitions.all
             ? fmt::format("partition {} of 0 to {} not ready", partitions.missing, partitions.ready)
             : fmt::format("{} of {} partitions not ready", partitions.all - partitions.ready,
                           partitions.all);
}

std::string reduction_name(uint8_t reduction) {
  constexpr std::array kNames = {"MPI_OP_NULL", "MPI_MAX",    "MPI_MIN",    "MPI_SUM",     "MPI_PROD",
                                 "MPI_LAND",    "MPI_BAND",   "MPI_LOR",    "MPI_BOR",     "MPI_LXOR",
                                 "MPI_BXOR",    "MPI_MAXLOC", "MPI_MINLOC", "MPI_REPLACE", "MPI_NO_OP"};
  return reduction < kNames.size() ? kNames[reduction] : "an operation of the program's own";
}

std::string signature_text(const tape::Signature& signature) {
  if (signature.is_uniform()) return fmt::format("MPI_{}", signature.runs[0].type().name);
  std::vector<std::string> parts;
  uint64_t left = signature.period_bytes;
  for (const tape::TypeRun& run : signature.runs) {
    const uint64_t count = run.bytes != 0 ? std::min<uint64_t>(run.count, left / run.bytes) : 0;
    if (count == 0) break;
    parts.push_back(fmt::format("{}MPI_{}", count > 1 ? fmt::format("{} ", count) : "", run.type().name));
    left -= count * run.bytes;
  }
  if (left != 0 || parts.empty()) parts.emplace_back("...");
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

std::string envelope_text(const job::Job& job, const job::Rank& rank, const job::Operation& operation) {
  std::vector<std::string> parts;
  if (operation.is_collective()) {
    if (operation.root >= 0) parts.push_back(fmt::format("root {}", operation.root));
  } else if (operation.is_message() || operation.peer != tape::kNoPeer) {
    const job::Comm* comm = rank.comm(operation.comm);
    const bool is_no_member =
        operation.peer == tape::kForeignPeer && comm != nullptr && comm->is_sure() && comm->remote.size == 0;
    parts.push_back((operation.is_receive_or_probe() ? "from " : "to ") +
                    (is_no_member ? fmt::format("a rank outside 0 to {}", comm->members.size - 1)
                                  : peer_text(operation.peer)));
  }
  if (operation.tag >= 0) parts.push_back(fmt::format("tag {}", operation.tag));
  if (operation.tag == tape::kAnyTag) parts.emplace_back("any tag");
  if (operation.bytes != tape::kNoSize) parts.push_back(size_text(operation.bytes));
  if (operation.partitions.all != 0) parts.push_back(unready_text(operation.partitions));
  if (operation.comm != 0 && !(operation.comm == tape::kAllPes && !operation.is_collective()))
    parts.push_back("on " + comm_text(job, rank, operation.comm));
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string function_text(const stacks::Frame& frame) {
  return short_name(job::place_of_frame({}, frame).function);
}

std::string line_text(const job::Place& place) {
  if (place.line == 0) return fmt::format(" ({})", short_name(place.function));
  return fmt::format(" ({}:{})", file_name(place.file), place.line);
}

std::string at_text(const std::optional<job::Place>& place) {
  if (!place) return "";
  return place->callee.empty()
             ? line_text(*place)
             : fmt::format(" (in {}, {}", short_name(place->callee), line_text(*place).substr(2));
}

std::string callee_text(const job::Place& place) { return short_name(place.callee) + line_text(place); }

std::string call_text(tape::Call call, const std::optional<job::Place>& place) {
  return place && !place->callee.empty() ? callee_text(*place)
                                         : fmt::format("{}{}", call_name(call), at_text(place));
}

std::string whereabouts_text(const job::Job& job, const job::Peers& peers, const job::Rank& rank,
                             uint64_t address) {
  if (address < tape::kPage) return address == 0 ? "is a null pointer" : "is just past a null pointer";
  const job::Whereabouts at = job::locate(job, rank, address);
  const auto into = [&](uint64_t start) { return counted(address - start, "byte") + " into"; };
  const std::string rights = at.mapping != nullptr ? fmt::format(" ({})", at.mapping->permissions) : "";
  if (at.window != nullptr)
    return fmt::format("is {} {}", into(at.window->window.base), comm_text(job, rank, at.window->id));
  if (at.segment != nullptr) {
    const job::Rank* owner = peers.owner_of_segment(rank, at.segment->identity);
    return fmt::format("{} {} {} segment {}", at.segment->life.ended == 0 ? "is" : "was",
                       into(at.segment->address),
                       owner == &rank     ? "its own"
                       : owner != nullptr ? fmt::format("rank {}'s", owner->rank)
                                          : "a peer's",
                       at.segment->name);
  }
  if (at.binary != nullptr) {
    const stacks::Symbol* symbol = job::symbol_at(job, *at.binary, address);
    return fmt::format("is in {}{}{}", symbol != nullptr ? symbol->readable() + " of " : "", at.binary->path,
                       rights);
  }
  if (at.region != nullptr)
    return fmt::format("is {} the memory that {}{} registered", into(at.region->address),
                       tape::info(at.region->life.call).name,
                       at_text(job::place_of_site(job, rank, at.region->life.site)));
  if (at.mapping == nullptr) return job.details(rank).was_mapped(address) ? "" : "is not mapped";
  if (at.mapping->contains(rank.end.stack_anchor)) return "is on the thread's stack";
  if (at.mapping->path == "[heap]") return "is on the heap";
  return fmt::format("is in {}{}", at.mapping->path.empty() ? "anonymous memory" : at.mapping->path, rights);
}

std::string owner_text(const job::Rank& rank, const job::Rank* owner) {
  return owner == &rank ? "its own" : owner != nullptr ? fmt::format("rank {}", owner->rank) : "a peer";
}

std::string endpoint_text(const job::Peers& peers, const job::Rank& rank, const job::Endpoint& endpoint) {
  const job::Rank* peer = peers.with_id(endpoint.peer);
  return fmt::format("endpoint {} -> {}{}", rank.rank, peer != nullptr ? std::to_string(peer->rank) : "?",
                     endpoint.transports.empty() ? "" : fmt::format(" ({})", endpoint.transports));
}

std::string segment_text(const job::Peers& peers, const job::Rank& rank, const job::Segment& segment) {
  return fmt::format("{} of {}, {} at {:#x}", segment.name,
                     owner_text(rank, peers.owner_of_segment(rank, segment.identity)),
                     size_text(segment.bytes), segment.address);
}

std::string region_text(const job::Region& region) {
  return "region " + range_text(region.address, region.bytes) +
         (region.key != 0 ? fmt::format(", rkey {:#x}", region.key) : "");
}

std::string key_text(const job::Peers& peers, const job::RemoteKey& key) {
  const job::Rank* peer = peers.with_id(key.peer);
  return peer != nullptr ? fmt::format("remote key of rank {}", peer->rank) : "key";
}

std::string status_text(job::UcxStatus status) {
  constexpr std::array kNames = {"NO_MESSAGE",
                                 "NO_RESOURCE",
                                 "IO_ERROR",
                                 "NO_MEMORY",
                                 "INVALID_PARAM",
                                 "UNREACHABLE",
                                 "INVALID_ADDR",
                                 "NOT_IMPLEMENTED",
                                 "MESSAGE_TRUNCATED",
                                 "NO_PROGRESS",
                                 "BUFFER_TOO_SMALL",
                                 "NO_ELEM",
                                 "SOME_CONNECTS_FAILED",
                                 "NO_DEVICE",
                                 "BUSY",
                                 "CANCELED",
                                 "SHMEM_SEGMENT",
                                 "ALREADY_EXISTS",
                                 "OUT_OF_RANGE",
                                 "TIMED_OUT",
                                 "EXCEEDS_LIMIT",
                                 "UNSUPPORTED",
                                 "REJECTED",
                                 "NOT_CONNECTED",
                                 "CONNECTION_RESET"};
  // The errors count down from -1.
  const auto number = static_cast<int64_t>(status);
  if (const auto index = static_cast<uint64_t>(~number); index < kNames.size())
    return fmt::format("UCS_ERR_{}", kNames[index]);
  return number == -80 ? "UCS_ERR_ENDPOINT_TIMEOUT" : fmt::format("status {}", number);
}

}  // namespace ranktape::report
