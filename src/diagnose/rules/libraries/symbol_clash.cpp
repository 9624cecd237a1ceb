// symbol-clash: two binaries define one name, and the one that crashed was bound to the other's definition.
#include "base/quantities.h"
#include "diagnose/symptom.h"
#include "job/model/addresses.h"

namespace ranktape::diagnose {
namespace {

using stacks::Frame;
using stacks::Origin;
using stacks::Symbol;

const Symbol* export_named(const job::Job& job, const tape::Binary& binary, std::string_view name) {
  for (const Symbol& symbol : job.symbols_of(binary))
    if (symbol.is_exported && symbol.name == name) return &symbol;
  return nullptr;
}

const tape::Binary* binary_of(const Symptom& symptom, const Frame& frame) {
  for (const tape::Binary& binary : symptom.world.details(symptom.rank).binaries)
    if (binary.path == frame.module) return &binary;
  return nullptr;
}

Explanation clash(const Symptom& symptom, SymbolClash::Definition meant, SymbolClash::Definition bound,
                  bool is_recorded) {
  const tape::Binary* program = symptom.world.details(symptom.rank).binaries.data();
  return Explanation{
      .facts = SymbolClash{&symptom.rank, meant, bound},
      .culprits = {symptom.rank.rank},
      .blame = meant.binary == program || bound.binary == program ? job::Blame::program : job::Blame::library}
      .rests_on_record(is_recorded);
}

// The faulting code meant its own definition, and reached another's, which is of another sort or smaller.
std::optional<Explanation> clash_of_data(const Symptom& symptom, const tape::Binary& user) {
  const job::Job& job = symptom.world.job;
  const std::vector<tape::Binary>& binaries = job.details(symptom.rank).binaries;
  for (const tape::Binary& other : binaries) {
    if (&other == &user || symptom.address < other.low) continue;
    const bool holds = symptom.address < other.high;
    for (const Symbol& mine : job.symbols_of(user)) {
      if (!mine.is_exported || (!holds && symptom.address - other.high >= mine.bytes)) continue;
      const Symbol* theirs = export_named(job, other, mine.name);
      if (theirs == nullptr || symptom.address - other.bias - theirs->offset >= mine.bytes) continue;
      const bool differs =
          mine.is_function != theirs->is_function || (!mine.is_function && mine.bytes != theirs->bytes);
      // A program holds copies of its libraries' variables, by design.
      if (differs || &other != binaries.data())
        return clash(symptom, {&user, &mine}, {&other, theirs}, differs);
    }
  }
  return std::nullopt;
}

// A library called a function that it has itself, and got another library's.
std::optional<Explanation> clash_of_code(const Symptom& symptom) {
  const job::Job& job = symptom.world.job;
  const std::vector<Frame>& frames = symptom.frames;
  const auto callee =
      std::ranges::find_if(frames, [](const Frame& frame) { return frame.origin != Origin::system; });
  if (callee == frames.end() || callee->origin != Origin::user) return std::nullopt;
  const auto caller =
      std::find_if(callee, frames.end(), [&](const Frame& frame) { return frame.module != callee->module; });
  const tape::Binary* winner = binary_of(symptom, *callee);
  const tape::Binary* loser = caller != frames.end() ? binary_of(symptom, *caller) : nullptr;
  if (winner == nullptr || loser == nullptr || caller->origin == Origin::system) return std::nullopt;
  const Symbol* bound = job::symbol_at(job, *winner, winner->bias + caller[-1].offset);
  const Symbol* meant =
      bound != nullptr && bound->is_exported ? export_named(job, *loser, bound->name) : nullptr;
  // Weak definitions, and those of a preloaded library, are meant to stand in for others.
  const bool is_preloaded =
      job.details(symptom.rank).setting("LD_PRELOAD").find(file_name(winner->path)) != std::string_view::npos;
  if (meant == nullptr || meant->is_weak || bound->is_weak || is_preloaded) return std::nullopt;
  return clash(symptom, {loser, meant}, {winner, bound}, false);
}

}  // namespace

std::optional<Explanation> SymbolClash::behind(const Symptom& symptom) {
  if (symptom.end.kind != job::EndKind::fault) return std::nullopt;
  // The access may be made on the code's behalf, as by memcpy, or be a jump from it.
  const bool is_jump = symptom.frames.size() > 1 && symptom.address == symptom.end.program_counter;
  const auto own = std::find_if(symptom.frames.begin() + (is_jump ? 1 : 0), symptom.frames.end(),
                                [](const Frame& frame) { return frame.origin != Origin::system; });
  const tape::Binary* user = own != symptom.frames.end() ? binary_of(symptom, *own) : nullptr;
  std::optional<Explanation> found =
      user != nullptr && symptom.is_fault ? clash_of_data(symptom, *user) : std::nullopt;
  return found ? found : clash_of_code(symptom);
}

}  // namespace ranktape::diagnose
