"""Draws a correct program with datatypes, reductions, persistent requests, objects and one-sided epochs.

It is one global sequence of steps, like the programs that it extends, so it needs no buffering. A tidy
program also frees every object and has no wildcard that two senders could match, as --strict demands.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from random import Random

from generate import COMMON_TAGS, MESSAGE_SIZES, Builder
from program import ANY, SENDS, WORLD, Group, Program
from silent.datatypes import BASIC, FAMILIES, SIZE_UNIT, Datatype, Family, Reduction, defined_reductions
from silent.typed_call import (
    FIRST_PERSISTENT_REQUEST,
    INITS,
    LOOP_ROUNDS,
    REDUCTIONS,
    SCRATCH_OBJECTS,
    TypedCall,
    get_buffer,
    request_buffer,
    typed,
)

ACCESS_SIZES = (16, 64, 1024)

Step = Callable[[int, Group], None]


class TypedBuilder(Builder):
    def __init__(self, random: Random, tidy: bool) -> None:
        super().__init__(random)
        self.tidy = tidy
        self.next_persistent = FIRST_PERSISTENT_REQUEST

    def append(self, rank: int, *calls: TypedCall) -> None:
        self.program.scripts[rank] += calls

    def family(self) -> Family:
        return self.random.choices(FAMILIES, weights=[len(family) for family in FAMILIES])[0]

    def with_types(self, step: Step) -> Step:
        """Gives the calls of a step in bytes one type signature, and buffers of their own."""

        def typed_step(comm: int, group: Group) -> None:
            starts = [len(script) for script in self.program.scripts]
            step(comm, group)
            family = self.family()
            reduced = self.random.choice(family)
            reduction = self.random.choice((*defined_reductions(reduced), Reduction.USER))
            for script, start in zip(self.program.scripts, starts):
                for index, call in enumerate(map(typed, script[start:]), start):
                    if call.size or call.name in SENDS:
                        datatype = reduced if call.name in REDUCTIONS else self.random.choice(family)
                        call = replace(call, size=call.size + -call.size % SIZE_UNIT, datatype=datatype)
                    if call.name in REDUCTIONS:
                        call = replace(call, reduction=reduction)
                    if call.requests and call.name in (*SENDS, "Send_init"):
                        call = replace(call, send_buffer=request_buffer(call.requests[0]))
                    elif call.requests and (call.size or call.name in ("Irecv", *INITS)):
                        call = replace(call, receive_buffer=request_buffer(call.requests[0]))
                    script[index] = call

        return typed_step

    def fan_in(self, comm: int, group: Group) -> None:
        receiver, *senders = self.random.sample(range(len(group)), self.random.randint(2, len(group)))
        tag, size = self.next_wildcard_tag, self.random.choice(MESSAGE_SIZES)
        self.next_wildcard_tag += 1
        for sender in senders:
            self.send(group[sender], comm, receiver, tag, size)
            self.receive(group[receiver], comm, sender if self.tidy and len(senders) > 1 else ANY, tag, size)

    def persistent(self, comm: int, group: Group) -> None:
        sender, receiver = self.random.sample(range(len(group)), 2)
        tag, size = self.random.choice(COMMON_TAGS), self.random.choice(MESSAGE_SIZES)
        requests, rounds = (self.next_persistent,), self.random.randint(1, 3)
        self.next_persistent += 1
        for name, own, peer in (("Send_init", sender, receiver), ("Recv_init", receiver, sender)):
            # Between two rounds, the buffer is the program's again.
            one_round = [TypedCall("Start", requests=requests), TypedCall("Wait", requests=requests)]
            one_round.append(TypedCall("Store", send_buffer=request_buffer(requests[0])))
            self.append(
                group[own], TypedCall(name, comm, peer, tag, size, requests=requests), *one_round * rounds
            )
            if self.tidy or self.random.random() < 0.5:
                self.append(group[own], TypedCall("Request_free", requests=requests))

    def scratch_objects(self, _: int, group: Group) -> None:
        make_and_free = self.random.choice(list(SCRATCH_OBJECTS.values()))
        self.append(self.random.choice(group), *make_and_free * self.random.choice((1, 1, 2, LOOP_ROUNDS)))

    def access(self, comm: int, origin: int, target: int) -> TypedCall:
        """Each origin keeps to its own part of the window, and goes there once in an epoch."""
        family = self.family()
        reductions = defined_reductions(family[0])
        name = self.random.choice(("Put", "Put", "Get", "Accumulate") if reductions else ("Put", "Get"))
        call = TypedCall(name, comm, target, size=self.random.choice(ACCESS_SIZES), source=origin)
        call = replace(call, datatype=self.random.choice(family), target_datatype=self.random.choice(family))
        if name == "Accumulate":
            return replace(call, reduction=self.random.choice(reductions))
        return replace(call, receive_buffer=get_buffer(target)) if name == "Get" else call

    def fence_epoch(self, comm: int, group: Group, is_last: bool) -> None:
        closing = TypedCall("Win_fence", comm, tag=int(not is_last or self.random.random() < 0.3))
        for origin, rank in enumerate(group):
            targets = self.random.sample(range(len(group)), self.random.randint(0, 2))
            accesses = [self.access(comm, origin, target) for target in targets]
            self.append(rank, TypedCall("Win_fence", comm), *accesses, closing)

    def lock_epoch(self, comm: int, group: Group, _: bool) -> None:
        for origin in self.random.sample(range(len(group)), self.random.randint(1, 2)):
            target = self.random.randrange(len(group))
            lock = TypedCall("Win_lock", comm, target, tag=self.random.randint(0, 1))
            self.append(
                group[origin], lock, self.access(comm, origin, target), TypedCall("Win_unlock", comm, target)
            )

    def post_epoch(self, comm: int, group: Group, _: bool) -> None:
        origin, target = self.random.sample(range(len(group)), 2)
        self.append(group[target], TypedCall("Win_post", comm, origin), TypedCall("Win_wait", comm))
        access = self.access(comm, origin, target)
        self.append(
            group[origin], TypedCall("Win_start", comm, target), access, TypedCall("Win_complete", comm)
        )

    def one_sided(self, comm: int, group: Group) -> None:
        def on_all(name: str) -> None:
            for rank in group:
                self.append(rank, TypedCall(name, comm))

        on_all("Win_allocate")
        for remaining in reversed(range(self.random.randint(1, 3))):
            epoch = self.random.choice((self.fence_epoch, self.fence_epoch, self.lock_epoch, self.post_epoch))
            epoch(comm, group, not remaining)
            # A window must not be locked while it is exposed.
            on_all("Barrier" if remaining else "Win_free")

    def complete_requests(self, rank: int) -> None:
        completed = list(self.pending[rank])
        super().complete_requests(rank)
        if completed and self.random.random() < 0.3:
            self.append(rank, TypedCall("Store", send_buffer=request_buffer(self.random.choice(completed))))

    def make_and_free_objects(self, rank: int, frees: bool) -> None:
        script = [typed(call) for call in self.program.scripts[rank]]
        used = {datatype for call in script for datatype in (call.datatype, call.target_datatype)}
        derived = sorted(used - {*BASIC, Datatype.SCRATCH})
        first = [TypedCall("Type_create", datatype=datatype) for datatype in derived]
        last = [TypedCall("Type_free", datatype=datatype) for datatype in derived]
        if any(call.reduction is Reduction.USER for call in script):
            first.append(TypedCall("Op_create", reduction=Reduction.USER))
            last.append(TypedCall("Op_free", reduction=Reduction.USER))
        last += [TypedCall("Comm_free", comm) for comm in self.program.groups[rank] if comm != WORLD]
        self.program.scripts[rank] = [*first, *script, *(last if frees else [])]

    def build(self) -> Program:
        random = self.random
        transfers = (self.message, self.round_trip, self.fan_in, self.shift, self.collective, self.persistent)
        steps = random.choices(
            (*map(self.with_types, transfers), self.one_sided, self.scratch_objects),
            weights=(5, 3, 2, 3, 8, 2, 2, 1),
            k=random.randint(8, 24),
        )
        self.take_steps(steps)
        frees = self.tidy or random.random() < 0.5
        for rank in range(self.program.ranks):
            self.complete_requests(rank)
            self.make_and_free_objects(rank, frees)
        return self.program


def generate_typed(seed: int, tidy: bool, draw: int = 0) -> Program:
    return TypedBuilder(Random(f"typed program {seed} {draw}"), tidy).build()
