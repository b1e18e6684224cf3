"""What a user can say about training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, get_args

from tallybayes.core.errors import OptionError, check_number, listed
from tallybayes.core.plan import IGNORE, Method, Settings, TextModel
from tallybayes.families import FAMILIES

KINDS = (*FAMILIES, IGNORE)


@dataclass(frozen=True)
class TrainOptions:
    """None leaves a matter to the default."""

    target: str | None = None
    method: Method | None = None
    smoothing: float | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    ignore: str | Sequence[str] = ()
    weight: str | None = None
    by_group: str | None = None
    priors: Mapping[Any, float] = field(default_factory=dict)
    max_joins: int | None = None
    text_model: TextModel | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.kinds, Mapping) or not isinstance(self.priors, Mapping):
            raise OptionError("kinds and priors are dicts, such as {'zip': 'categorical'} and {'yes': 0.1}.")
        _check_choice("`method=`", self.method, get_args(Method))
        _check_choice("`text_model=`", self.text_model, get_args(TextModel))
        for column, kind in self.kinds.items():
            _check_choice(f"The kind of {column!r}", kind or "", KINDS)
        if self.smoothing is not None:
            check_number("`smoothing=`", self.smoothing, 0, 1e15)
        for name, prior in self.priors.items():
            check_number(f"The prior of {name!r}", prior, 0, 1)
        if self.max_joins is not None and not (isinstance(self.max_joins, Integral) and self.max_joins >= 0):
            raise OptionError(f"`max_joins=` takes a whole number from 0 up, not {self.max_joins!r}.")
        if self.method == "tuned" and self._classic_only:
            raise OptionError(
                "`smoothing=` and `text_model=` belong to the classic method. Drop `method='tuned'`."
            )
        if self.max_joins and self.settings.method == "classic":
            raise OptionError("`max_joins=` belongs to the tuned method: the classic one joins no columns.")

    @property
    def _classic_only(self) -> bool:
        return self.smoothing is not None or self.text_model is not None

    @property
    def settings(self) -> Settings:
        usual = Settings()
        return Settings(
            method=self.method or ("classic" if self._classic_only else "tuned"),
            smoothing=usual.smoothing if self.smoothing is None else float(self.smoothing),
            text_model=self.text_model or usual.text_model,
            priors={str(name): float(prior) for name, prior in self.priors.items()},
            max_joins=usual.max_joins if self.max_joins is None else int(self.max_joins),
        )

    @property
    def kinds_by_hand(self) -> dict[str, str]:
        ignored = [self.ignore] if isinstance(self.ignore, str | int) else self.ignore
        return {str(name): kind for name, kind in self.kinds.items()} | dict.fromkeys(
            map(str, ignored), IGNORE
        )


def _check_choice(what: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise OptionError(f"{what} must be one of {listed(choices, 20)}, not {value!r}.")
