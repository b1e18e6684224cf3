"""Sentences about what was skipped, merged or assumed, each with its remedy."""

from collections.abc import Iterable, Iterator, Sequence

from tallybayes.analysis.performance.outcomes import Outcomes
from tallybayes.analysis.predictions.batches import DataIssues
from tallybayes.core.errors import counted, listed
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import OTHER, Levels, Words
from tallybayes.core.plan import Plan
from tallybayes.learn.observations import HEAVY_WEIGHT
from tallybayes.learn.planning import FEWEST_TUNED_ROWS

TOO_FEW_ROWS = f"Under {FEWEST_TUNED_ROWS} rows are too few to learn weights, so this is the classic model."
IMPOSSIBLE_REMEDY = "the prior was used. Train with `smoothing=` above 0 to avoid that."
SEEN_ROWS = (
    "The model was trained on these very rows, so the figures are optimistic. Expect less on new rows."
)
_LEAK_REMEDY = "If it is known only afterwards, leave it out with `ignore=`."


def target_notes(named: str | None, plan: Plan) -> Iterator[str]:
    if named is None:
        yield f"No target was named, so it is the last column, {plan.target!r}."


def weight_notes(weight: str | None) -> Iterator[str]:
    if weight:
        yield f"Each row counts as its weight in {weight!r}."


def model_notes(fitted: Fitted) -> Iterator[str]:
    totals = fitted.totals
    if fitted.plan.weight and not fitted.tuning and totals.sum() < fitted.tally.rows / 2:
        yield "A weight counts as that many rows. If these are shares, divide them by their mean."
    if fitted.plan.settings.too_few_rows:
        grown = f"The model began on few rows, and stays classic until an update brings {FEWEST_TUNED_ROWS}."
        yield TOO_FEW_ROWS if min(totals.sum(), fitted.tally.rows) < FEWEST_TUNED_ROWS else grown
    if lone := [name for name, total in zip(fitted.classes.names, totals, strict=True) if total == 1]:
        subject = f"Class {listed(lone)} has" if len(lone) == 1 else f"Classes {listed(lone)} have"
        yield f"{subject} only one row, which is too little to learn much from."
    if fitted.tuning and (fitted.tuning.units == 1).all():
        if totals.sum() > HEAVY_WEIGHT * fitted.tally.rows:
            yield "A weight counts as that many rows. If these are survey weights, divide them by their mean."
    elif fitted.tuning and not fitted.plan.weight:
        yield "Many rows are copies of others. They count in the tables, but not as evidence for each other."
    yield from _merged(fitted.classes)
    for table in fitted.counts.tables:
        if isinstance(table.key, Levels):
            yield from _merged(table.key)
        if isinstance(table.key, Levels | Words) and (dropped := table.counts[OTHER].sum()):
            yield (
                f"Column {table.key.column!r} has too many different values to keep. "
                f"The rarest, which occur {counted(dropped, 'time')} in all, are treated as unseen."
            )


def new_class_notes(before: Fitted, after: Fitted) -> Iterator[str]:
    if new := [name for name in after.classes.names if before.classes.slot_of(name) == OTHER]:
        yield f"The update brings {counted(len(new), 'new class', 'new classes')}: {listed(new)}."


def _merged(key: Levels) -> Iterator[str]:
    if key.aliases:
        pairs = "; ".join(f"{other!r} as {name!r}" for other, name in key.aliases[:3])
        more = f"; and {len(key.aliases) - 3:,} more" if len(key.aliases) > 3 else ""
        yield f"In column {key.column!r}, other spellings were read as the commonest: {pairs}{more}."


def leak_notes(columns: Sequence[str], target: str) -> Iterator[str]:
    for name in columns:
        yield f"Column {name!r} nearly gives {target!r} away by itself. {_LEAK_REMEDY}"


def warnings_among(notes: Iterable[str]) -> list[str]:
    """The notes that say why a test's figures may not hold for new rows."""
    return [note for note in dict.fromkeys(notes) if note == SEEN_ROWS or note.endswith(_LEAK_REMEDY)]


def issue_notes(issues: DataIssues, plan: Plan) -> Iterator[str]:
    if issues.skipped:
        weightless = " or with a weight of 0" if plan.weight else ""
        yield f"Skipped {counted(issues.skipped, 'row')} with no {plan.target!r}{weightless}."
    readings = plan.readings()
    for name, unusable in issues.unusable.items():
        yield (
            f"Column {name!r}: {counted(unusable.count, 'cell')} held no {readings[name].type}, "
            f"such as {listed(unusable.examples)}, and counted as blank."
        )
    for name, unseen in issues.unseen.items():
        yield (
            f"Column {name!r}: {counted(unseen.count, 'cell')} with a level unseen in training, "
            f"such as {listed(unseen.examples)}, added nothing."
        )
    if issues.impossible:
        yield f"For {counted(issues.impossible, 'row')} that no class allows, {IMPOSSIBLE_REMEDY}"


def unseen_class_notes(outcomes: Outcomes) -> Iterator[str]:
    rows = {actual: 0.0 for actual, _ in outcomes.confusion if actual not in outcomes.classes.names}
    if rows:
        total = sum(weight for (actual, _), weight in outcomes.confusion.items() if actual in rows)
        noun = "class" if len(rows) == 1 else "classes"
        unseen = f"Training never saw the {noun} {listed(sorted(rows))}."
        yield f"{unseen} Counted as incorrect: {counted(total, 'row')}."
