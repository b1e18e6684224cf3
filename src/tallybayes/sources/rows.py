"""The one door from a source's own cells to typed batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import polars as pl

from tallybayes.core.batch import Batch, Cells, Reading, Strays
from tallybayes.core.errors import CellError, TallybayesError
from tallybayes.sources.cells.convert import convert
from tallybayes.sources.guess import own_reading
from tallybayes.sources.names import match_columns
from tallybayes.sources.pool import in_order
from tallybayes.sources.source import Piece, Request, Source

T = TypeVar("T")
Progress = Callable[[float], None]


class Rows:
    """A source read as a model needs it. The keys of `readings` are the model's names for the columns."""

    def __init__(self, source: Source, readings: Mapping[str, Reading]) -> None:
        self.source = source
        self.column_of = match_columns(readings, source.columns, source.name)
        self._readings = {
            name: own_reading(source, self.column_of[name], reading) for name, reading in readings.items()
        }

    @property
    def whole(self) -> bool:
        """Whether the sample is the whole table."""
        return self.source.sample.whole

    def sample(self) -> Batch:
        """Rows from all over the source, the same each time."""
        return self._sample

    def map(
        self, fn: Callable[[Batch], T], raw: bool = False, progress: Progress | None = None
    ) -> Iterator[T]:
        """`fn` of each batch, in row order. It runs in several threads at once."""

        def work(job: tuple[int, Piece]) -> tuple[T | CellError, int, float]:
            position, piece = job
            cells = piece.load()
            batch = self._sample if self.whole else self._batch(cells, position)
            try:
                return fn(replace(batch, raw=cells) if raw else batch), batch.size, piece.done
            except CellError as error:
                return error, batch.size, piece.done

        rows_before = 0
        with closing(in_order(work, enumerate(self._pieces(raw)))) as results:
            for result, size, done in results:
                if isinstance(result, CellError):
                    raise self._located(result, rows_before) from result
                rows_before += size
                if progress:
                    progress(done)
                yield result

    def reduce(
        self, fn: Callable[[Batch], T], combine: Callable[[Iterable[T]], T], progress: Progress | None = None
    ) -> T:
        return combine(self.map(fn, progress=progress))

    @cached_property
    def _sample(self) -> Batch:
        return self._batch(self.source.sample.cells, 0)

    def _pieces(self, raw: bool) -> Iterable[Piece]:
        if self.whole:
            return [Piece(lambda: self.source.sample.cells, 1.0)]
        if raw:
            return self.source.pieces(Request())
        decimals = {
            self.column_of[name]: reading.decimal
            for name, reading in self._readings.items()
            if reading.type == "number"
        }
        # With no column at all, a frame could not tell its height.
        return self.source.pieces(Request(list(self.column_of.values()) or None, decimals))

    def _batch(self, frame: pl.DataFrame, position: int) -> Batch:
        cells: dict[str, Cells] = {}
        strays: dict[str, Strays] = {}
        for name, reading in self._readings.items():
            cells[name], found = convert(frame.get_column(self.column_of[name]), reading)
            if found:
                strays[name] = found
        return Batch(frame.height, cells, strays, position)

    def _located(self, error: CellError, rows_before: int) -> TallybayesError:
        column = self.column_of.get(error.column, error.column)
        row = rows_before + error.index + 1
        return TallybayesError(f"{self.source.name}, column {column!r}, row {row:,}: {error.fault}")
