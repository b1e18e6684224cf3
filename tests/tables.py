"""Tables that several tests use."""

import numpy as np
import polars as pl


def table_d(**more_columns):
    """x = 1, 2, 3 in class a and 7, 8, 9 in class b, where P(a | x = 4) = 0.997527."""
    return pl.DataFrame({"x": [1.0, 2, 3, 7, 8, 9], **more_columns, "y": list("aaabbb")})


def with_rows(table, *rows):
    return pl.concat([table, pl.DataFrame(rows, schema=table.schema, orient="row")])


def mixed(rows=3000, seed=0, classes=2):
    """Numbers and categories with blanks, in which `shape` and `size` matter most together."""
    random = np.random.default_rng(seed)
    x, size = random.normal(size=(2, rows)).round(2)
    shape = random.choice(["round", "flat", "long"], rows)
    colour = random.choice(["red", "green", "blue", "grey"], rows)
    lean = 1.2 * x + 1.5 * size * np.where(shape == "round", 1, -1) + (colour == "red")
    noisy = lean + random.logistic(size=rows)
    y = np.searchsorted(np.quantile(noisy, np.arange(1, classes) / classes), noisy)
    return pl.DataFrame(
        {
            "x": pl.Series(np.where(random.random(rows) < 0.05, np.nan, x), nan_to_null=True),
            "size": size,
            "shape": shape,
            "colour": pl.Series(colour).set(pl.Series(random.random(rows) < 0.05), None),
            "noise": random.integers(0, 50, rows),
            "y": np.array(list("abcdefgh"))[y],
        }
    )


def independent(rows, seed=0, columns=5, classes=3):
    """Numbers and categories that are independent given the class."""
    random = np.random.default_rng(seed)
    y = random.integers(0, classes, rows)
    table = {}
    for index in range(columns):
        table[f"x{index}"] = (random.normal(size=rows) + 0.3 * y * (index % 3)).round(3)
        levels = np.where(random.random(rows) < 0.2, y, random.integers(0, 3 + 2 * index, rows))
        table[f"c{index}"] = np.char.add("level ", levels.astype(str))
    return pl.DataFrame({**table, "y": y})


def chances(model, data):
    """The probabilities that `predict` adds, as [row, class]."""
    return model.predict(data).select(f"p_{label}" for label in model.classes).to_numpy()


def chance(model, label, **row):
    return model.predict_one(row).probabilities[label]
