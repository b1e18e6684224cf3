"""Making models: from data, from a file, or from other models."""

import os
from collections.abc import Iterable
from typing import Unpack

from msgspec.structs import replace

from tallybayes.analysis.data.leaks import giveaways
from tallybayes.analysis.model.summary import importances
from tallybayes.analysis.notes import issue_notes, leak_notes, model_notes, target_notes
from tallybayes.analysis.performance.metrics import outlook_of
from tallybayes.analysis.predictions.batches import DataIssues
from tallybayes.api.model import Model
from tallybayes.api.notes import log_notes
from tallybayes.api.options import TrainKeywords, train_options
from tallybayes.core import model_file
from tallybayes.core.errors import OptionError, TallybayesError
from tallybayes.families import suits
from tallybayes.learn import merging, training
from tallybayes.learn.passes import planning_sample
from tallybayes.learn.planning import plan_for
from tallybayes.learn.training import Stages, quietly
from tallybayes.learn.unused_words import with_unused_words
from tallybayes.sources import open_source

_SUSPECTS = 3


def train(
    data: object, target: str | None = None, *, progress: Stages = quietly, **options: Unpack[TrainKeywords]
) -> Model:
    """A model of the column `target`, by default the last one. The options are those of the command."""
    requested, reading = train_options(target, options)
    source = open_source(data, reading)
    plan, rows = plan_for(source, requested)
    trained = training.train(rows, plan, progress, with_outlook=True)
    fitted = with_unused_words(trained.fitted, source)
    if held_out := trained.held_out():
        fitted = replace(fitted, outlook=outlook_of(fitted, held_out))
    shares = importances(fitted)
    suspects = sorted(shares, key=lambda name: -shares[name])[:_SUSPECTS]
    notes = [
        *source.notes,
        *target_notes(target, plan),
        *issue_notes(DataIssues.of_counting(trained.counted), plan),
        *model_notes(fitted),
        *leak_notes(giveaways(plan, planning_sample(rows, plan), suspects), plan.target),
    ]
    return Model(fitted, log_notes(notes), source)


def load(path: str | os.PathLike[str]) -> Model:
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"load takes the path of a model file, not a {type(path).__name__}.")
    return Model(model_file.read(path, suits))


def merge(models: Iterable[Model | str | os.PathLike[str]]) -> Model:
    """The classic model of all the rows that these models, or model files, were trained on."""
    given = list(models)
    if not given:
        raise TallybayesError("There are no models to merge.")
    names = [f"model {number}" if isinstance(one, Model) else str(one) for number, one in enumerate(given, 1)]
    fitted = merging.merge([(one if isinstance(one, Model) else load(one)).fitted for one in given], names)
    return Model(fitted, log_notes(model_notes(fitted)))
