"""The methods that a validation tries: each turns a fold into something that predicts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

import msgspec
import numpy as np

from tallybayes.analysis.predictions.batches import Oddities
from tallybayes.analysis.validation.folds import Fold
from tallybayes.core.batch import Batch, Floats
from tallybayes.core.keys import Levels
from tallybayes.core.plan import Plan
from tallybayes.core.tally import Tally
from tallybayes.learn.assembly import classic_model, priors
from tallybayes.learn.training import Stages, train


@dataclass(frozen=True)
class Forecast:
    probabilities: Floats  # [class, row], for all the table's classes.
    oddities: Oddities = field(default_factory=Oddities)


Predictor: TypeAlias = Callable[[Batch], Forecast]


@dataclass(frozen=True)
class Lesson:
    """What a method is given to learn from."""

    fold: Fold
    tally: Tally | None  # The classic counts of the fold's rows, where adding them up has spared a pass.
    classes: Levels  # Of the whole table. The fold may lack some.
    totals: Floats  # The fold's weight in each of them.
    stages: Stages


Learner: TypeAlias = Callable[[Lesson], Predictor]


def commonest_class(plan: Plan, lesson: Lesson) -> Predictor:
    shares = fold_priors(plan, lesson)
    return lambda batch: Forecast(np.repeat(shares[:, None], batch.size, axis=1))


def naive_bayes(plan: Plan, lesson: Lesson) -> Predictor:
    if np.count_nonzero(lesson.totals) < 2:
        return commonest_class(plan, lesson)
    if plan.settings.priors:
        named = zip(lesson.classes.names, fold_priors(plan, lesson).tolist(), lesson.totals, strict=True)
        present = {name: prior for name, prior, total in named if total}
        plan = msgspec.structs.replace(plan, settings=msgspec.structs.replace(plan.settings, priors=present))
    if plan.settings.method == "classic" and lesson.tally:
        fitted = classic_model(plan, lesson.tally)
    else:
        fitted = train(lesson.fold, plan, lesson.stages).fitted
    scorer, size = fitted.scorer, len(lesson.classes.names)
    places = lesson.classes.indexes_of(fitted.classes.names)

    def predict(batch: Batch) -> Forecast:
        scored = scorer.score(batch)
        probabilities = np.zeros((size, batch.size))
        np.add.at(probabilities, places, scored.probabilities)
        return Forecast(probabilities, Oddities.of_scoring(scored))

    return predict


def fold_priors(plan: Plan, lesson: Lesson) -> Floats:
    """The priors, set or counted, shared out among the classes that the fold has."""
    shares = np.where(lesson.totals > 0, priors(plan, lesson.classes, lesson.totals + 1e-300), 0)
    shares = shares if shares.any() else lesson.totals
    normalised: Floats = shares / shares.sum()
    return normalised
