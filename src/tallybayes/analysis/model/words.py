"""How much each word of a text matters."""

from collections.abc import Sequence

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Words


def word_importances(fitted: Fitted, words: Sequence[str]) -> Floats:
    """Each word's share of how far the words move the odds: the root mean square over the training rows."""
    spreads = np.zeros(len(words))
    for term, table in zip(fitted.terms, fitted.counts, strict=True):
        if isinstance(term.key, Words):
            squares = term.squared_spreads(table, fitted.totals)
            squares[: Words.FIRST] = 0
            spreads += np.sqrt(squares[term.key.slots_of(words)])
    shares: Floats = spreads / (spreads.sum() or 1)
    return shares
