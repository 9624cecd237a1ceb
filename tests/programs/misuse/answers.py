"""Defects that a job survives, or that explain its failure. tests/e2e/test_defects.py runs all parts of these programs."""

from dataclasses import replace
from typing import Any

from scenarios import Answer, Scenario, failure, proven, warning

STRICT = ("--strict",)


def part(source: str, name: str, answer: Answer, stacks: Any = ()) -> Scenario:
    return Scenario(source, 3, answer, stacks, variant=name, arguments=[name])


def strictly(answer: Answer) -> Answer:
    return replace(answer, options=STRICT)


SCENARIOS = [
    Scenario("never_started.c", 2, proven("unmatched-message", {0}, victims={1}, also_at=["made"], mentions=["without having started"])),
    Scenario("too_wide.c", 2, failure("error", "type-mismatch", {0, 1}, culprit_confidence="likely", also_at=["sent"],
                                      mentions=["MPI_DOUBLE", "MPI_FLOAT"])),
    part("wrong_epochs.c", "after_unlock", failure("error", "epoch-error", {1}, where=["after_unlock"], mentions=["no epoch open"]), ["mpich"]),
    part("wrong_exchanges.c", "wait_first", strictly(proven("deadlock", {0, 1}, where=[], also_at=["wait_first"], culprit_confidence=None,
                                                            mentions=["--strict, MPI_Isend is not buffered"]))),
]

FULL_ONLY = [
    part("wrong_exchanges.c", "surplus", failure("error", "unmatched-message", {0, 1}, culprit_confidence="likely", where=["surplus"],
                                                 mentions=["2 messages", "MPI_Comm_free"]), ["mpich5-abi"]),
    part("wrong_exchanges.c", "root_runs_ahead", strictly(proven("deadlock unmatched-message collective-mismatch", {1}, also={0}, where=[],
                                                                 culprit_confidence=None, mentions=["--strict, MPI_Bcast is synchronous"]))),
    part("wrong_exchanges.c", "ring", warning("unsafe-send", {0, 1, 2}, where=["ring"], mentions=["5 times"])),
    part("wrong_objects.c", "groups", warning("leak", {0}, where=["groups"], mentions=["50 groups"])),
    Scenario("negative_color.c", 2, warning("invalid-argument", {1}, mentions=["color -7"]), ["mpich"]),
    part("wrong_buffers.c", "same_cell", strictly(warning("buffer-conflict", {1, 2}, culprit_confidence="likely", where=["get"], also_at=["put"]))),
    part("wrong_buffers.c", "race", strictly(warning("message-race", {0}, where=["race"], also_at=["rival"]))),
]
