"""A joined table as a grid: for each combination of values, the share of its rows that are of one class."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tallybayes.core.batch import Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK, Bins, Join, Levels
from tallybayes.core.keys.bins import equal_cuts
from tallybayes.core.ranking import largest

FEWEST_ROWS = 5
_MOST_DOWN, _MOST_ACROSS = 18, 12
_RANGES = 8  # For each number in a join of two. In a larger join there are half as many.


@dataclass(frozen=True)
class Crosstab:
    title: str
    down: str
    across: str
    down_labels: list[str]
    across_labels: list[str]
    favoured: int
    shares: Floats  # [down, across], with NaN where there are too few rows to say.
    usual: float  # The class's share of all rows.
    hidden: float  # The share of the rows that are in lines left out.


def crosstab_of(fitted: Fitted, index: int, positive: int | None) -> Crosstab:
    """The last part runs across, and combinations of the others run down."""
    table = fitted.counts[index]
    key = table.key
    assert isinstance(key, Join)
    counts, names = table.counts.reshape(*key.shape, -1), []
    for axis, part in enumerate(key.parts):
        sizes = np.moveaxis(counts, axis, 0).reshape(part.size, -1).sum(axis=1)
        starts = _starts(part, sizes, _RANGES if len(key.parts) == 2 else _RANGES // 2)
        counts = np.add.reduceat(counts, starts, axis=axis)
        ranges = zip(starts, [*starts[1:], part.size], strict=True)
        names.append(
            [
                part.label(start, end - 1) if isinstance(part, Bins) else part.label(start)
                for start, end in ranges
            ]
        )
    lines = list(product(*names[:-1]))
    counts = counts.reshape(len(lines), len(names[-1]), -1)
    sizes = counts.sum(axis=2)
    down, across = _fullest(sizes.sum(axis=1), _MOST_DOWN), _fullest(sizes.sum(axis=0), _MOST_ACROSS)
    favoured = _most_varied_class(table.counts) if positive is None else positive
    shown = np.ix_(down, across)
    shares = counts[shown][:, :, favoured] / np.where(sizes[shown] >= FEWEST_ROWS, sizes[shown], np.nan)
    return Crosstab(
        key.title,
        " and ".join(part.title for part in key.parts[:-1]),
        key.parts[-1].title,
        [" & ".join(lines[at]) for at in down.tolist()],
        [names[-1][at] for at in across.tolist()],
        favoured,
        shares,
        float(counts[:, :, favoured].sum() / sizes.sum()),
        float(1 - sizes[shown].sum() / sizes.sum()),
    )


def _starts(part: Levels | Bins, sizes: Floats, ranges: int) -> list[int]:
    """The first slot of each line. Bins are pooled, so that cells hold enough rows to say something."""
    if isinstance(part, Levels):
        return list(range(part.size))
    used = np.flatnonzero(sizes[1:]) + 1
    return [BLANK, 1, *(used[equal_cuts(sizes[used], ranges)] + 1).tolist()]


def _fullest(sizes: Floats, most: int) -> Ints:
    return largest(sizes, min(most, int(np.count_nonzero(sizes))))


def _most_varied_class(counts: Floats) -> int:
    """The class whose share differs most between the slots."""
    sizes = counts.sum(axis=1, keepdims=True)
    expected = sizes * counts.sum(axis=0) / sizes.sum()
    return int(((counts - expected) ** 2 / sizes.clip(1e-300)).sum(axis=0).argmax())
