import doctest
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftgauge as sg
from tests.support import SAVED, reference
from tests.support.cases import KERNELS

torch = pytest.importorskip("torch")
from shiftgauge.torch import CDANLoss, JointMMDLoss, MMDLoss, _plain  # noqa: E402

ESTIMATORS = ["unbiased", "biased"]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def batch(*shape, dtype=torch.float64, **options):
    return torch.randn(*shape, dtype=dtype, **options).requires_grad_()


@pytest.mark.parametrize("loss", [MMDLoss, CDANLoss])
def test_docstring(loss):
    names = {"sg": sg, "torch": torch, loss.__name__: loss}
    (test,) = doctest.DocTestFinder(recurse=False).find(loss, module=False, globs=names)
    assert doctest.DocTestRunner().run(test).failed == 0


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_value_and_gradcheck(kernel, estimator):
    x, y, loss = batch(5, 6), batch(3, 6), MMDLoss(kernel=kernel, estimator=estimator)
    assert_allclose(loss(x, y).item(), reference.mmd2(x.detach(), y.detach(), kernel, estimator))
    assert torch.autograd.gradcheck(loss, (x, y))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_joint_gradcheck(estimator):
    kernels = [sg.Gaussian([1, 3]), sg.Polynomial(2), sg.Laplace(4.0, metric="manhattan")]
    loss = JointMMDLoss(kernels=kernels, estimator=estimator)
    blocks = [batch(n, d) for n in (5, 4) for d in (6, 2, 1)]
    assert torch.autograd.gradcheck(lambda *z: loss(z[:3], z[3:]), blocks)


@pytest.mark.parametrize("kernel", [*KERNELS, sg.Gaussian(), sg.Laplace(scale=[0.5, 2])], ids=repr)
@pytest.mark.parametrize("rows", [60, 1100])
def test_plain_operations_agree_with_the_engine(kernel, rows):
    x, y, p, q = batch(rows, 7), batch(50, 7), batch(rows, 2), batch(50, 2)
    with torch.no_grad():
        y[:5] = x[:5]
    joint = not isinstance(kernel, sg.Energy)
    xs, ys, kernels = [x, p][: 1 + joint], [y, q][: 1 + joint], [kernel, sg.Matern()][: 1 + joint]
    blocks = [{"x": a, "y": b} for a, b in zip(xs, ys, strict=True)]
    values = JointMMDLoss(kernels=kernels)(xs, ys), _plain.mmd2(blocks, kernels, "unbiased")
    assert_allclose(values[0].item(), values[1].item(), 1e-8)
    for found, expected in zip(*(torch.autograd.grad(v, xs + ys) for v in values), strict=True):
        assert_allclose(found, expected, 0, 1e-8 * abs(expected).max().item())


@pytest.mark.parametrize("rows", [9, 1100])
def test_a_device_that_the_engine_does_not_serve(rows):
    x, y = batch(rows, 4, device="meta"), batch(6, 4, device="meta", dtype=torch.float16)
    MMDLoss()(x, y).backward()
    assert (y.grad.device.type, y.grad.shape) == ("meta", y.shape)
    with pytest.raises(ValueError, match="one device"):
        MMDLoss()(x, batch(3, 4))


@pytest.mark.parametrize("kernel", [None, sg.Laplace(), sg.Energy(0.5)], ids=repr)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_mixed_dtypes_and_duplicates(kernel, dtype):
    x = torch.randn(3, 8).repeat(7, 1).to(dtype).requires_grad_()
    y = torch.cat([x.detach()[:4].double(), torch.randn(5, 8)]).requires_grad_()
    MMDLoss(kernel=kernel)(x, y).backward()
    expected = sg.mmd2_gradient(x, y, kernel=kernel)
    assert (x.grad.dtype, y.grad.dtype) == (dtype, torch.float64)
    assert_allclose(x.grad.double(), expected[0], 1e-2, 1e-7)
    assert_allclose(y.grad, expected[1])


def test_every_loss_under_autocast():
    layer, cdan = torch.nn.Linear(5, 4), CDANLoss(torch.nn.Linear(16, 1))
    for loss in (
        MMDLoss(),
        lambda f, g: JointMMDLoss()([f, f.softmax(1)], [g, g.softmax(1)]),
        lambda f, g: cdan(f, f.softmax(1), g, g.softmax(1)),
    ):
        with torch.autocast("cpu", torch.bfloat16):
            value = loss(layer(torch.randn(9, 5)), layer(torch.randn(14, 5) + 1))
        (gradient,) = torch.autograd.grad(value, layer.weight)
        assert value.dtype == torch.float32
        assert 0 < gradient.norm() < torch.inf


def test_misuse_of_autograd_is_refused():
    x, y = batch(5, 2), batch(5, 2)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.grad(MMDLoss()(x, y), x, create_graph=True)
    moved = x * 2
    value = MMDLoss()(moved, y)
    moved += 1
    with pytest.raises(RuntimeError, match="inplace"):
        value.backward()
    with pytest.raises(TypeError, match="y must be a tensor"):
        MMDLoss()(x, np.ones((3, 2)))


@pytest.mark.parametrize("size", [None, 10])
@pytest.mark.parametrize("weighted", [False, True])
def test_cdan_against_its_definition(size, weighted):
    f, logits, net = batch(12, 4), batch(12, 3), torch.nn.Linear(size or 12, 1).double()
    g, options = logits.softmax(1), {"n_components": size, "random_state": 5}
    loss = CDANLoss(net, entropy_weights=weighted, reversal=0.3, **options)
    value = loss(f[:7], g[:7], f[7:], g[7:])
    value.backward()

    def expected(features):
        mapped = sg.MultilinearMap(**options).fit_transform(features, g)
        p = net(torch.from_numpy(mapped)).sigmoid().detach().numpy().ravel()
        w = (1 + weighted * (g**g).prod(1)).detach().numpy()
        return (
            -(
                np.average(np.log(p[:7]), weights=w[:7])
                + np.average(np.log(1 - p[7:]), weights=w[7:])
            )
            / 2
        )

    assert_allclose(value.item(), expected(f))
    move = 1e-6 * torch.randn_like(f)
    rise = (expected(f + move) - expected(f - move)) / 2
    assert_allclose((f.grad * move).sum().item(), -0.3 * rise, 1e-5)
    assert logits.grad is None
    with torch.no_grad():
        net.weight -= 0.01 * net.weight.grad
    assert expected(f) < value.item()


def test_cdan_keeps_its_random_map_in_checkpoints():
    sides = [torch.randn(6, 4), torch.eye(3)[[0, 1, 2] * 2]] * 2
    first, second = (CDANLoss(torch.nn.Linear(8, 1), n_components=8) for _ in range(2))
    assert first(*sides) != second(*sides)
    second.load_state_dict({name: value.clone() for name, value in first.state_dict().items()})
    assert first(*sides) == second(*sides) == pickle.loads(pickle.dumps(first))(*sides)
    with pytest.raises(ValueError, match=r"logits\.softmax"):
        first(sides[0], torch.randn(6, 3), *sides[2:])
    with pytest.raises(ValueError, match="same rows"):
        first(sides[0][:2], *sides[1:])


@pytest.mark.parametrize("overflow", [torch.inf, -torch.inf, torch.nan])
@pytest.mark.parametrize("name", ["mmd", "joint", "plain", "cdan", "projected"])
def test_a_grad_scaler_skips_a_step_that_overflowed(name, overflow):
    layer, scaler = torch.nn.Linear(5, 4), torch.amp.GradScaler("cpu", init_scale=4.0)
    cdan = CDANLoss(torch.nn.Linear(16, 1), n_components=16 if name == "projected" else None)
    loss = {
        "mmd": MMDLoss(),
        "joint": lambda f, g: JointMMDLoss()([f, f.softmax(1)], [g, g.softmax(1)]),
        "plain": lambda f, g: _plain.mmd2([{"x": f, "y": g}], [sg.Gaussian()], "unbiased"),
    }.get(name, lambda f, g: cdan(f, f.softmax(1), g, g.softmax(1)))
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    for extra in (overflow, 0):
        before, added = layer.weight.clone(), torch.zeros(9, 4)
        added[3, 1] = extra
        value = loss((layer(torch.randn(9, 5)) + added).half(), layer(torch.randn(7, 5)).half())
        optimizer.zero_grad()
        scaler.scale(value).backward()
        assert value.dtype == torch.float32
        assert value.isnan() == layer.weight.grad.isnan().any() == bool(extra)
        scaler.step(optimizer)
        scaler.update()
        assert torch.equal(layer.weight, before) == bool(extra)
    assert scaler.get_scale() == 2


def test_a_plain_number_warns_once_that_it_has_no_gradient():
    x, y = batch(5, 2), batch(6, 2)
    expected = sg.mmd2(x.detach(), y.detach())
    with torch.no_grad():
        assert sg.mmd2(x, y) == expected
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert [sg.mmd2(x, y) for _ in range(3)] == [expected] * 3
    assert [("MMDLoss" in str(w.message), w.filename) for w in said] == [(True, __file__)]
    with pytest.warns(UserWarning, match="JointMMDLoss"):
        sg.joint_mmd2([x.detach()], [y])


def test_a_bandwidth_is_learnt_through_the_rows_and_not_the_kernel():
    sigma, x, y = torch.nn.Parameter(torch.tensor(2.0).double()), batch(5, 2), batch(6, 2)
    for kernel in (sg.Gaussian, sg.Energy, lambda s: sg.Laplace(scale=s.repeat(2))):
        with pytest.raises(TypeError, match="requires a gradient"):
            kernel(sigma)
    assert sg.Gaussian(sigma.detach()) == sg.Gaussian(2.0)
    MMDLoss(kernel=sg.Gaussian(1.0))(x / sigma, y / sigma).backward()
    low, high = (MMDLoss(kernel=sg.Gaussian(2 + step))(x, y).item() for step in (-1e-5, 1e-5))
    assert_allclose(sigma.grad, (high - low) / 2e-5, 1e-6)


RANK = """
import sys, torch, shiftgauge as sg
rank = int(sys.argv[1])
torch.manual_seed(rank)
store = torch.distributed.FileStore(sys.argv[2], 2)
torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
loss, sides = sg.torch.CDANLoss(torch.nn.Linear(8, 1), n_components=8), [torch.eye(3)] * 4
print(loss(*sides).item(), torch.nn.parallel.DistributedDataParallel(loss)(*sides).item())
torch.distributed.barrier()
torch.distributed.destroy_process_group()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it names Linux's loopback interface")
def test_every_rank_takes_the_first_ranks_projection(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    commands = [[sys.executable, "-c", RANK, rank, tmp_path / "store"] for rank in "01"]
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE) for command in commands]
    first, second = (rank.communicate()[0].split()[-2:] for rank in ranks)
    assert second[0] != first[0] == first[1] == second[1]


def test_a_released_cdan_keeps_its_projection():
    """The file holds a loss, its state dict and its value, from version 0.1.0."""
    loss, state, value = torch.load(SAVED / "cdan-1.pt", weights_only=False)
    fresh, sides = CDANLoss(torch.nn.Linear(8, 1), n_components=8), [torch.eye(3)] * 4
    fresh.load_state_dict(state)
    assert [each(*sides).item() for each in (loss, fresh)] == pytest.approx([value] * 2)
    assert len(list(loss.buffers())) == 1


@pytest.mark.parametrize("joint", [False, True])
def test_the_losses_compile_whole(joint):
    def step(x, y):
        return 3 * (loss([x, x[:, 0]], [y, y[:, 0]]) if joint else loss(x, y))

    loss = JointMMDLoss() if joint else MMDLoss()
    compiled = torch.compile(step, fullgraph=True, backend="aot_eager")
    for rows, kernel in ((9, None), (12, sg.Laplace(2.0)), (12, sg.Laplace(3.0))):
        setattr(loss, "kernels" if joint else "kernel", kernel)
        x, y = batch(rows, 6, dtype=torch.float32), batch(7, 6)
        expected, found = step(x, y), compiled(x, y)
        assert found == expected
        for a, b in zip(*(torch.autograd.grad(v, (x, y)) for v in (found, expected)), strict=True):
            assert_allclose(a, b, 1e-6)
    if not joint:
        assert_allclose(found.item(), 3 * reference.mmd2(x.detach(), y.detach(), kernel))


def test_the_operator_keeps_pytorchs_rules():
    arguments = [batch(5, 3), batch(4, 3)], MMDLoss()._options, True
    checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
    found = torch.library.opcheck(torch.ops.shiftgauge.mmd2, arguments, test_utils=checks)
    assert set(found.values()) == {"SUCCESS"}


def test_function_transforms():
    xs, y, loss = batch(3, 5, 6), batch(4, 6), MMDLoss()
    values = torch.stack([loss(x, y) for x in xs])
    (expected,) = torch.autograd.grad(values.sum(), xs)
    mapped = torch.vmap(loss, (0, None))(xs, y)
    assert torch.equal(mapped, values)
    assert_allclose(torch.autograd.grad(mapped.sum(), xs)[0], expected)
    xs, y = xs.detach(), y.detach()
    assert_allclose(torch.func.grad(loss)(xs[0], y), expected[0])
    assert_allclose(torch.vmap(torch.func.grad(loss), (1, None))(xs.transpose(0, 1), y), expected)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.func.grad(lambda x: torch.func.grad(loss)(x, y).square().sum())(xs[0])


@pytest.mark.parametrize("kernel", [sg.Gaussian(), sg.Laplace(), sg.Polynomial()], ids=repr)
@pytest.mark.parametrize(("rows", "width"), [(50, 300), (400, 12)], ids=["stored", "by strips"])
def test_float32_gradients_with_near_copies(kernel, rows, width):
    x = torch.randn(rows, width) + 3
    y = torch.cat([x[:5] + 1e-3 * torch.randn(5, width), torch.randn(rows, width) + 3])
    loss, found = MMDLoss(kernel=kernel.resolve(x, y)), [z.requires_grad_() for z in (x, y)]
    wide = [z.detach().double().requires_grad_() for z in found]
    value = loss(*found)
    expected = _plain.mmd2([dict(zip("xy", wide, strict=True))], [loss.kernel], "unbiased")
    assert_allclose(value.item(), expected.item(), 1e-4, 1e-6)
    for a, b in zip(
        torch.autograd.grad(value, found), torch.autograd.grad(expected, wide), strict=True
    ):
        assert_allclose(a, b, 0, 3e-5 * b.abs().max().item())
