"""A first look at a table, quick at any size, before anything is trained."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from tallybayes.analysis.data.planning import nearest_plan
from tallybayes.api.train_options import TrainKeywords, train_options
from tallybayes.core.batch import Batch
from tallybayes.core.plan import Plan
from tallybayes.core.progress import Progress
from tallybayes.sources import Rows, Source
from tallybayes.sources.cells.values import spell


class Tail(NamedTuple):
    rows: int  # Of the whole table.
    cells: pl.DataFrame


def planned(
    source: Source, target: str | None = None, **options: Unpack[TrainKeywords]
) -> tuple[Plan, list[str]]:
    """What `train` would make of each column and why, and any reason for which it would refuse them."""
    return nearest_plan(source, train_options(target, options)[0])


def sample_for(source: Source, plan: Plan) -> Batch:
    """Rows from all over the table, read as a model of it reads them."""
    return Rows(source, plan.inputs()).sample()


def rows_at(source: Source, positions: Sequence[int]) -> Iterator[pl.DataFrame]:
    """These rows, counted from 0 and rising, some at a time. Reading stops at the last one."""
    wanted = np.array(positions, np.intp)
    for frame in _frames(source):
        yield frame[wanted[wanted < frame.height]]
        wanted = wanted[wanted >= frame.height] - frame.height
        if not len(wanted):
            break


def tail_of(source: Source, most: int, progress: Progress | None = None) -> Tail:
    """The last rows. It reads the whole table."""
    rows, last = 0, pl.DataFrame()
    for frame in _frames(source, progress):
        last = (
            pl.concat([last, frame.tail(most)], how="vertical_relaxed").tail(most)
            if rows
            else frame.tail(most)
        )
        rows += frame.height
    return Tail(rows, last)


def spelled(*frames: pl.DataFrame) -> list[list[str]]:
    return [[spell(cell) or "" for cell in row] for frame in frames for row in frame.rows()]


def _frames(source: Source, progress: Progress | None = None) -> Iterator[pl.DataFrame]:
    for frame in Rows(source, {}).map(lambda batch: batch.raw, "cells", progress):
        assert frame is not None
        yield frame
