"""The mutations of typed programs: one for each defect that a job can have and still end well.

Each yields the edits that it can make at one call of one rank. None looks at what ranktape does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import mutate
from mutate import UNUSED_TAG, Edit, Site, changed, drop
from program import ANY, COLLECTIVES, MESSAGES, RECEIVES, SENDS, WAITS, Call, is_nonblocking
from silent import kinds
from silent.datatypes import (
    BASIC,
    PREDEFINED,
    SIZE_UNIT,
    STRIDED,
    Datatype,
    defined_reductions,
    signatures_agree,
)
from silent.typed_call import (
    FIRST_PERSISTENT_REQUEST,
    LOOP_ROUNDS,
    REDUCTIONS,
    SCRATCH_COMM,
    SCRATCH_OBJECTS,
    SELF,
    SPARE_REQUEST,
    TypedCall,
    request_buffer,
    typed,
)

BAD_COLOR = -5
COMMUNICATION = MESSAGES + COLLECTIVES
BLOCKING_COLLECTIVES = tuple(name for name in COLLECTIVES if not is_nonblocking(name))

Edits = Callable[[Site], Iterator[Edit]]


@dataclass(frozen=True)
class Mutation:
    names: tuple[str, ...]  # of the calls that it applies to
    edits_at: Edits
    # The defect that every edit has by construction. Without one, only the oracle can tell.
    defect: str = ""
    needs_strict: bool = False


def inserted(*calls: Call) -> Edit:
    return Edit(0, calls)


def disagreeing_types(site: Site, datatype: Datatype) -> list[Datatype]:
    made = {typed(call).datatype for call in site.script if call.name == "Type_create"} - {Datatype.SCRATCH}
    return [other for other in (*BASIC, *sorted(made)) if not signatures_agree(datatype, other)]


def other_type(site: Site) -> Iterator[Edit]:
    call = typed(site.call)
    is_predefined = call.name in REDUCTIONS and call.reduction in PREDEFINED
    for datatype in disagreeing_types(site, call.datatype):
        if not is_predefined or call.reduction in defined_reductions(datatype):
            yield changed(replace(call, datatype=datatype))


def other_target_type(site: Site) -> Iterator[Edit]:
    call = typed(site.call)
    yield from (
        changed(replace(call, target_datatype=other)) for other in disagreeing_types(site, call.datatype)
    )


def other_reduction(site: Site) -> Iterator[Edit]:
    call = typed(site.call)
    for reduction in defined_reductions(call.datatype):
        if reduction != call.reduction:
            yield changed(replace(call, reduction=reduction))


def other_size(site: Site) -> Iterator[Edit]:
    for size in (site.call.size - SIZE_UNIT, site.call.size + SIZE_UNIT):
        if size > 0 and site.call.size:
            yield changed(replace(site.call, size=size))


def swap_with(names: tuple[str, ...]) -> Edits:
    def edits_at(site: Site) -> Iterator[Edit]:
        yield from (edit for edit in mutate.swap(site) if edit.inserted[0].name in names)

    return edits_at


def stray_message(site: Site) -> Iterator[Edit]:
    for peer in site.others():
        yield inserted(TypedCall("Send", site.call.comm, peer, UNUSED_TAG, SIZE_UNIT, datatype=Datatype.INT))


def spare_receives(site: Site, name: str) -> Iterator[TypedCall]:
    for peer in site.others():
        call = TypedCall(name, site.call.comm, peer, UNUSED_TAG, SIZE_UNIT, requests=(SPARE_REQUEST,))
        yield replace(call, receive_buffer=request_buffer(SPARE_REQUEST))


def pending_receive(site: Site) -> Iterator[Edit]:
    yield from map(inserted, spare_receives(site, "Irecv"))


def pending_persistent(site: Site) -> Iterator[Edit]:
    for call in spare_receives(site, "Recv_init"):
        yield inserted(call, TypedCall("Start", requests=call.requests))


def dropped_wait(site: Site) -> Iterator[Edit]:
    call = site.call
    if call.name == "Waitall":
        for request in call.requests:
            yield changed(replace(call, requests=tuple(other for other in call.requests if other != request)))
    # A persistent request is freed later, which the standard allows while it is active.
    elif call.requests[0] < FIRST_PERSISTENT_REQUEST:
        yield Edit(1)


def pile_of(objects: str) -> Edits:
    def edits_at(_: Site) -> Iterator[Edit]:
        yield inserted(*[SCRATCH_OBJECTS[objects][0]] * LOOP_ROUNDS)

    return edits_at


def unfreed_object(site: Site) -> Iterator[Edit]:
    if site.call.name not in ("Comm_free", "Win_free") or site.call.comm in (SELF, SCRATCH_COMM):
        yield Edit(1)


def own_puts(site: Site) -> Iterator[TypedCall]:
    if group := site.program.groups[site.rank].get(site.call.comm):
        for target in range(len(group)):
            yield TypedCall("Put", site.call.comm, target, size=SIZE_UNIT, source=group.index(site.rank))


def put_before_epoch(site: Site) -> Iterator[Edit]:
    yield from (Edit(1, (site.call, put)) for put in own_puts(site))


def put_before_free(site: Site) -> Iterator[Edit]:
    yield from map(inserted, own_puts(site))


def undefined_reduction(_: Site) -> Iterator[Edit]:
    """On MPI_COMM_SELF, so that the call does not also differ from other ranks' calls."""
    for datatype in BASIC:
        for reduction in sorted({*PREDEFINED} - {*defined_reductions(datatype)}):
            yield inserted(
                TypedCall("Allreduce", SELF, size=SIZE_UNIT, datatype=datatype, reduction=reduction)
            )


def same_buffer(site: Site) -> Iterator[Edit]:
    call = typed(site.call)
    is_root = site.program.groups[site.rank][call.comm][call.peer] == site.rank
    if call.size and (is_root or call.name not in ("Reduce", "Ireduce", "Gather", "Scatter")):
        yield changed(replace(call, send_buffer=call.receive_buffer))


def negative_color(site: Site) -> Iterator[Edit]:
    if site.call.peer == ANY:
        yield changed(replace(site.call, peer=BAD_COLOR))


def shared_receive_buffer(site: Site) -> Iterator[Edit]:
    call = typed(site.call)
    awaited: set[int] = set()
    for earlier in map(typed, reversed(site.script[: site.index])):
        if earlier.name in WAITS:
            awaited.update(earlier.requests)
        elif earlier.name in ("Irecv", "Isend", "Issend") and earlier.requests[0] not in awaited:
            if call.size and earlier.size:
                yield changed(replace(call, receive_buffer=request_buffer(earlier.requests[0])))


def early_store(site: Site) -> Iterator[Edit]:
    call = typed(site.call)
    if call.size:
        for offset in (0,) if call.datatype in STRIDED else (0, call.size // 2, call.size - 1):
            yield Edit(1, (call, TypedCall("Store", size=offset, send_buffer=call.send_buffer)))


def conflicting_put(site: Site) -> Iterator[Edit]:
    """Ends a fence epoch with a put to a place that some rank has accessed in it."""
    comm = site.call.comm

    def fences(script: list[Call]) -> list[int]:
        return [index for index, call in enumerate(script) if (call.name, call.comm) == ("Win_fence", comm)]

    # Fences come in pairs, of which the second closes the epoch.
    if (closing := fences(site.script).index(site.index)) % 2:
        for script in (site.program.scripts[rank] for rank in site.program.groups[site.rank][comm]):
            for access in script[fences(script)[closing - 1] + 1 : fences(script)[closing]]:
                yield inserted(TypedCall("Put", comm, access.peer, size=SIZE_UNIT, source=access.source))


def short_buffer(site: Site) -> Iterator[Edit]:
    if site.call.size:
        yield changed(replace(typed(site.call), allocated=site.call.size // 2))


def any_source(site: Site) -> Iterator[Edit]:
    """Changes the later receives of the same tag too, as a change inside a loop would."""

    def widened(call: Call) -> Call:
        is_alike = call.name in (*RECEIVES, "Probe") and (call.comm, call.tag) == (
            site.call.comm,
            site.call.tag,
        )
        return replace(call, peer=ANY) if is_alike else call

    rest = site.script[site.index :]
    if places := [index for index, call in enumerate(rest) if widened(call) != call]:
        yield Edit(places[-1] + 1, tuple(map(widened, rest[: places[-1] + 1])))


TWO_BUFFERS = (*REDUCTIONS, "Gather", "Scatter", "Allgather", "Alltoall")
FREES = ("Type_free", "Op_free", "Group_free", "Request_free", "Comm_free", "Win_free")

MUTATIONS = {
    **{kind: Mutation(names, edits_at) for kind, (names, edits_at) in mutate.KINDS.items()},
    "collective-order": Mutation(COLLECTIVES, swap_with(COLLECTIVES)),
    "other-reduction": Mutation(REDUCTIONS, other_reduction),
    "collective-size": Mutation(COLLECTIVES, other_size),
    "collective-type": Mutation(COLLECTIVES, other_type),
    "send-type": Mutation((*SENDS, "Send_init", "Sendrecv"), other_type),
    "receive-type": Mutation((*RECEIVES, "Recv_init"), other_type),
    "target-type": Mutation(("Put", "Get"), other_target_type, kinds.TYPE_MISMATCH),
    "stray-message": Mutation(COMMUNICATION, stray_message),
    "pending-receive": Mutation(COMMUNICATION, pending_receive),
    "pending-persistent": Mutation(COMMUNICATION, pending_persistent),
    "dropped-start": Mutation(("Start",), drop),
    "send-first": Mutation(("Recv", "Mprobe"), swap_with(("Send",))),
    "receive-late": Mutation(("Recv", "Mprobe"), swap_with(BLOCKING_COLLECTIVES)),
    "send-late": Mutation(SENDS, swap_with(BLOCKING_COLLECTIVES)),
    "dropped-wait": Mutation(WAITS, dropped_wait),
    **{
        f"{objects}-pile": Mutation(COMMUNICATION, pile_of(objects), kinds.LEAK)
        for objects in SCRATCH_OBJECTS
    },
    "put-before-epoch": Mutation(("Win_allocate",), put_before_epoch, kinds.EPOCH_ERROR),
    "open-epoch": Mutation(("Win_unlock", "Win_wait"), drop, kinds.EPOCH_ERROR),
    "put-before-free": Mutation(("Win_free",), put_before_free, kinds.EPOCH_ERROR),
    "undefined-reduction": Mutation(COMMUNICATION, undefined_reduction, kinds.INVALID_ARGUMENT),
    "aliased-collective": Mutation(TWO_BUFFERS, same_buffer, kinds.INVALID_ARGUMENT),
    "aliased-sendrecv": Mutation(("Sendrecv",), same_buffer, kinds.INVALID_ARGUMENT),
    "negative-color": Mutation(("Comm_split",), negative_color, kinds.INVALID_ARGUMENT),
    "shared-buffer": Mutation(RECEIVES, shared_receive_buffer, kinds.BUFFER_CONFLICT, needs_strict=True),
    "early-store": Mutation(("Isend", "Issend"), early_store, kinds.BUFFER_CONFLICT, needs_strict=True),
    "conflicting-put": Mutation(("Win_fence",), conflicting_put, kinds.BUFFER_CONFLICT, needs_strict=True),
    "short-buffer": Mutation((*SENDS, *RECEIVES), short_buffer, kinds.OUT_OF_BOUNDS, needs_strict=True),
    "unfreed-object": Mutation(FREES, unfreed_object, kinds.LEAK, needs_strict=True),
    "any-source": Mutation(RECEIVES, any_source, needs_strict=True),
}
