"""Writing rows as delimited text, laid out as their source was."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import IO

import polars as pl

from tallybayes.sources.cells.columns import flat, nameless
from tallybayes.sources.guessing.conventions import shown
from tallybayes.sources.source import LINE, Source, TextFormat

# A spreadsheet runs a cell that starts so, unless it is only a number or a sign.
_FORMULA, _HARMLESS = r"^\s*[-=+@]", r"^\s*(?:[-+]?[\d.,\s]*(?:[eE][-+]?\d+|%)?|[-=+@]+)\s*$"


def write_delimited(
    frames: Iterator[pl.DataFrame], file: IO[bytes], like: Source, dialect: TextFormat
) -> None:
    first = next(frames, None)
    if first is None:
        return
    names = [*like.columns, *first.columns[1:]] if _is_lined(first, like) else first.columns
    headings = [like.headings.get(name, name) or None for name in names]
    header = pl.DataFrame([headings], dict.fromkeys(names, pl.String), orient="row")
    encode = _encoder(dialect, "".join(names), like)
    decimal_comma = writes_decimal_commas(like)
    # Polars writes to a plain file by itself, without copying the text into Python. On Windows it does copy,
    # and loses the number of an error, by which a closed pipe is known.
    direct = not encode and isinstance(file, io.BufferedWriter) and sys.platform != "win32"
    for frame in chain([header, first], frames):
        lined = _is_lined(frame, like)
        # What came from delimited text goes back as it was: opening that file would have run it too.
        own = {LINE, *like.columns} if like.is_delimited else set()
        frame = pl.DataFrame([cells if cells.name in own else _inert(cells) for cells in flat(frame)])
        text = file if direct else io.BytesIO()
        (_quoted(frame, dialect.separator) if lined else frame).write_csv(
            text,
            include_header=False,
            separator=dialect.separator,
            line_terminator=dialect.line_end,
            decimal_comma=decimal_comma,
            quote_style="never" if lined else "necessary",
        )
        if isinstance(text, io.BytesIO):
            file.write(encode(text.getvalue()) if encode else text.getbuffer())


def writes_decimal_commas(like: Source) -> bool:
    marks = {like.options.decimal} if like.options.decimal else set(shown(like, "decimal"))
    return not like.typed and marks == {","}


def _inert(column: pl.Series) -> pl.Series:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    if not isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum):
        return column
    cells = nameless(column).cast(pl.String)
    if not (runs := cells.str.contains(_FORMULA)).any():
        return column
    return ("'" + cells).zip_with(runs & ~cells.str.contains(_HARMLESS), cells).alias(column.name)


def _is_lined(frame: pl.DataFrame, like: Source) -> bool:
    return like.offers_lines and frame.columns[0] == LINE


def _quoted(frame: pl.DataFrame, separator: str) -> pl.DataFrame:
    """Polars would quote a whole line as one cell, so the cells after it get their quotes here."""
    marks = [separator, '"', "\r", "\n"]
    for column in frame.get_columns()[1:]:
        cells = nameless(column)
        if cells.dtype == pl.String and cells.unique().str.contains_any(marks).any():
            quoted = '"' + cells.str.replace_all('"', '""', literal=True) + '"'
            frame = frame.with_columns(
                quoted.zip_with(cells.str.contains_any(marks), cells).alias(column.name)
            )
    return frame


def _encoder(dialect: TextFormat, header: str, like: Source) -> Callable[[bytes], bytes] | None:
    encoding, mark = dialect.encoding.removesuffix("-sig"), dialect.byte_order_mark
    # The header names every class, so it shows whether the labels fit the encoding.
    if header.encode(encoding, "replace").decode(encoding) != header:
        like.note(f"The output is in UTF-8, since {encoding} cannot spell the classes.")
        encoding, mark = "utf-8", True
    if encoding == "utf-8" and not mark:
        return None
    encoder = codecs.getincrementalencoder(encoding)("backslashreplace")
    pending = ["\ufeff"] * mark
    return lambda text: encoder.encode((pending.pop() if pending else "") + text.decode())
