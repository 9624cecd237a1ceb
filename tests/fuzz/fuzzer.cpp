// The project's own readers under libFuzzer. RANKTAPE_FUZZ chooses one, and fuzz.py makes its seeds.
//
// Checksums would turn nearly every mutation away, so an input holds plain records, which are packed here.
#include <fmt/format.h>
#include <sys/mman.h>

#include "cli/run/fault_rules.h"
#include "cli/run/site_file.h"
#include "job/load/bundle.h"
#include "job/load/clocks.h"
#include "job/load/input.h"
#include "job/load/manifest_file.h"
#include "report/json.h"
#include "report/listing.h"
#include "report/markdown.h"
#include "report/timeline.h"

namespace {

using namespace ranktape;

tape::FilePart file_of(const char* name, std::string_view bytes) {
  auto file = std::make_shared<const tape::Descriptor>(memfd_create("input", 0));
  tape::write_all(file->get(), bytes);
  return {name, std::move(file), 0, bytes.size()};
}

// Records are parted by this mark, and begin with a byte each for their kind and their process.
std::string packed_records(std::string_view input) {
  constexpr std::string_view kMark = "\n#record\n";
  if (!input.starts_with(kMark)) return std::string(input);
  std::string file;
  while (input.size() >= kMark.size() + 2) {
    input.remove_prefix(kMark.size());
    const std::string_view record = input.substr(0, input.find(kMark, 2));
    tape::append_record(file, static_cast<tape::RecordKind>(record[0]), static_cast<uint8_t>(record[1]),
                        record.substr(2));
    input.remove_prefix(record.size());
  }
  return file;
}

// Real binaries would take all the time, and are libdw's to read.
void show(job::Job job, const stacks::Symbols& symbols) {
  static std::FILE* const nowhere = std::fopen("/dev/null", "w");
  job.frames_at = [](const job::Rank&, uint64_t address) {
    return std::vector<stacks::Frame>{{"f", "f.c", static_cast<int32_t>(address % 5), "m", address,
                                       static_cast<stacks::Origin>(address / 8 % 4)}};
  };
  job.symbols_of = [](const tape::Binary&) { return std::span<const stacks::Symbol>(); };
  // The largest job that is allowed takes seconds, and shows nothing new.
  for (job::World& world : job.worlds)
    if (world.size > 1000) return;
  const report::WordedDiagnosis diagnosis = report::diagnosis_of(job, report::Extra::times);
  job::align_by_causality(job);
  report::report_text(job, diagnosis, {.width = 80});
  report::report_json(job, diagnosis, symbols, false);
  report::report_markdown(job, diagnosis, symbols);
  report::write_jsonl(nowhere, job, {});
}

void fuzz_tape(std::string_view input, stacks::Symbols& symbols) {
  job::LoneProcess lone{.host = {.now = {1, 1, 1}, .finished = true}};
  tape::read_image(input, lone.process.tape);
  lone.events = std::make_shared<const tape::History>(tape::read_history(input));
  lone.process.tape.ending_stack.clear();
  for (const tape::Thread& thread : lone.process.tape.threads)
    lone.process.view.threads.push_back({.tid = static_cast<int32_t>(thread.tid), .quiet_ns = 100 * kSecond});
  job::Assembly assembly(symbols);
  assembly.add_process(lone);
  lone.process.view.pid++;
  lone.process.tape.process.mpi_rank ^= 1;
  assembly.add_process(lone);
  show(assembly.finish({}), symbols);
}

void fuzz_host(std::string_view input, stacks::Symbols& symbols) {
  job::Assembly assembly(symbols);
  assembly.job.manifest.hang_after_ns = kSecond;
  assembly.add_files({file_of("host.tapes", packed_records(input))}, {true, input.size() % 2 == 0 ? 1024 : 0},
                     job::Depth::events, {});
  show(assembly.finish({}), symbols);
}

void fuzz_bundle(std::string_view input, stacks::Symbols& symbols) {
  if (input.starts_with("\n#record\n")) {
    job::Assembly assembly(symbols);
    return job::add_bundle(assembly, {file_of("code.symbols", packed_records(input))}, symbols, {});
  }
  const tape::FilePart file = file_of("bundle", input);
  show(job::read_input(std::array{fmt::format("/proc/self/fd/{}", file.holder->get())}, symbols,
                       job::Depth::events),
       symbols);
}

void fuzz_manifest(std::string_view input) {
  const std::optional<job::ManifestFile> file = job::parse_manifest_file(input);
  if (!file) return;
  const std::array jobs{
      report::ListedJob{"recording", file->manifest, file->synopsis.value_or(job::Synopsis{})}};
  report::listing_text(jobs, true);
  report::counts_text(jobs);
  report::listing_json(jobs);
}

// Whatever the file holds, the job must get options that it can run with.
void fuzz_site_file(std::string_view input) noexcept {
  const tape::FilePart file = file_of("site", input);
  setenv(cli::kSiteFileVariable, fmt::format("/proc/self/fd/{}", file.holder->get()).c_str(), 1);
  cli::parse_options({}, cli::read_site_defaults().texts);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  static const std::string_view target = getenv("RANKTAPE_FUZZ");
  const std::string_view input(bytes, size);
  stacks::Symbols symbols;
  try {
    if (target == "tape") fuzz_tape(input, symbols);
    if (target == "host") fuzz_host(input, symbols);
    if (target == "bundle") fuzz_bundle(input, symbols);
    if (target == "manifest") fuzz_manifest(input);
    if (target == "site") fuzz_site_file(input);
    if (target == "rule") cli::checked_rules(input);
  } catch (const UserError&) {
    // A refusal is a right answer.
  }
  return 0;
}
