"""Parsing one block of delimited rows, and holding each row to the table's width."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from tallybayes.core.batch import Ints
from tallybayes.core.errors import TallybayesError, counted
from tallybayes.sources.failures import read_errors
from tallybayes.sources.text.file import Block, TextFile
from tallybayes.sources.text.syntax import Syntax

# Polars takes bytes that start like these for a packed file, or drops them as a byte order mark.
MISLEADING_STARTS = (b"x^", b"x\x01", b"x\xda", b"\x1f", b"\xef\xbb\xbf")


class BlockParser:
    def __init__(self, file: TextFile, syntax: Syntax, width: int) -> None:
        self._file, self._syntax, self.width = file, syntax, width
        self._names = [str(position) for position in range(width)]

    def parse(self, block: Block, decimals: Mapping[int, str]) -> tuple[pl.DataFrame, int]:
        """The cells, and the number of blank lines. Columns in `decimals` are floats if they can be."""
        rows = self._syntax.regular(block.text)
        marks = set(decimals.values())
        # With decimal commas Polars accepts points too, and would read 1.500 as one and a half.
        typed = marks == {"."} or (marks == {","} and b"." not in rows and self._syntax.separator != ",")
        for floats in [list(decimals), []] if typed else [[]]:
            with suppress(pl.exceptions.PolarsError):
                cells = self._read(rows, floats, decimal_comma=bool(floats) and marks == {","})
                if self._is_complete(cells, rows):
                    return cells, 0
        rows, blank_lines = self._evened(rows, block)
        with read_errors(self._file.name, "delimited text"):
            return self._read(rows), blank_lines

    def lines(self, block: Block) -> pl.Series | None:
        """The lines without their ends, unless they need mending or some row takes more than one."""
        if block.text.startswith(MISLEADING_STARTS) or not self._syntax.is_regular(block.text):
            return None
        lines = pl.read_lines(block.text).to_series()
        spanning = b'"' in block.text and (lines.str.count_matches('"', literal=True) % 2).sum()
        # Polars takes one carriage return off a line. A second would end the row before the added cells.
        return None if spanning or lines.str.ends_with("\r").any() else lines

    def row_starts(self, block: Block) -> Ints:
        """For each row that `parse` gives, how many lines of the block come before it."""
        rows = self._syntax.regular(block.text)
        ends, widths = self._syntax.shape(rows)
        starts = np.concatenate(([0], ends[:-1]))[np.maximum(widths, 1) == self.width]
        lines: Ints = np.searchsorted(np.flatnonzero(np.frombuffer(rows, np.uint8) == ord("\n")), starts)
        return lines

    def is_sound(self, lines: bytes) -> bool:
        """Whether lines from the middle of the file are plainly whole rows."""
        if not self._syntax.is_regular(lines):
            return False
        return bool(np.isin(self._syntax.shape(self._syntax.regular(lines))[1], (0, self.width)).all())

    def parse_sound(self, windows: Sequence[bytes]) -> pl.DataFrame:
        """The rows of the right width, for a sample. The full pass reports the others."""
        regular = (self._syntax.regular(rows if rows.endswith(b"\n") else rows + b"\n") for rows in windows)
        with read_errors(self._file.name, "delimited text"):
            return self._read(self._evened(b"".join(regular), None)[0])

    def _read(self, rows: bytes, floats: Sequence[int] = (), decimal_comma: bool = False) -> pl.DataFrame:
        schema: dict[str, type[pl.DataType]] = dict.fromkeys(self._names, pl.String)
        schema.update((self._names[position], pl.Float64) for position in floats)
        padded = rows.startswith(MISLEADING_STARTS) or (self.width == 1 and rows[:1] in b"\r\n")
        return pl.read_csv(
            self._syntax.separator.join(self._names).encode() + b"\n" + rows if padded else rows,
            has_header=padded,
            schema=schema,
            separator=self._syntax.separator,
            quote_char='"' if self._syntax.quotes else None,
            decimal_comma=decimal_comma,
            raise_if_empty=False,
        )

    def _is_complete(self, cells: pl.DataFrame, rows: bytes) -> bool:
        """Polars refuses long rows but pads short ones, which leaves a null in the last column."""
        if not cells.to_series(self.width - 1).has_nulls():
            return True
        return self._syntax.count_separators(rows) == cells.height * (self.width - 1)

    def _evened(self, rows: bytes, block: Block | None) -> tuple[bytes, int]:
        """The rows without blank lines. Any other row of the wrong width is an error, if in a block."""
        ends, widths = self._syntax.shape(rows)
        filler = self._syntax.separator.encode() + b" \t\r\n"
        parts: list[bytes] = []
        taken = blank_lines = 0
        odd = np.flatnonzero(np.maximum(widths, 1) != self.width)
        starts = np.concatenate(([0], ends[:-1]))[odd]
        for start, end, width in zip(starts.tolist(), ends[odd].tolist(), widths[odd].tolist(), strict=True):
            parts.append(rows[taken:start])
            taken = end
            if not rows[start:end].strip(filler):
                blank_lines += 1
            elif block:
                raise self._ragged(self._file.where(block.start, rows.count(b"\n", 0, start)), width)
        return b"".join([*parts, rows[taken:]]), blank_lines

    def _ragged(self, where: str, width: int) -> TallybayesError:
        separator = self._syntax.separator
        remedy = f"Put quotes round cells that hold {separator!r}" if width > self.width else "Mend the row"
        return TallybayesError(
            f"{where}: the row has {counted(width, 'cell')}, but the table has {self.width:,}. "
            f"{remedy}, or name the right `separator=`."
        )
