#include "report/text.h"

#include <algorithm>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "report/bisection.h"
#include "report/injections.h"
#include "report/printable.h"
#include "report/stack_groups.h"
#include "report/wording/terms.h"

namespace ranktape::report {
namespace {

using job::Finding;
using job::Outcome;

constexpr size_t kWidestLabel = 24;
constexpr size_t kMostPendingEach = 16;
constexpr size_t kMostPendingRanks = 256;

std::string toned(std::string_view text, Tone tone, const TextStyle& style) {
  constexpr std::array kCodes = {"", "2", "1", "1;33", "1;31"};
  if (!style.has_colors || tone == Tone::plain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<size_t>(tone)], text);
}

std::string groups_text(std::span<const StackGroup> groups, const TextStyle& style) {
  const std::span<const StackGroup> shown = groups.first(std::min(groups.size(), style.most_groups));
  std::vector<std::string> labels;
  size_t width = 0;
  for (const StackGroup& group : shown) {
    labels.push_back(ranks_text(group.ranks) + (group.of_other_threads ? ", a thread" : ""));
    if (labels.back().size() <= kWidestLabel) width = std::max(width, labels.back().size());
  }
  std::string text;
  for (size_t i = 0; i < shown.size(); i++) {
    if (style.internals) {
      text += fmt::format("  {}\n", labels[i]);
      for (const std::string& frame : shown[i].frames) text += paragraph("    ", frame, style);
    } else {
      text += paragraph(fmt::format("  {:{}}  ", labels[i], width),
                        fmt::to_string(fmt::join(shown[i].frames, " > ")), style);
    }
  }
  if (shown.size() < groups.size())
    text += fmt::format("  and {} more, which `ranktape report` shows\n",
                        counted(groups.size() - shown.size(), "group"));
  return text;
}

std::string pending_text(const job::Job& job, std::span<const Finding> findings, const TextStyle& style) {
  std::string text;
  size_t listed = 0;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      std::vector<const job::Operation*> operations;
      // A blocking collective is in the stacks already.
      for (const job::Operation& operation : rank.operations)
        if (!operation.is_collective() || !operation.is_blocking) operations.push_back(&operation);
      const bool is_culprit =
          !findings.empty() && findings[0].world == world.index &&
          findings[0].culprits.size() <= kMostPendingRanks &&
          std::binary_search(findings[0].culprits.begin(), findings[0].culprits.end(), rank.rank);
      if (operations.empty() || (!is_culprit && listed++ >= kMostPendingRanks)) continue;
      const std::string lead = fmt::format(
          "  {}rank {}  ", job.worlds.size() > 1 ? fmt::format("world {} ", world.index) : "", rank.rank);
      for (const job::Operation* operation :
           std::span(operations).first(std::min(operations.size(), kMostPendingEach)))
        text += paragraph(lead,
                          fmt::format("{}{} {}", tape::info(operation->call).name,
                                      at_text(job::place_of_operation(job, rank, *operation)),
                                      envelope_text(job, rank, *operation)),
                          style);
      if (operations.size() > kMostPendingEach)
        text +=
            fmt::format("{}and {} more, which --json lists\n", lead, operations.size() - kMostPendingEach);
    }
  }
  if (listed > kMostPendingRanks)
    text += fmt::format("  and those of {}, which --json --all-ranks lists\n",
                        counted(listed - kMostPendingRanks, "more rank"));
  return text.empty() ? text : "Pending operations:\n" + text;
}

std::string time_text(const job::Job& job, const WordedDiagnosis& diagnosis, const TextStyle& style) {
  std::string text;
  for (const TimeSpent& time : diagnosis.times) {
    text += job.worlds.size() > 1 ? fmt::format("Time, in world {}:\n", time.world) : "Time:\n";
    for (const std::string& line : time_lines(time)) text += paragraph("  ", line, style);
  }
  return text;
}

std::string culprit_text(const Finding& finding, const TextStyle& style) {
  constexpr std::array kBlames = {"", " The fault is the program's.", " The fault is a library's.",
                                  " The fault is in the environment."};
  constexpr std::array kLikelyBlames = {"", " The fault is probably the program's.",
                                        " The fault is probably a library's.",
                                        " The fault is probably in the environment."};
  const auto& blames = finding.proven ? kBlames : kLikelyBlames;
  if (finding.culprits.empty()) return "";
  return paragraph(
      finding.culprits_proven ? "  Culprit: " : "  Suspect: ",
      fmt::format("{}{}.{}", ranks_text(finding.culprits), finding.culprits_proven ? "" : " (a guess)",
                  blames[static_cast<size_t>(finding.blame)]),
      style);
}

}  // namespace

std::string paragraph(std::string_view lead, std::string_view text, const TextStyle& style, Tone tone) {
  constexpr size_t kLeastRoom = 20;
  const std::string words = printable(text);
  std::string_view rest = words;
  std::string lines(lead);
  // A long lead gets a line of its own.
  const size_t indent = style.width != 0 && lead.size() + kLeastRoom > style.width ? 4 : lead.size();
  if (indent != lead.size()) lines += "\n    ";
  for (const size_t room = style.width > indent + 4 ? style.width - indent : SIZE_MAX; rest.size() > room;) {
    size_t end = std::min(rest.rfind(' ', room), room);
    while (end > 1 && (rest[end] & 0xc0) == 0x80) end--;
    lines += fmt::format("{}\n{:{}}", toned(rest.substr(0, end), tone, style), "", indent);
    rest.remove_prefix(end + (rest[end] == ' ' ? 1 : 0));
  }
  return fmt::format("{}{}\n", lines, toned(rest, tone, style));
}

std::string upper(std::string_view text) {
  std::string letters(text);
  for (char& letter : letters) letter = static_cast<char>(std::toupper(letter));
  return letters;
}

std::string severity_word(const Finding& finding) {
  return finding.is_error() ? upper(name(finding.outcome)) : "WARNING";
}

std::string standing_text(const job::Job& job, const Finding& finding) {
  return fmt::format("({}{}){}", finding.proven ? "proven" : "likely",
                     finding.withdrawn ? "; withdrawn, as the job moved on" : "",
                     job.worlds.size() > 1 ? fmt::format(" in world {}", finding.world) : "");
}

std::string headline_text(const job::Job& job, const Finding& finding, const TextStyle& style) {
  const std::string heading =
      fmt::format("{}  {} {}", severity_word(finding), finding.kind, standing_text(job, finding));
  return paragraph("ranktape: ", heading, style, finding.is_error() ? Tone::alarm : Tone::warning) +
         paragraph("  ", finding.summary, style, Tone::strong);
}

std::string finding_text(const job::Job& job, const Finding& finding, const TextStyle& style) {
  std::string text = headline_text(job, finding, style);
  if (finding.withdrawn) return text;
  text += culprit_text(finding, style);
  for (const std::string& line : finding.evidence) text += paragraph("    - ", line, style);
  if (finding.outcome == Outcome::hang && !finding.victims.empty())
    text +=
        paragraph("    - ", fmt::format("waiting because of this: {}", ranks_text(finding.victims)), style);
  return text + paragraph("  Next: ", finding.advice, style);
}

std::string stacks_text(const job::Job& job, std::span<const Finding> findings, const TextStyle& style) {
  std::string text;
  const bool has_errors =
      std::any_of(findings.begin(), findings.end(), [](const Finding& one) { return one.is_error(); });
  for (const job::World& world : job.worlds) {
    const auto first = std::find_if(findings.begin(), findings.end(), [&](const Finding& one) {
      return one.is_error() && one.world == world.index;
    });
    if (has_errors && first == findings.end()) continue;
    if (job.worlds.size() > 1) text += fmt::format("  In world {}:\n", world.index);
    text += groups_text(
        group_stacks(job, world, has_errors ? std::span(first->culprits) : std::span<const int32_t>(),
                     style.internals),
        style);
  }
  return text;
}

std::string notes_text(std::span<const std::string> notes, const TextStyle& style) {
  std::string text;
  for (const std::string& note : notes) text += paragraph("Note: ", note, style);
  return text;
}

std::string outcome_text(const job::Job& job, const WordedDiagnosis& diagnosis) {
  size_t ranks = 0;
  for (const job::World& world : job.worlds) ranks += world.ranks.size();
  const std::string count = counted(ranks, "rank");
  if (diagnosis.outcome == Outcome::healthy) return fmt::format("healthy: {} finished", count);
  if (diagnosis.outcome == Outcome::running && job.manifest.is_snapshot)
    return fmt::format("running when this was taken: {}, and no hang could be told yet", count);
  if (diagnosis.outcome == Outcome::running) return fmt::format("running: {}, and no hang so far", count);
  if (diagnosis.outcome == Outcome::interrupted)
    return fmt::format("interrupted: {} ended from outside{}, with no hang found{}", count,
                       job.manifest.interrupt != 0 ? " after " + signal_name(job.manifest.interrupt) : "",
                       !diagnosis.times.empty() && !diagnosis.times.back().repetition.empty()
                           ? ". " + diagnosis.times.back().repetition
                           : "");
  if (job.has_calls() || job.damaged)
    return fmt::format("unknown: too little was recorded to say how the job ended ({})", count);
  return "unknown: nothing was recorded";
}

std::string report_text(const job::Job& job, const WordedDiagnosis& diagnosis, const TextStyle& style) {
  std::string text;
  if (diagnosis.findings.empty() || !diagnosis.findings[0].is_error())
    text += paragraph("ranktape: ", outcome_text(job, diagnosis), style);
  for (const Finding& finding : diagnosis.findings) text += finding_text(job, finding, style);
  text += bisection_text(job.manifest.bisection, style);
  // After a hang, most of the time has gone to that.
  if (diagnosis.findings.empty() || !diagnosis.findings[0].is_error())
    text += time_text(job, diagnosis, style);
  if (diagnosis.outcome == Outcome::healthy || job.worlds.empty()) return text;
  return text + "Stacks:\n" + stacks_text(job, diagnosis.findings, style) +
         pending_text(job, diagnosis.findings, style);
}

std::vector<std::string> all_notes(const job::Job& job, const WordedDiagnosis& diagnosis,
                                   const stacks::Symbols& symbols) {
  std::vector<std::string> notes = job.notes;
  notes.insert(notes.end(), diagnosis.notes.begin(), diagnosis.notes.end());
  for (std::string& note : injection_notes(job)) notes.push_back(std::move(note));
  for (std::string& note : symbols.notes()) notes.push_back(std::move(note));
  return notes;
}

}  // namespace ranktape::report
