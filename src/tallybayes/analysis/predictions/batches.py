"""Scoring batches in parts of bounded size, and keeping count of the cells that could not be used."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from tallybayes.core.batch import Batch, Ints, Strays, add_strays
from tallybayes.core.errors import CellError
from tallybayes.core.plan import Label
from tallybayes.core.scoring import Scored, Scorer

_PART_CELLS = 1_000_000


@dataclass(frozen=True)
class Oddities:
    strays: dict[str, Strays] = field(default_factory=dict)
    unseen: Counter[str] = field(default_factory=Counter)  # Cells with a new level, by column.
    impossible: int = 0
    skipped: int = 0  # Rows with no label or no weight.

    def __add__(self, other: "Oddities") -> "Oddities":
        return Oddities(
            add_strays(self.strays, other.strays),
            self.unseen + other.unseen,
            self.impossible + other.impossible,
            self.skipped + other.skipped,
        )


def added_names(labels: Sequence[Label], taken: Sequence[str] = (), reasons: int = 0) -> list[str]:
    """`prediction`, `p_CLASS` and `reason_N`, all with one suffix if the user's columns have any of these."""
    names = ["prediction", *(f"p_{label}" for label in labels), *(f"reason_{n + 1}" for n in range(reasons))]
    lowered = {name.lower() for name in taken}
    suffixes = (f"_{number}" if number > 1 else "" for number in range(1, len(taken) + 2))
    suffix = next(one for one in suffixes if lowered.isdisjoint((name + one).lower() for name in names))
    return [name + suffix for name in names]


def scored_parts(scorer: Scorer, batch: Batch) -> Iterator[tuple[Ints | slice, Scored]]:
    """Which rows, and their probabilities. With many classes a whole batch would fill the memory."""
    step = max(_PART_CELLS // len(scorer.base), 1_000)
    if batch.size <= step:
        yield slice(None), scorer.score(batch)
        return
    for start in range(0, batch.size, step):
        rows = np.arange(start, min(start + step, batch.size))
        try:
            yield rows, scorer.score(batch.take(rows))
        except CellError as error:
            raise CellError(error.column, start + error.index, error.fault) from None
