"""How the cells of one column are read."""

from typing import Literal, TypeAlias

import msgspec

CellType: TypeAlias = Literal["level", "number", "date", "text"]

CLOCK = "clock"  # The unit of dates that are only times of day. They count as moments of 1 January 1970.


class Reading(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How a column's cells were read in training.

    Another source may spell its cells differently. `decimal` and `day_first` settle only what that source
    leaves ambiguous.
    """

    type: CellType
    blanks: tuple[str, ...] = ()  # The spellings, such as "?", that mean a blank level or text.
    decimal: Literal[".", ","] = "."
    day_first: bool | None = None
    unit: str = ""  # What all the numbers were written with, such as % or cm.
    size: float = 0  # About how large the larger numbers were, to tell when later ones are on another scale.
