"""Simulations with known truth, one for each limit. Each returns how far it is on the safe side.

They are built so that the inequalities behind the limits are equalities, or nearly so. The tests
run them briefly, and python -m benchmarks.quality.miss_rates at length.
"""

from functools import partial

import numpy as np
from scipy.stats import binomtest, norm
from sklearn.linear_model import LogisticRegression

import shiftgauge as sg
from shiftgauge._learn.performance import harm

N = 400


def bit(j):
    return lambda rows: rows[:, j] > 0


BITS = [bit(j) for j in range(8)]


def coins(rng, *chances):
    """Eight independent bits, fair unless a chance is given."""
    return (rng.random((N, 8)) < [*chances, *[0.5] * (8 - len(chances))]).astype(float)


def interval(function, hypotheses, end, rng, delta):
    """High ends are tightest for one clear winner, and low ends when all hypotheses tie."""
    if end == "high":
        x, y = coins(rng, 0.3, 0), coins(rng, 0.7, 0)
    else:
        x, y = coins(rng, 0, *[0.3] * 7), coins(rng, 0, *[0.7] * 7)
    gap, options = 0.4, {"hypotheses": hypotheses, "confidence": 1 - 2 * delta}
    if function is sg.disparity_discrepancy:
        found = function(bit(int(end == "high")), x, y, **options)
    else:
        found, gap = function(x, y, **options), 2 * gap
    return found.high - gap if end == "high" else gap - found.low


def held_out(function, truth, grouped, rng, delta):
    x, y = rng.normal(size=(2, N)) + np.array([[0], [1]])
    groups = {}
    if grouped:  # each row five times
        labels = np.arange(N).repeat(5)
        x, y, groups = x[labels], y[labels], {"source_groups": labels, "target_groups": labels + N}
    options = {"classifier": LogisticRegression(), "confidence": 1 - delta, "rng": rng}
    return truth - function(x, y, **options, **groups).low


def drifting(rng):
    """The label is bit 0. Bit 1 equals it on 80% of the source and 60% of the target."""
    x, y = coins(rng), coins(rng)
    for rows, noise in ((x, 0.2), (y, 0.4)):
        rows[:, 1] = (rows[:, 0] + (rng.random(N) < noise)) % 2
    return x, y


def certificate(hypotheses, method, rng, delta):
    x, y = drifting(rng)
    options = {"hypotheses": hypotheses, "method": method, "joint_error": 0, "delta": delta}
    return sg.target_error_bound(bit(1), x, x[:, 0], y, **options).value - 0.4


def with_labels(hypotheses, field, rng, delta):
    """No shift. The label is bit 0 with 20% noise, so the least error is 0.2 in each domain."""
    x, y, z = coins(rng), coins(rng), coins(rng)
    labels, known = ((rows[:, 0] + (rng.random(N) < 0.2)) % 2 for rows in (x, z))
    options = {"hypotheses": hypotheses, "labeled_target": (z, known), "delta": delta}
    bound = sg.target_error_bound(bit(0), x, labels, y, **options)
    if field == "joint_error":
        return bound.terms[field] - 0.4
    return bound.direct - 0.2 if field == "direct" else 0.2 - bound.joint_error_floor


def chosen(hypotheses, method, rng, delta):
    """Labels are noise, so the choice overfits, and every hypothesis has a true error of 1/2."""
    x, y = coins(rng), coins(rng)
    options = {"hypotheses": hypotheses, "method": method, "delta": delta}
    return sg.fit_hypothesis(x, rng.integers(2, size=N), y, **options).bound.observable - 0.5


def published(name, rng, delta):
    x, y = drifting(rng)
    sizes = {"vc_dim": 3, "n_unlabeled": N, "delta": delta}
    d = sg.h_delta_h_divergence(x, y, hypotheses=BITS).value
    error = np.mean(x[:, 0] != x[:, 1])
    return {
        "divergence_slack": d + sg.bounds.divergence_slack(6, N, delta) - 0.4,
        "source_slack": error + sg.bounds.source_slack(3, N, delta) - 0.2,
        "ben_david_bound": sg.bounds.ben_david_bound(0.2, d, 0, **sizes) - 0.4,
        "representation_bound": (
            sg.bounds.representation_bound(error, d, 0, n_labeled=N, **sizes) - 0.4
        ),
    }[name]


def _all():
    for label, hypotheses in (("stumps", "stumps"), ("finite", BITS)):
        for function in (sg.h_divergence, sg.h_delta_h_divergence, sg.disparity_discrepancy):
            for end in ("low", "high"):
                yield (
                    f"{function.__name__}.{end}, {label}",
                    partial(interval, function, hypotheses, end),
                )
        for method in ("disparity", "h-delta-h", "ben-david"):
            own = hypotheses if label == "stumps" else BITS[:2]
            yield f"target_error_bound, {method}, {label}", partial(certificate, own, method)
            yield f"fit_hypothesis, {method}, {label}", partial(chosen, hypotheses, method)
        for field in ("joint_error", "joint_error_floor"):
            yield f"{field}, {label}", partial(with_labels, hypotheses, field)
    yield "direct", partial(with_labels, BITS, "direct")
    truths = {sg.proxy_a_distance: 4 * norm.cdf(0.5) - 2, sg.discriminator_distance: 0.11142148}
    for function, truth in truths.items():
        for grouped in (False, True):
            name = f"{function.__name__}.low" + ", groups" * grouped
            yield name, partial(held_out, function, truth, grouped)
    for name in ("divergence_slack", "source_slack", "ben_david_bound", "representation_bound"):
        yield f"bounds.{name}", partial(published, name)


SIMULATIONS = dict(_all())


def first_harm(rng, n_labels, accuracies):
    """Return the first day, from 0, that shows a drop of over 0.02 from 5,000 rows at 0.9."""
    n_right = rng.binomial(5000, 0.9)
    worst = binomtest(n_right, 5000).proportion_ci().low
    errors = rng.binomial(n_labels, 1 - np.array(accuracies))
    watches = [harm.Watch("accuracy", worst, 0.05, 0.02, n_labels, own) for own in errors]
    limits = enumerate(harm.least_drops(watches))
    return next((day for day, limit in limits if (limit or 0) >= 0.02), None)
