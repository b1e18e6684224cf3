"""Looking at a table as training would read it."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Unpack

import msgspec
import polars as pl

from tallybayes.analysis.data.inspection import ColumnProfile
from tallybayes.analysis.data.leaks import giveaways
from tallybayes.analysis.data.profiles import Profiled
from tallybayes.analysis.data.shapes import Shape, shapes_of
from tallybayes.analysis.model.summary import ColumnSummary, summary_of
from tallybayes.analysis.notes import model_notes, oddity_notes, target_notes
from tallybayes.analysis.predictions.batches import Oddities
from tallybayes.api.options import Training, train_options
from tallybayes.api.results import Inspection
from tallybayes.api.telling import tell
from tallybayes.core.batch import Strays
from tallybayes.core.counting import Labelled
from tallybayes.core.errors import OptionError, TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Levels
from tallybayes.core.plan import IGNORE, Label, Plan
from tallybayes.learn.assembly import classic_model
from tallybayes.learn.options import TrainOptions
from tallybayes.learn.passes import count_all, glimpse_of
from tallybayes.learn.planning import plan_for
from tallybayes.learn.training import Stages, keys_for, quietly
from tallybayes.sources import Rows, Source, guess_reading, match_column, open_source

_SPARE_COLUMN, _SPARE_TARGET = "\0column", "\0target"
_SAMPLE_CELLS = 2_000_000
_MOST_SAMPLE_ROWS = 20_000
_MOST_SHAPES = 3_000  # Columns times classes.


def inspect(
    data: object, target: str | None = None, *, progress: Stages = quietly, **options: Unpack[Training]
) -> Inspection:
    """Each column's kind, blanks, dirty cells and shape; the classes; repeated rows; give-away columns."""
    wishes, reading = train_options(target, options)
    source = open_source(data, reading)
    plan, refusal = _plan(source, wishes)
    has_target = plan.target != _SPARE_TARGET
    rows = Profiled(_all_columns(source, plan), plan)
    sample_size = min(max(_SAMPLE_CELLS // len(source.columns), 1_000), _MOST_SAMPLE_ROWS)
    glimpse = glimpse_of(rows, plan)
    counted = count_all(rows, plan, keys_for(plan, glimpse), sample_size, progress("Reading"))
    if not counted.tally.rows:
        raise TallybayesError(f"{source.name} has no rows to inspect. Add some under the column names.")
    # The counts alone tell which columns are constant and which spellings are one, whatever the method.
    fitted = classic_model(plan, counted.tally)
    summary = summary_of(fitted)
    sample = counted.pool.sample(fitted.classes).rows
    shapes, shape_notes = _shapes(plan, summary.columns, sample, fitted.labels if has_target else [None])
    notes = [
        *source.notes,
        *(target_notes(target, plan) if has_target else []),
        *refusal,
        *oddity_notes(Oddities(skipped=counted.skipped), plan),
        *(_class_notes(fitted) if has_target else []),
        *shape_notes,
    ]
    levels = {term.key.column: term.key for term in fitted.terms if isinstance(term.key, Levels)}
    return Inspection(
        source=f"{source.name}: {source.description}",
        rows=summary.rows,
        skipped=counted.skipped,
        target=plan.target if has_target else None,
        classes=summary.classes if has_target else [],
        class_rows=summary.class_rows if has_target else [],
        columns=[
            _profile(one, rows, levels.get(one.name), counted.strays.get(one.name), shapes.get(one.name, []))
            for one in _as_trained(summary.columns, plan, rows)
        ],
        duplicates=rows.whole_rows.repeats,
        duplicates_exact=rows.whole_rows.exact,
        giveaways=giveaways(plan, glimpse, plan.inputs()),
        notes=tell(notes),
    )


def _plan(source: Source, wishes: TrainOptions) -> tuple[Plan, list[str]]:
    """Training's plan or, where it would refuse the table, the nearest one and the refusal."""
    if wishes.target is not None:
        match_column(str(wishes.target), source.columns, source.name)
    try:
        plan, rows = plan_for(source, wishes)
        if glimpse_of(rows, plan).classes:
            return plan, []
        refusal = f"No row has a class in {plan.target!r}. Name another column with --target."
    except OptionError:
        raise
    except TallybayesError as error:
        refusal = str(error)
    # Planning reads only the sample, so spare columns there stand in for an input and a target.
    padded = copy(source)
    padded.columns = (_SPARE_COLUMN, _SPARE_TARGET, *source.columns)
    spares = (pl.repeat("x", source.sample.cells.height).alias(name) for name in padded.columns[:2])
    padded.sample = source.sample._replace(cells=source.sample.cells.with_columns(spares))
    try:
        plan, rows = plan_for(padded, wishes)
        usable = bool(glimpse_of(rows, plan).classes)
    except TallybayesError:
        usable = False
    if not usable:
        plan, _ = plan_for(padded, replace(wishes, target=_SPARE_TARGET, priors={}))
    columns = tuple(column for column in plan.columns if column.name in source.columns)
    return msgspec.structs.replace(plan, columns=columns), [refusal]


def _all_columns(source: Source, plan: Plan) -> Rows:
    """Columns that training leaves out are read as they are written."""
    readings = plan.inputs() | plan.outcome()
    return Rows(
        source,
        {name: readings.get(name) or guess_reading(source, name, "text")[0] for name in source.columns},
    )


def _shapes(
    plan: Plan, columns: Sequence[ColumnSummary], sample: Labelled, labels: Sequence[Label | None]
) -> tuple[dict[str, list[Shape]], list[str]]:
    """By column, and a note if some were left out."""
    readings = plan.inputs()
    numbers = [one.name for one in columns if one.kind != IGNORE and readings[one.name].type == "number"]
    judged = numbers[: _MOST_SHAPES // len(labels)]
    note = f"Shapes were judged for {len(judged):,} of the {len(numbers):,} columns of numbers."
    return {name: shapes_of(name, sample, labels) for name in judged}, [] if judged == numbers else [note]


def _as_trained(columns: Sequence[ColumnSummary], plan: Plan, rows: Profiled) -> Iterator[ColumnSummary]:
    """To the tuned method a column with one value and some blanks is not constant."""
    for column, planned in zip(columns, plan.columns, strict=True):
        varies = plan.settings.method == "tuned" and column.blanks and rows.values[column.name].values
        yield (
            replace(column, kind=planned.kind, reason=planned.reason)
            if varies and column.kind == IGNORE
            else column
        )


def _profile(
    column: ColumnSummary, rows: Profiled, levels: Levels | None, strays: Strays | None, shapes: list[Shape]
) -> ColumnProfile:
    values, strays = rows.values[column.name], strays or Strays(0, ())
    return ColumnProfile(
        name=column.name,
        kind=column.kind,
        reason=column.reason,
        blanks=max(rows.blanks[column.name] - strays.count, 0),
        dirty=strays.count,
        dirty_examples=list(strays.examples),
        distinct=len(levels.names) if levels and values.exact else values.values,
        distinct_exact=values.exact,
        shapes=shapes,
    )


def _class_notes(fitted: Fitted) -> Iterator[str]:
    if len(fitted.labels) == 1:
        yield f"The target {fitted.plan.target!r} has only one class, and training needs two. See --target."
    yield from model_notes(fitted)
