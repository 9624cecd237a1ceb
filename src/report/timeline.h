// The events of all ranks, in time order.
#pragma once

#include <cstdio>
#include <optional>
#include <set>

#include "report/diagnosis.h"
#include "report/text.h"

namespace ranktape::report {

// What is empty lets everything pass.
struct Selection {
  std::vector<std::pair<int32_t, int32_t>> ranks;  // ranges, with both their ends
  std::vector<tape::Layer> layers;
  std::vector<std::string> events;  // names, or their beginnings up to a dot
  uint64_t from = 0;                // nanoseconds since the start of the job
  uint64_t to = UINT64_MAX;

  bool has_rank(int32_t rank) const;
  bool has_kind(tape::Layer layer, std::string_view event) const;
  bool overlaps(uint64_t begin, uint64_t end) const { return end >= from && begin <= to; }
};

void write_text(std::FILE* to, const job::Job& job, const Selection& selection, const TextStyle& style);
// Gives notes on the damage that it met.
std::set<std::string> write_jsonl(std::FILE* to, const job::Job& job, const Selection& selection);

// Each rank's last `count` calls up to the failure, with the events below them. Without a choice of ranks, a
// large job shows those of its finding.
std::string last_moments_text(const job::Job& job, const WordedDiagnosis& diagnosis,
                              const Selection& selection, size_t count, const TextStyle& style);
// The same, and then the finding.
void write_last_moments(std::FILE* to, const job::Job& job, const WordedDiagnosis& diagnosis,
                        const Selection& selection, size_t count, const TextStyle& style);

// In perfetto.cpp: the Trace Event JSON that Perfetto opens.
void write_perfetto(std::FILE* to, const job::Job& job, const WordedDiagnosis& diagnosis,
                    const Selection& selection);

// Says from when on the history is whole, if older events were overwritten.
std::optional<std::string> overwritten_note(const job::Job& job, const Selection& selection);

}  // namespace ranktape::report
