"""From whatever the user gave to the source that reads it."""

import os
from collections.abc import Sequence
from pathlib import Path

from tallybayes.sources.frames import ParquetSource
from tallybayes.sources.objects import object_source
from tallybayes.sources.options import ReadOptions
from tallybayes.sources.source import Source
from tallybayes.sources.stored import store
from tallybayes.sources.text.delimited import DelimitedSource
from tallybayes.sources.text.file import TextFile


def open_source(data: object, options: ReadOptions = ReadOptions(), expected: Sequence[str] = ()) -> Source:  # noqa: B008
    if isinstance(data, Source):
        return data
    if not isinstance(data, str | os.PathLike):
        return object_source(data, options)
    stored = store(Path(data), Path(data).name)
    if stored.read(0, 4) == b"PAR1":
        return ParquetSource(stored.path, stored.name, options, stored.paths)
    return DelimitedSource(TextFile(stored, options.encoding), options, expected)
