"""Making one model of several that were trained on different rows."""

from collections.abc import Sequence

from tallybayes.core.adding import add
from tallybayes.core.errors import TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Key, Words
from tallybayes.learn.assembly import classic_model
from tallybayes.learn.classes import check_classes


def merge(models: Sequence[Fitted], names: Sequence[str]) -> Fitted:
    """`names` says how to call each model in a message."""
    first = models[0]
    for model, name in zip(models, names, strict=True):
        if not model.is_classic:
            raise TallybayesError(
                f"Cannot merge {name}: a tuned model's bins and weights can only be learned from rows. "
                "Add the other rows with `update`, or train the parts with `method='classic'`."
            )
        if fault := _difference(first, model):
            raise TallybayesError(f"Cannot merge {names[0]} and {name}: {fault}.")
    keys = [table.key for table in first.tally.tables]
    total = classic_model(first.plan, add([model.tally.about(keys) for model in models]))
    for model, name in zip(models[1:], names[1:], strict=True):
        check_classes(first.classes, model.tally.classes, total.classes, name)
    return total


def _difference(one: Fitted, other: Fitted) -> str | None:
    if one.plan.target != other.plan.target:
        return f"one predicts {one.plan.target!r} and the other {other.plan.target!r}"
    for setting in ("smoothing", "text_model", "priors"):
        ours, theirs = getattr(one.plan.settings, setting), getattr(other.plan.settings, setting)
        if ours != theirs:
            return f"they differ in {setting.replace('_', ' ')}, {ours} and {theirs}. Train both alike"
    kinds, other_kinds = ({c.name: c.kind for c in model.plan.columns if c.reading} for model in (one, other))
    for name in kinds | other_kinds:
        if kinds.get(name) != other_kinds.get(name):
            return (
                f"column {name!r} is {kinds.get(name, 'left out')} in one and "
                f"{other_kinds.get(name, 'left out')} in the other. Train both with the same `kinds=`"
            )
    keys = {table.key.subject: table.key for table in one.tally.tables}
    for table in other.tally.tables:
        if table.key.subject not in keys or not _alike(keys[table.key.subject], table.key):
            cause = (
                "read as Turkish in only one" if isinstance(table.key, Words) else "cut into different bins"
            )
            return f"column {table.key.columns[0]!r} was {cause}. Add the other rows with `update` instead"
    return None


def _alike(one: Key, other: Key) -> bool:
    return one.can_pool(other) and other.can_pool(one)
