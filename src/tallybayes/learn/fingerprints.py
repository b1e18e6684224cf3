"""A table's fingerprint and the ranges of its numbers, gathered on the side while its rows are counted."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from tallybayes.core.batch import Batch, Floats
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Key, Levels, Words
from tallybayes.core.progress import Progress
from tallybayes.core.tally import Tally
from tallybayes.learn.passes import Batches, count_all

T = TypeVar("T")


@dataclass
class NumberSummary:
    """By column: the least and greatest number, and a checksum that ignores the order of the rows."""

    columns: dict[str, tuple[float, float, int]] = field(default_factory=dict)

    @staticmethod
    def of(batch: Batch) -> "NumberSummary":
        return NumberSummary(
            {
                # Doubling drops the sign bits, in which two blanks or two zeros may differ.
                name: (np.fmin.reduce(cells), np.fmax.reduce(cells), 2 * int(cells.view(np.uint64).sum()))
                for name, cells in batch.cells.items()
                if isinstance(cells, np.ndarray) and batch.size
            }
        )

    def add(self, other: "NumberSummary") -> None:
        for name, (low, high, checksum) in other.columns.items():
            least, most, before = self.columns.get(name, (low, high, 0))
            self.columns[name] = np.fmin(low, least), np.fmax(high, most), (before + checksum) % 2**64


class Summarised:
    """The same rows. The first pass over them also fills `numbers`."""

    def __init__(self, batches: Batches) -> None:
        self._batches = batches
        self.numbers: NumberSummary | None = None

    def sample(self) -> Batch:
        return self._batches.sample()

    def reduce(
        self, fn: Callable[[Batch], T], combine: Callable[[Iterable[T]], T], progress: Progress | None = None
    ) -> T:
        if self.numbers is not None:
            return self._batches.reduce(fn, combine, progress)
        result: T
        result, self.numbers = self._batches.reduce(partial(_step, fn), partial(_combine, combine), progress)
        return result

    def fingerprint(self, tally: Tally) -> str:
        """A hash of sums over all the rows, so it holds none. Bins are left out, since updates move them."""
        assert self.numbers is not None
        checksums = sorted((name, checksum) for name, (_, _, checksum) in self.numbers.columns.items())
        digest = hashlib.sha256(ascii((tally.rows, tally.classes, checksums)).encode())
        # Single precision hides the order in which weights were added.
        digest.update(tally.totals.astype("<f4").tobytes())
        for key, counts in sorted(_vocabularies(tally), key=lambda pair: pair[0].subject):
            digest.update("\0".join(key.names).encode(errors="replace"))
            digest.update(counts.astype("<f4").tobytes())
        return digest.hexdigest()[:16]


def fingerprint_of(fitted: Fitted, batches: Batches) -> str:
    """The one that the model would record for these rows."""
    rows = Summarised(batches)
    keys: list[Key] = [key for key, _ in _vocabularies(fitted.tally)]
    return rows.fingerprint(count_all(rows, fitted.plan, keys).tally)


def _vocabularies(tally: Tally) -> list[tuple[Levels | Words, Floats]]:
    return [(one.key, one.counts) for one in tally.tables if isinstance(one.key, Levels | Words)]


def _step(fn: Callable[[Batch], T], batch: Batch) -> tuple[T, NumberSummary]:
    return fn(batch), NumberSummary.of(batch)


def _combine(
    combine: Callable[[Iterable[T]], T], parts: Iterable[tuple[T, NumberSummary]]
) -> tuple[T, NumberSummary]:
    total = NumberSummary()

    def results() -> Iterator[T]:
        for result, numbers in parts:
            total.add(numbers)
            yield result

    return combine(results()), total
