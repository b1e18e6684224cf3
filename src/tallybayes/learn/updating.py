"""Adding rows to a model. Counts add exactly; a tuned model's weights, and at times its bins, then follow."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tallybayes.core.answers import are_answers
from tallybayes.core.batch import Floats
from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.fitted import Fitted, Tuning
from tallybayes.core.keys import Levels
from tallybayes.core.plan import Plan
from tallybayes.core.spelling import fold
from tallybayes.core.tally import add
from tallybayes.core.threads import one_blas_thread
from tallybayes.learn.assembly import classic_model, merged, tuned_model
from tallybayes.learn.passes import Batches, count_all, planning_sample
from tallybayes.learn.planning import too_few
from tallybayes.learn.rebinning import binned, refined
from tallybayes.learn.training import Stages, Trained, keys_for, quietly, sample_size, tune
from tallybayes.learn.witnesses import recalled


@one_blas_thread()
def update(fitted: Fitted, batches: Batches, stages: Stages = quietly) -> Trained:
    plan, before = fitted.plan, fitted.tally
    sampled = planning_sample(batches, plan)
    enough = not too_few(sampled) and len(sampled.classes) > 1
    if plan.settings.too_few_rows and enough:
        plan = _grown_up(plan)
        before = binned(before, keys_for(plan, sampled))
    if plan.settings.method == "tuned" and enough:
        before = refined(before, plan, sampled)
    keys = [table.key for table in before.tables]
    counted = count_all(batches, plan, keys, sample_size(plan, sampled), stages("Counting"))
    tally = add([before, counted.tally])
    if plan.settings.method == "classic":
        return Trained(classic_model(plan, tally), counted, lambda: None)
    classes, counts = merged(plan, tally)
    earlier = fitted.tuning and _by_classes(fitted.tuning, fitted.classes, classes)
    if earlier and not enough:
        witnesses = [recalled(table, plan, earlier, index) for index, table in enumerate(counts.tables)]
        return Trained(tuned_model(plan, classes, tally, witnesses, earlier), counted, lambda: None)
    learned = tune(batches, plan, counted, classes, counts, stages, earlier)
    tuning = learned.tuning
    if earlier:
        if tuning.rows < earlier.rows / 3:
            tuning = replace(tuning, overlapping=earlier.overlapping, overlap=earlier.overlap)
        tuning = replace(tuning, rows=earlier.rows + tuning.rows)
    return Trained(tuned_model(plan, classes, tally, learned.witnesses, tuning), counted, lambda: None)


def check_same_classes(known: Levels, spellings: Sequence[str], where: str) -> None:
    """New classes are welcome, but a yes and a no beside two other classes are those two respelled.

    Counting them together could rename the classes that users' programs ask for.
    """
    pair = {fold(spelling) for spelling in spellings}
    numbered = all(name.isdigit() for name in (*known.names, *pair))
    if (
        len(known.names) == 2
        and are_answers(pair)
        and not numbered
        and pair.isdisjoint(map(fold, known.slot_by_spelling))
    ):
        raise TallybayesError(
            f"{where} has the classes {listed(spellings)}, and the model {listed(known.names)}. "
            "Spell them alike."
        )


def check_names_stay(before: Levels, after: Levels, where: str) -> None:
    """Programs ask for a class by its name, so another way to say it must not take its place."""
    stay = set(map(fold, after.names))
    if renamed := [name for name in before.names if fold(name) not in stay]:
        others = [after.names[index] for index in after.indexes_of(renamed)]
        raise TallybayesError(f"{where} has {listed(others)} for {listed(renamed)}. Spell the classes alike.")


def _grown_up(plan: Plan) -> Plan:
    columns = [
        replace(one, kind="binned") if one.kind == "gaussian" and not one.by_hand else one
        for one in plan.columns
    ]
    return replace(
        plan, columns=tuple(columns), settings=replace(plan.settings, method="tuned", too_few_rows=False)
    )


def _by_classes(tuning: Tuning, before: Levels, after: Levels) -> Tuning:
    """A new class starts with no bias and no slopes."""
    places = after.indexes_of(before.names)

    def moved(values: Floats) -> Floats:
        return np.bincount(places, values - values.mean(), len(after.names))

    if before.names == after.names:
        return tuning
    tables = [one if one.slopes is None else replace(one, slopes=moved(one.slopes)) for one in tuning.tables]
    units = np.full(len(after.names), tuning.units.mean())
    units[places] = tuning.units
    return replace(tuning, tables=tuple(tables), biases=moved(tuning.biases), unit_weights=units)
