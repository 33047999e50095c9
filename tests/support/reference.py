"""Slow, obvious float64 twins. They share no arithmetic with the package."""

import itertools

import numpy as np
from scipy.linalg import eigh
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
    if isinstance(kernel, sg.RationalQuadratic):
        return np.exp(-kernel.alpha * np.log1p(r**2 / (2 * kernel.alpha)))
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

    if isinstance(kernel, sg.Linear):  # Under uneven weights, x.y itself depends on the origin.
        return mmd2(x, y, sg.Energy(2), estimator, x_weights, y_weights) / 2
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


def stumps(*samples):
    """Every stump's output on the pooled rows, in one polarity, as [stump, row]."""
    z = np.vstack([table(sample) for sample in samples])
    return np.array([column <= t for column in z.T for t in np.unique(column)])


def pair_gap(outputs, m):
    """Half of d_HdH, from a class's outputs on the pooled rows."""
    differ = (outputs != own for own in outputs)
    return max(abs(d[:, :m].mean(axis=1) - d[:, m:].mean(axis=1)).max() for d in differ)


def stump_pair_gap(x, y):
    """The same for stumps, from cumulative tables, which is quick enough for a thousand rows."""
    m, n = len(x), len(y)
    ranks = [np.unique(column, return_inverse=True)[1] for column in np.vstack([x, y]).T]
    best = 0
    for r, t in itertools.combinations_with_replacement(ranks, 2):
        c = np.zeros((r.max() + 1, t.max() + 1), np.int64)
        np.add.at(c, (r, t), np.repeat([n, -m], [m, n]))
        c = c.cumsum(axis=0).cumsum(axis=1)
        best = max(best, abs(c[:, -1:] + c[-1:] - 2 * c).max())
    return best / (m * n)


def pair_weights(m, n, estimator):
    """MMD^2 is the sum of these times the pooled Gram matrix."""
    own = estimator == "unbiased"
    weights = np.full((m + n, m + n), -1 / (m * n))
    weights[:m, :m], weights[m:, m:] = 1 / (m * (m - own)), 1 / (n * (n - own))
    return weights - own * np.diag(weights.diagonal())


def mmd2_gradient(x, y, kernel, estimator="unbiased"):
    """Each kernel's derivative is taken by a complex step."""
    z, step = np.vstack([table(x), table(y)]), 1e-100
    weights = 2 * pair_weights(len(x), len(y), estimator) / step
    if isinstance(kernel, (sg.Linear, sg.Polynomial)):
        k = z @ z.T + 1j * step
        if isinstance(kernel, sg.Polynomial):
            k = ((kernel.gamma or 1 / z.shape[1]) * k + kernel.coef0) ** kernel.degree
        return np.split((weights * k.imag) @ z, [len(x)])
    manhattan = getattr(kernel, "metric", None) == "manhattan"
    r = cdist(z, z, "cityblock" if manhattan else "euclidean")
    r[r == 0] = 1  # the difference is 0 anyway
    if isinstance(kernel, sg.Energy):
        k = -((r + 1j * step) ** kernel.exponent)
    else:
        k = np.mean([_radial(kernel, (r + 1j * step) / s) for s in np.atleast_1d(kernel.sigma)], 0)
    pulls = weights * k.imag / (1 if manhattan else r)
    shape = np.sign if manhattan else np.asarray
    return np.split(
        np.array([pull @ shape(row - z) for pull, row in zip(pulls, z, strict=True)]), [len(x)]
    )


def tca(features, m_matrix, mu, count):
    """The largest eigenvalues of the pencil and their directions, by a dense generalised solve."""
    centred = features - features.mean(axis=0)
    penalty = features.T @ m_matrix @ features + mu * np.eye(features.shape[1])
    values, vectors = eigh(centred.T @ centred, penalty)
    return values[::-1][:count], vectors[:, ::-1][:, :count]
