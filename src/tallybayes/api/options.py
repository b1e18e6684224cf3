"""The keyword options of the Python functions, which are the command line's under the same names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any, TypedDict

from tallybayes.core.errors import OptionError, suggestion
from tallybayes.core.plan import Method, TextModel
from tallybayes.learn.options import TrainOptions
from tallybayes.sources import ReadOptions

_READING = tuple(field.name for field in fields(ReadOptions))
_TRAINING = tuple(field.name for field in fields(TrainOptions))


class ReadKeywords(TypedDict, total=False):
    sheet: str | int | None
    separator: str | None
    encoding: str | None
    decimal: str | None
    header: bool | None
    day_first: bool | None
    table: str | None
    query: str | None


class TrainKeywords(ReadKeywords, total=False):
    method: Method | None
    smoothing: float | None
    kinds: Mapping[str, str] | None
    ignore: str | Sequence[str] | None
    weight: str | None
    priors: Mapping[Any, float] | None
    max_joins: int | None
    text_model: TextModel | None


def read_options(options: Mapping[str, Any]) -> ReadOptions:
    _check_names(options, _READING)
    return ReadOptions(**options)


def train_options(target: str | None, options: Mapping[str, Any]) -> tuple[TrainOptions, ReadOptions]:
    _check_names(options, _READING + _TRAINING)
    training = {name: value for name, value in options.items() if name in _TRAINING and value is not None}
    return TrainOptions(target, **training), ReadOptions(**{name: options.get(name) for name in _READING})


def _check_names(given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise OptionError(f"This function has no option {name!r}. {suggestion(name, known)}")
