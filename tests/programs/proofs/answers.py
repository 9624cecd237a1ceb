"""Where a proof could go wrong: correct programs that an incomplete tape would show as hung, and deadlocks that must
still be proven after tools, callbacks, errors or a long run."""

from collections.abc import Callable, Sequence
from pathlib import Path

from harness import Job, Json
from scenarios import HEALTHY, SPAWNING_STACKS, Scenario, ScenarioTest, likely, proven
from stacks import Stack, Word

Launch = Callable[[Stack, Path], Sequence[Word]]


def with_library(source: str, name: str, ranks: int, *arguments: Word, flags: Sequence[str] = ()) -> Launch:
    """Launches the program with a library preloaded, which then stands between the recorder and MPI."""

    def launch(stack: Stack, program: Path) -> Sequence[Word]:
        library = stack.compile(source, "-shared", "-fPIC", *flags, name=name)
        return stack.launch(ranks, *stack.export("LD_PRELOAD", library), program, *arguments)

    return launch


def states_the_doubt(test: ScenarioTest, job: Job, report: Json) -> None:
    test.assertIn("not known whether one matches", " ".join(report["notes"]), job)


SCENARIOS = [
    Scenario("thread_born_in_reduction.c", 2, HEALTHY,
             launch=with_library("thread_pool.c", "libmpi_pool.so", 2)),
    Scenario("connected_halves.c", 2, proven("unmatched-message", {0, 1}, mentions=["41", "42"]), SPAWNING_STACKS),
    Scenario("ensemble.c", 4, HEALTHY, variant="with_a_hidden_tool",
             launch=with_library("ensemble_tool.c", "libensemble.so", 4, flags=["-DLOOKS_UP"])),
    Scenario("ensemble.c", 4, proven("deadlock", {2, 3}), variant="deadlocked",
             launch=with_library("ensemble_tool.c", "libensemble.so", 4, "deadlock")),
    Scenario("callbacks_then_deadlock.c", 2, proven("deadlock", {0, 1}), flags=["-O2"]),
    Scenario("reduction_under_a_receive.c", 2, HEALTHY,
             launch=with_library("slow_reduction.c", "libslow_reduction.so", 2)),
    Scenario("slow_error_handler.c", 2, HEALTHY),
    Scenario("slow_finalize_callback.f90", 2, HEALTHY, ["ompi4", "mpich"]),
    Scenario("handled_errors_then_deadlock.cpp", 2, proven("deadlock", {0, 1}), flags=["-DOMPI_SKIP_MPICXX"]),
    Scenario("bursts_then_deadlock.c", 2, proven("deadlock", {0, 1})),
    Scenario("tag_for_each_step.c", 2, proven("unmatched-message", {0, 1}, mentions=["tag 1000000", "tag 1000001"]),
             arguments=["skips"], flags=["-DTAGS=1000000"]),
    Scenario("tag_for_each_step.c", 2,
             likely("unmatched-message", {0, 1}, culprit_confidence=None, never_mentions=["is matched"]), ["ompi4"],
             variant="and_a_sender_far_ahead", arguments=["ahead"], check=states_the_doubt),
    Scenario("long_array_then_deadlock.c", 2, proven("deadlock", {0, 1}, where=["cause", "stuck"], mentions=["from rank 1, tag 3"])),
    Scenario("long_array_then_deadlock.c", 2, likely("deadlock", {0, 1}, where=[], culprit_confidence=None, mentions=["from rank 1, tag 3"]),
             variant="polling", arguments=["poll"]),
]
