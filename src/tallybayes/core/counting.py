"""The one counting loop, which every source of rows feeds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.errors import CellError
from tallybayes.core.keys import Key, Numeric, Placed, Placer
from tallybayes.core.tally import Table, Tally, check_class_count

_FEW_CLASSES = 8  # Up to here, a matrix product sums by class faster than counting does.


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

    @property
    def each_weight(self) -> Floats:
        return np.ones(self.batch.size) if self.weights is None else self.weights

    @cached_property
    def are_counts(self) -> bool:
        """Whether the weights could be numbers of rows. Others only say how much each row matters."""
        return self.weights is None or not (self.weights % 1).any()

    def sums(self, values: Floats) -> Floats:
        """The weighted sum of the values in each class."""
        if len(self.classes) <= _FEW_CLASSES:
            sums: Floats = self._members.dot(values)
            return sums
        return np.bincount(
            self.y, values if self.weights is None else values * self.weights, len(self.classes)
        )

    @cached_property
    def _members(self) -> Floats:
        members: Floats = (np.arange(len(self.classes))[:, None] == self.y).astype(float)
        return members if self.weights is None else members * self.weights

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
    classes = tuple(sorted(labels.totals(weights)))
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
    with rows.naming_rows():
        tables = tuple(_count_key(key, placer, rows) for key in keys)
    return Tally(rows.classes, rows.batch.size, rows.totals, tables)


def _count_key(key: Key, placer: Placer, rows: Labelled) -> Table:
    if isinstance(key, Numeric):
        return _count_numbers(key, placer(key), rows)
    key, placed, slots = key.grown(placer)
    sums = count_slots(
        placed, key.size if slots is None else len(slots), rows.y, len(rows.classes), rows.weights
    )
    if slots is None:
        return Table(key, sums)
    counts = np.zeros((key.size, len(rows.classes)))
    np.add.at(counts, slots, sums)
    return Table(key, counts)


def count_slots(placed: Placed, size: int, y: Ints, classes: int, weights: Floats | None) -> Floats:
    """The weight in each slot and class."""
    if placed.rows is not None:
        y, weights = y[placed.rows], None if weights is None else weights[placed.rows]
    if placed.amounts is not None:
        weights = placed.amounts if weights is None else weights * placed.amounts
    cells = np.multiply(placed.slots, classes, dtype=np.intp)
    cells += y
    return np.bincount(cells, weights, size * classes).reshape(size, classes).astype(float)


def _count_numbers(key: Numeric, placed: Placed, rows: Labelled) -> Table:
    assert placed.x is not None
    present = None if placed.slots.all() else placed.slots
    totals = rows.totals if present is None else rows.sums(present)
    # Raw sums of squares go negative on values near 1.7e9, so numbers are measured from one of their own.
    origin = placed.x[placed.slots.argmax()] if len(placed.x) else 0.0
    shifts, squares = _moments(placed.x - origin, present, rows, totals)
    if (squares < 1e-3 * totals * shifts**2).any():
        # Some class lies far from that one, for its spread. Each is then measured from one of its own.
        held = slice(None) if present is None else np.flatnonzero(present)
        origin = np.zeros(len(totals))
        origin[rows.y[held]] = placed.x[held]
        shifts, squares = _moments(placed.x - origin.take(rows.y), present, rows, totals)
    return Table(key, np.array([(rows.totals - totals).clip(0), totals]), origin + shifts, squares)


def _moments(offsets: Floats, present: Ints | None, rows: Labelled, totals: Floats) -> tuple[Floats, Floats]:
    """By class, the mean of the offsets and their squared deviations from it."""
    if present is not None:
        offsets *= present
    sums = rows.sums(offsets)
    means = sums / np.maximum(totals, 1e-300)
    return means, np.maximum(rows.sums(np.square(offsets, out=offsets)) - sums * means, 0)
