"""Choosing the largest of some values. Ties go to the earlier one, so the choice is the same everywhere."""

import numpy as np

from tallybayes.core.batch import Floats, Ints


def largest(values: Floats, most: int) -> Ints:
    """The indexes of at most so many of the largest values, in their own order."""
    return np.sort(np.argsort(-values, kind="stable")[:most])
