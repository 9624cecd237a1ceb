"""A call with its datatype, reduction and buffers, and the calls that only typed programs make."""

from __future__ import annotations

from dataclasses import dataclass

from program import Call
from silent.datatypes import Datatype, Reduction

# The last numbers that calls.h allows. The generator does not reach them by counting.
SELF = 63
SCRATCH_COMM = 62
SPARE_REQUEST = 255
FIRST_PERSISTENT_REQUEST = 200

# One buffer is only read, and one serves blocking receives. Each request and each Get's target has its own.
CONSTANT_BUFFER = 0
BLOCKING_BUFFER = 1

REDUCTIONS = ("Reduce", "Allreduce", "Ireduce", "Iallreduce")
ACCESSES = ("Put", "Get", "Accumulate")
WINDOW_COLLECTIVES = ("Win_allocate", "Win_fence", "Win_free")
INITS = ("Send_init", "Recv_init")


def request_buffer(request: int) -> int:
    return BLOCKING_BUFFER + 1 + request


def get_buffer(target: int) -> int:
    return request_buffer(SPARE_REQUEST) + 1 + target


@dataclass(frozen=True)
class TypedCall(Call):
    """`size` is still in bytes. Store changes the byte of its send buffer at that offset.

    A one-sided call finds its window by `comm`, and its part of the window by `source`. A `tag` of 1 makes a
    lock exclusive, and tells a fence that no epoch follows.
    """

    datatype: Datatype = Datatype.BYTE
    target_datatype: Datatype = Datatype.BYTE
    reduction: Reduction = Reduction.BOR
    send_buffer: int = CONSTANT_BUFFER
    receive_buffer: int = BLOCKING_BUFFER
    allocated: int = 0  # if not 0, the call gets a new buffer of this many bytes

    def line(self) -> str:
        numbers = (self.datatype, self.target_datatype, self.reduction)
        buffers = (self.send_buffer, self.receive_buffer, self.allocated)
        return " ".join((super().line(), *(str(int(number)) for number in (*numbers, *buffers))))

    def __str__(self) -> str:
        words = [super().__str__()]
        if self.name in (*ACCESSES, *INITS, "Win_lock", "Win_unlock", "Win_post", "Win_start"):
            words.append(f"peer={self.peer}")
        if self.name in (*INITS, "Win_lock", "Win_fence"):
            words.append(f"tag={self.tag}")
        if self.name == "Comm_split":
            words.append(f"color={self.peer}")
        if self.datatype is not Datatype.BYTE:
            words.append(self.datatype.name)
        if self.name in ACCESSES:
            words.append(f"part={self.source} target={self.target_datatype.name}")
        if self.name in (*REDUCTIONS, "Accumulate"):
            words.append(self.reduction.name)
        if (self.send_buffer, self.receive_buffer) != (CONSTANT_BUFFER, BLOCKING_BUFFER):
            words.append(f"buffers={self.send_buffer},{self.receive_buffer}")
        if self.allocated:
            words.append(f"allocated={self.allocated}")
        return " ".join(words)


def typed(call: Call) -> TypedCall:
    return call if isinstance(call, TypedCall) else TypedCall(**vars(call))


# For each class of object, the calls with which one rank alone makes and frees one.
SCRATCH_OBJECTS = {
    "communicator": (TypedCall("Comm_dup", SELF, created=SCRATCH_COMM), TypedCall("Comm_free", SCRATCH_COMM)),
    "group": (TypedCall("Group_create"), TypedCall("Group_free")),
    "type": (
        TypedCall("Type_create", datatype=Datatype.SCRATCH),
        TypedCall("Type_free", datatype=Datatype.SCRATCH),
    ),
    "operation": (
        TypedCall("Op_create", reduction=Reduction.SCRATCH),
        TypedCall("Op_free", reduction=Reduction.SCRATCH),
    ),
    "window": (TypedCall("Win_allocate", SELF), TypedCall("Win_free", SELF)),
}
# The rounds of a loop that makes an object in each.
LOOP_ROUNDS = 40
