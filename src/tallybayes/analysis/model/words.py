"""How much each word of a text matters."""

from collections.abc import Sequence

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Words
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term

_KEYWORDS = 8
_LEAST_LEAN = 0.2  # In log odds. Words such as "the" lean a little, and would win by being common.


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


def keywords(term: Term, table: Table) -> list[list[str]]:
    """For each class, the words and phrases that most favour it over every other, and are not rare."""
    key, ngrams = term.key, term.ngrams
    assert isinstance(key, Words)
    names, counts = list(key.names), table.sizes[key.FIRST :]
    scores = term.typical_scores(table)[key.FIRST :].clip(-30)
    if ngrams:
        pairs = [at for at, name in enumerate(ngrams.names) if " " in name.strip()]
        phrases = [ngrams.names[at] for at in pairs]
        names, counts = names + phrases, np.concatenate([counts, ngrams.counts[pairs]])
        scores = np.vstack([scores, ngrams.typical_scores(phrases)])
    if scores.shape[1] < 2:
        return [[]]
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    merits = (first - second) * np.sqrt(counts) * (first - second > _LEAST_LEAN)
    found: list[list[str]] = [[] for _ in scores.T]
    order = np.argsort(-merits, kind="stable")[: np.count_nonzero(merits > 0)]
    for at, favoured in zip(order.tolist(), scores.argmax(axis=1)[order].tolist(), strict=True):
        if len(found[favoured]) < _KEYWORDS and all(word[0].isalnum() for word in names[at].split()):
            found[favoured].append(ngrams.spelled(names[at]) if ngrams else names[at])
    return found
