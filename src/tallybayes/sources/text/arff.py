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
from tallybayes.sources.sampling import Sample, sample_of
from tallybayes.sources.source import Piece, Request, Source
from tallybayes.sources.text.arff_header import ESCAPES, QUOTED, Attribute, read_header
from tallybayes.sources.text.blocks import MISLEADING_STARTS
from tallybayes.sources.text.file import Block, TextFile, bytes_to_sample
from tallybayes.sources.text.syntax import Syntax

_CSV = Syntax(",")
_NOT_CSV = (b'"', b"\\", b"%", b"{", b"\t")
_BRACED_NUMBER = r"\{\s*([-+\d.eE]+)\s*\}"
_WEIGHT = rf"[,\s]*{_BRACED_NUMBER}$"
_BEFORE_COMMENT = rf"""^((?:{QUOTED}|[^%'"])*)%.*"""
# As in Weka, any run of commas, tabs and spaces separates values.
_VALUE = rf"{QUOTED}|[^, \t]+"
_INDEXED_VALUE = rf"\d+[ \t]+(?:{_VALUE})|{_VALUE}"
# Each value with the comma after it, so that an empty one is still found.
_UP_TO_COMMA = rf"\s*(?:{QUOTED})\s*,|[^,]*,"


def is_arff(file: TextFile) -> bool:
    declares = re.match(rb"(?i)(?:\s*+%[^\n]*+)*+\s*@(?:relation|attribute)\s", file.opening)
    return bool(declares) or (file.suffix == ".arff" and bool(file.opening.strip()))


class ArffSource(Source):
    form = "ARFF"

    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        super().__init__(file.name, options, file.paths)
        self._file = file
        self._attributes, self._start = read_header(file)
        self.name_columns([attribute.name for attribute in self._attributes])
        self._names = self.columns
        self.declared = {name: one.type for name, one in zip(self._names, self._attributes, strict=True)}
        self._head = file.head(self._start).text
        if self._has_weights():
            # It goes first, since the last column is the default target.
            self.weight_column = distinct_names([*self._names, "weight"])[0][-1]
            self.columns = (self.weight_column, *self._names)

    def draw(self, size: int) -> Sample:
        drawn, whole = self._file.sample(self._start, self._file.end, bytes_to_sample(self._head, size))
        blocks = list(drawn)
        try:
            cells = self._load(Block(b"".join(block.text for block in blocks), 0, 0))
        except TallybayesError:
            cells = pl.concat(map(self._load, blocks))  # One by one, they know the number of the faulty line.
        return sample_of(cells, size) if whole else Sample(cells, False)

    def pieces(self, request: Request) -> Iterator[Piece]:
        # Sparse rows are short, so a block is sized by the cells that it will give.
        size = min(limits.BLOCK_BYTES, bytes_to_sample(self._head, limits.batch_rows(2 * len(self.columns))))
        if self._start >= self._file.end:
            yield Piece(partial(self._load, Block(b"", 0, 0)), 1)
        for block in self._file.blocks(self._start, self._file.end, size):
            yield Piece(partial(self._load, block), block.end / self._file.end)

    def _has_weights(self) -> bool:
        blocks = self._file.blocks(self._start, self._file.end, 1 << 20)
        braced = re.compile(_BRACED_NUMBER.encode())
        marked = (block for block in blocks if b"{" in block.text and braced.search(block.text))
        return any(_lines(block).str.contains(_WEIGHT).any() for block in marked)

    def _load(self, block: Block) -> pl.DataFrame:
        if not self.weight_column and (cells := self._read_plain(block.text)) is not None:
            return cells
        lines = _lines(block)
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


def _lines(block: Block) -> pl.Series:
    """Without comments and outer spaces."""
    lines = pl.Series(block.text.decode().split("\n"))
    if b"%" in block.text:
        lines = lines.str.replace(_BEFORE_COMMENT, "${1}")
    return lines.str.strip_chars()


def _dense(lines: pl.Series, width: int) -> pl.Series:
    """Other programs leave values empty, or spaces unquoted. Commas alone then separate, if that fits."""
    lists = lines.str.extract_all(_VALUE)
    odd = (lists.list.len() != width) | lines.str.contains(r"^,|,\s*(?:,|$)")
    if not odd.any():
        return lists
    loose = (lines + ",").str.extract_all(_UP_TO_COMMA)
    loose = loose.list.eval(pl.element().str.strip_suffix(",").str.strip_chars())
    return loose.zip_with(odd & ((loose.list.len() == width) | (lists.list.len() != width)), lists)


def _values(lines: pl.Series, width: int) -> tuple[pl.Series, Ints]:
    """All the values in the lines, and for each column and row its place among the defaults, then these."""
    sparse = lines.str.starts_with("{") & lines.str.ends_with("}")
    lists = _dense(lines.set(sparse, None), width)
    if sparse.any():
        lists = lines.str.strip_chars("{}").str.extract_all(_INDEXED_VALUE).zip_with(sparse, lists)
    counts, is_sparse = lists.list.len().to_numpy().astype(np.int64), sparse.to_numpy()
    for row in np.flatnonzero(~is_sparse & (counts != width))[:1].tolist():
        found, declared = counted(counts[row], "value"), counted(width, "attribute")
        raise _RowFault(row, f"the row has {found}, but the header has {declared}. Mend the row.")
    values = lists.explode().drop_nulls()
    rows = np.repeat(np.arange(len(lines)), counts)
    columns = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    if is_sparse.any():
        in_sparse = is_sparse[rows]
        indexes = values.str.extract(r"^(\d{1,9})\s").cast(pl.Int64).fill_null(width).to_numpy()
        columns = np.where(in_sparse, indexes, columns)
        values = values.str.replace(r"^\d+\s+", "").zip_with(pl.Series(in_sparse), values)
    for row in rows[columns >= width][:1].tolist():
        raise _RowFault(
            row, f"each sparse value needs an index from 0 to {width - 1} before it. Mend the row."
        )
    places = np.repeat(np.arange(width, dtype=np.uint32)[:, None], len(lines), axis=1)
    places[columns, rows] = width + np.arange(len(rows))
    return _unquoted(values), places


def _unquoted(values: pl.Series) -> pl.Series:
    """Only a bare ? is missing. In quotes it is a value."""
    quoted = values.str.contains(f"^(?:{QUOTED})$")
    inner = values.str.slice(1).str.head(-1).str.replace_many(ESCAPES)
    return inner.zip_with(quoted, values.set(values == "?", None))


def _without_padding(cells: pl.Series) -> pl.Series:
    """Spaces beside commas are no part of a value, and would hide a ? from Polars."""
    if cells.dtype != pl.String or not (cells.str.starts_with(" ") | cells.str.ends_with(" ")).any():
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
            moments = _moments(cells.str.strip_chars(), attribute.date_format).alias(cells.name)
            if "%y" in attribute.date_format:  # The century is for the column's reading to settle.
                return moments.dt.to_string("%d %b %y %T%.f").fill_null(cells)
            if moments.null_count() == cells.null_count():
                return moments if re.search("%[HI]", attribute.date_format) else moments.dt.date()
            return moments.cast(pl.String).fill_null(cells)
    return cells


def _moments(cells: pl.Series, form: str) -> pl.Series:
    """Java fills in what a pattern lacks from the start of 1970. Polars needs minutes beside hours."""
    if re.search("%[HI]", form) and "%M" not in form:
        cells, form = "00 " + cells, "%M " + form
    if not re.search("%[Yy]", form):
        cells, form = "1970 " + cells, "%Y " + form
    return cells.str.to_datetime(form, time_unit="us", strict=False)
