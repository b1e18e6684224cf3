"""A text file in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from tallybayes.core.errors import TallybayesError
from tallybayes.sources import limits
from tallybayes.sources.files.stored import Stored, unread_format

HEAD_BYTES = 1 << 17
_STEP = 1 << 20
_PEEK = 1 << 12
_SAMPLE_LINES = 1_000
_WINDOWS = 100


@dataclass(frozen=True)
class Block:
    """Whole lines in UTF-8, and the offsets in the file between which they lie."""

    text: bytes
    start: int
    end: int


class TextFile:
    """Lines end in a line feed byte here. A file in which they do not is first copied into one that does."""

    def __init__(self, stored: Stored, encoding: str | None) -> None:
        self.name, self.paths, self.suffix = stored.name, stored.paths, stored.suffix
        self._stored, self._given, self._is_recoded = stored, encoding, False
        head = stored.read(0, 1 << 16)
        if not _is_plain(head) and 0 in "\n".encode(self.encoding):
            self._stored, self._is_recoded = stored.copy_of(self._recoded()), True
            head = self._stored.read(0, 1 << 16)
        self.line_end = "\r\n" if b"\r\n" in head[: head.find(b"\n") + 1] else "\n"
        if head.count(b"\r") > 2 * head.count(b"\n"):
            self._stored = self._stored.copy_of(chunk.replace(b"\r", b"\n") for chunk in self._chunks())
        self.start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        self.opening = head[self.start :]  # Enough to tell the format by.
        self.end = self._stored.size
        if self.end and self._stored.read(self.end - 1, 1) == b"\x1a":  # The end-of-file mark of DOS.
            self.end -= 1

    @cached_property
    def encoding(self) -> str:
        """Not asked for until a line is not plain ASCII, so a large plain file is read only once."""
        if self._given:
            return codecs.lookup(self._given).name
        # Plain lines say nothing of the encoding, and would drown the few that do.
        with self._stored.path.open("rb") as file:
            batches = iter(lambda: file.read(1 << 16) + file.readline(_STEP), b"")
            lines = (line for batch in batches if not _is_plain(batch) for line in io.BytesIO(batch))
            sample = b"".join(islice((line for line in lines if not _is_plain(line)), _SAMPLE_LINES))
        if not sample:
            return "utf-8"
        import chardet

        found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)
        if found["encoding"] is None:
            raise unread_format(self._stored, " If it is text, name its `encoding=`.")
        return codecs.lookup(found["encoding"]).name

    @property
    def encoding_so_far(self) -> str:
        """The encoding's name for people, without a search through the file."""
        name: str = self.__dict__.get("encoding", "utf-8")
        return name.removesuffix("-sig").upper() if name.startswith("utf") else name

    def blocks(
        self, start: int, end: int, size: int, whole_rows: Callable[[bytes], int] = len
    ) -> Iterator[Block]:
        """`whole_rows` tells how much of some lines is complete rows, where a row may span lines."""
        wanted = size
        while start < end:
            stop = self.line_after(start + wanted, end)
            data = self._stored.read(start, stop - start)
            if len(data) < stop - start:
                raise TallybayesError(f"{self.name} changed while it was being read. Try again.")
            length = len(data) if stop == end else whole_rows(data)
            if length:
                yield Block(self._utf8(data[:length], start), start, start + length)
                start, wanted = start + length, size
            elif (wanted := 2 * len(data)) > 2 * limits.MOST_ROW_BYTES:
                raise self._too_long(start)

    def head(self, start: int, size: int = HEAD_BYTES) -> Block:
        """The first lines from `start` on, if there are any."""
        return next(self.blocks(start, self.end, size), Block(b"", start, start))

    def text(self) -> str:
        return "".join(block.text.decode() for block in self.blocks(self.start, self.end, self.end))

    def sample(self, start: int, end: int, total: int) -> tuple[Iterable[Block], bool]:
        """About `total` bytes in short blocks from the first line to the last, and whether they are all."""
        if end - start <= max(limits.BLOCK_BYTES // 2, 1.5 * total):
            return self.blocks(start, end, end), True
        size, blocks = max(total // _WINDOWS, 1), [Block(b"", start, start)]
        for offset in np.linspace(start, end - size, _WINDOWS).astype(int).tolist():
            first = blocks[-1].end if offset <= blocks[-1].end else self.line_after(offset, end)
            blocks += islice(self.blocks(first, end, size), 1)
        return blocks[1:], False

    def line_after(self, offset: int, end: int) -> int:
        """Where the next line starts, from `offset` on."""
        at, step = offset - 1, _PEEK
        while at < end - 1:
            found = self._stored.read(at, step).find(b"\n")
            if found >= 0:
                return min(at + found + 1, end)
            at, step = at + step, min(2 * step, _STEP)
            if at - offset > limits.MOST_ROW_BYTES:
                raise self._too_long(offset)
        return end

    def skip_lines(self, start: int, count: int) -> int:
        """The offset that lies so many lines after `start`."""
        while count and start < self.end:
            data = self._stored.read(start, _STEP)
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            if len(ends) >= count:
                return start + int(ends[count - 1]) + 1
            start, count = start + _STEP, count - len(ends)
        return min(start, self.end)

    def line_at(self, offset: int) -> int:
        steps = range(0, offset, _STEP)
        return 1 + sum(self._stored.read(at, min(_STEP, offset - at)).count(b"\n") for at in steps)

    def where(self, offset: int, lines_after: int = 0) -> str:
        """The file and line, for a message."""
        return f"{self.name}, line {self.line_at(offset) + lines_after}"

    def _chunks(self) -> Iterator[bytes]:
        return (self._stored.read(offset, _STEP) for offset in range(0, self._stored.size, _STEP))

    def _recoded(self) -> Iterator[bytes]:
        try:
            for text in codecs.iterdecode(self._chunks(), self.encoding):
                yield text.encode()
        except UnicodeError as error:
            raise self._undecodable(self.name) from error

    def _utf8(self, data: bytes, offset: int) -> bytes:
        if self._is_recoded or data.isascii():
            return data
        try:
            text = data.decode(self.encoding)
        except UnicodeDecodeError as error:
            raise self._undecodable(self.where(offset + error.start)) from error
        return data if self.encoding.startswith("utf-8") else text.encode()

    def _undecodable(self, where: str) -> TallybayesError:
        return TallybayesError(f"{where}: this is not {self.encoding} text. Name the right `encoding=`.")

    def _too_long(self, offset: int) -> TallybayesError:
        return TallybayesError(
            f"{self.where(offset)}: the row is longer than the limit of {limits.MOST_ROW_BYTES >> 20} MB. "
            "Look for a quote that is never closed."
        )


def _is_plain(data: bytes) -> bool:
    """A line of UTF-16 may be all ASCII bytes, but has a zero at one end."""
    return data.isascii() and 0 not in data[:2]


def bytes_to_sample(head: bytes, rows: int) -> int:
    """About how many bytes so many lines take, going by the first ones."""
    per_line = (len(head) + 1) / max(head.count(b"\n"), 1)
    return int(min(rows * per_line, limits.SAMPLE_BYTES))
