"""Slow, obvious float64 twins. They share no arithmetic with the package."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

import shiftgauge as sg


def table(x):
    x = np.asarray(x, np.float64)
    return x.reshape(len(x), -1)


def median_distance(*samples, metric="euclidean"):
    distances = pdist(
        np.vstack([table(s) for s in samples]), metric.replace("manhattan", "cityblock")
    )
    return np.median(distances[distances > 0]) if distances.any() else 1.0


def gram(x, y, kernel):
    x, y = table(x), table(y)
    if isinstance(kernel, sg.Linear):
        return x @ y.T
    if isinstance(kernel, sg.Polynomial):
        return ((kernel.gamma or 1 / x.shape[1]) * (x @ y.T) + kernel.coef0) ** kernel.degree
    manhattan = getattr(kernel, "metric", None) == "manhattan"
    r = cdist(x, y, "cityblock" if manhattan else "euclidean")
    if isinstance(kernel, sg.Energy):
        return -(r**kernel.exponent)
    return np.mean([_radial(kernel, r / sigma) for sigma in np.atleast_1d(kernel.sigma)], axis=0)


def _radial(kernel, r):
    if isinstance(kernel, sg.Gaussian):
        return np.exp(-(r**2) / 2)
    if isinstance(kernel, sg.Laplace):
        return np.exp(-r)
    if isinstance(kernel, sg.InverseMultiquadric):
        return (1 + r**2) ** -0.5
    s = np.sqrt(2 * kernel.nu) * r
    return (1 + s + (s**2 / 3 if kernel.nu == 2.5 else 0)) * np.exp(-s)


def mmd2(x, y, kernel, estimator="unbiased", x_weights=None, y_weights=None):
    def normalised(weights, sample):
        weights = np.ones(len(sample)) if weights is None else np.asarray(weights, np.float64)
        return weights / weights.sum()

    def within(sample, weights):
        mass = np.outer(weights, weights)
        if estimator == "unbiased":
            np.fill_diagonal(mass, 0)
        return (mass * gram(sample, sample, kernel)).sum() / mass.sum()

    a, b = normalised(x_weights, x), normalised(y_weights, y)
    return within(x, a) + within(y, b) - 2 * a @ gram(x, y, kernel) @ b


def jackknife_variance(statistic, *samples):
    """Leaves out each row of each sample in turn."""
    total = 0
    for s, sample in enumerate(samples):
        values = [
            statistic(*samples[:s], np.delete(sample, i, axis=0), *samples[s + 1 :])
            for i in range(len(sample))
        ]
        total += (len(sample) - 1) * np.var(values)
    return total


def hsic(k, g, estimator="unbiased"):
    """From two Gram matrices: by double centring, or by Szekely and Rizzo's U-centring."""
    n = len(k)
    if estimator == "biased":
        h = np.eye(n) - 1 / n
        return np.trace(k @ h @ g @ h) / n**2

    def centred(a):
        a = a - np.diag(a.diagonal())
        a = a - (a.sum(axis=0) + a.sum(axis=1)[:, None]) / (n - 2) + a.sum() / ((n - 1) * (n - 2))
        return a - np.diag(a.diagonal())

    return (centred(k) * centred(g)).sum() / (n * (n - 3))
