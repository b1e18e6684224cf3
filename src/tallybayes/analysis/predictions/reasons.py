"""Each row's strongest reasons for the class that was chosen, for whole batches."""

import numpy as np
import polars as pl

from tallybayes.analysis.predictions.batches import parts_of
from tallybayes.analysis.predictions.words import strongest_words
from tallybayes.core.batch import Batch, Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK_LABEL, Placer, Words
from tallybayes.core.terms import Term

_LEANS_AT_ONCE = 4_000_000


def strongest_reasons(
    fitted: Fitted, batch: Batch, probabilities: Floats, chosen: Ints, most: int
) -> list[pl.Series]:
    """For each rank, the table that most favours each row's class over its nearest rival, if any."""
    width, parts = max(len(fitted.scorer.terms), len(probabilities)), []
    for part in parts_of(batch.size, width, _LEANS_AT_ONCE):
        rows = np.arange(batch.size)[part]
        parts.append(_reasons(fitted, batch.take(rows), probabilities[:, rows], chosen[rows], most))
    return [pl.concat(ranked) for ranked in zip(*parts, strict=True)]


def _reasons(fitted: Fitted, batch: Batch, probabilities: Floats, chosen: Ints, most: int) -> list[pl.Series]:
    terms, rows = fitted.scorer.terms, np.arange(batch.size)
    probabilities[chosen, rows] = -1
    rivals = probabilities.argmax(axis=0)
    leans = np.empty((batch.size, len(terms)), np.float32)
    for lean, added in zip(leans.T, fitted.scorer.contributions(batch), strict=True):
        lean[:] = added[chosen, rows].clip(-1e3) - added[rivals, rows].clip(-1e3)
    best = np.empty((most, batch.size), np.intp)
    strengths = np.empty((most, batch.size), np.float32)
    for rank in range(most):
        best[rank] = leans.argmax(axis=1)
        strengths[rank] = leans[rows, best[rank]]
        leans[rows, best[rank]] = 0
    best[strengths < 0.005] = -1
    placer = Placer(batch)
    texts: list[pl.Series] = [pl.Series([None], dtype=pl.String)]
    places = np.zeros(best.shape, np.intp)
    for index in np.unique(best[best >= 0]):
        ranks, users = np.nonzero(best == index)
        values, codes = _values(terms[index], placer, users, chosen, rivals)
        places[ranks, users] = sum(map(len, texts)) + codes
        texts.append(f"{terms[index].key.title}: " + values)
    named = pl.concat(texts)
    factors = np.exp(strengths.clip(max=np.log(9999.0)).astype(float)).round(1)
    pairs = zip(places, factors, strict=True)
    return [named.gather(place) + " (×" + pl.Series(factor).cast(pl.String) + ")" for place, factor in pairs]


def _values(term: Term, placer: Placer, rows: Ints, chosen: Ints, rivals: Ints) -> tuple[pl.Series, Ints]:
    """What the term saw in these rows, as distinct texts and the index of each row's."""
    key = term.key
    if key.is_interaction or (key.is_discrete and key.singles[0].reads != "number"):
        slots, codes = np.unique(placer(key).slots[rows], return_inverse=True)
    elif isinstance(key, Words):
        words, codes = strongest_words(term, placer(key), chosen, rivals)
        return words, codes[rows]
    else:
        values = pl.Series(placer.batch.numbers(key.columns[0])[rows], nan_to_null=True).cast(pl.String)
        return values.str.strip_suffix(".0").fill_null(BLANK_LABEL), np.arange(len(rows))
    return pl.Series([key.label(slot) for slot in slots.tolist()], dtype=pl.String), codes
