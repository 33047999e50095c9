"""Public data sets, read from shared/data beside the checkout. docs/data.md credits them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.neighbors import KNeighborsClassifier

import shiftgauge as sg

ROOT = Path(__file__).resolve().parents[3] / "shared" / "data"
ABSENT = f"the public data sets are not in {ROOT}"
OFFICE = {"C": "Caltech10", "A": "amazon", "W": "webcam", "D": "dslr"}


def office(letter):
    """As Long et al. (2013) prepare it: rows that sum to 1, then z-scores within the domain."""
    stored = loadmat(ROOT / "office_caltech10" / f"{OFFICE[letter]}_SURF_L10.mat")
    rows = stored["fts"] / stored["fts"].sum(axis=1, keepdims=True)
    return (rows - rows.mean(axis=0)) / rows.std(axis=0), stored["labels"].ravel()


def digits(name):
    """USPS or MNIST, with rows of length 1."""
    stored, side = (
        loadmat(ROOT / "usps_mnist" / "USPS_vs_MNIST.mat"),
        {"USPS": "src", "MNIST": "tar"}[name],
    )
    rows = stored[f"X_{side}"].T
    return rows / np.linalg.norm(rows, axis=1, keepdims=True), stored[f"Y_{side}"].ravel()


def wine(colour):
    return pd.read_csv(ROOT / "wine_quality" / f"winequality-{colour}.csv", sep=";")


def penguins():
    return pd.read_csv(ROOT / "penguins" / "penguins.csv")


def long_table():
    return pd.read_csv(ROOT / "long2013_accuracy.csv", index_col="task")


def long_accuracy(task, method):
    """Target accuracy in percent, under the protocol of Long et al. (2013)."""
    names = task.split("->")
    load, kernel, penalty = (
        (office, sg.Linear(), 1) if names[0] in OFFICE else (digits, "primal", 0.1)
    )
    (x, labels), (y, truth) = map(load, names)
    if method == "tca":
        transformer = sg.TCA(
            n_components=100, kernel=kernel, mu=penalty * (1 / len(x) + 1 / len(y))
        )
    else:
        transformer = sg.JDA(n_components=100, kernel=kernel, mu=penalty)
    model = sg.AdaptedClassifier(transformer, KNeighborsClassifier(1))
    return 100 * model.fit(x, labels, X_target=y).score(y, truth)
