// The report as people read it. All that comes from a job is made printable here.
#pragma once

#include "report/diagnosis.h"
#include "stacks/symbols.h"

namespace ranktape::report {

struct TextStyle {
  size_t width = 0;  // prose is wrapped at this, unless it is zero
  bool internals = false;
  size_t most_groups = SIZE_MAX;
  bool has_colors = false;
};

enum class Tone : uint8_t { plain, quiet, strong, warning, alarm };

// Lines after the first are indented as far as `lead` reaches. The tone is that of `text`.
std::string paragraph(std::string_view lead, std::string_view text, const TextStyle& style,
                      Tone tone = Tone::plain);

std::string upper(std::string_view text);
// "HANG", or "WARNING"
std::string severity_word(const job::Finding& finding);
// "(proven) in world 1"
std::string standing_text(const job::Job& job, const job::Finding& finding);
// The first line of a finding, and its summary.
std::string headline_text(const job::Job& job, const job::Finding& finding, const TextStyle& style);

std::string finding_text(const job::Job& job, const job::Finding& finding, const TextStyle& style);

// The merged stacks of each world that `findings` concern, or of all if there are none.
std::string stacks_text(const job::Job& job, std::span<const job::Finding> findings, const TextStyle& style);

std::string notes_text(std::span<const std::string> notes, const TextStyle& style);

// One sentence on a job that has no error finding.
std::string outcome_text(const job::Job& job, const WordedDiagnosis& diagnosis);

// Everything but the notes, which grow while it is written.
std::string report_text(const job::Job& job, const WordedDiagnosis& diagnosis, const TextStyle& style);

// What could not be seen or named.
std::vector<std::string> all_notes(const job::Job& job, const WordedDiagnosis& diagnosis,
                                   const stacks::Symbols& symbols);

}  // namespace ranktape::report
