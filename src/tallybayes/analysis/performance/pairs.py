"""Whether one model's lead over another is more than noise, from their losses on the same rows."""

from collections.abc import Sequence

import numpy as np

from tallybayes.analysis.performance.intervals import Z
from tallybayes.core.batch import Flags, Floats, Ints

DECISIONS, PROBABILITIES = 0, 1  # The two losses: mistakes or their cost, and log loss.


class Pairs:
    """Sums from which the difference between any two models, row by row, gets its standard error."""

    def __init__(self, models: int) -> None:
        self._sums = np.zeros((2, models))
        self._products = np.zeros((2, models, models))
        self._weights = np.zeros(2)  # Their sum, and that of their squares.

    def add(self, by_model: Sequence[Floats], weights: Floats) -> None:
        """Each model's losses are [loss, row]."""
        losses = np.stack(by_model, axis=1)
        self._sums += losses @ weights
        self._products += (losses * weights) @ losses.transpose(0, 2, 1)
        self._weights += weights.sum(), weights @ weights

    def absorb(self, other: "Pairs") -> None:
        self._sums += other._sums
        self._products += other._products
        self._weights += other._weights

    def is_tied(self, loss: int) -> bool:
        """Whether the best two did equally well."""
        first, second = np.sort(self._sums[loss] / self._weights[0])[:2]
        return bool(second - first <= 1e-12)

    def standings(self, loss: int, inflation: float = 1) -> tuple[Ints, Flags]:
        """The models from best to worst, and whether each is within noise of the best."""
        total, squares = self._weights
        means, products = self._sums[loss] / total, self._products[loss] / total
        order = np.lexsort((self._sums[PROBABILITIES], means.round(12)))
        best = order[0]
        gaps = means - means[best]
        variances = (products.diagonal() - 2 * products[best] + products[best, best] - gaps**2).clip(0)
        rows = total**2 / squares
        errors = np.sqrt(variances * inflation / max(rows - 1, 1))
        # A few rows that agree by chance show no variance at all.
        return order, (gaps <= Z * errors + 1e-12) | (rows < Z**2)
