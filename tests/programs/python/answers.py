"""Programs of mpi4py. Their places are lines of Python."""

import json

from harness import Job, Json, output_of, report
from pythons import MPI4PY_STACKS, with_mpi4py
from scenarios import HEALTHY, Answer, Scenario, ScenarioTest, failure, likely, proven, warning


def script(source: str, ranks: int, answer: Answer, *words: str, **details) -> Scenario:
    """`words` go between the interpreter and the script."""
    details.setdefault("launch", with_mpi4py(ranks, *words, arguments=details.pop("arguments", ())))
    return Scenario(source, ranks, answer, MPI4PY_STACKS, **details)


def has_merged_stacks_in_bundle(test: ScenarioTest, job: Job, found: Json) -> None:
    stack = found["ranks"][0]["stack"]
    names = [frame["function"] for frame in stack if frame["python"] or frame["function"].startswith(("MPI_", "Py", "_Py"))]
    test.assertEqual(names, ["MPI_Mprobe", "trade", "<module>"], json.dumps(stack, indent=1))
    test.assertRegex(job.stderr, r"ranks 0,1 +<module> python_deadlock.py:\d+ > trade python_deadlock.py:\d+ > MPI_Mprobe")
    output_of("bundle", "-o", test.work / "bundle", job.recording)
    test.assertEqual(report(test.work / "bundle")["ranks"][0]["stack"], stack)


def way(name: str, answer: Answer, *words: str) -> Scenario:
    return script("raised_ways.py", 3, answer, *words, variant=name, arguments=[name])


RAISED = r"Rank 1 raised an uncaught ValueError in fail \(\.py:\d+\): no such column\."

SCENARIOS = [
    script("python_deadlock.py", 3, proven("deadlock", {0, 1}, victims={2}, mentions=[r"MPI_Mprobe \(\.py:\d+\)"]),
           check=has_merged_stacks_in_bundle),
    script("python_pending.py", 2, proven("unmatched-message", {0, 1}, also_at=["posted", "sent"], mentions=["tag 2", "tag 1"])),
    script("python_crash.py", 2, failure("crash", "signal", {1}, also_at=["caller"])),
    script("python_outside.py", 2, likely("rank-outside", {1}, blame=None, culprit_confidence=None, mentions=["converge"])),
    script("raised_at_root.py", 3, proven("exception", {0}, victims={1, 2}, also_at=["caller"],
                                          mentions=["ValueError", "too full", "MPI_Finalize", "MPI_Bcast"])),
    way("module", failure("error", "exception", {1}, victims={0, 2}, mentions=[RAISED, "traceback: <module> "],
                          never_mentions=["runpy"]), "-m", "mpi4py"),
    way("hook", failure("error", "exception", {1}, victims={0, 2}, mentions=[RAISED, "MPI_Abort"])),
    way("all", failure("error", "exception", set(), also={0, 1, 2}, mentions=[r"ranks \d,\d then raised the same"])),
    way("chained", failure("error", "exception", {1}, where=["chained"], also_at=["parse"],
                           mentions=["RuntimeError.*bad input", "raised from json.decoder.JSONDecodeError in loads"]),
        "-X", "dev", "-m", "mpi4py"),
    way("invalid", failure("error", "exception", {1}, where=["send"], mentions=["mpi4py.MPI.Exception.*, called from fail.*invalid rank"]),
        "-m", "mpi4py"),
    way("early", failure("error", "exception", {1}, blame="unknown", where=["import"],
                         mentions=["ModuleNotFoundError.*no_such_solver", "it had made no MPI call"])),
    way("survived", HEALTHY),
    way("excused", warning("exception", {1})),
]
