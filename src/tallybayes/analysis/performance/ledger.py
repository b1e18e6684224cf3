"""Every tested row's probabilities, kept on disk, so that a test is decided again without being run."""

from collections import Counter
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tallybayes.analysis.performance.outcomes import Outcomes
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.core.batch import Floats, Ints


@dataclass(frozen=True)
class Entries:
    positions: Ints  # In the source, from 0.
    actual: Ints  # An index into the ledger's `names`.
    weights: Floats
    probabilities: Floats  # [class, row]


@dataclass(frozen=True)
class Listing:
    """The first of the rows in one cell of the confusion matrix."""

    rows: int
    positions: list[int]
    probabilities: list[float]  # Of the class that was predicted.


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path, self._parts = path, 0
        self._index_of: dict[str, int] = {}

    @property
    def names(self) -> tuple[str, ...]:
        """The actual classes as they were spelled, which the model may never have seen."""
        return tuple(self._index_of)

    def add(
        self, positions: Ints, actual: Sequence[str], y: Ints, weights: Floats | None, probabilities: Floats
    ) -> None:
        """Row i is of the class spelled `actual[y[i]]`."""
        if not len(y):
            return
        indexes = np.array([self._index_of.setdefault(name, len(self._index_of)) for name in actual])
        with self._path.open("ab") as file:
            for array in (
                positions,
                indexes[y],
                np.ones(len(y)) if weights is None else weights,
                probabilities,
            ):
                np.save(file, array)
        self._parts += 1

    def __iter__(self) -> Iterator[Entries]:
        with self._path.open("rb") as file:
            for _ in range(self._parts):
                yield Entries(np.load(file), np.load(file), np.load(file), np.load(file))

    def decided(self, outcomes: Outcomes, decision: Decision) -> Outcomes:
        """These rows' outcomes under another decision, which changes only the confusion matrix."""
        classes, size = outcomes.classes, len(outcomes.classes.names)
        cells: Floats = np.zeros(len(self.names) * size)
        for part in self:
            cells += np.bincount(
                part.actual * size + decision.choose(part.probabilities), part.weights, len(cells)
            )
        known = classes.slots_of(self.names) - classes.FIRST
        names = [classes.names[at] if at >= 0 else name for at, name in zip(known, self.names, strict=True)]
        decided = copy(outcomes)
        decided.decision, decided.confusion = decision, Counter()
        for cell in np.flatnonzero(cells).tolist():
            decided.confusion[names[cell // size], cell % size] += cells[cell]
        return decided

    def listing(self, decision: Decision, actual: Ints, predicted: Ints, most: int) -> Listing:
        """`actual` holds indexes into `names`, and `predicted` into the model's classes."""
        rows, positions, chances = 0, np.empty(0, np.intp), np.empty(0)
        for part in self:
            chosen = decision.choose(part.probabilities)
            inside = np.flatnonzero(np.isin(part.actual, actual) & np.isin(chosen, predicted))
            rows += len(inside)
            positions = np.concatenate([positions, part.positions[inside]])
            chances = np.concatenate([chances, part.probabilities[chosen[inside], inside]])
            first = np.argsort(positions)[:most]
            positions, chances = positions[first], chances[first]
        return Listing(rows, positions.tolist(), chances.tolist())
