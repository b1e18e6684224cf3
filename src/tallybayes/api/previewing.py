"""A first look at a table, quick at any size, before anything is trained."""

from collections.abc import Sequence
from typing import Unpack

from tallybayes.api.options import TrainKeywords, train_options
from tallybayes.core.batch import Batch
from tallybayes.core.plan import Plan
from tallybayes.learn.planning import plan_for
from tallybayes.sources import Rows, Source
from tallybayes.sources.cells.values import spell


def planned(source: Source, target: str | None = None, **options: Unpack[TrainKeywords]) -> Plan:
    """What `train` would make of each column, and why."""
    return plan_for(source, train_options(target, options)[0])[0]


def sample_for(source: Source, plan: Plan) -> Batch:
    """Rows from all over the table, read as a model of it reads them."""
    return Rows(source, plan.inputs()).sample()


def rows_at(source: Source, positions: Sequence[int]) -> list[list[str]]:
    """The cells of these rows, counted from 0 and rising. Reading stops at the last one."""
    found: list[list[str]] = []
    before = 0
    for frame in Rows(source, {}).map(lambda batch: batch.raw, raw="cells"):
        assert frame is not None
        inside = [at - before for at in positions if 0 <= at - before < frame.height]
        found += [[spell(cell) or "" for cell in frame.row(at)] for at in inside]
        before += frame.height
        if len(found) == len(positions):
            break
    return found
