"""The one counting loop, which every source of rows feeds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.errors import CellError
from tallybayes.core.keys import Key, Levels, Placed, Placer, Presence, Words
from tallybayes.core.tally import Table, Tally, check_class_count


@dataclass(frozen=True)
class Labelled:
    """Rows that have a class and a weight above 0."""

    batch: Batch
    classes: tuple[str, ...]
    y: Ints
    weights: Floats | None = None
    origins: Ints | None = None  # Where some rows were left out: the index that each had before.

    @cached_property
    def totals(self) -> Floats:
        return np.bincount(self.y, self.weights, len(self.classes)).astype(float)

    def take(self, rows: Ints) -> "Labelled":
        weights = None if self.weights is None else self.weights[rows]
        origins = rows if self.origins is None else self.origins[rows]
        return Labelled(self.batch.take(rows), self.classes, self.y[rows], weights, origins)

    @contextmanager
    def naming_rows(self) -> Iterator[None]:
        """Makes an error about one of these rows point to that row of the batch that they came from."""
        try:
            yield
        except CellError as error:
            index = error.index if self.origins is None else int(self.origins[error.index])
            raise CellError(error.column, index, error.fault) from None


def labelled(batch: Batch, target: str, weight: str | None) -> Labelled:
    labels = batch.levels(target)
    weights = None if weight is None else _checked_weights(batch, weight)
    classes = tuple(labels.totals(weights))
    check_class_count(len(classes))
    index_of: dict[str | None, int] = {name: index for index, name in enumerate(classes)}
    y = np.array([index_of.get(label, -1) for label in labels.labels], np.intp).take(labels.codes)
    usable = y >= 0 if weights is None else (y >= 0) & (weights > 0)
    rows = Labelled(batch, classes, y, weights)
    return rows if usable.all() else rows.take(np.flatnonzero(usable))


def _checked_weights(batch: Batch, column: str) -> Floats:
    weights = batch.numbers(column)
    wrong = ~((weights >= 0) & (weights <= 1e15))
    if wrong.any():
        index = int(wrong.argmax())
        found = "is blank or not a number" if np.isnan(weights[index]) else f"is {weights[index]:g}"
        raise CellError(column, index, f"the weight {found}. A weight is a number from 0 to 1e15")
    return weights


def count(rows: Labelled, keys: Sequence[Key]) -> Tally:
    """The tally of one batch."""
    placer = Placer(rows.batch)
    tables = []
    with rows.naming_rows():
        for key in keys:
            key, placed = key.grow(rows.batch) if isinstance(key, Levels | Words) else (key, placer(key))
            counts = count_slots(placed, key.size, rows.y, len(rows.classes), rows.weights)
            moments = _moments(placed, rows, counts[key.PRESENT]) if isinstance(key, Presence) else ()
            tables.append(Table(key, counts, *moments))
    return Tally(rows.classes, rows.batch.size, rows.totals, tuple(tables))


def count_slots(placed: Placed, size: int, y: Ints, classes: int, weights: Floats | None) -> Floats:
    """The weight in each slot and class."""
    if placed.rows is not None:
        y, weights = y[placed.rows], None if weights is None else weights[placed.rows]
    if placed.amounts is not None:
        weights = placed.amounts if weights is None else weights * placed.amounts
    cells = np.multiply(placed.slots, classes, dtype=np.intp)
    cells += y
    return np.bincount(cells, weights, size * classes).reshape(size, classes).astype(float)


def _moments(placed: Placed, rows: Labelled, totals: Floats) -> tuple[Floats, Floats]:
    assert placed.x is not None
    x, y, weights = placed.x, rows.y, rows.weights
    if not placed.slots.all():
        present = np.flatnonzero(placed.slots)
        x, y, weights = x[present], y[present], None if weights is None else weights[present]
    # Raw sums of squares go negative on values near 1.7e9, so each class is measured from one of its own.
    origin = np.zeros(len(totals))
    origin[y] = x
    offsets = x - origin.take(y)
    weighted = offsets if weights is None else offsets * weights
    sums = np.bincount(y, weighted, len(totals))
    shift = sums / np.where(totals > 0, totals, 1)
    return origin + shift, (np.bincount(y, weighted * offsets, len(totals)) - sums * shift).clip(0)
