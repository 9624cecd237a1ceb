// The questions that a diagnosis puts to each kind of finding. A kind answers those that concern it, with
// static functions of these names.
#pragma once

#include "diagnose/clues.h"
#include "diagnose/waits/wait_graph.h"

namespace ranktape::diagnose {

struct Explanation;
struct Mistake;
struct Symptom;
struct TransportFailure;

// A kind's bid for a root of the wait-for graph.
struct Claim {
  // Claims of one kind with the same `shared_cause` become one finding. This value unites all that have it.
  static constexpr char kAllAlike = 0;

  uint32_t clues = 0;
  std::vector<WaitEdge> edges;  // that it is about
  const void* shared_cause = nullptr;
  Ranks ranks;  // of its roots; the diagnosis fills them in
};

// of_world: does the world as a whole show this? Set the outcome: an error ends the search, and `healthy`
// makes it a warning beside the other findings.
using OfWorld = std::optional<Explanation>(const AnalyzedWorld& world);

// of_end: is this how the rank's end looks? The first kind that says so describes it.
using OfEnd = std::optional<Explanation>(const AnalyzedWorld& world, const job::Rank& rank,
                                         const job::End& end);

// weigh: could this be why the threads at a root of the wait-for graph wait?
using Weigh = std::optional<Claim>(const WaitGraph& graph, const Root& root);
// of_waits: the facts of a claim that has won. Whether it is proven, and its victims, are added to them.
using OfWaits = Explanation(const WaitGraph& graph, const Claim& claim);

// behind: could this be what lies behind a failure that has been described?
using Behind = std::optional<Explanation>(const Symptom& symptom);
// behind_waits: has a rank done something wrong that leaves the threads of this hang waiting?
using BehindWaits = std::optional<Explanation>(const AnalyzedWorld& world, const Explanation& hang);
// behind_all: the same for a whole world. `symptom` is null if the launcher ended ranks that showed nothing.
using BehindAll = std::optional<Explanation>(const AnalyzedWorld& world, const Explanation* symptom);

// before_all: has something gone wrong that dooms the world, whether or not that has shown yet?
// `first_finding` is null if nothing has.
using BeforeAll = std::optional<Explanation>(const AnalyzedWorld& world, const Explanation* first_finding);

// find_mistakes: what was done wrong, whether or not anything came of it? Those with one Explanation::spot
// become one warning. One that is given a Mistake::Harm may instead be taken for the cause of a failure.
using FindMistakes = void(const AnalyzedWorld& world, std::vector<Mistake>& mistakes);

// of_timing: does the job lose much of its time to this? It is asked of a world that has no error, and has
// run for long enough. The answer is a warning.
using OfTiming = std::optional<Explanation>(const AnalyzedWorld& world);

// of_transport: did a connection or a registration fail for good?
using OfTransport = std::optional<TransportFailure>(const AnalyzedWorld& world);

}  // namespace ranktape::diagnose
