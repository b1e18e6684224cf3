"""What the exports with typed inputs share. A number is a double, and a date its seconds since 1970."""

from collections.abc import Sequence
from typing import NamedTuple

from tallybayes.core.errors import TallybayesError
from tallybayes.core.fitted import Fitted
from tallybayes.core.measures import DAY, Measure
from tallybayes.core.reading import Reading
from tallybayes.export.levels import refuse_texts


class Division(NamedTuple):
    """Turns x into the whole quotient, or else the remainder, of (times × x + plus) / divisor."""

    divisor: int
    times: int = 1
    plus: int = 0
    remainder: bool = False


_DAYS, _FROM_ONE = Division(DAY), Division(1, plus=1)
# The steps from seconds to each part of a date.
DATE_PARTS: dict[Measure, tuple[Division, ...]] = {
    "hour": (Division(3600), Division(24, remainder=True)),
    "weekday": (_DAYS, Division(7, plus=3, remainder=True), _FROM_ONE),
    # After Neri and Schneider (2023), in years that begin on 1 March of the year 0, 719,468 days before 1970.
    "month": (
        _DAYS,
        Division(146_097, 4, 4 * 719_468 + 3, remainder=True),
        Division(4),  # The day of the century,
        Division(1_461, 4, 3, remainder=True),
        Division(4),  # and of the year.
        Division(153, 5, 2),
        Division(12, plus=2, remainder=True),
        _FROM_ONE,
    ),
}


def typed_inputs(fitted: Fitted, form: str, outputs: Sequence[str] = ()) -> dict[str, Reading]:
    """The columns that the model uses, in the order of the table. It refuses what `form` cannot hold."""
    scorer = fitted.scorer
    inputs = {name: reading for name, reading in fitted.plan.inputs().items() if name in scorer.columns}
    split = {term.key.columns[0] for term in scorer.all_terms if not term.key.description()}
    refuse_texts(form, [name for name, reading in inputs.items() if reading.type == "text" or name in split])
    if not inputs:
        raise TallybayesError(
            f"The model uses no column, so {form} would have no input. Every row gets the prior."
        )
    if taken := [name for name in inputs if name in outputs]:
        raise TallybayesError(
            f"{form} needs the name {taken[0]!r} for an output. Rename that column, and train again."
        )
    return inputs


def free_prefix(names: list[str]) -> str:
    """For the names of intermediate values: one that none of these begins with."""
    prefix = "step"
    while any(name.startswith(prefix) for name in names):
        prefix += "_"
    return prefix
