"""From counts, and for the tuned method its weights, to a fitted model."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tallybayes.core.batch import Floats
from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.fitted import Fitted, Tuning, classes_of
from tallybayes.core.keys import BLANK, OTHER, Levels, Words
from tallybayes.core.plan import Plan
from tallybayes.core.tally import Table, Tally
from tallybayes.families import FAMILIES
from tallybayes.families.base import log
from tallybayes.learn.witnesses import Witness


def merged(plan: Plan, tally: Tally) -> tuple[Levels, Tally]:
    """The classes, and the tally with one slot for all the spellings of a class or level."""
    classes = classes_of(dict(zip(tally.classes, tally.totals.tolist(), strict=True)), plan)
    return classes, tally.merged_spellings(classes)


def classic_model(plan: Plan, tally: Tally) -> Fitted:
    classes, counts = merged(plan, tally)
    kind_of = plan.kinds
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
    terms = tuple(term for term, _ in parts)
    biases = tuning.biases + sum(moved for _, moved in parts)
    # A sum over words has no natural zero, so the bias that offsets it goes with it. A blank text then
    # leaves the prior. Where training had blank texts, the table of lengths has learned what they mean.
    texts = [term for term, one in zip(terms, witnesses, strict=True) if _is_always_written(one.table)]
    for term in texts:
        term.coefficients[0, Words.WRITTEN] = biases / len(texts)
    base = log(priors(plan, classes, totals)) + (0 if texts else biases)
    joins = [_by_spellings(one.table, classes, tally.classes) for one in witnesses[len(tally.tables) :]]
    return Fitted(plan, classes, base, terms, replace(tally, tables=(*tally.tables, *joins)), tuning)


def _is_always_written(table: Table) -> bool:
    return isinstance(table.key, Words) and not table.counts[BLANK].any()


def _by_spellings(table: Table, classes: Levels, spellings: tuple[str, ...]) -> Table:
    """A tally keeps each spelling of a class apart. These counts go under the class's name."""
    counts = np.zeros((table.key.size, len(spellings)))
    counts[:, Levels("", spellings).indexes_of(classes.names)] = table.counts
    return Table(table.key, counts)


def priors(plan: Plan, classes: Levels, totals: Floats) -> Floats:
    """The classes' shares of the rows. Where some are set by hand, the others share what is left."""
    if plan.has_even_priors:
        totals = np.ones(len(totals))
    shares = np.full(len(totals), np.nan)
    for name, prior in plan.settings.priors.items():
        if (slot := classes.slot_of(name)) == OTHER:
            raise TallybayesError(
                f"`priors=` names the class {name!r}, but the classes are {listed(classes.names)}."
            )
        if not np.isnan(shares[slot - classes.FIRST]):
            raise TallybayesError(f"`priors=` names the class {name!r} twice.")
        shares[slot - classes.FIRST] = prior
    free, given = np.isnan(shares), np.nansum(shares)
    if given > 1.015 or (not free.any() and given < 0.985):
        raise TallybayesError(
            f"The priors add up to {given:g}. Make them add up to 1, or leave one class out."
        )
    shares[free] = max(1 - given, 0) * totals[free] / (totals[free].sum() or 1)
    shares /= shares.sum()
    return shares
