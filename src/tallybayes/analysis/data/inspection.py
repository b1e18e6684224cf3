"""What a table holds, before any model is made of it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tallybayes.analysis.data.profiles import Profiled
from tallybayes.analysis.data.shapes import Shape, shapes_of
from tallybayes.analysis.model.summary import ColumnSummary
from tallybayes.core.batch import UnusableCells
from tallybayes.core.counting import Labelled
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Levels
from tallybayes.core.plan import IGNORE, Label, Plan

_MOST_SHAPES = 3_000  # Columns times classes.


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: str
    reason: str
    blanks: int  # Not counting the dirty cells.
    dirty: int  # Cells of a number or date column that hold something else, and count as blanks.
    dirty_examples: list[str]
    distinct: int
    distinct_exact: bool
    shapes: list[Shape]  # For a column of numbers, one for each class.


@dataclass(frozen=True)
class Findings:
    """Every count is of the rows that training would use."""

    source: str
    rows: int
    skipped: int  # Rows with no class, or a weight of 0.
    target: str | None  # None where the column that was tried cannot be one. The notes say why.
    classes: list[Label]
    class_rows: list[float]
    columns: list[ColumnProfile]
    duplicates: int  # Rows that equal an earlier one in every column.
    duplicates_exact: bool
    giveaways: list[str]
    notes: list[str]


def column_shapes(
    plan: Plan, columns: Sequence[ColumnSummary], sample: Labelled, labels: Sequence[Label | None]
) -> tuple[dict[str, list[Shape]], list[str]]:
    """By column, and a note if some were left out."""
    readings = plan.inputs()
    numbers = [one.name for one in columns if one.kind != IGNORE and readings[one.name].type == "number"]
    judged = numbers[: _MOST_SHAPES // len(labels)]
    note = f"Shapes were judged for {len(judged):,} of the {len(numbers):,} columns of numbers."
    return {name: shapes_of(name, sample, labels) for name in judged}, [] if judged == numbers else [note]


def column_profiles(
    fitted: Fitted,
    columns: Sequence[ColumnSummary],
    rows: Profiled,
    unusable: Mapping[str, UnusableCells],
    shapes: Mapping[str, list[Shape]],
) -> list[ColumnProfile]:
    return [
        _profile(one, rows, fitted.levels.get(one.name), unusable.get(one.name), shapes.get(one.name, []))
        for one in _as_trained(columns, fitted.plan, rows)
    ]


def _as_trained(columns: Sequence[ColumnSummary], plan: Plan, rows: Profiled) -> Iterator[ColumnSummary]:
    """To the tuned method a column with one value and some blanks is not constant."""
    for column, planned in zip(columns, plan.columns, strict=True):
        varies = plan.settings.method != "classic" and column.blanks and rows.values[column.name].values
        yield (
            replace(column, kind=planned.kind, reason=planned.reason)
            if varies and column.kind == IGNORE
            else column
        )


def _profile(
    column: ColumnSummary,
    rows: Profiled,
    levels: Levels | None,
    unusable: UnusableCells | None,
    shapes: list[Shape],
) -> ColumnProfile:
    values, unusable = rows.values[column.name], unusable or UnusableCells(0, ())
    return ColumnProfile(
        name=column.name,
        kind=column.kind,
        reason=column.reason,
        blanks=max(rows.blanks[column.name] - unusable.count, 0),
        dirty=unusable.count,
        dirty_examples=list(unusable.examples),
        distinct=len(levels.names) if levels and values.exact else values.values,
        distinct_exact=values.exact,
        shapes=shapes,
    )
