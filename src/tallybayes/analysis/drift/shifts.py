"""How far a column's new rows lie from training's, and whether that is more than chance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from tallybayes.analysis.drift.reference import Reference, moments_of
from tallybayes.core.batch import Floats
from tallybayes.core.chance import dependence
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK, OTHER, Key, number
from tallybayes.core.tally import Table

Tables: TypeAlias = Mapping[Key, Table]  # Of new rows, by the keys of the references.

MATTERS = 0.1  # The PSI from which credit scoring customarily looks into a column.
_EMPTY_SHARE = 1e-4  # Stands for 0, at which the PSI is infinite.
_FALSE_ALARMS = 0.001  # The chance of any in one run.


@dataclass(frozen=True)
class Shift:
    psi: float
    size: float  # The PSI of the comparison that `p_value` is of.
    p_value: float

    def is_real(self, tests: int, least: float = MATTERS) -> bool:
        """Whether it is large enough, and more than chance would give in any of so many tests."""
        return self.size >= least and self.p_value * tests < _FALSE_ALARMS


def psi(expected: Floats, actual: Floats) -> float:
    """The population stability index of two sets of counts: Σ (a − e) × ln(a / e), over their shares."""
    e, a = (np.where(one > 0, one / (one.sum() or 1), _EMPTY_SHARE) for one in (expected, actual))
    return float((a - e) @ np.log(a / e))


def expected_sizes(reference: Reference, now: Floats) -> Floats:
    """Among many levels, new rows may bring unseen ones as often as training had single ones (Good, 1953)."""
    sizes = reference.sizes.copy()
    if reference.singletons:
        unseen = min(reference.singletons, sizes[-1], now[OTHER] / now.sum() * sizes.sum())
        sizes[[OTHER, -1]] += unseen, -unseen
    return sizes


def shift_of(reference: Reference, fitted: Fitted, tables: Tables, rows: float, least: float = 0) -> Shift:
    """A difference whose PSI is under `least` is not tested."""
    # Kish's effective sample size. New rows count for no more than that, since they often repeat one another.
    training_rows = fitted.tally.rows * fitted.totals.sum() / (fitted.totals @ fitted.class_weights**2)
    rows = min(rows, training_rows)
    table = tables[reference.key]
    before, now = _shares(expected_sizes(reference, table.sizes)), _shares(table.sizes)
    index = psi(before, now)

    def judged(before: Floats, now: Floats, size: float | None = None) -> Shift:
        if (size := psi(before, now) if size is None else size) < least:
            return Shift(index, size, 1)
        return Shift(index, size, _p_value(dependence(np.array([before * training_rows, now * rows]))))

    if reference.is_date and _mean_slot(now) > _mean_slot(before):
        # Time passes, so later dates are no news. Only their blanks are.
        before, now = (np.array([one[BLANK], one[BLANK + 1 :].sum()]) for one in (before, now))
        return judged(before, now)
    if reference.moments and before[-1] and now[-1]:
        # For two bell curves of one width, the PSI is the square of their distance in standard deviations.
        mean, variance = reference.moments
        apart = min((_mean(table) - mean) ** 2 / max(variance, (mean * 1e-9) ** 2, 1e-100), 100)
        index += apart
        # The mean of skewed numbers strays further than a bell curve's would, hence the 2.
        z = math.sqrt(apart / (1 / before[-1] / training_rows + 1 / now[-1] / rows) / 2)
        shifts = [judged(before, now), Shift(index, apart, _p_value(z))]
    else:
        shifts = [judged(before, now, index)]
    # The outer bins have no ends, so they do not show a 1 that has become 12.
    if beyond := beyond_share(reference, tables):
        shifts.append(judged(np.array([1, 0]), np.array([1 - beyond, beyond])))
    return min(shifts, key=lambda shift: (shift.size < MATTERS, shift.p_value))


def beyond_share(reference: Reference, tables: Tables) -> float | None:
    if not reference.range_key:
        return None
    _, below, _, above = _shares(tables[reference.range_key].sizes)
    return min(float(below + above), 1)


def main_change(reference: Reference, tables: Tables) -> str:
    """The line that has gained most, in words."""
    table = tables[reference.key]
    before, now = _shares(expected_sizes(reference, table.sizes)), _shares(table.sizes)
    slot, beyond = int(np.argmax(now - before)), beyond_share(reference, tables) or 0
    if reference.range and not reference.is_date and beyond > (now - before)[slot] / 2:
        low, high = map(number, reference.range)
        return f"{beyond:.0%} of the rows lie outside training's range, {low} to {high}"
    if reference.moments and now[-1] and abs(now[BLANK] - before[BLANK]) < 0.1:
        return f"its mean is {_mean(table):.4g}, against {reference.moments[0]:.4g} in training"
    verb = "have a length of" if reference.key.reads == "text" and slot else "are"
    return (
        f"{now[slot]:.0%} of the rows {verb} {reference.label(slot)}, against {before[slot]:.0%} in training"
    )


def _shares(sizes: Floats) -> Floats:
    shares: Floats = sizes / sizes.sum()
    return shares


def _p_value(z: float) -> float:
    return math.erfc(z / math.sqrt(2)) / 2


def _mean(table: Table) -> float:
    return moments_of(table, np.ones(table.counts.shape[1]))[0]


def _mean_slot(shares: Floats) -> float:
    filled = shares[BLANK + 1 :]
    return float(filled @ np.arange(len(filled)) / (filled.sum() or 1))
