"""Three-fold accuracy on a folder of Parquet tables, whose last column is the class.

    python benchmarks/accuracy.py FOLDER [--lightgbm] [--no-joins] [--only NAME ...] [--check]

Rows are sorted by class, then by (row index × 2654435761) mod 2³², and dealt in turn into three folds, whose
predictions are pooled. Everything runs on one thread.
"""

import os

if __name__ == "__main__":
    os.environ.update(dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], "1"))

import argparse
import logging
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import tallybayes as tb

# 3% above the published figures, and more for calibration, which is noisier. Harmless changes move them less.
LIMITS = {"error": 0.0923, "log_loss": 0.220, "calibration_error": 0.017}
MOST_HARM_FROM_JOINS = 0.025


def folds_of(y, count=3):
    order = np.lexsort(((np.arange(len(y)) * 2654435761) % 2**32, y))
    folds = np.empty(len(y), int)
    folds[order] = np.arange(len(y)) % count
    return folds


def tallybayes_predictions(train, test, classes, **options):
    predicted = tb.train(train, target=train.columns[-1], **options).predict(test)
    return np.column_stack(
        [predicted.get_column(f"p_{name}", default=np.zeros(len(test))) for name in classes]
    )


def lightgbm_predictions(train, test, classes):
    """Early stopping: five-fold cv at rate 0.1 with patience 20, then a refit."""
    import lightgbm

    both = pl.concat([train[:, :-1], test])
    categories = [index for index, column in enumerate(both) if column.dtype == pl.String]
    x = both.with_columns(pl.col(pl.String).rank("dense")).to_numpy().astype(float)
    y = np.searchsorted(classes, train[:, -1].to_numpy())
    settings = (
        {"objective": "binary"}
        if len(classes) == 2
        else {"objective": "multiclass", "num_class": len(classes)}
    )
    settings |= {"learning_rate": 0.1, "num_threads": 1, "verbose": -1}
    rows = partial(lightgbm.Dataset, x[: len(y)], y, categorical_feature=categories)
    with warnings.catch_warnings(action="ignore"):
        trials = lightgbm.cv(
            settings, rows(), 1000, nfold=5, callbacks=[lightgbm.early_stopping(20, verbose=False)]
        )
    chances = lightgbm.train(settings, rows(), len(next(iter(trials.values())))).predict(x[len(y) :])
    return np.column_stack([1 - chances, chances]) if len(classes) == 2 else chances


def figures(chances, y):
    top, hits = chances.max(axis=1), chances.argmax(axis=1) == y
    gaps = np.bincount(np.minimum((top * 10).astype(int), 9), top - hits)
    return {
        "error": 1 - hits.mean(),
        "log_loss": -np.log(chances[np.arange(len(y)), y].clip(1e-15)).mean(),
        "calibration_error": np.abs(gaps).sum() / len(y),
    }


def cross_validated(table, predictions, count=3):
    """The pooled probabilities, the true classes' numbers, and the seconds of fitting and predicting."""
    classes, y = np.unique(table[:, -1].to_numpy(), return_inverse=True)
    folds, chances, seconds = folds_of(y, count), np.zeros((len(y), len(classes))), 0.0
    for fold in range(count):
        train, test = table.filter(folds != fold), table.filter(folds == fold)[:, :-1]
        start = time.process_time()
        chances[folds == fold] = predictions(train, test, classes)
        seconds += time.process_time() - start
    return chances, y, seconds


def measure(paths, methods):
    results = []
    for path in paths:
        for method, predictions in methods.items():
            chances, y, seconds = cross_validated(pl.read_parquet(path), predictions)
            results.append({"table": path.stem, "method": method, **figures(chances, y), "seconds": seconds})
    return pl.DataFrame(results)


def shortfalls(results):
    ours = results.filter(method="tallybayes")
    found = [
        f"{name} is {ours[name].mean():.4f}, over {limit}"
        for name, limit in LIMITS.items()
        if ours[name].mean() > limit
    ]
    for table, plain in results.filter(method="no joins").select("table", "log_loss").iter_rows():
        if (harm := ours.filter(table=table)["log_loss"].item() - plain) > MOST_HARM_FROM_JOINS:
            found.append(f"joins add {harm:.4f} to the log loss of {table}")
    return found


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--lightgbm", action="store_true", help="also run LightGBM with early stopping")
    parser.add_argument("--no-joins", action="store_true", help="also run with --max-joins 0")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="only these tables")
    parser.add_argument(
        "--check", action="store_true", help="fail if a target for the 34 public tables is missed"
    )
    arguments = parser.parse_args()
    paths = [
        path
        for path in sorted(arguments.folder.glob("*.parquet"))
        if path.stem in (arguments.only or [path.stem])
    ]
    if not paths:
        parser.error(f"{arguments.folder} has no such Parquet files")
    logging.getLogger("tallybayes").setLevel(logging.ERROR)
    methods = {"tallybayes": tallybayes_predictions}
    if arguments.no_joins:
        methods["no joins"] = partial(tallybayes_predictions, max_joins=0)
    if arguments.lightgbm:
        methods["LightGBM"] = lightgbm_predictions
    results = measure(paths, methods)
    means = results.group_by("method", maintain_order=True).agg(
        pl.col(*LIMITS).mean(), pl.col("seconds").sum()
    )
    with pl.Config(
        tbl_rows=-1,
        float_precision=4,
        tbl_formatting="NOTHING",
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(results, means, sep="\n\n")
    if arguments.check and (missed := shortfalls(results)):
        sys.exit("\n".join(missed))


if __name__ == "__main__":
    main()
