import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftgauge as sg
from tests.support import reference, risky

WIDE = sg.Gaussian(8.0)


@pytest.fixture
def taken():
    with risky.eagerly() as outcomes:
        yield outcomes


@pytest.fixture
def pair(rng):
    return risky.falling(rng, 1500, 12), risky.falling(rng, 1201, 12) + np.float32(0.1)


@pytest.mark.parametrize("risk", risky.RISKS)
def test_hard_samples_keep_the_promise(risk, taken):
    rng = np.random.default_rng(risky.RISKS.index(risk))
    for width in (3, 24):
        x, y, options = risky.risky_pair(risk, risky.falling(rng, 3000, width), rng)
        for kernel in (sg.Gaussian(scale=3), sg.Gaussian(scale=12), risky.any_kernel(rng)):
            assert risky.error_of(x, y, kernel, options) < 1e-6
    assert any(taken) or risk == "outliers"


@pytest.mark.parametrize("estimator", ["biased", "unbiased"])
@pytest.mark.parametrize(
    "kernel",
    [
        WIDE,
        sg.Gaussian(100.0),
        sg.Gaussian([8, 12]),
        sg.Matern(30.0, nu=2.5),
        sg.Polynomial(gamma=0.01),
    ],
    ids=repr,
)
def test_against_the_definition(kernel, estimator, pair, taken):
    found = sg.mmd2(*pair, kernel=kernel, estimator=estimator)
    assert taken == [True]
    assert abs(found - reference.mmd2(*pair, kernel, estimator)) < 1e-6


def test_float64_rows_keep_their_own_promise(pair, taken):
    x, y = (z.astype(np.float64) * np.pi for z in pair)
    for kernel in (sg.Gaussian(15.0), sg.Gaussian(3000.0)):
        assert abs(sg.mmd2(x, y, kernel=kernel) - reference.mmd2(x, y, kernel)) < 1e-12
    assert taken == [False, True]


def test_several_samples(pair, taken):
    samples = [*pair, pair[0][:1100] * np.float32(1.1)]
    found = sg.pairwise_mmd2(samples, kernel=sg.Gaussian(8.0))
    assert taken == [True]
    for i, j in ((0, 1), (0, 2), (2, 1)):
        assert abs(found[i, j] - reference.mmd2(samples[i], samples[j], sg.Gaussian(8.0))) < 1e-6


@pytest.mark.parametrize("weighted", [False, True])
def test_a_few_rows_against_many(weighted, rng, taken):
    x, y = risky.falling(rng, 4000, 12), risky.falling(rng, 30, 12)
    options = {"x_weights": rng.random(4000) + 1, "y_weights": rng.random(30)} if weighted else {}
    assert risky.error_of(x, y, WIDE, options) < 1e-6
    assert taken == [False, True]


def test_a_narrow_kernel_and_a_named_precision_sum_every_pair(pair, taken):
    sg.mmd2(*pair, kernel=sg.Gaussian(0.5))
    with sg.config(precision="float32"):
        sg.mmd2(*pair, kernel=WIDE)
    assert taken == [False]


def test_equal_rows(taken):
    x = np.full((1200, 6), 3, np.float32)
    for kernel in (None, sg.Energy(), sg.Matern(), sg.Polynomial()):
        assert abs(sg.mmd2(x, x[:1100], kernel=kernel)) < 1e-12


def test_threads_and_chunks_change_nothing(pair, taken, tmp_path):
    expected = sg.mmd2(*pair, kernel=WIDE)
    for threads in (1, 3):
        with sg.config(threads=threads):
            assert sg.mmd2(*pair, kernel=WIDE) == expected
    np.save(tmp_path / "x.npy", pair[0])
    with sg.config(memory="100kB"):
        streamed = sg.mmd2(np.load(tmp_path / "x.npy", "r"), pair[1], kernel=WIDE)
    assert_allclose(streamed, expected, 0, 2e-8)
    assert taken == [True] * 4


def test_an_interrupted_job_resumes(pair, taken, tmp_path, monkeypatch):
    from shiftgauge._engine.expansion import passes

    def run():
        with sg.config(checkpoint=tmp_path / "job"):
            return sg.mmd2(*pair, kernel=WIDE)

    def interrupt(*_):
        raise KeyboardInterrupt

    expected = sg.mmd2(*pair, kernel=WIDE)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(passes.Blocks, "compute", interrupt)
        run()
    monkeypatch.setattr(passes.Moments, "in_chunks", interrupt)
    assert run() == expected


def test_a_job_that_began_on_all_pairs_ends_on_them(pair, tmp_path):
    with sg.config(checkpoint=tmp_path / "job"):
        expected = sg.mmd2(*pair, kernel=WIDE)
    with risky.eagerly() as taken, sg.config(checkpoint=tmp_path / "job"):
        assert sg.mmd2(*pair, kernel=WIDE) == expected
    assert not taken


def test_progress_ends_at_its_total(pair, taken):
    seen = []
    with sg.config(progress=lambda *report: seen.append(report)):
        sg.mmd2(*pair, kernel=WIDE)
    assert seen == sorted(seen)
    assert seen[-1][0] == seen[-1][1]
