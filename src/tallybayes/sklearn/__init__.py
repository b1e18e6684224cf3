"""tallybayes as a scikit-learn classifier."""

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal, Self

import numpy as np

from tallybayes.analysis.model.summary import importances
from tallybayes.analysis.model.words import word_importances
from tallybayes.api import xy
from tallybayes.api.model import Model
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.errors import OptionError, check_number, install_advice, listed
from tallybayes.core.forks import check_polars_works
from tallybayes.core.plan import Direction, Method, TextModel
from tallybayes.core.scoring import Scored
from tallybayes.sources import ReadOptions
from tallybayes.sources.memory.arrays import COUNTS, holds_numbers, is_sparse
from tallybayes.sources.memory.matrices import matrix_rows
from tallybayes.sources.memory.objects import by_position
from tallybayes.sources.memory.sparse import measured_columns
from tallybayes.sources.names import numbered

try:
    from scipy.sparse import csr_array
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

    from tallybayes.sklearn import inputs
    from tallybayes.sklearn.inputs import InputError
except ImportError as missing:
    raise ImportError(f"tallybayes.sklearn needs an extra. {install_advice('sklearn')}") from missing
_PLAIN_OPTIONS = "method", "smoothing", "max_lines", "max_joins", "points", "text_model"

__all__ = ["InputError", "NaiveBayes"]


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes for frames with strings and blanks, for arrays, and for sparse matrices of counts.

    Parameters
    ----------
    method : "tuned", "classic" or "scorecard". By default tuned, unless `smoothing` or `text_model` is set.
    smoothing : What the classic method adds to each count. By default 1.
    kinds : One kind for all columns, or a dict of kinds by column name or position. By default chosen.
    ignore : The names or positions of columns to leave out.
    by_group : The name or position of a column whose rows belong together, such as one person's.
    priors : "equal", a dict by class, or a list in the order of `classes_`. By default the classes' shares.
    class_weight : "balanced", or a dict by class of what each row counts for. It multiplies the priors.
    max_lines, max_joins : The most lines of the model, and the most rules or joined tables.
    monotone : "up" or "down" by column name or position: how the positive class may move as it rises.
    cuts : The edges of a column's ranges, by name or position.
    points : A scorecard's score, the odds at that score, and the points for a doubling.
    text_model : "multinomial", "bernoulli" or "complement". With it, a matrix of numbers is word counts.
    costs : What each mistake costs, by (actual, predicted). `predict` gives the class of least expected cost.
    threshold : With two classes, `predict` gives the positive one from this probability up.
    positive : That class. By default the yes-like one, else the rarer.

    Attributes
    ----------
    model_ : The `tallybayes.Model`, which prints, explains, saves and exports itself.
    classes_, feature_importances_, n_features_in_, feature_names_in_ : As elsewhere in scikit-learn.
    """

    model_: Model
    classes_: Any
    _columns: Sequence[str]
    _names: dict[Any, str]  # What the model calls each of the user's labels.

    def __init__(
        self,
        *,
        method: Method | None = None,
        smoothing: float | None = None,
        kinds: str | Mapping[str | int, str] | None = None,
        ignore: str | int | Sequence[str | int] | None = None,
        by_group: str | int | None = None,
        priors: Literal["equal"] | Mapping[Any, float] | Sequence[float] | None = None,
        class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
        max_joins: int | None = None,
        max_lines: int | None = None,
        monotone: Mapping[str | int, Direction] | None = None,
        cuts: Mapping[str | int, Sequence[Any]] | None = None,
        points: Sequence[float] | None = None,
        text_model: TextModel | None = None,
        costs: Mapping[tuple[Any, Any], float] | None = None,
        threshold: float | None = None,
        positive: Any = None,
    ) -> None:
        self.method = method
        self.smoothing = smoothing
        self.kinds = kinds
        self.ignore = ignore
        self.by_group = by_group
        self.priors = priors
        self.class_weight = class_weight
        self.max_joins = max_joins
        self.max_lines = max_lines
        self.monotone = monotone
        self.cuts = cuts
        self.points = points
        self.text_model = text_model
        self.costs = costs
        self.threshold = threshold
        self.positive = positive

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A row of weight 3 counts as three rows."""
        if hasattr(self, "model_"):
            del self.model_
        return self._learn(X, y, sample_weight, None, fewest_classes=2)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Adds rows, which may bring new classes. `classes` only reserves columns of `predict_proba`."""
        return self._learn(X, y, sample_weight, classes, fewest_classes=1)

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        decision = self.model_.decision()
        chosen = self._scored(X, lambda scored: decision.choose(scored.probabilities))
        return self.classes_[self._places].take(chosen)

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._by_class(self._scored(X, attrgetter("probabilities")), 0)

    def predict_log_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._by_class(self._scored(X, attrgetter("log_probabilities")), -np.inf)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of how far all the columns move the odds."""
        check_is_fitted(self)
        fitted, shares = self.model_.fitted, importances(self.model_.fitted)
        names = numbered(self.n_features_in_) if self._counted else self._columns
        words = shares.get(COUNTS, 0) * word_importances(fitted, names) if self._counted else 0
        found: Floats = np.array([shares.get(name, 0.0) for name in names]) + words
        return found

    @inputs.input_errors()
    def _learn(self, X: Any, y: Any, weights: Any, classes: Any, fewest_classes: int) -> Self:
        first = not hasattr(self, "model_")
        X = inputs.checked_table(X)
        if first:
            validate_data(self, X, y, skip_check_array=True)
            self._is_classic = self.method == "classic" or (self.smoothing, self.text_model) != (None, None)
            self._measured = self._beside_words(X)
            self._named = inputs.has_names(X)
            if self._named:  # scikit-learn before 1.9 misses those of a Polars table.
                self.feature_names_in_ = np.asarray(X.columns, object)
        title, y = getattr(y, "name", None), inputs.checked_labels(X, y)
        more = [] if classes is None else [np.asarray(classes)]
        labels = inputs.sorted_labels([y, *more] if first else [y, *more, self.classes_])
        names = xy.class_names(labels.tolist(), {} if first else self._names)
        targets = xy.Targets(
            title if title and isinstance(title, str) else "class",
            [names[label] for label in labels.tolist()],
            inputs.label_codes(labels, y),
            None
            if weights is None
            else _check_sample_weight(weights, X, dtype=float, ensure_non_negative=True),
            labels.dtype,
        )
        earlier, partial = None if first else self.model_.fitted, fewest_classes < 2
        priors = self._priors(labels.tolist(), targets, earlier.classes.names if earlier else [])
        if self.class_weight is not None:
            priors = xy.weighted_priors(priors, self._class_weights(names, partial), targets, earlier)
        source = self._source(X, self._is_classic, first)
        if first:
            self._columns = source.columns
            self.model_ = xy.train(source, targets, self._options(priors, names), fewest_classes)
        else:
            self.model_ = xy.update(self.model_, source, targets, priors)
        self.classes_, self._names = labels, names
        self.model_ = self.model_.with_decision(**self._deciding(partial))
        place_of = {name: place for place, name in enumerate(targets.names)}
        self._places = np.array([place_of[name] for name in self.model_.fitted.classes.names])
        return self

    @property
    def _counted(self) -> bool:
        return self._measured is not None

    def _beside_words(self, X: Any) -> Ints | None:
        """Where X is read as counts of words, the columns that are numbers all the same."""
        if self.text_model is not None:
            return np.arange(0) if is_sparse(X) or inputs.is_numeric(X) else None
        return measured_columns(X, by_presence=not self._is_classic) if is_sparse(X) else None

    def _source(self, X: Any, may_be_whole: bool, first: bool = False) -> xy.Features:
        """Columns are found by name where both this table and the first have names, else by position.

        A matrix that `may_be_whole` is taken as it is, if no column needs a reading of its own.
        """
        by_name = self._named and inputs.has_names(X) and not self._counted
        if not (first or by_name) and (
            self._named or inputs.is_frame(X) or X.shape[1] != self.n_features_in_
        ):
            validate_data(self, X, skip_check_array=True, reset=False)
        if self._counted:
            X = X if is_sparse(X) else csr_array(np.asarray(X, float))
            names: Sequence[str] = [COUNTS]
        else:
            X = X.toarray() if is_sparse(X) else X
            names = list(X.columns) if by_name else numbered(X.shape[1]) if first else self._columns
        if first:
            is_bare = self.kinds is None and self.ignore is None and self.by_group is None
            self._is_matrix = is_bare and (is_sparse(X) or (isinstance(X, np.ndarray) and holds_numbers(X)))
        if may_be_whole and self._is_matrix and (rows := matrix_rows(X, names)):
            return rows
        check_polars_works()
        source = (
            inputs.words_source(X, self._measured)
            if self._measured is not None
            else by_position(X, names, ReadOptions())
        )
        source.is_bare = not by_name
        return source

    def _options(self, priors: dict[str, float], names: Mapping[Any, str]) -> dict[str, Any]:
        kinds = dict.fromkeys(self._columns, self.kinds) if isinstance(self.kinds, str) else self.kinds
        if isinstance(kinds, Mapping):
            kinds = {self._column(key): kind for key, kind in kinds.items()}
        ignore: Any = [] if self.ignore is None else np.atleast_1d(np.asarray(self.ignore, object))
        if self._counted and (kinds or len(ignore) or self.by_group is not None):
            raise OptionError(
                "A matrix of counts is one text, so kinds, ignore and by_group do not apply. Make it dense."
            )
        plain = {name: getattr(self, name) for name in _PLAIN_OPTIONS}
        plain["positive"] = names.get(self.positive, self.positive)
        for name in "monotone", "cuts":
            given = getattr(self, name)
            plain[name] = (
                {self._column(key): given[key] for key in given} if isinstance(given, Mapping) else given
            )
        plain["by_group"] = None if self.by_group is None else self._column(self.by_group)
        return plain | {"kinds": kinds, "ignore": list(map(self._column, ignore)), "priors": priors}

    def _deciding(self, partial: bool) -> dict[str, Any]:
        """By the model's names of the classes. In `partial_fit`, a class counts once it has had rows."""
        costs, seen = self.costs, self.model_.fitted.classes.names
        if isinstance(costs, Mapping):
            costs = {
                tuple(self._names.get(one, one) for one in pair) if isinstance(pair, tuple) else pair: cost
                for pair, cost in costs.items()
            }
            if partial:
                costs = {
                    pair: cost for pair, cost in costs.items() if isinstance(pair, str) or {*pair} <= {*seen}
                }
        if len(seen) < 2:
            return {}
        positive = self._names.get(self.positive, self.positive)
        positive = self.model_.fitted.plan.settings.positive if positive is None else positive
        return {"costs": costs, "threshold": self.threshold, "positive": positive}

    def _column(self, key: object) -> str:
        if not isinstance(key, int | np.integer) or self._counted:
            return str(key)
        if not -len(self._columns) <= key < len(self._columns):
            raise OptionError(f"There is no column {key}. Positions run from 0 to {len(self._columns) - 1}.")
        return self._columns[int(key)]

    def _priors(self, labels: list[Any], targets: xy.Targets, earlier: Sequence[str]) -> dict[str, float]:
        given: Any = self.priors
        if given is None:
            return {}
        if isinstance(given, str) and given == "equal":
            given = [1 / len(labels)] * len(labels)
        if not isinstance(given, Mapping):
            if np.shape(given) != (len(labels),):
                raise OptionError(f"priors is 'equal', a dict, or a share for each of {listed(labels)}.")
            given = dict(zip(labels, given, strict=True))
        name_of = dict(zip(labels, targets.names, strict=True))
        return xy.priors_so_far({name_of.get(key, key): one for key, one in given.items()}, targets, earlier)

    def _class_weights(self, names: dict[Any, str], partial: bool) -> dict[str, float] | None:
        """By the model's names of the classes. None stands for balanced."""
        given: Any = self.class_weight
        if isinstance(given, str) and given == "balanced":
            return None
        if not isinstance(given, Mapping):
            raise OptionError(f"class_weight is 'balanced' or a dict by class, not {given!r}.")
        for label, weight in given.items():
            check_number(f"The weight of the class {label!r}", weight, 0, 1e15)
        # As in scikit-learn, a class that these rows lack may be named, but not in place of another.
        if (strays := given.keys() - names) and names.keys() - given and not partial:
            raise OptionError(f"class_weight names {listed(strays)}, but the classes are {listed(names)}.")
        return {name: given.get(label, 1) for label, name in names.items()}

    @inputs.input_errors()
    def _scored(self, X: Any, pick: Callable[[Scored], Floats]) -> Floats:
        source = self._source(inputs.checked_table(X), self._is_classic or not self._counted)
        return xy.scored(self.model_.fitted, source, pick)

    def _by_class(self, values: Floats, unseen: float) -> Floats:
        """From the model's [class, row] to [row, class] by `classes_`, of which some may have had no rows."""
        if np.array_equal(self._places, np.arange(len(self.classes_))):
            return values.T
        spread = np.full((len(self.classes_), values.shape[1]), unseen, float)
        spread[self._places] = values
        return spread.T
