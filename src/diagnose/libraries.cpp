// Libraries that have gone, that take each other's names, or that were built against another release.
#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "diagnose/below.h"
#include "job/words.h"
#include "tape/format/variables.h"

namespace ranktape::diagnose {
namespace {

using stacks::Origin;
using stacks::Symbol;

bool is_in_loader(const Symptom& symptom) {
  return std::any_of(symptom.frames.begin(), symptom.frames.end(), [](const stacks::Frame& frame) {
    return file_name(frame.module).starts_with("ld-linux");
  });
}

// A run off the end of an array lands just past a mapping.
bool is_overrun(const Symptom& symptom) {
  constexpr uint64_t kLongestStep = 256;
  return symptom.address % tape::kPage < kLongestStep &&
         job::was_mapped(symptom.rank, symptom.address - symptom.address % tape::kPage - 1);
}

const Symbol* export_named(const job::Job& job, const tape::Binary& binary, std::string_view name) {
  for (const Symbol& symbol : job.symbols_of(binary))
    if (symbol.is_exported && symbol.name == name) return &symbol;
  return nullptr;
}

const tape::Binary* binary_of(const job::Rank& rank, const stacks::Frame& frame) {
  for (const tape::Binary& binary : rank.loaded_binaries())
    if (binary.path == frame.module) return &binary;
  return nullptr;
}

std::string sort_text(const Symbol& symbol) {
  return symbol.is_function ? "a function" : "a variable of " + counted(symbol.bytes, "byte");
}

Finding clash(const Symptom& symptom, const tape::Binary& loser, const Symbol& lost,
              const tape::Binary& winner, const Symbol& won) {
  const std::string name = lost.readable();
  Finding finding{.kind = job::Kind::symbol_clash, .culprits = {symptom.rank.rank}};
  finding.summary = fmt::format(
      "On rank {}, {} and {} both define {}, and {} was bound to the other's definition.", symptom.rank.rank,
      file_name(loser.path), file_name(winner.path), name, file_name(loser.path));
  finding.evidence = {fmt::format("{} defines {} as {}", loser.path, name, sort_text(lost)),
                      fmt::format("{} comes first in the search order, and defines it as {}, at {:#x}",
                                  winner.path, sort_text(won), winner.bias + won.offset)};
  finding.advice = fmt::format("Rename {}, make it static or hidden, or link {} with -Wl,-Bsymbolic.", name,
                               file_name(loser.path));
  return finding;
}

// The faulting code meant its own definition, and reached another's, which is of another sort or smaller.
std::optional<Finding> clash_of_data(const Symptom& symptom, const tape::Binary& user) {
  const job::Job& job = symptom.scene.job;
  for (const tape::Binary& other : symptom.rank.loaded_binaries()) {
    if (&other == &user || symptom.address < other.low) continue;
    const bool holds = symptom.address < other.high;
    for (const Symbol& mine : job.symbols_of(user)) {
      if (!mine.is_exported || (!holds && symptom.address - other.high >= mine.bytes)) continue;
      const Symbol* theirs = export_named(job, other, mine.name);
      if (theirs == nullptr || symptom.address - other.bias - theirs->offset >= mine.bytes) continue;
      Finding finding = clash(symptom, user, mine, other, *theirs);
      finding.proven =
          mine.is_function != theirs->is_function || (!mine.is_function && mine.bytes != theirs->bytes);
      // A program holds copies of its libraries' variables, by design.
      if (finding.proven || other.low != symptom.rank.binaries()[0].low) return finding;
    }
  }
  return std::nullopt;
}

// A library called a function that it has itself, and got another library's.
std::optional<Finding> clash_of_code(const Symptom& symptom) {
  const job::Job& job = symptom.scene.job;
  const auto& frames = symptom.frames;
  const auto callee = std::find_if(frames.begin(), frames.end(),
                                   [](const auto& frame) { return frame.origin != Origin::system; });
  if (callee == frames.end() || callee->origin != Origin::user) return std::nullopt;
  const auto caller =
      std::find_if(callee, frames.end(), [&](const auto& frame) { return frame.module != callee->module; });
  const tape::Binary* winner = binary_of(symptom.rank, *callee);
  const tape::Binary* loser = caller != frames.end() ? binary_of(symptom.rank, *caller) : nullptr;
  if (winner == nullptr || loser == nullptr || caller->origin == Origin::system) return std::nullopt;
  const Symbol* won = job::symbol_at(job, *winner, winner->bias + caller[-1].offset);
  const Symbol* lost = won != nullptr && won->is_exported ? export_named(job, *loser, won->name) : nullptr;
  // Weak definitions, and those of a preloaded library, are meant to stand in for others.
  const bool is_preloaded =
      symptom.rank.setting("LD_PRELOAD").find(file_name(winner->path)) != std::string_view::npos;
  if (lost == nullptr || lost->is_weak || won->is_weak || is_preloaded) return std::nullopt;
  return clash(symptom, *loser, *lost, *winner, *won);
}

}  // namespace

std::optional<Finding> unloaded_library(const Symptom& symptom) {
  if (!symptom.is_fault() || symptom.end.signal != SIGSEGV) return std::nullopt;
  const job::Rank& rank = symptom.rank;
  const job::Whereabouts now = job::locate(rank, symptom.address);
  const bool is_jump = symptom.address == rank.tape.ending.registers.pc;
  const bool suspects_runtime = is_jump || symptom.is_in_library() || is_in_loader(symptom);

  // Ranges are used again and again. The best witness has a function or variable at that very place.
  const tape::Binary* gone = nullptr;
  const Symbol* symbol = nullptr;
  for (const tape::Binary& binary : rank.unloaded_binaries()) {
    if (symptom.address < binary.low || symptom.address >= binary.high ||
        (tape::is_runtime_library(binary.path) && !suspects_runtime))
      continue;
    const Symbol* there = job::symbol_at(symptom.scene.job, binary, symptom.address);
    if (there != nullptr && there->is_function != is_jump) there = nullptr;
    if (gone != nullptr && (symbol != nullptr || there == nullptr)) continue;
    gone = &binary;
    symbol = there;
  }
  if (gone == nullptr ||
      (now.binary != nullptr && now.binary->path == gone->path && now.binary->low == gone->low))
    return std::nullopt;
  if (symbol == nullptr && (now.mapping || now.segment != nullptr || is_overrun(symptom)))
    return std::nullopt;

  const tape::Module& module =
      *std::find_if(rank.tape.modules.begin(), rank.tape.modules.end(), [&](const tape::Module& one) {
        return one.unloaded != 0 && one.low == gone->low && rank.text_at(one.path) == gone->path;
      });
  const uint64_t unloaded = rank.time_of(module.unloaded);
  Finding finding{.kind = job::Kind::unloaded_library, .culprits = {rank.rank}};
  finding.proven = symbol != nullptr && !now.mapping && !is_overrun(symptom);
  finding.summary = fmt::format(
      "Rank {} {} {}{}, which it had unloaded {} before.", rank.rank, is_jump ? "called" : "touched",
      symbol != nullptr ? symbol->readable() + " of "
      : is_jump         ? "code of "
                        : "memory of ",
      file_name(gone->path), duration_text(symptom.time - std::min(symptom.time, unloaded)));
  finding.evidence.push_back(fmt::format("address {:#x} is at offset {:#x} of {}, which had {} until {}",
                                         symptom.address, symptom.address - gone->bias, gone->path,
                                         range_text(gone->low, gone->high - gone->low),
                                         job::moment_text(symptom.scene.job, unloaded)));
  if (now.mapping)
    finding.evidence.push_back(
        "the range has been used again: the address now " +
        job::whereabouts_text(symptom.scene.job, symptom.scene.peers, rank, symptom.address));
  finding.advice = fmt::format(
      "Something still points into {0}: a list that it joined, a callback, or a thread. Undo that in a "
      "destructor of {0}, or link it with -Wl,-z,nodelete.",
      file_name(gone->path));
  return finding;
}

std::optional<Finding> symbol_clash(const Symptom& symptom) {
  if (symptom.end.kind != job::EndKind::fault) return std::nullopt;
  // The access may be made on the code's behalf, as by memcpy, or be a jump from it.
  const auto own = std::find_if(
      symptom.frames.begin() +
          (symptom.frames.size() > 1 && symptom.address == symptom.rank.tape.ending.registers.pc ? 1 : 0),
      symptom.frames.end(), [](const auto& frame) { return frame.origin != Origin::system; });
  const tape::Binary* user = own != symptom.frames.end() ? binary_of(symptom.rank, *own) : nullptr;
  std::optional<Finding> finding =
      user != nullptr && symptom.is_fault() ? clash_of_data(symptom, *user) : std::nullopt;
  return finding ? finding : clash_of_code(symptom);
}

void add_abi_mismatches(const Scene& scene, const job::Rank& rank, Defects& defects) {
  for (const tape::Incident& incident : rank.tape.incidents) {
    if (incident.kind != tape::IncidentKind::stride) continue;
    const auto [theirs, real, count, unused] = incident.values;
    const tape::Binary* caller = stacks::binary_at(rank.binaries(), incident.caller);
    const std::string_view client = caller != nullptr ? file_name(caller->path) : "its caller";
    const std::optional<job::Place> place = job::place_of_site(scene.job, rank, incident.caller);
    const tape::Process& process = rank.tape.process;
    Finding finding{.kind = job::Kind::abi_mismatch, .proven = true, .culprits = {rank.rank}};
    finding.summary = fmt::format(
        "On rank {}, {}{} takes uct_tl_resource_desc_t to have {} bytes, and the loaded libuct gives it {}.",
        rank.rank, client, job::at_text(place), theirs, real);
    finding.evidence.push_back(
        fmt::format("in a list of {} from uct_md_query_tl_resources, it looked for a transport's name "
                    "between two elements, and gave \"{}\" to uct_md_iface_config_read",
                    count, rank.text_at(incident.text)));
    const bool has_version = process.ucx_major != 0;
    for (const tape::Binary& binary : rank.binaries()) {
      const bool is_ucp = file_name(binary.path).starts_with("libucp.");
      if (is_ucp || file_name(binary.path).starts_with("libuct."))
        finding.evidence.push_back(
            fmt::format("it loaded {}{}", binary.path,
                        is_ucp && has_version ? ", which is " + job::ucx_text(process) : ""));
    }
    finding.advice = fmt::format(
        "Run {} with the UCX that it was built against, or rebuild it. Check LD_LIBRARY_PATH for another "
        "libuct.{}",
        client,
        caller != nullptr && tape::is_runtime_library(caller->path)
            ? " In Open MPI, --mca btl ^uct avoids this code."
            : "");
    add_place(finding, place);
    add_place(finding, job::place_of_site(scene.job, rank, incident.site));
    defects.push_back({std::move(finding), &rank, incident.latest, incident.site});
  }
}

}  // namespace ranktape::diagnose
