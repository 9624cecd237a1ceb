"""Runs one program or mutant and judges what ranktape said about it."""

from __future__ import annotations

import json
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from generate import generate
from job import LIMIT_S, run_job
from mutate import Mutant, mutate
from program import Program
from silent.kinds import WARNINGS
from simulate import Prediction, may_hang, predict
from stacks import Stack

CORRECT = "correct"
MUTANT = "mutant"
TRICKY = "tricky"
HANG_STATUS = 124
# ranktape's or the test bed's own failure, a command that could not be run, and a bad script.
SETUP_STATUSES = (125, 126, 127, 99)
# A job without ranktape has hung when no rank has finished a call for this long.
BARE_STILL_S = 3
# After mismatched collectives a hang can depend on timing, so one run that ends disproves nothing.
BARE_ATTEMPTS = 3
AUDIT_EVERY = 23

Finding = dict[str, Any]


@dataclass(frozen=True)
class Setup:
    ranktape: Path | None  # None checks the programs and the simulator alone
    directory: Path
    hang_after: str
    keep_all: bool


@dataclass
class Result:
    seed: int
    stack: str
    kind: str
    defect: str = ""
    hung: bool = False
    detected: bool = False
    named: bool = False
    culprit_proven: bool = False
    confirmed_bare: bool = False
    # A fault fails the campaign by itself. Misnamed culprits do only when there are too many.
    fault: str = ""
    misnamed: str = ""

    @property
    def is_scored(self) -> bool:
        """Whether a mutant counts towards the number that was asked for."""
        return self.hung

    @property
    def replay(self) -> str:
        return self.kind if self.kind in (CORRECT, TRICKY) else MUTANT


class BadReport(Exception):
    pass


def names_rank(finding: Finding, rank: int) -> bool:
    culprits = set(finding["culprits"])
    return rank in culprits and (len(culprits) <= 2 or finding["kind"] == "deadlock")


def describe(finding: Finding) -> str:
    return f"{finding['kind']}, culprits {finding['culprits']}: {finding['summary']}"


def describe_status(status: int | None) -> str:
    return "hung" if status is None else f"ended with status {status}"


def read_report(ranktape: Path | None, work: Path, *more_keys: str) -> tuple[str, list[Finding]]:
    command = [str(ranktape), "report", "--json", str(work / "recording")]
    try:
        asked = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=LIMIT_S)
    except subprocess.TimeoutExpired:
        raise BadReport(f"report still ran after {LIMIT_S} s") from None
    if asked.returncode != 0:
        complaint = asked.stderr.decode(errors="replace").strip()[:200]
        raise BadReport(f"report ended with status {asked.returncode}: {complaint}")
    (work / "report.json").write_bytes(asked.stdout)
    try:
        report = json.loads(asked.stdout)
        keys = ("kind", "severity", "confidence", "summary", "culprits", *more_keys)
        return report["outcome"], [{key: finding[key] for key in keys} for finding in report["findings"]]
    except (ValueError, KeyError, TypeError) as error:
        raise BadReport(f"report does not follow the contract: {error!r}") from None


def false_alarm(ranktape: Path, work: Path) -> str:
    """Says what is wrong with the report on a correct program, if anything is."""
    outcome, findings = read_report(ranktape, work, "withdrawn")
    for finding in findings:
        claims_defect = finding["kind"] in WARNINGS and not finding["withdrawn"]
        # A withdrawn finding is only a warning, but nothing that was proven may need withdrawing.
        if finding["severity"] == "error" or finding["confidence"] == "proven" or claims_defect:
            return f"false alarm: {describe(finding)}"
    return "" if outcome == "healthy" else f"outcome {outcome}"


class Trial:
    def __init__(self, setup: Setup, stack: Stack, seed: int, mutated: bool) -> None:
        self.setup = setup
        self.program: Program = generate(seed)
        self.mutant: Mutant | None = None
        self.result = Result(seed, stack.name, CORRECT)
        if mutated:
            self.mutant = mutate(self.program, seed)
            self.program = self.mutant.program
            self.result = Result(seed, stack.name, self.mutant.kind, self.mutant.description)
        self.prediction = predict(self.program)
        self.work = setup.directory / f"{self.result.replay}-{seed}"
        self.command = stack.command(setup.directory, self.program.ranks, self.work)

    def run_command(self, command: list[str], log: str, still_limit_s: float = LIMIT_S) -> int | None:
        return run_job(command, self.program.ranks, self.work, log, still_limit_s, may_hang=bool(self.mutant))

    def run_bare(self, still_limit_s: float = BARE_STILL_S) -> int | None:
        return self.run_command(self.command, "bare.log", still_limit_s)

    def run_recorded(self, on_hang: str) -> int | None:
        options = ["-o", str(self.work / "recording"), "--hang-after", self.setup.hang_after]
        command = [str(self.setup.ranktape), "run", *options, "--on-hang", on_hang, "--", *self.command]
        return self.run_command(command, "run.log")

    def judge_correct(self) -> str:
        if self.prediction is not Prediction.FINISHES:
            return "the simulator does not accept the generated program"
        # On a busy machine a likely hang may be raised and then withdrawn, so the job has to live on.
        status = self.run_recorded("report") if self.setup.ranktape else self.run_bare(LIMIT_S)
        if status != 0:
            return f"the job {describe_status(status)}"
        return false_alarm(self.setup.ranktape, self.work) if self.setup.ranktape else ""

    def judge_ending(self, status: int) -> str:
        if status in SETUP_STATUSES:
            return f"the job could not be run: status {status}"
        if self.prediction is Prediction.HANGS:
            return f"the simulator predicts a hang, but the job {describe_status(status)}"
        return ""

    def judge_bare_mutant(self) -> str:
        status = self.run_bare()
        self.result.hung = self.result.confirmed_bare = status is None
        return "" if status is None else self.judge_ending(status)

    def confirm_hang(self) -> str:
        """A kill is ranktape's own verdict, so the hang counts only on other evidence."""
        if self.prediction is Prediction.HANGS and self.result.seed % AUDIT_EVERY != 0:
            self.result.hung = True
            return ""
        statuses = []
        for _ in range(BARE_ATTEMPTS):
            status = self.run_bare()
            if status is None:
                self.result.hung = self.result.confirmed_bare = True
                return ""
            if fault := self.judge_ending(status):
                return fault
            statuses.append(status)
        # A mutant that aborts without ranktape would not have finished either, and one whose wildcards race
        # may hang in one run of many. Such a kill counts neither way.
        is_false = not any(statuses) and not may_hang(self.program)
        return "ranktape killed a job that finishes without it" if is_false else ""

    def judge_mutant(self, mutant: Mutant) -> str:
        if not self.setup.ranktape:
            return self.judge_bare_mutant()
        result = self.result
        status = self.run_recorded("kill")
        if status is None:
            result.hung = True
            return f"undetected hang: still running after {LIMIT_S} s"
        if status != HANG_STATUS:
            fault = self.judge_ending(status)
            # Some libraries give up on a large message that is never received, which the simulator does not know.
            dies_anyway = fault and status not in (0, *SETUP_STATUSES) and any(self.run_bare() for _ in range(BARE_ATTEMPTS))
            return "" if dies_anyway else fault
        if (fault := self.confirm_hang()) or not result.hung:
            return fault
        outcome, findings = read_report(self.setup.ranktape, self.work, "culprit_confidence", "blame")
        errors = [finding for finding in findings if finding["severity"] == "error"]
        if outcome != "hang" or not errors:
            return f"killed as hung, but the report has outcome {outcome} and {len(errors)} error findings"
        result.detected = True
        result.named = names_rank(errors[0], mutant.rank)
        result.misnamed = "" if result.named else describe(errors[0])
        result.culprit_proven = errors[0]["culprit_confidence"] == "proven"
        if result.culprit_proven and mutant.rank not in errors[0]["culprits"]:
            return f"the culprits are called proven, and are wrong: {describe(errors[0])}"
        if any(finding["blame"] == "library" for finding in errors):
            return f"the program's defect is blamed on a library: {describe(errors[0])}"
        return ""

    def run(self) -> Result:
        result = self.result
        if self.mutant and self.prediction is Prediction.FINISHES and not self.setup.keep_all:
            return result
        self.work.mkdir()
        self.program.write(self.work)
        (self.work / "program.txt").write_text(f"{result.kind} {result.defect}\n{self.program}\n")
        try:
            result.fault = self.judge_mutant(self.mutant) if self.mutant else self.judge_correct()
        except BadReport as error:
            result.fault = str(error)
        if not (result.fault or result.misnamed or self.setup.keep_all):
            shutil.rmtree(self.work, ignore_errors=True)
        return result
