import json
import resource
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import shiftgauge as sg
from shiftgauge._base import codec
from shiftgauge._engine.backends.batch import checkpoint
from shiftgauge._engine.backends.batch.reducers import Reducer
from tests.support import SAVED
from tests.support.batch_jobs import JOBS, KERNEL, mapped, outcome, samples

X, Y = samples()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.ckpt"


@pytest.fixture(autouse=True)
def every_pass_is_stored(monkeypatch):
    monkeypatch.setattr(checkpoint, "_STORING_COST", -np.inf)


@pytest.fixture
def tiles(monkeypatch):
    """Counts the tiles that are computed, and presses Ctrl-C once `stop` of them are."""

    class Counter:
        count, stop = 0, None

    def counted(*arguments, in_chunks=Reducer.in_chunks):
        if Counter.count == Counter.stop:
            Counter.stop = None
            raise KeyboardInterrupt
        Counter.count += 1
        return in_chunks(*arguments)

    monkeypatch.setattr(Reducer, "in_chunks", counted)
    return Counter


def header(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("shiftgauge-checkpoint.json"))


@pytest.mark.parametrize("job", [job for job in JOBS if job not in ("gram", "linear witness")])
def test_a_rerun_resumes_with_the_same_bits(job, path, tiles):
    with sg.config(memory="50kB"):
        expected = JOBS[job](X, Y)
        total, tiles.stop = tiles.count, 2 * tiles.count - 1
        with sg.config(checkpoint=path), pytest.raises(KeyboardInterrupt):
            JOBS[job](X, Y)
        for _ in range(2):  # the second time there is nothing left to do
            with sg.config(checkpoint=path):
                assert_array_equal(JOBS[job](X, Y), expected)
            assert tiles.count == 2 * total


def test_a_retry_inside_the_block_resumes(path, tiles):
    tiles.stop = 4
    with sg.config(checkpoint=path):
        with pytest.raises(KeyboardInterrupt):
            sg.mmd2(X, Y)
        resumed = sg.mmd2(X, Y)
    assert tiles.count == header(path)["passes"][0]["done"]
    assert resumed == pytest.approx(sg.mmd2(X, Y), abs=1e-12)


def test_without_a_seed_a_rerun_draws_the_same(path, tmp_path, tiles):
    def run(path):
        with sg.config(checkpoint=path):
            return [sg.mmd_test(X, Y).null_distribution for _ in range(2)]

    tiles.stop = 4
    with pytest.raises(KeyboardInterrupt):
        run(path)
    first, second = run(path)
    assert tiles.count == sum(each["done"] for each in header(path)["passes"])
    assert_array_equal(run(path), [first, second])
    assert (first != second).any()
    assert (first != run(tmp_path / "other")[0]).any()


@pytest.mark.parametrize("job", ["test", "block"])
def test_the_stored_grid_holds_under_another_memory_setting(job, path, tiles):
    with sg.config(memory="50kB"):
        expected = JOBS[job](X, Y)
        tiles.stop = tiles.count + 1
        with sg.config(checkpoint=path), pytest.raises(KeyboardInterrupt):
            JOBS[job](X, Y)
    with sg.config(checkpoint=shutil.copy(path, path.with_name("copy")), memory="1GB"):
        assert JOBS[job](X, Y) == expected
    with sg.config(checkpoint=path, memory="1kB"):
        assert JOBS[job](X, Y) == pytest.approx(expected, rel=1e-9)


def nudged():
    y = Y.copy()
    y[456, 3] = np.nextafter(y[456, 3], 9)
    return y


OTHER_JOBS = [
    ("another function", lambda: sg.kernel_matmul(X, Y, Y, kernel=KERNEL)),
    ("shapes 1,300 x 5, 900 x 5, not 1,299", lambda: outcome(X[1:], Y, kernel=KERNEL)),
    ("other values", lambda: outcome(X, nudged(), kernel=KERNEL)),
    ("other values", lambda: outcome(X, Y[::-1], kernel=KERNEL)),
    ("other values", lambda: outcome(X, Y * [-1, -1, 1, 1, 1], kernel=KERNEL)),
    ("another kernel", lambda: outcome(X, Y, kernel=sg.Gaussian((2.0, 3.001)))),
    ("another seed", lambda: sg.mmd_test(X, Y, kernel=KERNEL, rng=1)),
    ("another seed", lambda: sg.mmd_test(X, Y, kernel=KERNEL)),
]


@pytest.mark.parametrize(("reason", "job"), OTHER_JOBS)
def test_another_job_is_refused(reason, job, path):
    with sg.config(checkpoint=path):
        outcome(X, Y, kernel=KERNEL)
    before = path.read_bytes()
    with sg.config(checkpoint=path), pytest.raises(ValueError, match=f"another job.*{reason}"):
        job()
    assert path.read_bytes() == before


def test_a_damaged_or_newer_file_is_refused(path, rng):
    with sg.config(checkpoint=path):
        expected = sg.mmd2(X, Y)
    whole = path.read_bytes()

    def rerun(content):
        path.write_bytes(content)
        try:
            with sg.config(checkpoint=path):
                return sg.mmd2(X, Y)
        finally:
            assert path.read_bytes() == content

    for content in (b"", b"notes\n", whole[:100], whole[:-1], whole.replace(b'"done"', b'"gone"')):
        with pytest.raises(ValueError, match="damaged"):
            rerun(content)
    for place in rng.choice(len(whole), 150):
        try:
            value = rerun(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        except ValueError as error:
            value = expected if "damaged" in str(error) else error
        assert value == expected  # a zip file has bytes that mean nothing
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("shiftgauge-checkpoint.json", '{"version": 2}')
    with pytest.raises(ValueError, match="newer shiftgauge"):
        rerun(path.read_bytes())


def test_a_full_disk_keeps_the_last_checkpoint(path, tiles):
    tiles.stop = 1
    with sg.config(checkpoint=path), pytest.raises(KeyboardInterrupt):
        outcome(X, Y)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
    try:
        with sg.config(checkpoint=path), pytest.raises(OSError, match="the last one is kept"):
            outcome(X, Y)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
    with sg.config(checkpoint=path):
        resumed = outcome(X, Y)
    assert resumed == pytest.approx(outcome(X, Y))


def test_a_place_that_cannot_be_written_is_found_before_the_work(path, tiles):
    with sg.config(checkpoint=path / "below"), pytest.raises(OSError, match="cannot be written"):
        sg.mmd2(X, Y)
    assert tiles.count == 0


# Saves after every tile, and is killed at a random moment after the first save.
DRIVER = """
import os, signal, sys, threading
from shiftgauge._engine.backends.batch import checkpoint as _checkpoint
from shiftgauge._cli.main import main
_checkpoint._INTERVAL, _checkpoint._SAVING_SHARE = 0, float("inf")
save = _checkpoint.Checkpoint._save
timer = threading.Timer(float(sys.argv[1]), os.kill, [os.getpid(), signal.SIGKILL])
def timed_save(self):
    save(self)
    if not timer.ident:
        timer.daemon = True
        timer.start()
_checkpoint.Checkpoint._save = timed_save
main(sys.argv[2:])
"""


@pytest.mark.slow
def test_a_driver_killed_at_random_moments_gives_the_same_bits(path, tmp_path, rng):
    for name, sample in zip("xy", samples(9000, 8000, 128, np.float32), strict=True):
        mapped(tmp_path / f"{name}.npy", sample)
    line = f"mmd x.npy y.npy --pvalue --sigma 9 --json --memory 1MB --checkpoint {path}".split()

    def run(seconds):
        command = [sys.executable, "-c", DRIVER, str(seconds), *line]
        return subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE).stdout

    expected = run(1000)
    path.unlink()
    done = []
    for seconds in rng.uniform(0, 0.06, 6):
        run(seconds)
        done.append(header(path)["passes"][0]["done"])
    assert done == sorted(done)
    assert b"pvalue" in expected
    assert run(1000) == expected


def test_a_file_of_format_1_resumes(path, tiles):
    """Saved after 4 of the 15 tiles. Its rows come from no generator, whose stream may change."""
    shutil.copy(SAVED / "checkpoint-1.zip", path)
    x, y = np.arange(3900).reshape(-1, 3) % 17, np.arange(2700).reshape(-1, 3) % 19
    with sg.config(checkpoint=path):
        resumed = sg.mmd2(x, y)
    assert tiles.count == 11
    assert resumed == pytest.approx(sg.mmd2(x, y), abs=1e-12)


def test_changing_a_result_does_not_change_the_file(path):
    def job():
        with sg.config(checkpoint=path):
            product = sg.kernel_matmul(X, Y, Y[:, 0])
            product *= 2
            return np.r_[product, sg.witness(X, Y)(Y), sg.mmd2(X, Y)]

    assert_array_equal(job(), job())


def test_an_unseeded_call_can_be_retried_inside_the_block(path, tiles):
    tiles.stop = 1
    with sg.config(checkpoint=path):
        with pytest.raises(KeyboardInterrupt):
            sg.mmd_test(X, Y)
        sg.mmd_test(X, Y)
    assert [stored["done"] for stored in header(path)["passes"]] == [tiles.count]


POOLED, DOMAINS = np.vstack([X, Y]), np.repeat([1, -1], [len(X), len(Y)])


def projected(**options):
    tca = sg.TCA(n_components=2, **options)
    return tca.fit(POOLED, sample_domain=DOMAINS).components_


@pytest.mark.parametrize(
    "job",
    [
        projected,
        lambda: projected(solver="matrix-free"),
        lambda: projected(solver="nystrom", n_landmarks=200),
        lambda: sg.feature_tests(X[:600], X[600:]).pvalues,
        lambda: sg.proxy_a_distance(X[:100], Y[:100]).value,
    ],
)
def test_any_unseeded_call_repeats_on_a_rerun(job, path):
    def run():
        with sg.config(checkpoint=path):
            return job()

    assert_array_equal(run(), run())


def test_many_small_calls_share_a_few_saves(path, monkeypatch):
    saves, write = [], codec.Format.write
    monkeypatch.setattr(codec.Format, "write", lambda *a: (saves.append(a), write(*a)))
    monkeypatch.setattr("shiftgauge._engine.backends.batch.checkpoint._INTERVAL", 1e9)
    with sg.config(checkpoint=path):
        for i in range(100):
            sg.mmd2(X[i : i + 5], Y[:5])
    assert len(saves) == 2
    assert [stored["done"] for stored in header(path)["passes"]] == [1] * 100


def test_ctrl_c_while_a_tile_is_added_loses_only_that_pass(path, monkeypatch):
    def torn(self, totals, *_):
        totals[0] += 1
        raise KeyboardInterrupt

    with sg.config(checkpoint=path):
        first = sg.mmd2(X[:50], Y)
        with monkeypatch.context() as patch:
            patch.setattr("shiftgauge._engine.backends.batch.reducers.SegmentSums.add", torn)
            with pytest.raises(KeyboardInterrupt):
                sg.mmd2(X, Y)
        retried = sg.mmd2(X, Y)
    assert [first, retried] == pytest.approx([sg.mmd2(X[:50], Y), sg.mmd2(X, Y)], abs=1e-12)


def test_brief_calls_are_not_stored_and_long_ones_among_them_resume(path, monkeypatch):
    monkeypatch.undo()
    x, y = samples(4000, 4000, 128, np.float32)

    def run(first=0):
        with sg.config(checkpoint=path):
            small = [sg.mmd_test(X[i : i + 100], Y[:100]).pvalue for i in range(first, 20)]
            return [*small, sg.mmd2(x, y), sg.mmd2(X[:9], Y), sg.mmd2(y, x)]

    assert run() == run()
    shapes = [stored["job"]["shapes"] for stored in header(path)["passes"]]
    assert shapes == ["100 x 5, 100 x 5", *["4,000 x 128, 4,000 x 128"] * 2]
    with pytest.raises(ValueError, match="another job"):
        run(first=1)


@pytest.mark.parametrize("share", [0.3, 0.6, 0.95])
def test_a_retry_of_several_unseeded_passes_gets_the_same_seed(share, path, tiles, monkeypatch):
    monkeypatch.setattr("shiftgauge._stats.sketch.scope.MOST_EXACT_ROWS", 0)
    monkeypatch.setattr("shiftgauge._stats.sketch.scope._SMALLEST_CELL", 32)

    def job():
        return sg.mmd_test(X, Y, method="sketch", effort=0.1).mmd2

    with sg.config(checkpoint=path):
        first = job()
        tiles.stop = int((1 + share) * tiles.count)
        with pytest.raises(KeyboardInterrupt):
            job()
        retried = job()
    done = tiles.count
    with sg.config(checkpoint=path):
        assert [job(), job()] == [first, retried]
    assert first != retried
    assert tiles.count == done
