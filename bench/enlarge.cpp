// enlarge RECORDING RANKS NEW: makes a synthetic recording of a large job from that of a small one, whose
// ranks all wait in collectives of MPI_COMM_WORLD. Its culprit becomes one rank, and a victim all the others.
#include <fmt/format.h>

#include <cstring>

#include "job/recording.h"
#include "tape/files.h"
#include "tape/host_file.h"

namespace {

using namespace ranktape;
using tape::SectionKind;

constexpr int32_t kRanksPerHost = 64;
constexpr int32_t kTemplateCulprit = 1;

class Image {
 public:
  template <typename Entries>
  Image& add(SectionKind kind, const Entries& entries) {
    bytes_.resize((bytes_.size() + 7) / 8 * 8);
    header_.sections[header_.section_count++] = {kind,          {}, 0, sizeof entries[0], bytes_.size(),
                                                 entries.size()};
    bytes_.append(reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof entries[0]);
    return *this;
  }
  std::string bytes() {
    return bytes_.replace(0, sizeof header_, reinterpret_cast<const char*>(&header_), sizeof header_);
  }

 private:
  tape::Header header_{tape::kMagic, tape::kVersion, 0, {}};
  std::string bytes_ = std::string(sizeof(tape::Header), '\0');
};

tape::ProcessImages copy_of(const job::Rank& model, int32_t rank, int32_t size) {
  tape::Tape tape = model.tape;
  tape.process.mpi_rank = tape.process.launcher_rank = rank;
  tape.process.mpi_size = tape.process.launcher_size = size;
  tape.process.start.monotonic_ns -= static_cast<uint64_t>(rank);  // tells the copies of a host apart
  tape.ranges[0].count = size;
  tape.ranges[1].first = rank;
  for (tape::Comm& comm : tape.comms)
    if (comm.id == tape::kWorldComm) comm.members.size = static_cast<uint32_t>(size);
  Image events;
  for (const tape::Ring& ring : tape.rings) events.add(ring.kind, ring.events);
  Image tables;
  tables.add(SectionKind::process, std::array{tape.process})
      .add(SectionKind::text, tape.text)
      .add(SectionKind::threads, tape.threads);
  tables.add(SectionKind::comms, tape.comms)
      .add(SectionKind::ranges, tape.ranges)
      .add(SectionKind::modules, tape.modules);
  tables.add(SectionKind::workers, tape.workers)
      .add(SectionKind::endpoints, tape.endpoints)
      .add(SectionKind::segments, tape.segments);
  return {model.view, tables.bytes(), Image().add(SectionKind::ending, std::array{tape.ending}).bytes(),
          events.bytes()};
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return fmt::print(stderr, "usage: enlarge RECORDING RANKS NEW\n"), 2;
  stacks::Symbols symbols;
  const job::Job small = job::read_recording(arguments[1], symbols, job::Depth::events);
  const std::vector<job::Rank>& models = small.worlds.at(0).ranks;
  const int32_t size = std::stoi(arguments[2]);
  const std::filesystem::path to = arguments[3];
  std::filesystem::create_directory(to);
  bool is_written = job::write_manifest(to, small.manifest);
  for (int32_t first = 0; first < size; first += kRanksPerHost) {
    std::vector<tape::ProcessImages> images;
    std::vector<const tape::ProcessImages*> processes;
    images.reserve(kRanksPerHost);
    for (int32_t rank = first; rank < std::min(first + kRanksPerHost, size); rank++)
      processes.push_back(
          &images.emplace_back(copy_of(models.at(rank == size * 2 / 3 ? kTemplateCulprit : 0), rank, size)));
    tape::HostView host = models[0].host;
    host.name = fmt::format("node{}", first / kRanksPerHost);
    host.processes = static_cast<uint32_t>(processes.size());
    is_written = is_written && tape::replace_file(to / (host.name + ".0" + tape::kSavedSuffix),
                                                  tape::encode_host_file(host, processes));
  }
  return is_written ? 0 : 1;
}
