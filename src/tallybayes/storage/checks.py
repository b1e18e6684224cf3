"""Everything that scoring, display and updates take for granted of a model, checked for one that was read."""

from collections.abc import Mapping

import numpy as np

from tallybayes.core.baseline import SCORE, Baseline
from tallybayes.core.batch import Floats
from tallybayes.core.errors import require
from tallybayes.core.fitted import Fitted, SavedDecision
from tallybayes.core.imputation import Imputation
from tallybayes.core.keys import Join, Key, Levels, Numeric, Words
from tallybayes.core.plan import IGNORE, Plan
from tallybayes.core.reading import CellType
from tallybayes.core.reweighting import Reweighting
from tallybayes.core.state import State
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term
from tallybayes.families import FAMILIES

_MOST_WEIGHT = 1e25  # Ten billion rows at the largest weight.
_MOST_SCORE = 1e6  # Of a learned line or slope. The learner works in single precision.


def check(fitted: Fitted) -> None:
    """Raises a ValueError that names the fault."""
    plan, tally, classes = fitted.plan, fitted.tally, len(fitted.classes.names)
    _check_plan(plan)
    require(not fitted.absent, "it lists absent columns")
    fitted.classes.check({fitted.classes.column: "level"})
    require(_numbers(fitted.base, (classes,), -np.inf) and np.isfinite(fitted.base).any(), "bad base scores")
    require(
        _numbers(tally.totals, (len(tally.classes),), 1e-300, _MOST_WEIGHT) and tally.rows > 0,
        "bad class totals",
    )
    found = set(fitted.classes.indexes_of(tally.classes))
    require(found == set(range(classes)), "the tally's classes are not the model's")
    types = {name: reading.type for name, reading in plan.inputs().items()}
    counted = {table.key.columns[0] for table in tally.tables}
    require(counted == types.keys(), "the plan's columns are not those that were counted")
    for table in tally.tables:
        _check_table(table, types, len(tally.classes))
        family = FAMILIES.get(plan.kinds[table.key.columns[0]])
        require(family and type(table.key) in family.keyed_by, f"{table.key.title!r} is of no such kind")
    own_keys = {table.key.subject: table.key for table in tally.tables}
    require(len(own_keys) == len(tally.tables), "a column is counted twice")
    for term in fitted.terms:
        _check_term(term, types, own_keys, classes)
        is_learned = (
            fitted.state and term.key.is_discrete and not FAMILIES[plan.kinds[term.key.columns[0]]].formula
        )
        require(
            not is_learned or np.abs(term.coefficients).max() <= _MOST_SCORE, "scores that no training gives"
        )
    require(
        (fitted.state is None) == (plan.settings.method == "classic"), "the state does not suit the method"
    )
    if fitted.imputation:
        _check_imputation(fitted.imputation, fitted, types, own_keys)
    if points := fitted.points:
        sound = (
            classes == 2 and points.positive in (0, 1) and abs(points.score) <= 1e9 and not fitted.imputation
        )
        sound = sound and _numbers(fitted.base, (2,), -_MOST_SCORE, _MOST_SCORE)
        require(sound and 1e-9 <= points.odds <= 1e9 and 1e-9 <= points.doubling <= 1e9, "bad points")
    if fitted.reweighting:
        _check_reweighting(fitted.reweighting, fitted.terms, classes)
    _check_baseline(fitted.baseline, types)
    if fitted.decision:
        _check_decision(fitted.decision, fitted.classes.names)
    if fitted.state:
        _check_state(fitted.state, fitted, types)


def _numbers(array: Floats | None, shape: tuple[int, ...], low: float = -1e250, high: float = 1e250) -> bool:
    return array is not None and array.shape == shape and bool(((array >= low) & (array <= high)).all())


def _check_plan(plan: Plan) -> None:
    settings, inputs = plan.settings, plan.inputs()
    require(0 <= settings.smoothing <= 1e15 and settings.max_joins >= 0, "bad settings")
    require(all(0 <= prior <= 1 for prior in settings.priors.values()), "bad priors")
    shaped = {*settings.monotone, *settings.cuts}
    require(all(plan.kinds.get(name) in ("binned", "date") for name in shaped), "bad shapes")
    require(settings.max_lines is None or settings.max_lines > 0, "bad limit of lines")
    require(
        (settings.points is None) != (settings.method == "scorecard"), "the points do not suit the method"
    )
    require(not settings.points or min(settings.points[1:]) > 0, "bad points")
    require(plan.target_reading.type == "level", "the target is not read as classes")
    require(plan.weight not in ("", plan.target, *inputs), "bad weight column")
    if group := plan.group:
        is_levels = plan.settings.method == "classic" or plan.kinds.get(group.name) in ("categorical", IGNORE)
        require(group.name in plan.kinds and group.reading and is_levels, "bad group column")
    named = {column.name for column in plan.columns if column.kind != IGNORE}
    require(named == inputs.keys() != set(), "the plan's columns are not those that it reads")
    require(len(plan.kinds.keys() - {plan.target}) == len(plan.columns), "a column stands twice")


def _check_baseline(baseline: Baseline, types: Mapping[str, CellType]) -> None:
    for name, (low, high) in baseline.ranges.items():
        require(types.get(name) in ("number", "date") and -1e101 < low <= high < 1e101, "bad ranges")
    for one in filter(None, [*baseline.histograms, baseline.scores]):
        one.key.check({SCORE: "number"} if one is baseline.scores else types)
        require(_numbers(one.sizes, (one.key.size,), 0, _MOST_WEIGHT) and one.sizes.any(), "bad histograms")


def _check_decision(decision: SavedDecision, classes: tuple[str, ...]) -> None:
    sound = all({*pair} <= {*classes} and abs(cost) <= 1e15 for *pair, cost in decision.costs)
    if decision.positive is not None or decision.threshold is not None:
        sound = sound and len(classes) == 2 and decision.positive in classes
    require(sound and 0 <= (decision.threshold or 0) <= 1, "bad decision")


def _check_table(table: Table, types: Mapping[str, CellType], classes: int) -> None:
    table.key.check(types)
    sound = _numbers(table.counts, (table.key.size, classes), 0, _MOST_WEIGHT)
    if isinstance(table.key, Numeric):
        sound = sound and _numbers(table.means, (classes,), -1e101, 1e101)
        sound = sound and _numbers(table.squares, (classes,), 0)
    require(sound, f"bad counts for {table.key.title!r}")


def _check_term(
    term: Term, types: Mapping[str, CellType], own_keys: Mapping[tuple[str, ...], Key], classes: int
) -> None:
    key, powers = term.key, len(np.atleast_1d(term.coefficients))
    key.check(types)
    sound = 1 <= powers <= key.powers and _numbers(term.coefficients, (powers, key.size, classes), -np.inf)
    sound = sound and (powers == 1 or bool((np.abs(term.coefficients[1:]) <= 1e101).all()))
    sound = sound and (term.centres is None or _numbers(term.centres, (classes,), -1e101, 1e101))
    require(sound, f"bad scores for {key.title!r}")
    if term.ngrams:
        require(key.has_ngrams, f"{key.title!r} is no text")
        term.ngrams.check(classes)
    if term.counts is None:
        sound = key.subject in own_keys and key.can_pool(own_keys[key.subject])
    else:
        sound = key.is_discrete and _numbers(term.counts, (key.size, classes), 0, _MOST_WEIGHT)
    require(sound, f"bad counts for {key.title!r}")


def _check_imputation(
    imputation: Imputation,
    fitted: Fitted,
    types: Mapping[str, CellType],
    own_keys: Mapping[tuple[str, ...], Key],
) -> None:
    classes, fault = len(fitted.base), "bad scores for unknown values"
    read = {name for term in fitted.terms if not term.is_silent for name in term.key.columns}
    require(sorted(one.name for one in imputation.columns) == sorted(read) != [], fault)
    require(_numbers(imputation.start, (classes,), -np.inf, 0) and np.isfinite(imputation.start).any(), fault)
    require(np.array_equal(np.isfinite(imputation.start), np.isfinite(fitted.base)), fault)
    require(_numbers(imputation.means, (len(fitted.terms), classes), -1e9, 1e9), fault)
    require(all(np.isfinite(term.coefficients).all() for term in fitted.terms), fault)
    for one in imputation.columns:
        require(1e-12 <= one.variance <= 1e12 and 0 <= one.loading <= 1e6 and 0 <= one.fade <= 1e3, fault)
        if one.term:
            _check_term(one.term, types, own_keys, classes)
            sound = one.term.key.is_discrete and one.term.key.columns == (one.name,)
            require(sound and (np.abs(one.term.coefficients) <= 1e3).all(), fault)


def _check_reweighting(one: Reweighting, terms: tuple[Term, ...], classes: int) -> None:
    size = len(one.indexes)
    sound = 0 <= one.fade <= 1 and _numbers(one.start, (classes,), -np.inf, 0) and len(one.alone) == size
    sound = sound and bool(np.isfinite(one.start).any()) and _numbers(one.spreads, (len(terms),), 0, 1e100)
    sound = sound and (_numbers(one.overlap, (size, size)) if size else not one.overlap.size)
    for index, alone in zip(one.indexes, one.alone, strict=False):
        sound = sound and 0 <= index < len(terms) and _numbers(alone, terms[index].coefficients.shape)
    require(sound, "bad scores for partial rows")


def _check_state(state: State, fitted: Fitted, types: Mapping[str, CellType]) -> None:
    tuning, tables, classes = state.tuning, fitted.tally.tables + state.joins, len(fitted.base)
    own_keys = {table.key.subject: table.key for table in fitted.tally.tables}
    for table in state.joins:
        _check_table(table, types, len(fitted.tally.classes))
        pooled = (
            part.subject in own_keys and part.can_pool(own_keys[part.subject]) for part in table.key.singles
        )
        require(isinstance(table.key, Join) and all(pooled), f"bad join {table.key.title!r}")
    sound = (
        len(tuning.features) == len(tables)
        and 0 <= tuning.updated_rows <= tuning.rows > 0
        and _numbers(tuning.biases, (classes,), -_MOST_SCORE, _MOST_SCORE)
    )
    sound = sound and _numbers(tuning.units, (classes,), 5e-324, 1e40)
    for fit, table in zip(tuning.features, tables, strict=False):
        sound = (
            sound
            and 1e-3 <= fit.prior_strength <= 1e9
            and (not fit.bandwidth or 1e-6 <= fit.bandwidth <= 1e3)
        )
        powers = 1 + isinstance(table.key, Words)
        sound = sound and len(fit.coefficients) - table.key.has_ngrams == powers <= table.key.powers
        sound = sound and all(0 <= one <= 1e9 for one in fit.coefficients)
        sound = sound and (fit.slopes is None or _numbers(fit.slopes, (classes,), -_MOST_SCORE, _MOST_SCORE))
    require(sound, "bad tuning")
    if expected := state.expected:
        require(len(expected.tables) == 1 and type(expected.tables[0].key) is Levels, "bad expected counts")
        sound = _numbers(expected.totals, (len(expected.classes),), 0)
        require(sound and (fitted.classes.indexes_of(expected.classes) >= 0).all(), "bad expected counts")
        _check_table(expected.tables[0], types, len(expected.classes))
