"""Samples on which summing only some pairs is most likely to go wrong."""

import contextlib
from unittest import mock

import numpy as np

import shiftgauge as sg
from shiftgauge._engine import plan
from shiftgauge._engine.expansion import sums

RISKS = [
    "none", "shift", "far clump", "near clump", "clump in both", "copies", "near copies",
    "y copies x", "outliers", "heavy tails", "sorted", "unequal", "very unequal", "weights",
    "offset", "rare column",
]  # fmt: skip


def falling(rng, size, width):
    """Rows whose variances fall as 1 / i."""
    return (rng.standard_normal((size, width)) / np.sqrt(np.arange(1, width + 1))).astype("f4")


def risky_pair(risk, rows, rng):
    """Returns x, y and the options of `mmd2`, made from these float32 rows."""
    rows, options = rng.permutation(rows), {}
    centre, radius = rows.mean(axis=0), np.sqrt(rows.var(axis=0).sum())
    x, y = np.split(rows, [len(rows) // {"unequal": 4, "very unequal": 40}.get(risk, 2)])

    def away(distance):
        direction = rng.standard_normal(rows.shape[1])
        return distance * radius * direction / np.linalg.norm(direction)

    few = rng.integers(3, 60)
    if risk == "shift":
        y += away(rng.uniform(0.1, 1))
    elif "clump" in risk:
        place = centre + away(rng.uniform(1, 2) if risk == "near clump" else rng.uniform(2, 8))
        for side in (x, y) if risk == "clump in both" else (y,):
            side[:few] = place + 0.05 * (side[:few] - centre)
    elif "copies" in risk and risk != "y copies x":
        y[: 5 * few] = y[-1] + (risk == "near copies") * 0.02 * (y[: 5 * few] - centre)
    elif risk == "y copies x":
        y = x.copy()
    elif risk == "outliers":
        y[:3] += [away(10.0**power) for power in rng.uniform(0.5, 4, 3)]
    elif risk == "heavy tails":
        rows[:] = centre + (rows - centre) / np.sqrt(rng.chisquare(8, (len(rows), 1)) / 8)
    elif risk == "sorted":
        x, y = x[np.argsort(x[:, 0])], y[np.argsort(np.square(y - centre).sum(axis=1))]
    elif risk == "weights":
        options = {
            "x_weights": rng.lognormal(0, 0.5, len(x)),
            "y_weights": rng.integers(3, size=len(y)),
        }
    elif risk == "offset":
        rows += away(100)
    elif risk == "rare column":
        rows[:, -1] = 3 * radius * (rng.random(len(rows)) < 0.002)
    return x, y, options


def any_kernel(rng):
    scale = float(rng.choice([1, 1.5, 2, 3, 6, 12]))
    radial = [sg.Gaussian] * 4 + [sg.Matern, sg.InverseMultiquadric, sg.RationalQuadratic]
    kernels = [kind(scale=scale) for kind in radial]
    kernels += [sg.Gaussian(scale=[scale, 2 * scale]), sg.Energy(1.8), sg.Polynomial()]
    return kernels[rng.integers(len(kernels))]


def error_of(x, y, kernel, options):
    """Returns the default MMD^2's error, in units of the kernel's typical size."""
    options = options | {"kernel": kernel.resolve(x, y)}
    found = sg.mmd2(x, y, **options)
    with sg.config(precision="float64"):
        error = abs(found - sg.mmd2(x, y, **options))
    if isinstance(kernel, (sg.Energy, sg.Polynomial)):
        return error / np.median(abs(sg.gram(x[-200:], y[-200:], kernel=options["kernel"])))
    return error


@contextlib.contextmanager
def eagerly():
    """Takes the expansion wherever it is accurate enough, and lists whether each try gave sums."""
    within, taken = sums.Expansion.within, []

    def watched(self, tolerance):
        found = within(self, tolerance)
        taken.append(found is not None)
        return found

    with (
        mock.patch.multiple(plan, _WORTH_A_PILOT=0, _PILOT_COST_BY_COLUMN=0),
        mock.patch.multiple(sums, _MOST_COST=np.inf, _MOST_RETRY_COST=np.inf),
        mock.patch.object(sums.Expansion, "within", watched),
    ):
        yield taken
