"""A scenario is a program in tests/programs/FAMILY, a way to run it, and its right answer. The answers are model-labelled.

Each is an entry in the answers.py beside the program, and run_scenarios.py makes a test of it:

    SCENARIOS = [Scenario("deadlock_probes.c", 3, proven("deadlock", {1, 2}, victims={0}))]

RANKTAPE_TEST_SHOW=1 prints what each job wrote to stderr, to read the findings as a user would.
"""

from __future__ import annotations

import itertools
import os
import re
import runpy
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness import FULL, Job, JobTest, Json, first_own_place
from stacks import PROGRAMS, Stack, Word, line_of, source_of

WARNINGS = ("-Wall", "-Wextra")
SPAWNING_STACKS = ("ompi4", "ompi5")
OVER_LOOPBACK = {"OMPI_MCA_btl_tcp_if_include": "lo"}  # Open MPI joins two worlds by TCP only
DEFECT_STATUS = 123
HANG_STATUS = 124
OWN_FAILURE_STATUS = 125

PLAIN_KILL = ("--on-hang", "kill")  # ends only a proven hang
EAGER_KILL = ("--on-hang", "kill", "--hang-after", "1s")
EAGER_REPORT = ("--hang-after", "1s")

LineOf = Callable[[str, str], int]  # given a file and a marker


@dataclass(frozen=True)
class Answer:
    """What the first error finding must say. Of `outcomes`, `kinds` and `where`, any one value will do.

    Give several only where they are equally right. Where stacks differ, write a scenario for each. A place is a marker:
    MARKER for the line of the source whose comment says `here: MARKER`, or FILE:MARKER.
    """

    outcomes: Sequence[str]
    options: Sequence[str]  # of `run`
    kinds: Sequence[str] = ()
    culprits: Set[int] = frozenset()
    also: Set[int] = frozenset()  # may be named as culprits too
    victims: Set[int] = frozenset()  # each must be a victim, unless it is a culprit
    spared: Set[int] = frozenset()  # must not be victims
    confidence: str | None = None
    culprit_confidence: str | None = "proven"  # "likely" where no recording could tell; None where either is fair
    blame: str | None = "program"  # None where it is a matter of opinion
    where: Sequence[str] = ("cause",)  # the first place in the program
    also_at: Sequence[str] = ()  # places that must all be named, in any order
    mentions: Sequence[str] = ()  # patterns for the summary and the evidence
    never_mentions: Sequence[str] = ()
    world: int = 0
    may_exit_with_zero: bool = False  # the launcher does not notice this failure


HEALTHY = Answer(["healthy"], PLAIN_KILL)
SUSPECTED_BUT_HEALTHY = Answer(["healthy"], EAGER_REPORT)  # outlasts --hang-after, so a suspicion is withdrawn


def both(*markers: str) -> dict[str, Sequence[str]]:
    """For places that are equally at fault, such as the calls of a cycle: all are named, in any order."""
    return {"where": markers, "also_at": markers}


def proven(kinds: str, culprits: Set[int], **details: Any) -> Answer:
    return Answer(["hang"], PLAIN_KILL, kinds.split(), culprits, confidence="proven", **details)


def likely(kinds: str, culprits: Set[int], **details: Any) -> Answer:
    return Answer(["hang"], EAGER_KILL, kinds.split(), culprits, confidence="likely", **details)


def warning(kinds: str, culprits: Set[int], **details: Any) -> Answer:
    """A defect that the job survives."""
    return Answer(["healthy"], PLAIN_KILL, kinds.split(), culprits, **details)


def failure(outcomes: str, kinds: str, culprits: Set[int], **details: Any) -> Answer:
    """A failure of either confidence. One that is no hang has all the time that a busy machine needs to get there."""
    return Answer(outcomes.split(), EAGER_KILL if "hang" in outcomes else PLAIN_KILL, kinds.split(), culprits, **details)


@dataclass(frozen=True)
class Scenario:
    source: str
    ranks: int
    answer: Answer
    stacks: Sequence[str] = ()  # none means all
    variant: str = ""  # tells apart the tests of one source
    arguments: Sequence[Word] = ()
    flags: Sequence[str] = ()
    libraries: Callable[[Stack], Sequence[Path]] = lambda stack: ()  # to link with
    env: Mapping[str, str] = field(default_factory=dict)
    launch: Callable[[Stack, Path], Sequence[Word]] | None = None  # in place of the usual command line
    check: Callable[[ScenarioTest, Job, Json], None] | None = None  # more assertions, given the report

    @property
    def name(self) -> str:
        return "_".join(filter(None, [Path(self.source).stem, self.variant]))

    def command(self, stack: Stack) -> Sequence[Word]:
        program = source_of(self.source)
        if program.suffix != ".py":
            program = stack.compile(program, *WARNINGS, *self.flags, *self.libraries(stack))
        if self.launch:
            return self.launch(stack, program)
        return stack.launch(self.ranks, program, *self.arguments)

    def marked(self, *markers: Sequence[str]) -> list[tuple[str, str]]:
        """The file and the bare marker of each MARKER or FILE:MARKER."""
        parts = [marker.rpartition(":") for marker in itertools.chain(*markers)]
        return [(source or self.source, marker) for source, _, marker in parts]


def faults_of_places(scenario: Scenario, finding: Json, line_of_marker: LineOf) -> list[str]:
    def lines(markers: Sequence[str]) -> list[str]:
        return [f"{source}:{line_of_marker(source, marker)}" for source, marker in scenario.marked(markers)]

    def named(places: Sequence[Json]) -> list[str]:
        return [f"{Path(place.get('file') or '?').name}:{place.get('line')}" for place in places]

    places = named(finding["where"][:4])
    faults = [f"where {places}, want {place} too" for place in lines(scenario.answer.also_at) if place not in places]
    if (first := lines(scenario.answer.where)) and not set(named(first_own_place(finding))) & set(first):
        faults.append(f"where {places}, want {' or '.join(first)} first")
    return faults


def faults_of_finding(scenario: Scenario, finding: Json, line_of_marker: LineOf) -> list[str]:
    answer, faults = scenario.answer, []
    if finding["kind"] not in answer.kinds:
        faults.append(f"kind {finding['kind']}, want {' or '.join(answer.kinds)}")
    for name in ("confidence", "culprit_confidence", "blame", "world"):
        if (wanted := getattr(answer, name)) not in (None, finding.get(name)):
            faults.append(f"{name} {finding.get(name)}, want {wanted}")
    culprits, victims = set(finding["culprits"]), set(finding["victims"])
    if not answer.culprits <= culprits <= answer.culprits | answer.also:
        faults.append(f"culprits {sorted(culprits)}, want {sorted(answer.culprits)}")
    if not answer.victims <= victims | culprits or victims & (culprits | answer.spared):
        faults.append(f"victims {sorted(victims)}, want {sorted(answer.victims - culprits)}")
    faults += faults_of_places(scenario, finding, line_of_marker)
    # File names are left out, because those of the scenarios give the answer away.
    text = " ".join([finding["summary"], *finding["evidence"]]).replace(Path(scenario.source).stem, "")
    faults += [f"no mention of /{pattern}/" for pattern in answer.mentions if not re.search(pattern, text, re.I)]
    faults += [f"mentions /{pattern}/" for pattern in answer.never_mentions if re.search(pattern, text, re.I)]
    if not finding["advice"]:
        faults.append("no advice")
    return faults


def faults_of_report(scenario: Scenario, report: Json, line_of_marker: LineOf = line_of) -> list[str]:
    """How the output of `report --json` differs from the scenario's answer."""
    findings = report["findings"]
    if report["outcome"] not in scenario.answer.outcomes:
        return [f"outcome {report['outcome']}, want {' or '.join(scenario.answer.outcomes)}"]
    if not scenario.answer.kinds:
        return [f"false alarm: {one['summary']}" for one in findings if not one["withdrawn"] or one["confidence"] == "proven"]
    if report["outcome"] == "healthy":
        if [one["severity"] for one in findings] != ["warning"]:
            return ["not one warning"]
        return faults_of_finding(scenario, findings[0], line_of_marker)
    errors = [one for one in findings if one["severity"] == "error"]
    if not errors:
        return ["no finding"]
    faults = faults_of_finding(scenario, errors[0], line_of_marker)
    faults += [f"a second finding for one cause: {extra['summary']}" for extra in errors[1:]]
    faults += [f"a warning: {one['summary']}" for one in findings if one not in errors and not one["withdrawn"]]
    return faults


def faults_of_run(scenario: Scenario, job: Job, report: Json) -> list[str]:
    """Those of the report, or else those of the status and the messages of `run`."""
    if faults := faults_of_report(scenario, report):
        return faults
    if report["outcome"] in ("healthy", "hang"):
        fails_strict = "--strict" in scenario.answer.options and scenario.answer.kinds
        is_right = job.status == (HANG_STATUS if report["outcome"] == "hang" else DEFECT_STATUS if fails_strict else 0)
    else:
        is_right = job.status != OWN_FAILURE_STATUS and (job.status != 0 or scenario.answer.may_exit_with_zero)
    if not is_right:
        faults.append(f"status {job.status}")
    if scenario.answer.kinds and report["findings"][0]["kind"] not in job.stderr:
        faults.append("run did not print the finding")
    if scenario.answer.kinds and report["outcome"] == "healthy" and "WARNING" not in job.stderr:
        faults.append("run did not print a warning")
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


def scenarios_of(family: str, is_full: bool = FULL) -> list[Scenario]:
    answers = runpy.run_path(str(PROGRAMS / family / "answers.py"))
    scenarios = [*answers["SCENARIOS"], *(answers.get("FULL_ONLY", []) if is_full else [])]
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
