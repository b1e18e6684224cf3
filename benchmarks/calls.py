"""The jobs that are timed inside one process. speed.py runs this, and reads a line of JSON for each job."""

import json
import logging
import timeit
from functools import partial

import numpy as np
import polars as pl
from generated import messages, usual
from river import naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OrdinalEncoder

import tallybayes as tb
from tallybayes.sklearn import NaiveBayes


def compare(job, peer, target, ours, theirs, number=1, repeat=5):
    rounds = [[timeit.timeit(call, number=number) / number for call in (ours, theirs)] for _ in range(repeat)]
    print(json.dumps([job, peer, target, *np.min(rounds, axis=0)]), flush=True)


def arrays(rows, target, number):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, rows)
    x = random.normal(y[:, None] / 4, size=(rows, 20))
    ours, theirs = NaiveBayes(method="classic").fit(x, y), GaussianNB().fit(x, y)
    size = f"{rows:,} × 20 array"
    compare(
        f"`fit`, classic, {size}",
        "GaussianNB",
        target,
        lambda: ours.fit(x, y),
        lambda: theirs.fit(x, y),
        number,
    )
    calls = lambda: ours.predict_proba(x), lambda: theirs.predict_proba(x)
    compare(f"`predict_proba`, classic, {size}", "GaussianNB", target, *calls, number)


def text():
    table = messages(200_000)
    texts, y = table["text"].to_list(), table["y"].to_numpy()
    calls = (
        lambda: tb.train(table, "y", method="classic"),
        lambda: MultinomialNB().fit(CountVectorizer().fit_transform(texts), y),
    )
    compare("`tb.train`, classic, 200,000 messages", "CountVectorizer, MultinomialNB", 5, *calls, repeat=3)
    counts, labels = CountVectorizer().fit_transform(texts), y == "spam"
    fits = (
        lambda one=one: one.fit(counts, labels) for one in (NaiveBayes(method="classic"), MultinomialNB())
    )
    compare("`fit`, classic, the same as a sparse matrix", "MultinomialNB", None, *fits)


def one_row():
    numbers, levels = [f"x{at}" for at in range(8)], [f"c{at}" for at in range(7)]
    table = usual(20_000, joined=True).select(*numbers, *levels, "y")
    model, row, frame = tb.train(table, "y"), table.drop("y").row(0, named=True), table.to_pandas()
    columns = make_column_transformer(
        (KBinsDiscretizer(encode="ordinal"), numbers), (OrdinalEncoder(), levels)
    )
    pipeline, line = make_pipeline(columns, CategoricalNB()).fit(frame, frame["y"]), frame[:1]
    # River has no model of mixed columns, so it gets the easier job: each level as a number.
    coded = table.with_columns(pl.col(levels).rank("dense").cast(pl.Float64)).to_dicts()
    stream = naive_bayes.GaussianNB()
    for values in coded[:2_000]:
        label = values.pop("y")
        stream.learn_one(values, label)
    job = "`predict_one`, tuned, 15 mixed columns"
    compare(
        job,
        "scikit-learn pipeline",
        50,
        lambda: model.predict_one(row),
        lambda: pipeline.predict_proba(line),
        100,
    )
    compare(
        job, "River", 1, lambda: model.predict_one(row), lambda: stream.predict_proba_one(coded[0]), 2_000
    )


def written_row():
    """Against a row of the same table with plain numbers in place of the date and the amount."""
    plain = usual(20_000, joined=True).select(*(f"{kind}{at}" for kind in "xc" for at in range(7)), "y")
    written = plain.with_columns(
        x0=pl.from_epoch((1.7e9 + 1e7 * pl.col("x0")).cast(pl.Int64)).dt.to_string("%d/%m/%Y %H:%M"),
        x1=pl.Series([value and f"${5000 + 1000 * value:,.2f}" for value in plain["x1"]]),
    )
    calls = [
        partial(tb.train(table, "y").predict_one, table.drop("y").drop_nulls().row(0, named=True))
        for table in (written, plain)
    ]
    compare("`predict_one`, with a date and an amount as text", "the same without", 0.5, *calls, 2_000)


if __name__ == "__main__":
    logging.getLogger("tallybayes").setLevel(logging.ERROR)
    arrays(1_000_000, 3, 1)
    arrays(1_000, 1 / 3, 50)
    text()
    one_row()
    written_row()
