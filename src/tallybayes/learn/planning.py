"""From a source and the user's options to a plan."""

import re

from msgspec.structs import replace

from tallybayes.core.counting import Labelled
from tallybayes.core.errors import OptionError, TallybayesError, counted
from tallybayes.core.plan import IGNORE, Column, Plan
from tallybayes.families import FAMILIES
from tallybayes.learn.kinds import KindChooser
from tallybayes.learn.observations import Observations
from tallybayes.learn.options import TrainOptions
from tallybayes.learn.passes import planning_sample
from tallybayes.learn.sampling import by_own_classes
from tallybayes.sources import Rows, Source, guess_reading, match_column
from tallybayes.sources.guessing.readings import blank_class_notes

# With fewer rows, learned weights lower the error by two points at most (benchmarks/tiny_tables.py), and a
# table so small is usually an exercise to check by hand.
FEWEST_TUNED_ROWS = 30


def plan_for(source: Source, options: TrainOptions) -> tuple[Plan, Rows]:
    """The plan, and the source read as it says."""
    weight = source.weight_column if options.weight is None else _named(source, options.weight)
    others = [name for name in source.columns if name != weight]
    target = (others or source.columns)[-1] if options.target is None else _named(source, options.target)
    by_hand = {_named(source, name): kind for name, kind in options.kinds_by_hand.items()}
    if target == weight:
        raise OptionError(f"{target!r} cannot be both the target and the row weight.")
    if by_hand.get(target, "categorical") != "categorical":
        raise OptionError(
            f"{target!r} is the target, so it is neither ignored nor given a kind. See `target=`."
        )
    if weight:
        by_hand[weight] = IGNORE
    columns = [
        _first_guess(source, name, by_hand.get(name), weight) for name in source.columns if name != target
    ]
    reading, _ = guess_reading(source, target, "level")
    source.note(*blank_class_notes(source, target, reading))
    plan = Plan(target, reading, source.label_type(target), tuple(columns), options.settings, weight)
    rows = Rows(source, plan.readings())
    sample = planning_sample(rows, plan)
    if columns:
        _check_target(source, target, sample)
    if options.method is None and plan.settings.method == "tuned" and rows.whole and too_few(sample):
        plan = replace(plan, settings=replace(plan.settings, method="classic", too_few_rows=True))
    if not source.is_bare and sample.batch.size:
        # An id is still an id, and a text a text, where rows were copied.
        sample = Observations(by_own_classes(sample, plan), plan.inputs()).once_each()
    chooser = KindChooser(
        sample, rows.whole, plan.settings.method, not source.is_bare, len(plan.inputs()) == 1
    )
    chosen = replace(plan, columns=tuple(_chosen(column, chooser) for column in columns))
    if not chosen.inputs():
        left_out = "; ".join(f"{column.name!r} is {column.reason}" for column in chosen.columns[:3])
        advice = (
            f"{left_out}. Use `kinds=` to keep one"
            if left_out
            else "Is the separator right? See `separator=`"
        )
        raise TallybayesError(f"{source.name} has no column to predict {target!r} from. {advice}.")
    return chosen, rows if chosen.inputs() == plan.inputs() else Rows(source, chosen.readings())


def too_few(sample: Labelled) -> bool:
    return bool((sample.totals.sum() if sample.are_counts else sample.batch.size) < FEWEST_TUNED_ROWS)


def _named(source: Source, name: object) -> str:
    return match_column(str(name), source.columns, source.name)


def _first_guess(source: Source, name: str, kind: str | None, weight: str | None) -> Column:
    """The column as far as it is known before its cells are read."""
    if kind == IGNORE:
        return Column(name, IGNORE, "the row weight" if name == weight else "left out by hand", by_hand=True)
    reading, reason = guess_reading(source, name, FAMILIES[kind].reads if kind else None)
    return Column(name, kind or "", "set by hand" if kind else reason, reading, by_hand=bool(kind))


def _chosen(column: Column, chooser: KindChooser) -> Column:
    reading = column.reading
    if column.by_hand or reading is None:
        return column
    if reading.type == "number":
        kind, reason = chooser.number_kind(column.name)
    elif reading.type == "level":
        kind, reason = chooser.level_kind(column.name)
    else:
        kind, reason = reading.type, column.reason
    if kind == IGNORE:
        return Column(column.name, kind, reason)
    if FAMILIES[kind].has_words and reading.type == "level" and column.reason.startswith("declared"):
        kind = "categorical"
    return Column(column.name, kind, column.reason or reason, replace(reading, type=FAMILIES[kind].reads))


def _check_target(source: Source, target: str, sample: Labelled) -> None:
    classes, rows = len(sample.classes), sample.batch.size
    decimals = sum(bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*([eE].*)?", name)) for name in sample.classes)
    if (
        (classes > 30 and classes > 0.6 * rows)
        or (decimals > 30 and decimals > classes / 2)
        or (decimals > 10 and classes > 0.8 * rows)
    ):
        raise TallybayesError(
            f"The target {target!r} of {source.name} has {counted(classes, 'different value')} in "
            f"{counted(rows, 'row')}: it is a measurement or an id, not a class. "
            "Name a column of classes with `target=`, or group the values into ranges."
        )
