"""Sums over predictions whose true classes are known. They add up, so a test streams as training does."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tallybayes.analysis.performance.rankings import Rankings
from tallybayes.analysis.predictions.batches import DataIssues
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.keys import Levels

SMALLEST_PROBABILITY = 1e-15
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class TestedRows:
    """Some rows of a test, with what the model said of them. Classes go by their sorted index."""

    __test__ = False  # For pytest, in users' test files that import this.

    positions: Ints  # In the source, from 0, counting rows that were skipped.
    actual: Ints
    predicted: Ints
    probabilities: Floats  # [class, row]
    weights: Floats
    actual_names: tuple[
        str, ...
    ]  # What `actual` indexes. In a test of other rows, they are as spelled there.


OnRows: TypeAlias = Callable[[TestedRows], None]


class Outcomes:
    def __init__(self, classes: Levels, decision: Decision) -> None:
        size = len(classes.names)
        self.classes, self.decision = classes, decision
        # By the actual class's name and the predicted one's index.
        self.confusion: Counter[tuple[str, int]] = Counter()
        self.squared_weights = 0.0
        self.losses = np.zeros(2)  # The sums of the log loss and of its square.
        self.brier = 0.0
        self.calibration = np.zeros((3, CALIBRATION_BINS))  # By the top probability: weight, its sum, hits.
        self.rankings = Rankings(size)
        self.issues = DataIssues()

    def add(self, probabilities: Floats, actual: tuple[str, ...], y: Ints, weights: Floats | None) -> None:
        """Row i is of the class spelled `actual[y[i]]`, which the model may never have seen."""
        rows = len(y)
        weights = np.ones(rows) if weights is None else weights
        self.add_answers(self.decision.choose(probabilities), actual, y, weights)
        self.squared_weights += float(weights @ weights)
        y = self._places(actual).take(y)
        given = np.where(y >= 0, probabilities.take(y * rows + np.arange(rows)), 0)
        losses = -np.log(given.clip(SMALLEST_PROBABILITY))
        self.losses += weights @ losses, weights @ losses**2
        self.brier += weights @ (np.einsum("cr,cr->r", probabilities, probabilities) - 2 * given + 1)
        top = probabilities.max(axis=0)
        bins = (top * CALIBRATION_BINS).astype(np.intp).clip(max=CALIBRATION_BINS - 1)
        for sums, values in zip(self.calibration, (1, top, probabilities.argmax(axis=0) == y), strict=True):
            sums += np.bincount(bins, weights * values, CALIBRATION_BINS)
        self.rankings.add(probabilities, y, weights)

    def add_answers(self, predicted: Ints, actual: tuple[str, ...], y: Ints, weights: Floats) -> None:
        """Adds to the confusion matrix alone, which is all that a decision changes."""
        size, pairs = len(self.classes.names), zip(self._places(actual), actual, strict=True)
        names = [self.classes.names[place] if place >= 0 else name for place, name in pairs]
        cells = np.bincount(y * size + predicted, weights)
        for cell in np.flatnonzero(cells).tolist():
            self.confusion[names[cell // size], cell % size] += cells[cell]

    def _places(self, spellings: tuple[str, ...]) -> Ints:
        """Each one's index among the model's classes, or -1."""
        return self.classes.indexes_of(spellings).clip(-1)


def combined(parts: Iterable[Outcomes]) -> Outcomes:
    """The first part, with the others added into it."""
    parts = iter(parts)
    total = next(parts)
    for part in parts:
        total.confusion.update(part.confusion)
        total.squared_weights += part.squared_weights
        total.losses += part.losses
        total.brier += part.brier
        total.calibration += part.calibration
        total.rankings.absorb(part.rankings)
        total.issues += part.issues
    return total
