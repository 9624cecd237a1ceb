"""Draws from a seed a mutant that has a defect and may still end well.

Seeds take the mutations in turn, and the place is drawn evenly. Where the oracle finds the mutant correct or
bound to hang, the seed draws another program and place for the same mutation.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from random import Random

from mutate import Mutant, Site, apply
from program import Program
from silent import kinds
from silent.generate import generate_typed
from silent.mutations import MUTATIONS
from silent.oracle import examine
from silent.typed_call import typed

DRAWS = 20


@dataclass
class Draw:
    kind: str
    mutant: Mutant | None = None
    defects: frozenset[str] = frozenset()  # the kinds of warning that fit
    needs_strict: bool = False
    may_block: bool = False
    # The mutants that were passed over.
    equivalent: int = 0
    hanging: int = 0


def mutation_for(seed: int) -> str:
    """Stacks also go by seed. Each round has its own order, so that every mutation meets every stack."""
    round_number, turn = divmod(seed, len(MUTATIONS))
    return Random(f"round {round_number}").sample(sorted(MUTATIONS), len(MUTATIONS))[turn]


def mutate_somewhere(program: Program, kind: str, random: Random) -> Mutant | None:
    sites = [
        Site(program, rank, i) for rank, script in enumerate(program.scripts) for i in range(len(script))
    ]
    random.shuffle(sites)
    for site in sites:
        if site.call.name in MUTATIONS[kind].names and (edits := list(MUTATIONS[kind].edits_at(site))):
            edit = random.choice(edits)
            return apply(kind, site, replace(edit, inserted=tuple(map(typed, edit.inserted))))
    return None


def draw_mutant(seed: int) -> Draw:
    draw, random = Draw(mutation_for(seed)), Random(f"silent mutant {seed}")
    mutation = MUTATIONS[draw.kind]
    draw.needs_strict = mutation.needs_strict
    for attempt in range(DRAWS):
        mutant = mutate_somewhere(generate_typed(seed, True, attempt), draw.kind, random)
        if not mutant:
            continue
        verdict = examine(mutant.program)
        if verdict.hangs:
            draw.hanging += 1
        elif not (verdict.certain or mutation.defect):
            draw.equivalent += 1
        else:
            draw.mutant, draw.may_block = mutant, verdict.may_block
            draw.defects = (verdict.possible | {mutation.defect}) - {""}
            draw.needs_strict |= verdict.certain == {kinds.MESSAGE_RACE}
            break
    return draw
