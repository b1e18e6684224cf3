"""Making one model of several that were trained on different rows."""

from collections.abc import Sequence

from msgspec.structs import replace

from tallybayes.core.errors import TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Key, Levels, Words, subject
from tallybayes.core.tally import Tally, add
from tallybayes.learn.assembly import classic_model


def merge(models: Sequence[Fitted], names: Sequence[str]) -> Fitted:
    """`names` says how to call each model in a message."""
    first = models[0]
    for model, name in zip(models, names, strict=True):
        if model.tuning:
            raise TallybayesError(
                f"Cannot merge {name}: a tuned model's bins and weights can only be learned from rows. "
                "Add the other rows with `update`, or train the parts with `method='classic'`."
            )
        if fault := _difference(first, model):
            raise TallybayesError(f"Cannot merge {names[0]} and {name}: {fault}.")
    return classic_model(first.plan, add([_in_order_of(first.tally, model.tally) for model in models]))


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
    keys = {subject(table.key): _without_names(table.key) for table in one.tally.tables}
    for table in other.tally.tables:
        if keys.get(subject(table.key)) != _without_names(table.key):
            cause = (
                "read as Turkish in only one" if isinstance(table.key, Words) else "cut into different bins"
            )
            return f"column {table.key.columns[0]!r} was {cause}. Add the other rows with `update` instead"
    return None


def _without_names(key: Key) -> Key:
    return key.named(()) if isinstance(key, Levels | Words) else key


def _in_order_of(first: Tally, tally: Tally) -> Tally:
    table_of = {subject(table.key): table for table in tally.tables}
    return replace(tally, tables=tuple(table_of[subject(table.key)] for table in first.tables))
