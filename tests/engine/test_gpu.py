"""The GPU back end against the CPU engine and the slow twins, on a real GPU or a pretended one."""

import pickle
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import shiftgauge as sg
from tests.support import batch_jobs, reference, risky
from tests.support.cases import (
    ENTRY_ERROR,
    HARD_DATA,
    KERNELS,
    MMD_ERROR,
    bounded_kernels,
    hard_pair,
    has_gpu,
    normal_pair,
)

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
from shiftgauge._engine.backends.gpu import (  # noqa: E402
    core,
    packing,
    tasks,
)
from shiftgauge.torch import JointMMDLoss, MMDLoss  # noqa: E402

REAL = has_gpu()


@pytest.fixture(autouse=True)
def memory(monkeypatch):
    if REAL:
        yield None
        return
    from tests.support import pretend_gpu

    with pretend_gpu.installed(monkeypatch) as pretended:
        yield pretended


@pytest.fixture
def launched(monkeypatch):
    """The arguments of every launch."""
    seen, launch = [], core._Pass.launch
    monkeypatch.setattr(core._Pass, "launch", lambda *a: (seen.append(a), launch(*a)))
    return seen


def there(*arrays):
    return [torch.tensor(array, device="cuda") for array in arrays]


def back(tensor):
    assert tensor.is_cuda
    return tensor.cpu().numpy()


def assert_close(found, expected, error):
    assert_allclose(found, expected, 0, error * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_kernel(rng, dtype, kernel):
    x, y = normal_pair(rng, 37, 30, 6, dtype)
    y[:3] = x[:3]
    a, b = there(x, y)
    k = back(sg.gram(a, b, kernel=kernel))
    assert k.dtype == dtype
    assert_close(k, reference.gram(x, y, kernel), ENTRY_ERROR[dtype])
    value = reference.mmd2(x, y, kernel, "biased")
    found = sg.mmd2(a, b, kernel=kernel, estimator="biased")
    assert_close(found, value, MMD_ERROR[dtype] * max(1, abs(k).max()))
    with sg.config(precision="float64"):
        expected = np.vstack(sg.mmd2_gradient(x, y, kernel=kernel, estimator="biased"))
    found = back(torch.cat(sg.mmd2_gradient(a, b, kernel=kernel, estimator="biased")))
    assert_allclose(found, expected, 0, ENTRY_ERROR[dtype] * abs(expected).max())


@pytest.mark.parametrize(
    ("m", "n", "d", "vectors"),
    [(1, 1, 1, 1), (2, 129, 4, 4), (63, 65, 5, 5), (128, 64, 17, 33), (131, 2, 70, 2)],
)
def test_ragged_shapes(rng, m, n, d, vectors):
    x, y = normal_pair(rng, m, n, d, np.float32)
    v, kernel = rng.normal(size=(m + n, vectors)).astype(np.float32), sg.Gaussian(2.0)
    a, b, pooled, w = there(x, y, np.vstack([x, y]), v)
    k = reference.gram(back(pooled), back(pooled), kernel)
    symmetric = back(sg.gram(pooled, kernel=kernel))
    assert_close(symmetric, k, 2e-6)
    assert_array_equal(symmetric, symmetric.T)
    assert_array_equal(symmetric.diagonal(), 1)
    assert_close(back(sg.kernel_matmul(a, b, w[m:], kernel=kernel)), k[:m, m:] @ v[m:], 2e-6)
    assert_close(back(sg.kernel_matmul(pooled, None, w, kernel=kernel)), k @ v, 2e-6)
    for estimator in ["biased", "unbiased"][: min(m, 2)]:
        options = {"kernel": kernel, "estimator": estimator}
        assert_close(sg.mmd2(a, b, **options), reference.mmd2(x, y, **options), 1e-6)
        found = back(torch.cat(sg.mmd2_gradient(a, b, **options)))
        assert_allclose(found, np.vstack(sg.mmd2_gradient(x, y, **options)), 0, 1e-7)


@pytest.mark.parametrize(("dtype", "d"), [(np.float32, 5), (np.float32, 33), (np.float64, 5)])
@pytest.mark.parametrize("name", HARD_DATA)
def test_hard_data_meets_the_promise(rng, dtype, name, d):
    x, y = hard_pair(name, rng, 34, 30, d, dtype)
    a, b = there(x, y)
    median = (2 * d) ** 0.5
    for kernel in (sg.Gaussian(median), sg.Gaussian(median / 16), sg.Laplace(median)):
        found = back(sg.gram(a, b, kernel=kernel))
        assert abs(found - reference.gram(x, y, kernel)).max() < ENTRY_ERROR[dtype]
        assert abs(sg.mmd2(a, b, kernel=kernel) - reference.mmd2(x, y, kernel)) < MMD_ERROR[dtype]
    kernel = sg.Matern(median)
    expected = np.vstack(sg.mmd2_gradient(x.astype(float), y, kernel=kernel))
    found = back(torch.cat(sg.mmd2_gradient(a, b, kernel=kernel)))
    assert abs(found - expected).max() < 5 * ENTRY_ERROR[dtype] * abs(expected).max()
    found = back(sg.gram(a, b, kernel=sg.Energy(0.3)))
    assert_allclose(found, reference.gram(x, y, sg.Energy(0.3)), ENTRY_ERROR[dtype])


def test_wide_rows_of_an_ordinary_kind_take_no_differences(rng, launched):
    x, y = normal_pair(rng, 60, 50, 768, np.float32)
    kernel = sg.Gaussian(2.0)
    assert abs(sg.mmd2(*there(x, y), kernel=kernel) - reference.mmd2(x, y, kernel)) < 1e-6
    (spec,) = launched[0][0].specs
    assert (spec.method, spec.parts) == ("products", 2)


@pytest.mark.parametrize("name", HARD_DATA)
def test_fast_precision_takes_one_product_where_that_keeps_its_promise(rng, launched, name):
    x, y = hard_pair(name, rng, 60, 50, 16, np.float32)
    for kernel in [*bounded_kernels(6.0)[:2], sg.Laplace(0.3)]:
        with sg.config(precision="fast"):
            k = back(sg.gram(*there(x, y), kernel=kernel))
        assert abs(k - reference.gram(x, y, kernel)).max() < 2e-3
    used = [own.specs[0].parts == 1 for own, *_ in launched]
    compact = name not in ("clusters", "outlier", "heavy tails")
    assert used == [compact, compact, False]


SMALL_JOBS = {
    **{name: batch_jobs.JOBS[name] for name in ("mmd2", "weights", "block", "matmul")},
    **{name: batch_jobs.JOBS[name] for name in ("witness", "interval", "hsic", "joint", "gram")},
    "symmetric matmul": batch_jobs.JOBS["symmetric matmul"],
    "linear witness": batch_jobs.JOBS["linear witness"],
    "runs": lambda x, y: batch_jobs.outcome(x, y, run_length=14),
    "sketch": lambda x, y: batch_jobs.sketched(x, y, 0.06, kernel=sg.Laplace(), run_length=14),
    "linear": lambda x, y: sg.mmd2(x[:9], y[:11], estimator="linear", rng=0),
    "pairwise": lambda x, y: sg.pairwise_mmd2([x[:3], y, x[3:]], kernel=batch_jobs.KERNEL),
    "tiny weights": lambda x, y: sg.mmd2(x, y, x_weights=[1] + [1e-80] * (len(x) - 1)),
    "median": lambda x, y: [sg.median_distance(x, y, metric=m) for m in ("euclidean", "manhattan")],
    "trace": lambda x, y: sg.trace_km(sg.gram(x), 20),
    "conditional": lambda x, y: sg.ConditionalEmbedding().fit(y, x[:70]).predict(x),
    "pickled": lambda x, y: pickle.loads(pickle.dumps(sg.witness(x, y)))(y),
}


@pytest.mark.parametrize("name", SMALL_JOBS)
def test_statistics_do_not_change(launched, name):
    x, y = batch_jobs.samples(84, 70, dtype=np.float32)
    expected, found = SMALL_JOBS[name](x, y), SMALL_JOBS[name](*there(x, y))
    assert launched or name == "median"
    assert_allclose(
        back(found) if isinstance(expected, np.ndarray) else found, expected, 2e-5, 1e-6
    )


@pytest.mark.parametrize("name", ["mmd2", "weights", "symmetric matmul", "interval", "gram"])
def test_host_arrays_go_in_blocks_when_they_do_not_fit(monkeypatch, launched, name):
    x, y = batch_jobs.samples(90, 70)
    expected = SMALL_JOBS[name](x, y)
    monkeypatch.setattr("shiftgauge._engine.backends.gpu.device.room", lambda *_: 7000)
    with sg.config(device="cuda"):
        found = SMALL_JOBS[name](x, y)
    assert max(own.rows for own, *_ in launched) <= 64
    assert type(found) is type(expected)
    assert_allclose(found, expected, 1e-11)


def test_a_subsample_has_the_cpus_median(rng):
    x, y = normal_pair(rng, 900, 700, 3, np.float32)
    assert_allclose(sg.median_distance(*there(x, y)), sg.median_distance(x, y), 1e-12)
    assert sg.median_distance(*there(np.ones((1100, 2)))) == 1


@pytest.mark.skipif(REAL, reason="only the pretended device counts its traffic")
def test_rows_stay_on_the_device(rng, memory):
    a, b = there(*normal_pair(rng, 60, 50, 64, np.float32))
    sg.mmd2(a, b), sg.gram(a, b), sg.kernel_matmul(a, b, b), sg.mmd2_gradient(a, b)
    assert memory.downloaded < a.nbytes / 20


def test_the_cpu_can_be_asked_for(rng, launched):
    x, y = normal_pair(rng, 30, 20, 5, np.float32)
    kernel = sg.Gaussian(2.0)
    with sg.config(device="cpu"):
        assert_array_equal(back(sg.gram(*there(x, y), kernel=kernel)), sg.gram(x, y, kernel=kernel))
        assert sg.mmd2_gradient(*there(x, y))[0].is_cuda
    assert sg.h_divergence(*there(x, y)).value == sg.h_divergence(x, y).value
    assert not launched


def test_types_layouts_and_out(rng):
    x, y = normal_pair(rng, 20, 30, 5, np.float32)
    (a, b), kernel = there(x, y), sg.Gaussian(2.0)
    assert sg.gram(a.bfloat16(), b.half(), kernel=kernel).dtype == torch.float32
    assert sg.gram(a.int(), b, kernel=kernel).dtype == torch.float64
    expected = reference.gram(x, y, kernel)
    strided = there(np.repeat(x.T, 2, axis=1))[0].T[::2]
    assert_close(
        back(sg.gram(strided, y[::-1].astype(float), kernel=kernel)), expected[:, ::-1], 1e-11
    )
    huge = sg.gram(a * 1e30, b * 1e30, kernel=sg.Gaussian(2e30))  # which moves to float64
    assert_close(back(huge), expected, 1e-6)
    on_host, on_device = np.empty((20, 30), np.float32), a.new_empty(20, 30)
    assert sg.gram(a, b, kernel=kernel, out=on_device) is on_device
    assert on_device._version > 0
    assert_array_equal(sg.gram(a, b, kernel=kernel, out=on_host), back(on_device))
    with pytest.raises(TypeError, match="dtype float32"):
        sg.gram(a, b, out=on_device.double())
    with pytest.raises(ValueError, match="shares memory"):
        sg.gram(on_device[:, :5], b, out=on_device)


def test_bad_values_are_named(rng):
    a, b = there(*normal_pair(rng, 20, 30, 5))
    b[7, 2] = float("nan")
    with pytest.raises(ValueError, match="NaN in y at row 7, column 2"):
        sg.mmd2(a, b)
    with pytest.raises(ValueError, match="one or two dimensions"):
        sg.mmd2(a[None], b)
    with pytest.raises(TypeError, match="complex"):
        sg.mmd2(a * 1j, b)


def gradients_of(loss, tensors):
    """As autograd would ask, which a pretended device cannot follow it into."""
    if REAL:
        return torch.autograd.grad(loss, tensors)
    with torch.no_grad():
        return loss.grad_fn.apply(torch.ones_like(loss))[1:]


def test_losses(rng, launched):
    arrays = [*normal_pair(rng, 40, 30, 6, np.float32), *normal_pair(rng, 40, 30, 2, np.float32)]
    joint = JointMMDLoss(kernels=[sg.Laplace(scale=[1, 2]), sg.Linear()], estimator="biased")
    for count, loss in ((2, MMDLoss()), (4, lambda *z: joint(z[::2], z[1::2]))):
        here = [torch.tensor(array, requires_grad=True) for array in arrays[:count]]
        tensors = [tensor.requires_grad_() for tensor in there(*arrays[:count])]
        expected, found = loss(*here), loss(*tensors)
        assert_allclose(back(found.detach()), expected.item(), 0, 1e-6)
        pairs = zip(gradients_of(found, tensors), torch.autograd.grad(expected, here), strict=True)
        for gradient, twin in pairs:
            assert_allclose(back(gradient), twin.numpy(), 0, 2e-5 * twin.abs().max().item())
    assert len(launched) == 2


@pytest.mark.skipif(REAL, reason="only the pretended device counts its traffic")
@pytest.mark.parametrize(
    "kernel", [sg.Laplace([2.0, 5.0]), sg.Matern(scale=0.2), sg.Linear()], ids=repr
)
@pytest.mark.parametrize("name", ["offset", "clusters", "duplicates"])
def test_a_training_step_never_waits(name, kernel, rng, memory):
    x, y = hard_pair(name, rng, 40, 30, 6, np.float32)
    tensors = [tensor.requires_grad_() for tensor in there(x, y)]
    MMDLoss(kernel=kernel)(*tensors)  # The first step of a shape copies its tasks and constants.
    memory.uploads = 0
    loss = MMDLoss(kernel=kernel)(*tensors)
    found = gradients_of(loss, tensors)
    assert (memory.reads, memory.uploads) == (0, 0)
    kernel = kernel.resolve(x, y)
    size = abs(reference.gram(x, y, kernel)).max()
    assert abs(loss.item() - reference.mmd2(x, y, kernel)) < MMD_ERROR[np.float32] * max(1, size)
    expected = np.vstack(sg.mmd2_gradient(x.astype(float), y.astype(float), kernel=kernel))
    assert_allclose(back(torch.cat(found)), expected, 0, 1e-4 * abs(expected).max())


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from NumPy, in Triton's interpreter
@pytest.mark.parametrize("kernel", [None, sg.Gaussian(1.0)], ids=repr)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_a_training_step_out_of_range_is_nan(value, kernel, rng):
    x, y = normal_pair(rng, 9, 8, 6, np.float32)
    y[3, 2] = value
    tensors = [tensor.requires_grad_() for tensor in there(x, y)]
    loss = MMDLoss(kernel=kernel)(*tensors)
    assert all(np.isnan(back(each.detach())).all() for each in (loss, *gradients_of(loss, tensors)))


@pytest.mark.parametrize("name", ["plain", "pixels", "copies", "kink"])
def test_sums_take_one_part_where_its_error_averages_out(name, rng, launched, monkeypatch):
    monkeypatch.setattr("shiftgauge._engine.integers._FEWEST_PAIRS", 0)
    x, y = rng.normal(size=(2, 150, 64)).astype(np.float32)
    if name == "pixels":
        x, y = (np.rint(8 * z).clip(0) * np.float32(0.9) for z in (x, y + 0.3))
    if name == "copies":
        y[:90] = 3 * y[0]
    kernel = (sg.Laplace if name == "kink" else sg.Gaussian)(scale=80).resolve(x, y)
    assert abs(sg.mmd2(*there(x, y), kernel=kernel) - reference.mmd2(x, y, kernel)) < 1e-6
    sg.mmd2(*there(x, y))
    with sg.config(precision="float32"):
        sg.mmd2(*there(x, y), kernel=kernel)
    parts = [own.specs[0].parts for own, *_ in launched]
    assert parts == [1 if name in ("plain", "pixels") else 2, 2, 2]


@pytest.mark.parametrize(
    "kernel", [sg.Gaussian(20.0), sg.Matern(90.0), sg.Polynomial(gamma=1e-3)], ids=repr
)
def test_the_expansion_runs_where_the_rows_are(kernel, rng, memory, monkeypatch):
    monkeypatch.setattr("shiftgauge._engine.expansion.sums._PILOT_ROWS", 24)
    monkeypatch.setattr("shiftgauge._engine.expansion.sums.errors.PARTS", 4)
    monkeypatch.setattr("shiftgauge._engine.expansion.sums.PARTS", 4)
    monkeypatch.setattr("shiftgauge._engine.expansion.sums._SMALLEST_BLOCK", 100)
    x, y = risky.falling(rng, 230, 64), risky.falling(rng, 200, 64) + np.float32(0.1)
    with risky.eagerly() as taken:
        found = sg.mmd2(*there(x, y), kernel=kernel)
    assert taken == [True]
    assert abs(found - reference.mmd2(x, y, kernel)) < 1e-6
    assert REAL or memory.downloaded < 2 * 66**2 * 8 + x.nbytes  # the moments, and a few rows


@pytest.mark.parametrize("lack", ["Triton 3.4 or later", "a C compiler"])
def test_with_a_broken_triton_a_loss_falls_back_and_says_so_once(lack, rng, monkeypatch, launched):
    if "Triton" in lack:
        monkeypatch.setattr("triton.__version__", "3.3.1")
    else:
        monkeypatch.setattr("shutil.which", lambda _: None)
    x, y = normal_pair(rng, 20, 30, 5)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        values = [MMDLoss()(*there(x, y)).item() for _ in range(2)]
    assert_allclose(values, sg.mmd2(x, y))
    assert [lack in str(warning.message) for warning in said] == [True]
    assert not launched
    with pytest.raises(RuntimeError, match=lack):
        sg.mmd2(*there(x, y))


def test_without_triton_a_loss_still_works_and_the_rest_say_why_not(rng, monkeypatch):
    x, y = normal_pair(rng, 20, 30, 5)
    monkeypatch.setitem(sys.modules, "triton", None)
    assert "gpu" not in sg.info().backends
    assert_allclose(MMDLoss()(*there(x, y)).item(), sg.mmd2(x, y))
    with pytest.raises(
        ImportError, match=r"Triton 3\.4 or later, and none .* move to a CUDA build"
    ):
        sg.mmd2(*there(x, y))


def test_a_missing_or_old_device_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Tesla T4")
    with sg.config(device="cuda"):
        with pytest.raises(RuntimeError, match="which Tesla T4 is not"):
            sg.mmd2([0, 1], [2, 3])
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        with pytest.raises(RuntimeError, match="finds no CUDA device"):
            sg.mmd2([0, 1], [2, 3])


def test_a_long_job_reports_between_launches_and_can_be_cancelled(rng, monkeypatch, launched):
    x, y = normal_pair(rng, 300, 200, 5, np.float32)
    monkeypatch.setattr(tasks, "_TASKS", 2)  # runs of several tiles
    monkeypatch.setattr(tasks, "_LAUNCH_COST", 1e6)
    seen, kernel = [], sg.Gaussian((1.0, 2.0))
    with sg.config(progress=lambda done, total: seen.append(done / total)):
        assert abs(sg.mmd2(*there(x, y), kernel=kernel) - reference.mmd2(x, y, kernel)) < 1e-6
    assert len(set(seen)) == len(launched) > 2
    assert seen == sorted(seen)
    launched.clear()
    with sg.config(progress=lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        sg.mmd2(*there(x, y), kernel=kernel)
    assert len(launched) == 1


@pytest.mark.parametrize("seed", range(40))
def test_tasks_cover_each_pair_once(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(tasks, "_TASKS", rng.integers(1, 60))
    monkeypatch.setattr(tasks, "_LAUNCH_TASKS", rng.integers(1, 30))
    block, side, symmetric = rng.integers(1, 5), 4, seed % 2
    sizes = rng.choice([0, 1, 3, 4, 5, 23], (2, block * rng.integers(1, 4)))
    sizes[:, rng.integers(block)] += 1
    rows, cols = (np.r_[0, own.cumsum()] for own in sizes[[0, 1 - symmetric]])
    a, b = (np.arange(len(o) - 1).repeat(np.diff(o)) for o in (rows, cols))
    counts = np.zeros((len(a), len(b)), int)
    for launch in tasks.launches(rows, None if symmetric else cols, block, side, 1):
        for (i, i_end, j, j_end), s, t in zip(*launch[:3], strict=True):
            assert (set(a[i:i_end]), set(b[j:j_end])) == ({s}, {t})
            assert i_end - i <= side < packing.LONGEST_SIDE
            counts[i:i_end, j:j_end] += 1
    assert launch.done == 1
    if symmetric:
        assert_array_equal(np.triu(counts), np.triu(a[:, None] // block == b // block))
    else:
        assert_array_equal(counts, 1)
