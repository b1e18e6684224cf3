"""Every tested row's probabilities, kept on disk, so that a test is decided again without being run."""

from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tallybayes.analysis.performance.outcomes import Outcomes, TestedRows
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Floats, Ints


@dataclass(frozen=True)
class Entries:
    positions: Ints  # In the source, from 0.
    actual: Ints  # An index into the store's `names`.
    weights: Floats
    probabilities: Floats  # [class, row]


@dataclass(frozen=True)
class Listing:
    """The first of the rows in one cell of the confusion matrix."""

    rows: int
    positions: list[int]
    probabilities: list[float]  # Of the class that was predicted.


class PredictionStore:
    def __init__(self, path: Path) -> None:
        self._path, self._parts = path, 0
        self._index_of: dict[str, int] = {}

    @property
    def names(self) -> tuple[str, ...]:
        """The actual classes as they were spelled, which the model may never have seen."""
        return tuple(self._index_of)

    def add(self, rows: TestedRows) -> None:
        if not len(rows.actual):
            return
        indexes = np.array(
            [self._index_of.setdefault(name, len(self._index_of)) for name in rows.actual_names]
        )
        with self._path.open("ab") as file:
            for array in (rows.positions, indexes[rows.actual], rows.weights, rows.probabilities):
                np.save(file, array)
        self._parts += 1

    def __iter__(self) -> Iterator[Entries]:
        with self._path.open("rb") as file:
            for _ in range(self._parts):
                yield Entries(np.load(file), np.load(file), np.load(file), np.load(file))

    def decided(self, outcomes: Outcomes, decision: Decision) -> Outcomes:
        """These rows' outcomes under another decision, which changes only the confusion matrix."""
        decided = copy(outcomes)
        decided.decision, decided.confusion = decision, Counter()
        for part in self:
            decided.add_answers(decision.choose(part.probabilities), self.names, part.actual, part.weights)
        return decided

    def listing(self, decision: Decision, actual: Ints, predicted: Ints, most: int | None) -> Listing:
        """`actual` holds indexes into `names`, and `predicted` into the model's classes."""
        rows, positions, probabilities = 0, np.empty(0, np.intp), np.empty(0)
        for part in self:
            chosen = decision.choose(part.probabilities)
            inside = np.flatnonzero(np.isin(part.actual, actual) & np.isin(chosen, predicted))
            rows += len(inside)
            positions = np.concatenate([positions, part.positions[inside]])
            probabilities = np.concatenate([probabilities, part.probabilities[chosen[inside], inside]])
            first = np.argsort(positions)[:most]
            positions, probabilities = positions[first], probabilities[first]
        return Listing(rows, positions.tolist(), probabilities.tolist())
