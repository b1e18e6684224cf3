"""What the page sends. The names are the keywords of the Python functions."""

from collections.abc import Collection
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec.structs import asdict, replace
from starlette.exceptions import HTTPException
from starlette.requests import Request

from tallybayes.core.errors import OptionError
from tallybayes.core.plan import Method

T = TypeVar("T")
Row: TypeAlias = dict[str, str | int | float | bool | None]  # A column that is absent is unknown.

MOST_JSON_BYTES = 8 << 20


class _Choices(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    @property
    def options(self) -> dict[str, Any]:
        """Those that were set."""
        return {name: value for name, value in asdict(self).items() if value not in (None, {}, ())}


class ReadChoices(_Choices, frozen=True):
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    header: bool | None = None
    day_first: bool | None = None


class TrainChoices(_Choices, frozen=True):
    target: str | None = None
    method: Method | None = None
    smoothing: float | None = None
    kinds: dict[str, str] = {}
    ignore: tuple[str, ...] = ()

    def within(self, columns: Collection[str]) -> "TrainChoices":
        """Without what was chosen for a column that has since become the target, or is gone."""
        target = self.target if self.target in columns else None
        inputs = set(columns) - {target}
        ignore = tuple(name for name in self.ignore if name in inputs)
        kinds = {name: kind for name, kind in self.kinds.items() if name in inputs and name not in ignore}
        return replace(self, target=target, kinds=kinds, ignore=ignore)


class Deciding(_Choices, frozen=True):
    threshold: float | None = None
    costs: tuple[tuple[str, str, float], ...] = ()  # Actual class, predicted class, cost.

    @property
    def options(self) -> dict[str, Any]:
        costs = {(actual, predicted): cost for actual, predicted, cost in self.costs}
        return super().options | ({"costs": costs} if costs else {})


class TestChoices(_Choices, frozen=True):
    way: Literal["folds", "split", "file", "training"]
    folds: int = 10
    split: float = 0.3
    reading: ReadChoices = ReadChoices()  # Of the second file.

    @property
    def scheme(self) -> dict[str, float]:
        """How `evaluate` is to split the rows. Empty where the model itself is tested."""
        return {self.way: getattr(self, self.way)} if self.way in ("folds", "split") else {}


async def sent(request: Request, shape: type[T]) -> T:
    """The request's JSON body."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MOST_JSON_BYTES:
            raise HTTPException(413, f"The request is over {MOST_JSON_BYTES >> 20} MB. Send less at a time.")
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise OptionError(f"The request is not the JSON that this address takes: {error}.") from error
