"""From counts, and for the tuned method its weights, to a fitted model."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tallybayes.core.batch import Floats
from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.fitted import Fitted, Tuning, classes_of
from tallybayes.core.keys import OTHER, Levels
from tallybayes.core.plan import Plan
from tallybayes.core.tally import Tally
from tallybayes.families import FAMILIES
from tallybayes.families.base import log
from tallybayes.learn.witnesses import Witness


def merged(plan: Plan, tally: Tally) -> tuple[Levels, Tally]:
    """The classes, and the tally with one slot for all the spellings of a class or level."""
    classes = classes_of(dict(zip(tally.classes, tally.totals.tolist(), strict=True)), plan)
    return classes, tally.merged_spellings(classes)


def classic_model(plan: Plan, tally: Tally) -> Fitted:
    classes, counts = merged(plan, tally)
    kind_of = {column.name: column.kind for column in plan.columns}
    terms = tuple(
        FAMILIES[kind_of[table.key.columns[0]]].estimate(table, plan.settings) for table in counts.tables
    )
    return Fitted(plan, classes, log(priors(plan, classes, counts.totals)), terms, tally)


def tuned_model(
    plan: Plan, classes: Levels, tally: Tally, witnesses: Sequence[Witness], tuning: Tuning
) -> Fitted:
    """Witnesses past the tally's tables are new joins, whose counts are added to it."""
    totals = tally.onto([], classes).totals
    parts = [
        one.term(tuned, totals / totals.sum()) for one, tuned in zip(witnesses, tuning.tables, strict=True)
    ]
    base = log(priors(plan, classes, totals)) + tuning.biases + sum(moved for _, moved in parts)
    # The tally keeps each spelling of a class apart. A new join's counts go under the class's name.
    spelled = np.array(tally.classes, object) == np.array(classes.names, object)[:, None]
    places = spelled.argmax(axis=1)
    joins = []
    for witness in witnesses[len(tally.tables) :]:
        counts = np.zeros((witness.key.size, len(tally.classes)))
        counts[:, places] = witness.table.counts
        joins.append(replace(witness.table, counts=counts))
    tally = replace(tally, tables=(*tally.tables, *joins))
    return Fitted(plan, classes, base, tuple(term for term, _ in parts), tally, tuning)


def priors(plan: Plan, classes: Levels, totals: Floats) -> Floats:
    """The classes' shares of the rows. Where some are set by hand, the others share what is left."""
    shares = np.full(len(totals), np.nan)
    for name, prior in plan.settings.priors.items():
        if (slot := classes.slot_of(name)) == OTHER:
            raise TallybayesError(
                f"--prior names the class {name!r}, but the classes are {listed(classes.names)}."
            )
        shares[slot - classes.FIRST] = prior
    free, given = np.isnan(shares), np.nansum(shares)
    if given > 1.015 or (not free.any() and given < 0.985):
        raise TallybayesError(
            f"The priors add up to {given:g}. Make them add up to 1, or leave one class out."
        )
    shares[free] = max(1 - given, 0) * totals[free] / (totals[free].sum() or 1)
    shares /= shares.sum()
    return shares
