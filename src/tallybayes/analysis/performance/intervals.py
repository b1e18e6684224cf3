"""95% intervals: how far the headline figures would move on another draw of as many test rows."""

import math
from typing import NamedTuple

import numpy as np

from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.analysis.performance.rankings import Ranking

Z = 1.959964  # The standard errors that hold 95% of a bell curve.


class Interval(NamedTuple):
    low: float
    high: float


def intervals_of(metrics: Metrics) -> dict[str, Interval]:
    """By the name of the figure: accuracy, log_loss and, where there is one, auc."""
    outcomes = metrics.outcomes
    # Kish's effective number of rows, which is their number when they are independent and of equal weight.
    rows = metrics.rows**2 / outcomes.squared_weights / outcomes.design_effect
    variance = max(outcomes.losses[1] / metrics.rows - metrics.log_loss**2, 0)
    margin = Z * math.sqrt(variance / max(rows - 1, 1))
    intervals = {
        "accuracy": wilson(metrics.accuracy, rows),
        "log_loss": Interval(max(metrics.log_loss - margin, 0.0), metrics.log_loss + margin),
    }
    if metrics.auc is not None:
        # The mean of the classes' errors bounds the error of their mean, however they are correlated.
        error = np.mean(
            [_auc_error(one, rows / metrics.rows) for one in metrics.judged if one.auc is not None]
        )
        intervals["auc"] = _auc_interval(metrics.auc, float(error), rows)
    return intervals


def wilson(share: float, rows: float) -> Interval:
    """Wilson's score interval, which stays within 0 and 1 and is not empty at either."""
    centre = share + Z**2 / (2 * rows)
    margin = Z * math.sqrt(max(share * (1 - share), 0) / rows + (Z / (2 * rows)) ** 2)
    low, high = ((centre + sign * margin) / (1 + Z**2 / rows) for sign in (-1, 1))
    return Interval(float(min(max(low, 0), share)), float(max(min(high, 1), share)))


def _auc_error(ranking: Ranking, rows_per_weight: float) -> float:
    """DeLong's standard error, from the share of the other side that each row is ranked above."""
    variance = 0.0
    for own, rest, above in (
        (ranking.hits, ranking.others, ranking.false_alarms),
        (ranking.others, ranking.hits, ranking.caught),
    ):
        places = (above - rest / 2) / rest.sum()
        spread = own @ (places - own @ places / own.sum()) ** 2 / own.sum()
        variance += spread / max(own.sum() * rows_per_weight - 1, 1)
    return math.sqrt(variance)


def _auc_interval(auc: float, error: float, rows: float) -> Interval:
    """As for a share that has this error. A perfect ranking shows none, yet has some."""
    return wilson(auc, auc * (1 - auc) / error**2 if error > 1e-9 and 0 < auc < 1 else rows)
