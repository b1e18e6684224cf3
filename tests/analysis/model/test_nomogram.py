import math

import numpy as np
import pytest

import tallybayes as tb
from tallybayes.analysis.model.nomogram import FARTHEST, nomogram_of


def pulls(nomogram, title):
    return {tick.label: tick.pull for axis in nomogram.axes if axis.title == title for tick in axis.ticks}


def test_a_tick_is_the_log_of_the_textbook_ratio():
    nomogram = nomogram_of(tb.train(tb.example("tennis"), smoothing=0).fitted, 1)
    assert nomogram.start == pytest.approx(9 / 14)
    assert pulls(nomogram, "Outlook") == pytest.approx(
        {"Sunny": math.log((2 / 9) / (3 / 5)), "Rain": math.log((3 / 9) / (2 / 5)), "Overcast": FARTHEST}
    )


@pytest.mark.parametrize(
    ("name", "target", "row"),
    [
        ("tennis", None, {"Outlook": "Sunny", "Temperature": "Cool", "Humidity": "High", "Wind": "Strong"}),
        ("staff", "Kısım", {"Maaş": 3000.0, "Yaş": 30.0, "İş Tecrübesi": 5.0}),
    ],
)
def test_a_rows_pulls_add_up_to_its_prediction(name, target, row):
    model = tb.train(tb.example(name), target)
    nomogram = nomogram_of(model.fitted, 1)
    odds = nomogram.start / (1 - nomogram.start) * math.exp(sum(nomogram.stands(row)))
    assert odds / (1 + odds) == pytest.approx(model.predict_one(row).probabilities[model.classes[1]])


def test_with_many_classes_a_pull_is_that_of_the_value_alone():
    random = np.random.default_rng(0)
    rows = [{"x": f"level {random.integers(y + 2)}", "y": f"c{y}"} for y in random.integers(0, 4, 200)]
    model = tb.train(rows, method="classic")
    nomogram = nomogram_of(model.fitted, 2)
    assert len(pulls(nomogram, "x")) == 5
    for level, pull in pulls(nomogram, "x").items():
        chance = model.predict_one({"x": level}).probabilities["c2"]
        assert math.exp(pull) == pytest.approx(chance / (1 - chance) / nomogram.start * (1 - nomogram.start))


def test_an_unknown_column_has_no_place():
    nomogram = nomogram_of(tb.train(tb.example("tennis")).fitted, 1)
    stands = dict(zip((axis.title for axis in nomogram.axes), nomogram.stands({"Wind": "Weak"}), strict=True))
    assert stands.pop("Wind") == pytest.approx(pulls(nomogram, "Wind")["Weak"])
    assert set(stands.values()) == {None}
