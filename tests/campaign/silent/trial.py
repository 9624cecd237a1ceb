"""Runs one typed program or its mutant by default and with --strict, and judges what ranktape said."""

from __future__ import annotations

import shutil
import threading
from dataclasses import dataclass, field
from pathlib import Path

from job import LIMIT_S, run_job
from mutate import Mutant
from program import Program
from silent import kinds
from silent.draw import Draw, draw_mutant
from silent.generate import generate_typed
from silent.oracle import examine
from stacks import HERE, INTERPRETER, Stack
from trial import (
    BARE_ATTEMPTS,
    BARE_STILL_S,
    CORRECT,
    HANG_STATUS,
    SETUP_STATUSES,
    BadReport,
    Finding,
    Result,
    Setup,
    describe,
    describe_status,
    false_alarm,
    read_report,
)

SILENT = "silent"
TYPED = "typed"
DEFAULT, STRICT = MODES = ("default", "strict")
WARNED_STATUS = 123

compiling = threading.Lock()


@dataclass
class SilentResult(Result):
    # Left out: mutants that are correct, that are bound to hang, or that hung or failed in a real job.
    equivalent: int = 0
    hanging: int = 0
    loud: bool = False
    silent: bool = False
    needs_strict: bool = False
    named_in: set[str] = field(default_factory=set)

    @property
    def is_scored(self) -> bool:
        return self.silent

    @property
    def replay(self) -> str:
        return TYPED if self.kind == CORRECT else SILENT


def executable_for(stack: Stack, build: Path) -> Path:
    executable = build / stack.library / TYPED / INTERPRETER
    with compiling:
        if not executable.exists():
            executable.parent.mkdir(parents=True, exist_ok=True)
            sources = sorted((HERE / "silent" / "interpreter").glob("*.c"))
            stack.run_compiler(executable.parent, "-o", executable, HERE / "calls.c", *sources)
    return executable


def names_defect(finding: Finding, draw: Draw, rank: int, mode: str) -> bool:
    if finding["severity"] == "warning":
        fits = finding["kind"] in draw.defects
    else:
        fits = mode == STRICT and draw.may_block and finding["kind"] in kinds.HANGS
    culprits = set(finding["culprits"])
    # In a tie no side of a collective is in the right, so none is a victim.
    is_tie = finding["kind"] == kinds.COLLECTIVE_MISMATCH and not finding["victims"]
    return fits and rank in culprits and (len(culprits) <= 2 or finding["kind"] in kinds.CYCLES or is_tie)


class SilentTrial:
    def __init__(self, setup: Setup, stack: Stack, seed: int, mutated: bool) -> None:
        self.setup = setup
        self.stack = stack
        self.draw = draw_mutant(seed) if mutated else None
        self.result = SilentResult(seed, stack.name, self.draw.kind if self.draw else CORRECT)
        self.work = setup.directory / f"{self.result.replay}-{seed}"

    def run_program(self, program: Program, mode: str, recorded: bool) -> int | None:
        work = self.work / mode
        work.mkdir(parents=True, exist_ok=True)
        program.write(work)
        (work / "program.txt").write_text(f"{self.result.kind} {self.result.defect}\n{program}\n")
        executable = executable_for(self.stack, self.setup.directory)
        command = [*self.stack.launcher, "-n", str(program.ranks), str(executable), str(work)]
        may_hang = bool(mode == STRICT and self.draw and self.draw.may_block)
        if not recorded:
            still_limit_s = BARE_STILL_S if self.draw else LIMIT_S
            return run_job(command, program.ranks, work, "bare.log", still_limit_s, may_hang=may_hang)
        # On a busy machine these programs can be slow, so only one that may well hang is ended without a proof.
        options = ["-o", str(work / "recording"), *(["--hang-after", "25s"] if mode == STRICT else [])]
        options += ["--on-hang", "kill" if self.draw else "report", *(["--strict"] if mode == STRICT else [])]
        command = [str(self.setup.ranktape), "run", *options, "--", *command]
        return run_job(command, program.ranks, work, "run.log", may_hang=may_hang)

    def judge_correct(self, mode: str) -> str:
        program = generate_typed(self.result.seed, tidy=mode == STRICT)
        verdict = examine(program)
        if verdict.may_block or verdict.possible - (set() if mode == STRICT else {kinds.MESSAGE_RACE}):
            return "the oracle does not accept the generated program"
        status = self.run_program(program, mode, bool(self.setup.ranktape))
        if self.setup.ranktape and status in (0, WARNED_STATUS):
            if alarm := false_alarm(self.setup.ranktape, self.work / mode):
                return alarm
        return "" if status == 0 else f"the job {describe_status(status)}"

    def judge_findings(self, draw: Draw, mutant: Mutant, mode: str, status: int | None) -> str:
        if status is None:
            return f"undetected hang: still running after {LIMIT_S} s"
        if status in SETUP_STATUSES:
            return f"the job could not be run: status {status}"
        _, findings = read_report(
            self.setup.ranktape, self.work / mode, "culprit_confidence", "victims", "withdrawn"
        )
        findings = [finding for finding in findings if not finding["withdrawn"]]
        has_warning = any(finding["kind"] in kinds.WARNINGS for finding in findings)
        if mode == STRICT and status == (0 if has_warning else WARNED_STATUS):
            return f"status {status} {'with' if has_warning else 'without'} a warning"
        if status == HANG_STATUS and not draw.may_block:
            return "ranktape killed a job that needs no buffering"
        if any(names_defect(finding, draw, mutant.rank, mode) for finding in findings):
            self.result.named_in.add(mode)
            return ""
        for finding in findings:
            if finding["culprit_confidence"] == "proven" and finding["culprits"]:
                if mutant.rank not in finding["culprits"]:
                    return f"the culprits are called proven, and are wrong: {describe(finding)}"
        if mode == STRICT or not draw.needs_strict:
            said = "; ".join(map(describe, findings)) or "no finding"
            miss = f"{mode}: expected {' or '.join(sorted(draw.defects))}, got {said}"
            self.result.misnamed = "\n    ".join(filter(None, (self.result.misnamed, miss)))
        return ""

    def judge_loud(self, draw: Draw, mutant: Mutant, status: int | None) -> str:
        """A mutant must not drop out of the score because ranktape itself made it hang or fail."""
        if status in SETUP_STATUSES:
            return f"the job could not be run: status {status}"
        # After these defects, one run of a job may end well and the next may not.
        is_erratic = draw.defects & {kinds.COLLECTIVE_MISMATCH, kinds.MESSAGE_RACE, kinds.OUT_OF_BOUNDS}
        if self.setup.ranktape and not is_erratic:
            if all(self.run_program(mutant.program, DEFAULT, False) == 0 for _ in range(BARE_ATTEMPTS)):
                return f"the job ends well without ranktape, and with it {describe_status(status)}"
        return ""

    def judge_mutant(self, draw: Draw, mutant: Mutant) -> str:
        result = self.result
        result.defect = mutant.description
        status = self.run_program(mutant.program, DEFAULT, bool(self.setup.ranktape))
        result.silent, result.loud = status == 0, status != 0
        if result.loud:
            return self.judge_loud(draw, mutant, status)
        if not self.setup.ranktape:
            return ""
        by_default = self.judge_findings(draw, mutant, DEFAULT, status)
        strictly = self.judge_findings(draw, mutant, STRICT, self.run_program(mutant.program, STRICT, True))
        return by_mode(by_default, strictly)

    def run(self) -> SilentResult:
        result, draw = self.result, self.draw
        try:
            if draw:
                result.equivalent, result.hanging = draw.equivalent, draw.hanging
                result.needs_strict = draw.needs_strict
                result.fault = self.judge_mutant(draw, draw.mutant) if draw.mutant else ""
            else:
                result.fault = by_mode(*map(self.judge_correct, MODES))
        except BadReport as error:
            result.fault = str(error)
        if not (result.fault or result.misnamed or self.setup.keep_all):
            shutil.rmtree(self.work, ignore_errors=True)
        return result


def by_mode(*faults: str) -> str:
    return "\n    ".join(f"{mode}: {fault}" for mode, fault in zip(MODES, faults) if fault)
