#include "report/markdown.h"

#include <fmt/format.h>

#include <cstdio>

#include "report/bisection.h"
#include "report/inventory.h"
#include "report/printable.h"
#include "report/timeline.h"

namespace ranktape::report {
namespace {

constexpr size_t kWidest = 400;
constexpr size_t kLastCalls = 3;

// All that comes from a job is in an indented block, where Markdown takes nothing for markup.
std::string section(std::string_view title, std::string_view text, size_t room) {
  std::string block;
  size_t left_out = 0;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::string shown = fmt::format("    {:.{}}\n", printable(line), kWidest);
    if (left_out != 0 || block.size() + shown.size() > room) {
      left_out++;
    } else {
      block += shown;
    }
  }
  if (left_out != 0) block += fmt::format("    ... and {} more lines\n", left_out);
  return block.empty() ? "" : fmt::format("\n### {}\n\n{}", title, block);
}

std::string lines_of(std::span<const std::string> lines) {
  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

// Its end, which is nearest to the failure.
std::string last_events(const job::Job& job, const WordedDiagnosis& diagnosis, size_t room) {
  std::string text = last_moments_text(job, diagnosis, {}, kLastCalls, {});
  const auto size = [&] {
    return text.size() + 4 * static_cast<size_t>(std::count(text.begin(), text.end(), '\n'));
  };
  while (size() > room) text.erase(0, text.find('\n') + 1);
  return text;
}

}  // namespace

std::string report_markdown(const job::Job& job, const WordedDiagnosis& diagnosis,
                            const stacks::Symbols& symbols) {
  const TextStyle style{.width = 110};
  const bool has_error = !diagnosis.findings.empty() && diagnosis.findings[0].is_error();
  std::string findings = has_error ? "" : outcome_text(job, diagnosis) + "\n";
  for (const job::Finding& finding : diagnosis.findings) findings += finding_text(job, finding, style);
  const Inventory inventory = inventory_of(job);
  std::string text = fmt::format("## ranktape " RANKTAPE_VERSION ": {}{}\n", name(diagnosis.outcome),
                                 has_error ? fmt::format(", {}", diagnosis.findings[0].kind) : "");
  text += section("Findings", findings, 3500);
  const std::string bisection = section("Bisection", bisection_text(job.manifest.bisection, style), 1900);
  text += bisection;
  text += section("Stacks", stacks_text(job, diagnosis.findings, {}), 2500);
  const size_t events_room = 3000 - bisection.size();
  text += section("Last events", last_events(job, diagnosis, events_room), events_room);
  text += section("Job", lines_of(inventory.job), 1400);
  text += section("Libraries", lines_of(inventory.libraries), 2200);
  text += section("Components and transports", lines_of(inventory.transports), 1400);
  text += section("Variables", lines_of(inventory.variables), 2000);
  text += section("Hosts", lines_of(inventory.hosts), 2000);
  return text + section("Notes", lines_of(all_notes(job, diagnosis, symbols)), 1000);
}

}  // namespace ranktape::report
