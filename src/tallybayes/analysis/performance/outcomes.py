"""Sums over predictions whose true classes are known. They add up, so a test streams as training does."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from tallybayes.analysis.performance.rankings import Rankings
from tallybayes.analysis.predictions.batches import Oddities, scored_parts
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.counting import labelled
from tallybayes.core.keys import Levels
from tallybayes.core.scoring import Scorer

SMALLEST_PROBABILITY = 1e-15
CALIBRATION_BINS = 10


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
        self.oddities = Oddities()

    def add(self, probabilities: Floats, actual: tuple[str, ...], y: Ints, weights: Floats | None) -> None:
        """Row i is of the class spelled `actual[y[i]]`, which the model may never have seen."""
        size, rows = probabilities.shape
        weights = np.ones(rows) if weights is None else weights
        known = (self.classes.slots_of(actual) - self.classes.FIRST).clip(-1)
        names = [
            self.classes.names[index] if index >= 0 else name
            for index, name in zip(known, actual, strict=True)
        ]
        cells = np.bincount(y * size + self.decision.choose(probabilities), weights)
        for cell in np.flatnonzero(cells).tolist():
            self.confusion[names[cell // size], cell % size] += cells[cell]
        self.squared_weights += float(weights @ weights)
        y = known.take(y)
        given = np.where(y >= 0, probabilities.take(y * rows + np.arange(rows)), 0)
        losses = -np.log(given.clip(SMALLEST_PROBABILITY))
        self.losses += weights @ losses, weights @ losses**2
        self.brier += weights @ (np.einsum("cr,cr->r", probabilities, probabilities) - 2 * given + 1)
        top = probabilities.max(axis=0)
        bins = (top * CALIBRATION_BINS).astype(np.intp).clip(max=CALIBRATION_BINS - 1)
        for sums, values in zip(self.calibration, (1, top, probabilities.argmax(axis=0) == y), strict=True):
            sums += np.bincount(bins, weights * values, CALIBRATION_BINS)
        self.rankings.add(probabilities, y, weights)

    def add_batch(self, scorer: Scorer, batch: Batch, target: str, weight: str | None) -> "Outcomes":
        rows = labelled(batch, target, weight)
        self.oddities += Oddities(strays=dict(batch.strays), skipped=batch.size - rows.batch.size)
        with rows.naming_rows():
            for part, scored in scored_parts(scorer, rows.batch):
                self.add(
                    scored.probabilities,
                    rows.classes,
                    rows.y[part],
                    None if rows.weights is None else rows.weights[part],
                )
                self.oddities += Oddities(unseen=Counter(scored.unseen), impossible=scored.impossible)
        return self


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
        total.oddities += part.oddities
    return total
