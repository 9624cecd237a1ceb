"""Correct use of every family of recorded calls: each is recorded, and leaves the tables right."""

import json
import re
from collections.abc import Callable, Iterator, Sequence

from harness import Job, Json
from scenarios import HEALTHY, OVER_LOOPBACK, SPAWNING_STACKS, Scenario, ScenarioTest, pending_of, proven
from stacks import TESTS, source_of

CALL_TABLE = (TESTS.parent / "src" / "tape" / "terms" / "calls.def").read_text()
POLLING_ROLES = {"poll_probe", "test_all", "test_any", "peek", "expose_test"}  # counted, and never events
EVENTS = {name for name, role in re.findall(r"CALL\((\w+), \d+, (\w+),", CALL_TABLE) if role not in POLLING_ROLES}


def calls_in(text: str) -> set[str]:
    return {name.removesuffix("_c") for name in re.findall(r"\bMPI_\w+", text)} & EVENTS


def all_recorded(source: str) -> Callable[[ScenarioTest, Job, Json], None]:
    def check(test: ScenarioTest, job: Job, report: Json) -> None:
        test.assertEqual(report["findings"], [], job)
        missing = calls_in(source_of(source).read_text()) - calls_in(json.dumps(job.timeline()))
        test.assertEqual(missing, set(), "calls that are not in the timeline")

    return check


def nothing_else_pending(test: ScenarioTest, job: Job, report: Json) -> None:
    wanted = {rank: [("MPI_Recv", 3 - rank, 0, "MPI_COMM_WORLD", 0)] for rank in (1, 2)}
    test.assertEqual(pending_of(report), wanted, job)


def tour(source: str, stacks: Sequence[str] = ()) -> Iterator[Scenario]:
    yield Scenario(source, 4, HEALTHY, stacks, check=all_recorded(source))
    # Earlier wildcard receives leave room for doubt about the culprits.
    sureness = None if "MPI_ANY_SOURCE" in source_of(source).read_text() else "proven"
    answer = proven("deadlock", {1, 2}, victims={0, 3}, culprit_confidence=sureness, where=["tour.h:stuck"])
    yield Scenario(source, 4, answer, stacks, variant="then_deadlock", arguments=["hang"], check=nothing_else_pending)


SCENARIOS = [
    *tour("tour_messages.c"),
    *tour("tour_collectives.c"),
    *tour("tour_communicators.c"),
    *tour("tour_windows.c"),
    *tour("tour_files.c"),
    *tour("tour_large_counts.c", ["mpich"]),
    Scenario("tour_processes.c", 2, HEALTHY, SPAWNING_STACKS, env=OVER_LOOPBACK, check=all_recorded("tour_processes.c")),
]
