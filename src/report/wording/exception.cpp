// The words for exception.
#include <fmt/ranges.h>

#include "base/parse.h"
#include "job/model/python.h"
#include "report/wording/writer.h"

namespace ranktape::report {
namespace {

constexpr size_t kLongestInSummary = 200;

// What the recording has of one exception.
struct Told {
  const job::Rank& rank;
  std::string_view classes;
  std::vector<stacks::Frame> frames;  // innermost first
  std::string message;                // on one line

  Told(const job::Job& job, const job::Rank& raiser, const job::PythonException& exception)
      : rank(raiser),
        classes(job.text(rank, exception.classes)),
        frames(job::listed_frames(job, rank, exception.traceback)),
        message(trimmed(job.text(rank, exception.message))) {
    std::ranges::replace(message, '\n', ' ');
  }

  // The program's innermost, even where a library has raised. There has to be a frame.
  const stacks::Frame& own_frame() const {
    const auto own = std::ranges::find(frames, stacks::Origin::user, &stacks::Frame::origin);
    return own != frames.end() ? *own : frames[0];
  }

  std::optional<job::Place> place() const {
    return frames.empty() ? std::nullopt : std::optional(job::place_of_frame(rank, own_frame()));
  }

  // "ValueError in step (fit.py:9)", or "KeyError in loads, called from step (fit.py:9)".
  std::string what_and_where() const {
    std::string text(classes.empty() ? "exception" : classes.substr(0, classes.find(' ')));
    if (frames.empty()) return text;
    const stacks::Frame* own = &own_frame();
    return fmt::format("{} in {}{}{}", text, own != frames.data() ? own[-1].function + ", called from " : "",
                       own->function, at_text(place()));
  }

  bool is_message_long() const { return message.size() > kLongestInSummary; }

  // ": no such column", or nothing.
  std::string brief_message() const {
    if (message.empty()) return "";
    return fmt::format(": {}{}", tape::first_letters(message, kLongestInSummary),
                       is_message_long() ? "..." : "");
  }

  std::string traceback() const {
    std::vector<std::string> lines;
    // Those outside the program's outermost frame have only started it, as `python -m` does.
    auto first =
        std::ranges::find(frames.rbegin(), frames.rend(), stacks::Origin::user, &stacks::Frame::origin);
    if (first == frames.rend() || frames.back().file.empty()) first = frames.rbegin();
    for (auto frame = first; frame != frames.rend(); ++frame)
      lines.push_back(frame->line == 0
                          ? frame->function
                          : fmt::format("{} {}:{}", frame->function, file_name(frame->file), frame->line));
    return fmt::to_string(fmt::join(lines, " > "));
  }
};

std::string_view link_text(tape::ExceptionLink link) {
  if (link == tape::ExceptionLink::cause) return "it was raised from";
  return link == tape::ExceptionLink::member ? "its first member is" : "it was raised while handling";
}

std::string_view advice_for(diagnose::Exception::Sort sort) {
  using Sort = diagnose::Exception::Sort;
  switch (sort) {
    case Sort::plain: break;
    case Sort::of_mpi: return "Check the arguments of that call against MPI's error.";
    case Sort::of_peer:
      return "The rank may only have waited for another. Look at what the others were doing.";
    case Sort::of_import:
      return "Check that every host has this module, and that the ranks run the Python that has it.";
    case Sort::of_memory:
      return "Give the job more memory, or check the size that is asked for at that line.";
    case Sort::of_system: return "Check the path or resource in the message, on that rank's host.";
  }
  return "Fix the error at that line, or catch it.";
}

}  // namespace

void word(Writer& out, const diagnose::Exception& facts) {
  const job::Rank& rank = *facts.first.rank;
  const Told told(out.job, rank, *facts.first.exception);
  out.say("Rank {} raised an uncaught {}{}", rank.rank, told.what_and_where(), told.brief_message());
  if (!out.finding.summary.ends_with('.')) out.say(".");
  if (told.is_message_long()) out.add_evidence("its message: {}", told.message);
  if (!told.frames.empty()) out.add_evidence("traceback: {}", told.traceback());
  out.add_place(told.place());

  std::vector<const job::Incident*> chain;
  for (const job::Incident& incident : rank.incidents)
    if (const auto* one = incident.as<job::PythonException>(); one != nullptr && one != facts.first.exception)
      chain.push_back(&incident);
  std::ranges::sort(chain, {},
                    [](const job::Incident* one) { return one->as<job::PythonException>()->depth; });
  for (const job::Incident* incident : chain) {
    const job::PythonException& one = *incident->as<job::PythonException>();
    const Told earlier(out.job, rank, one);
    out.add_evidence("{} {}{}", link_text(one.link), earlier.what_and_where(), earlier.brief_message());
    out.add_place(earlier.place());
  }
  for (const stacks::Frame& frame : told.frames)
    if (frame.origin == stacks::Origin::user) out.add_place(job::place_of_frame(rank, frame));

  out.add_evidence("at {}, pid {} on {}{}", out.moment(facts.first.time), rank.pid, rank.host->name,
                   rank.has_called ? "" : "; it had made no MPI call");
  if (!facts.alike.empty())
    out.add_evidence("{} then raised the same, at the same line", ranks_text(facts.alike));
  for (const diagnose::Exception::Raised& other : first_few(facts.others, 3)) {
    const Told theirs(out.job, *other.rank, *other.exception);
    out.add_evidence("rank {} then raised {}{}", other.rank->rank, theirs.what_and_where(),
                     theirs.brief_message());
  }
  const bool waits_at_exit = rank.phase == tape::Phase::finalizing && out.found.outcome == job::Outcome::hang;
  out.advise(
      "{}{}", advice_for(facts.sort),
      waits_at_exit ? " Under `python -m mpi4py SCRIPT`, an exception ends the whole job at once." : "");
}

}  // namespace ranktape::report
