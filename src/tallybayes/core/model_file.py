"""The model file: versioned JSON, checked as it is read."""

import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tallybayes.core.batch import CellType, Floats
from tallybayes.core.errors import TallybayesError
from tallybayes.core.files import replacing
from tallybayes.core.fitted import Fitted, Tuning
from tallybayes.core.keys import Bins, Join, Key, Levels, Presence, Vocabulary, Words
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term

FORMAT = "tallybayes"
VERSION = 1


class _File(msgspec.Struct):
    format: str = ""
    version: int = 0
    model: msgspec.Raw = msgspec.Raw(b"null")


def encode(fitted: Fitted) -> bytes:
    model = msgspec.Raw(msgspec.json.encode(fitted, enc_hook=_as_lists))
    return msgspec.json.encode(_File(FORMAT, VERSION, model)) + b"\n"


def write(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        file.write(encode(fitted))


def read(path: str | os.PathLike[str]) -> Fitted:
    try:
        with Path(path).expanduser().open("rb") as file:
            # A large table given in place of a model is refused by its first bytes.
            start = file.read(4096)
            content = start + file.read() if b"{" in start[:100] else start
    except OSError as error:
        raise TallybayesError(f"Cannot read the model {path}: {error.strerror}.") from error
    return decode(content, str(path))


def decode(content: bytes, name: str) -> Fitted:
    content = content.removeprefix(b"\xef\xbb\xbf")
    not_a_model = TallybayesError(f"{name} is not a tallybayes model. Make one with `tallybayes train`.")
    remedy = "Restore it from a copy, or train again."
    try:
        file = msgspec.json.decode(content, type=_File)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if "truncated" in str(error):
            raise TallybayesError(f"The model {name} is cut short. {remedy}") from error
        if f'"{FORMAT}"'.encode() not in content[:100]:
            raise not_a_model from error
        raise TallybayesError(f"The model {name} is damaged: {error}. {remedy}") from error
    if file.format != FORMAT:
        raise not_a_model
    if file.version > VERSION:
        raise TallybayesError(
            f"The model {name} has the newer format {file.version}, and this release reads up to {VERSION}. "
            "Upgrade tallybayes."
        )
    try:
        _require(file.version >= 1, "it names no format version")
        fitted = msgspec.json.decode(file.model, type=Fitted, dec_hook=_as_array)
        _check(fitted)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise TallybayesError(f"The model {name} is damaged: {error}. {remedy}") from error
    return fitted


def _as_lists(array: Floats) -> Any:
    whole = np.abs(array).max(initial=0) < 2**53 and not (array % 1).any()
    return (array.astype(np.int64) if whole else array).tolist()


def _as_array(_: type, lists: Any) -> Floats:
    """JSON has no infinity, so the log of 0 is saved as null."""
    try:
        array = np.array(lists, dtype=float)
    except OverflowError as error:
        raise ValueError(str(error)) from error
    return np.where(np.isnan(array), -np.inf, array)


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _numbers(array: Floats | None, shape: tuple[int, ...], low: float = -1e250) -> bool:
    return array is not None and array.shape == shape and bool(((array >= low) & (array <= 1e250)).all())


def _check(fitted: Fitted) -> None:
    """Everything that scoring and display take for granted."""
    tally, classes, settings = fitted.tally, len(fitted.classes.names), fitted.plan.settings
    _check_names(fitted.classes)
    _require(_numbers(fitted.base, (classes,), -np.inf) and np.isfinite(fitted.base).any(), "bad base scores")
    _require(_numbers(tally.totals, (len(tally.classes),), 1e-300) and tally.rows > 0, "bad class totals")
    found = set(fitted.classes.slots_of(tally.classes) - Levels.FIRST)
    _require(found == set(range(classes)), "the tally's classes are not the model's")
    _require(0 <= settings.smoothing <= 1e15 and settings.max_joins >= 0, "bad settings")
    _require(all(0 <= prior <= 1 for prior in settings.priors.values()), "bad priors")
    _require(len(fitted.terms) == len(tally.tables), "terms and tables do not pair up")
    types = {name: reading.type for name, reading in fitted.plan.inputs().items()}
    for term, table in zip(fitted.terms, tally.tables, strict=True):
        _check_key(term.key, types)
        _check_key(table.key, types)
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
    for part in key.parts if isinstance(key, Join) else (key,):
        if isinstance(part, Bins):
            needed = {"value": "number", "length": "text"}.get(part.measure, "date")
        else:
            needed = {Levels: "level", Words: "text", Presence: "number"}[type(part)]
        _require(types.get(part.column) == needed, f"the plan has no {needed} column {part.column!r}")
        if isinstance(part, Vocabulary):
            _check_names(part)


def _check_term(term: Term, classes: int) -> None:
    key, powers = term.key, len(np.atleast_1d(term.coefficients))
    most = 3 if isinstance(key, Presence) else 2 if isinstance(key, Words) and key.once else 1
    sound = 1 <= powers <= most and _numbers(term.coefficients, (powers, key.size, classes), -np.inf)
    sound = sound and (powers == 1 or bool((np.abs(term.coefficients[1:]) <= 1e101).all()))
    if term.centres is not None:
        sound = sound and _numbers(term.centres, (classes,)) and np.abs(term.centres).max() <= 1e101
    _require(sound, f"bad scores for {' × '.join(key.columns)!r}")


def _check_table(table: Table, key: Key, classes: int) -> None:
    sound = _numbers(table.counts, (table.key.size, classes), 0)
    if isinstance(key, Presence):
        sound = sound and _numbers(table.means, (classes,), -1e101) and _numbers(table.squares, (classes,), 0)
    if isinstance(key, Vocabulary):
        sound = sound and type(table.key) is type(key) and table.key.columns == key.columns
    else:
        sound = sound and table.key == key
    _require(sound, f"bad counts for {' × '.join(key.columns)!r}")


def _check_tuning(tuning: Tuning, terms: tuple[Term, ...], classes: int) -> None:
    size = len(tuning.overlapping)
    sound = len(tuning.tables) == len(terms) and tuning.rows > 0 and _numbers(tuning.biases, (classes,))
    sound = sound and all(0 <= index < len(terms) for index in tuning.overlapping)
    sound = sound and (size == 0 or _numbers(tuning.overlap, (size, size)))
    for tuned in tuning.tables:
        sound = sound and 1e-3 <= tuned.strength <= 1e9 and 0 <= tuned.blur <= 1e3
        sound = sound and 1 <= len(tuned.weights) <= 2 and all(0 <= one <= 1e9 for one in tuned.weights)
        sound = sound and (tuned.slopes is None or _numbers(tuned.slopes, (classes,)))
    _require(sound, "bad tuning")
