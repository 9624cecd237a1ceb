"""Findings in the program's own terms: through libraries, back to the first parting, and down to a thread."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import Job, Json
from scenarios import Answer, Scenario, ScenarioTest, likely, proven
from stacks import Stack, Word, line_of

MISMATCH = "collective-mismatch"
HDF5 = ["-lhdf5_openmpi"]


def in_each_build(scenario: Scenario, stripped_mentions: Sequence[str]) -> list[Scenario]:
    """Without optimization, with it, and with no symbols, where only the functions of libraries have names."""
    stripped = replace(scenario.answer, where=(), also_at=(), mentions=stripped_mentions)
    return [
        replace(scenario, variant=f"{scenario.variant}_{name}".lstrip("_"), flags=[*scenario.flags, *flags], answer=answer)
        for name, flags, answer in [("plain", [], scenario.answer), ("optimized", ["-O2"], scenario.answer), ("stripped", ["-O2", "-s"], stripped)]
    ]


def steps(fault: str, count: int, answer: Answer) -> Scenario:
    return Scenario("parting_steps.c", 3, answer, variant=fault, arguments=[fault, count])


def solver_for(stack: Stack) -> Path:
    return stack.compile("solver_library.c", "-O2", "-shared", "-fPIC", "-Wl,-soname,libsolver.so", name="libsolver.so")


def with_solver(fault: str, answer: Answer, directory: str = "software/lib", variant: str = "", **settings: Any) -> Scenario:
    """The program lies in the job's directory, and finds the library in `directory` below that."""

    def launch(stack: Stack, program: Path) -> Sequence[Word]:
        script = f'mkdir -p {directory} && cp "$1" {directory} && cp "$2" . && shift 2 && exec "$@"'
        return ["sh", "-c", script, "sh", solver_for(stack), program, *stack.launch(3, f"./{program.name}", fault)]

    return Scenario("solver_user.c", 3, answer, variant=variant or fault, launch=launch, **settings,
                    flags=[f"-Wl,-rpath,$ORIGIN/{directory}"], libraries=lambda stack: [solver_for(stack)])


def views_agree(test: ScenarioTest, job: Job, report: Json) -> None:
    place = {"function": "main", "line": line_of("solver_user.c", "fetch"), "callee": "SolverFetch"}
    test.assertLessEqual(place.items(), report["findings"][0]["where"][0].items())
    test.assertLessEqual(place.items(), report["ranks"][1]["pending"][0].items())
    test.assertEqual([frame["function"] for frame in report["ranks"][1]["stack"] if frame["own"]][0], "main")
    test.assertLessEqual(place.items(), next(event for event in job.timeline() if event.get("call") == "MPI_Recv").items())
    named = job.report("--own", job.recording.parent / "software")
    test.assertEqual(named["findings"][0]["where"][0]["function"], "SolverFetch")


def thread(way: str, words: str) -> Scenario:
    return Scenario("thread_holds_up.c", 2, likely("rank-outside", {1}, victims={0}, mentions=[words]), variant=way, arguments=[way], flags=["-fopenmp"])


SCENARIOS = [
    *in_each_build(steps("extra", 5, proven(MISMATCH, {1}, victims={0, 2}, where=["extra"], mentions=["collective 3 of 6"])), ["collective 3 of 6"]),
    # These parted long before the ranks' histories begin.
    steps("helper", 300, proven(MISMATCH, {1}, where=["helper"], mentions=["Rank 1 called global_sum"])),
    steps("skipped", 300, proven(MISMATCH, {1}, where=["skipped"], mentions=["less often"])),
    steps("iteration", 100, proven(MISMATCH, {1}, where=["iteration"], mentions=["more often", "had made 301 collectives there, and rank 0 300"])),
    steps("extra_before_halo", 5, proven(MISMATCH, {1}, victims={0, 2}, where=["extra"], mentions=["how it showed"])),
    Scenario("parting_branches.c", 3, proven(MISMATCH, {2}, where=["barrier"], never_mentions=["out of step"]), variant="barrier", arguments=["barrier"]),
    Scenario("parting_branches.c", 3, proven("deadlock", {0, 1}, where=["receives"]), variant="receives", arguments=["receives"]),

    *in_each_build(with_solver("alone", proven(MISMATCH, {0}, where=["alone"], mentions=[r"^Rank 0 is in SolverNorm \(\.c:\d+\) while ranks 1,2 are in SolverClose", "MPI_Allreduce"])),
                   [r"^Rank 0 is in SolverNorm .* while ranks 1,2 are in SolverClose"]),
    with_solver("extra", proven(MISMATCH, {0}, where=["extra"], mentions=["^Rank 0 called SolverNorm"])),
    with_solver("tag", proven("unmatched-message", {0, 1}, where=["fetch"], also_at=["post"], mentions=["in SolverFetch", "SolverPost", "MPI_Recv"]), check=views_agree),
    # A library beside the program is taken for its own, and both lines are given.
    with_solver("alone", proven(MISMATCH, {0}, where=["alone"], also_at=["solver_library.c:reduce"]), directory="lib", variant="own_library"),
    *in_each_build(Scenario("hdf5_write.c", 4, proven(MISMATCH, {2}, where=["close"], also_at=["write"], mentions=["^Rank 2 is in H5Fclose .* while ranks 0,1,3 are in H5Dwrite"]),
                            stacks=["ompi4"], flags=HDF5), ["^Rank 2 is in H5Fclose .* while ranks 0,1,3 are in H5Dwrite"]),

    *in_each_build(thread("openmp", "waits in OpenMP.* thread .* computing in iterate"), ["waits in OpenMP.* thread .* computing"]),
    thread("join", r"for the end of its thread \d+, which waits .* for a mutex of its thread \d+, which is computing in iterate"),
    thread("semaphore", "probably for its thread .* computing in iterate"),
]
