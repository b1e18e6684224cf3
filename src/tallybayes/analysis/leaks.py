"""Columns that give the target away: so good alone that they were probably made from it, or after it."""

from collections.abc import Iterable

import numpy as np

from tallybayes.core.counting import Labelled, count
from tallybayes.core.keys import Key, Levels
from tallybayes.core.plan import Plan, Settings
from tallybayes.families.binned import equal_bins
from tallybayes.learn.evidence import weigh

_EXPLAINED = 0.88  # The share of the uncertainty about the class that one column removes.
_FEWEST_ROWS = 30


def giveaways(plan: Plan, sample: Labelled, columns: Iterable[str]) -> list[str]:
    shares = sample.totals[sample.totals > 0] / sample.totals.sum()
    if sample.batch.size < _FEWEST_ROWS or len(shares) < 2:
        return []
    readings = plan.inputs()
    keys: list[Key] = [
        Levels(name) if readings[name].type == "level" else equal_bins(name, sample, Settings())
        for name in columns
        if readings[name].type != "text"
    ]
    uncertainty = -sample.totals.sum() * shares @ np.log(shares)
    tables = count(sample, keys).tables
    return [table.key.columns[0] for table in tables if weigh(table).gain > _EXPLAINED * uncertainty]
