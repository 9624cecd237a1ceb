// Causes below MPI. A failure is first described as it looks, and then these are asked for what lies behind
// it.
#pragma once

#include "diagnose/phrases.h"
#include "job/addresses.h"
#include "job/ends.h"

namespace ranktape::diagnose {

// How one rank failed, or that it hangs for no reason that MPI shows.
struct Symptom {
  Symptom(const Scene& whole, const job::Rank& victim, const Finding& looks);

  bool is_hang() const { return plain.outcome == job::Outcome::hang; }
  // The processor stopped it at `address`.
  bool is_fault() const { return has_address; }
  // Whether the innermost frame that is not the system's belongs to MPI or UCX.
  bool is_in_library() const;
  // Whether an incident of this rank befell an operation that has not succeeded since.
  bool follows(const tape::Incident& incident) const;
  std::vector<const tape::Incident*> incidents(tape::IncidentKind kind) const;

  const Scene& scene;
  const job::Rank& rank;
  const Finding& plain;
  job::End end;
  uint64_t time;
  bool has_address;
  uint64_t address;
  std::vector<stacks::Frame> frames;
};

// A mistake that is on record, whether or not anything came of it.
struct Defect {
  Finding finding;
  const job::Rank* origin;
  uint64_t ticks;  // the origin's
  uint64_t site;
  const job::Rank* target = nullptr;  // and the addresses that were reached there
  uint64_t low = 0;
  uint64_t high = 0;
  bool writes = false;
};
using Defects = std::vector<Defect>;

// below.cpp
Defects find_defects(const Scene& scene);
// Gives the cause behind `plain`, the way in which `rank` ended, or else `plain`.
Finding explain_end(const Scene& scene, const Defects& defects, const job::Rank& rank, Finding plain);
Finding explain_hang(const Scene& scene, const Defects& defects, Finding plain);
// One for each kind and place, apart from those that are in `errors`.
std::vector<Finding> warnings_of(const Defects& defects, std::span<const Finding> errors);
// " in MPI_Send (app.c:9)"
std::string during_text(const Scene& scene, const job::Rank& rank, const tape::Incident& incident);
// What UCX logged and which of its calls failed, on the way to the symptom.
void add_ucx_evidence(Finding& finding, const Symptom& symptom);
std::string ucx_status_text(uint64_t status);

// libraries.cpp
std::optional<Finding> unloaded_library(const Symptom& symptom);
std::optional<Finding> symbol_clash(const Symptom& symptom);
void add_abi_mismatches(const Scene& scene, const job::Rank& rank, Defects& defects);

// segments.cpp
std::optional<Finding> shm_exhausted(const Symptom& symptom);
std::optional<Finding> segment_gone(const Symptom& symptom);

// accesses.cpp: addresses that are not registered, no longer, or not that far.
void add_bad_accesses(const Scene& scene, const job::Rank& rank, Defects& defects);

// buffers.cpp
std::optional<Finding> buffer_released(const Symptom& symptom);
void add_dead_buffers(const Scene& scene, const job::Rank& rank, Defects& defects);

// limits.cpp
std::optional<Finding> resource_limit(const Symptom& symptom);
Finding limit_met(const Scene& scene, const job::Rank& rank, const tape::Incident& incident);

// settings.cpp
std::optional<Finding> unusable_transport(const Symptom& symptom);
std::optional<Finding> differing_ranks(const Symptom& symptom);

}  // namespace ranktape::diagnose
