"""The one scorer: base scores plus what each term adds, turned into probabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from tallybayes.core.batch import Batch, Floats, Ints, UnusableCells
from tallybayes.core.keys import OTHER, ColumnKey, Levels, Placed, Placer, Row, Words
from tallybayes.core.terms import Term


@dataclass(frozen=True)
class Scored:
    probabilities: Floats  # [class, row]
    scores: Floats  # Their logs, but for a constant in each row.
    impossible: int = 0  # Rows that every class rules out. They get the base scores alone.
    unseen: dict[str, UnusableCells] = field(
        default_factory=dict
    )  # Cells with a level that training never saw.

    @property
    def log_probabilities(self) -> Floats:
        """Finite also where a probability is too small to be held."""
        logs: Floats = self.scores - self.scores.max(axis=0)
        logs -= np.logaddexp.reduce(logs, axis=0)
        return logs


def softmax(scores: Floats) -> Floats:
    """Probabilities from log scores whose first axis is the class."""
    shares: Floats = scores - scores.max(axis=0)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=0)
    return shares


class Scorer:
    def __init__(self, base: Floats, terms: Sequence[Term]) -> None:
        self.base = base
        self.terms = [term for term in terms if not term.is_silent]
        self.columns = tuple(dict.fromkeys(name for term in self.terms for name in term.key.columns))

    def contributions(self, batch: Batch, unseen: dict[str, UnusableCells] | None = None) -> Iterator[Floats]:
        """What each term adds, as [class, row]. Unseen levels are counted into `unseen`."""
        placer = Placer(batch)
        for term in self.terms:
            placed = placer(term.key)
            if unseen is not None and isinstance(term.key, Levels):
                unseen |= _unseen(term.key, batch, placed)
            yield term.scores(placed, batch.size)

    def score(self, batch: Batch) -> Scored:
        unseen: dict[str, UnusableCells] = {}
        scores = np.repeat(self.base[:, None], batch.size, axis=1)
        for added in self.contributions(batch, unseen):
            scores += added
        impossible = np.isneginf(scores.max(axis=0))
        scores[:, impossible] = self.base[:, None]
        return Scored(softmax(scores), scores, int(impossible.sum()), unseen)

    def row_contributions(self, row: Row) -> Floats:
        """What each term adds for one row, as [term, class]."""
        return self._lookup.contributions(row)

    def row_probabilities(self, contributions: Floats) -> Floats | None:
        """None for a row that every class rules out."""
        scores = self.base + contributions.sum(axis=0)
        return None if scores.max() == -np.inf else softmax(scores)

    @cached_property
    def _lookup(self) -> "_RowLookup":
        return _RowLookup(self.terms, len(self.base))


def _unseen(key: Levels, batch: Batch, placed: Placed) -> dict[str, UnusableCells]:
    others = placed.slots == OTHER
    if not others.any():
        return {}
    cells = batch.levels(key.column)
    examples = dict.fromkeys(str(cells.labels[code]) for code in cells.codes[others][:100])
    return {key.column: UnusableCells(int(others.sum()), tuple(examples)[:3])}


class _RowLookup:
    """All plain tables stacked, so that one row costs a few look-ups and builds no batch."""

    def __init__(self, terms: Sequence[Term], classes: int) -> None:
        self._others = [(index, term) for index, term in enumerate(terms) if not term.key.is_discrete]
        place_of: dict[ColumnKey, int] = {}
        uses, offsets, tables = [], [np.zeros(0, np.intp)], [np.zeros((0, classes))]
        self._divisors = np.ones(len(terms), np.intp)
        for index, term in enumerate(terms):
            tables.append(term.coefficients[0] if term.key.is_discrete else np.zeros((1, classes)))
            if term.key.is_discrete:
                by_part, self._divisors[index] = term.key.offsets()
                uses += [(place_of.setdefault(part, len(place_of)), index) for part in term.key.singles]
                offsets += by_part
        self._slots = [part.slot for part in place_of]
        self._parts, self._terms = np.array(uses, np.intp).reshape(-1, 2).T.copy()
        self._table, self._table_starts = _stacked(tables)
        self._offsets, self._offset_starts = _stacked(offsets)

    def contributions(self, row: Row) -> Floats:
        slots = np.array([slot(row) for slot in self._slots], np.intp)
        sums = np.zeros(len(self._divisors), np.intp)
        np.add.at(sums, self._terms, self._offsets[self._offset_starts + slots[self._parts]])
        added: Floats = self._table.take(self._table_starts + sums // self._divisors, axis=0)
        for index, term in self._others:
            added[index] = term.scores(Placer(row_batch(term, row))(term.key), 1)[:, 0]
        return added


def _stacked(arrays: Sequence[Floats]) -> tuple[Floats, Ints]:
    """The arrays end to end, and where each starts. The first is empty, and only gives the shape."""
    return np.concatenate(arrays), np.cumsum([len(array) for array in arrays])[:-1]


def row_batch(term: Term, row: Row) -> Batch:
    """The cell that a term of words or of a polynomial reads, as a batch."""
    (column,) = term.key.columns
    if isinstance(term.key, Words):
        return Batch(1, {column: pl.Series([row[column]], dtype=pl.String)})
    return Batch(1, {column: np.array([row[column]], float)})
