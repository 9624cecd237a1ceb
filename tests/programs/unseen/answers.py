"""What the tape cannot show. A deadlock beside any of it is only likely, and a note says why."""

from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Job, Json
from scenarios import Scenario, ScenarioTest, likely, proven, warning
from stacks import Stack, Word

IN_DOUBT = likely("deadlock", {0, 1}, culprit_confidence=None)
SHARED = ("-shared", "-fPIC")
PASSIVE = {"OMP_WAIT_POLICY": "passive"}


def with_plugin(way: str, function: str) -> Callable[[Stack, Path], Sequence[Word]]:
    return lambda stack, program: stack.launch(
        2, program, way, stack.compile("unseen_plugin.c", *SHARED, f"-DBROADCAST={function}"))


def notes(words: str) -> Callable[[ScenarioTest, Job, Json], None]:
    return lambda test, job, report: test.assertIn(words, " ".join(report["notes"]), job)


SCENARIOS = [
    Scenario("unseen_call.c", 2, proven("deadlock", {0, 1}), ["mpich"], variant="is_none_in_a_plain_plugin",
             launch=lambda stack, program: stack.launch(2, program, "plain", stack.compile("fortran_plugin.f90", *SHARED))),
    Scenario("unseen_call.c", 2, IN_DOUBT, variant="by_deepbind", launch=with_plugin("deep", "MPI_Bcast"),
             check=notes("On rank 0, a library can call MPI past the recorder")),
    Scenario("unseen_call.c", 2, IN_DOUBT, ["mpich"], variant="of_mpi_4", launch=with_plugin("unloaded", "MPI_Bcast_c"),
             check=notes("On rank 0, a library can call MPI past the recorder")),
    Scenario("unseen_call.c", 2, IN_DOUBT, ["mpich"], variant="by_dlsym", check=notes("On rank 0, the program got an MPI function")),
    Scenario("idle_pool.c", 2, proven("deadlock", {0, 1}), flags=["-fopenmp"], env=PASSIVE),
    Scenario("idle_pool.c", 2, IN_DOUBT, variant="with_a_handler", arguments=["handler"], flags=["-fopenmp"], env=PASSIVE,
             check=notes("a signal handler of the program could wake")),
]

FULL_ONLY = [
    # On a busy machine, Open MPI itself may hang in it.
    Scenario("slow_survivor.c", 3, warning("rank-killed", {2}, culprit_confidence=None, blame=None, where=[]), ["ompi5"],
             launch=lambda stack, program: stack.launch(3, "--with-ft", "ulfm", program), check=notes("fault tolerance")),
]
