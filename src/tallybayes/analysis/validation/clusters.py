"""Rows that belong together are right or wrong together, so they tell less than as many separate rows."""

import numpy as np

from tallybayes.core.batch import Floats, Ints

# Groups that share a bucket count as one, which leaves the variance unbiased and the memory fixed.
_BUCKETS = 2**14


class Clusters:
    def __init__(self) -> None:
        self._sums = np.zeros((3, _BUCKETS))  # Of the weights, and of each loss.
        self._products = np.zeros((3, 3))  # Of the same, row by row.

    def add(self, hashes: Ints, losses: Floats, weights: Floats) -> None:
        """`losses` are [loss, row], and rows that belong together have one hash."""
        values, buckets = np.vstack([weights, losses * weights]), (hashes % _BUCKETS).astype(np.intp)
        self._sums += [np.bincount(buckets, one, _BUCKETS) for one in values]
        self._products += values @ values.T

    @property
    def design_effect(self) -> float:
        """How many times as large the variance of a mean loss is as for independent rows (Kish)."""
        totals, used = self._sums.sum(axis=1), np.count_nonzero(self._sums[0])
        if used < 2:
            return 1.0
        about_means = np.column_stack([-totals[1:] / totals[0], np.eye(2)])
        together = np.square(about_means @ self._sums).sum(axis=1) * used / (used - 1)
        apart = (about_means @ self._products @ about_means.T).diagonal()
        varies = apart > 1e-9 * self._products[0, 0]
        return float((together[varies] / apart[varies]).max(initial=1))
