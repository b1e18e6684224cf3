"""A source whose rows are dealt into parts, and the view of some parts that a model is trained on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import TypeVar

import numpy as np
import polars as pl

from tallybayes.analysis.predictions.batches import taking
from tallybayes.analysis.validation.splits import UNUSED, Scheme, Splitter
from tallybayes.core.batch import Batch, Ints, UnusableCells, add_unusable, stack
from tallybayes.core.plan import Plan
from tallybayes.sources import Progress, Rows
from tallybayes.sources.spool import Spool

T = TypeVar("T")

MOST_HELD_CELLS = 5_000_000
# Two thirds of so many rows teach as much as nine tenths, and each fold costs a whole training.
MANY_ROWS, _FOLDS_OF_MANY = 1_000_000, 3


class FoldAssignment:
    """The source is read once, since a query may give its rows in another order each time.

    A table that fits is held, and a larger one is kept on disk.
    """

    def __init__(self, rows: Rows, plan: Plan, scheme: Scheme, progress: Progress | None = None) -> None:
        batches = iter([rows.sample()]) if rows.whole else rows.map(lambda batch: batch, progress=progress)
        first = _first(batches)
        self.held = rows.whole or sum(map(_cells, first)) <= MOST_HELD_CELLS
        self.sample = _whole(first) if self.held else rows.sample()
        self._spool: Spool[Batch] | None = None if self.held else Spool()
        height = 0
        for batch in chain((first.popleft() for _ in range(len(first))), batches):
            if self._spool:
                self._spool.add(batch)
            height += batch.size
        is_usual = scheme.folds is None and scheme.share is None
        self.scheme = replace(scheme, folds=_FOLDS_OF_MANY) if is_usual and height >= MANY_ROWS else scheme
        self._splitter = Splitter(self.scheme, plan, self.sample, self.held)
        self.size, self.has_copies = self._splitter.size, self._splitter.has_copies
        self.sample_parts = self._splitter(self.sample)

    def map(self, fn: Callable[[Batch, Ints], T], progress: Progress | None = None) -> Iterator[T]:
        """`fn` of each batch and its rows' parts, in row order."""
        if self._spool is None:
            return iter([fn(self.sample, self.sample_parts)])
        return self._spool.map(lambda batch: fn(batch, self._splitter(batch)), progress)


@dataclass(frozen=True)
class Fold:
    """The rows that may be learned from before the part `tested` is predicted."""

    assignment: FoldAssignment
    tested: int
    looks_back: bool

    def trains_on(self, parts: Ints) -> Ints:
        """The indices of those of `parts` that are learned from."""
        return np.flatnonzero(
            (parts != UNUSED) & (parts < self.tested if self.looks_back else parts != self.tested)
        )

    def sample(self) -> Batch:
        return self._sample

    @cached_property
    def _sample(self) -> Batch:
        return self.assignment.sample.take(self.trains_on(self.assignment.sample_parts))

    def reduce(
        self, fn: Callable[[Batch], T], combine: Callable[[Iterable[T]], T], progress: Progress | None = None
    ) -> T:
        def step(batch: Batch, parts: Ints) -> T:
            with taking(batch, self.trains_on(parts)) as rows:
                return fn(rows)

        return combine([fn(self._sample)] if self.assignment.held else self.assignment.map(step, progress))


def _first(batches: Iterator[Batch]) -> deque[Batch]:
    """All of them, or one more than can be held."""
    first, cells = deque[Batch](), 0.0
    while cells <= MOST_HELD_CELLS and (batch := next(batches, None)):
        first.append(batch)
        cells += _cells(batch)
    return first


def _cells(batch: Batch) -> float:
    texts = sum(one.estimated_size() for one in batch.cells.values() if isinstance(one, pl.Series))
    return batch.size * len(batch.cells) + texts / 8


def _whole(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    unusable = reduce(add_unusable, (batch.unusable for batch in batches), dict[str, UnusableCells]())
    return replace(stack(batches), unusable=unusable)
