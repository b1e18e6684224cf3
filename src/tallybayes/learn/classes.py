"""What `update` and `merge` may do to a model's classes."""

from collections.abc import Sequence

from tallybayes.core.answers import are_answers
from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.keys import Levels
from tallybayes.core.spelling import fold


def check_classes(before: Levels, added: Sequence[str], after: Levels, where: str) -> None:
    """New classes are welcome. But programs ask for a class by name, so none is renamed or counted twice."""
    folded, kept = set(map(fold, added)), set(map(fold, after.names))
    # A yes and a no beside two other classes are those two respelled.
    respelled = (
        len(before.names) == 2
        and are_answers(folded)
        and not all(name.isdigit() for name in (*before.names, *folded))
        and folded.isdisjoint(map(fold, before.slot_by_spelling))
    )
    if respelled or not kept.issuperset(map(fold, before.names)):
        raise TallybayesError(
            f"{where} has the classes {listed(added)}, and the model {listed(before.names)}. "
            "Spell them alike."
        )
