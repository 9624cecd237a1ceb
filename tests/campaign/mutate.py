"""Puts one defect into one rank of a correct program.

Seeds take the kinds in turn, so that a short run covers them all, and the place is drawn evenly. Neither
choice looks at what the defect leads to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from random import Random

from generate import COMMON_TAGS
from program import (
    ANY,
    COLLECTIVES,
    MESSAGES,
    RECEIVES,
    RENDEZVOUS_SIZE,
    ROOTED,
    SENDS,
    WORLD,
    Call,
    Program,
    is_nonblocking,
)

UNUSED_TAG = 77


@dataclass(frozen=True)
class Site:
    program: Program
    rank: int
    index: int

    @property
    def script(self) -> list[Call]:
        return self.program.scripts[self.rank]

    @property
    def call(self) -> Call:
        return self.script[self.index]

    def others(self) -> list[int]:
        group = self.program.groups[self.rank][self.call.comm]
        return [peer for peer, rank in enumerate(group) if rank != self.rank]


@dataclass(frozen=True)
class Edit:
    removed: int
    inserted: tuple[Call, ...] = ()


@dataclass(frozen=True)
class Mutant:
    program: Program
    kind: str
    rank: int
    description: str


def changed(call: Call) -> Edit:
    return Edit(1, (call,))


def drop(_: Site) -> Iterator[Edit]:
    yield Edit(1)


def repeat(site: Site) -> Iterator[Edit]:
    if not is_nonblocking(site.call.name):
        yield Edit(0, (site.call,))


def wrong_tag(site: Site) -> Iterator[Edit]:
    if site.call.tag != ANY:
        tags = (*COMMON_TAGS, UNUSED_TAG)
        yield from (changed(replace(site.call, tag=tag)) for tag in tags if tag != site.call.tag)


def wrong_peer(site: Site) -> Iterator[Edit]:
    call = site.call
    for peer in site.others():
        if call.peer not in (peer, ANY):
            yield changed(replace(call, peer=peer))
        if call.name == "Sendrecv" and call.source != peer:
            yield changed(replace(call, source=peer))


def wrong_communicator(site: Site) -> Iterator[Edit]:
    existing = {WORLD, *(call.created for call in site.script[: site.index])}
    for comm, group in site.program.groups[site.rank].items():
        if comm in existing and comm != site.call.comm and max(site.call.peer, site.call.source) < len(group):
            yield changed(replace(site.call, comm=comm))


def swap(site: Site) -> Iterator[Edit]:
    for following in site.script[site.index + 1 : site.index + 2]:
        if following.name in MESSAGES + COLLECTIVES and following != site.call:
            yield Edit(2, (following, site.call))


def other_collective(site: Site) -> Iterator[Edit]:
    call = site.call
    for name in COLLECTIVES:
        if name != call.name and is_nonblocking(name) == is_nonblocking(call.name):
            yield changed(replace(call, name=name, size=call.size or 4))


def other_root(site: Site) -> Iterator[Edit]:
    roots = range(len(site.others()) + 1)
    yield from (changed(replace(site.call, peer=root)) for root in roots if root != site.call.peer)


def extra_receive(site: Site) -> Iterator[Edit]:
    for peer in (*site.others(), ANY):
        for tag in COMMON_TAGS:
            yield Edit(0, (Call("Recv", site.call.comm, peer, tag, RENDEZVOUS_SIZE),))


# For each kind, the calls that it applies to, and the edits that it can make at one of them.
KINDS: dict[str, tuple[tuple[str, ...], Callable[[Site], Iterator[Edit]]]] = {
    "dropped-send": (SENDS, drop),
    "dropped-receive": (RECEIVES, drop),
    "extra-send": (SENDS, repeat),
    "extra-receive": (MESSAGES + COLLECTIVES, extra_receive),
    "wrong-tag": (MESSAGES, wrong_tag),
    "wrong-peer": (MESSAGES, wrong_peer),
    "wrong-communicator": (MESSAGES + COLLECTIVES, wrong_communicator),
    "swapped-order": (MESSAGES + COLLECTIVES, swap),
    "skipped-collective": (COLLECTIVES, drop),
    "extra-collective": (COLLECTIVES, repeat),
    "other-collective": (COLLECTIVES, other_collective),
    "other-root": (ROOTED, other_root),
}


def listed(calls: Iterable[Call]) -> str:
    runs = [(call, len(list(alike))) for call, alike in groupby(calls)]
    return "; ".join(f"{count} times {call}" if count > 1 else str(call) for call, count in runs) or "nothing"


def apply(kind: str, site: Site, edit: Edit) -> Mutant:
    scripts = [list(script) for script in site.program.scripts]
    span = slice(site.index, site.index + edit.removed)
    scripts[site.rank][span] = edit.inserted
    before, after = listed(site.script[span]), listed(edit.inserted)
    description = f"rank {site.rank}, call {site.index}: {before} -> {after}"
    return Mutant(replace(site.program, scripts=scripts), kind, site.rank, description)


def mutate(program: Program, seed: int) -> Mutant:
    random = Random(f"mutant {seed}")
    sites = [
        Site(program, rank, i) for rank, script in enumerate(program.scripts) for i in range(len(script))
    ]
    random.shuffle(sites)
    kinds = list(KINDS)
    # Stacks also go by seed. Each round starts one kind later, so that every kind meets every stack.
    preferred = kinds[sum(divmod(seed, len(kinds))) % len(kinds)]
    for kind in (preferred, *random.sample(kinds, len(kinds))):
        names, edits_at = KINDS[kind]
        for site in sites:
            if site.call.name in names and (edits := list(edits_at(site))):
                return apply(kind, site, random.choice(edits))
    raise AssertionError("extra-receive applies to every program")
