"""Weka's ARFF: dense and sparse rows, quotes, comments, dates and row weights."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl

from tallybayes.core.batch import Ints
from tallybayes.core.errors import TallybayesError, counted
from tallybayes.sources import limits
from tallybayes.sources.names import distinct_names
from tallybayes.sources.options import ReadOptions
from tallybayes.sources.source import Piece, Request, Sample, Source, check_width, sample_of
from tallybayes.sources.text.arff_header import ESCAPES, QUOTED, Attribute, read_header
from tallybayes.sources.text.blocks import MISLEADING_STARTS
from tallybayes.sources.text.file import Block, TextFile, bytes_to_sample
from tallybayes.sources.text.syntax import Syntax

_CSV = Syntax(",")
_NOT_CSV = (b'"', b"\\", b"%", b"{")
_WEIGHT = r",\s*\{\s*([-+\d.eE]+)\s*\}\s*$"
_BEFORE_COMMENT = rf"""^((?:{QUOTED}|[^%'"])*)%.*"""
# Each value with the comma after it, so that an empty one is still found.
_VALUE = rf"(?:\s*\d+\s)?\s*(?:{QUOTED})\s*,|[^,]*,"


def is_arff(file: TextFile) -> bool:
    declares = re.match(rb"(?i)(?:\s*+%[^\n]*+)*+\s*@(?:relation|attribute)\s", file.opening)
    return bool(declares) or (file.suffix == ".arff" and bool(file.opening.strip()))


class ArffSource(Source):
    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        super().__init__(file.name, options, file.paths)
        self._file = file
        self._attributes, self._start = read_header(file)
        check_width(self.name, len(self._attributes))
        self._names, notes = distinct_names([attribute.name for attribute in self._attributes])
        self.note(*notes)
        self.declared = {name: one.type for name, one in zip(self._names, self._attributes, strict=True)}
        self.columns = tuple(self._names)
        self._head = next(file.blocks(self._start, file.end, 1 << 17), Block(b"", 0, 0)).text
        if self._has_weights():
            # It goes first, since the last column is the default target.
            self.weight_column = distinct_names([*self._names, "weight"])[0][-1]
            self.columns = (self.weight_column, *self._names)

    @property
    def description(self) -> str:
        return "ARFF"

    def draw(self, size: int) -> Sample:
        total = bytes_to_sample(self._head, size)
        if self._file.end - self._start <= 2 * total:
            return sample_of(self._joined([piece.load() for piece in self.pieces(Request())]), size)
        windows = list(self._file.windows(self._start, self._file.end, total))
        try:
            return Sample(self._load(Block(b"".join(block.text for block in windows), 0, 0)), False)
        except TallybayesError:
            # One by one, the windows know the number of the faulty line.
            return Sample(self._joined(list(map(self._load, windows))), False)

    def pieces(self, request: Request) -> Iterator[Piece]:
        # Sparse rows are short, so a block is sized by the cells that it will give.
        size = min(limits.BLOCK_BYTES, bytes_to_sample(self._head, limits.batch_rows(2 * len(self.columns))))
        if self._start >= self._file.end:
            yield Piece(partial(self._load, Block(b"", 0, 0)), 1)
        for block in self._file.blocks(self._start, self._file.end, size):
            yield Piece(partial(self._load, block), block.end / self._file.end)

    def _has_weights(self) -> bool:
        weight = re.compile(rb"(?m)^[^%\n].*,\s*\{\s*[-+\d.eE]+\s*\}\s*(?:%.*)?$")
        blocks = self._file.blocks(self._start, self._file.end, 1 << 20)
        marked = (block.text for block in blocks if b"{" in block.text and re.search(rb",\s*\{", block.text))
        return any(map(weight.search, marked))

    def _joined(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(frames, how="vertical_relaxed", rechunk=True)

    def _load(self, block: Block) -> pl.DataFrame:
        if not self.weight_column and (cells := self._read_plain(block.text)) is not None:
            return cells
        lines = pl.Series(block.text.decode().split("\n"))
        if b"%" in block.text:
            lines = lines.str.replace(_BEFORE_COMMENT, "${1}")
        lines = lines.str.strip_chars()
        numbers = (lines != "").arg_true()
        lines = lines.gather(numbers)
        columns = []
        if self.weight_column:
            weights = lines.str.extract(_WEIGHT).cast(pl.Float64, strict=False).fill_null(1)
            columns.append(weights.alias(self.weight_column))
            lines = lines.str.replace(_WEIGHT, "")
        try:
            return pl.DataFrame(columns + self._columns(lines))
        except _RowFault as fault:
            raise TallybayesError(f"{self._file.where(block.start, numbers[fault.row])}: {fault}") from None

    def _read_plain(self, text: bytes) -> pl.DataFrame | None:
        """Most large files have rows that are plain CSV, which Polars reads far faster."""
        if not text or any(mark in text for mark in _NOT_CSV) or (b"'" in text and b"'?'" in text):
            return None
        text = text.replace(b"'", b'"')
        if text.startswith(MISLEADING_STARTS) or not _CSV.is_regular(text):
            return None
        schema = {name: pl.Float64 if kind == "number" else pl.String for name, kind in self.declared.items()}
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(text, has_header=False, schema=schema, null_values="?")
            commas = _CSV.count_separators(text)
            if cells.width > 1 and commas == cells.height * (cells.width - 1):
                return pl.DataFrame(list(map(_typed, map(_without_padding, cells), self._attributes)))
        return None

    def _columns(self, lines: pl.Series) -> list[pl.Series]:
        values, places = _values(lines, len(self._attributes))
        defaults = pl.Series([attribute.omitted for attribute in self._attributes], dtype=pl.String)
        values = pl.concat([defaults, values], rechunk=True)
        return [
            _typed(values.gather(rows).alias(name), attribute)
            for name, attribute, rows in zip(self._names, self._attributes, places, strict=True)
        ]


class _RowFault(Exception):
    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def _values(lines: pl.Series, width: int) -> tuple[pl.Series, Ints]:
    """All the values in the lines, and for each column and row its place among the defaults, then these."""
    sparse = lines.str.starts_with("{") & lines.str.ends_with("}")
    lines = lines.str.strip_chars("{}").zip_with(sparse, lines)
    lists = (lines + ",").str.extract_all(_VALUE)
    counts, is_sparse = lists.list.len().to_numpy().astype(np.int64), sparse.to_numpy()
    for row in np.flatnonzero(~is_sparse & (counts != width))[:1].tolist():
        found, declared = counted(counts[row], "value"), counted(width, "attribute")
        raise _RowFault(row, f"the row has {found}, but the header has {declared}. Mend the row.")
    values = lists.explode().drop_nulls().str.strip_suffix(",").str.strip_chars()
    rows = np.repeat(np.arange(len(lines)), counts)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    given = np.ones(len(rows), bool)
    if is_sparse.any():
        in_sparse = is_sparse[rows]
        given = ~in_sparse | (values != "").to_numpy()
        indexes = values.str.extract(r"^(\d{1,9})\s").cast(pl.Int64).fill_null(width).to_numpy()
        columns = np.where(in_sparse, indexes, columns)
        values = values.str.replace(r"^\d+\s+", "").zip_with(pl.Series(in_sparse), values)
    for row in rows[given & (columns >= width)][:1].tolist():
        raise _RowFault(
            row, f"each sparse value needs an index from 0 to {width - 1} before it. Mend the row."
        )
    places = np.repeat(np.arange(width, dtype=np.uint32)[:, None], len(lines), axis=1)
    places[columns[given], rows[given]] = width + np.flatnonzero(given)
    return _unquoted(values), places


def _unquoted(values: pl.Series) -> pl.Series:
    """Only a bare ? is missing. In quotes it is a value."""
    quoted = values.str.contains(f"^(?:{QUOTED})$")
    inner = values.str.slice(1).str.head(-1).str.replace_many(ESCAPES)
    return inner.zip_with(quoted, values.set(values == "?", None))


def _without_padding(cells: pl.Series) -> pl.Series:
    """Spaces after commas are no part of a value, and would hide a ? from Polars."""
    if cells.dtype != pl.String or not cells.str.starts_with(" ").any():
        return cells
    cells = cells.str.strip_chars()
    return cells.set(cells == "?", None)


def _typed(cells: pl.Series, attribute: Attribute) -> pl.Series:
    """Cells that do not fit their declaration stay strings, and are then counted as strays."""
    if cells.dtype != pl.String:
        return cells
    with suppress(pl.exceptions.PolarsError):
        if attribute.type == "number":
            return cells.cast(pl.Float64)
        if attribute.date_format:
            moments = cells.str.strip_chars().str.to_datetime(
                attribute.date_format, time_unit="us", strict=False
            )
            if moments.null_count() == cells.null_count():
                return (
                    moments
                    if "%H" in attribute.date_format or "%I" in attribute.date_format
                    else moments.dt.date()
                )
            return moments.cast(pl.String).fill_null(cells)
    return cells
