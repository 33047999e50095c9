"""Sums whose inner products are taken in integers."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose

import shiftgauge as sg
from shiftgauge import _engine
from shiftgauge._engine import integers
from shiftgauge._engine.backends.batch import fingerprint
from shiftgauge._engine.backends.cpu import Cpu
from tests.support import cases, reference

LIMITS = {"auto": 1e-6, "fast": 2e-4}
every_target = pytest.mark.parametrize("target", sg.info().simd_available)


@pytest.fixture
def paths(monkeypatch):
    """Lists the precision of each call to the core's segment sums."""
    taken, segment_sums = [], Cpu.segment_sums

    def spy(self, job, *segments):
        taken.append(fingerprint.of_precision(job.precision).partition(", ")[2] or "floats")
        return segment_sums(self, job, *segments)

    monkeypatch.setattr(Cpu, "segment_sums", spy)
    return taken


@pytest.fixture
def eager(monkeypatch):
    """Makes integers seem free, so that even small jobs take them, on any CPU."""
    monkeypatch.setattr(integers, "_FEWEST_PAIRS", 0)
    monkeypatch.setattr(integers, "_pair_cost", lambda job, bits=1e30: bits * 1e10)


def in_float64(function, *args, **kwargs):
    with sg.config(precision="float64"):
        return function(*args, **kwargs)


@pytest.mark.parametrize("name", cases.ROUNDING_DATA)
@settings(max_examples=4)
@given(
    m=st.sampled_from([2, 30, 700, 1500]),
    n=st.sampled_from([700, 1500]),
    d=st.sampled_from([16, 50, 300]),
    narrowing=st.sampled_from([0.25, 1, 1, 4, 30]),
    which=st.sampled_from([0, 0, 1, 3, 4, 5, 6, 7]),
    seed=cases.seeds,
)
def test_the_promise_holds_on_hard_data(eager, paths, name, m, n, d, narrowing, which, seed):
    x, y = cases.rounding_pair(name, np.random.default_rng(seed), m, n, d)
    kernel = cases.bounded_kernels(sg.Gaussian().resolve(x, y).sigma / narrowing)[which]
    expected = in_float64(sg.mmd2, x, y, kernel=kernel)
    for setting, limit in LIMITS.items():
        with sg.config(precision=setting):
            assert abs(sg.mmd2(x, y, kernel=kernel) - expected) <= limit
        assert paths[-1] != "floats"


@pytest.mark.parametrize(("width", "spread"), [(16, 0.02), (16, 0.05), (64, 0.02)])
def test_the_bias_is_guarded_where_millions_of_rows_would_hide_the_noise(
    eager, paths, monkeypatch, rng, width, spread
):
    monkeypatch.setattr(integers, "_most_squared_weights", lambda *_: 2e-7)
    x, y = np.split(rng.normal(0, spread, (3000, width)).astype(np.float32), [1000])
    x[:, 0] += 1
    y[:1000, 0] -= 1
    kernel = sg.Gaussian(0.6 * spread * width**0.5)
    with sg.config(precision="fast"):
        found = sg.mmd2(x, y, kernel=kernel)
    assert paths == ["rounded to int8"]
    assert found == pytest.approx(in_float64(sg.mmd2, x, y, kernel=kernel), abs=LIMITS["fast"])


@every_target
@pytest.mark.parametrize(("setting", "path"), [("auto", "int16"), ("fast", "int8")])
def test_every_target_against_the_dense_formula(eager, paths, rng, target, setting, path):
    x, y = cases.normal_pair(rng, 500, 450, 270, np.float32)
    kernel = sg.Gaussian(2.0)
    with sg.config(simd=target, precision=setting):
        found = sg.mmd2(x, y, kernel=kernel)
        with sg.config(threads=1):
            assert sg.mmd2(np.asfortranarray(x), y, kernel=kernel) == found
    with sg.config(simd="baseline", precision=setting):
        assert found == pytest.approx(sg.mmd2(x, y, kernel=kernel), abs=2e-8)
    assert found == pytest.approx(reference.mmd2(x, y, kernel), abs=LIMITS[setting])
    assert set(paths) == {f"rounded to {path}"}


@pytest.mark.parametrize("heaviest", [1, 30, 1e6])
def test_lopsided_weights(eager, rng, heaviest):
    x, y = cases.rounding_pair("far apart", rng, 1500, 1500, 20)
    weights = np.r_[[heaviest] * 3, rng.random(1497)]
    options = {"kernel": sg.Gaussian().resolve(x, y), "x_weights": weights}
    assert sg.mmd2(x, y, **options) == pytest.approx(in_float64(sg.mmd2, x, y, **options), abs=1e-6)


def test_pairwise_mmd2_is_guarded_by_its_smallest_sample(eager, rng):
    x, y = cases.rounding_pair("far apart", rng, 1500, 1500, 20)
    samples, kernel = [x, y[:2], y[2:5], y], sg.Gaussian().resolve(x, y)
    expected = in_float64(sg.pairwise_mmd2, samples, kernel=kernel)
    assert_allclose(sg.pairwise_mmd2(samples, kernel=kernel), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("memory", [None, "100kB"])
def test_rounding_never_sees_a_rows_place(eager, paths, rng, memory):
    rows = np.vstack(cases.rounding_pair("some copies", rng, 600, 600, 40))
    labels, order = rng.integers(6, size=1200), rng.permutation(1200)
    formula = sg.Gaussian(20.0)._formula()

    def means(rows, labels):
        samples = _engine.as_samples({"x": rows[:600], "y": rows[600:]})
        segments = _engine.Segments(labels, 6, least_size=600)
        return _engine.segment_sums([_engine.Factor(formula, samples)], segments)[0] / 200**2

    with sg.config(precision="fast"):
        expected = means(rows, labels)
        with sg.config(memory=memory):
            assert_allclose(means(rows[order], labels[order]), expected, atol=3e-8, rtol=0)
    assert set(paths) == {"rounded to int8"}
    assert abs(in_float64(means, rows, labels) - expected).max() > 1e-6


def test_a_permutation_test_keeps_its_pvalue(eager, paths, rng):
    x, y = cases.normal_pair(rng, 900, 900, 64, np.float32, shift=0.02)
    found, expected = sg.mmd_test(x, y, rng=0), in_float64(sg.mmd_test, x, y, rng=0)
    assert paths == ["rounded to int16", "floats"]
    assert found.mmd2 == pytest.approx(expected.mmd2, abs=1e-6)
    assert found.pvalue == pytest.approx(expected.pvalue, abs=0.0011)


@every_target
@pytest.mark.parametrize(
    ("dtype", "low", "high", "path"),
    [
        ("uint8", 0, 255, "exactly in int8"),
        ("int8", -128, 127, "exactly in int8"),
        ("int16", -4095, 4095, "exactly in int16"),
        ("uint16", 60_000, 65_535, "exactly in int16"),
        ("int64", 10**6, 10**6 + 256, "exactly in int16"),
        ("int16", -4096, 4095, "floats"),
    ],
)
def test_whole_numbers_are_exact(eager, paths, rng, target, dtype, low, high, path):
    x, y = rng.integers(low, high, (2, 140, 1000), dtype, endpoint=True)
    x[:2], y[0] = high, low
    kernel = sg.Laplace(10.0 * (high - low))
    with sg.config(simd=target):
        found = sg.mmd2(x, y, kernel=kernel)
    assert paths == [path]
    assert found == pytest.approx(reference.mmd2(x, y, kernel), abs=1e-13)


@pytest.mark.parametrize(
    "name", ["plain", "far apart", "repeated values", "few distinct", "dominant column"]
)
@pytest.mark.parametrize(("m", "degree"), [(3, 3), (1500, 3), (1500, 8)])
def test_a_polynomial_keeps_the_promise_relative_to_its_diagonal(
    eager, paths, rng, name, m, degree
):
    x, y = cases.rounding_pair(name, rng, m, 1500, 300)
    kernel = sg.Polynomial(degree, gamma=1 / np.square(y).sum(1).mean())
    diagonal = max(np.mean((kernel.gamma * np.square(z).sum(1) + 1.0) ** degree) for z in (x, y))
    expected = in_float64(sg.mmd2, x, y, kernel=kernel)
    for setting, limit in LIMITS.items():
        with sg.config(precision=setting):
            assert abs(sg.mmd2(x, y, kernel=kernel) - expected) <= limit * diagonal
        assert paths[-1] != "floats"


@every_target
@pytest.mark.parametrize(("dtype", "path"), [("int8", "int8"), ("uint8", "int16")])
def test_the_kid_of_whole_numbers_is_exact(eager, paths, rng, target, dtype, path):
    x, y = rng.integers(256, size=(2, 140, 1000)).astype(dtype)
    y[:, :500] //= 2
    expected = reference.mmd2(x, y, sg.Polynomial(gamma=1e-3), "biased")
    with sg.config(simd=target):
        assert sg.mmd2(x, y, kernel=sg.Polynomial(), estimator="biased") == pytest.approx(
            expected, rel=1e-12
        )
    assert paths == [f"exactly in {path}"]


def test_one_fraction_keeps_float64_out_of_integers(eager, paths, rng):
    x, y = rng.integers(9, size=(2, 100, 20)).astype(float)
    y[-1, -1] += 1e-9
    sg.mmd2(x, y)
    assert paths == ["floats"]


def test_pixels_are_not_copied_to_floats(eager, rng, monkeypatch):
    monkeypatch.setattr("shiftgauge._engine.data.maps.CHUNK_BYTES", 2**16)
    x, y = rng.integers(256, size=(2, 1000, 1000), dtype=np.uint8)
    sg.mmd2(x[:200], y[:200], kernel=sg.Gaussian(3e3))  # does the imports
    tracemalloc.start()
    sg.mmd2(x, y, kernel=sg.Gaussian(3e3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * x.size


def test_pixels_give_what_their_floats_give(rng):
    x, y = rng.integers(256, size=(2, 200, 700), dtype=np.uint8)
    for function in (sg.mmd2, sg.gram, sg.hsic, sg.kid, sg.mmd2_gradient):
        np.testing.assert_equal(function(x, y), function(x * 1.0, y * 1.0))
    assert sg.mmd2(x, y.astype(np.float32)) == sg.mmd2(x, y)


@pytest.mark.parametrize("setting", ["float32", "float64"])
def test_a_named_float_type_never_takes_integers(eager, paths, rng, setting):
    with sg.config(precision=setting):
        sg.mmd2(*rng.integers(9, size=(2, 300, 20)).astype(np.float32))
    assert paths == ["floats"]


@pytest.mark.parametrize(
    ("name", "m", "path"),
    [("plain", 2000, "rounded to int16"), ("plain", 5, "floats"), ("few distinct", 2000, "floats")],
)
def test_integers_are_taken_only_where_they_pay(paths, monkeypatch, rng, name, m, path):
    monkeypatch.setattr("shiftgauge._core.integer_instructions", lambda _: ("", 2, 4))
    sg.mmd2(*cases.rounding_pair(name, rng, m, 4000 - m, 400), kernel=sg.Gaussian(28.0))
    assert paths == [path]


@pytest.mark.parametrize(("int8_rate", "path"), [(0, "int16"), (4, "int8")])
def test_fast_takes_int8_only_where_that_is_faster(paths, monkeypatch, rng, int8_rate, path):
    monkeypatch.setattr("shiftgauge._core.integer_instructions", lambda _: ("", 2, int8_rate))
    with sg.config(precision="fast"):
        sg.mmd2(*cases.rounding_pair("plain", rng, 2000, 2000, 400), kernel=sg.Gaussian(28.0))
    assert paths == [f"rounded to {path}"]


def test_a_closed_form_is_not_rounded(eager, paths, rng):
    sg.mmd2(*cases.normal_pair(rng, 2000, 2000, 64, np.float32), kernel=sg.Linear())
    assert set(paths) == {"floats"}


@pytest.mark.parametrize("rates", [(2, 0.5), (0.5, 2)])
def test_a_checkpoint_resumes_on_its_own_path_on_another_cpu(paths, monkeypatch, tmp_path, rates):
    x, y = cases.rounding_pair("plain", np.random.default_rng(0), 1500, 1500, 500)
    spy = Cpu.segment_sums

    def run(rate, checkpoint):
        monkeypatch.setattr("shiftgauge._core.integer_instructions", lambda _: ("", rate, 0))
        with sg.config(memory="4MB", checkpoint=checkpoint):
            return sg.mmd2(x, y, kernel=sg.Gaussian(32.0))

    def interrupted(*arguments):
        if len(paths) == 2:
            raise KeyboardInterrupt
        return spy(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Cpu, "segment_sums", interrupted)
        with pytest.raises(KeyboardInterrupt):
            run(rates[0], tmp_path / "job")
    assert run(rates[1], tmp_path / "job") == run(rates[0], None)
    assert set(paths) == {"rounded to int16" if rates[0] > 1 else "floats"}


def test_info_names_the_instructions():
    named = {"avx2": "AVX2 vpmaddwd", "avx2_vnni": "AVX-VNNI", "avx512_vnni": "AVX-512 VNNI"}
    for target in sg.info().simd_available:
        with sg.config(simd=target):
            assert sg.info().integers.startswith(named.get(target, ""))
            assert sg.info().integers
