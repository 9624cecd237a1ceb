"""What the benchmarks share. They need a build and an idle machine; RANKTAPE_TEST_BUILD and OMPI5 are as for the tests."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

BENCH = Path(__file__).resolve().parent
sys.path.insert(0, str(BENCH.parent / "tests" / "e2e"))

from harness import RANKTAPE, JobTest, environment  # noqa: E402
from stacks import TESTS, Word  # noqa: E402

RUN = [RANKTAPE, "run", "--"]


def output_of(command: Sequence[Word], limit_s: float = 300) -> str:
    """Of a job on an isolated host, in a directory of its own."""
    with tempfile.TemporaryDirectory() as directory:
        return subprocess.run([TESTS / "lab" / "isolated", *map(str, command)], cwd=directory, timeout=limit_s, text=True,
                              env=environment({"OMP_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1}), stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout


def in_turn(count: int, *measures: Callable[[], float]) -> list[list[float]]:
    """The samples of each measure. The machine's speed drifts, so they take turns, and so does their order."""
    samples: list[list[float]] = [[] for _ in measures]
    for turn in range(count):
        for index in sorted(range(len(measures)), reverse=turn % 2 == 1):
            samples[index].append(measures[index]())
    return samples


def median_and_doubt(values: Sequence[float]) -> tuple[float, float]:
    """The doubt is half of the median's 95% interval, estimated from the quartiles."""
    low, middle, high = statistics.quantiles(values, n=4)
    return middle, 1.57 * (high - low) / len(values) ** 0.5


def cost_of(command: Sequence[Word]) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command that starts no job."""
    began = time.monotonic()
    with subprocess.Popen(list(map(str, command)), env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6


def median_cost(command: Sequence[Word], count: int = 5) -> tuple[float, float]:
    seconds, megabytes = zip(*(cost_of(command) for _ in range(count)))
    return statistics.median(seconds), max(megabytes)


@contextmanager
def jobs() -> Iterator[JobTest]:
    """The tests' means to run jobs, and their scratch directory."""
    case = JobTest()
    case.setUp()
    try:
        yield case
    finally:
        case.doCleanups()


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def run_chosen(*parts: Callable[[], None]) -> None:
    """Those that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    if not set(sys.argv[1:]) <= set(by_name):
        sys.exit(f"usage: {sys.argv[0]} [{'|'.join(by_name)}]...")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
