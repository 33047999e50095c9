"""Settings, threads, progress, signals and forks."""

import asyncio
import importlib.util
import json
import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

import shiftgauge as sg
from shiftgauge import _core
from tests.support.cases import hard_pair, normal_pair


def run_python(script, **env):
    prelude = "import os, signal, sys, threading, numpy as np, shiftgauge as sg\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(script)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=os.environ | env
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("name", ["plain", "clusters", "near duplicates"])
@pytest.mark.parametrize(("m", "n"), [(1300, 900), (20, 5000)])
def test_the_same_bits_at_any_thread_count(simd, dtype, rng, name, m, n):
    x, y = hard_pair(name, rng, m, n, 12, dtype)

    def results(threads):
        with sg.config(threads=threads):
            kernel = sg.Laplace(4.0)
            return [
                sg.mmd2(x, y),
                sg.mmd2(x, y, kernel=kernel, estimator="block", rng=1),
                sg.kernel_matmul(x, y, y, kernel=kernel),
                sg.kernel_matmul(x, None, x, kernel=kernel),
                k := sg.gram(x, kernel=kernel),
                sg.trace_km(k, 7),
            ]

    expected = results(1)
    for threads in (2, 7):
        for result, wanted in zip(results(threads), expected, strict=True):
            assert_array_equal(result, wanted)


def test_python_threads_share_the_library(rng):
    pairs = [normal_pair(rng, 600, 500, 8) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        values = list(pool.map(lambda pair: sg.mmd2(*pair), pairs * 5))
    assert values == [sg.mmd2(*pair) for pair in pairs] * 5


def test_settings_nest_and_reset():
    default = sg.info()
    with sg.config(threads=5, simd="baseline"):
        with sg.config(precision="float32", simd="auto"):
            assert (sg.info().threads, sg.info().simd) == (5, default.simd)
            assert sg.gram([1, 2]).dtype == np.float32
        with sg.config(precision="float64"):
            assert sg.gram(np.ones(2, np.float32)).dtype == np.float64
        assert sg.info().simd == "baseline"
    with pytest.raises(KeyError), sg.config(threads=3):
        raise KeyError
    assert sg.info() == default
    assert json.loads(json.dumps(default.to_dict()))["version"] == sg.__version__


def test_settings_belong_to_one_thread_or_task():
    with ThreadPoolExecutor(1) as pool:
        default = pool.submit(sg.info).result()
        with sg.config(threads=99):
            assert pool.submit(sg.info).result() == default

    async def threads_seen(threads):
        with sg.config(threads=threads):
            await asyncio.sleep(0)
            return sg.info().threads

    async def both():
        return await asyncio.gather(threads_seen(3), threads_seen(4))

    assert asyncio.run(both()) == [3, 4]


@pytest.mark.parametrize(
    "setting",
    [{"threads": 0}, {"threads": 1.5}, {"simd": "mmx"}, {"precision": 32}, {"progress": 1}],
)
def test_bad_settings(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        sg.config(**setting)


def test_the_default_thread_count_follows_the_limits_around_it():
    if _core.has_openmp:
        with threadpool_limits(1):
            assert sg.info().threads == 1
    assert run_python("print(sg.info().threads)", OMP_NUM_THREADS="1") == "1"
    pin = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(sg.info().threads)"
    assert not hasattr(os, "sched_setaffinity") or run_python(pin) == "1"


def test_progress_rises_to_the_total(rng):
    x, y = normal_pair(rng, 900, 400, 4)
    calls = []

    def record(done, total):
        calls.append((done, total, sg.mmd2(x, y)))  # and may use the library meanwhile

    with sg.config(progress=record):
        value = sg.mmd2(x, y)
    assert calls == sorted(calls)
    assert calls[-1] == (1300 * 1301 // 2, 1300 * 1301 // 2, value)


def test_a_bar_is_drawn_only_when_asked_for_or_on_a_terminal(capsys, rng):
    x, y = normal_pair(rng, 900, 400, 4)
    sg.mmd2(x, y)
    assert capsys.readouterr().err == ""
    with sg.config(progress=True):
        sg.mmd2(x, y)
    assert "100%" in capsys.readouterr().err


def endless_call():
    """Hours of work, unless something stops it."""
    x = np.random.default_rng(0).normal(size=2_000_000)
    sg.mmd2(x, x, kernel=sg.Gaussian(1.0))


def test_a_long_call_draws_a_bar_on_a_terminal(monkeypatch):
    class Terminal:
        def isatty(self):
            return True

        def write(self, text):
            if "pair" in text:
                raise EOFError(text)

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stderr", Terminal())
    with pytest.raises(EOFError, match="shiftgauge"):
        endless_call()


@pytest.mark.parametrize("threads", [1, 3])
def test_other_threads_run_meanwhile_and_progress_can_cancel(threads):
    seen = []
    timer = threading.Timer(0.5, seen.append, ["ran"])

    def cancel(done, total):
        if seen and done:
            raise EOFError

    timer.start()
    with sg.config(progress=cancel, threads=threads), pytest.raises(EOFError):
        endless_call()
    assert sg.mmd([0, 2], [3, 5], kernel=sg.Linear()) == 3


def test_ctrl_c_stops_a_call_and_leaves_the_library_usable():
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x = np.random.default_rng(0).normal(size=2_000_000)
        before = sg.mmd2(x[:2000], x[-2000:])
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            with sg.config(progress=False):
                sg.mmd2(x, x)
        except KeyboardInterrupt:
            print(sg.mmd2(x[:2000], x[-2000:]) == before)
    """
    assert run_python(script) == "True"


@pytest.mark.parametrize("with_torch", [False, True])
def test_a_forked_child_works(with_torch):
    if with_torch and not importlib.util.find_spec("torch"):
        pytest.skip("PyTorch is not installed")
    script = f"""
        if {with_torch}:
            import torch
            torch.set_num_threads(3)
            torch.ones(3000, 3000).exp().sum()
        x = np.random.default_rng(0).normal(size=(3000, 8))
        with sg.config(threads=3):
            expected = sg.mmd2(x, x + 1)
            if os.fork() == 0:
                signal.alarm(60)
                leave = os._exit if {with_torch} else sys.exit  # exit() crashes PyTorch
                leave(sg.mmd2(x, x + 1) != expected)
            print(os.wait()[1], sg.mmd2(x, x + 1) == expected)
    """
    assert run_python(script) == "0 True"


def test_bound_openmp_threads_give_the_same_value():
    script = "x = np.random.default_rng(0).normal(size=(3000, 8)); print(sg.mmd2(x, x + 1))"
    assert run_python(script, OMP_PROC_BIND="true") == run_python(script)


def test_subnormals_still_work_after_a_call(rng):
    sg.mmd2(*normal_pair(rng, 900, 400, 4))
    assert np.float32(1e-38) / np.float32(100) > 0


def test_import_loads_only_numpy():
    heavy = "{'scipy', 'sklearn', 'tqdm', 'torch', 'pandas'}"
    assert run_python(f"print({heavy} & set(sys.modules))") == "set()"
