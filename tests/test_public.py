"""Editors can read the public classes, and pickles name nothing private."""

import abc
import copy
import dataclasses
import inspect
import pickle
import subprocess
import sys
import typing

import pytest

import shiftgauge as sg
from tests.support import release

NAMES = [name for name in sg.__all__ if name not in ("__version__", "bounds")]


@pytest.mark.parametrize("name", NAMES)
def test_source_and_hints_can_be_read(name):
    public = getattr(sg, name)
    assert public.__module__ == "shiftgauge"
    assert inspect.isclass(public) or name in inspect.getsource(public)
    hints = typing.get_type_hints(public)
    assert set(inspect.get_annotations(public)) <= set(hints)
    if inspect.isclass(public):
        for _, method in inspect.getmembers(public, inspect.isfunction):
            if method.__module__.startswith("shiftgauge") and not method.__name__.startswith("_"):
                typing.get_type_hints(method)


@pytest.mark.parametrize("protocol", [2, 5])
def test_pickles_name_public_paths(protocol):
    things = [getattr(sg, name) for name in NAMES]
    assert pickle.loads(pickle.dumps(things, protocol)) == things
    for thing in (*things, *release.objects()):
        assert b"shiftgauge._" not in pickle.dumps(thing, protocol), thing


def test_a_loss_loads_with_weights_only(tmp_path):
    torch = pytest.importorskip("torch", "2.5")
    losses = [
        sg.torch.MMDLoss(),
        sg.torch.JointMMDLoss(kernels=[sg.Laplace((1, 2)), sg.Linear()]),
        sg.torch.CDANLoss(torch.nn.Linear(4, 1), n_components=4),
    ]
    sides = [torch.eye(3)] * 4
    value = losses[2](*sides)
    assert b"shiftgauge.torch._" not in pickle.dumps(losses)
    torch.save(losses, tmp_path / "losses.pt")
    allowed = [*map(type, losses), sg.Gaussian, sg.Laplace, sg.Linear, torch.nn.Linear]
    with torch.serialization.safe_globals(allowed):
        loaded = torch.load(tmp_path / "losses.pt", weights_only=True)
    assert repr(loaded) == repr(losses)
    assert loaded[2](*sides) == value


class TCA(sg.TCA, abc.ABC):
    """A user's subclass, under the same name."""


def test_a_subclass_stays_itself():
    for twin in (pickle.loads(pickle.dumps(TCA(mu=3))), copy.deepcopy(TCA(mu=3))):
        assert (type(twin), twin.mu) == (TCA, 3)


def test_a_kernel_subclass_may_have_mixins_and_unhashable_fields():
    class Labelled:
        def __init_subclass__(cls, label):
            cls.label = label

    @dataclasses.dataclass(frozen=True)
    class Tagged(sg.Gaussian, Labelled, label="mine"):
        tags: list = dataclasses.field(default_factory=list)

    assert Tagged.label == "mine"
    assert sg.mmd2([0, 1], [2, 4], kernel=Tagged()) == sg.mmd2([0, 1], [2, 4])


def test_importing_loads_nothing_heavy():
    code = "import shiftgauge, sys; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
