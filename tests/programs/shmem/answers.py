"""OpenSHMEM: addresses that are not symmetric, waits, locks and collectives."""

from pathlib import Path

from harness import Job, Json
from scenarios import HEALTHY, Scenario, ScenarioTest, failure, likely, proven, warning
from stacks import SHMEM_STACKS, Stack


def barrier_algorithm(number: int) -> dict[str, str]:
    """2 reads pSync remotely. 5 does so only in a large job on several hosts."""
    return {"OMPI_MCA_scoll": "basic", "OMPI_MCA_scoll_basic_barrier_alg": str(number)}


def has_every_kind_of_call(case: ScenarioTest, job: Job, report: Json) -> None:
    begun = [event for event in job.timeline("--rank", 1) if event["layer"] == "shmem" and event["event"] == "call.begin"]
    wanted = "init calloc p g iput iget put_nbi quiet fence atomic wait_until test set_lock test_lock to_all alltoalls64"
    case.assertLessEqual({f"shmem_{name}" for name in wanted.split()}, {event["call"] for event in begun})
    case.assertEqual([(event["peer"], event["bytes"]) for event in begun if event["call"] == "shmem_p"], [(2, 4), (2, 8), (2, 16)])
    case.assertEqual(report["notes"], [])


def teams(stack: Stack) -> list[Path]:
    return [stack.compile("teams.c", "-shared", "-fPIC", name="libteams.so")]


def numbers_pes_within_the_job(case: ScenarioTest, job: Job, report: Json) -> None:
    begun = [event for event in job.timeline("--rank", 1) if event["layer"] == "shmem" and event["event"] == "call.begin"]
    case.assertEqual([(event["call"], event.get("peer")) for event in begun[1:-1]],
                     [("shmem_team_split_2d", None), ("shmem_team_split_strided", None), ("shmem_ctx_create", None), ("shmem_p", 5),
                      ("shmem_team_sync", None), ("shmem_team_destroy", None), ("shmem_team_sync", None), ("shmem_reduce", None),
                      ("shmem_team_sync", None)])


SCENARIOS = [
    Scenario("shmem_teams.c", 6, HEALTHY, ["shmem4"], libraries=teams, check=numbers_pes_within_the_job),
    Scenario("shmem_teams.c", 6, failure("hang", "collective-mismatch", {3}, mentions=["shmem_reduce", "the team of ranks 1, ?3, ?5"]),
             ["shmem4"], variant="skipped_sum", arguments=["skip"], libraries=teams),
    Scenario("shmem_tour.c", 4, HEALTHY, SHMEM_STACKS, check=has_every_kind_of_call),
    Scenario("shmem_tour.c", 3, HEALTHY, SHMEM_STACKS, variant="optimized_and_never_finalized", arguments=["exit"], flags=["-O2"]),
    Scenario("shmem_private_argument.c", 4, failure("crash error", "unregistered-address", {3}, mentions=["pSync", "shmem_barrier", "malloc", "symmetric heap"]),
             SHMEM_STACKS, variant="psync", env=barrier_algorithm(2)),
    Scenario("shmem_private_argument.c", 2, warning("unregistered-address", {1}, mentions=["pSync"]), SHMEM_STACKS, variant="psync_unnoticed", env=barrier_algorithm(5)),
    Scenario("shmem_private_argument.c", 3, failure("crash error", "unregistered-address", {2}, where=["put"], mentions=["dest", "on the stack"]),
             SHMEM_STACKS, variant="dest", arguments=["put"]),
    Scenario("shmem_overrun.c", 2, failure("crash error healthy", "out-of-bounds", {1}, culprit_confidence=None,
                                           mentions=["source", "past the end"]), SHMEM_STACKS),
    Scenario("shmem_waits.c", 3, HEALTHY, SHMEM_STACKS, variant="satisfied", arguments=[3]),
    Scenario("shmem_waits.c", 4, likely("wait-unsatisfied", {2}, culprit_confidence="likely", victims={0, 1, 3},
                                        mentions=["ready to be >= 3", "shmem_atomic"]), SHMEM_STACKS, variant="one_short", arguments=[2]),
    Scenario("shmem_waits.c", 3, likely("wait-unsatisfied", {2}, culprit_confidence="likely",
                                        mentions=["polled shmem_test"]), SHMEM_STACKS, variant="polling", arguments=[1, "poll"]),
    Scenario("shmem_waits.c", 3, likely("wait-unsatisfied", {1}, culprit_confidence="likely", where=["wait"],
                                        mentions=["No rank"]), SHMEM_STACKS, variant="never_written", arguments=[0]),
    Scenario("shmem_counter.c", 4, likely("wait-unsatisfied", set(), culprit_confidence="likely", also={1, 3},
                                          mentions=["but not rank 2"]), SHMEM_STACKS),
    Scenario("shmem_ring.c", 4, likely("wait-unsatisfied", {2}, culprit_confidence="likely", where=["wait", "put"],
                                       also_at=["put"], mentions=["rank 1 wrote the same variable on rank 3"]),
             SHMEM_STACKS, variant="to_another_pe", arguments=["other"]),
    Scenario("shmem_ring.c", 4, failure("crash error", "library-error", {1}, where=["put"], mentions=["no PE 4"]),
             SHMEM_STACKS, variant="to_no_pe", arguments=["absent"]),
    Scenario("shmem_ring.c", 4, likely("collective-mismatch", {1}, where=["allocation"], mentions=["shmem_malloc", "8192", "4096"]),
             SHMEM_STACKS, variant="after_uneven_sizes", arguments=["size"]),
    Scenario("shmem_token.c", 4, likely("wait-unsatisfied", {1}, culprit_confidence="likely", victims={0, 2, 3},
                                        mentions=["Rank 2 has waited"]), SHMEM_STACKS),
    Scenario("shmem_early_return.c", 4, failure("hang", "collective-mismatch", {2}, mentions=["shmem_finalize by exiting"]), SHMEM_STACKS),
    Scenario("shmem_global_exit.c", 3, HEALTHY, SHMEM_STACKS, variant="with_success", arguments=[0]),
    Scenario("shmem_global_exit.c", 3, failure("error", "library-error", {1}, mentions=["error code 3"]), SHMEM_STACKS, variant="with_failure", arguments=[3]),
    # Open MPI 5 lets the second PE through.
    Scenario("shmem_lock_kept.c", 3, proven("lock-held", {2}, victims={0, 1}), ["shmem4"]),
    Scenario("shmem_skipped_reduction.c", 3, failure("hang", "collective-mismatch", {1}, mentions=["shmem_to_all"]), SHMEM_STACKS),
    Scenario("shmem_quiet_unanswered.c", 3, likely("flush-stalled", {2}, blame="unknown", also_at=["stuck"],
                                                   mentions=["shmem_quiet", "pause"]), SHMEM_STACKS, env={"UCX_TLS": "posix,self"}),
]
