"""Predicts from MPI's matching rules whether a program hangs, independently of ranktape.

A strict library buffers nothing and synchronizes in every collective. A lenient one buffers every eager
message and lets a rank leave a collective as early as its data allows. Real ones lie between the two.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from random import Random

from program import (
    ANY,
    FROM_ROOT,
    RECEIVES,
    RENDEZVOUS_SIZE,
    ROOTED,
    SENDS,
    TO_ROOT,
    WAITS,
    Call,
    Group,
    Program,
    is_nonblocking,
)

# Wildcards make the result depend on timing, so several orders are tried.
SCHEDULES = 6
MANY_SCHEDULES = 200

Condition = Callable[[], bool]


class Prediction(Enum):
    FINISHES = "finishes"
    HANGS = "hangs"
    UNKNOWN = "depends on the library"


class UndefinedBehaviour(Exception):
    """A truncated message or mismatched collectives, after which a library may do anything."""


@dataclass(eq=False)
class Envelope:
    source: int
    tag: int
    size: int
    call: Call
    number: int = 0  # of a receive, among those of its mailbox
    matched: bool = False

    def accepts(self, message: Envelope) -> bool:
        return self.source in (ANY, message.source) and self.tag in (ANY, message.tag)


class Mailbox:
    def __init__(self) -> None:
        self.messages: list[Envelope] = []
        self.receives: list[Envelope] = []
        self.matches: list[tuple[Envelope, Envelope]] = []  # each message with its receive

    def match(self) -> None:
        for receive in list(self.receives):
            message = next(filter(receive.accepts, self.messages), None)
            if message is None:
                continue
            self.matches.append((message, receive))
            if message.size > receive.size:
                raise UndefinedBehaviour
            message.matched = receive.matched = True
            self.messages.remove(message)
            self.receives.remove(receive)


class Simulation:
    def __init__(self, program: Program, lenient: bool) -> None:
        self.program = program
        self.lenient = lenient
        self.mailboxes: dict[tuple[int, Group, int], Mailbox] = defaultdict(Mailbox)
        self.collectives: dict[tuple[int, Group, int], list[Call]] = defaultdict(list)
        self.uncompleted = 0  # the requests that ranks had at their end

    def send(self, call: Call, group: Group, own: int) -> Condition:
        mailbox = self.mailboxes[call.comm, group, call.peer]
        message = Envelope(own, call.tag, call.size, call)
        mailbox.messages.append(message)
        mailbox.match()
        buffered = self.lenient and call.size < RENDEZVOUS_SIZE and call.name not in ("Ssend", "Issend")
        return lambda: buffered or message.matched

    def receive(self, call: Call, group: Group, own: int, source: int) -> Condition:
        mailbox = self.mailboxes[call.comm, group, own]
        receive = Envelope(source, call.tag, call.size, call, len(mailbox.matches) + len(mailbox.receives))
        if call.name == "Probe":
            return lambda: any(map(receive.accepts, mailbox.messages))
        mailbox.receives.append(receive)
        mailbox.match()
        return lambda: receive.matched

    def collective(self, call: Call, group: Group, own: int) -> Condition:
        def signature(of: Call) -> tuple[str, int, int]:
            return of.name, of.peer if of.name in ROOTED else 0, of.size

        calls = [self.collectives[call.comm, group, member] for member in range(len(group))]
        position = len(calls[own])
        calls[own].append(call)
        if any(len(made) > position and signature(made[position]) != signature(call) for made in calls):
            raise UndefinedBehaviour
        needed = calls
        if self.lenient and call.name in FROM_ROOT:
            needed = [calls[call.peer]]
        elif self.lenient and (call.name == "Comm_free" or (call.name in TO_ROOT and call.peer != own)):
            needed = []
        return lambda: all(len(made) > position for made in needed)

    def start(self, rank: int, call: Call) -> Condition:
        group = self.program.groups[rank][call.comm]
        own = group.index(rank)
        if call.name in SENDS:
            return self.send(call, group, own)
        if call.name in RECEIVES or call.name == "Probe":
            return self.receive(call, group, own, call.peer)
        if call.name == "Sendrecv":
            received, sent = self.receive(call, group, own, call.source), self.send(call, group, own)
            return lambda: received() and sent()
        return self.collective(call, group, own)

    def run_rank(self, rank: int) -> Iterator[Condition]:
        """Yields, call by call, what must hold before the rank goes on."""
        active: dict[int, Condition] = {}
        for call in self.program.scripts[rank]:
            if call.name in WAITS:
                awaited = {request: active[request] for request in call.requests if request in active}
                enough = any if call.name == "Waitany" and awaited else all
                yield lambda: enough(done() for done in awaited.values())
                completed = [request for request, done in awaited.items() if done()]
                for request in completed[:1] if call.name == "Waitany" else completed:
                    del active[request]
            elif is_nonblocking(call.name):
                active[call.requests[0]] = self.start(rank, call)
                yield lambda: True
            else:
                yield self.start(rank, call)
        self.uncompleted += len(active)

    def run(self, random: Random) -> Prediction:
        waiting: dict[Iterator[Condition], Condition] = {
            self.run_rank(rank): lambda: True for rank in range(self.program.ranks)
        }
        try:
            while ready := [rank for rank, may_go_on in waiting.items() if may_go_on()]:
                rank = random.choice(ready)
                if condition := next(rank, None):
                    waiting[rank] = condition
                else:
                    del waiting[rank]
        except UndefinedBehaviour:
            return Prediction.UNKNOWN
        return Prediction.HANGS if waiting else Prediction.FINISHES


def predict(program: Program) -> Prediction:
    random = Random(0)
    for lenient, conclusive in ((False, Prediction.FINISHES), (True, Prediction.HANGS)):
        if all(Simulation(program, lenient).run(random) is conclusive for _ in range(SCHEDULES)):
            return conclusive
    return Prediction.UNKNOWN


def may_hang(program: Program) -> bool:
    """Whether some order of matches hangs on any library, however rarely a real job takes it."""
    random = Random(0)
    return any(Simulation(program, True).run(random) is Prediction.HANGS for _ in range(MANY_SCHEDULES))
