"""How a key finds its slot, in terms that any export can write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from tallybayes.core.measures import Measure


@dataclass(frozen=True, eq=False)
class Lookup:
    """The slot that is listed for the cell's text. A blank is in BLANK, and any other text in OTHER."""

    column: str
    slots: Mapping[str, int]
    slot_of: Callable[[str], int]  # Also finds spellings that training did not have.


@dataclass(frozen=True)
class Ranges:
    """1 + the number of edges at or below the measure. A blank is in BLANK."""

    column: str
    measure: Measure
    edges: tuple[float, ...]


@dataclass(frozen=True)
class Digits:
    """The sum of each part's slot times its stride."""

    parts: tuple[tuple[Lookup | Ranges, int], ...]


@dataclass(frozen=True)
class AllOf:
    """1 where each part's slot is one of those beside it, else 0."""

    parts: tuple[tuple[Lookup | Ranges, tuple[int, ...]], ...]


@dataclass(frozen=True)
class Variable:
    """No slot but a number, the x of a polynomial. The flags say which numbers may occur."""

    column: str
    log: bool
    negative: bool
    fractional: bool


Slotted: TypeAlias = Lookup | Ranges | Digits | AllOf
Description: TypeAlias = Slotted | Variable
