"""Writing the user's rows back, with the columns that a model added."""

import codecs
import gzip
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, cast

import polars as pl

from tallybayes.core.errors import OptionError, TallybayesError
from tallybayes.core.files import replacing
from tallybayes.sources.cells.convert import strings
from tallybayes.sources.scratch import scratch_folder
from tallybayes.sources.source import Dialect, Source

Frames = Iterator[pl.DataFrame]

_NOT_WRITTEN = (
    ".xls .xlsm .xlsb .ods .arff .zip .bz2 .xz .zst .feather .arrow .ipc .avro .orc .xml .html .htm .pdf "
    ".db .sqlite .pkl .pickle .npy .npz .h5 .sav .dta .rds .yaml .yml .doc .docx"
)


def write_rows(frames: Iterable[pl.DataFrame], path: str | os.PathLike[str] | None, like: Source) -> None:
    """Writes rows of `like` as they come, in the format that `path` ends in. None is standard output."""
    if path is None:
        sys.stdout.flush()
        # Whoever reads a terminal or a pipe expects UTF-8.
        dialect = replace(like.dialect, encoding="utf-8", byte_order_mark=False)
        if hasattr(sys.stdout, "buffer"):
            _delimited(iter(frames), sys.stdout.buffer, like, dialect)
        else:
            _delimited(iter(frames), text := io.BytesIO(), like, dialect)
            sys.stdout.write(text.getvalue().decode())
        sys.stdout.flush()
        return
    packed = Path(path).suffix.lower() == ".gz"
    suffix = (Path(path).with_suffix("") if packed else Path(path)).suffix.lower()
    if suffix in _NOT_WRITTEN.split() or (packed and suffix in (".xlsx", ".parquet")):
        raise OptionError(
            f"Cannot write {Path(path).name} in that format. "
            "End the name in .csv, .tsv, .csv.gz, .xlsx, .parquet, .jsonl or .json."
        )
    write = _WRITERS.get(suffix, _as_read)
    with replacing(path) as file:
        try:
            if packed:
                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as stream:
                    write(iter(frames), cast(IO[bytes], stream), like)
            else:
                write(iter(frames), file, like)
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            if of_system := re.search(r"IO error: (.*) \(os error", cause):
                raise OSError(of_system[1]) from error
            raise TallybayesError(f"Cannot write {Path(path).name}: {cause}. Try .csv.") from error


def _as_read(frames: Frames, file: IO[bytes], like: Source) -> None:
    _delimited(frames, file, like, like.dialect)


def _csv(frames: Frames, file: IO[bytes], like: Source) -> None:
    from_tsv = any(".tsv" in path.name.lower() for path in like.paths)
    separator = "," if from_tsv or like.dialect.separator == " " else like.dialect.separator
    _delimited(frames, file, like, replace(like.dialect, separator=separator))


def _tsv(frames: Frames, file: IO[bytes], like: Source) -> None:
    _delimited(frames, file, like, replace(like.dialect, separator="\t"))


def _delimited(frames: Frames, file: IO[bytes], like: Source, dialect: Dialect) -> None:
    first = next(frames, None)
    if first is None:
        return
    decimal_comma = not like.typed and _decimal(like) == ","
    header = pl.DataFrame([[like.headings.get(name, name) or None for name in first.columns]], orient="row")
    encode = _encoder(dialect, "".join(first.columns), like)
    for frame in chain([header, first], frames):
        text = io.BytesIO()
        _flat(frame).write_csv(
            text,
            include_header=False,
            separator=dialect.separator,
            line_terminator=dialect.line_end,
            decimal_comma=decimal_comma,
        )
        file.write(encode(text.getvalue()) if encode else text.getbuffer())


def _decimal(source: Source) -> str:
    if source.options.decimal:
        return source.options.decimal
    return "," if source.decimals_shown == {","} else "."


def _encoder(dialect: Dialect, header: str, like: Source) -> Callable[[bytes], bytes] | None:
    encoding = dialect.encoding.removesuffix("-sig")
    if encoding == "utf-8" and not dialect.byte_order_mark:
        return None
    # The header names every class, so it shows whether the labels fit the encoding.
    if header.encode(encoding, "replace").decode(encoding) != header:
        like.note(f"The output is in UTF-8, since {encoding} cannot spell the classes.")
        encoding = "utf-8"
    encoder = codecs.getincrementalencoder("utf-8-sig" if encoding == "utf-8" else encoding)(
        "backslashreplace"
    )
    pending = ["\ufeff"] if dialect.byte_order_mark and encoding.endswith(("-le", "-be")) else []
    return lambda text: encoder.encode((pending.pop() if pending else "") + text.decode())


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with strings for the types that a cell cannot hold."""
    unfit = (pl.List, pl.Array, pl.Struct, pl.Binary, pl.Object, pl.Duration)
    return frame.with_columns(strings(cells) for cells in frame if isinstance(cells.dtype, unfit))


def _json_lines(frames: Frames, file: IO[bytes], like: Source) -> None:
    for frame in frames:
        file.write(frame.write_ndjson().encode())


def _json(frames: Frames, file: IO[bytes], like: Source) -> None:
    file.write(b"[")
    for index, frame in enumerate(frame for frame in frames if frame.height):
        file.write((",\n" if index else "").encode() + frame.write_json()[1:-1].encode())
    file.write(b"]\n")


def _parquet(frames: Frames, file: IO[bytes], like: Source) -> None:
    """Polars cannot append to Parquet, so the frames wait on disk and are streamed into it at the end."""
    with scratch_folder() as folder:
        parts = []
        for index, frame in enumerate(frames):
            frame.write_ipc(part := folder / str(index), compression="lz4")
            parts.append(pl.scan_ipc(part, glob=False))
        if parts:
            pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(file)


def _workbook(frames: Frames, file: IO[bytes], like: Source) -> None:
    from tallybayes.sources.workbook_writing import write_workbook

    write_workbook(map(_flat, frames), file, like)


_WRITERS = {
    ".csv": _csv,
    ".tsv": _tsv,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".parquet": _parquet,
    ".pq": _parquet,
    ".xlsx": _workbook,
}
