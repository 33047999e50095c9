"""Against a real cluster of worker processes on loopback."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import time
from collections import deque
from unittest import mock

import dask.array as da
import distributed
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shiftgauge as sg
from shiftgauge._cli.main import main
from shiftgauge._engine.data import futures
from shiftgauge._engine.data.chunked import Chunked
from tests.support.batch_jobs import JOBS, KERNEL, mapped, outcome, samples

X, Y = samples()


@pytest.fixture(scope="module")
def client():
    with mock.patch.dict(os.environ):  # where Dask sets OMP_NUM_THREADS
        local = distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        with distributed.Client(local, set_as_default=False) as client:
            yield client
        with contextlib.suppress(TimeoutError, asyncio.TimeoutError):  # Dask can hang after a kill.
            local.close(timeout=20)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_idle(client):
    running = client.run(lambda dask_worker: len(dask_worker.state.executing))
    return not any(running.values()) and not client.cluster.scheduler.tasks


@pytest.fixture(params=["arrays", "maps", "dask"])
def held(request, tmp_path):
    if request.param == "maps":
        return mapped(tmp_path / "x.npy", X), mapped(tmp_path / "y.npy", np.asfortranarray(Y))
    if request.param == "dask":
        return da.from_array(X, (700, 3)), da.from_array(Y, ((0, 800, 100), 5))
    return X, Y


@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_gives_the_bits_of_one_process(job, held, client):
    with sg.config(memory="150kB"):
        expected = JOBS[job](X, Y)
        with sg.config(cluster=client):
            found = JOBS[job](*held)
    assert_allclose(found, expected, rtol=1e-12 * (job == "linear witness"))


def test_the_p_value_is_that_of_the_whole_job(client):
    x, y = np.split(samples(5000, 1, 40, np.float32)[0], [2000])
    with sg.config(cluster=client):
        statistic, pvalue, _ = outcome(x, y, kernel=sg.Gaussian())
    expected = outcome(x, y, kernel=sg.Gaussian())
    assert 0.001 < pvalue == expected[1]
    assert statistic == pytest.approx(expected[0], abs=1e-7)
    until(lambda: is_idle(client))


def test_a_dask_array_is_not_gathered(client, monkeypatch):
    read = []

    def noted(self, rows, plain=Chunked.read):
        read.append(len(values := plain(self, rows)))
        return values

    monkeypatch.setattr(Chunked, "read", noted)
    x, y = (da.random.default_rng(i).integers(9, size=(4000, 3), chunks=1500) for i in (0, 1))
    with sg.config(cluster=client):
        found = outcome(x[x[:, 0] > 0], y, run_length=None)
        with pytest.raises(TypeError, match=r"x\.compute\(\)"):
            sg.mmd2_gradient(x, y)
    assert sum(read) == 2 * 1024  # for each call's bandwidth
    x, y = x.compute(), y.compute()
    assert found == pytest.approx(outcome(x[x[:, 0] > 0], y))


def test_a_dask_array_needs_no_cluster():
    assert sg.mmd2(da.from_array(X, 500), Y) == pytest.approx(sg.mmd2(X, Y), abs=1e-13)


def test_bad_dask_input(client):
    x = X.copy()
    x[1234, 2] = np.inf
    with sg.config(cluster=client):
        with pytest.raises(ValueError, match="infinity in x at row 1234, column 2"):
            sg.mmd2(da.from_array(x, 500), Y)
        with pytest.raises(TypeError, match="complex"):
            sg.mmd2(da.from_array(X * 1j), Y)
        with pytest.raises(ValueError, match="no rows"):
            sg.mmd2(da.from_array(X[:0]), Y)
    with pytest.raises(TypeError, match=r"distributed\.Client"):
        sg.config(cluster=client.cluster)


def test_a_file_that_the_workers_see_otherwise(client, tmp_path):
    x = mapped(tmp_path / "x.npy", X)
    (tmp_path / "x.npy").unlink()
    with sg.config(cluster=client):
        assert sg.mmd2(x, Y) == sg.mmd2(X, Y)  # it has no name, so it is sent
        for other in (X + 1, X + (np.arange(len(X)) == 7)[:, None]):
            np.save(tmp_path / "x.npy", other)
            with pytest.raises(OSError, match=r"a worker cannot read .*x\.npy"):
                sg.mmd2(x, Y)


def test_a_cluster_without_workers_says_so():
    options = {
        "n_workers": 0,
        "processes": False,
        "dashboard_address": None,
        "set_as_default": False,
    }
    with (
        distributed.Client(**options) as empty,
        sg.config(cluster=empty),
        pytest.raises(UserWarning, match="no workers yet"),  # warnings are errors here
    ):
        sg.mmd2(X, Y)


def test_a_checkpoint_moves_between_a_process_and_a_cluster(client, tmp_path):
    with sg.config(checkpoint=tmp_path / "job"):
        expected = outcome(X, Y)
    with sg.config(checkpoint=tmp_path / "job", cluster=client):
        assert outcome(da.from_array(X, 333), Y) == expected


def test_ctrl_c_cancels_tasks_that_would_run_for_hours(client):
    x = np.random.default_rng(0).standard_normal((1_500_000, 1))

    def interrupt(*_):
        running = client.run(lambda dask_worker: str(dask_worker.state.executing))
        if "shiftgauge_tile" in str(running):
            os.kill(os.getpid(), signal.SIGINT)

    with sg.config(cluster=client, progress=interrupt), pytest.raises(KeyboardInterrupt):
        sg.mmd_test(x, x, kernel=[sg.Gaussian(s) for s in range(1, 40)], rng=0)
    until(lambda: is_idle(client))


def test_the_command_line(client, tmp_path, capsys):
    paths = [mapped(tmp_path / f"{i}.npy", z).filename for i, z in enumerate((X, Y))]
    line = ["mmd", *map(str, paths), "--pvalue", "--json", "--memory", "1GB"]
    address = client.scheduler.address
    assert main([*line, "--checkpoint", str(tmp_path / "job"), "--scheduler", address]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [facts["pvalue"], facts["mmd2"]] == pytest.approx(outcome(X, Y)[1:])
    assert main([*line, "--checkpoint", str(tmp_path / "job"), "--seed", "1"]) == 2
    assert "another seed" in capsys.readouterr().err


def test_a_scheduler_that_does_not_answer(capsys, monkeypatch):
    monkeypatch.setattr("shiftgauge._cli.commands._CONNECTING", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert main(["mmd", "a.npy", "b.npy", "--scheduler", address]) == 2
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err


@pytest.mark.parametrize("wrap", [np.asarray, lambda z: da.from_array(z, 5000)])
def test_a_worker_killed_in_mid_job(wrap, client):
    client.wait_for_workers(2)
    x, y = samples(20_000, 15_000, 64, np.float32)
    victims = list(client.run(os.getpid).values())[:1]

    def kill(done, total):
        if victims and 0 < done < total:
            os.kill(victims.pop(), signal.SIGKILL)

    with sg.config(memory="2MB"):
        expected = sg.mmd_test(x, y, kernel=KERNEL, rng=0).null_distribution
        with sg.config(cluster=client, progress=kill):
            found = sg.mmd_test(wrap(x), wrap(y), kernel=KERNEL, rng=0).null_distribution
    assert not victims
    assert_array_equal(found, expected)


@pytest.mark.parametrize(("workers", "losses"), [(1, 2), (2, 6)])
@pytest.mark.slow
def test_a_job_outlives_repeated_worker_loss(workers, losses, client, rng):
    """Workers die at random moments, as spot instances do, and come back under new addresses."""
    client.cluster.scale(workers)
    until(lambda: len(client.nthreads()) == workers)
    x, y = samples(30_000, 20_000, 64, np.float32)
    moments, dead, started = sorted(rng.uniform(0.02, 0.6, losses)), set(), time.monotonic()

    def kill(done, total):
        assert time.monotonic() < started + 300, "the job hangs"
        if moments and done > moments[0] * total:
            # Dask never replaces a worker that is killed while it starts.
            nannies = [nanny for nanny in client.cluster.workers.values() if nanny.process]
            running = {n.pid for n in nannies if n.process.status == distributed.Status.running}
            alive = sorted(running - dead - {None})
            if alive:
                moments.pop(0)
                dead.add(victim := int(rng.choice(alive)))
                os.kill(victim, signal.SIGKILL)

    with sg.config(memory="4MB"):
        expected = sg.mmd2(x, y, kernel=KERNEL)
        with sg.config(cluster=client, progress=kill):
            assert sg.mmd2(x, y, kernel=KERNEL) == expected
    assert len(dead) > losses / 2


def dying_once(directory):
    """Return an identity function whose first call kills its worker."""
    fuse = directory / "fuse"
    fuse.touch()

    def identity(value):
        try:
            fuse.unlink()
        except FileNotFoundError:
            return value
        os.kill(os.getpid(), signal.SIGKILL)

    return identity


def test_the_scan_of_a_dask_array_outlives_worker_loss(client, tmp_path, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)  # One loss fails a task.
    x = da.from_array(X, (len(X) // 2, -1)).map_blocks(dying_once(tmp_path), meta=X[:0])
    with sg.config(cluster=client):
        assert sg.mmd2(x, Y) == pytest.approx(sg.mmd2(X, Y))
    assert not (tmp_path / "fuse").exists()


def test_a_task_outlives_the_loss_of_what_it_depends_on(client, tmp_path, monkeypatch):
    """A tile depends on its stripes in this way: the client holds no future for them."""
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    stripe = client.submit(dying_once(tmp_path), -7)
    waiting = deque([client.submit(abs, stripe)])
    stripe.release()
    assert list(futures.in_order(client, waiting)) == [7]


class Doomed:
    """A future whose workers always die."""

    status = "error"

    def done(self):
        return True

    def result(self):
        raise distributed.KilledWorker("tile", mock.Mock(), 3)


def test_a_tile_that_kills_every_worker_ends_the_job():
    client = mock.Mock()
    with pytest.raises(OSError, match="workers kept dying"):
        futures._first_result(client, [Doomed()], None)
    assert client.retry.call_count == futures._FRUITLESS_RETRIES
