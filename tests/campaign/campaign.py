#!/usr/bin/env python3
"""Runs random correct MPI programs and their mutants under ranktape, and scores its findings.

The targets: no correct program gets an error finding or a warning of a defect; every mutant that hangs is
detected; and for 98% of those, the first error finding names the mutated rank among at most two culprits, or
among a deadlock's. Culprits that a finding calls proven always include that rank.
A mutant that does not hang is replaced by the next seed's. RANKTAPE_TEST_FULL=1 selects 500 of each.

Tricky programs are correct too, but stand still for seconds in callbacks, threads, tools and failed calls.
They run under --on-hang kill, and none may get a proven finding or another status. The full count is 2,000.

Typed programs add datatypes, reductions, persistent requests, objects and windows. A silent mutant of one has
a defect, by construction or by a simulation, and still ends with status 0. Both run by default and with
--strict. No typed program may get a warning. Of all silent mutants, 80% must be named by default and 95% with
--strict: a finding of a kind that fits the defect has the mutated rank among at most two culprits, or among
those of a cycle or a tie. In a run of fewer than 100, a defect that only --strict looks for is no miss by
default. The full count is 300 of each.
"""

from __future__ import annotations

import argparse
import os
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import TypeVar

from hunt import hunt, hunt_table
from score import missed_targets, table
from silent.score import missed_silent_targets, silent_table
from silent.trial import SILENT, TYPED, SilentResult, SilentTrial
from stacks import FAST_ROTATION, FURTHER, ROTATION, Stack, installed_stacks, stack_for
from trial import CORRECT, MUTANT, TRICKY, Result, Setup, Trial

QUICK_COUNT = 20
FULL_COUNT = 500
QUICK_TRICKY_COUNT = 8
FULL_TRICKY_COUNT = 2000
QUICK_SILENT_COUNT = 2
FULL_SILENT_COUNT = 300
# A tricky program sleeps for most of its time.
TRICKY_JOBS_PER_JOB = 4
SEEDS_PER_MUTANT = 10
SKIP_STATUS = 77

AnyResult = TypeVar("AnyResult", bound=Result)


def parse_arguments() -> argparse.Namespace:
    is_full = os.environ.get("RANKTAPE_TEST_FULL") == "1"
    count, tricky = (FULL_COUNT, FULL_TRICKY_COUNT) if is_full else (QUICK_COUNT, QUICK_TRICKY_COUNT)
    silent = FULL_SILENT_COUNT if is_full else QUICK_SILENT_COUNT
    build = Path(os.environ.get("RANKTAPE_TEST_BUILD", "build"))
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--ranktape", type=Path, default=build / "bin" / "ranktape", help="the program (%(default)s)")
    add("--bare", action="store_true", help="run without ranktape, to check the programs and the simulator")
    add("--correct", type=int, default=count, metavar="N", help="correct programs to run (%(default)s)")
    add("--mutants", type=int, default=count, metavar="N", help="hanging mutants to run (%(default)s)")
    add("--tricky", type=int, default=tricky, metavar="N", help="tricky programs to run (%(default)s)")
    add(
        "--silent",
        type=int,
        default=silent,
        metavar="N",
        help="silent mutants and typed programs (%(default)s)",
    )
    add("--seed", type=int, default=1, help="the first seed (%(default)s)")
    add(
        "--replay",
        choices=(CORRECT, MUTANT, TRICKY, SILENT, TYPED),
        help="run only --seed, and keep its files",
    )
    add("--stack", choices=sorted({*ROTATION, *FURTHER}), help="use only this stack (all in turn)")
    jobs_help = f"jobs at a time, and {TRICKY_JOBS_PER_JOB} times as many tricky ones (%(default)s)"
    add("--jobs", type=int, default=2 * len(os.sched_getaffinity(0)), help=jobs_help)
    # Proven hangs do not wait for it. A shorter one would kill jobs that start slowly on a busy machine.
    add("--hang-after", default="10s", help="for ranktape run, except with tricky programs (%(default)s)")
    arguments = parser.parse_args()
    if (
        arguments.jobs < 1
        or min(arguments.correct, arguments.mutants, arguments.tricky, arguments.silent) < 0
    ):
        parser.error("--jobs must be positive, and counts must not be negative")
    if not arguments.bare and not (arguments.ranktape.is_file() and os.access(arguments.ranktape, os.X_OK)):
        parser.error(f"cannot run {arguments.ranktape}: give --ranktape or set RANKTAPE_TEST_BUILD")
    if arguments.stack and arguments.stack not in installed_stacks():
        parser.error(f"{arguments.stack} is not installed (for Open MPI 5, set OMPI5 to its prefix)")
    return arguments


def run_trials(
    run: Callable[[int, bool], AnyResult],
    arguments: argparse.Namespace,
    correct_count: int,
    mutant_count: int,
) -> Iterator[AnyResult]:
    """Never starts more mutants than could be needed, so that the set of seeds does not depend on timing."""
    correct = mutants = candidates = 0
    running: set[Future[AnyResult]] = set()
    with ThreadPoolExecutor(arguments.jobs) as pool:
        while True:
            wants_correct = correct < correct_count
            wants_mutant = candidates < mutant_count and mutants < SEEDS_PER_MUTANT * mutant_count
            has_room = len(running) < arguments.jobs
            # Alternating lets the correct programs use the time in which hung ones wait.
            if has_room and wants_mutant and (candidates <= correct or not wants_correct):
                running.add(pool.submit(run, arguments.seed + mutants, True))
                mutants += 1
                candidates += 1
            elif has_room and wants_correct:
                running.add(pool.submit(run, arguments.seed + correct, False))
                correct += 1
            elif running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for result in (future.result() for future in done):
                    if result.kind != CORRECT and not result.is_scored and not result.fault:
                        candidates -= 1
                    yield result
            else:
                return


def describe_miss(result: Result, setup: Setup) -> str:
    replay = [str(Path(__file__).resolve()), "--replay", result.replay]
    replay += ["--seed", str(result.seed), "--stack", result.stack, "--hang-after", setup.hang_after]
    replay += ["--ranktape", str(setup.ranktape)] if setup.ranktape else ["--bare"]
    lines = [
        f"{'FAIL' if result.fault else 'MISS'} seed {result.seed}, {result.stack}, {result.kind}",
        result.defect,
        result.fault or result.misnamed,
        shlex.join(replay),
    ]
    return "\n    ".join(filter(None, lines))


def collect(
    coming: Iterable[AnyResult], setup: Setup, jobs: int, tabulate: Callable[[list[AnyResult]], str]
) -> list[AnyResult]:
    started = time.monotonic()
    results: list[AnyResult] = []
    for result in coming:
        results.append(result)
        if result.fault or result.misnamed:
            print(describe_miss(result, setup), flush=True)
        if len(results) % 100 == 0:
            scored = sum(each.is_scored for each in results)
            failed = sum(bool(each.fault) for each in results)
            elapsed = time.monotonic() - started
            print(
                f"{len(results)} tried, {scored} mutants scored, {failed} failed, {elapsed:.0f} s", flush=True
            )
    print(f"\n{tabulate(results)}")
    print(f"Took {time.monotonic() - started:.0f} s with {jobs} jobs at a time", flush=True)
    return results


def run_ordinary(arguments: argparse.Namespace, setup: Setup, stacks: dict[str, Stack]) -> list[Result]:
    for stack in stacks.values():
        stack.compile(setup.directory)

    def run(seed: int, mutated: bool) -> Result:
        return Trial(setup, stack_for(seed, stacks), seed, mutated).run()

    replayed = map(run, [arguments.seed], [arguments.replay == MUTANT])
    coming = (
        replayed if arguments.replay else run_trials(run, arguments, arguments.correct, arguments.mutants)
    )
    return collect(coming, setup, arguments.jobs, partial(table, recorded=not arguments.bare))


def run_tricky(arguments: argparse.Namespace, setup: Setup, stacks: dict[str, Stack]) -> list[Result]:
    def run(seed: int) -> Result:
        return hunt(setup, stack_for(seed, stacks, FAST_ROTATION), seed)

    seeds = range(arguments.seed, arguments.seed + (1 if arguments.replay else arguments.tricky))
    jobs = TRICKY_JOBS_PER_JOB * arguments.jobs
    with ThreadPoolExecutor(jobs) as pool:
        return collect(pool.map(run, seeds), setup, jobs, hunt_table)


def run_silent(arguments: argparse.Namespace, setup: Setup, stacks: dict[str, Stack]) -> list[SilentResult]:
    def run(seed: int, mutated: bool) -> SilentResult:
        return SilentTrial(setup, stack_for(seed, stacks, FAST_ROTATION), seed, mutated).run()

    replayed = map(run, [arguments.seed], [arguments.replay == SILENT])
    coming = replayed if arguments.replay else run_trials(run, arguments, arguments.silent, arguments.silent)
    return collect(coming, setup, arguments.jobs, partial(silent_table, recorded=not arguments.bare))


def main() -> int:
    arguments = parse_arguments()
    stacks = {name: stack for name, stack in installed_stacks().items() if arguments.stack in (None, name)}
    if not stacks:
        print("skipped: neither Open MPI nor MPICH is installed")
        return SKIP_STATUS
    directory = Path(tempfile.mkdtemp(prefix="campaign.")).resolve()
    ranktape = None if arguments.bare else arguments.ranktape.resolve()
    setup = Setup(ranktape, directory, arguments.hang_after, keep_all=bool(arguments.replay))
    results: list[Result] = []
    tricky: list[Result] = []
    silent: list[SilentResult] = []
    if arguments.replay in (CORRECT, MUTANT) or (
        (arguments.correct or arguments.mutants) and not arguments.replay
    ):
        results = run_ordinary(arguments, setup, stacks)
    if arguments.replay == TRICKY or (arguments.tricky and not arguments.replay):
        tricky = run_tricky(arguments, setup, stacks)
    if arguments.replay in (SILENT, TYPED) or (arguments.silent and not arguments.replay):
        silent = run_silent(arguments, setup, stacks)
    any_miss = any(result.fault or result.misnamed for result in (*results, *tricky, *silent))
    if any_miss or arguments.replay:
        print(f"Listings, logs and recordings are kept in {directory}")
    else:
        shutil.rmtree(directory, ignore_errors=True)
    if arguments.replay:
        return int(any_miss)
    missed = missed_targets(results, arguments.mutants)
    if failed := sum(bool(result.fault) for result in tricky):
        missed.append(f"{failed} tricky programs failed")
    missed += missed_silent_targets(silent, arguments.silent, recorded=not arguments.bare)
    print(f"FAILED: {'; '.join(missed)}" if missed else "All targets met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
