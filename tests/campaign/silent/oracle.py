"""Finds the defects in a typed program's messages, requests and collectives by simulating it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random

from program import ANY, COLLECTIVES, CONSTRUCTORS, MESSAGES, WAITS, Call, Group, Program
from silent import kinds
from silent.datatypes import signatures_agree
from silent.typed_call import INITS, REDUCTIONS, SCRATCH_COMM, SELF, WINDOW_COLLECTIVES, typed
from simulate import Condition, Prediction, Simulation, UndefinedBehaviour

SCHEDULES = 12
SIMULATED = (*MESSAGES, *COLLECTIVES, *CONSTRUCTORS, *WAITS, *WINDOW_COLLECTIVES, "Comm_free")


@dataclass(frozen=True)
class Verdict:
    hangs: bool  # on every library
    may_block: bool  # on some library, or with some timing
    certain: frozenset[str]  # the kinds of defect that each run has, if it ends
    possible: frozenset[str]  # those that some run has


def communication(script: list[Call]) -> Iterator[Call]:
    """Leaves out the calls that wait for no other rank, and turns each Start into an Isend or an Irecv.

    Locks and post/start epochs go too: they lie between collectives, with no message among them.
    """
    persistent: dict[tuple[int, ...], Call] = {}
    for call in script:
        if call.name in INITS:
            persistent[call.requests] = replace(call, name="Isend" if call.name == "Send_init" else "Irecv")
        elif call.name == "Start":
            yield persistent[call.requests]
        elif call.name in SIMULATED and call.comm not in (SELF, SCRATCH_COMM):
            yield call


class TypedSimulation(Simulation):
    def __init__(self, program: Program, lenient: bool) -> None:
        super().__init__(program, lenient)
        self.defects: set[str] = set()

    def collective(self, call: Call, group: Group, own: int) -> Condition:
        position, mine = len(self.collectives[call.comm, group, own]), typed(call)
        try:
            condition = super().collective(call, group, own)
        except UndefinedBehaviour:
            self.defects.add(kinds.COLLECTIVE_MISMATCH)
            raise
        for member in range(len(group)):
            for theirs in map(typed, self.collectives[call.comm, group, member][position : position + 1]):
                other_type = call.size and not signatures_agree(mine.datatype, theirs.datatype)
                if other_type or (call.name in REDUCTIONS and mine.reduction != theirs.reduction):
                    self.defects.add(kinds.COLLECTIVE_MISMATCH)
        return condition

    def note_mismatched_types(self) -> None:
        for mailbox in self.mailboxes.values():
            for message, receive in mailbox.matches:
                agree = signatures_agree(typed(message.call).datatype, typed(receive.call).datatype)
                if message.size > receive.size or (message.size and not agree):
                    self.defects.add(kinds.TYPE_MISMATCH)

    def note_leftovers(self) -> None:
        if any(mailbox.messages or mailbox.receives for mailbox in self.mailboxes.values()):
            self.defects.add(kinds.UNMATCHED_MESSAGE)
        if self.uncompleted:
            self.defects.add(kinds.LEAK)
        for comm, group, _ in list(self.collectives):
            if len({len(self.collectives[comm, group, member]) for member in range(len(group))}) > 1:
                self.defects.add(kinds.COLLECTIVE_MISMATCH)

    def wildcard_matches(self) -> frozenset[tuple[object, int, int]]:
        """Which sender each receive from any source got."""
        return frozenset(
            (key, receive.number, message.source)
            for key, mailbox in self.mailboxes.items()
            for message, receive in mailbox.matches
            if receive.source == ANY
        )

    def run(self, random: Random) -> Prediction:
        prediction = super().run(random)
        self.note_mismatched_types()
        if prediction is Prediction.FINISHES:
            self.note_leftovers()
        return prediction


def has_race(runs: list[TypedSimulation]) -> bool:
    matches = {match for run in runs for match in run.wildcard_matches()}
    return len(matches) > len({(mailbox, receive) for mailbox, receive, _ in matches})


def examine(program: Program) -> Verdict:
    program = replace(program, scripts=[list(communication(script)) for script in program.scripts])
    random = Random(0)
    lenient, strict = ([TypedSimulation(program, mode) for _ in range(SCHEDULES)] for mode in (True, False))
    buffered, unbuffered = ([run.run(random) for run in runs] for runs in (lenient, strict))
    ended = [run.defects for run, prediction in zip(lenient, buffered) if prediction is not Prediction.HANGS]
    if not ended:
        return Verdict(True, True, frozenset(), frozenset())
    certain, possible = set.intersection(*ended), set.union(*ended)
    # Where a partner is missing altogether, buffering is not what is wrong.
    if Prediction.HANGS in unbuffered and not certain & {kinds.UNMATCHED_MESSAGE, kinds.COLLECTIVE_MISMATCH}:
        possible.add(kinds.UNSAFE_SEND)
        if set(unbuffered) == {Prediction.HANGS}:
            certain.add(kinds.UNSAFE_SEND)
    if has_race(lenient + strict):
        certain.add(kinds.MESSAGE_RACE)
    may_block = set(buffered + unbuffered) != {Prediction.FINISHES} or kinds.COLLECTIVE_MISMATCH in possible
    return Verdict(False, may_block, frozenset(certain), frozenset(certain | possible))
