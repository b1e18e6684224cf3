"""Score bands: the rows in tenths by their probability, with what was predicted and what came true."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tallybayes.analysis.performance.metrics import Metrics, plain

_BANDS = 10


@dataclass(frozen=True)
class Band:
    """Every rate is the positive class's."""

    lowest: float  # The probabilities that its rows were given.
    highest: float
    points: tuple[int, int] | None  # For a scorecard: the fewest and the most.
    rows: float
    positives: float
    mean_predicted: float
    actual_rate: float
    caught: float  # The share of all positives that are in this band or a likelier one.


def bands_of(metrics: Metrics) -> list[Band]:
    """The likeliest first. Rows of one probability stay together. Empty unless there are two classes."""
    if (positive := metrics.outcomes.decision.positive) is None:
        return []
    ranking = metrics.rankings[positive]
    chances, sizes = ranking.probabilities, ranking.sizes
    scale, points = metrics.outcomes.points, None
    if scale:
        points = scale.of_probability(chances if scale.positive == positive else 1 - chances)
    # Rounding can give rows of the same points slightly different probabilities.
    starts = (
        np.arange(len(sizes)) if points is None else np.flatnonzero(np.diff(points, prepend=points[0] - 1))
    )
    tied = np.add.reduceat(sizes, starts)
    tenths = ((np.cumsum(tied) - tied / 2) / tied.sum() * _BANDS).astype(int)
    bounds = [*starts[np.diff(tenths, prepend=-1) > 0], len(sizes)]
    bands = []
    for start, end in pairwise(bounds):
        rows, hits = sizes[start:end].sum(), ranking.hits[start:end].sum()
        bands.append(
            Band(
                lowest=float(chances[end - 1]),
                highest=float(chances[start]),
                points=None
                if points is None
                else (int(points[start:end].min()), int(points[start:end].max())),
                rows=plain(rows),
                positives=plain(hits),
                mean_predicted=float(sizes[start:end] @ chances[start:end] / rows),
                actual_rate=float(hits / rows),
                caught=float(ranking.caught[end - 1] / (ranking.caught[-1] or 1)),
            )
        )
    return bands
