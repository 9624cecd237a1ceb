"""What MPI 4 and 5 have added, and what the libraries of MPICH's family do differently."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness import FULL, Job, Json
from scenarios import HEALTHY, OVER_LOOPBACK, SPAWNING_STACKS, Scenario, ScenarioTest, failure, likely, pending_of, proven
from stacks import FurtherStack, Stack, Word, compile_plain

OF_MPI_4 = ["mpich5", "ompi5", *(["mpich5-abi", "mpich5-ofi", "mpich"] if FULL else [])]
NEWEST = ["mpich5", *(["mpich5-abi"] if FULL else [])]
DERIVED = ["mvapich", "impi"] if FULL else []
INVALID_RANK = failure("error", "library-error", {1}, mentions=["invalid rank"])
# A spawn may take seconds, and must not be taken for the hang.
ACROSS_WORLDS = replace(likely("deadlock", {0}, culprit_confidence="likely", also_at=["answer"],
                               mentions=["rank 1 of world 1", "near miss.*tag 8"]), options=["--on-hang", "kill", "--hang-after", "6s"])


def by_handle(stack: Stack, _: Path) -> Sequence[Word]:
    assert isinstance(stack, FurtherStack)
    return stack.launch(2, compile_plain("through_handle.c", f"-I{stack.prefix}/include"), f"{stack.prefix}/lib/libmpi.so.12")


def shows_constants(test: ScenarioTest, job: Job, report: Json) -> None:
    test.assertEqual(pending_of(report)[0], [("MPI_Irecv", None, None, "copy", 48), ("MPI_Recv", 1, 4, "copy", 10)], job)


def has_two_worlds(test: ScenarioTest, job: Job, report: Json) -> None:
    test.assertEqual([(rank["world"], rank["rank"]) for rank in report["ranks"]], [(0, 0), (1, 0), (1, 1)], job)


SCENARIOS = [
    Scenario("constants.c", 2, proven("deadlock unmatched-message", {0, 1}), ["mpich5-abi", *DERIVED], check=shows_constants),
    Scenario("session_receives.c", 3, proven("deadlock", {1, 2}, victims={0}), OF_MPI_4),
    Scenario("persistent_rounds.c", 3, proven("collective-mismatch", {1}, culprit_confidence=None, mentions=["persistent request"]), OF_MPI_4,
             variant="one_left_out", arguments=["skip"]),
    Scenario("partitions.c", 2, proven("deadlock", {0}, victims={1}, mentions=["partition 4 of 0 to 5"]), NEWEST,
             variant="one_not_ready", arguments=["forget"]),
    Scenario("send_to_nobody.c", 2, INVALID_RANK, ["mpich5-abi", *DERIVED]),
    Scenario("send_to_nobody.c", 2, INVALID_RANK, ["mpich5"], variant="by_port",
             launch=lambda stack, program: stack.launch(2, "-pmi-port", program)),
    Scenario("gone_for_good.c", 3, proven("collective-mismatch", {1}, victims={0, 2}), ["mpich5-ofi"]),
    Scenario("spawned_pool.c", 1, HEALTHY, ["mpich5"], check=has_two_worlds),
    Scenario("through_handle.c", 2, proven("deadlock", {0, 1}), ["mpich5"], launch=by_handle),
]

FULL_ONLY = [
    Scenario("sessions_in_turn.c", 2, HEALTHY, NEWEST),
    Scenario("persistent_rounds.c", 3, HEALTHY, OF_MPI_4),
    Scenario("both_halves.c", 2, likely("deadlock", {0, 1}, mentions=["tag 2, 1 MiB"]), NEWEST),
    Scenario("send_to_nobody.c", 2, INVALID_RANK, NEWEST, variant="on_a_copy", arguments=["copy"]),
    Scenario("parent_and_child.c", 1, ACROSS_WORLDS, ["mpich5", *SPAWNING_STACKS], env=OVER_LOOPBACK),
    Scenario("partitions.c", 2, HEALTHY, OF_MPI_4),
]
