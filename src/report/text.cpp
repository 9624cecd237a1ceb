#include "report/text.h"

#include <algorithm>

#include "job/activity.h"
#include "job/words.h"
#include "report/printable.h"
#include "report/stack_groups.h"

namespace ranktape::report {
namespace {

using job::Finding;
using job::Outcome;

constexpr size_t kWidestLabel = 24;
constexpr size_t kMostPendingEach = 16;

// Lines after the first are indented as far as `lead` reaches.
std::string paragraph(std::string_view lead, std::string_view text, const TextStyle& style) {
  const std::string words = printable(text);
  std::string_view rest = words;
  std::string lines(lead);
  const size_t room = style.width > lead.size() + 20 ? style.width - lead.size() : SIZE_MAX;
  while (rest.size() > room) {
    size_t end = rest.rfind(' ', room);
    if (end == std::string_view::npos) end = rest.find(' ');
    if (end == std::string_view::npos) break;
    lines += fmt::format("{}\n{:{}}", rest.substr(0, end), "", lead.size());
    rest.remove_prefix(end + 1);
  }
  return fmt::format("{}{}\n", lines, rest);
}

std::string upper(std::string_view text) {
  std::string letters(text);
  for (char& letter : letters) letter = static_cast<char>(std::toupper(letter));
  return letters;
}

std::string groups_text(std::span<const StackGroup> groups, const TextStyle& style) {
  const std::span<const StackGroup> shown = groups.first(std::min(groups.size(), style.most_groups));
  std::vector<std::string> labels;
  size_t width = 0;
  for (const StackGroup& group : shown) {
    labels.push_back(job::ranks_text(group.ranks) + (group.of_other_threads ? ", a thread" : ""));
    if (labels.back().size() <= kWidestLabel) width = std::max(width, labels.back().size());
  }
  std::string text;
  for (size_t i = 0; i < shown.size(); i++) {
    if (style.internals) {
      text += fmt::format("  {}\n", labels[i]);
      for (const std::string& frame : shown[i].frames) text += fmt::format("    {}\n", printable(frame));
    } else {
      text += paragraph(fmt::format("  {:{}}  ", labels[i], width),
                        fmt::to_string(fmt::join(shown[i].frames, " > ")), style);
    }
  }
  if (shown.size() < groups.size())
    text += fmt::format("  and {} more, which `ranktape report` shows\n",
                        job::counted(groups.size() - shown.size(), "group"));
  return text;
}

std::string pending_text(const job::Job& job, const TextStyle& style) {
  std::string text;
  for (const job::World& world : job.worlds) {
    for (const job::Rank& rank : world.ranks) {
      std::vector<const tape::Operation*> operations = job::pending(rank);
      // A blocking collective is in the stacks already.
      std::erase_if(operations, [](const tape::Operation* operation) {
        return operation->action == tape::Action::collective &&
               tape::info(operation->call).arguments.find('r') == std::string_view::npos;
      });
      const std::string lead = fmt::format(
          "  {}rank {}  ", job.worlds.size() > 1 ? fmt::format("world {} ", world.index) : "", rank.rank);
      for (const tape::Operation* operation :
           std::span(operations).first(std::min(operations.size(), kMostPendingEach)))
        text += paragraph(lead,
                          fmt::format("{}{} {}", tape::info(operation->call).name,
                                      job::at_text(job::place_of_operation(job, rank, *operation)),
                                      job::envelope_text(job, rank, *operation)),
                          style);
      if (operations.size() > kMostPendingEach)
        text +=
            fmt::format("{}and {} more, which --json lists\n", lead, operations.size() - kMostPendingEach);
    }
  }
  return text.empty() ? text : "Pending operations:\n" + text;
}

}  // namespace

std::string finding_text(const job::Job& job, const Finding& finding, const TextStyle& style) {
  std::string text = fmt::format("ranktape: {}  {} ({}{}){}\n",
                                 finding.is_error() ? upper(name(finding.outcome)) : "WARNING",
                                 name(finding.kind), finding.proven ? "proven" : "likely",
                                 finding.withdrawn ? "; withdrawn, as the job moved on" : "",
                                 job.worlds.size() > 1 ? fmt::format(" in world {}", finding.world) : "");
  text += paragraph("  ", finding.summary, style);
  if (finding.withdrawn) return text;
  for (const std::string& line : finding.evidence) text += paragraph("    - ", line, style);
  if (finding.outcome == Outcome::hang && !finding.victims.empty())
    text += paragraph("    - ", fmt::format("waiting because of this: {}", job::ranks_text(finding.victims)),
                      style);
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

std::string outcome_text(const job::Job& job, const diagnose::Diagnosis& diagnosis) {
  size_t ranks = 0;
  for (const job::World& world : job.worlds) ranks += world.ranks.size();
  const std::string count = job::counted(ranks, "rank");
  if (diagnosis.outcome == Outcome::healthy) return fmt::format("healthy: {} finished", count);
  if (diagnosis.outcome == Outcome::running) return fmt::format("running: {}, and no hang so far", count);
  if (diagnosis.outcome == Outcome::interrupted)
    return fmt::format(
        "interrupted: {} ended from outside{}, with no hang found", count,
        job.manifest.interrupt != 0 ? " after " + job::signal_name(job.manifest.interrupt) : "");
  if (job.has_calls() || job.damaged)
    return fmt::format("unknown: too little was recorded to say how the job ended ({})", count);
  return "unknown: nothing was recorded";
}

std::string report_text(const job::Job& job, const diagnose::Diagnosis& diagnosis, const TextStyle& style) {
  std::string text;
  if (diagnosis.findings.empty() || !diagnosis.findings[0].is_error())
    text += paragraph("ranktape: ", outcome_text(job, diagnosis), style);
  for (const Finding& finding : diagnosis.findings) text += finding_text(job, finding, style);
  if (diagnosis.outcome == Outcome::healthy || job.worlds.empty()) return text;
  return text + "Stacks:\n" + stacks_text(job, diagnosis.findings, style) + pending_text(job, style);
}

std::vector<std::string> all_notes(const job::Job& job, const diagnose::Diagnosis& diagnosis,
                                   const stacks::Symbols& symbols) {
  std::vector<std::string> notes = job.notes;
  notes.insert(notes.end(), diagnosis.notes.begin(), diagnosis.notes.end());
  notes.insert(notes.end(), symbols.notes().begin(), symbols.notes().end());
  return notes;
}

}  // namespace ranktape::report
