// The words for leak.
#include "report/wording/writer.h"

namespace ranktape::report {

void word(Writer& out, const diagnose::Leak& facts) {
  // By tape::ObjectKind
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kNounsAndFrees = {
      {{"datatype", "MPI_Type_free"},
       {"group", "MPI_Group_free"},
       {"operation", "MPI_Op_free"},
       {"request", "MPI_Wait"},
       {"communicator", "MPI_Comm_free"},
       {"window", "MPI_Win_free"},
       {"file", "MPI_File_close"},
       {"persistent request", "MPI_Request_free"}}};
  const auto& [rank, objects, are_more] = facts;
  const bool is_uncompleted = objects.kind == tape::ObjectKind::request;
  const std::optional<job::Place> place = job::place_of_site(out.job, *rank, objects.site);
  const auto [noun, frees] = kNounsAndFrees[static_cast<size_t>(objects.kind)];
  out.add_place(place);
  out.say("Rank {} never {} {}{} that it made with {}{}.", rank->rank, is_uncompleted ? "completed" : "freed",
          are_more ? "at least " : "", counted(objects.count, noun), objects.maker, at_text(place));
  if (!out.found.is_proven)
    out.add_evidence(
        "the line is a guess: the library gave these requests one handle, and the program copies its "
        "handles");
  if (is_uncompleted)
    return out.advise(
        "Wait for each request, or test it until it completes. Until then its buffer is in use, and the "
        "operation may not take place at all.");
  out.advise("Call {} on each when it is no longer needed.{}", frees,
             objects.count > 1 ? " Objects that pile up use memory, and a library has only so many." : "");
}

}  // namespace ranktape::report
