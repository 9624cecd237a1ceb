// enlarge RECORDING RANKS NEW: makes a synthetic recording of a large job from that of a small one, whose
// ranks all wait in collectives of MPI_COMM_WORLD. Its culprit becomes one rank, and a victim all the others.
#include <fmt/format.h>

#include <cstring>

#include "job/events.h"
#include "job/recording.h"
#include "tape/io/files.h"
#include "tape/io/host_file.h"
#include "tape/io/image.h"

namespace {

using namespace ranktape;

constexpr int32_t kRanksPerHost = 100;
constexpr int32_t kTemplateCulprit = 1;

tape::ProcessImages copy_of(const job::Rank& model, int32_t rank, int32_t size) {
  tape::Tape tape = model.tape;
  tape.process.mpi_rank = tape.process.launcher_rank = rank;
  tape.process.mpi_size = tape.process.launcher_size = size;
  tape.process.start.monotonic_ns -= static_cast<uint64_t>(rank);  // tells the copies of a host apart
  tape.ranges[0].count = size;
  tape.ranges[1].first = rank;
  for (tape::Comm& comm : tape.comms)
    if (comm.id == tape::kWorldComm) comm.members.size = static_cast<uint32_t>(size);
  return {model.view, tape::tables_image(tape).finish(), tape::ending_image(tape)};
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return fmt::print(stderr, "usage: enlarge RECORDING RANKS NEW\n"), 2;
  stacks::Symbols symbols;
  const job::Job small = job::read_recording(arguments[1], symbols, job::Depth::events);
  const std::vector<job::Rank>& models = small.worlds.at(0).ranks;
  const int32_t size = std::stoi(arguments[2]);
  const int32_t culprit = size * 2 / 3;
  const tape::HostFacts& facts = small.hosts.at(models[0].host.name);
  const std::array histories{job::history_of(models[0]), job::history_of(models.at(kTemplateCulprit))};
  const std::filesystem::path to = arguments[3];
  std::filesystem::create_directory(to);
  bool is_written = job::write_manifest(to, small.manifest);
  for (int32_t first = 0; first < size; first += kRanksPerHost) {
    std::vector<tape::ProcessImages> images;
    std::vector<const tape::ProcessImages*> processes;
    images.reserve(kRanksPerHost);
    for (int32_t rank = first; rank < std::min(first + kRanksPerHost, size); rank++)
      processes.push_back(
          &images.emplace_back(copy_of(models.at(rank == culprit ? kTemplateCulprit : 0), rank, size)));
    tape::HostView host = models[0].host;
    host.name = fmt::format("node{}", first / kRanksPerHost);
    host.processes = static_cast<uint32_t>(processes.size());
    is_written = is_written &&
                 tape::replace_file(
                     to / (host.name + ".0" + tape::kSavedSuffix),
                     tape::encode_host_file(host, facts, processes, [&](size_t i) {
                       return histories[first + static_cast<int32_t>(i) == culprit ? kTemplateCulprit : 0];
                     }));
  }
  return is_written ? 0 : 1;
}
