"""Where the table lies in delimited text, and how its rows are written."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from tallybayes.core.errors import TallybayesError
from tallybayes.sources import limits
from tallybayes.sources.expected import Expected
from tallybayes.sources.failures import check_width
from tallybayes.sources.files.body import Row
from tallybayes.sources.files.footers import LAST_ROWS, find_bottom
from tallybayes.sources.files.layout import find_top
from tallybayes.sources.names import numbered
from tallybayes.sources.options import ReadOptions
from tallybayes.sources.text.file import HEAD_BYTES, Block, TextFile
from tallybayes.sources.text.separator import find_separator, find_syntax
from tallybayes.sources.text.syntax import Syntax

_HEAD_LINES = 50
_HEAD_ROWS = 200
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)

Record = tuple[list[str], int]  # A row's cells, and how many lines it takes.


class Bounds:
    """The rows of data lie between the offsets `start` and `end`, which close in from the file's own."""

    def __init__(self, file: TextFile, options: ReadOptions, expected: Expected) -> None:
        self._file, self._options = file, options
        self._head_bytes = max(HEAD_BYTES, min(file.skip_lines(file.start, _HEAD_LINES), limits.BLOCK_BYTES))
        self.start, self.end = file.start, file.end
        self.notes: list[str] = []
        self.syntax = self._find_syntax(expected)
        records = self._first_records()
        self.header, self.width = self._find_top(records, expected)
        self.row_bytes = sum(sum(map(len, row)) + len(row) for row, _ in records) / len(records)
        self._drop_bottom(expected)

    def blocks(self, size: int) -> Iterator[Block]:
        return self._file.blocks(self.start, self.end, size, self.syntax.whole_rows)

    def _find_syntax(self, expected: Expected) -> Syntax:
        """Moves the start past a first line that names the separator."""
        head = self._file.head(self.start, self._head_bytes).text
        stated = _SEPARATOR_LINE.match(head)
        if stated:
            self.start += stated.end()
            head = head[stated.end() :]
        separator = self._options.separator or (stated[1].decode() if stated else None)
        return find_syntax(head, separator or find_separator(head, expected))

    def _find_top(self, records: Sequence[Record], expected: Expected) -> tuple[Row | None, int]:
        """Moves the start to the first row of data. Gives the header, and the number of cells in a row."""
        rows = [cells for cells, _ in records]
        if not any(map(any, rows)):
            raise TallybayesError(
                f"{self._file.name} is empty. It needs a row of column names, then rows of data."
            )
        check_width(self._file.name, max(map(len, rows)))
        top = find_top(rows, self._options.header, expected)
        self.notes += top.notes
        self.start = self._file.skip_lines(self.start, sum(lines for _, lines in records[: top.start]))
        body = [row for row in rows[top.start :] if any(row)]
        usual = Counter(map(len, body)).most_common(1)[0][0] if body else 0
        if top.header is None:
            return None, usual
        header = top.header
        counts_rows = all(row[0] == str(at) and len(row) == len(header) + 1 for at, row in enumerate(body, 1))
        if len(body) > 1 and counts_rows and any(row[-1] for row in body):
            header = ["", *header]  # R writes no heading for its row names.
        # The header, or each row, may end in separators that the other lacks.
        named = max((at + 1 for at, heading in enumerate(header) if heading), default=len(header))
        spare = any(any(row[len(header) :]) for row in body if len(row) == usual)
        width = len(header) if spare or not body else max(named, usual)
        return header[:width], width

    def _first_records(self) -> list[Record]:
        """Long documents need several blocks to give enough rows."""
        records: list[Record] = []
        for block in self.blocks(self._head_bytes):
            records += islice(self.syntax.records(block.text), _HEAD_ROWS)
            if len(records) >= _HEAD_LINES or (len(records) > 2 and block.end > limits.BLOCK_BYTES):
                break
        return records

    def _drop_bottom(self, expected: Expected) -> None:
        """Moves the end to before any total rows and footers."""
        start = self.start
        if self.end - start > self._head_bytes:
            start = self._file.line_after(self.end - self._head_bytes, self.end)
        tail = b"".join(block.text for block in self._file.blocks(start, self.end, self.end))
        lines = tail.splitlines(keepends=True)
        kept = 0 if b'"' in tail else max(len(lines) - LAST_ROWS, 0)
        records = list(self.syntax.records(b"".join(lines[kept:])))
        rows = [cells for cells, _ in records]
        header = [*(self.header or numbered(self.width)), *[""] * self.width][: self.width]
        end, notes = find_bottom(rows, header, expected)
        footer_lines = sum(count for _, count in records[end:])
        if start > self.start and b"".join(lines[len(lines) - footer_lines :]).count(b'"') % 2:
            return  # These are the last lines of a long quoted cell.
        self.notes += notes
        # Blank lines at the very end are no rows, even where there is one column.
        while end and rows[end - 1] == [""] and (self.width > 1 or not lines[end - len(rows) - 1].strip()):
            end -= 1
        if end < len(rows):
            count = tail.count(b"\n") + (not tail.endswith(b"\n")) - sum(n for _, n in records[end:])
            self.end = self._file.skip_lines(start, count)
