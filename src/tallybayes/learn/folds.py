"""Stratified folds."""

import numpy as np

from tallybayes.core.batch import Ints


def stratified_turns(y: Ints, order: Ints) -> Ints:
    """Each row's turn when the rows, in that order, are sorted by class. A turn % k is one of k folds."""
    turns: Ints = np.empty(len(y), np.intp)
    turns[order[np.argsort(y.astype(np.int16).take(order), kind="stable")]] = np.arange(len(y))
    return turns
