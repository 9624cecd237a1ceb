// The findings in full, and the help: the two pages that are only read.
#include <fmt/format.h>

#include "base/quantities.h"
#include "base/rank_lists.h"
#include "report/text.h"
#include "tui/view.h"

namespace ranktape::tui {
namespace {

void append(std::vector<Line>& lines, const std::vector<Line>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

class FindingsView : public View {
 public:
  void draw(Session& session, Screen& screen, Wants& /*wants*/) override {
    const std::vector<job::Finding>& findings = session.snapshot().diagnosis.findings;
    std::vector<Line> lines;
    if (findings.empty() || !findings[0].is_error()) lines = outcome_lines(session.picture, screen.width);
    for (const job::Finding& finding : findings) {
      if (!lines.empty()) lines.emplace_back();
      append(lines, finding_lines(session.snapshot(), finding, screen.width, true));
    }
    if (!session.picture.notes.empty()) lines.emplace_back();
    for (const std::string& note : session.picture.notes)
      append(lines, wrapped(Line(" Note: ", {Ink::strong}), note, screen.width));
    scroll_.draw(lines, screen);
  }
  bool press(Session& /*session*/, int key) override { return scroll_.press(key); }
  std::string_view keys() const override { return "j/k|scroll|s|stacks|p|pause"; }

 private:
  Scroll scroll_;
};

class Help : public View {
 public:
  void draw(Session& /*session*/, Screen& screen, Wants& /*wants*/) override {
    constexpr auto kKeys = std::to_array<std::pair<std::string_view, std::string_view>>({
        {"Everywhere", ""},
        {"1-5 Tab", "change the view; Esc goes back to the ranks, and q quits"},
        {"arrows hjkl", "move; also PgUp PgDn or ^B ^F, and Home End or g G"},
        {"Enter w", "open the rank; go to the rank that it waits for"},
        {"s", "take all stacks now, which stops each thread for about 1 ms"},
        {"S p", "save a snapshot in the working directory; pause the display"},
        {"Ranks", ""},
        {"m", "map the ranks' states, or their recent share of time in MPI"},
        {"o O a", "sort by the next column; reverse; group alike ranks or not"},
        {"/ n N f", "search; next and previous match; filter. Give text or ranks"},
        {"Rank and Stacks", ""},
        {"h l Space", "the previous or next rank; fold or unfold a branch"},
        {"[ ] i", "the previous or next section; show the frames in libraries"},
        {"Timeline", ""},
        {"h l + -", "move the cursor; zoom in and out. H and L pan by half a window"},
        {", . 0 e", "the previous or next call; the whole run; its last moments"},
        {"States", ""},
        {"r w p o", "running; waiting in a call; polling; outside any call"},
        {"T f X !", "stopped; finished; crashed, aborted or killed; a culprit"},
    });
    std::vector<Line> lines;
    for (const auto& [keys, meaning] : kKeys) {
      if (meaning.empty()) {
        lines.push_back(Line(" ").add(keys, {Ink::strong}));
      } else {
        append(lines, wrapped(Line("   ").add_cell(keys, 13, {Ink::cyan}), meaning, screen.width));
      }
    }
    scroll_.draw(lines, screen);
  }
  bool press(Session& /*session*/, int key) override { return scroll_.press(key); }
  std::string_view keys() const override { return "Esc|back"; }

 private:
  Scroll scroll_;
};

}  // namespace

std::vector<Line> finding_lines(const Snapshot& snapshot, const job::Finding& finding, int width,
                                bool in_full) {
  const bool is_early = snapshot.is_early(finding);
  const Ink ink = finding.is_error() && !is_early ? Ink::red : Ink::yellow;
  Line heading(" ");
  heading.add(fmt::format(" {} ", is_early ? "SUSPECT" : report::severity_word(finding)), {ink, true});
  heading.add(fmt::format(" {}", finding.kind), {Ink::strong});
  heading.add(is_early ? fmt::format(" (a likely hang after {})", duration_text(snapshot.hang_after_ns))
                       : " " + report::standing_text(snapshot.job, finding));
  if (!finding.culprits.empty())
    heading.add(is_early                  ? "  points at "
                : finding.culprits_proven ? "  at fault: "
                                          : "  a guess: ")
        .add(ranks_text(finding.culprits), {ink});
  std::vector<Line> lines{heading};
  append(lines, wrapped(Line(" "), finding.summary, width - 1));
  if (!in_full || finding.withdrawn) return lines;
  for (const std::string& evidence : finding.evidence)
    append(lines, wrapped(Line("   - ", {Ink::dim}), evidence, width - 1));
  append(lines, wrapped(Line(" Next: ", {Ink::strong}), finding.advice, width - 1));
  return lines;
}

std::vector<Line> outcome_lines(const Picture& picture, int width) {
  const Snapshot& snapshot = *picture.snapshot;
  if (picture.is_gone)
    return wrapped(Line(" ").add(" ENDED ", {Ink::green, true}).add(" "),
                   "The job is over, and its recording was not kept. This is the last that was seen of it.",
                   width);
  if (snapshot.job.live && snapshot.rows.empty())
    return wrapped(Line(" ").add(" STARTING ", {Ink::green, true}).add(" "), "No rank has begun yet.", width);
  const std::string text = report::outcome_text(snapshot.job, snapshot.diagnosis);
  const bool is_well = snapshot.diagnosis.outcome <= job::Outcome::healthy;
  const std::string word = fmt::format(" {} ", report::upper(name(snapshot.diagnosis.outcome)));
  return wrapped(Line(" ").add(word, {is_well ? Ink::green : Ink::yellow, true}),
                 text.substr(text.find(':') + 1), width);
}

std::unique_ptr<View> make_findings_view() { return std::make_unique<FindingsView>(); }
std::unique_ptr<View> make_help() { return std::make_unique<Help>(); }

}  // namespace ranktape::tui
