#include "report/bisection.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/quantities.h"
#include "report/printable.h"

namespace ranktape::report {
namespace {

using job::Bisection;
using job::Trial;

constexpr size_t kWidestSettings = 48;

std::string_view verdict_name(Bisection::Verdict verdict) {
  constexpr std::array kNames = {"unfinished", "cured", "no-cure", "no-failure", "nothing-to-try", "program"};
  return kNames[static_cast<size_t>(verdict)];
}

std::string odds_text(double chance) {
  return fmt::format("1 in {:.0f}", std::floor(1.000001 / std::max(chance, 1e-9)));
}

std::string record_text(const Trial& trial) {
  return trial.runs == 1 ? "failed its one run"
                         : fmt::format("failed {} of {} runs", trial.failures, trial.runs);
}

// The highest rate of failure that would give so many passes in a row one time in twenty.
std::string passes_text(uint32_t runs) {
  return fmt::format(
      "The job passed {}, unchanged. A failure that comes in more than {:.0f}% of runs would most "
      "likely have shown.",
      counted(runs, "run"), std::ceil(100 * (1 - std::pow(0.05, 1.0 / std::max(runs, 1U)))));
}

std::string cure_text(const Bisection& bisection, const TextStyle& style) {
  const job::Cure& cure = bisection.cure;
  const Trial& unchanged = bisection.trials[0];
  std::string text =
      paragraph("ranktape: ",
                fmt::format("CURE  {}{}", settings_text(cure.settings), cure.is_confirmed ? "" : " (likely)"),
                style, Tone::strong);
  text += paragraph(
      "  ",
      fmt::format("{} cures the job. It then passed {}, and unchanged it {}. The odds that this is luck "
                  "are {}.{}",
                  capitalized(cure.change), counted(cure.runs, "run"), record_text(unchanged),
                  odds_text(cure.luck),
                  unchanged.failures < unchanged.runs
                      ? " As the failure comes only now and then, the cure may work by changing the timing."
                      : ""),
      style);
  return text + paragraph("  Cost: ", cure.cost, style) +
         fmt::format("  Run it as:\n    {}\n", printable(cure.line));
}

std::string unfinished_text(const Bisection& bisection) {
  const Trial& unchanged = bisection.trials[0];
  const Trial& last = bisection.trials.back();
  if (unchanged.runs == 0) return "No run has ended yet.";
  if (unchanged.failures == 0) return passes_text(unchanged.runs);
  std::string text = fmt::format("Unchanged, the job {}.", record_text(unchanged));
  if (last.failures == 0 && last.obstacle.empty())
    text += fmt::format(" With {} it passed {}, which may still be luck.", settings_text(last.settings),
                        counted(last.runs, "run"));
  if (bisection.untried != 0)
    text += fmt::format(" Not yet tried: {}.", counted(bisection.untried, "change"));
  return text;
}

std::string verdict_text(const Bisection& bisection, const TextStyle& style) {
  const auto worded = [&](std::string_view heading, std::string_view sentences, std::string_view advice) {
    return paragraph("ranktape: ", heading, style, Tone::strong) + paragraph("  ", sentences, style) +
           paragraph("  Next: ", advice, style);
  };
  const Trial& unchanged = bisection.trials[0];
  switch (bisection.verdict) {
    case Bisection::Verdict::cured: return cure_text(bisection, style);
    case Bisection::Verdict::no_failure:
      return worded("NO FAILURE  the job does not fail", passes_text(unchanged.runs),
                    "For a rarer failure, give more --runs.");
    case Bisection::Verdict::program:
      return worded(
          "NO CURE  the fault is the program's",
          fmt::format(
              "The finding blames the program: {}. A setting could only hide that, so none was tried.",
              unchanged.failure),
          "Mend what the finding names. To search all the same, give --anyway.");
    case Bisection::Verdict::nothing_to_try:
      return worded(
          "NO CURE  nothing to try",
          fmt::format("The job failed ({}), but its recording shows no component, transport or setting that "
                      "could be changed.",
                      unchanged.failure),
          "Read the job's output, which is in the recording.");
    case Bisection::Verdict::no_cure:
      return worded("NO CURE  nothing that was tried cures the job",
                    fmt::format("Unchanged, it {}, and none of {} helped.", record_text(unchanged),
                                counted(bisection.trials.size() - 1, "change")),
                    "Look for the cause in the program or the hosts, or try another release of the library.");
    case Bisection::Verdict::unfinished: break;
  }
  return worded("UNFINISHED  no cure so far", unfinished_text(bisection),
                "Run it again with more --runs or a larger --budget.");
}

std::string trials_text(const std::vector<Trial>& trials, const TextStyle& style) {
  size_t width = 0;
  for (const Trial& trial : trials)
    if (const size_t size = settings_text(trial.settings).size(); size <= kWidestSettings)
      width = std::max(width, size);
  std::string text = "  Tried:\n";
  for (const Trial& trial : trials)
    text += paragraph(fmt::format("    {:{}}  ", printable(settings_text(trial.settings)), width),
                      !trial.obstacle.empty() ? "not tested: " + trial.obstacle
                      : trial.failures == 0   ? "passed " + counted(trial.runs, "run")
                                              : fmt::format("{}: {}", record_text(trial), trial.failure),
                      style);
  return text;
}

Json settings_json(const job::Settings& settings) {
  Json json = Json::object();
  for (const auto& [name, value] : settings) json[name] = value ? Json(*value) : Json();
  return json;
}

}  // namespace

std::string settings_text(const job::Settings& settings) {
  std::string text;
  for (const auto& [name, value] : settings)
    text += (text.empty() ? "" : " ") + (value ? fmt::format("{}={}", name, *value) : "without " + name);
  return text.empty() ? "unchanged" : text;
}

std::string bisection_text(const Bisection& bisection, const TextStyle& style) {
  if (bisection.trials.empty()) return "";
  std::string text = verdict_text(bisection, style);
  if (!bisection.stopped_by.empty())
    text +=
        paragraph("  ", fmt::format("The search stopped early, because {}.", bisection.stopped_by), style);
  for (const std::string& note : bisection.notes) text += paragraph("  Note: ", note, style);
  return bisection.trials.size() > 1 ? text + trials_text(bisection.trials, style) : text;
}

Json bisection_json(const Bisection& bisection) {
  const job::Cure& cure = bisection.cure;
  Json trials = Json::array();
  for (const Trial& trial : bisection.trials) {
    Json one = {
        {"settings", settings_json(trial.settings)}, {"runs", trial.runs}, {"failures", trial.failures}};
    if (!trial.change.empty()) one["change"] = trial.change;
    if (!trial.failure.empty()) one["failure"] = trial.failure;
    if (!trial.obstacle.empty()) one["not_tested"] = trial.obstacle;
    trials.push_back(std::move(one));
  }
  Json json = {{"verdict", verdict_name(bisection.verdict)},
               {"cure", cure.settings.empty() ? Json() : settings_json(cure.settings)}};
  if (!cure.settings.empty())
    json.update(
        {{"line", cure.line}, {"cost", cure.cost}, {"luck", cure.luck}, {"confirmed", cure.is_confirmed}});
  json["trials"] = std::move(trials);
  if (!bisection.stopped_by.empty()) json["stopped_by"] = bisection.stopped_by;
  json["notes"] = bisection.notes;
  return json;
}

}  // namespace ranktape::report
