"""The way from typed rows to a model: choose keys on a sample, count every row, then estimate or tune."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tallybayes.core.adding import add
from tallybayes.core.batch import Batch
from tallybayes.core.counting import Labelled, count
from tallybayes.core.errors import TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Key, Levels
from tallybayes.core.plan import Plan
from tallybayes.core.progress import Stages, quietly
from tallybayes.core.scoring import Scorer
from tallybayes.core.threads import one_blas_thread
from tallybayes.families import FAMILIES
from tallybayes.families.base import log
from tallybayes.learn.assembly import classic_model, merged, tuned_model
from tallybayes.learn.folds import stratified_turns
from tallybayes.learn.group_effects import with_group_effects
from tallybayes.learn.grouping import has_copies, together
from tallybayes.learn.imputation import with_imputation
from tallybayes.learn.passes import Batches, Counted, Recount, count_all, planning_sample, recounted
from tallybayes.learn.rebinning import overfull
from tallybayes.learn.sampling import HeldOutPredictions
from tallybayes.learn.short.simplify import simplify
from tallybayes.learn.tuned.fit import fit_tuned, tuning_rows
from tallybayes.learn.tuned.hyperparameters import HYPER

_SAMPLE_CELLS = 10_000_000
_OUTLOOK_ROWS = 5_000  # Of a classic model.


@dataclass(frozen=True)
class Trained:
    fitted: Fitted
    counted: Counted
    held_out: Callable[[], HeldOutPredictions | None]
    known_groups: HeldOutPredictions | None = None


@one_blas_thread()
def train(
    batches: Batches,
    plan: Plan,
    stages: Stages = quietly,
    fewest_classes: int = 2,
    with_outlook: bool = False,
) -> Trained:
    """A classic model needs no sample, so it has held-out predictions only `with_outlook`."""
    sampled = planning_sample(batches, plan)
    keys = keys_for(plan, sampled)
    size = sample_size(plan, sampled) or (
        min(_OUTLOOK_ROWS, _rows_that_fit(sampled.batch)) if with_outlook else 0
    )
    counted = count_all(batches, plan, keys, size, stages("Counting"))
    classes, counts = merged(plan, counted.tally)
    if len(classes.names) < fewest_classes:
        raise _too_few_classes(plan, counted, classes)
    if plan.settings.method == "classic":
        fitted = classic_model(plan, counted.tally)
        return Trained(fitted, counted, lambda: _held_out(fitted, keys, counted) if with_outlook else None)
    if misled := overfull(counted.tally, sampled):
        better = keys_for(plan, counted.reservoir.sample(classes).rows)
        counted = recounted(
            counted, batches, plan, {at: better[at] for at in misled}, stages("Counting again")
        )
        classes, counts = merged(plan, counted.tally)
    stages("Fitting")
    recount = Recount(batches, plan, classes, counted, stages)
    learned = fit_tuned(plan, counts, recount.drawn, recount)
    fitted = tuned_model(plan, classes, counted.tally, learned.features, learned.tuning)
    short = simplify(fitted, learned.design, recount)
    fitted, known = with_group_effects(short.fitted, batches, recount.drawn)
    fitted = with_imputation(fitted, learned.features, learned.design.sample)

    def held_out() -> HeldOutPredictions:
        held, rows = learned.held_out()
        own = fitted.scorer.score(learned.design.sample.cells_of(rows)).probabilities
        return replace(short.held_out(held, rows), in_sample=log(own))

    return Trained(fitted, counted, held_out, known)


def keys_for(plan: Plan, sampled: Labelled) -> list[Key]:
    columns = [column for column in plan.columns if column.reading]
    return [key for one in columns for key in FAMILIES[one.kind].keys(one.name, sampled, plan.settings)]


def sample_size(plan: Plan, sampled: Labelled) -> int:
    """As many rows as the weights can be fitted on in bounded memory."""
    if plan.settings.method == "classic":
        return 0
    rows = tuning_rows(plan, len(sampled.classes))
    if any(FAMILIES[plan.kinds[name]].has_words for name in plan.inputs()):
        rows *= HYPER.folds  # The n-grams learn from all folds, and the design matrix needs only one.
    return min(rows, _rows_that_fit(sampled.batch), HYPER.most_sample_rows)


def _rows_that_fit(batch: Batch) -> int:
    """A word of a text takes as much room as two other cells."""
    texts = [cells for cells in batch.cells.values() if isinstance(cells, pl.Series)]
    width = len(batch.cells) + sum(cells.estimated_size() for cells in texts) / max(batch.size, 1) / 3
    return max(int(_SAMPLE_CELLS / width), 1_000)


def _too_few_classes(plan: Plan, counted: Counted, classes: Levels) -> TallybayesError:
    if classes.names:
        blanks = (
            ", since blanks are no class. Fill them in" if counted.skipped else ". Add rows of another class"
        )
        return TallybayesError(
            f"The target {plan.target!r} has only one class, {classes.names[0]!r}{blanks}, "
            "or name another column with `target=`."
        )
    if counted.skipped:
        lacks = "both a class and a weight above 0" if plan.weight else "a class"
        return TallybayesError(f"No row has {lacks} in {plan.target!r}. Name another column with `target=`.")
    return TallybayesError("The table has column names but no rows. Add rows to learn from.")


def _held_out(fitted: Fitted, keys: Sequence[Key], counted: Counted) -> HeldOutPredictions | None:
    """A classic model's predictions for folds of the sample, each from the counts of the other rows."""
    sample = counted.reservoir.sample(fitted.classes)
    rows = sample.rows
    folds = stratified_turns(rows.y, np.arange(rows.batch.size)) % 5
    if fitted.plan.group or has_copies(rows, fitted.plan, sample.whole):
        folds = np.unique(together(rows, fitted.plan), return_inverse=True)[1] % 5
    if len(rows.classes) < 2 or folds.max() < 1 or np.bincount(rows.y, minlength=len(rows.classes)).min() < 2:
        return None
    scores, tested = [], []
    is_small = rows.batch.size < min(2_000, _rows_that_fit(rows.batch) / 100)
    for fold in range(5 if is_small else 1):
        model = classic_model(fitted.plan, add([count(rows.take(np.flatnonzero(folds != fold)), keys)]))
        tested.append(np.flatnonzero(folds == fold))
        # The sample may hold rare classes out of proportion, so the priors are the whole model's.
        scorer = Scorer(fitted.base, model.terms)
        scores.append(log(scorer.score(rows.batch.take(tested[-1])).probabilities))
    order = np.concatenate(tested)
    return HeldOutPredictions(np.hstack(scores), rows.y[order], sample.weights[order])
