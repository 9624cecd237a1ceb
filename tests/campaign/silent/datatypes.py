"""The datatypes and reductions of typed programs, numbered as in interpreter/objects.c."""

from __future__ import annotations

from enum import IntEnum

# Every datatype's size divides this.
SIZE_UNIT = 16


class Datatype(IntEnum):
    BYTE = 0
    CHAR = 1
    INT = 2
    UNSIGNED = 3
    FLOAT = 4
    INT64 = 5
    DOUBLE = 6
    TWO_INTS = 7
    STRIDED_INTS = 8
    TWO_DOUBLES = 9
    STRIDED_DOUBLES = 10
    INT_FLOAT = 11
    TWO_INT_FLOATS = 12
    FLOAT_INT = 13
    SCRATCH = 14  # made and freed, but never used


class Reduction(IntEnum):
    BOR = 0
    LAND = 1
    SUM = 2
    MAX = 3
    MIN = 4
    USER = 5
    SCRATCH = 6


BASIC = tuple(datatype for datatype in Datatype if datatype < Datatype.TWO_INTS)
STRIDED = (Datatype.STRIDED_INTS, Datatype.STRIDED_DOUBLES)
PREDEFINED = tuple(reduction for reduction in Reduction if reduction < Reduction.USER)

# Two transfers of one size have the same type signature exactly if their datatypes are of one family.
Family = tuple[Datatype, ...]
FAMILIES: tuple[Family, ...] = (
    (Datatype.BYTE,),
    (Datatype.CHAR,),
    (Datatype.UNSIGNED,),
    (Datatype.FLOAT,),
    (Datatype.INT64,),
    (Datatype.INT, Datatype.TWO_INTS, Datatype.STRIDED_INTS),
    (Datatype.DOUBLE, Datatype.TWO_DOUBLES, Datatype.STRIDED_DOUBLES),
    (Datatype.INT_FLOAT, Datatype.TWO_INT_FLOATS),
    (Datatype.FLOAT_INT,),
)


def signatures_agree(one: Datatype, other: Datatype) -> bool:
    return Datatype.BYTE in (one, other) or any(one in family and other in family for family in FAMILIES)


def defined_reductions(datatype: Datatype) -> tuple[Reduction, ...]:
    """The predefined reductions that the standard allows on a datatype."""
    if datatype in (Datatype.INT, Datatype.UNSIGNED, Datatype.INT64):
        return PREDEFINED
    if datatype in (Datatype.FLOAT, Datatype.DOUBLE):
        return Reduction.SUM, Reduction.MAX, Reduction.MIN
    return (Reduction.BOR,) if datatype is Datatype.BYTE else ()
