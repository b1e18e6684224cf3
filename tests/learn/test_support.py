"""No line claims more than its rows support."""

import numpy as np
import polars as pl
import pytest
from tables import chances

import tallybayes as tb


@pytest.mark.parametrize("seed", range(6))
def test_rare_values_of_a_noisy_column_say_little(seed):
    dice = np.random.default_rng(seed)
    x, rare = dice.normal(size=10_000), dice.permutation(np.repeat([0, 1, 2], [9941, 56, 3]))
    model = tb.train({"x": x, "rare": rare, "y": x - 2 + dice.logistic(size=10_000) > 0})
    no, yes = chances(model, pl.DataFrame({"x": 0.0, "rare": [0, 1, 2]})).T
    assert np.ptp(np.log(yes / no)) < np.log(2)


def test_a_rare_value_that_tells_is_still_heard():
    dice = np.random.default_rng(0)
    rare = np.repeat([0, 1, 2], [9941, 56, 3])
    model = tb.train({"rare": rare, "y": 5 * (rare > 0) - 3 + dice.logistic(size=10_000) > 0})
    assert model.predict_one({"rare": 1}).probabilities[True] > 0.7


@pytest.mark.parametrize(("classes", "rows"), [(120, 20), (40, 8)])
def test_one_number_parts_many_classes(classes, rows):
    y = np.repeat(np.arange(classes), rows)
    table = pl.DataFrame({"x": np.random.default_rng(0).normal(y, 0.05), "y": y})
    assert tb.train(table[::2]).test(table[1::2]).accuracy > 0.98


def dated(first, last, lean):
    dice = np.random.default_rng(first)
    days, x = dice.integers(first, last, 8000), dice.normal(size=8000)
    y = lean(days) + x - 1 + dice.logistic(size=8000) > 0
    return pl.DataFrame({"day": np.datetime64("2024-01-01") + days, "x": x, "y": y})


WEATHER = np.random.default_rng(0).normal(0, 0.7, 300)


@pytest.mark.parametrize("usual", [0, 1], ids=["calm", "changeable"])
def test_the_last_days_luck_does_not_last(usual):
    def lean(days):
        return usual * WEATHER[days] + 2 * (days == 179)

    past, future = dated(0, 180, lean), dated(180, 300, lean)
    model = tb.train(past)
    assert model.test(future).log_loss < tb.train(past, ignore="day").test(future).log_loss + 0.005


@pytest.mark.parametrize("usual", [0, 1], ids=["calm", "changeable"])
def test_a_lasting_change_is_followed(usual):
    def lean(days):
        return usual * WEATHER[days] + 1.5 * (days > 150)

    result = tb.train(dated(0, 180, lean)).test(dated(180, 300, lean))
    assert result.mean_predicted == pytest.approx(result.actual_rate, abs=0.06)


def test_a_bad_week_in_the_past_is_remembered():
    model = tb.train(dated(0, 180, lambda days: 3 * (days // 7 == 10)))
    calm, bad = (model.predict_one({"day": day, "x": 0}) for day in ("2024-02-14", "2024-03-13"))
    assert calm.probabilities[True] < 0.35 < 0.7 < bad.probabilities[True]
