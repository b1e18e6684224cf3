"""Everything that scoring and display take for granted of a model, checked for one that was read."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.fitted import Fitted, Tuning
from tallybayes.core.keys import Bins, Join, Key, Levels, Numeric, Vocabulary, Words, single_keys
from tallybayes.core.plan import IGNORE
from tallybayes.core.reading import CellType
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term

Suits: TypeAlias = Callable[[str, Key], bool]  # Whether a kind of column is counted by such a key.


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _numbers(array: Floats | None, shape: tuple[int, ...], low: float = -1e250, high: float = 1e250) -> bool:
    return array is not None and array.shape == shape and bool(((array >= low) & (array <= high)).all())


def check(fitted: Fitted, suits: Suits) -> None:
    """Raises a ValueError that names the fault."""
    tally, classes, settings = fitted.tally, len(fitted.classes.names), fitted.plan.settings
    _check_names(fitted.classes)
    _require(_numbers(fitted.base, (classes,), -np.inf) and np.isfinite(fitted.base).any(), "bad base scores")
    _require(_numbers(tally.totals, (len(tally.classes),), 1e-300) and tally.rows > 0, "bad class totals")
    found = set(fitted.classes.indexes_of(tally.classes))
    _require(found == set(range(classes)), "the tally's classes are not the model's")
    sizes = [reading.size for reading in fitted.plan.inputs().values()]
    _require(all(not size or 1e-101 < size < 1e101 for size in sizes), "bad sizes of numbers")
    _require(0 <= settings.smoothing <= 1e15 and settings.max_joins >= 0, "bad settings")
    _require(all(0 <= prior <= 1 for prior in settings.priors.values()), "bad priors")
    _require(fitted.plan.target_reading.type == "level", "the target is not read as classes")
    _require(fitted.plan.weight not in ("", fitted.plan.target, *fitted.plan.inputs()), "bad weight column")
    _require(len(fitted.terms) == len(tally.tables), "terms and tables do not pair up")
    types = {name: reading.type for name, reading in fitted.plan.inputs().items()}
    counted = {term.key.columns[0] for term in fitted.terms if not isinstance(term.key, Join)}
    named = {column.name for column in fitted.plan.columns if column.kind != IGNORE}
    _require(counted == named == types.keys() != set(), "the plan's columns are not those that were counted")
    _require(
        len(fitted.kinds.keys() - {fitted.plan.target}) == len(fitted.plan.columns), "a column stands twice"
    )
    for term, table in zip(fitted.terms, tally.tables, strict=True):
        _check_key(term.key, types)
        _check_key(table.key, types)
        for part in single_keys(term.key):
            _require(suits(fitted.kinds[part.column], part), f"{part.column!r} is of no such kind")
        _check_term(term, classes)
        _check_table(table, term.key, len(tally.classes))
    _require((fitted.tuning is None) == (settings.method == "classic"), "the tuning does not suit the method")
    if fitted.tuning:
        _check_tuning(fitted.tuning, fitted.terms, classes)


def _check_names(key: Vocabulary) -> None:
    names = set(key.names)
    _require(len(names) == len(key.names), f"{key.column!r} lists a name twice")
    if isinstance(key, Levels):
        known = all(name in names and other not in names for other, name in key.aliases)
        _require(known, f"{key.column!r} has a spelling of no level")


def _check_key(key: Key, types: dict[str, CellType]) -> None:
    for part in single_keys(key):
        if isinstance(part, Bins):
            needed = {"value": "number", "length": "text"}.get(part.measure, "date")
        else:
            needed = {Levels: "level", Words: "text", Numeric: "number"}[type(part)]
        _require(types.get(part.column) == needed, f"the plan has no {needed} column {part.column!r}")
        if isinstance(part, Vocabulary):
            _check_names(part)


def _check_term(term: Term, classes: int) -> None:
    key, powers = term.key, len(np.atleast_1d(term.coefficients))
    most = 3 if isinstance(key, Numeric) else 2 if isinstance(key, Words) and key.once else 1
    sound = 1 <= powers <= most and _numbers(term.coefficients, (powers, key.size, classes), -np.inf)
    sound = sound and (powers == 1 or bool((np.abs(term.coefficients[1:]) <= 1e101).all()))
    if term.centres is not None:
        sound = sound and _numbers(term.centres, (classes,), -1e101, 1e101)
    _require(sound, f"bad scores for {' × '.join(key.columns)!r}")


def _check_table(table: Table, key: Key, classes: int) -> None:
    sound = _numbers(table.counts, (table.key.size, classes), 0) and table.counts.max() <= 1e40
    if isinstance(key, Numeric):
        sound = sound and _numbers(table.means, (classes,), -1e101, 1e101)
        sound = sound and _numbers(table.squares, (classes,), 0)
    if isinstance(key, Words):
        sound = sound and isinstance(table.key, Words) and table.key.named(()) == key.named(())
    elif isinstance(key, Levels):
        sound = sound and isinstance(table.key, Levels) and table.key.column == key.column
    else:
        sound = sound and table.key == key
    _require(sound, f"bad counts for {' × '.join(key.columns)!r}")


def _check_tuning(tuning: Tuning, terms: tuple[Term, ...], classes: int) -> None:
    size = len(tuning.overlapping)
    sound = len(tuning.tables) == len(terms) and tuning.rows > 0 and _numbers(tuning.biases, (classes,))
    sound = sound and all(0 <= index < len(terms) for index in tuning.overlapping)
    sound = sound and (size == 0 or _numbers(tuning.overlap, (size, size)))
    sound = sound and _numbers(tuning.units, (classes,), 5e-324, 1e40)
    sound = sound and all(term.key.once for term in terms if isinstance(term.key, Words))
    for tuned, term in zip(tuning.tables, terms, strict=False):
        sound = sound and 1e-3 <= tuned.strength <= 1e9 and (not tuned.blur or 1e-6 <= tuned.blur <= 1e3)
        sound = sound and len(tuned.weights) == 1 + isinstance(term.key, Words)
        sound = sound and all(0 <= one <= 1e9 for one in tuned.weights)
        sound = sound and (tuned.slopes is None or _numbers(tuned.slopes, (classes,)))
    _require(sound, "bad tuning")
