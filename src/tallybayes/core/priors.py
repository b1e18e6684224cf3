"""The classes' prior probabilities."""

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.keys import OTHER, Levels
from tallybayes.core.plan import Plan


def class_weights(plan: Plan, classes: Levels, totals: Floats) -> Floats:
    """What a row of each class counts for, so that rows with these totals have the priors that were set."""
    if not plan.settings.priors:
        return np.ones(len(totals))
    shares = np.where(totals > 0, priors(plan, classes, totals), 0)
    weights: Floats = shares / (shares.sum() or 1) * totals.sum() / np.where(totals > 0, totals, 1)
    return weights if weights.any() else np.ones(len(totals))


def priors(plan: Plan, classes: Levels, totals: Floats) -> Floats:
    """The classes' shares of the rows. Where some are set by hand, the others share what is left."""
    if plan.has_even_priors:
        totals = np.ones(len(totals))
    if not plan.settings.priors:
        counted: Floats = totals / totals.sum()
        return counted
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
