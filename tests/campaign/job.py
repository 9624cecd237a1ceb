"""Runs one job in isolation and under a time limit."""

from __future__ import annotations

import os
import subprocess
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stacks import ENVIRONMENT, INTERPRETER

ISOLATED = Path(__file__).resolve().parent.parent / "lab" / "isolated"
LIMIT_S = 60
POLL_S = 0.05
# Processor time for each rank. By the clock, a job on a busy machine would stand still at every step.
DEMOTE_AFTER_SPINNING_S = 0.1
DEMOTED_NICENESS = 19


def descendants(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, children.read_text().split()):
                yield child
                yield from descendants(child)


def ranks_of(job: int) -> Iterator[int]:
    for pid in descendants(job):
        with suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text().strip() == INTERPRETER:
                yield pid


def processor_seconds(job: int) -> float:
    ticks = 0
    for pid in ranks_of(job):
        with suppress(OSError):
            user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
            ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def renice_ranks(job: int, niceness: int) -> None:
    """Hung ranks spin, and MPICH's never yield: at normal priority they starve the jobs alongside."""
    for pid in ranks_of(job):
        with suppress(OSError):
            for thread in Path(f"/proc/{pid}/task").iterdir():
                os.setpriority(os.PRIO_PROCESS, int(thread.name), niceness)
            # Hydra gives each rank a session, and between sessions only the autogroup's niceness counts.
            if os.getsid(pid) == pid:
                Path(f"/proc/{pid}/autogroup").write_text(str(niceness))


def run_job(
    command: list[str],
    ranks: int,
    work: Path,
    log: str,
    still_limit_s: float = LIMIT_S,
    *,
    may_hang: bool,
) -> int | None:
    """Returns the exit status, or None if the job hit the limit or stood still for still_limit_s.

    A demoted job hardly runs on a busy machine. So ranks are demoted only while they spin in one step of a job that
    may hang, or during the slow phases of one that cannot. Only root can undo that.
    """
    progress = work / "progress"
    progress.write_bytes(array("I", [0] * ranks).tobytes())
    # A killed `isolated` cannot remove its TMPDIR, so that goes inside the work directory.
    environment = {**os.environ, **ENVIRONMENT, "TMPDIR": str(work), "RANKTAPE_IGNORE": "shared-processor,slow-rank,slow-link,slow-transport"}
    with (work / log).open("wb") as output:
        job = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", str(ISOLATED), *command],
            cwd=work,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        started = moved = time.monotonic()
        steps, demoted = array("I"), False
        used_when_moved = 0.0
        while job.poll() is None:
            time.sleep(POLL_S)
            now, previous, steps = time.monotonic(), steps, array("I", progress.read_bytes())
            used = processor_seconds(job.pid) if may_hang else 0.0
            if steps != previous or not all(steps):
                moved, used_when_moved = now, used
            if now - started > LIMIT_S or now - moved > still_limit_s:
                return job.poll()
            is_idle = used - used_when_moved > ranks * DEMOTE_AFTER_SPINNING_S or (work / "slow").exists()
            if is_idle != demoted:
                renice_ranks(job.pid, DEMOTED_NICENESS if is_idle else os.nice(0))
                demoted = is_idle
        return job.returncode
    finally:
        job.kill()
        job.wait()
