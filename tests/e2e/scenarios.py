"""A scenario is a program in tests/programs/FAMILY, a way to run it, and its right answer. The answers are model-labelled.

Each is an entry in the answers.py beside the program, and run_scenarios.py makes a test of it:

    SCENARIOS = [Scenario("deadlock_probes.c", 3, proven("deadlock", {1, 2}, victims={0}))]

RANKTAPE_TEST_SHOW=1 prints what each job wrote to stderr, to read the findings as a user would.
"""

from __future__ import annotations

import os
import re
import runpy
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import Job, JobTest, Json
from stacks import PROGRAMS, Stack, Word, line_of, source_of

WARNINGS = ("-Wall", "-Wextra")
SPAWNING_STACKS = ("ompi4", "ompi5")
OVER_LOOPBACK = {"OMPI_MCA_btl_tcp_if_include": "lo"}  # Open MPI joins two worlds by TCP only
HANG_STATUS = 124
OWN_FAILURE_STATUS = 125

PLAIN_KILL = ("--on-hang", "kill")  # ends only a proven hang
EAGER_KILL = ("--on-hang", "kill", "--hang-after", "1s")
EAGER_REPORT = ("--hang-after", "1s")


@dataclass(frozen=True)
class Answer:
    """What the first error finding must say. Fields with several values accept any of them, except `mentions`."""

    outcomes: Sequence[str]
    options: Sequence[str]  # of `run`
    kinds: Sequence[str] = ()
    culprits: Set[int] = frozenset()
    also: Set[int] = frozenset()  # may be named as culprits too
    victims: Set[int] = frozenset()  # each must be a victim, unless it is a culprit
    spared: Set[int] = frozenset()  # must not be victims
    confidence: str | None = None
    where: Sequence[str] = ("cause",)  # markers in the source, or FILE:MARKER
    mentions: Sequence[str] = ()  # patterns for the summary and the evidence
    never_mentions: Sequence[str] = ()
    world: int = 0
    may_exit_with_zero: bool = False  # the launcher does not notice this failure


HEALTHY = Answer(["healthy"], PLAIN_KILL)
SUSPECTED_BUT_HEALTHY = Answer(["healthy"], EAGER_REPORT)  # outlasts --hang-after, so a suspicion is withdrawn


def proven(kinds: str, culprits: Set[int], **details: Any) -> Answer:
    return Answer(["hang"], PLAIN_KILL, kinds.split(), culprits, confidence="proven", **details)


def likely(kinds: str, culprits: Set[int], **details: Any) -> Answer:
    return Answer(["hang"], EAGER_KILL, kinds.split(), culprits, confidence="likely", **details)


def warning(kinds: str, culprits: Set[int], **details: Any) -> Answer:
    """A defect that the job survives."""
    return Answer(["healthy"], PLAIN_KILL, kinds.split(), culprits, **details)


def failure(outcomes: str, kinds: str, culprits: Set[int], **details: Any) -> Answer:
    """A failure of either confidence."""
    return Answer(outcomes.split(), EAGER_KILL, kinds.split(), culprits, **details)


@dataclass(frozen=True)
class Scenario:
    source: str
    ranks: int
    answer: Answer
    stacks: Sequence[str] = ()  # none means all
    variant: str = ""  # tells apart the tests of one source
    arguments: Sequence[Word] = ()
    flags: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    launch: Callable[[Stack, Path], Sequence[Word]] | None = None  # in place of the usual command line
    check: Callable[[ScenarioTest, Job, Json], None] | None = None  # more assertions, given the report

    @property
    def name(self) -> str:
        return "_".join(filter(None, [Path(self.source).stem, self.variant]))

    def command(self, stack: Stack) -> Sequence[Word]:
        program = source_of(self.source)
        if program.suffix != ".py":
            program = stack.compile(program, *WARNINGS, *self.flags)
        if self.launch:
            return self.launch(stack, program)
        return stack.launch(self.ranks, program, *self.arguments)

    def place(self, marker: str) -> str:
        source, _, marker = marker.rpartition(":")
        source = source or self.source
        return f"{source}:{line_of(source, marker)}"


def faults_of_finding(scenario: Scenario, finding: Json) -> list[str]:
    answer, faults = scenario.answer, []
    if finding["kind"] not in answer.kinds:
        faults.append(f"kind {finding['kind']}, want {' or '.join(answer.kinds)}")
    if answer.confidence not in (None, finding["confidence"]):
        faults.append(f"confidence {finding['confidence']}, want {answer.confidence}")
    if finding["world"] != answer.world:
        faults.append(f"world {finding['world']}, want {answer.world}")
    culprits, victims = set(finding["culprits"]), set(finding["victims"])
    if not answer.culprits <= culprits <= answer.culprits | answer.also:
        faults.append(f"culprits {sorted(culprits)}, want {sorted(answer.culprits)}")
    if not answer.victims <= victims | culprits or victims & (culprits | answer.spared):
        faults.append(f"victims {sorted(victims)}, want {sorted(answer.victims - culprits)}")
    places = [f"{Path(place.get('file') or '?').name}:{place.get('line')}" for place in finding["where"][:4]]
    wanted = [scenario.place(marker) for marker in answer.where]
    if wanted and not set(places) & set(wanted):
        faults.append(f"where {places}, want {' or '.join(wanted)}")
    # File names are left out, because those of the scenarios give the answer away.
    text = " ".join([finding["summary"], *finding["evidence"]]).replace(Path(scenario.source).stem, "")
    faults += [f"no mention of /{pattern}/" for pattern in answer.mentions if not re.search(pattern, text, re.I)]
    faults += [f"mentions /{pattern}/" for pattern in answer.never_mentions if re.search(pattern, text, re.I)]
    if not finding["advice"]:
        faults.append("no advice")
    return faults


def faults_of_run(scenario: Scenario, job: Job, report: Json) -> list[str]:
    if report["outcome"] not in scenario.answer.outcomes:
        return [f"outcome {report['outcome']}, want {' or '.join(scenario.answer.outcomes)}"]
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    if report["outcome"] == "healthy" and scenario.answer.kinds:
        if [finding["severity"] for finding in report["findings"]] != ["warning"] or "WARNING" not in job.stderr:
            return ["not one warning, in the report and from run"]
        return faults_of_finding(scenario, report["findings"][0]) + [f"status {job.status}"] * (job.status != 0)
    if report["outcome"] == "healthy":
        alarms = [finding for finding in report["findings"] if not finding["withdrawn"] or finding["confidence"] == "proven"]
        return [f"false alarm: {alarm['summary']}" for alarm in alarms] + [f"status {job.status}"] * (job.status != 0)
    if not errors:
        return ["no finding"]
    faults = faults_of_finding(scenario, errors[0])
    faults += [f"a second finding for one cause: {extra['summary']}" for extra in errors[1:]]
    faults += [f"a warning: {one['summary']}" for one in report["findings"] if one not in errors and not one["withdrawn"]]
    wrong_statuses = [OWN_FAILURE_STATUS] + [0] * (not scenario.answer.may_exit_with_zero)
    if job.status in wrong_statuses or (report["outcome"] == "hang" and job.status != HANG_STATUS):
        faults.append(f"status {job.status}")
    if errors[0]["kind"] not in job.stderr:
        faults.append("run did not print the finding")
    return faults


class ScenarioTest(JobTest):
    def start_scenario(self, scenario: Scenario, stack: Stack, **settings: Any) -> Job:
        return self.start_recorded(scenario.command(stack), *scenario.answer.options, env=scenario.env, **settings)

    def assert_answer(self, scenario: Scenario, job: Job) -> None:
        if os.environ.get("RANKTAPE_TEST_SHOW") == "1":
            print(f"\n{job.stderr}", flush=True)
        report = job.report()
        if faults := faults_of_run(scenario, job, report):
            self.fail(f"{'; '.join(faults)}{job}")
        if scenario.check:
            scenario.check(self, job, report)


def families() -> list[str]:
    return sorted(table.parent.name for table in PROGRAMS.glob("*/answers.py"))


def scenarios_of(family: str) -> list[Scenario]:
    scenarios = runpy.run_path(str(PROGRAMS / family / "answers.py"))["SCENARIOS"]
    assert len({scenario.name for scenario in scenarios}) == len(scenarios), f"two scenarios of {family} have one name"
    for scenario in scenarios:
        assert source_of(scenario.source).parent.name == family, f"the answer for {scenario.source} is not beside it"
    return scenarios


def with_odd_rank(*assignments: str) -> Callable[[Stack, Path], Sequence[Word]]:
    """Gives rank 2 of three more variables."""
    return lambda stack, program: [*stack.launch(2, program), ":", "-n", 1, "env", *assignments, program]


def two_programs(stack: Stack, program: Path) -> Sequence[Word]:
    """An MPMD launch, with two ranks in each part."""
    return [*stack.launch(2, program), ":", "-n", 2, program]


def pending_of(report: Json) -> dict[int, list[tuple[Any, ...]]]:
    """The call, peer, tag, communicator and bytes of the pending operations, for the ranks that have any."""
    keys = ("call", "peer", "tag", "comm", "bytes")
    return {
        rank["rank"]: sorted((tuple(operation.get(key) for key in keys) for operation in rank["pending"]), key=str)
        for rank in report["ranks"]
        if rank.get("pending")
    }
