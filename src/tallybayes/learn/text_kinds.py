"""Whether a column of strings is free text, short text or plain categories."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import islice

from tallybayes.core.folded_words import UNSPACED

_FEWEST_VALUES = 20  # Fewer are a list to choose from.
_MOST_JUDGED = 5_000  # Of the distinct values.
_NEW_VALUES = 0.01  # The share of rows whose value occurs once, which is the chance that the next is new.
_LONG = 6  # Words. From here a value that recurs is a sentence that was pasted, and no name.
_UNSPACED = re.compile(f"[{UNSPACED}\u30a0-\u30ff]")
_WORD = re.compile(rf"[^\W{UNSPACED}]+|[{UNSPACED}]{{2}}")


def text_kind(totals: Mapping[str, float], seldom_recur: bool, is_tuned: bool) -> tuple[str, str] | None:
    """The kind and the reason, from the weight of each value. None for categories."""
    filled = sum(totals.values())
    unspaced = any(map(_UNSPACED.search, islice(totals, 100)))
    words = sum(weight * _word_count(value, unspaced) for value, weight in totals.items()) / filled
    variety = len(totals) / filled
    is_free = words >= 2 and seldom_recur if words < 3 else variety > 0.5 or (words >= 5 and len(totals) > 30)
    is_open = (
        len(totals) >= _FEWEST_VALUES and sum(one <= 1 for one in totals.values()) > _NEW_VALUES * filled
    )
    if is_tuned and is_open and not seldom_recur and words < _LONG and (is_free or _share_words(totals)):
        return "short_text", "short texts that recur"
    return ("text", "free text") if is_free else None


def _word_count(value: str, unspaced: bool) -> float:
    """Where a script has no spaces, about two characters make a word."""
    return max(value.count(" ") + 1, len(_UNSPACED.findall(value)) / 2 if unspaced else 0)


def _share_words(totals: Mapping[str, float]) -> bool:
    """Whether most values have a word that some others have too. One that all have tells nothing."""
    values = [set(_WORD.findall(value.casefold())) for value in islice(totals, _MOST_JUDGED)]
    counts = Counter(word for words in values for word in words)
    shared = {word for word, count in counts.items() if 1 < count < 0.9 * len(values)}
    return sum(not shared.isdisjoint(words) for words in values) > len(values) / 2
