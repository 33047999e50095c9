"""Simulated logs of models whose true chances and losses are known."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

NAMES = {"prediction": "score", "label": "label"}
CLASSES = {"ant": "p_ant", "bee": "p_bee", "cow": "p_cow"}


def binary(rng, size, *, spread=1.0, centre=0.0, idle=0.0, rural=0.3, sure=1.0, flip=0.0):
    """Return rows that x alone scores. In rural ones, the true slope is multiplied by `sure`.

    Nothing depends on the column `idle`. A share `flip` of the labels is reversed.
    """
    x, is_rural = rng.normal(centre, spread, size), rng.random(size) < rural
    labels = rng.random(size) < expit(2 * x * np.where(is_rural, sure, 1))
    return pd.DataFrame(
        {
            "x": x,
            "area": np.where(is_rural, "rural", "urban"),
            "idle": rng.normal(idle, 1, size),
            "score": expit(2 * x),
            "label": (labels ^ (rng.random(size) < flip)).astype(int),
        }
    )


def three_classes(rng, size, *, spread=1.0):
    """Return rows whose scores are too sure of themselves."""
    x = rng.normal(0, spread, (size, 2))
    logits = np.column_stack([2 * x, np.zeros(size)])
    labels = np.array(list(CLASSES))[(logits + rng.gumbel(size=(size, 3))).argmax(axis=1)]
    scores = dict(zip(CLASSES.values(), softmax(2 * logits, axis=1).T, strict=True))
    return pd.DataFrame({"u": x[:, 0], "v": x[:, 1], **scores, "label": labels})


def regression(rng, size, *, tilt=1.0):
    """Return rows whose error grows with the column `noise`, which `tilt` raises."""
    x, noise = rng.normal(size=size), rng.beta(tilt, 1, size)
    labels = 3 * x + (0.2 + noise) * rng.normal(size=size)
    return pd.DataFrame({"x": x, "noise": noise, "score": 3 * x, "label": labels})


def unlabeled(table):
    return table.drop(columns="label")


def partly_labeled(table, n_labels):
    """Return the table with labels in its first rows alone, which are random ones."""
    return table.assign(label=table["label"].where(np.arange(len(table)) < n_labels))


def accuracy(table):
    return ((table["score"] >= 0.5) == table["label"]).mean()


def shops(rng, size, *, n_shops=200, tilt=1.0, regressor=True):
    """Return rows of shops, of which two in five are hard. `tilt` makes those commoner."""
    is_hard = np.arange(n_shops) % 5 < 2
    odds = np.where(is_hard, tilt, 1.0)
    shop, x = rng.choice(n_shops, size, p=odds / odds.sum()), rng.normal(size=size)
    table = pd.DataFrame({"x": x, "shop": np.char.add("shop ", shop.astype(str))})
    if regressor:
        errors = rng.normal(0, np.where(is_hard[shop], 3, 0.7))
        return table.assign(score=3 * x, label=3 * x + errors)
    labels = rng.random(size) < expit(np.where(is_hard[shop], 0, 3 * x))
    return table.assign(score=expit(2 * x), label=labels.astype(int))
