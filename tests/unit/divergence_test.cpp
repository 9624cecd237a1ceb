// Generated time loops of alike reductions, with legal branches among them, in which one rank may go astray.
#include <gtest/gtest.h>

#include <random>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

constexpr job::Site kExtraLine = 90;
constexpr job::Site kBarrierLine = 91;

enum class Fault : uint8_t { extra, skipped, repeated, barrier_at_end };

struct Loop {
  explicit Loop(uint32_t seed) : random(seed) {
    size = 3 + below(4);
    culprit = below(size);
    steps = 3 + below(40);
    faulty_step = below(steps);
    // Odd lines are for one rank, which stands in for the line after.
    for (int32_t count = 2 + below(4); count > 0; count--)
      lines.push_back(10 * count + (count > 2 ? below(2) : 0));
    faulty_line = lines.back();
    owner = below(size);
  }

  int32_t below(int32_t limit) { return static_cast<int32_t>(random() % static_cast<uint32_t>(limit)); }

  std::vector<job::Site> calls_of(int32_t rank, Fault fault) const {
    std::vector<job::Site> calls;
    for (int32_t step = 0; step < steps; step++) {
      for (const int32_t line : lines) {
        const bool strikes = rank == culprit && step == faulty_step && line == faulty_line;
        const auto site = static_cast<job::Site>(line % 2 == 1 && rank != owner ? line + 1 : line);
        if (strikes && fault == Fault::extra) calls.push_back(kExtraLine);
        if (strikes && fault == Fault::repeated) calls.push_back(site);
        if (!strikes || fault != Fault::skipped) calls.push_back(site);
      }
    }
    return calls;
  }

  // The ranks with the most calls hang in their last, and the others in MPI_Finalize.
  Model run(Fault fault) const {
    Model model(size);
    const size_t most =
        std::max(calls_of(culprit, fault).size(), calls_of((culprit + 1) % size, fault).size());
    for (int32_t rank = 0; rank < size; rank++) {
      const std::vector<job::Site> calls = calls_of(rank, fault);
      const bool hangs_in_loop = fault != Fault::barrier_at_end && calls.size() == most;
      for (const job::Site site : std::span(calls).first(calls.size() - hangs_in_loop))
        model.has_done(rank, Call::MPI_Allreduce, tape::kWorldComm, site);
      if (hangs_in_loop) {
        model.collective(rank, Call::MPI_Allreduce, tape::kWorldComm, calls.back());
      } else if (fault == Fault::barrier_at_end && rank == culprit) {
        model.collective(rank, Call::MPI_Barrier, tape::kWorldComm, kBarrierLine);
      } else {
        model.block_in_finalize(rank);
      }
    }
    return model;
  }

  std::mt19937 random;
  int32_t size;
  int32_t culprit;
  int32_t steps;
  int32_t faulty_step;
  int32_t faulty_line;
  int32_t owner;
  std::vector<int32_t> lines;
};

void expect_line_in_each_loop(Fault fault) {
  for (uint32_t seed = 0; seed < 300; seed++) {
    const Loop loop(seed);
    const job::Finding finding = loop.run(fault).finding();
    const auto line = fault == Fault::extra            ? kExtraLine
                      : fault == Fault::barrier_at_end ? kBarrierLine
                                                       : static_cast<job::Site>(loop.faulty_line);
    ASSERT_EQ(finding.culprits, Ranks{loop.culprit}) << "seed " << seed << ": " << text_of(finding);
    // Where the last call of all is left out, the culprit's own place is MPI_Finalize.
    const size_t at = finding.where.at(0).line == 99 ? 1 : 0;
    ASSERT_EQ(finding.where.at(at).line, line) << "seed " << seed << ": " << text_of(finding);
  }
}

TEST(Divergence, NamesAnExtraCall) { expect_line_in_each_loop(Fault::extra); }
TEST(Divergence, NamesACallThatWasLeftOut) { expect_line_in_each_loop(Fault::skipped); }
TEST(Divergence, NamesACallThatWasMadeOnceTooOften) { expect_line_in_each_loop(Fault::repeated); }
TEST(Divergence, LegalBranchesDoNotExplainALaterMismatch) { expect_line_in_each_loop(Fault::barrier_at_end); }

TEST(Divergence, AWaitForAMessageRightAfterAPartingIsItsEffect) {
  Model model(3);
  for (const int32_t rank : {0, 1, 2}) model.has_done(rank, Call::MPI_Allreduce);
  for (const int32_t rank : {0, 1, 2})
    model.has_done(rank, Call::MPI_Allreduce, tape::kWorldComm, rank == 1 ? 19 : 20);
  for (const int32_t rank : {0, 1, 2}) model.receive(rank, (rank + 1) % 3);
  EXPECT_EQ(model.verdict(), "collective-mismatch proven, culprits 1 likely, program");
  EXPECT_EQ(model.finding().victims, (Ranks{0, 2}));
  EXPECT_EQ(lines_of(model.finding()).at(0), 19);
}

TEST(Divergence, NothingIsTracedWhereCallsWentUncounted) {
  const Loop loop(1);
  Model model = loop.run(Fault::extra);
  model.details((loop.culprit + 1) % loop.size).collective_counts[0].count--;
  EXPECT_EQ(model.finding().where.at(0).line, loop.lines.back());
}

}  // namespace
}  // namespace ranktape::unit
