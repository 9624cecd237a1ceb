#include "job/words.h"
#include "tape/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>

namespace ranktape::job {
namespace {

constexpr size_t kLongestList = 80;

std::string peer_text(int32_t peer) {
  switch (peer) {
    case tape::kAnyPeer: return "any rank";
    case tape::kNoPeer: return "MPI_PROC_NULL";
    case tape::kForeignPeer: return "a process outside this world";
    default: return fmt::format("rank {}", peer);
  }
}

}  // namespace

std::string rank_list(std::span<const int32_t> ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] - int64_t{1} == ranks[last]) last++;
    runs.push_back(first == last
                       ? std::to_string(ranks[first])
                       : fmt::format("{}{}{}", ranks[first], last == first + 1 ? ',' : '-', ranks[last]));
  }
  return fmt::to_string(fmt::join(runs, ","));
}

std::optional<int32_t> parse_number(std::string_view text) {
  text = tape::trimmed(text);
  int32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && number >= 0 ? std::optional(number)
                                                                                 : std::nullopt;
}

std::optional<std::vector<std::pair<int32_t, int32_t>>> parse_rank_list(std::string_view text) {
  std::vector<std::pair<int32_t, int32_t>> ranges;
  for (size_t begin = 0; begin <= text.size();) {
    const std::string_view item = text.substr(begin, text.find(',', begin) - begin);
    const size_t dash = item.find('-');
    const std::optional<int32_t> first = parse_number(item.substr(0, dash));
    const std::optional<int32_t> last =
        dash == std::string_view::npos ? first : parse_number(item.substr(dash + 1));
    if (!first || !last || *last < *first) return std::nullopt;
    ranges.emplace_back(*first, *last);
    begin += item.size() + 1;
  }
  return ranges;
}

std::string ranks_text(std::vector<int32_t> ranks) {
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  std::string list = rank_list(ranks);
  if (list.size() > kLongestList)
    list = fmt::format("{},... ({} in all)", list.substr(0, list.rfind(',', kLongestList)), ranks.size());
  return ranks.empty() ? "no rank" : (ranks.size() == 1 ? "rank " : "ranks ") + list;
}

std::string capitalized(std::string text) {
  if (!text.empty()) text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return text;
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string duration_text(uint64_t ns) {
  const uint64_t seconds = ns / tape::kSecond;
  if (ns < tape::kMillisecond) return fmt::format("{} us", ns / 1000);
  if (seconds == 0) return fmt::format("{} ms", ns / tape::kMillisecond);
  if (seconds < 10) return fmt::format("{}.{} s", seconds, ns % tape::kSecond / (tape::kSecond / 10));
  if (seconds < 120) return fmt::format("{} s", seconds);
  if (seconds < 7200) return fmt::format("{} min {} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {} min", seconds / 3600, seconds % 3600 / 60);
}

std::string size_text(uint64_t bytes) {
  if (bytes < 16 << 10) return counted(bytes, "byte");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); unit++) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits[unit]);
}

std::string signal_name(int32_t signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

std::string ucx_text(const tape::Process& process) {
  return process.ucx_major == 0
             ? "UCX"
             : fmt::format("UCX {}.{}.{}", process.ucx_major, process.ucx_minor, process.ucx_release);
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string short_name(std::string function) {
  constexpr std::string_view kUnnamed = "(anonymous namespace)::";
  for (size_t at = 0; (at = function.find(kUnnamed)) != std::string::npos;)
    function.erase(at, kUnnamed.size());
  const bool has_parameters = function.ends_with(')') || function.ends_with(") const");
  if (has_parameters && function.find('{') == std::string::npos &&
      function.find("operator") == std::string::npos)
    function.resize(std::min(function.size(), function.find('(', 1)));
  return function;
}

std::string moment_text(const Job& job, uint64_t time) {
  return fmt::format("{:.3f} s", static_cast<double>(static_cast<int64_t>(time - job.start)) / tape::kSecond);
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
