"""Draws a correct program from a seed.

A program is one global sequence of steps, and each rank makes its share of the calls in that order. A step
can complete once all earlier steps have, with no buffering, and a request is awaited only after its whole
step was posted. So the program cannot hang, whatever the library buffers.
"""

from __future__ import annotations

from collections.abc import Callable
from random import Random

from program import (
    ANY,
    COLLECTIVES,
    RENDEZVOUS_SIZE,
    ROOTED,
    WAITS,
    WORLD,
    Call,
    Group,
    Program,
    is_nonblocking,
)

# Few tags, as in real programs: after a defect, a later message can match in place of the lost one.
COMMON_TAGS = range(6)
FIRST_WILDCARD_TAG = 100
MESSAGE_SIZES = (0, 4, 64, 1000, RENDEZVOUS_SIZE, RENDEZVOUS_SIZE)
COLLECTIVE_SIZES = (4, 8, 256, 64 * 1024)


class Builder:
    def __init__(self, random: Random, ranks: int = 0) -> None:
        self.random = random
        world = tuple(range(ranks or random.randint(2, 8)))
        self.program = Program([[] for _ in world], [{WORLD: world} for _ in world])
        self.comms: list[tuple[int, Group]] = [(WORLD, world)]
        self.last_comm = WORLD
        self.next_wildcard_tag = FIRST_WILDCARD_TAG
        self.pending: list[list[int]] = [[] for _ in world]

    def add(self, rank: int, name: str, comm: int, peer: int = 0, tag: int = 0, size: int = 0) -> None:
        script = self.program.scripts[rank]
        requests: tuple[int, ...] = ()
        if is_nonblocking(name):
            requests = (sum(is_nonblocking(call.name) for call in script),)
            self.pending[rank] += requests
        script.append(Call(name, comm, peer, tag, size, requests=requests))

    def send(self, rank: int, comm: int, peer: int, tag: int, size: int) -> None:
        name = self.random.choice(("Send", "Send", "Ssend", "Isend", "Isend", "Issend"))
        self.add(rank, name, comm, peer, tag, size)

    def receive(self, rank: int, comm: int, peer: int, tag: int, size: int) -> None:
        name = self.random.choice(("Recv", "Recv", "Recv", "Irecv", "Irecv", "Irecv", "Probe", "Mprobe"))
        if name == "Probe":
            self.add(rank, name, comm, peer, tag)
            name = "Recv"
        self.add(rank, name, comm, peer, tag, self.random.choice((size, RENDEZVOUS_SIZE)))

    def message(self, comm: int, group: Group) -> None:
        sender, receiver = self.random.sample(range(len(group)), 2)
        tag, size = self.random.choice(COMMON_TAGS), self.random.choice(MESSAGE_SIZES)
        self.send(group[sender], comm, receiver, tag, size)
        # Messages from one source do not overtake each other, so any tag can match only this one.
        self.receive(group[receiver], comm, sender, ANY if self.random.random() < 0.15 else tag, size)

    def round_trip(self, comm: int, group: Group) -> None:
        client, server = self.random.sample(range(len(group)), 2)
        for sender, receiver in ((client, server), (server, client)):
            tag, size = self.random.choice(COMMON_TAGS), self.random.choice(MESSAGE_SIZES)
            self.send(group[sender], comm, receiver, tag, size)
            self.receive(group[receiver], comm, sender, tag, size)

    def fan_in(self, comm: int, group: Group) -> None:
        receiver, *senders = self.random.sample(range(len(group)), self.random.randint(2, len(group)))
        # With a tag of its own, no message of a later step can race with these.
        tag, size = self.next_wildcard_tag, self.random.choice(MESSAGE_SIZES)
        self.next_wildcard_tag += 1
        for sender in senders:
            self.send(group[sender], comm, receiver, tag, size)
            self.receive(group[receiver], comm, ANY, tag, size)

    def shift(self, comm: int, group: Group) -> None:
        distance = self.random.randrange(1, len(group))
        tag, size = self.random.choice(COMMON_TAGS), self.random.choice(MESSAGE_SIZES)
        combined = self.random.random() < 0.5
        for index, rank in enumerate(group):
            ahead, behind = (index + distance) % len(group), (index - distance) % len(group)
            if combined:
                self.program.scripts[rank].append(Call("Sendrecv", comm, ahead, tag, size, source=behind))
            else:
                self.add(rank, "Irecv", comm, behind, tag, size)
                self.send(rank, comm, ahead, tag, size)

    def collective(self, comm: int, group: Group) -> None:
        name = self.random.choice(COLLECTIVES)
        root = self.random.randrange(len(group)) if name in ROOTED else 0
        size = 0 if name in ("Barrier", "Ibarrier") else self.random.choice(COLLECTIVE_SIZES)
        for rank in group:
            self.add(rank, name, comm, root, size=size)

    def new_communicator(self, comm: int, group: Group) -> None:
        self.last_comm += 1
        style = self.random.choice(("dup", "reorder", "split", "split"))
        colors = {rank: self.random.choice((0, 0, 1, 1, ANY)) if style == "split" else 0 for rank in group}
        order = list(group)
        if style == "reorder" or (style == "split" and self.random.random() < 0.5):
            self.random.shuffle(order)
        for rank in group:
            name = "Comm_dup" if style == "dup" else "Comm_split"
            call = Call(name, comm, colors[rank], order.index(rank), created=self.last_comm)
            self.program.scripts[rank].append(call)
        for color in (0, 1):
            part = tuple(rank for rank in order if colors[rank] == color)
            for rank in part:
                self.program.groups[rank][self.last_comm] = part
            if len(part) > 1:
                self.comms.append((self.last_comm, part))

    def complete_requests(self, rank: int) -> None:
        requests, self.pending[rank] = self.pending[rank], []
        if not requests:
            return
        self.random.shuffle(requests)
        name, script = self.random.choice(WAITS), self.program.scripts[rank]
        if name == "Wait":
            script += [Call(name, requests=(request,)) for request in requests]
        else:
            script += [Call(name, requests=tuple(requests))] * (len(requests) if name == "Waitany" else 1)

    def take_steps(self, steps: list[Callable[..., None]]) -> None:
        """Each on a random communicator, of which a few are made on the way."""
        random = self.random
        for _ in range(random.randint(0, 4)):
            steps.insert(random.randrange(len(steps) // 2), self.new_communicator)
        for step in steps:
            step(*random.choice(self.comms))
            for rank in range(self.program.ranks):
                if random.random() < 0.4:
                    self.complete_requests(rank)

    def build(self) -> Program:
        random = self.random
        steps = random.choices(
            (self.message, self.round_trip, self.fan_in, self.shift, self.collective),
            weights=(7, 2, 2, 3, 6),
            k=random.randint(8, 24),
        )
        self.take_steps(steps)
        frees = random.random() < 0.5
        for rank, script in enumerate(self.program.scripts):
            self.complete_requests(rank)
            if frees:
                script += [Call("Comm_free", comm) for comm in self.program.groups[rank] if comm != WORLD]
        return self.program


def generate(seed: int) -> Program:
    return Builder(Random(f"program {seed}")).build()
