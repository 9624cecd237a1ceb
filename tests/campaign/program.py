"""An MPI program as one list of calls per rank, and its text for the interpreter and for people."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

ANY = -1
WORLD = 0
# Above the eager limit of every stack, and the most that calls.c accepts.
RENDEZVOUS_SIZE = 512 * 1024

SENDS = ("Send", "Ssend", "Isend", "Issend")
RECEIVES = ("Recv", "Irecv", "Mprobe")  # the interpreter follows Mprobe with Mrecv
MESSAGES = (*SENDS, *RECEIVES, "Probe", "Sendrecv")
WAITS = ("Wait", "Waitall", "Waitany")
CONSTRUCTORS = ("Comm_dup", "Comm_split")
FROM_ROOT = ("Bcast", "Scatter", "Ibcast")
TO_ROOT = ("Reduce", "Gather", "Ireduce")
ROOTED = (*FROM_ROOT, *TO_ROOT)
COLLECTIVES = (*ROOTED, "Barrier", "Allreduce", "Allgather", "Alltoall", "Ibarrier", "Iallreduce")

Group = tuple[int, ...]


def is_nonblocking(name: str) -> bool:
    return name.startswith("I")


@dataclass(frozen=True)
class Call:
    name: str
    comm: int = WORLD
    peer: int = 0  # a rank in comm: destination, source or root; the color of Comm_split
    tag: int = 0  # the key of Comm_split
    size: int = 0
    source: int = 0  # of Sendrecv
    created: int = 0  # the communicator that a constructor makes
    requests: tuple[int, ...] = ()

    def line(self) -> str:
        numbers = (self.comm, self.peer, self.tag, self.size, self.source, self.created, len(self.requests))
        return " ".join(map(str, (self.name, *numbers, *self.requests)))

    def __str__(self) -> str:
        fields: dict[str, int] = {} if self.name in WAITS else {"comm": self.comm}
        if self.name in MESSAGES:
            fields.update(peer=self.peer, tag=self.tag)
        if self.name == "Sendrecv":
            fields.update(source=self.source)
        if self.name in ROOTED:
            fields.update(root=self.peer)
        if self.name in CONSTRUCTORS:
            fields.update(created=self.created)
        if self.size:
            fields.update(size=self.size)
        words = [f"{key}={'any' if value == ANY else value}" for key, value in fields.items()]
        return f"{self.name}({', '.join(words + [f'r{request}' for request in self.requests])})"


@dataclass(frozen=True)
class Program:
    scripts: list[list[Call]]
    # For each rank, the world ranks in each of its communicators. The parts of a split share a number.
    groups: list[dict[int, Group]]

    @property
    def ranks(self) -> int:
        return len(self.scripts)

    def write(self, directory: Path) -> None:
        for rank, script in enumerate(self.scripts):
            (directory / f"script.{rank}").write_text("".join(f"{call.line()}\n" for call in script))

    def __str__(self) -> str:
        lines = []
        for rank, script in enumerate(self.scripts):
            comms = "; ".join(f"comm {comm} = {list(group)}" for comm, group in self.groups[rank].items())
            lines += [f"rank {rank}: {comms}", *(f"  {i:3} {call}" for i, call in enumerate(script))]
        return "\n".join(lines)
