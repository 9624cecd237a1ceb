// enlarge RECORDING RANKS NEW [SHAPE]: makes a synthetic recording of a large hang from that of a real one of
// two ranks. Each rank of the new job is a copy of one of those, with its number and its peer changed.
//
//   missing    Rank 0 waits in a collective for rank 1. Rank RANKS * 2 / 3 becomes the missing one. (The
//   default.) chain      Rank 0 waits for a message from rank 1. Each now waits for the one before, and rank
//   0 for rank 1. pairs      The same, but each waits for its neighbour, which waits for it. flush      Rank
//   0 flushes a window to rank 1. Each now flushes to the next. flush-all  The same in MPI_Win_flush_all,
//   with nothing to tell which target it waits for.
#include <fmt/format.h>

#include <future>

#include "job/load/recording.h"
#include "tape/io/image.h"

namespace {

using namespace ranktape;

constexpr int32_t kRanksPerHost = 100;
// `report` reads neither the events nor the raw memory of a large job, and a million ranks' would fill a
// disk.
constexpr int32_t kMostWholeRanks = 100'000;

class Enlarger {
 public:
  Enlarger(const job::Job& small, int32_t size, std::string shape) : size_(size), shape_(std::move(shape)) {
    const auto& source = dynamic_cast<const job::RecordedRanks&>(*small.source);
    for (const job::Rank& rank : std::span(small.worlds.at(0).ranks).first(2)) {
      models_.push_back(source.records_of(rank).value());
      histories_.push_back(size <= kMostWholeRanks ? source.raw_history(rank) : tape::History{});
      if (size <= kMostWholeRanks) continue;
      models_.back().tape.ending_stack.clear();
      models_.back().tape.ending_maps.clear();
    }
    host_ = *source.origin_of(small.worlds[0].ranks[0]).host;
    facts_ = small.hosts.at(host_.name);
  }

  std::string host_file(int32_t first, const std::string& name) const {
    std::deque<tape::ProcessImages> images;
    std::vector<const tape::ProcessImages*> processes;
    for (int32_t rank = first; rank < std::min(first + kRanksPerHost, size_); rank++)
      processes.push_back(&images.emplace_back(copy_for(rank)));
    tape::HostView host = host_;
    host.name = name;
    host.processes = static_cast<uint32_t>(processes.size());
    return tape::encode_host_file(host, facts_, processes, [&](size_t i) {
      return histories_[model_of(first + static_cast<int32_t>(i))];
    });
  }

 private:
  size_t model_of(int32_t rank) const { return shape_ == "missing" && rank == size_ * 2 / 3 ? 1 : 0; }

  int32_t peer_of(int32_t rank) const {
    if (shape_ == "chain") return rank == 0 ? 1 : rank - 1;
    return shape_ == "pairs" ? rank ^ 1 : (rank + 1) % size_;
  }

  void renumber(tape::Tape& tape, int32_t rank) const {
    tape.process.mpi_rank = tape.process.launcher_rank = rank;
    tape.process.mpi_size = tape.process.launcher_size = size_;
    tape.process.start.monotonic_ns -= static_cast<uint64_t>(rank);  // tells the copies of a host apart
    for (tape::Range& range : tape.ranges)
      range = range.count == 1 ? tape::Range{0, 1, rank, 1} : tape::Range{0, size_, 0, 1};
    for (tape::Comm& comm : tape.comms)
      if (comm.members.size > 1) comm.members.size = static_cast<uint32_t>(size_);
  }

  void redirect(tape::Tape& tape, int32_t rank) const {
    const int32_t peer = peer_of(rank);
    const auto redirect_peer = [&](int32_t& one) { one = one == 1 ? peer : one == 0 ? rank : one; };
    // A worker of the peer becomes the one with the same position in the copy that is the peer now.
    const auto redirect_uuid = [&](uint64_t& uuid) {
      const std::vector<tape::Worker>& theirs = models_[1].tape.workers;
      const auto found = std::ranges::find(theirs, uuid, &tape::Worker::uuid);
      uuid = found == theirs.end()
                 ? 0
                 : mix(static_cast<uint64_t>(found - theirs.begin() + 1), static_cast<uint64_t>(peer));
    };
    for (tape::Thread& thread : tape.threads)
      if (thread.call.action != tape::Action::collective) redirect_peer(thread.call.peer);
    for (tape::Channel& channel : tape.channels) redirect_peer(channel.peer);
    for (tape::Access& access : tape.accesses) redirect_peer(access.peer);
    for (size_t i = 0; i < tape.workers.size(); i++)
      tape.workers[i].uuid = mix(i + 1, static_cast<uint64_t>(rank));
    for (tape::Endpoint& endpoint : tape.endpoints) redirect_uuid(endpoint.peer_uuid);
    for (tape::Flush& flush : tape.flushes) redirect_uuid(flush.peer_uuid);
  }

  tape::ProcessImages copy_for(int32_t rank) const {
    const tape::RecordedProcess& model = models_[model_of(rank)];
    tape::Tape tape = model.tape;
    renumber(tape, rank);
    if (shape_ != "missing") redirect(tape, rank);
    if (shape_ == "flush-all") {
      tape.channels.clear();
      for (tape::Thread& thread : tape.threads)
        if (thread.call.call == tape::Call::MPI_Win_flush)
          std::tie(thread.call.call, thread.call.peer) =
              std::pair(tape::Call::MPI_Win_flush_all, tape::kAnyPeer);
    }
    return {model.view, tape::tables_image(tape).finish(), tape::ending_image(tape)};
  }

  int32_t size_;
  std::string shape_;
  std::vector<tape::RecordedProcess> models_;
  std::vector<tape::History> histories_;
  tape::HostView host_;
  tape::HostFacts facts_;
};

}  // namespace

int main(int count, char** arguments) try {
  const std::string shape = count == 5 ? arguments[4] : "missing";
  const std::array<std::string_view, 5> shapes = {"missing", "chain", "pairs", "flush", "flush-all"};
  if ((count != 4 && count != 5) || std::ranges::find(shapes, shape) == shapes.end())
    return fmt::print(stderr, "usage: enlarge RECORDING RANKS NEW [{}]\n", fmt::join(shapes, "|")), 2;
  stacks::Symbols symbols;
  const job::Job small = job::read_recording(arguments[1], symbols, job::Depth::events);
  const int32_t size = std::stoi(arguments[2]);
  const Enlarger enlarger(small, size, shape);
  const std::filesystem::path to = arguments[3];
  std::filesystem::create_directory(to);
  const auto write_hosts = [&](int32_t start, int32_t step) {
    for (int32_t host = start; host * kRanksPerHost < size; host += step) {
      const std::string name = fmt::format("node{}", host);
      if (!tape::replace_file(to / (name + ".0" + tape::kSavedSuffix),
                              enlarger.host_file(host * kRanksPerHost, name)))
        return false;
    }
    return true;
  };
  std::future<bool> odd_hosts = std::async(write_hosts, 1, 2);
  return write_hosts(0, 2) && odd_hosts.get() && job::write_manifest(to, small.manifest) ? 0 : 1;
} catch (const std::exception& error) {
  return std::fprintf(stderr, "enlarge: %s\n", error.what()), 1;
}
