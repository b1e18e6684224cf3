"""A table's counts as evidence for each class, smoothed as far as leave-one-out likelihood advises.

The evidence of a slot for a class is log((S + m·p) / (N + m) / p). S is the slot's count for the class,
blurred over neighbouring bins; N is the sum of S over classes; p is the share that the class would have if
the slot said nothing new; and m is the strength of the pull toward p.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from tallybayes.core.batch import Floats, Ints
from tallybayes.core.keys import Bins, Join, Words
from tallybayes.core.tally import Table

_STRENGTHS = 4.0 ** np.arange(-1, 7)
_USUAL_STRENGTH = 3  # Its place in that list.
_RANK_BLURS = (0.0, 0.01, 0.02, 0.04, 0.08, 0.16)  # In shares of the rows.
_JOIN_STRENGTHS = 4.0 ** np.arange(0, 5)
_JOIN_BLURS = (0.0, 0.5, 1.0)  # In bins.
# For each class. Words are judged in sums, for which the best smoothing of one word alone is too heavy.
_WORD_STRENGTH = 0.125
_PARENT_STRENGTH = 2.0
# Related columns repeat part of each other's evidence, so a join expects less than its parents' product.
_PARENT_POWER = 0.7


@dataclass(frozen=True)
class Blurred:
    """Counts by slot and class, in which a row counts fully in its own slot and partly in those beside it."""

    counts: Floats
    totals: Floats  # By class, before blurring.
    parents: tuple["Blurred", "Blurred"] | None = None  # Of a join: all but its last part, and that part.

    @cached_property
    def sizes(self) -> Floats:
        sizes: Floats = self.counts.sum(axis=1)
        return sizes

    def expected(self, slots: Ints, classes: Ints, own: Floats | float) -> Floats:
        """p, with `own` of the weight of each slot and class forgotten."""
        total = self.totals.sum()
        shares: Floats = (np.maximum(self.totals[classes] - own, 0) + 1e-9 * total) / total
        if self.parents is None:
            return shares
        return shares * self._lift(slots, classes, own, shares) / self._lift_sums[slots]

    def _lift(self, slots: Ints, classes: Ints, own: Floats | float, shares: Floats) -> Floats:
        assert self.parents
        lift: Floats = np.ones(1)
        for parent, slot in zip(self.parents, np.divmod(slots, len(self.parents[1].counts)), strict=True):
            seen = np.maximum(parent.counts[slot, classes] - own, 0) / shares
            lift = lift * (seen + _PARENT_STRENGTH) / (parent.sizes[slot] + _PARENT_STRENGTH)
        return lift**_PARENT_POWER

    @cached_property
    def _lift_sums(self) -> Floats:
        assert self.parents
        shares = self.totals / self.totals.sum() + 1e-9
        first, last = (
            ((parent.counts / shares + _PARENT_STRENGTH) / (parent.sizes[:, None] + _PARENT_STRENGTH))
            ** _PARENT_POWER
            for parent in self.parents
        )
        return ((first * shares) @ last.T).ravel()

    def likelihoods(self, counts: Floats, strengths: Floats) -> Floats:
        """For each strength, the log likelihood of the rows in `counts`, each left out in its turn."""
        slots, classes = np.nonzero(counts)
        weights = counts[slots, classes]
        own = np.minimum(weights, 1)
        seen = np.maximum(self.counts[slots, classes] - own, 0)
        others = np.maximum(self.sizes[slots] - own, 0)
        expected = self.expected(slots, classes, own)
        lost = self.expected(slots, classes, 0) - expected
        pull = strengths[:, None]
        chances = (seen + pull * expected) / (others + pull * (1 - lost).clip(expected))
        likelihoods: Floats = np.log(chances) @ weights
        return likelihoods


@dataclass(frozen=True)
class Evidence:
    table: Table
    blurred: Blurred
    strength: float
    blur: float
    gain: float  # Leave-one-out log likelihood, over that of the class shares alone.

    @cached_property
    def scores(self) -> Floats:
        """[slot, class]. An empty slot says nothing, and nothing is said of a class with no rows here."""
        slots, classes = self.table.counts.shape
        scores = self.forgetting(np.arange(slots)[:, None], np.arange(classes), 0)
        scores[:, self.blurred.totals == 0] = 0
        return scores

    def forgetting(self, slots: Ints, classes: Ints, own: Floats | float) -> Floats:
        """The evidence of each slot for each class, had a row of weight `own` there not been counted."""
        seen = np.maximum(self.blurred.counts[slots, classes] - own, 0)
        expected = self.blurred.expected(slots, classes, own)
        scores: Floats = np.log(
            (seen / expected + self.strength) / (self.blurred.sizes[slots] + self.strength)
        )
        return scores


def weigh(table: Table, rivals: int = 1) -> Evidence:
    """The best smoothing of the table.

    Among many tables, some look good by luck, and so would their rows when left out. So a table keeps the
    usual, heavy smoothing unless another does better than the luckiest of its `rivals` would.
    """
    counts = table.counts
    if isinstance(table.key, Words):
        return smoothed(table, _WORD_STRENGTH * counts.shape[1], 0.0)
    blurs: tuple[float, ...]
    if isinstance(table.key, Join):
        ordered = any(_is_ordered(part) for part in table.key.parts)
        strengths, blurs = _JOIN_STRENGTHS, _JOIN_BLURS if ordered else (0.0,)
    else:
        strengths, blurs = _STRENGTHS, _RANK_BLURS if _is_ordered(table.key) else (0.0,)
    if not counts.any():
        return smoothed(table, strengths[0], 0.0)
    versions = [_blurred(table, blur) for blur in blurs]
    likelihoods = np.array([version.likelihoods(counts, strengths) for version in versions])
    merits = likelihoods.copy()
    merits[-1, _USUAL_STRENGTH] += max(np.log(rivals) - 3, 0)
    # Rounding settles ties the same way whatever the order of the sums.
    blur, strength = np.unravel_index(merits.round(6).argmax(), merits.shape)
    totals = counts.sum(axis=0, keepdims=True)
    gain = likelihoods[blur, strength] - Blurred(totals, totals[0]).likelihoods(totals, np.ones(1))[0]
    return Evidence(table, versions[blur], float(strengths[strength]), blurs[blur], float(gain))


def smoothed(table: Table, strength: float, blur: float) -> Evidence:
    """The table with a smoothing that was chosen before."""
    return Evidence(table, _blurred(table, blur), float(strength), blur, 0.0)


def _counted(table: Table) -> Floats:
    if not isinstance(table.key, Words):
        return table.counts
    counts = table.counts.copy()
    counts[: Words.FIRST] = 0
    return counts


def _is_ordered(key: object) -> bool:
    return isinstance(key, Bins) and len(key.edges) > 1


def _blurred(table: Table, blur: float) -> Blurred:
    key, counts = table.key, _counted(table)
    totals = counts.sum(axis=0) if counts.any() else np.ones(counts.shape[1])
    if isinstance(key, Join):
        grid = counts.reshape(*key.shape, -1)
        kernels = [
            _step_kernel(part.size, blur) if blur and _is_ordered(part) else None for part in key.parts
        ]
        first = Blurred(_blur_axes(grid.sum(axis=-2), kernels[:-1]), totals)
        last = Blurred(_blur_axes(grid.reshape(-1, *grid.shape[-2:]).sum(axis=0), kernels[-1:]), totals)
        return Blurred(_blur_axes(grid, kernels), totals, (first, last))
    if blur:
        sizes = counts[1:].sum(axis=1)
        counts = _kernel((np.cumsum(sizes) - sizes / 2) / max(sizes.sum(), 1e-300), blur) @ counts
    return Blurred(counts, totals)


def _blur_axes(grid: Floats, kernels: list[Floats | None]) -> Floats:
    """The grid blurred along each of its leading axes, as [slot, class]."""
    classes, before = grid.shape[-1], 1
    for size, kernel in zip(grid.shape[:-1], kernels, strict=True):
        if kernel is not None:
            grid = kernel @ grid.reshape(before, size, -1)
        before *= size
    return grid.reshape(-1, classes)


def _kernel(places: Floats, width: float) -> Floats:
    """A bell curve of height 1 over the bins. The blank slot, which comes first, stays to itself."""
    kernel = np.eye(len(places) + 1)
    kernel[1:, 1:] = np.exp(np.maximum(-0.5 * ((places[:, None] - places) / width) ** 2, -50))
    return kernel


@lru_cache(maxsize=256)
def _step_kernel(size: int, width: float) -> Floats:
    return _kernel(np.arange(size - 1.0), width)
