"""A joined table as a grid: for each combination of values, the share of its rows that are of one class."""

import math
from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.labels import part_labels, slot_label, title_of
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Join

FEWEST_ROWS = 5
_MOST_DOWN, _MOST_ACROSS = 18, 12


@dataclass(frozen=True)
class Crossing:
    title: str
    down: str
    across: str
    down_labels: list[str]
    across_labels: list[str]
    favoured: int
    shares: Floats  # [down, across], with NaN where there are too few rows to say.
    usual: float  # The class's share of all rows.
    hidden: float  # The share of the rows that are in lines left out.


def crossing_of(fitted: Fitted, index: int, positive: int | None) -> Crossing:
    """The last part runs across, and combinations of the others run down."""
    table = fitted.counts.tables[index]
    key = table.key
    assert isinstance(key, Join)
    counts = table.counts.reshape(math.prod(key.shape[:-1]), key.shape[-1], -1)
    sizes = counts.sum(axis=2)
    down, across = _fullest(sizes.sum(axis=1), _MOST_DOWN), _fullest(sizes.sum(axis=0), _MOST_ACROSS)
    favoured = _best_told(table.counts) if positive is None else positive
    shown = np.ix_(down, across)
    shares = counts[shown][:, :, favoured] / np.where(sizes[shown] >= FEWEST_ROWS, sizes[shown], np.nan)
    return Crossing(
        title_of(key),
        " × ".join(map(title_of, key.parts[:-1])),
        title_of(key.parts[-1]),
        [" × ".join(part_labels(key, line * key.shape[-1])[:-1]) for line in down.tolist()],
        [slot_label(key.parts[-1], slot) for slot in across.tolist()],
        favoured,
        shares,
        float(counts[:, :, favoured].sum() / sizes.sum()),
        float(1 - sizes[shown].sum() / sizes.sum()),
    )


def _fullest(sizes: Floats, most: int) -> Ints:
    return np.sort(np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))])


def _best_told(counts: Floats) -> int:
    """The class whose share differs most between the slots."""
    sizes = counts.sum(axis=1, keepdims=True)
    expected = sizes * counts.sum(axis=0) / sizes.sum()
    return int(((counts - expected) ** 2 / sizes.clip(1e-300)).sum(axis=0).argmax())
