"""CSV and its kin. The file is cut into blocks of whole rows, and Polars parses each."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from tallybayes.sources import limits
from tallybayes.sources.cells.numbers import may_be_number
from tallybayes.sources.expected import Expected
from tallybayes.sources.files.body import Row
from tallybayes.sources.files.grid import ColumnPositions
from tallybayes.sources.options import ReadOptions
from tallybayes.sources.sampling import Sample, sample_of
from tallybayes.sources.source import LINE, Piece, Request, Source, TextFormat
from tallybayes.sources.text.blocks import BlockParser
from tallybayes.sources.text.bounds import Bounds
from tallybayes.sources.text.file import Block, TextFile
from tallybayes.sources.text.syntax import NO_SEPARATOR


class DelimitedSource(Source):
    typed = False
    is_delimited = True

    def __init__(self, file: TextFile, options: ReadOptions, expected: Expected) -> None:
        super().__init__(file.name, options, file.paths)
        bounds = self._bounds = Bounds(file, options, expected)
        self._file, self._syntax, header, width = file, bounds.syntax, bounds.header, bounds.width
        self.separator = None if self._syntax.separator == NO_SEPARATOR else self._syntax.separator
        self._parser = BlockParser(file, self._syntax, width)
        self._grid = ColumnPositions(header, self._used_positions(header, width), expected)
        self.columns, self.headings = tuple(self._grid.names), self._grid.headings
        self.note(*bounds.notes, *self._grid.notes)
        strict = self._syntax.quotes and self.separator not in (None, " ")
        self.offers_lines = strict and len(self.columns) == width

    @property
    def description(self) -> str:
        layout = f"separator {self.separator!r}" if self.separator else "one column"
        return f"delimited text, {layout}, {self._file.encoding_so_far}"

    @property
    def dialect(self) -> TextFormat:
        return TextFormat(
            self.separator or ",", self._file.line_end, self._file.encoding, self._file.start > 0
        )

    @property
    def notes(self) -> list[str]:
        return super().notes + self._grid.skipped()

    def draw(self, size: int) -> Sample:
        if (spread := self._spread_rows(size)) is not None:
            return Sample(self._grid.table(spread, None), False)
        return sample_of(pl.concat([piece.load() for piece in self.pieces(Request())], rechunk=True), size)

    def pieces(self, request: Request) -> Iterator[Piece]:
        position_of = dict(zip(self.columns, self._grid.positions, strict=True))
        decimals = {position_of[column]: mark for column, mark in request.decimals.items()}
        if all(may_be_number(self.headings[column]) for column in request.decimals):
            decimals = {}  # A repeated header would pass for a row.
        if self._bounds.start >= self._bounds.end:
            yield Piece(partial(pl.DataFrame, schema=dict.fromkeys(self.columns, pl.String)), 1)
        load = self._load_lined if request.lines else self._load
        for block in self._bounds.blocks(self._block_bytes):
            yield Piece(partial(load, block, decimals), block.end / self._bounds.end)

    def line_numbers(self, positions: Sequence[int]) -> list[int]:
        lines, first = [], self._file.line_at(self._bounds.start)
        for block in self._bounds.blocks(self._block_bytes):
            starts = pl.Series(first + self._parser.row_starts(block))
            kept = self._grid.kept(self._parser.parse(block, {})[0])
            lines.append(starts if kept is None else starts.filter(kept))
            first += block.text.count(b"\n")
            if sum(map(len, lines)) > max(positions, default=0):
                break
        return pl.concat(lines).gather(list(positions)).to_list() if positions else []

    @property
    def _block_bytes(self) -> int:
        # Each column costs some fixed time in each block, so wide tables get larger ones.
        return limits.BLOCK_BYTES * (1 if self._parser.width < 1000 else 2)

    def _load(self, block: Block, decimals: dict[int, str]) -> pl.DataFrame:
        cells, blank_lines = self._parser.parse(block, decimals)
        self._grid.count("blank line", block.start, blank_lines)
        for at in set(range(cells.width)).difference(self._grid.positions):
            if cells.to_series(at).str.strip_chars().str.len_bytes().sum():
                self.note(f"Column number {at + 1} has no name and is nearly empty, so it was left out.")
        return self._grid.table(cells, block.start)

    def _load_lined(self, block: Block, decimals: dict[int, str]) -> pl.DataFrame:
        lines = self._parser.lines(block)
        if lines is not None and len(cells := self._load(block, decimals)) == len(lines):
            return cells.hstack([lines.alias(LINE)])
        return self._load(block, {})

    def _used_positions(self, header: Row | None, width: int) -> list[bool]:
        if header is not None and len(header) == width and all(header):
            return [True] * width
        if (spread := self._spread_rows(limits.sample_rows(width))) is not None:
            return list(map(_has_cells, spread))
        parts = [self._parser.parse(block, {})[0] for block in self._bounds.blocks(self._block_bytes)]
        return [any(_has_cells(part.to_series(at)) for part in parts) for at in range(width)]

    def _spread_rows(self, size: int) -> pl.DataFrame | None:
        """None for a file so small that it is better read whole."""
        total = int(min(size * self._bounds.row_bytes, limits.SAMPLE_BYTES))
        sampled, whole = self._file.sample(self._bounds.start, self._bounds.end, total)
        if whole:
            return None
        windows = [block.text for block in sampled]
        if self._syntax.quotes and not all(map(self._parser.is_sound, windows)):
            # A window may have begun inside a quoted cell. Rows are then told by reading from the top.
            span = self._bounds.end - self._bounds.start
            blocks = self._bounds.blocks(min(span // 100 + 1, limits.BLOCK_BYTES))
            windows = [self._first_rows(block.text, len(block.text) * total // span) for block in blocks]
        return self._parser.parse_sound(windows)

    def _first_rows(self, rows: bytes, size: int) -> bytes:
        while True:
            lines = rows[: rows.find(b"\n", size) + 1 or None]
            if len(lines) == len(rows):
                return rows
            if length := self._syntax.whole_rows(lines):
                return rows[:length]
            size = 2 * len(lines)


def _has_cells(cells: pl.Series) -> bool:
    return any(cell and not cell.isspace() for cell in cells.head(5).to_list()) or bool(
        cells.str.contains(r"\S").any()
    )
