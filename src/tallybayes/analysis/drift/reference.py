"""Each column's training rows in a few lines, in which new rows are then counted too."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from tallybayes.core.baseline import Histogram
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK, OTHER, Bins, Groups, Key, Levels, Numeric
from tallybayes.core.reading import CLOCK
from tallybayes.core.tally import Table, pool_moments

_BINS = 10
_LEVELS = 50
_FEWEST_ROWS = 10  # For one of many levels to have a line of its own.


@dataclass(frozen=True)
class Reference:
    key: Bins | Groups | Numeric
    sizes: Floats  # Training's weight in each slot of the key.
    fine: tuple[Bins | Levels, Floats] | None = None  # The key and sizes that were pooled into those.
    moments: tuple[float, float] | None = None  # The mean and variance, of a number that has no bins.
    is_date: bool = False
    range: tuple[float, float] | None = None
    singletons: float = 0  # The weight of the rare levels that occurred only once.

    @cached_property
    def range_key(self) -> Bins | None:
        """Below training's range, within it and above it."""
        if not self.range:
            return None
        return Bins(self.column, (self.range[0], math.nextafter(self.range[1], math.inf)))

    @property
    def column(self) -> str:
        return self.key.column

    @property
    def keys(self) -> list[Key]:
        return [self.key, self.range_key] if self.range_key else [self.key]

    def label(self, slot: int) -> str:
        if isinstance(self.key, Groups) and (slot == OTHER or len(self.key.members(slot)) > 1):
            return "(unseen)" if slot == OTHER else "(rare levels)"
        return self.key.label(slot)


@lru_cache(maxsize=1)
def references_of(fitted: Fitted) -> list[Reference]:
    """One for each column. It comes from the first of its tables that has levels or bins."""
    tables: dict[str, Table] = {}
    for table in sorted(fitted.marginals, key=lambda table: not table.key.is_discrete):
        tables.setdefault(table.key.columns[0], table)
    histograms = {one.key.column: one for one in fitted.baseline.histograms}
    references = {}
    for name, reading in fitted.plan.inputs().items():
        key, sizes = tables[name].key, tables[name].counts @ fitted.class_weights
        if isinstance(key, Levels):
            references[name] = _of_levels(
                key, sizes, tables[name].sizes * fitted.tally.rows / fitted.totals.sum()
            )
        elif isinstance(key, Bins):
            references[name] = of_bins(
                Histogram(key, sizes), reading.type == "date" and reading.unit != CLOCK
            )
        elif name in histograms:
            references[name] = of_bins(histograms[name])
        elif isinstance(key, Numeric):
            references[name] = Reference(key, sizes, moments=moments_of(tables[name], fitted.class_weights))
        else:
            written = fitted.totals @ fitted.class_weights - sizes[BLANK]
            references[name] = Reference(Bins(name, (), "length"), np.array([sizes[BLANK], max(written, 0)]))
    return [replace(one, range=fitted.baseline.ranges.get(name)) for name, one in references.items()]


def of_bins(fine: Histogram, is_date: bool = False) -> Reference:
    key = fine.key.coarsened(fine.sizes, _BINS)
    if not key.edges:
        key = fine.key  # A column of one value must still show any other.
    sizes = np.bincount(key.slots_for(fine.key), fine.sizes, key.size)
    return Reference(key, sizes, (fine.key, fine.sizes), is_date=is_date)


def _of_levels(fine: Levels, sizes: Floats, rows: Floats) -> Reference:
    """`rows` is about how many rows the weight in each slot comes from."""
    ranks: Ints = np.argsort(np.argsort(-rows[fine.FIRST :], kind="stable"))
    rows, singletons = rows[fine.FIRST :], 0.0
    if len(ranks) > _LEVELS:
        # A level that is among the commonest by luck would seem to have become rarer.
        ranks = ranks.clip(0, min(int((rows >= _FEWEST_ROWS).sum()), _LEVELS))
        singletons = float(sizes[fine.FIRST :][(rows < 1.5) & (ranks == ranks.max())].sum())
    key = Groups(fine.column, fine.names, fine.aliases, tuple(ranks.tolist()))
    slots = np.concatenate([np.arange(fine.FIRST), ranks + fine.FIRST])
    return Reference(key, np.bincount(slots, sizes, key.size), (fine, sizes), singletons=singletons)


def moments_of(table: Table, class_weights: Floats) -> tuple[float, float]:
    """The mean and variance of all classes together."""
    weights, means, squares = table.moments()
    weights, squares = weights * class_weights, squares * class_weights
    (mean,), (total,) = pool_moments(weights, means, squares, groups=np.zeros(len(means), np.intp), size=1)
    return float(mean), float(total / (weights.sum() or 1))
