#include <gtest/gtest.h>

#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

using tape::Layer;

// Rank 0 has written 8 bytes of rank 1.
void put(Model& model, job::CommId window, uint64_t address) {
  model[0].accesses.push_back({.time = kStart + 9 * kSecond,
                               .site = 30,
                               .window = window,
                               .address = address,
                               .bytes = 8,
                               .peer = 1,
                               .call = Call::MPI_Put,
                               .writes = true});
}

// Rank 1 has attached 0x9000 to 0x9100.
job::CommId dynamic_window(Model& model) {
  const job::CommId window = model.add_comm({0, 1}, Call::MPI_Win_create_dynamic);
  model[1].regions = {{{.created = kStart + kSecond, .site = 31}, 0x9000, 0x100, window}};
  return window;
}

TEST(ShmExhausted, AFaultOnANewPageOfAFullFileSystem) {
  Model model(1);
  model.details(0).maps = {{0x10000, 0x20000, "rw-s", 0, "/dev/shm/segment"}};
  model.details(0).fault_file.system = {"/dev/shm", "tmpfs", 64 << 20, 0};
  model.fault(0, SIGBUS, 0x18000);
  EXPECT_EQ(model.verdict(), "shm-exhausted proven, culprits 0 proven, environment");
  EXPECT_MENTIONS(model.finding(), "holds 64 MiB");
  model.details(0).fault_file.system.free_bytes = 1 << 20;
  EXPECT_EQ(model.finding().kind, "signal");
}

TEST(SegmentGone, AFaultInXpmemIsBlamedOnTheOwnerThatLeft) {
  Model model(2);
  model.details(1).segments = {
      {{.created = kStart + 1, .layer = Layer::ucp}, 77, 1, 0, "", tape::SegmentKind::xpmem}};
  model[1].phase = tape::Phase::finalized;
  model.end(1, job::EndKind::completed).time = kEnd - 2 * kSecond;
  model.details(0).segments = {{{.created = kStart + 2, .layer = Layer::ucp},
                                77,
                                0x10000,
                                0x1000,
                                "",
                                tape::SegmentKind::xpmem,
                                true}};
  model.fault(0, SIGBUS, 0x10040);
  EXPECT_EQ(model.verdict(), "segment-gone proven, culprits 1 proven, library");
  EXPECT_EQ(model.finding().victims, Ranks{0});
  EXPECT_MENTIONS(model.finding(), "exited 2.0 s before");
  EXPECT_MENTIONS(model.finding(), "UCX_TLS=^xpmem");
}

TEST(UnregisteredAddress, IsToldOnlyWhileNoRegionHasBeenForgotten) {
  Model model(2, 0);
  put(model, dynamic_window(model), 0x40000);
  EXPECT_EQ(model.verdict(), "warning unregistered-address proven, culprits 0 proven, program");
  EXPECT_EQ(lines_of(model.finding()), (Lines{30, 31}));
  model[1].has_all_regions = false;
  EXPECT_EQ(model.verdict(), "");
}

TEST(StaleMkey, TheRankThatWithdrewTheRegionIsTheCulprit) {
  Model model(2, 0);
  put(model, dynamic_window(model), 0x9000);
  EXPECT_EQ(model.verdict(), "");
  model[1].regions[0].life.ended = kStart + 5 * kSecond;
  model[1].regions[0].life.end_site = 32;
  EXPECT_EQ(model.verdict(), "warning stale-mkey proven, culprits 1 proven, program");
  EXPECT_EQ(lines_of(model.finding()), (Lines{32, 30}));
}

TEST(OutOfBounds, TheOriginIsTheCulpritOfItsTargetsCrash) {
  Model model(2, 0);
  const job::CommId window = model.add_window(64);
  put(model, window, 56);
  EXPECT_EQ(model.verdict(), "");
  put(model, window, 60);
  EXPECT_EQ(model.verdict(), "warning out-of-bounds proven, culprits 0 proven, program");
  model.fault(1, SIGSEGV, 0x50040, {kInLibrary, 40});
  EXPECT_EQ(model.verdict(), "out-of-bounds proven, culprits 0 proven, program");
  EXPECT_EQ(model.finding().victims, Ranks{1});
  model.fault(1, SIGSEGV, 0x99999);
  EXPECT_EQ(model.verdict(), "out-of-bounds likely, culprits 0 likely, program");
}

TEST(BufferReleased, OutweighsALibraryThatOnceHadTheAddress) {
  Model model(2);
  model.collective(0, Call::MPI_Barrier);
  model[0].operations.push_back({.site = 15,
                                 .comm = tape::kWorldComm,
                                 .buffer = 0x102000,
                                 .bytes = 4096,
                                 .peer = 1,
                                 .tag = 0,
                                 .call = Call::MPI_Irecv,
                                 .action = Action::receive});
  model.details(0).maps = {{0x10000, 0x20000, "rw-p"}};
  model.details(0).unloaded = {{{.path = "/lib/old.so", .low = 0x100000, .high = 0x104000}, kStart}};
  model.fault(0, SIGSEGV, 0x102800, {kInLibrary, 20});
  EXPECT_EQ(model.verdict(), "buffer-released proven, culprits 0 proven, program");
  EXPECT_EQ(lines_of(model.finding()).at(0), 15);
}

TEST(StackOverflow, NeedsTheStackPointerAtTheEndOfTheStack) {
  Model model(1);
  model.details(0).maps = {{0x7f0000000, 0x7f0800000, "rw-p", 0, "[stack]"}};
  model.details(0).limits.stack_bytes = 8 << 20;
  job::End& end = model.fault(0, SIGSEGV, 0x7efffff00);
  end.stack_anchor = 0x7f07ff000;
  end.stack_pointer = 0x7efffff08;
  EXPECT_EQ(model.verdict(), "stack-overflow proven, culprits 0 proven, program");
  EXPECT_MENTIONS(model.finding(), "its stack of 8 MiB");
  end.stack_pointer = 0x7f07fe000;
  EXPECT_EQ(model.finding().kind, "signal");
}

}  // namespace
}  // namespace ranktape::unit
