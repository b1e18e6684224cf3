"""A source whose rows are dealt into parts, and the view of some parts that a model is trained on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np
import polars as pl

from tallybayes.analysis.predictions.batches import taking
from tallybayes.analysis.validation.splits import UNUSED, Scheme, Splitter
from tallybayes.core.batch import Batch, Ints, UnusableCells, add_unusable, stack
from tallybayes.core.plan import Plan
from tallybayes.sources import Progress, Rows

T = TypeVar("T")

MOST_HELD_CELLS = 5_000_000


class FoldAssignment:
    """A table that fits is parsed once and held. A larger one is read again for each pass."""

    def __init__(self, rows: Rows, plan: Plan, scheme: Scheme) -> None:
        whole = _whole(rows)
        self.held = whole is not None
        self.sample = whole or rows.sample()
        self._rows, self._splitter = rows, Splitter(scheme, plan, self.sample, self.held)
        self.size, self.has_copies = self._splitter.size, self._splitter.has_copies
        self.sample_parts = self._splitter(self.sample)

    def map(self, fn: Callable[[Batch, Ints], T], progress: Progress | None = None) -> Iterator[T]:
        """`fn` of each batch and its rows' parts, in row order."""
        if self.held:
            return iter([fn(self.sample, self.sample_parts)])
        return self._rows.map(lambda batch: fn(batch, self._splitter(batch)), progress=progress)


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


def _whole(rows: Rows) -> Batch | None:
    if rows.whole:
        return rows.sample()
    batches, cells = [], 0.0
    for batch in rows.map(lambda batch: batch):
        batches.append(batch)
        texts = sum(one.estimated_size() for one in batch.cells.values() if isinstance(one, pl.Series))
        cells += batch.size * len(batch.cells) + texts / 8
        if cells > MOST_HELD_CELLS:
            return None
    unusable = reduce(add_unusable, (batch.unusable for batch in batches), dict[str, UnusableCells]())
    return replace(stack(batches), unusable=unusable)
