// Causes that lie around the ranks: in the network, in their confinement, and in their children.
#include <gtest/gtest.h>

#include "tape/terms/confinement.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

// Rank 0 on host a sends to rank 1 on host b, which listens at port 1024.
Model stalled_between_hosts() {
  Model model(2);
  model.place({0}, "a", "10.0.0.1");
  model.place({1}, "b", "10.0.0.2");
  model.details(1).surroundings.sockets = {{tape::Socket::listening, "0.0.0.0", 1024}};
  model.send(0, 1);
  model.receive(1, 0);
  return model;
}

TEST(Unreachable, AConnectThatGetsNoAnswer) {
  Model model = stalled_between_hosts();
  model.details(0).surroundings.sockets = {
      {tape::Socket::connecting, "10.0.0.1", 5000, "10.0.0.2", 1024, 1, 0, 3}};
  EXPECT_EQ(model.verdict(), "unreachable likely, culprits 0 proven, environment");
  EXPECT_MENTIONS(model.finding(), "to rank 1 at 10.0.0.2:1024 (eth0 of b) gets no answer");
  // One to a host outside the job may be the program's own.
  model.details(0).surroundings.sockets[0].peer_address = "192.0.2.1";
  EXPECT_EQ(model.finding().kind, "stall");
}

TEST(Unreachable, AQueueThatDoesNotDrainThoughThePeerHasRoom) {
  Model model = stalled_between_hosts();
  model.details(0).surroundings.sockets = {
      {tape::Socket::established, "10.0.0.1", 5000, "10.0.0.2", 1024, 9000, 0, 4}};
  model.details(1).surroundings.sockets.push_back(
      {tape::Socket::established, "10.0.0.2", 1024, "10.0.0.1", 5000});
  EXPECT_MENTIONS(model.finding(), "does not drain: 9000 bytes are not acknowledged");
  model.details(1).surroundings.sockets[1].unread_bytes = 100'000;
  EXPECT_EQ(model.finding().kind, "stall");
}

TEST(Unreachable, AnAddressThatBothHostsHave) {
  Model model = stalled_between_hosts();
  for (const char* host : {"a", "b"})
    model.job.hosts[host].interfaces.push_back({"docker0", {"172.17.0.1/16"}, 1500, true});
  EXPECT_EQ(model.verdict(), "stall likely, culprits  likely, unknown");
  EXPECT_MENTIONS(model.finding(), "both have the address 172.17.0.1");
  model.system_failure(0, "connect 172.17.0.1", ECONNREFUSED, 1024);
  EXPECT_MENTIONS(model.finding(), "reaches the wrong host: a has that address itself, on docker0");
}

TEST(Unreachable, APortThatWentDown) {
  Model model = stalled_between_hosts();
  model.job.hosts["b"].port_changes = {{"mlx5_0:1", "state", "ACTIVE", "DOWN"}};
  EXPECT_EQ(model.verdict(), "unreachable likely, culprits 1 likely, environment");
}

TEST(Configuration, ADeniedCallIsTracedToWhatKeepsTheRanksApart) {
  Model model(2);
  model.place({0, 1}, "a", "10.0.0.1");
  model.receive(0, 1);
  model.system_failure(0, "process_vm_readv", EPERM);
  model.end(0, job::EndKind::failed, {kInLibrary, 10});
  EXPECT_EQ(model.verdict(), "configuration likely, culprits 0 likely, environment");
  model.job.hosts["a"].ptrace_scope = 2;
  EXPECT_MENTIONS(model.finding(), "kernel.yama.ptrace_scope is 2");
  model.details(0).confinement[tape::confinement::kUserNamespace] = "1";
  model.details(1).confinement[tape::confinement::kUserNamespace] = "2";
  EXPECT_EQ(model.verdict(), "configuration proven, culprits 0 proven, environment");
  EXPECT_MENTIONS(model.finding(), "are in different user namespaces");
}

TEST(Configuration, AFileThatOnlyOtherHostsMissIsNotShared) {
  for (const int32_t missing : {0, 1}) {
    Model model(2);
    model.place({0}, "a", "10.0.0.1");
    model.place({1}, "b", "10.0.0.2");
    for (const int32_t rank : {0, 1}) model.collective(rank, Call::MPI_File_open);
    model.system_failure(missing, "open /scratch/mesh", ENOENT);
    EXPECT_EQ(model.finding().kind, "configuration");
    EXPECT_EQ(model.finding().summary.find("not shared") != std::string::npos, missing == 1);
    EXPECT_MENTIONS(model.finding(), "open of /scratch/mesh failed");
  }
}

TEST(Configuration, RoutineProbesAndTheProgramsOwnCrashesAreNone) {
  Model model = stalled_between_hosts();
  model.system_failure(0, "bind 0.0.0.0", EADDRINUSE, 1024);
  EXPECT_EQ(model.verdict(), "stall likely, culprits  likely, library");

  Model crashed(1);
  crashed.system_failure(0, "open /etc/secret", EACCES).call = Call::none;
  crashed.fault(0, SIGSEGV, 0);
  EXPECT_EQ(crashed.verdict(), "signal proven, culprits 0 proven, program");
}

TEST(Configuration, NoTransportOrComponentIsNoFaultOfTheArguments) {
  Model model(2);
  model.collective(0, Call::MPI_Win_create);
  model.end(0, job::EndKind::failed, {kInLibrary, 10}).message = "MPI_ERR_WIN: invalid window";
  EXPECT_EQ(model.verdict(), "configuration likely, culprits 0 likely, environment");
  model[0].end.message = "MPI_ERR_INTERN: internal error";
  model.incident(0, job::LogLine{model.text(0, "processes are unable to reach each other")}).layer =
      tape::Layer::mpi;
  EXPECT_EQ(model.verdict(), "configuration proven, culprits 0 proven, environment");
}

TEST(ResourceLimit, RequestsThatPileUpNameTheirLine) {
  Model model(2);
  model[0].operations.assign(100, {.site = 7,
                                   .comm = tape::kWorldComm,
                                   .peer = 1,
                                   .tag = 0,
                                   .call = Call::MPI_Issend,
                                   .action = Action::synchronous_send});
  model[0].unrecorded_requests = 250'000;
  model.send(0, 1);
  model.end(0, job::EndKind::failed, {kInLibrary, 10});
  EXPECT_EQ(model.verdict(), "resource-limit likely, culprits 0 likely, program");
  EXPECT_EQ(lines_of(model.finding())[0], 7);
}

TEST(WrongLauncher, ProcessesThatGotNoVariablesFailAlone) {
  Model model(1);
  model.job.manifest.command = {"mpirun", "sudo", "app"};
  model.send(0, 1);
  model.end(0, job::EndKind::failed, {kInLibrary, 10}).message = "invalid rank";
  EXPECT_EQ(model.finding().kind, "library-error");
  model.job.worlds.push_back(model.job.worlds[0]);
  model.job.worlds[1].index = 1;
  EXPECT_EQ(model.findings().at(0).kind, "wrong-launcher");
}

}  // namespace
}  // namespace ranktape::unit
