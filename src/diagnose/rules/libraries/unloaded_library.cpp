// unloaded-library: a rank faulted where a library used to be.
#include <csignal>

#include "base/quantities.h"
#include "diagnose/symptom.h"
#include "job/model/addresses.h"
#include "tape/terms/runtime.h"

namespace ranktape::diagnose {
namespace {

bool is_in_loader(const Symptom& symptom) {
  return std::ranges::any_of(symptom.frames, [](const stacks::Frame& frame) {
    return file_name(frame.module).starts_with("ld-linux");
  });
}

// A run off the end of an array lands just past a mapping.
bool is_overrun(const Symptom& symptom) {
  constexpr uint64_t kLongestStep = 256;
  const uint64_t into_page = symptom.address % tape::kPage;
  return into_page < kLongestStep &&
         symptom.world.details(symptom.rank).was_mapped(symptom.address - into_page - 1);
}

}  // namespace

std::optional<Explanation> UnloadedLibrary::behind(const Symptom& symptom) {
  if (!symptom.is_fault || symptom.end.signal != SIGSEGV) return std::nullopt;
  const job::Job& job = symptom.world.job;
  const job::Whereabouts now = job::locate(job, symptom.rank, symptom.address);
  UnloadedLibrary facts{&symptom.rank, nullptr, nullptr, symptom.address == symptom.end.program_counter,
                        now.mapping != nullptr};
  const bool suspects_runtime = facts.is_jump || symptom.is_in_library() || is_in_loader(symptom);
  // Ranges are used again and again. The best witness has a function or variable at that very place.
  for (const job::UnloadedBinary& one : job.details(symptom.rank).unloaded) {
    if (symptom.address < one.binary.low || symptom.address >= one.binary.high ||
        (tape::is_runtime_library(one.binary.path) && !suspects_runtime))
      continue;
    const stacks::Symbol* there = job::symbol_at(job, one.binary, symptom.address);
    if (there != nullptr && there->is_function != facts.is_jump) there = nullptr;
    if (facts.library == nullptr || (facts.symbol == nullptr && there != nullptr))
      std::tie(facts.library, facts.symbol) = std::pair(&one, there);
  }
  if (facts.library == nullptr) return std::nullopt;
  const tape::Binary& gone = facts.library->binary;
  if (now.binary != nullptr && now.binary->path == gone.path && now.binary->low == gone.low)
    return std::nullopt;
  const bool fits_another_story = facts.is_range_reused || is_overrun(symptom);
  if (facts.symbol == nullptr && (fits_another_story || now.segment != nullptr)) return std::nullopt;

  Explanation found{.facts = facts,
                    .culprits = {symptom.rank.rank},
                    .blame = symptom.is_in_library() || tape::is_runtime_library(gone.path)
                                 ? job::Blame::library
                                 : job::Blame::program};
  // An address that has gone is more often a buffer than a library.
  if (!found.rests_on_record(facts.symbol != nullptr && !fits_another_story).is_proven)
    found.clues = Clue::kCoincidence;
  return found;
}

}  // namespace ranktape::diagnose
