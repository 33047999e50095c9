import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.stats import chi2_contingency

import shiftgauge as sg
from shiftgauge import _engine
from shiftgauge._cli.main import main
from shiftgauge._engine import Segments
from shiftgauge._engine.data import maps
from shiftgauge._stats.inference import sketched
from shiftgauge._stats.sketch import cells, landmarks, scope
from shiftgauge._stats.sketch.pool import Pool
from tests.support import reference
from tests.support.batch_jobs import KERNEL, mapped, samples
from tests.support.cases import autoregressive, clustered


@pytest.fixture
def always(monkeypatch):
    """Makes the sketch run however few the rows, with cells to match."""
    monkeypatch.setattr(scope, "MOST_EXACT_ROWS", 0)
    monkeypatch.setattr(scope, "_SMALLEST_CELL", 32)


def pool_of(x, y):
    return Pool(_engine.as_samples({"x": x, "y": y}))


def members(labels, number):
    return np.equal.outer(np.arange(number), labels).astype(float)


def sketch(x, y, **options):
    return sg.mmd_test(x, y, **{"method": "sketch", "n_resamples": 199, "rng": 0, **options})


@pytest.mark.parametrize("memory", [None, "8kB", "100kB"])
@pytest.mark.parametrize("depth", [0, 3])
def test_cells_sum_the_pairs_that_share_one(memory, depth, rng):
    x, y = samples(330, 200)
    pool, labels = pool_of(x, y), rng.integers(-1, 7, 530)
    formulas = [KERNEL._formula()]
    with sg.config(memory=memory):
        (sums,) = cells.sums_inside(
            formulas, pool, Segments(labels, 7), 530 >> depth, np.random.default_rng(0)
        )
    cell, z = cells.cells_of(pool, depth, np.random.default_rng(0)), np.vstack([x, y])
    assert len(set(cell)) == 2**depth
    k = reference.gram(z, z, KERNEL) * np.equal.outer(cell, cell)
    np.fill_diagonal(k, 0)
    assert_allclose(sums, members(labels, 7) @ k @ members(labels, 7).T, rtol=1e-11)


@pytest.mark.parametrize("memory", [None, "8kB"])
def test_features_give_the_nystrom_kernel(memory, rng):
    x, y = samples(330, 200)
    z, labels = np.vstack([x, y]), rng.integers(7, size=530)
    drawn = z[[0, 0, *range(5, 530, 7)]]
    with sg.config(memory=memory):
        (features,) = landmarks.feature_sums(
            [KERNEL._formula()],
            pool_of(x, y).samples,
            Segments(labels, 7),
            _engine.as_sample("", drawn),
        )
    gram = reference.gram(drawn, drawn, KERNEL)
    sums = members(labels, 7) @ reference.gram(z, drawn, KERNEL)
    ridged = gram + 1e-3 * np.ptp(gram) * np.eye(len(gram))
    assert_allclose(features @ features.T, sums @ np.linalg.solve(ridged, sums.T), rtol=1e-10)


def test_moments_give_each_bins_correlations(rng, monkeypatch):
    monkeypatch.setattr(maps, "CHUNK_BYTES", 500)  # so that it takes many chunks and scans
    z = rng.random((1500, 4)) @ rng.normal(size=(4, 4)) + 1e6
    labels = rng.integers(3, size=1500)
    first, second = sketched.moments_by_bin(pool_of(z[:900], z[900:]), Segments(labels, 3), rng)
    for each, size in enumerate(np.bincount(labels)):
        scatter = second[each].reshape(4, 4) - np.outer(first[each], first[each]) / size
        spreads = np.sqrt(scatter.diagonal())
        expected = np.corrcoef(z[labels == each].T)
        assert_allclose(scatter / np.outer(spreads, spreads), expected, atol=1e-9)


TIED = {
    "constant": lambda rng: np.zeros((8192, 3)),
    "binary": lambda rng: rng.random((8192, 3)) < 0.05,
    "a code for missing": lambda rng: np.where(
        rng.random((8192, 1)) < 0.4, 1e30, rng.random((8192, 2))
    ),
}


@pytest.mark.parametrize("case", TIED)
def test_tied_rows_fill_the_cells_evenly_and_blindly(case, rng):
    z = TIED[case](rng)
    cell = cells.cells_of(pool_of(z[:4096], z[4096:]), 5, rng)
    counts = np.array([np.bincount(quarter, minlength=32) for quarter in cell.reshape(4, -1)])
    assert counts.sum(axis=0).max() < 2.5 * 8192 / 32
    assert chi2_contingency(counts).pvalue > 0.001


def test_cells_keep_neighbours_together(rng):
    z = rng.normal(size=(4000, 2)) @ rng.normal(size=(2, 40)) + 1e4
    z[0] = 1e12
    cell = cells.cells_of(pool_of(z[:2000], z[2000:]), 4, rng)
    assert np.mean(cell[KDTree(z).query(z, 2)[1][:, 1]] == cell) > 0.9


def grouped(rng):
    (x, x_groups), (y, y_groups) = clustered(rng, 12, 8), clustered(rng, 15, 8)
    return x, y, {"x_groups": x_groups, "y_groups": y_groups}


NULLS = {
    "ties": lambda rng: (rng.random((40, 2)) < 0.1, rng.random((50, 2)) < 0.1, {}),
    "lopsided": lambda rng: (rng.standard_cauchy(10), rng.standard_cauchy(500), {}),
    "groups": grouped,
}


@pytest.mark.parametrize("case", NULLS)
def test_the_level_holds(always, case, rng):
    pvalues = []
    for _ in range(100):
        x, y, units = NULLS[case](rng)
        pvalues.append(sketch(x, y, effort=0.03, n_resamples=19, rng=rng, **units).pvalue)
    assert np.mean(np.less_equal(pvalues, 0.05)) < 0.12
    assert 0.35 < np.mean(np.less_equal(pvalues, 0.5)) < 0.65


def test_groups_and_runs_stop_the_false_alarms_of_dependent_rows(rng):
    x, y = autoregressive(rng, 3000), autoregressive(rng, 3000)
    (a, a_groups), (b, b_groups) = clustered(rng, 100, 30), clustered(rng, 100, 30)
    for source, target, units in (
        (x, y, {"run_length": 100}),
        (a, b, {"x_groups": a_groups, "y_groups": b_groups}),
    ):
        assert sketch(source, target, effort=0.25, run_length=None).pvalue == 0.005
        assert sketch(source, target, effort=0.25).pvalue > 0.05
        assert sketch(source, target, effort=0.25, **units).pvalue > 0.05
        assert sketch(source, target + 1, effort=0.25, **units).pvalue == 0.005


def pair_shifted_by(shift, rng, size=3000):
    x, y = rng.normal(size=(2, size, {"dependence": 32, "wide": 300, "blobs": 2}.get(shift, 6)))
    if shift in ("mean", "wide"):
        y[:, 0] += 0.35
    elif shift == "cluster":
        y[:90] *= 0.01
    else:
        y[:, 1] = 0.4 * y[:, 0] + 0.84**0.5 * y[:, 1]
    if shift == "blobs":
        x, y = (z + 10 * rng.integers(3, size=z.shape) for z in (x, y))
    return x.astype(np.float32), y.astype(np.float32)


@pytest.mark.parametrize("shift", ["mean", "wide", "cluster", "dependence", "blobs"])
def test_each_kind_of_shift_is_found(shift, rng):
    assert sketch(*pair_shifted_by(shift, rng), effort=0.25).pvalue == 0.005


@pytest.mark.parametrize("kernel", [None, sg.Laplace(metric="manhattan"), [KERNEL, sg.Matern()]])
def test_a_few_shifted_rows_are_found_beside_many(kernel, rng):
    x, y = rng.normal(0.5, size=(60, 4)), rng.normal(size=(20_000, 4))
    assert sketch(x, y, kernel=kernel, effort=0.25).pvalue == 0.005
    assert sketch(y, x, kernel=kernel, effort=0.25).pvalue == 0.005


def test_the_most_telling_kernel_is_named(rng):
    narrow, wide = sg.Gaussian(0.7), sg.Gaussian(30.0)
    x, y = pair_shifted_by("blobs", rng)
    assert sketch(x, y, kernel=[wide, narrow], effort=0.25).best_kernel == narrow


@pytest.mark.parametrize("value", [0.0, np.float32(0.1), 1e9])
@pytest.mark.parametrize("kernel", [None, sg.Laplace(1.0)])
def test_equal_rows_have_no_shift(value, kernel):
    x, y = np.full((3000, 2), value), np.full((2000, 2), value)
    test = sketch(x, y, kernel=kernel, effort=0.25)
    assert test.pvalue == 1
    assert np.ptp(test.null_distribution) == 0
    assert abs(test.mmd2) < 1e-12
    y[:25] += 100
    assert sketch(x, y, kernel=kernel, effort=0.25).pvalue == 0.005


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e8)])
def test_units_and_offsets_change_nothing(scale, offset):
    x, y = samples(2500, 2000)
    plain, moved = (sketch(a * x + b, a * y + b, effort=0.25) for a, b in ((1, 0), (scale, offset)))
    assert_allclose([moved.statistic, moved.mmd2], [plain.statistic, plain.mmd2], rtol=1e-5)


def test_threads_and_chunks_change_nothing(tmp_path, monkeypatch):
    x, y = samples(9000, 8000)
    expected = sketch(x, y, effort=0.25)
    with sg.config(threads=1):
        assert_array_equal(sketch(x, y, effort=0.25).null_distribution, expected.null_distribution)
    monkeypatch.setattr(maps, "CHUNK_BYTES", 2**16)
    streamed = sketch(mapped(tmp_path / "x.npy", x), mapped(tmp_path / "y.npy", y), effort=0.25)
    assert_allclose(streamed.null_distribution, expected.null_distribution, atol=1e-8)


@pytest.mark.parametrize(("m", "n"), [(101, 90), (2, 300), (700, 21)])
def test_the_estimate_is_unbiased_for_the_exact_value(always, m, n, rng):
    x, y = (np.sort(z, axis=0) for z in (rng.normal(size=(m, 6)), rng.normal(0.3, size=(n, 6))))
    kernel = sg.Laplace(1.0)
    values = [
        sg.mmd2(x, y, kernel=kernel, estimator="sketch", effort=0.01, rng=rng) for _ in range(400)
    ]
    assert abs(np.mean(values) - reference.mmd2(x, y, kernel)) < 3.5 * np.std(values) / 400**0.5


def test_the_estimates_error_is_far_below_the_exact_noise(rng):
    x, y = rng.normal(size=(2, 3000, 16)).astype(np.float32)
    y[:, 0] += 0.02
    exact = sg.mmd_test(x, y, kernel=sg.Gaussian(), rng=0)

    def error(effort):
        values = [sg.mmd2(x, y, estimator="sketch", effort=effort, rng=rng) for _ in range(5)]
        return np.sqrt(np.mean(np.subtract(values, exact.mmd2) ** 2))

    assert error(1) < min(0.03 * exact.null_distribution.std(), error(0.02) / 2)
    assert abs(sketch(x, y).mmd2 - exact.mmd2) < 0.2 * exact.null_distribution.std()


@pytest.mark.parametrize(
    "kernel",
    [sg.Energy(), sg.Matern(), sg.Laplace(metric="manhattan"), sg.Gaussian(scale=[1, 2])],
    ids=repr,
)
def test_the_estimate_takes_any_kernel_of_distances(kernel, rng):
    x, y = rng.normal(size=(2, 3000, 40)).astype(np.float32)
    exact = sg.mmd_test(x, y, kernel=kernel, n_resamples=99, rng=0)
    found = sg.mmd2(x, y, kernel=kernel, estimator="sketch", rng=0)
    assert 0 < abs(found - exact.mmd2) < 2 * exact.null_distribution.std()


def test_the_test_refuses_energy():
    with pytest.raises(ValueError, match=r"Energy.* cannot be sketched"):
        sketch(*samples(9, 9), kernel=sg.Energy())


def test_small_samples_take_the_exact_sums():
    x, y = samples(2048, 2048, 2, np.float32)
    assert sg.mmd2(x, y, estimator="sketch") == sg.mmd2(x, y)
    assert sketch(x, y).to_dict() == sketch(x, y, method="permutation").to_dict()


def test_progress_runs_once_to_its_end():
    seen = []
    with sg.config(progress=lambda *report: seen.append(report)):
        sketch(*samples(2500, 2000), effort=0.25)
    assert len({total for _, total in seen}) == 1
    assert seen == sorted(seen)
    assert seen[-1][0] == seen[-1][1]


CALLS = [sketch, lambda x, y, **options: sg.mmd2(x, y, estimator="sketch", rng=0, **options)]


@pytest.mark.parametrize("call", CALLS)
def test_bad_arguments_are_named(call):
    x, y = samples(9, 9)
    for effort in (0, -1, np.nan, np.inf, "high", None, True):
        with pytest.raises((TypeError, ValueError), match="effort must be"):
            call(x, y, effort=effort)
    for kernel in (sg.Linear(), sg.Polynomial()):
        with pytest.raises(ValueError, match=rf"{type(kernel).__name__}.* cannot be sketched"):
            call(x, y, kernel=kernel)


def test_effort_and_weights_need_their_method():
    x, y = samples(9, 9)
    with pytest.raises(ValueError, match='effort is for method="sketch"'):
        sg.mmd_test(x, y, effort=2)
    with pytest.raises(ValueError, match='effort is for estimator="sketch"'):
        sg.mmd2(x, y, estimator="block", effort=2)
    with pytest.raises(ValueError, match="weights are for"):
        sg.mmd2(x, y, estimator="sketch", x_weights=np.ones(9))


@pytest.mark.parametrize("effort", [1e-300, 1e300])
def test_any_positive_effort_works(always, effort):
    x, y = samples(150, 100)
    assert sketch(x, y + 1, effort=effort).pvalue == 0.005


def test_the_command_sketches(tmp_path, capsys):
    x, y = samples(2500, 2000)
    paths = [mapped(tmp_path / f"{i}.npy", z).filename for i, z in enumerate((x, y))]
    command = ["mmd", *map(str, paths), "--sketch", "--seed", "3"]
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mmd2"] == sg.mmd2(x, y, estimator="sketch", rng=3)
    assert main([*command, "--pvalue"]) == 0
    test = sg.mmd_test(x, y, method="sketch", rng=3)
    assert f"{test.mmd2:.6g}, p = {test.pvalue:.3g} (sketched;" in capsys.readouterr().out
