"""How well probabilities put a class's rows before the others: all that the curves and their areas need."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes.core.batch import Floats, Ints

_EXACT_ROWS = 1_000_000
_EXACT_CELLS = 10_000_000
_REACH = np.arcsinh(750.0)  # Of log odds, past which a probability is 0 or 1.


@dataclass(frozen=True)
class Ranking:
    """For one class against the rest: the weight of hits and of others at each probability, highest first."""

    probabilities: Floats
    hits: Floats
    others: Floats

    @cached_property
    def caught(self) -> Floats:
        """The hits at or above each probability."""
        return np.cumsum(self.hits)

    @cached_property
    def false_alarms(self) -> Floats:
        return np.cumsum(self.others)

    @property
    def auc(self) -> float | None:
        pairs = self.hits.sum() * self.others.sum()
        return float(self.others @ (self.caught - self.hits / 2) / pairs) if pairs else None

    @property
    def average_precision(self) -> float | None:
        if not self.hits.any():
            return None
        return float(self.hits @ (self.caught / (self.caught + self.false_alarms)) / self.hits.sum())


class Rankings:
    """Gathers predictions. It keeps each one up to a million rows, and then only a fine histogram."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._bins = min(2**18, 2**22 // classes)
        self._parts: list[tuple[Floats, Ints, Floats]] = []
        self._histogram: Floats | None = None  # [class, bin, is a hit]

    def add(self, probabilities: Floats, y: Ints, weights: Floats) -> None:
        self._parts.append((probabilities, y, weights))
        rows = sum(len(y) for _, y, _ in self._parts)
        if self._histogram is not None or rows > min(_EXACT_ROWS, _EXACT_CELLS // self._classes):
            self._condense()

    def absorb(self, other: "Rankings") -> None:
        if other._histogram is not None:
            self._condense()[:] += other._histogram
        for part in other._parts:
            self.add(*part)

    def _condense(self) -> Floats:
        if self._histogram is None:
            self._histogram = np.zeros((self._classes, self._bins, 2))
        for probabilities, y, weights in self._parts:
            for index, chances in enumerate(probabilities):
                with np.errstate(divide="ignore", over="ignore"):
                    log_odds = np.log(chances / (1 - chances)).clip(-749, 749).astype(np.float32)
                bins = ((np.arcsinh(log_odds) / np.float32(2 * _REACH) + 0.5) * self._bins).astype(np.intp)
                np.add.at(self._histogram[index].ravel(), bins * 2 + (y == index), weights)
        self._parts = []
        return self._histogram

    def by_class(self) -> list[Ranking]:
        if self._histogram is not None:
            log_odds = np.sinh(((np.arange(self._bins) + 0.5) / self._bins - 0.5) * 2 * _REACH)
            chances = np.exp(-np.logaddexp(0, -log_odds))
            return [_ranking(chances, counts[:, 1], counts[:, 0]) for counts in self._condense()]
        probabilities, y, weights = (
            np.concatenate(parts, axis=-1) for parts in zip(*self._parts, strict=True)
        )
        rankings = []
        for index, chances in enumerate(probabilities):
            distinct, place = np.unique(chances, return_inverse=True)
            hits = np.where(y == index, weights, 0)
            rankings.append(_ranking(distinct, np.bincount(place, hits), np.bincount(place, weights - hits)))
        return rankings


def _ranking(rising: Floats, hits: Floats, others: Floats) -> Ranking:
    used = np.flatnonzero(hits + others)[::-1]
    return Ranking(rising[used], hits[used], others[used])
