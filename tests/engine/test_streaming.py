import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import shiftgauge as sg
from shiftgauge._engine import Formula, Sample, Term
from shiftgauge._engine.backends.batch import grid, reducers, stripes
from shiftgauge._engine.backends.cpu import Cpu
from shiftgauge._engine.data import maps
from shiftgauge._engine.precision import FLOAT32
from tests.support import reference
from tests.support.batch_jobs import JOBS, KERNEL, mapped, samples
from tests.support.cases import ENTRY_ERROR, HARD_DATA, hard_pair


@pytest.fixture
def files(tmp_path):
    return [mapped(tmp_path / f"{i}.npy", sample) for i, sample in enumerate(samples())]


@pytest.mark.parametrize("job", JOBS)
def test_streaming_gives_the_result_in_memory(job, files):
    with sg.config(memory="50kB"):
        streamed = JOBS[job](*files)
    assert_allclose(streamed, JOBS[job](*samples()), rtol=1e-9, atol=1e-13)


@given(st.integers(2, 700), st.integers(2, 700), st.integers(1, 9), st.integers(1, 10**5))
def test_ragged_shapes_against_the_definition(m, n, d, memory):
    x, y = samples(m, n, d)
    k = reference.gram(x, y, KERNEL)
    with sg.config(memory=memory):
        assert_allclose(sg.gram(x, y, kernel=KERNEL), k, rtol=0, atol=1e-12)
        assert_allclose(sg.kernel_matmul(x, y, y, kernel=KERNEL), k @ y, rtol=0, atol=1e-10)
        assert_allclose(sg.mmd2(x, y, kernel=KERNEL), reference.mmd2(x, y, KERNEL), 0, 1e-12)


@pytest.mark.parametrize("case", HARD_DATA)
def test_blocks_keep_the_accuracy(case, rng):
    x, y = hard_pair(case, rng, 200, 150, 4, np.float32)
    with sg.config(memory=1):
        found = sg.gram(x, y, kernel=sg.Laplace(1.0))
    assert_allclose(found, reference.gram(x, y, sg.Laplace(1.0)), 0, ENTRY_ERROR[np.float32])


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "?"])
@pytest.mark.parametrize("order", "CF")
def test_any_type_and_layout_gives_the_same_bits(dtype, order, tmp_path, monkeypatch):
    monkeypatch.setattr(maps, "CHUNK_BYTES", 900)
    x, y = (np.array(z > 0 if dtype == "?" else 4 * z, dtype, order=order) for z in samples())
    files = mapped(tmp_path / "x.npy", x)[::-2, 1:], mapped(tmp_path / "y.npy", y)[5:, :-1]
    with sg.config(memory="40kB"):
        for job in ("test", "block"):
            assert JOBS[job](*files) == JOBS[job](x[::-2, 1:], y[5:, :-1])


def test_the_same_bits_at_any_thread_count():
    x, y = samples(9000, 7000, 8, np.float32)
    values = set()
    for threads in (1, 2, 5):
        with sg.config(memory="300kB", threads=threads):
            values.add(sg.mmd2(x, y))
    assert len(values) == 1


def test_changes_to_a_private_map_are_seen_and_kept(tmp_path):
    x, y = samples()
    np.save(tmp_path / "x.npy", x)
    private = np.load(tmp_path / "x.npy", mmap_mode="c")
    private += 1
    with sg.config(memory="50kB"):
        assert sg.mmd2(private, y) == sg.mmd2(x + 1, y)
    assert_array_equal(private, x + 1)


@pytest.mark.parametrize("order", "CF")
def test_gram_into_a_memory_map(order, files, tmp_path):
    x = files[0]
    out = np.lib.format.open_memmap(tmp_path / "k.npy", "w+", "f8", (len(x),) * 2, order == "F")
    with sg.config(memory="1MB"):
        assert sg.gram(x, kernel=KERNEL, out=out) is out
    stored = np.load(tmp_path / "k.npy")
    assert_array_equal(stored, stored.T)
    assert_allclose(stored, reference.gram(x, x, KERNEL), rtol=0, atol=1e-12)


def test_a_bad_value_is_placed(tmp_path):
    x = np.zeros((2100, 1000), np.float16)
    x[2099, 7] = np.nan
    with sg.config(memory="1MB"), pytest.raises(ValueError, match="NaN in x at row 2099, column 7"):
        sg.mmd2(mapped(tmp_path / "x.npy", x), x[:5])


@pytest.mark.parametrize("job", ["mmd2", "groups", "block", "witness", "gram"])
def test_progress_rises_to_its_total(job, files):
    seen = []
    with sg.config(memory="50kB", progress=lambda *counts: seen.append(counts)):
        JOBS[job](*files)
    assert seen == sorted(seen)
    assert seen[-1][0] == seen[-1][1]


@pytest.mark.parametrize("memory", ["", "lots", "0GB", "-1MB", "1 parsec", 0, -5, True, [1]])
def test_a_bad_size(memory):
    with pytest.raises((ValueError, TypeError), match="memory must"):
        sg.config(memory=memory)


def test_the_task_count_stays_modest():
    rows = Sample("x", np.broadcast_to(np.float32(0), (10**8, 16)), 0.0)
    job = reducers.Rectangle(stripes.whole([[rows, rows]]), None)
    formula = Formula("euclidean", (Term("gaussian"),))
    reducer = reducers.SegmentSums((formula,), FLOAT32, Cpu(), 2)
    tiles = grid.tiles(reducer, job, grid.choose(reducer, job, 30, 10**9))
    assert 1000 < len(tiles) < 10_000
    assert sum(map(reducer.pairs, tiles)) == 10**8 * (2 * 10**8 + 1)


PEAK = """
import re, sys, numpy as np, shiftgauge as sg
def peak():
    return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) * 1024
x = np.load(sys.argv[1], mmap_mode="r")
sg.mmd2(x[:2000], x[:50], estimator="block")
before = peak()
with sg.config(memory="30MB"):
    sg.mmd2(x[::2], x[1::2], estimator="block", block_size=16, rng=0)
    sg.witness(x, x[:100])(x[:10])
print(peak() - before)
"""


@pytest.mark.parametrize("fortran", [False, True])
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads the peak from /proc")
def test_memory_stays_far_below_the_file(fortran, tmp_path):
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "f4", (300_000, 256), fortran)
    x[:] = np.arange(len(x), dtype="f4")[:, None]
    command = [sys.executable, "-c", PEAK, tmp_path / "x.npy"]
    assert int(subprocess.check_output(command)) < x.nbytes / 3
    (tmp_path / "x.npy").unlink()
