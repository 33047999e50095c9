import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

import shiftgauge as sg
from shiftgauge._learn.adaptation import solvers
from tests.support import public_data, reference
from tests.support.cases import normal_pair

SOLVERS = ["dense", "matrix-free", "nystrom"]


def pooled(rng, m, n, d):
    return np.vstack(normal_pair(rng, m, n, d)), np.repeat([1, -1], [m, n])


def gap(domain):
    return np.where(domain > 0, 1 / (domain > 0).sum(), -1 / (domain < 0).sum())


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("mu", [1e-4, 1.0])
@pytest.mark.parametrize(
    "kernel", ["primal", sg.Gaussian(1.0), sg.Laplace(0.5), sg.Linear()], ids=repr
)
def test_against_a_dense_generalised_solve(solver, mu, kernel, rng):
    z, domain = pooled(rng, 260, 190, 12)
    features, e = z if kernel == "primal" else reference.gram(z, z, kernel), gap(domain)
    rho, directions = reference.tca(features, np.outer(e, e), mu, 8)
    options = {"n_components": 8, "kernel": kernel, "mu": mu, "solver": solver, "random_state": 0}
    tca = sg.TCA(scaling="whiten", **options).fit(z, sample_domain=domain)
    w, embedding = tca.components_.T, tca.transform(z)
    assert_allclose(embedding, features @ w, 0, 1e-9)
    assert_allclose(np.cov(embedding.T) * 449, np.eye(8), 0, 1e-9)
    objective = np.sum((e @ embedding) ** 2) + mu * np.sum(w**2)
    assert_allclose([objective, tca.objective_], np.sum(1 / rho), 1e-7)
    assert subspace_angles(embedding, features @ directions).max() < 1e-3

    unit = sg.TCA(scaling="unit", **options).fit(z, sample_domain=domain)
    assert_allclose(unit.components_, normalize(tca.components_), 0, 1e-8)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kernel", [sg.Gaussian(4.0), sg.Laplace(2.0), sg.Linear()], ids=repr)
def test_kernel_scaling_against_a_dense_generalised_solve(solver, kernel, rng):
    z, domain = pooled(rng, 160, 140, 12)
    k, e = reference.gram(z, z, kernel), gap(domain)
    values, vectors = np.linalg.eigh(k)
    root = vectors * np.sqrt(values.clip(0))
    rho, directions = reference.tca(root, np.outer(e, e) / (e @ e), 0.5, 8)
    tca = sg.TCA(n_components=8, kernel=kernel, mu=0.5, solver=solver, scaling="kernel")
    embedding = tca.set_params(random_state=0).fit_transform(z, sample_domain=domain)
    assert_allclose(tca.eigenvalues_, rho, 1e-7)
    assert_allclose(abs(embedding), abs(root @ normalize(directions, axis=0)), 0, 1e-4)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("distinct", "rank"), [(4, 3), (1, 0)])
def test_kernel_scaling_of_repeated_rows(solver, distinct, rank, rng):
    z, domain = pooled(rng, 70, 50, 3)
    tca = sg.TCA(n_components=5, solver=solver, standardize=True, random_state=0)
    with pytest.warns(UserWarning, match=f"dropped {5 - rank} of 5 components"):
        embedding = tca.fit_transform(z[np.arange(120) % distinct], sample_domain=domain)
    assert np.linalg.matrix_rank(embedding - embedding[0], 1e-6) == rank


def test_the_defaults_undo_an_offset_of_the_digits(rng):
    rows, labels = load_digits(return_X_y=True)
    x, y = rows[:600:2], rows[1:600:2] + rng.normal(0, 8, 64)
    nearest = KNeighborsClassifier(1)
    adapted = sg.AdaptedClassifier(sg.TCA(), nearest).fit(x, labels[:600:2], X_target=y)
    plain = nearest.fit(x, labels[:600:2])
    assert adapted.score(y, labels[1:600:2]) > plain.score(y, labels[1:600:2]) + 0.05


@pytest.mark.skipif(not public_data.ROOT.exists(), reason=public_data.ABSENT)
@pytest.mark.parametrize("task", ["CW", "AD", "DA", "WA"])
def test_the_defaults_beat_no_adaptation_on_office_caltech(task):
    (x, labels), (y, truth) = map(public_data.office, task)
    nearest = KNeighborsClassifier(1)
    adapted = sg.AdaptedClassifier(sg.TCA(), nearest).fit(x, labels, X_target=y)
    assert adapted.score(y, truth) > nearest.fit(x, labels).score(y, truth) + 0.03


def test_an_automatic_solver_that_falls_short_gives_way(rng, monkeypatch):
    z, domain = pooled(rng, 400, 400, 16)
    tca = sg.TCA(n_components=3, kernel=sg.Gaussian(scale=0.2), n_landmarks=60, random_state=0)
    exact = tca.set_params(solver="dense").fit(z, sample_domain=domain).objective_
    monkeypatch.setattr(solvers, "_MOST_FOR_EXACT", 0)
    monkeypatch.setattr(solvers, "_MOST_TO_STORE", 0)
    tca.set_params(solver="auto").fit(z, sample_domain=domain)
    assert (tca.solver_, tca.objective_) == ("matrix-free", pytest.approx(exact))
    monkeypatch.setattr(solvers.MatrixFree, "_MOST_RESTARTS", 1)
    tca.fit(z, sample_domain=domain)
    assert (tca.solver_, tca.objective_) == ("dense", pytest.approx(exact))
    with pytest.raises(ValueError, match="did not converge"):
        tca.set_params(solver="matrix-free").fit(z, sample_domain=domain)


def test_auto_picks_by_size_and_nystrom_is_close(rng):
    z, domain = pooled(rng, 1300, 1200, 10)
    exact = sg.TCA(n_components=10, random_state=0).fit(z, sample_domain=domain)
    rough = sg.TCA(n_components=10, solver="nystrom", n_landmarks=300, random_state=0)
    assert rough.fit(z, sample_domain=domain).objective_ == pytest.approx(exact.objective_, 0.02)
    assert (exact.solver_, rough.points_.shape) == ("matrix-free", (300, 10))
    z, domain = pooled(rng, 10_000, 10_001, 10)
    assert rough.set_params(solver="auto").fit(z, sample_domain=domain).solver_ == "nystrom"


def test_a_dense_solve_that_cannot_fit_is_refused(rng):
    z, domain = pooled(rng, 500_000, 500_000, 1)
    with pytest.raises(MemoryError, match=r"too large for memory.*matrix-free"):
        sg.TCA(solver="dense").fit(z, sample_domain=domain)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("kernel", "make", "rank"),
    [
        (
            "primal",
            lambda z: z[:, :2] @ np.ones((2, 6)).cumsum(axis=0) + z[:, :1] * np.arange(6),
            2,
        ),
        (sg.Linear(), lambda z: z + 5, 3),
        (None, lambda z: z[np.arange(len(z)) % 4], 3),
        (None, np.ones_like, 0),
        (sg.Linear(), np.zeros_like, 0),
    ],
)
@pytest.mark.filterwarnings("ignore:.*dominate")
def test_rank_deficient_data(solver, kernel, make, rank, rng):
    z, domain = pooled(rng, 70, 50, 3)
    tca = sg.TCA(n_components=5, kernel=kernel, solver=solver, scaling="whiten", random_state=0)
    with pytest.warns(UserWarning, match=f"dropped {5 - rank} of 5 components"):
        embedding = tca.fit_transform(make(z), sample_domain=domain)
    assert embedding.shape == (120, max(rank, 1))
    assert_allclose(embedding.var(axis=0) * 120, rank > 0, 0, 1e-8)


def test_dominant_columns_warn_until_they_are_standardised(rng):
    z, domain = pooled(rng, 40, 40, 5)
    table = pd.DataFrame(z * [1, 1, 500, 1, 1], columns=list("abcde"))
    with pytest.warns(UserWarning, match=r"1 of 5 columns \(c\).*standardize=True") as caught:
        sg.TCA(n_components=2).fit(table, sample_domain=domain)
    assert caught[0].filename == __file__
    found = sg.TCA(n_components=2, standardize=True).fit_transform(table, sample_domain=domain)
    scaled = StandardScaler().fit_transform(z)
    assert_allclose(
        found, sg.TCA(n_components=2).fit_transform(scaled, sample_domain=domain), 0, 1e-9
    )


def two_classes(rng, n, shift):
    labels = rng.integers(2, size=n)
    rows = 0.3 * rng.normal(size=(n, 3)) + np.outer(2 * labels - 1, [1, 1, 0]) + [shift, 0, 2]
    return rows, np.array(["no", "yes"])[labels]


@pytest.mark.parametrize("solver", SOLVERS)
def test_jda_against_its_definition(solver, rng):
    (x, labels), (y, _) = two_classes(rng, 90, 0), two_classes(rng, 70, 1.5)
    z, domain, kernel = np.vstack([x, y]), np.repeat([1, -1], [90, 70]), sg.Laplace(1.0)
    k, e = reference.gram(normalize(z), normalize(z), kernel), gap(domain)
    m = np.outer(e, e)
    for _ in range(3):
        embedding = normalize(
            k @ normalize(reference.tca(k, m / np.linalg.norm(m), 0.1, 4)[1], axis=0)
        )
        guessed = KNeighborsClassifier(1).fit(embedding[:90], labels).predict(embedding[90:])
        m = 2 * np.outer(e, e)
        for name in ("no", "yes"):
            own, inside = np.zeros(160), np.r_[labels, guessed] == name
            own[inside] = gap(domain[inside])
            m += np.outer(own, own)
    jda = sg.JDA(n_components=4, kernel=kernel, mu=0.1, n_iter=3, solver=solver, random_state=0)
    jda.set_params(scaling="unit")
    found = jda.fit_transform(z, [*labels, *[None] * 70], sample_domain=domain)
    assert_allclose(found @ found.T, embedding @ embedding.T, 0, 1e-4)


@pytest.mark.parametrize("routing", [False, True])
def test_in_a_pipeline_and_in_one_call(routing, rng):
    (x, labels), (y, truth) = two_classes(rng, 200, 0), two_classes(rng, 200, 4)
    columns = ["a", "b", "c"]
    steps = make_pipeline(StandardScaler(), sg.TCA(n_components=2, kernel="primal", mu=1e-3))
    with sklearn.config_context(enable_metadata_routing=routing):
        model = sg.AdaptedClassifier(steps, LogisticRegression())
        model.fit(pd.DataFrame(x, columns=columns), labels, X_target=y)
    assert LogisticRegression().fit(x, labels).score(y, truth) < 0.6
    assert model.score(pd.DataFrame(y, columns=columns)[["c", "a", "b"]], truth) > 0.95
    stored = pickle.dumps(model)
    assert b"shiftgauge._" not in stored
    assert_array_equal(pickle.loads(stored).predict_proba(y), model.predict_proba(y))


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_dominant_column_does_not_bury_the_others(solver, rng):
    z, domain = pooled(rng, 60, 60, 4)
    z = (z + 0.7 * (domain[:, None] < 0)) * [1e4, 1, 1, 1]
    r = np.linalg.qr(z)[1]
    features = z @ r.T  # K in a basis of its range
    u, lengths, _ = np.linalg.svd(features.T @ gap(domain)[:, None])
    whitened = (features - features.mean(axis=0)) @ u / np.r_[np.hypot(1, lengths), 1, 1, 1]
    tca = sg.TCA(n_components=3, kernel=sg.Linear(), solver=solver, random_state=0)
    with pytest.warns(UserWarning, match="standardize"):
        tca.fit(z, sample_domain=domain)
    assert_allclose(tca.eigenvalues_, np.linalg.svd(whitened)[1][:3] ** 2, 1e-4)


@pytest.mark.parametrize("names", [["a", "b", "c"], [0, 1, 2]])
def test_frames_are_matched_by_name(names, rng):
    z, domain = pooled(rng, 30, 30, 3)
    frame = pd.DataFrame(z, columns=names)
    tca = sg.TCA(n_components=2).fit(frame, sample_domain=domain)
    assert_array_equal(tca.transform(frame[names[::-1]]), tca.transform(frame))
    mapped = sg.MultilinearMap().fit(frame, z)
    assert_array_equal(mapped.transform(frame[names[::-1]], z), mapped.transform(z, z))


def test_the_transformer_can_pick_columns_by_name(rng):
    x, y = (pd.DataFrame(rows, columns=list("abc")) for rows in normal_pair(rng, 40, 30, 3))
    picked = make_column_transformer((StandardScaler(), ["a", "b"]))
    steps = make_pipeline(picked, sg.TCA(n_components=2, kernel="primal"))
    model = sg.AdaptedClassifier(steps, KNeighborsClassifier(1)).fit(x, x.a > 0, X_target=y)
    assert model.score(x.assign(c=0.0), x.a > 0) == 1


def test_too_few_landmarks_are_named(rng):
    z, domain = pooled(rng, 30, 30, 3)
    with pytest.warns(UserWarning, match="raise n_landmarks"):
        sg.TCA(n_components=3, solver="nystrom", n_landmarks=2).fit(z, sample_domain=domain)


def test_a_kernel_too_narrow_for_the_landmarks_is_named(rng):
    z, domain = pooled(rng, 300, 300, 16)
    narrow = sg.TCA(n_components=3, kernel=sg.Gaussian(scale=0.2), solver="nystrom", n_landmarks=60)
    with pytest.warns(UserWarning, match="widen the kernel"):
        narrow.fit(z, sample_domain=domain)


class Alternating:
    """scikit-learn's checks know nothing of domains."""

    def fit(self, X, y=None):
        size = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return super().fit(X, y, sample_domain=np.resize([1, -1], size))


class CheckedTCA(Alternating, sg.TCA):
    pass


class CheckedJDA(Alternating, sg.JDA):
    pass


@parametrize_with_checks([CheckedTCA(), CheckedTCA(kernel="primal"), CheckedJDA(n_iter=2)])
@pytest.mark.filterwarnings("ignore:dropped", "ignore:.*dominate")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.skipif(not public_data.ROOT.exists(), reason=public_data.ABSENT)
@pytest.mark.parametrize("task", ["W->D", "D->W", "USPS->MNIST"])
@pytest.mark.slow
def test_the_accuracies_of_long_et_al(task):
    published = public_data.long_table().loc[task]
    assert public_data.long_accuracy(task, "tca") == pytest.approx(published.tca, abs=0.3)
    assert public_data.long_accuracy(task, "jda") == pytest.approx(published.jda, abs=1)


Z, DOMAIN = np.eye(4), [1, 1, -1, -1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sg.TCA().fit(Z), ValueError, "needs sample_domain=.*negative for target"),
        (lambda: sg.TCA().fit(Z, sample_domain=[0, 0, 1, 1]), ValueError, "every row as source"),
        (lambda: sg.TCA().fit(Z, sample_domain=[1, -1]), ValueError, "each of the 4 rows"),
        (lambda: sg.TCA().transform(Z), NotFittedError, "Call 'fit'"),
        (lambda: sg.TCA(kernel="rbf").fit(Z, sample_domain=DOMAIN), ValueError, "kernel object"),
        (lambda: sg.TCA(kernel=sg.Energy()).fit(Z, sample_domain=DOMAIN), ValueError, "definite"),
        (lambda: sg.TCA(mu=0).fit(Z, sample_domain=DOMAIN), ValueError, "mu must be positive"),
        (lambda: sg.JDA().fit(Z, sample_domain=DOMAIN), ValueError, "source rows' classes"),
        (lambda: sg.AdaptedClassifier(sg.TCA(), None).fit(Z, DOMAIN), ValueError, "X_target="),
        (lambda: sg.AdaptedClassifier(sg.TCA(), None).predict(Z), NotFittedError, "Call 'fit'"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()
