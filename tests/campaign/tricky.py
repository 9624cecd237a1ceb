"""Draws a correct program that is apt to be taken for hung: a slow phase inside a callback, a thread, a
tool or a failed call, while all other ranks wait for it.

The program is still one global sequence of steps, as in generate.py. Most features only move a rank's share
of some steps into a block, which then runs in a callback or on a thread at the same point of that sequence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from random import Random

from generate import COMMON_TAGS, MESSAGE_SIZES, Builder
from program import ANY, MESSAGES, RENDEZVOUS_SIZE, WORLD, Call, Group, Program

# A proof needs 2 s of stillness, a state of the host that shows it, and another with stacks: 3 s in all.
SLOW_MS = 4500
# For the ranks that must enter a call after the one that is to be caught inside it.
NAP_MS = 400
# More than the tape's table of message counts holds.
MANY_TAGS = 9000
FIRST_OF_MANY_TAGS = 10000
DEEPEST = 2
BIRTHPLACES = ("here", "before MPI", "thread", "Reduction", "Reduction", "attribute", "handler")
PAUSED_COLLECTIVES = ("Allreduce", "Alltoall")
PAUSED_CALLS = ("Recv",) * 4 + PAUSED_COLLECTIVES
REJECTED_CALLS = ("receive", "receive", "send", "root", "operation")


@dataclass(frozen=True)
class Act(Call):
    """A line that only tricky_interpreter knows."""

    def __str__(self) -> str:
        fields = [f"{key}={getattr(self, key)}" for key in ("comm", "peer", "tag", "size", "created")]
        return " ".join([self.name, *(field for field in fields if not field.endswith("=0"))])


@dataclass(frozen=True)
class Build:
    """How the interpreter is put together."""

    tool: str  # empty, "visible", "hidden" or "built_in"
    swaps_comm: bool  # the tool changes the communicator, and not the peer
    in_library: bool  # the interpreter is a shared library, so no stack shows the program above MPI


@dataclass(frozen=True)
class TrickyProgram:
    program: Program
    build: Build
    arguments: tuple[str, ...]
    theme: str  # the feature that holds its last slow phase


@dataclass(frozen=True)
class Task:
    """What a feature is to be wrapped around."""

    rank: int
    is_slow: bool
    depth: int = 0


Feature = Callable[[Task], None]


class TrickyBuilder(Builder):
    def __init__(self, random: Random, library: str) -> None:
        super().__init__(random, ranks=random.choice((2, 2, 2, 2, 3, 3, 3, 4)))
        self.world: Group = self.comms[0][1]
        self.is_mpich = library == "mpich"
        self.level = "single"
        self.tool = ""
        self.is_finalizing = False  # only the main thread may call MPI then
        self.last_worker = 0
        self.early_rank: int | None = None  # it uses the worker that every rank starts before MPI_Init

    # Pieces

    def act(self, rank: int, name: str, comm: int = WORLD, **fields: int) -> None:
        self.program.scripts[rank].append(Act(name, comm, **fields))

    @contextmanager
    def block(self, ranks: Iterable[int], name: str, comm: int = WORLD, **fields: int) -> Iterator[None]:
        for rank in ranks:
            self.act(rank, f"{name}{{", comm, **fields)
        yield
        for rank in ranks:
            self.act(rank, "}")

    def others(self, rank: int) -> list[int]:
        return [other for other in self.world if other != rank]

    def comm_of(self, rank: int) -> tuple[int, Group]:
        return self.random.choice([(comm, group) for comm, group in self.comms if rank in group])

    def full_comm(self) -> tuple[int, Group]:
        return self.random.choice([one for one in self.comms if len(one[1]) == len(self.world)])

    def new_number(self) -> int:
        self.last_comm += 1
        return self.last_comm

    def private_copy(self) -> int:
        """A duplicate of the world that no other step uses."""
        comm = self.new_number()
        for rank in self.world:
            self.program.scripts[rank].append(Call("Comm_dup", WORLD, created=comm))
        return comm

    def all_call(self, name: str, comm: int, size: int = 0) -> None:
        for rank in self.world:
            self.add(rank, name, comm, size=size)

    def complete_all(self) -> None:
        for rank in self.world:
            self.complete_requests(rank)

    def short_lived_communicator(self, _comm: int, _group: Group) -> None:
        comm = self.private_copy()
        self.random.choice((self.message, self.collective))(comm, self.world)
        self.complete_all()
        self.all_call("Comm_free", comm)

    def ordinary_steps(self, most: int) -> None:
        steps = (self.message, self.round_trip, self.fan_in, self.shift, self.collective)
        steps += (self.new_communicator, self.short_lived_communicator)
        for step in self.random.choices(steps, (5, 2, 1, 2, 4, 2, 2), k=self.random.randint(0, most)):
            step(*self.random.choice(self.comms))
            for rank in self.world:
                if self.random.random() < 0.6:
                    self.complete_requests(rank)

    def slow_phase(self, task: Task) -> None:
        if task.is_slow:
            way = self.random.choice(("sleep", "sleep", "poll", "condition", "compute"))
            self.act(task.rank, f"Slow:{way}", size=SLOW_MS)

    def release(self, rank: int) -> None:
        """A step that no other rank can finish without this one."""
        comm, group = (WORLD, self.world) if self.tool and self.random.random() < 0.7 else self.full_comm()
        style = self.random.choice(("sends", "sends", "sends", "receives", "Barrier", "Allreduce", "Bcast"))
        tag, size = self.random.choice(COMMON_TAGS), self.random.choice(MESSAGE_SIZES)
        own = group.index(rank)
        for index, other in enumerate(group):
            if style not in ("sends", "receives"):
                root = own if style == "Bcast" else 0
                self.add(other, style, comm, root, size=0 if style == "Barrier" else 8)
            elif other != rank and style == "sends":
                self.send(rank, comm, index, tag, size)
                self.receive(other, comm, own, tag, size)
            elif other != rank:
                self.add(other, "Ssend", comm, own, tag, size)
                self.receive(rank, comm, index, tag, size)
        self.complete_all()

    def body(self, task: Task) -> None:
        """What runs inside a feature, or right after it: the slow phase, or a further feature around that."""
        if self.random.random() < 0.2:
            self.ordinary_steps(2)
        if task.depth < DEEPEST and self.random.random() < 0.25:
            self.random.choice(self.features())(replace(task, depth=task.depth + 1))
        else:
            self.slow_phase(task)
            self.release(task.rank)
        self.ordinary_steps(1)

    def paused_call(self, task: Task, name: str, comm: int, peer: int, address: dict[int, int]) -> None:
        """A call that is matched and takes long. `address` has the number of each member of comm."""
        tag = self.random.choice(COMMON_TAGS)
        with self.block([task.rank] if task.is_slow else [], "Pause", size=SLOW_MS):
            if name == "Recv":
                self.add(task.rank, name, comm, address[peer], tag, RENDEZVOUS_SIZE)
            else:
                self.add(task.rank, name, comm, size=RENDEZVOUS_SIZE // 4)
        for other in [peer] if name == "Recv" else [rank for rank in address if rank != task.rank]:
            if task.is_slow:
                self.act(other, "Nap", size=NAP_MS)
            if name == "Recv":
                self.add(other, "Ssend", comm, address[task.rank], tag, RENDEZVOUS_SIZE)
            else:
                self.add(other, name, comm, size=RENDEZVOUS_SIZE // 4)

    def aftermath(self, task: Task, comm: int, group: Group, calls: tuple[str, ...] = PAUSED_CALLS) -> None:
        """For a feature that is over, and may have left the tables of comm wrong."""
        if self.random.random() < 0.2:
            return self.body(task)
        peer = self.random.choice([rank for rank in group if rank != task.rank])
        address = {rank: index for index, rank in enumerate(group)}
        return self.paused_call(task, self.random.choice(calls), comm, peer, address)

    # Errors

    def failing_call(self, rank: int, comm: int, group: Group) -> tuple[str, dict[str, int]]:
        kind = self.random.choice((*REJECTED_CALLS, "truncated"))
        peer = self.random.choice([other for other in group if other != rank])
        tag = self.random.choice(COMMON_TAGS)
        if kind == "truncated":
            self.add(peer, "Send", comm, group.index(rank), tag, 8)
        return kind, {"peer": group.index(peer), "tag": tag, "size": self.random.choice((0, 16384))}

    def error_handler(self, task: Task) -> None:
        comm, group = self.comm_of(task.rank)
        kind, fields = self.failing_call(task.rank, comm, group)
        way = self.random.choice(("returns", "returns", "throw", "jump"))
        with self.block([task.rank], f"Handle:{kind}:{way}", comm, **fields):
            self.body(task)

    def left_call(self, task: Task) -> None:
        comm, group = self.comm_of(task.rank)
        kind, fields = self.failing_call(task.rank, comm, group)
        way = self.random.choice(("throw", "jump"))
        with self.block([task.rank], f"Handle:{kind}:{way}", comm, **fields):
            pass
        if self.random.random() < 0.8:
            self.body(task)
        else:
            self.aftermath(task, comm, group)

    def handled_error(self, task: Task) -> None:
        comm, group = self.comm_of(task.rank)
        if self.random.random() < 0.15:
            for rank in group:
                self.act(rank, "Ignore:file", comm)
        else:
            rank = self.random.choice(group)
            kind, fields = self.failing_call(rank, comm, group)
            self.act(rank, f"Ignore:{kind}", comm, **fields)
        self.aftermath(task, comm, group)

    def survived_mismatch(self, task: Task) -> None:
        comm, group = self.comm_of(task.rank)
        root = self.random.randrange(len(group))
        for index, rank in enumerate(group):
            self.act(rank, "Uneven_bcast", comm, peer=root, size=10 if index == root else 256)
        self.aftermath(task, comm, group, PAUSED_COLLECTIVES)

    def many_tags(self, task: Task) -> None:
        comm, group = self.comm_of(task.rank)
        own, other = group.index(task.rank), self.random.choice([r for r in group if r != task.rank])
        sender, receiver = self.random.sample((own, group.index(other)), 2)
        # This message is under way while its tag drops out of the sender's table.
        tag = FIRST_OF_MANY_TAGS - 1
        self.add(group[sender], self.random.choice(("Isend", "Issend")), comm, receiver, tag, RENDEZVOUS_SIZE)
        for index, name, peer in ((sender, "Tags:send", receiver), (receiver, "Tags:receive", sender)):
            self.act(group[index], name, comm, peer=peer, tag=FIRST_OF_MANY_TAGS, size=MANY_TAGS)
        is_caught = task.is_slow and own == sender
        with self.block([task.rank] if is_caught else [], "Pause", size=SLOW_MS):
            self.complete_requests(group[sender])
        if is_caught:
            self.act(other, "Nap", size=NAP_MS)
        self.add(group[receiver], "Recv", comm, sender, tag, RENDEZVOUS_SIZE)
        if not is_caught:
            self.aftermath(task, comm, group)

    # Callbacks

    def attribute_copy(self, task: Task) -> None:
        comm, group = self.comm_of(task.rank)
        created = self.new_number()
        with self.block(group, "Attribute:dup", comm, created=created):
            self.body(task)
        self.comms.append((created, group))

    def attribute_delete(self, task: Task) -> None:
        if self.random.random() < 0.3:
            with self.block([task.rank], "Attribute:delete", self.comm_of(task.rank)[0]):
                return self.body(task)
        with self.block(self.world, "Attribute:free", self.private_copy()):
            return self.body(task)

    def local_callback(self, task: Task) -> None:
        with self.block([task.rank], self.random.choice(("Reduction:local", "Query"))):
            self.body(task)

    def sends_from_reduction(self, task: Task, comm: int) -> None:
        """The other ranks may still be in the reduction, so its callback must not wait for them."""
        self.slow_phase(task)
        for other in self.others(task.rank):
            self.add(task.rank, "Isend", comm, other, size=4)

    def reduction(self, task: Task) -> None:
        comm = self.private_copy()
        with self.block(self.world, "Reduction", self.full_comm()[0]):
            self.sends_from_reduction(task, comm)
        for other in self.others(task.rank):
            self.add(other, "Recv", comm, task.rank, size=4)
        self.complete_all()

    def background_reduction(self, task: Task) -> None:
        """The root's callback runs under a receive that has nothing to do with the reduction."""
        comm = self.private_copy()
        for rank in self.world:
            if rank != task.rank and task.is_slow:
                self.act(rank, "Nap", size=NAP_MS)
            self.add(rank, "Ireduce_by{", comm, task.rank)
            if rank == task.rank:
                self.sends_from_reduction(task, comm)
            self.act(rank, "}")
        for other in self.others(task.rank):
            self.add(other, "Recv", comm, task.rank, size=4)
            self.add(other, "Send", comm, task.rank)
            self.add(task.rank, "Recv", comm, other)
        self.complete_all()

    def finalize(self, task: Task) -> None:
        ranks = [rank for rank in self.world if rank == task.rank or self.random.random() < 0.4]
        self.is_finalizing = True
        with self.block(ranks, "At_finalize"):
            self.body(task)
            self.complete_all()

    def tool_call(self, task: Task) -> None:
        if self.random.random() < 0.5:
            return self.body(task)
        comm, peer = self.private_copy(), self.random.choice(self.others(task.rank))
        with self.block([task.rank], "In_tool"):
            self.body(task)
        self.add(task.rank, "Recv", comm, peer)
        return self.add(peer, "Send", comm, task.rank)

    # Threads

    def spawn(self, rank: int) -> int:
        place = self.random.choice(BIRTHPLACES)
        if place == "before MPI" and self.early_rank is None:
            self.early_rank = rank
            return 0
        self.last_worker += 1
        worker = self.last_worker
        # A mutex has to be unlocked by the thread that locked it.
        gates = ("condition", "semaphore") if place == "thread" else ("condition", "semaphore", "mutex")
        birth = Act(f"Spawn:{self.random.choice(gates)}", tag=worker)
        if place == "thread":
            parent = self.spawn(rank)
            around = self.block([rank], "Hand", tag=parent)
        elif place == "Reduction":
            around = self.block(self.world, place, self.full_comm()[0])
        elif place == "attribute":
            around = self.block(self.world, "Attribute:free", self.private_copy())
        else:
            around = self.block([rank] if place == "handler" else [], "Handle:root:returns")
        with around:
            self.program.scripts[rank].append(birth)
        if place == "thread":
            self.act(rank, "Await:join", tag=parent)
        return worker

    def thread(self, task: Task) -> None:
        """A worker takes over. The first thread waits for it, or in MPI for a rank that depends on it."""
        rank, peer = task.rank, self.random.choice(self.others(task.rank))
        worker = self.spawn(rank)
        self.ordinary_steps(2)
        waits_in_mpi = self.level == "multiple" and self.random.random() < (0.85 if task.depth == 0 else 0.4)
        comm = self.private_copy() if waits_in_mpi else WORLD
        with self.block([rank], "Hand", tag=worker):
            self.body(task)
        if waits_in_mpi and self.random.random() < 0.3:
            self.all_call("Barrier", comm)
        elif waits_in_mpi:
            own, theirs = self.random.choice((("Recv", "Send"), ("Ssend", "Recv")))
            self.add(rank, own, comm, peer)
            self.add(peer, theirs, comm, rank)
        self.act(rank, f"Await:{self.random.choice(('join', 'mutex', 'condition'))}", tag=worker)

    # Intercommunicators

    def join_groups(self, sides: tuple[Group, Group], by_port: bool) -> int:
        half, bridge = self.new_number(), self.new_number()
        for color, side in enumerate(sides):
            for key, rank in enumerate(side):
                self.program.scripts[rank].append(Call("Comm_split", WORLD, color, key, created=half))
                if by_port:
                    self.act(rank, ("Accept", "Connect")[color], half, peer=sides[0][0], created=bridge)
                else:
                    leader = sides[1 - color][0]
                    self.act(rank, "Bridge", half, peer=leader, tag=self.next_wildcard_tag, created=bridge)
        self.next_wildcard_tag += 1
        return bridge

    def intercommunicator(self, task: Task, by_port: bool = False) -> None:
        order = self.random.sample(self.world, len(self.world))
        cut = self.random.randrange(1, len(order))
        sides = (tuple(order[:cut]), tuple(order[cut:]))
        bridge = self.join_groups(sides, by_port)
        address = {rank: index for side in sides for index, rank in enumerate(side)}
        peer = self.random.choice(sides[task.rank in sides[0]])
        style = self.random.choice(("paused", "paused", "paused", "late", "merged"))
        if style == "paused":
            self.paused_call(task, self.random.choice(PAUSED_CALLS), bridge, peer, address)
        elif style == "late":
            self.slow_phase(task)
            self.send(task.rank, bridge, address[peer], 0, RENDEZVOUS_SIZE)
            self.receive(peer, bridge, self.random.choice((ANY, address[task.rank])), 0, RENDEZVOUS_SIZE)
            self.all_call("Barrier", bridge)
        else:
            merged, group = self.new_number(), sides[0] + sides[1]
            for rank in self.world:
                self.act(rank, "Merge:low" if rank in sides[0] else "Merge:high", bridge, created=merged)
            self.comms.append((merged, group))
            self.aftermath(task, merged, group)
        self.complete_all()
        if self.random.random() < 0.5:
            for rank in self.world:
                self.act(rank, "Disconnect" if by_port and style != "merged" else "Comm_free", bridge)

    def connection(self, task: Task) -> None:
        self.intercommunicator(task, by_port=True)

    # The whole

    def has_free_handlers(self) -> bool:
        """Under MPI_THREAD_MULTIPLE, MPICH aborts at a call from an error handler, or after one was left."""
        return not (self.is_mpich and self.level == "multiple")

    def features(self) -> list[Feature]:
        """Those that this program can have anywhere."""
        features = [self.handled_error, self.survived_mismatch, self.intercommunicator, self.attribute_copy]
        features += [self.attribute_delete, self.local_callback, self.reduction, self.background_reduction]
        features += [self.error_handler, self.left_call] if self.has_free_handlers() else []
        features += [self.thread] * 4 if self.level != "single" and not self.is_finalizing else []
        features += [self.tool_call] * 2 if self.tool else []
        return features

    def run_feature(self, feature: Feature, is_slow: bool) -> None:
        self.ordinary_steps(2)
        if is_slow:
            # The others then wait from the start of the slow phase.
            self.complete_all()
            self.all_call("Barrier", WORLD)
        feature(Task(self.random.choice(self.world), is_slow))

    def address_through_tool(self) -> None:
        def mirrored(peer: int) -> int:
            return peer if peer == ANY else len(self.world) - 1 - peer

        for script in self.program.scripts:
            for index, call in enumerate(script):
                if call.comm == WORLD and call.name.split(":")[0] in (*MESSAGES, "Tags", "Handle", "Ignore"):
                    script[index] = replace(call, peer=mirrored(call.peer), source=mirrored(call.source))

    def build_tricky(self) -> TrickyProgram:
        random = self.random
        themes = {
            self.thread: 6,
            self.tool_call: 3,
            self.left_call: 3,
            self.error_handler: 2,
            self.finalize: 2,
            self.attribute_copy: 1,
            self.attribute_delete: 1,
            self.local_callback: 1,
            self.reduction: 1,
            self.background_reduction: 1,
            self.intercommunicator: 2,
            self.connection: 0 if self.is_mpich else 4,
            self.survived_mismatch: 2,
            self.handled_error: 2,
            self.many_tags: 1,
        }
        (theme,) = random.choices(list(themes), list(themes.values()))
        levels = ("multiple",) * 5 + ("serialized",) + (() if theme == self.thread else ("single",) * 12)
        self.level = random.choice(levels)
        if theme in (self.error_handler, self.left_call) and not self.has_free_handlers():
            self.level = "serialized"
        if theme == self.tool_call or random.random() < 0.1:
            self.tool = random.choice(("visible", "visible", "hidden", "hidden", "built_in"))
        build = Build(self.tool, bool(self.tool) and random.random() < 0.5, random.random() < 0.5)

        # The features that come first may leave the tables wrong for the slow one.
        for _ in range(random.choice((0, 0, 0, 1, 1, 2))):
            self.run_feature(random.choice(self.features()), is_slow=False)
        if random.random() < 0.1:
            self.run_feature(random.choice(self.features()), is_slow=True)
        self.run_feature(theme, is_slow=True)
        if theme != self.finalize:
            self.ordinary_steps(2)
            self.complete_all()

        if self.early_rank is not None:
            for rank in self.others(self.early_rank):
                self.program.scripts[rank][:0] = [Act("Hand{"), Act("}"), Act("Await:join")]
        if self.tool:
            self.address_through_tool()
        arguments = (self.level,) if self.early_rank is None else (self.level, "early")
        return TrickyProgram(self.program, build, arguments, theme.__name__.replace("_", " "))


def generate_tricky(seed: int, library: str) -> TrickyProgram:
    return TrickyBuilder(Random(f"tricky {seed}"), library).build_tricky()
