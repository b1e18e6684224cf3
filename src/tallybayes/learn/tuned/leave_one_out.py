"""Leave-one-out features: what a table says of each row when that row's own count is taken out of it."""

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.learn.tuned.sample import TuningSample
from tallybayes.learn.tuned.smoothing import SmoothedTable


def loo_features(sample: TuningSample, table: SmoothedTable, out: Floats) -> None:
    """Fills `out[power, class, row]`. Only a row's own class changes when it is left out."""
    placed = sample.placed(table.table.key)
    y, own, slots = sample.y, sample.own, placed.slots
    if placed.rows is not None:
        y, own = y[placed.rows], None if own is None else own[placed.rows]
    if own is None and table.scores.size < 4 * len(slots):
        # There are fewer cells than rows to take logarithms of.
        cells = np.flatnonzero(table.table.counts)
        by_cell = np.zeros(table.scores.size, np.float32)
        by_cell[cells] = table.loo_scores(*np.divmod(cells, sample.classes), 1)
        own_scores = by_cell.take(np.multiply(slots, sample.classes, dtype=np.intp) + y)
    else:
        own_scores = table.loo_scores(slots, y, 1 if own is None else own)
    by_class = table.scores.T.astype(np.float32, order="C")
    if placed.rows is None:
        by_class.take(slots, axis=1, out=out[0], mode="clip")
        out[0].ravel()[sample.true_cells] = own_scores
        return
    assert placed.x is not None
    for index, scores in enumerate(by_class):
        out[0, index] = np.bincount(placed.rows, np.where(y == index, own_scores, scores[slots]), sample.size)
    out[0] -= out[0].mean(axis=0)
    out[1] = out[0] * placed.x[: sample.size]
