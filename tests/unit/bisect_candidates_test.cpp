#include <gtest/gtest.h>

#include "bisect/candidates.h"
#include "bisect/launch_line.h"
#include "report/bisection.h"
#include "tests/unit/model_builder.h"

namespace ranktape::unit {
namespace {

using bisect::Evidence;
using bisect::Words;
using ::testing::IsNotSubstring;
using ::testing::IsSubstring;

// Each candidate's settings, with "; " after it.
std::string listed(const Evidence& evidence) {
  std::string all;
  for (const bisect::Candidate& candidate : bisect::candidates_for(evidence))
    all += report::settings_text(candidate.settings()) + "; ";
  return all;
}

std::string first_listed(const Evidence& evidence) {
  const std::string all = listed(evidence);
  return all.substr(0, all.find("; "));
}

Evidence open_mpi_4(Call call) {
  return {.calls = {call},
          .launcher = tape::Launcher::open_mpi,
          .ranks = 2,
          .hosts = 1,
          .shares_hosts = true,
          .libraries = {"libmpi", "libopen-pal", "libopen-rte"},
          .mpi = tape::Library::open_mpi,
          .plugins = {{"pml", "ob1"},
                      {"btl", "self"},
                      {"btl", "vader"},
                      {"btl", "sm"},
                      {"btl", "tcp"},
                      {"coll", "basic"},
                      {"coll", "tuned"},
                      {"coll", "adapt"},
                      {"osc", "rdma"},
                      {"osc", "sm"}}};
}

Evidence mpich_on_ucx() {
  return {.calls = {Call::MPI_Recv},
          .launcher = tape::Launcher::hydra,
          .ranks = 2,
          .hosts = 1,
          .shares_hosts = true,
          .libraries = {"libmpich", "libucp", "libucs"},
          .mpi = tape::Library::mpich,
          .uses_ucx = true,
          .ucx = {1, 13, 1},
          .ucx_used = {"posix/memory", "cma/memory"},
          .ucx_found = {"posix/memory", "sysv/memory", "cma/memory", "self/memory0", "tcp/lo"}};
}

TEST(BisectEvidence, FindsBuiltInComponentsByTheirFunctions) {
  Model model(1);
  model.details(0).binaries = {{.path = "/opt/lib/libmpi.so.40"}, {.path = "/opt/lib/mca_btl_smcuda.so"}};
  model.symbols()["/opt/lib/libmpi.so.40"] = {{"mca_fcoll_dynamic_component"},
                                              {"mca_fcoll_dynamic_gen2_component"},
                                              {"mca_io_ompio_component"},
                                              {"mca_pml_base_selected_component"}};
  const Words functions = {"mca_fcoll_dynamic_gen2_file_write_all", "mca_common_ompio_file_write_all"};
  model.job.frames_at = [&](const job::Rank&, uint64_t address) -> std::vector<stacks::Frame> {
    return {{functions[address], "", 0, "/opt/lib/libmpi.so.40", 0, stacks::Origin::runtime}};
  };
  model.fault(0, SIGSEGV, 0);
  model.details(0).end_stack.addresses = {0, 1};
  const Evidence evidence = bisect::evidence_of(model.job, {});
  using Components = std::vector<bisect::Component>;
  EXPECT_EQ(evidence.in_stacks, (Components{{"fcoll", "dynamic_gen2"}, {"io", "ompio"}}));
  EXPECT_EQ(evidence.plugins, (Components{{"btl", "smcuda"}}));
  EXPECT_EQ(evidence.built_in.size(), 3);
}

TEST(BisectEvidence, SaysWhichRanksLackASetting) {
  Model model(3);
  const job::Settings wanted{{"UCX_TLS", "tcp"}, {"UCX_RNDV_THRESH", std::nullopt}};
  model.details(0).settings = {{"UCX_TLS", "tcp"}};
  EXPECT_EQ(bisect::why_not_applied(model.job, wanted), "the launcher did not pass UCX_TLS to ranks 1,2");
  model.details(1).settings = model.details(2).settings = model.details(0).settings;
  EXPECT_EQ(bisect::why_not_applied(model.job, wanted), "");
  model.details(2).settings["UCX_RNDV_THRESH"] = "1";
  EXPECT_PRED_FORMAT2(IsSubstring, "overrides it, and gave rank 2 UCX_RNDV_THRESH=1",
                      bisect::why_not_applied(model.job, wanted));
}

TEST(BisectCandidates, ThoseInTheStacksComeFirstAndTheCheapestOfThem) {
  Evidence evidence = open_mpi_4(Call::MPI_Put);
  evidence.in_stacks = {{"btl", "vader"}, {"pml", "ob1"}, {"osc", "sm"}};
  EXPECT_TRUE(listed(evidence).starts_with("OMPI_MCA_osc=^sm; OMPI_MCA_btl=^vader; ")) << listed(evidence);
}

TEST(BisectCandidates, LeaveOutOnlyWhatIsUsedAndCanBeSpared) {
  const std::string all = listed(open_mpi_4(Call::MPI_Allreduce));
  EXPECT_PRED_FORMAT2(IsSubstring, "OMPI_MCA_coll=^tuned;", all);
  EXPECT_PRED_FORMAT2(IsSubstring, "OMPI_MCA_coll_tuned_allreduce_algorithm=1 ", all);
  for (const char* absent : {"osc", "^self", "^basic", "^adapt", "btl=^sm", "UCX_", "MPIR_", "bcast"})
    EXPECT_PRED_FORMAT2(IsNotSubstring, absent, all);
}

TEST(BisectCandidates, KeepTheRestOfASelection) {
  Evidence evidence = open_mpi_4(Call::MPI_Win_fence);
  evidence.site_file = bisect::parse_parameter_file("# btl = tcp\nbtl = ^openib # slow\n osc=^pt2pt\n");
  EXPECT_PRED_FORMAT2(IsSubstring, "OMPI_MCA_btl=^openib,vader;", listed(evidence));
  evidence.in_stacks = {{"osc", "rdma"}};
  EXPECT_EQ(first_listed(evidence), "OMPI_MCA_osc=^rdma");
  EXPECT_PRED_FORMAT2(IsSubstring, "replaces the site's choice, osc = ^pt2pt",
                      bisect::candidates_for(evidence)[0].loss());
  evidence.calls = {Call::MPI_Finalize};
  EXPECT_PRED_FORMAT2(IsSubstring, "OMPI_MCA_osc=^pt2pt,rdma;", listed(evidence));
  evidence.settings = {{"OMPI_MCA_btl", "self,vader"}};
  EXPECT_PRED_FORMAT2(IsSubstring, "OMPI_MCA_btl=self,tcp;", listed(evidence));
}

TEST(BisectCandidates, PutBackTheUsersSettingsAndNotTheLaunchers) {
  Evidence evidence = open_mpi_4(Call::MPI_Bcast);
  evidence.settings = {{"OMPI_MCA_btl_vader_eager_limit", "64"},
                       {"OMPI_MCA_ess", "pmi"},
                       {"MPICH_CC", "gcc"},
                       {"OMPI_MCA_shmem_RUNTIME_QUERY_hint", "mmap"},
                       {"UCX_TLS", "dc"}};
  evidence.user_file = {{"OMPI_MCA_coll_tuned_bcast_algorithm", "4"}};
  EXPECT_TRUE(listed(evidence).starts_with(
      "OMPI_MCA_coll_tuned_bcast_algorithm=0; without OMPI_MCA_btl_vader_eager_limit; "
      "without OMPI_MCA_btl_vader_eager_limit OMPI_MCA_coll_tuned_bcast_algorithm=0; "))
      << listed(evidence);
  for (const char* absent : {"_ess", "MPICH_CC", "RUNTIME", "UCX_TLS"})
    EXPECT_PRED_FORMAT2(IsNotSubstring, absent, listed(evidence));
}

TEST(BisectCandidates, TakeOneTransportOutOfUcxsList) {
  Evidence evidence = mpich_on_ucx();
  evidence.stacks = "uct_cma_ep_tx libuct_cma.so.0\n";
  EXPECT_EQ(first_listed(evidence), "UCX_TLS=^cma");
  evidence.settings = {{"UCX_TLS", "sm,self"}};
  EXPECT_EQ(first_listed(evidence), "UCX_TLS=posix,sysv,self");
  EXPECT_PRED_FORMAT2(IsNotSubstring, "^tcp", listed(evidence));
  evidence.settings = {{"UCX_TLS", "^sysv"}};
  EXPECT_EQ(first_listed(evidence), "UCX_TLS=^sysv,cma");
}

TEST(BisectCandidates, NameEachDeviceOfUcx) {
  Evidence evidence = mpich_on_ucx();
  evidence.hosts = 2;
  evidence.adapters = {"mlx5_0", "mlx5_1"};
  evidence.ucx_used = {"rc_mlx5/mlx5_0:1", "rc_mlx5/mlx5_1:1"};
  evidence.ucx_found = {"rc_mlx5/mlx5_0:1", "rc_mlx5/mlx5_1:1", "tcp/lo"};
  for (const char* wanted : {"UCX_NET_DEVICES=mlx5_0:1;", "UCX_NET_DEVICES=mlx5_1:1;", "UCX_TLS=^rc_mlx5;",
                             "UCX_MAX_RNDV_RAILS=1;"})
    EXPECT_PRED_FORMAT2(IsSubstring, wanted, listed(evidence));
  EXPECT_PRED_FORMAT2(IsNotSubstring, "DEVICES=lo", listed(evidence));
}

TEST(BisectCandidates, KeepTcpToANetworkThatJoinsAllHosts) {
  Evidence evidence = open_mpi_4(Call::MPI_Send);
  evidence.hosts = 2;
  evidence.interfaces = {
      {"a", {{"lo", "127.0.0.1/8"}, {"docker0", "172.17.0.1/16"}, {"eth0", "10.1.0.1/24"}}},
      {"b", {{"lo", "127.0.0.1/8"}, {"docker0", "172.17.0.1/16"}, {"eth0", "10.1.0.2/24"}}}};
  EXPECT_EQ(first_listed(evidence), "OMPI_MCA_btl_tcp_if_include=eth0");
  for (const char* absent : {"docker0", "172.17", "=lo", "btl=^tcp"})
    EXPECT_PRED_FORMAT2(IsNotSubstring, absent, listed(evidence));
  evidence.interfaces["b"][2].name = "enp3s0";
  EXPECT_EQ(first_listed(evidence), "OMPI_MCA_btl_tcp_if_include=10.1.0.0/24");
}

TEST(BisectCandidates, NoneBuffersMoreForADeadlock) {
  for (Evidence evidence : {open_mpi_4(Call::MPI_Send), mpich_on_ucx()}) {
    evidence.settings = {{"UCX_RNDV_THRESH", "1"}, {"OMPI_MCA_btl_vader_eager_limit", "64"}};
    EXPECT_PRED_FORMAT2(IsSubstring, evidence.uses_ucx ? "THRESH=auto" : "eager", listed(evidence));
    evidence.finding.kind = "deadlock";
    for (const char* absent : {"THRESH", "eager", "_btl", "_pml", "_coll", "TLS", "RNDV", "NOLOCAL"})
      EXPECT_PRED_FORMAT2(IsNotSubstring, absent, listed(evidence));
  }
}

TEST(BisectCandidates, OnlyACertainFaultOfTheProgramSparesTheSearch) {
  Evidence evidence{.finding = {.kind = "deadlock", .proven = true, .blame = job::Blame::program}};
  job::Finding& finding = evidence.finding;
  EXPECT_TRUE(bisect::is_programs_for_sure(evidence));
  finding.proven = false;
  EXPECT_FALSE(bisect::is_programs_for_sure(evidence));
  finding = {"signal", job::Outcome::crash, true, true, job::Blame::program};
  EXPECT_TRUE(bisect::is_programs_for_sure(evidence));
  evidence.calls = {Call::MPI_Init};
  EXPECT_FALSE(bisect::is_programs_for_sure(evidence));
  evidence.calls = {Call::MPI_Abort};
  EXPECT_FALSE(bisect::is_programs_for_sure(evidence));
  evidence.calls = {};
  finding.kind = "rank-exited";
  EXPECT_FALSE(bisect::is_programs_for_sure(evidence));
}

bisect::LaunchLine line_of(const std::string& command, const Evidence& evidence,
                           const job::Settings& settings, const bisect::Variables& environment = {}) {
  return bisect::launch_line(bisect::split(command, ' '), environment, evidence, settings);
}

std::string command_of(const bisect::LaunchLine& line) {
  return fmt::to_string(fmt::join(line.command, " "));
}

TEST(BisectLaunchLine, TakesOffWhatOverridesASetting) {
  const job::Settings settings{{"OMPI_MCA_osc", "^rdma"}, {"UCX_TLS", "tcp"}};
  const auto line = line_of("env UCX_TLS=sm mpirun --mca osc rdma --mca osc_sm_x 1 -x UCX_TLS=rc app",
                            open_mpi_4(Call::none), settings);
  EXPECT_EQ(command_of(line), "env mpirun -x UCX_TLS --mca osc_sm_x 1 app");
  EXPECT_EQ(line.overrides, (Words{"UCX_TLS=sm", "--mca osc rdma", "-x UCX_TLS=rc"}));
  EXPECT_EQ(line.environment, settings);
  EXPECT_EQ(
      command_of(line_of("mpiexec -genv UCX_TLS sm -env UCX_TLS=rc -genv A b app", mpich_on_ucx(), settings)),
      "mpiexec -genv A b app");
}

TEST(BisectLaunchLine, AddsToTheListsOfHydraAndSlurm) {
  const job::Settings settings{{"UCX_TLS", "tcp"}};
  const Evidence evidence = mpich_on_ucx();
  EXPECT_EQ(command_of(line_of("mpiexec -genvlist A,B app", evidence, settings)),
            "mpiexec -genvlist A,B,UCX_TLS app");
  EXPECT_EQ(command_of(line_of("srun --export=A app", evidence, settings)), "srun --export=A,UCX_TLS app");
  EXPECT_EQ(command_of(line_of("srun --export ALL,UCX_TLS=sm app", evidence, settings)),
            "srun --export ALL app");
  EXPECT_EQ(
      line_of("srun app", evidence, settings, {{"SLURM_EXPORT_ENV", "A"}}).environment["SLURM_EXPORT_ENV"],
      "A,UCX_TLS");
}

TEST(BisectLaunchLine, NeverMixesOpenMpisListWithItsOption) {
  Evidence evidence = open_mpi_4(Call::none);
  evidence.settings = {{"OMPI_MCA_mca_base_env_list", "A=1;UCX_TLS=sm"}};
  auto line = line_of("mpirun --mca mca_base_env_list A=1;UCX_TLS=sm app", evidence, {{"UCX_TLS", "tcp"}});
  EXPECT_EQ(command_of(line), "mpirun app");
  EXPECT_EQ(line.environment["OMPI_MCA_mca_base_env_list"], "A=1;UCX_TLS");
}

}  // namespace
}  // namespace ranktape::unit
