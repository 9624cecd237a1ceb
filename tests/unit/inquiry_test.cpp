// Whose fault a failure inside the library is, and how the ranks differ.
#include <gtest/gtest.h>

#include "tape/terms/confinement.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

Model with_crash_in_barrier() {
  Model model(2);
  model.collective(0, Call::MPI_Barrier);
  model.fault(0, SIGSEGV, 0x9000'0000, {kInComponent, kInLibrary, kInEntry, 20});
  model.details(0).library_version = "Open MPI v9, package: test";
  return model;
}

Model with_matched_message() {
  Model model(2);
  model.send(0, 1);
  model.receive(1, 0);
  return model;
}

TEST(Inquiry, ACrashBelowCorrectCallsIsTheComponents) {
  Model model = with_crash_in_barrier();
  model.block(1, {.site = 17, .comm = model.add_window(), .peer = 0, .call = Call::MPI_Compare_and_swap});
  model.details(0).settings["OMPI_MCA_coll_tuned_barrier_algorithm"] = "3";
  EXPECT_EQ(model.verdict(), "signal likely, culprits 0 likely, library");
  EXPECT_MENTIONS(model.finding(), "suspect component coll/fast of Open MPI v9.");
  EXPECT_MENTIONS(model.finding(), "serving MPI_Compare_and_swap (app.c:17) of rank 1");
  EXPECT_MENTIONS(model.finding(), "an algorithm is forced");
  EXPECT_EQ(text_of(model.finding()).find("fsanitize"), std::string::npos);
}

TEST(Inquiry, SeparateContainersOnOneHostClearTheLibrary) {
  Model model = with_crash_in_barrier();
  model.details(0).confinement[tape::confinement::kPidNamespace] = "1";
  model.details(1).confinement[tape::confinement::kPidNamespace] = "2";
  EXPECT_EQ(model.finding().blame, job::Blame::unknown);
  EXPECT_MENTIONS(model.finding(), "are in different PID namespaces");
}

TEST(Inquiry, AMistakeInTheCallsClearsTheLibrary) {
  const std::map<std::string, std::function<void(Model&)>> mistakes = {
      {"differed in a collective", [](Model& model) { model.has_done(1, Call::MPI_Allreduce); }},
      {"that is freed", [](Model& model) { model.comm(0, tape::kWorldComm).freed = kStart; }},
      {"without MPI_THREAD_MULTIPLE", [](Model& model) {
         model.add_thread(0, 0).is_inside = true;
         model[0].is_thread_multiple = false;
       }}};
  for (const auto& [words, make] : mistakes) {
    Model model = with_crash_in_barrier();
    make(model);
    EXPECT_EQ(model.verdict(), "signal proven, culprits 0 likely, unknown") << words;
    EXPECT_MENTIONS(model.finding(), words.c_str());
  }
}

TEST(Inquiry, ACrashOnArgumentsOrInACopyMayBeThePrograms) {
  for (const std::vector<uint64_t>& stack :
       {std::vector<uint64_t>{kInEntry, 20}, {kInCopy, kInComponent, kInLibrary, kInEntry, 20}}) {
    Model model(2);
    model.collective(0, Call::MPI_Allreduce).bytes = 8;
    model.fault(0, SIGSEGV, 0x9000'0000, stack);
    EXPECT_EQ(model.verdict(), "signal proven, culprits 0 likely, unknown");
  }
}

TEST(Inquiry, WhatTheKernelOrTheLibraryHasSaidComesFirst) {
  Model model = with_crash_in_barrier();
  model.incident(0, job::LogLine{model.text(0, "ioctl failed: Operation not permitted")});
  EXPECT_EQ(model.finding().blame, job::Blame::unknown);
  model.system_failure(0, "process_vm_readv", EFAULT);
  EXPECT_EQ(model.finding().blame, job::Blame::program);
}

TEST(Inquiry, InPlaceIsTheProgramsMistakeExceptOnTheRoot) {
  for (const int32_t root : {0, 1}) {
    Model model(2);
    model[0].library = tape::Library::mpich;
    model.collective(0, Call::MPI_Reduce).root = root;
    model[0].threads[0].call.root = root;
    model[0].threads[0].call.buffer = UINT64_MAX;
    model.fault(0, SIGSEGV, UINT64_MAX, {kInCopy, kInLibrary, kInEntry, 20});
    EXPECT_EQ(model.finding().blame, root == 0 ? job::Blame::library : job::Blame::program);
    EXPECT_MENTIONS(model.finding(), "MPI_IN_PLACE");
  }
}

TEST(Inquiry, ATruncationOfAgreedSizesIsTheLibrarys) {
  Model model(2);
  for (const int32_t rank : {0, 1}) {
    job::Collective& call = model.collective(rank, Call::MPI_Bcast);
    call.bytes = model[rank].threads[0].call.bytes = 4096;
    call.element_bytes = rank == 0 ? 4 : 64;
  }
  model.end(1, job::EndKind::failed, {kInLibrary, 10}).message = "MPI_ERR_TRUNCATE: message truncated";
  EXPECT_EQ(model.verdict(), "library-error likely, culprits 1 likely, library");
  EXPECT_MENTIONS(model.finding(), "elements of 64 bytes on rank 1 and of 4 bytes on rank 0");
}

TEST(Inquiry, AStallOfMuchDataOrAcrossAFabricBlamesNobody) {
  Model large = with_matched_message();
  large[0].operations[0].bytes = uint64_t{8} << 30;
  EXPECT_EQ(large.finding().blame, job::Blame::unknown);

  Model spread = with_matched_message();
  spread.place({0}, "a", "10.0.0.1");
  spread.place({1}, "b", "10.0.0.2");
  EXPECT_EQ(spread.finding().blame, job::Blame::library);
  spread.job.hosts["b"].adapters = {{"mlx5_0"}};
  spread.job.hosts["b"].port_changes = {{"mlx5_0:1", "symbol_error", "0", "412"}};
  EXPECT_EQ(spread.finding().blame, job::Blame::unknown);
  EXPECT_MENTIONS(spread.finding(), "on b, symbol_error of port mlx5_0:1 went from 0 to 412");
}

TEST(Inquiry, AStallSaysWhatWasComparedAndFound) {
  Model model = with_matched_message();
  for (const int32_t rank : {0, 1})
    model.details(rank).stacks = {{kMainThread, 0, {kInLibrary - 1, kInEntry - 1, 9}}};
  EXPECT_MENTIONS(model.finding(), "compared 2 ranks on inner stacks");
  EXPECT_MENTIONS(model.finding(), "limits: no difference");
  model.details(1).limits.locked_bytes = 65536;
  EXPECT_MENTIONS(model.finding(),
                  "the ranks differ in limit of locked memory: 64 KiB on rank 1, and unlimited on rank 0");
}

TEST(Inquiry, OnlyWhatSeparatesTheFailingRanksIsReported) {
  Model model(4);
  for (const int32_t rank : {0, 1, 2, 3})
    model.details(rank).binaries = {{"/lib/libsolver.so", rank == 2 ? "bb" : "aa"},
                                    {"/lib/libplot.so", rank < 3 ? "cc" : "dd"}};
  model.fault(2, SIGSEGV, 0);
  EXPECT_MENTIONS(model.finding(), "libsolver.so: build bb on rank 2, and build aa on ranks 0,1,3");
  EXPECT_EQ(text_of(model.finding()).find("libplot"), std::string::npos);
}

TEST(Inquiry, AHangNamesAnErrorThatWasReturnedBeforeIt) {
  Model model(2);
  model.receive(0, 1);
  model.receive(1, 0);
  model[0].threads[0].error = {kStart, 7, model.text(0, "Invalid buffer"), Call::MPI_Bsend};
  EXPECT_MENTIONS(model.finding(), "Earlier, MPI_Bsend (app.c:7) had returned an error to rank 0.");
}

}  // namespace
}  // namespace ranktape::unit
