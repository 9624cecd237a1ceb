// The words for unloaded-library, symbol-clash and abi-mismatch.
#include "report/wording/writer.h"
#include "tape/terms/runtime.h"

namespace ranktape::report {

void word(Writer& out, const diagnose::UnloadedLibrary& facts) {
  const job::Rank& rank = *facts.rank;
  const tape::Binary& gone = facts.library->binary;
  const uint64_t address = rank.end.address;
  out.say("Rank {} {} {} of {}, which it had unloaded {} before.", rank.rank,
          facts.is_jump ? "called" : "touched",
          facts.symbol != nullptr ? facts.symbol->readable()
          : facts.is_jump         ? "code"
                                  : "memory",
          file_name(gone.path),
          duration_text(rank.end.time - std::min(rank.end.time, facts.library->unloaded)));
  out.add_evidence("address {:#x} is at offset {:#x} of {}, which had {} until {}", address,
                   address - gone.bias, gone.path, range_text(gone.low, gone.high - gone.low),
                   out.moment(facts.library->unloaded));
  if (facts.is_range_reused)
    out.add_evidence("the range has been used again: the address now {}",
                     whereabouts_text(out.job, out.world.peers, rank, address));
  out.advise(
      "Something still points into {0}: a list that it joined, a callback, or a thread. Undo that in a "
      "destructor of {0}, or link it with -Wl,-z,nodelete.",
      file_name(gone.path));
}

void word(Writer& out, const diagnose::SymbolClash& facts) {
  const auto sort_of = [](const stacks::Symbol& symbol) {
    return symbol.is_function ? "a function" : "a variable of " + counted(symbol.bytes, "byte");
  };
  const std::string name = facts.meant.symbol->readable();
  const std::string_view loser = file_name(facts.meant.binary->path);
  const tape::Binary& winner = *facts.bound.binary;
  out.say("On rank {}, {} and {} both define {}, and {} was bound to the other's definition.",
          facts.rank->rank, loser, file_name(winner.path), name, loser);
  out.add_evidence("{} defines {} as {}", facts.meant.binary->path, name, sort_of(*facts.meant.symbol));
  out.add_evidence("{} comes first in the search order, and defines it as {}, at {:#x}", winner.path,
                   sort_of(*facts.bound.symbol), winner.bias + facts.bound.symbol->offset);
  out.advise("Rename {}, make it static or hidden, or link {} with -Wl,-Bsymbolic.", name, loser);
}

void word(Writer& out, const diagnose::AbiMismatch& facts) {
  const job::Rank& rank = *facts.rank;
  const job::RankDetails& details = out.job.details(rank);
  const job::WrongStride& stride = *facts.incident->as<job::WrongStride>();
  const tape::Binary* caller = details.binary_at(facts.incident->caller);
  const std::string_view client = caller != nullptr ? file_name(caller->path) : "its caller";
  out.say(
      "On rank {}, {}{} takes uct_tl_resource_desc_t to have {} bytes, and the loaded libuct gives it {}.",
      rank.rank, client, out.at(rank, facts.incident->caller), stride.caller_bytes, stride.library_bytes);
  out.add_evidence(
      "in a list of {} from uct_md_query_tl_resources, it looked for a transport's name between two "
      "elements, "
      "and gave \"{}\" to uct_md_iface_config_read",
      stride.elements, details.text(stride.name));
  const auto add_if_of_ucx = [&](const tape::Binary& binary) {
    const bool is_ucp = file_name(binary.path).starts_with("libucp.");
    if (is_ucp || file_name(binary.path).starts_with("libuct."))
      out.add_evidence("it loaded {}{}", binary.path,
                       is_ucp && rank.ucx.major != 0 ? ", which is " + rank.ucx.name() : "");
  };
  std::ranges::for_each(details.binaries, add_if_of_ucx);
  std::ranges::for_each(details.unloaded, add_if_of_ucx, &job::UnloadedBinary::binary);
  out.advise(
      "Run {} with the UCX that it was built against, or rebuild it. Check LD_LIBRARY_PATH for another "
      "libuct.{}",
      client,
      caller != nullptr && tape::is_runtime_library(caller->path)
          ? " In Open MPI, --mca btl ^uct avoids this code."
          : "");
  out.add_site(rank, facts.incident->caller);
  out.add_site(rank, facts.incident->site);
}

}  // namespace ranktape::report
