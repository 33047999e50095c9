"""Every kernel reaches every back end and format. A new one fails here until it does."""

import pickle
import typing

import pytest

import shiftgauge as sg
from shiftgauge import _core
from shiftgauge._engine.backends import profiles
from shiftgauge._engine.kernels.classes import REGISTRY
from tests.support.cases import KERNELS

PROFILES = typing.get_args(profiles.Profile)


def test_the_registry_is_the_public_kernels():
    public = (getattr(sg, name) for name in sg.__all__)
    kernels = {k for k in public if isinstance(k, type) and issubclass(k, sg.Kernel)}
    assert set(REGISTRY.values()) == kernels - {sg.Kernel}


def test_the_core_has_the_same_profiles():
    assert sorted(_core.profiles()) == sorted(PROFILES)


def test_the_shared_cases_have_every_kernel_and_profile():
    """Those cases are what the CPU, the GPU, the gradient and plain PyTorch are checked on."""
    assert {type(kernel) for kernel in KERNELS} == set(REGISTRY.values())
    formulas = (kernel.resolve([0, 1])._formula() for kernel in KERNELS)
    assert {term.profile for formula in formulas for term in formula.terms} == set(PROFILES)


@pytest.mark.parametrize("profile", PROFILES)
def test_the_gpu_and_pytorch_have_the_profile(profile):
    torch = pytest.importorskip("torch")
    pytest.importorskip("triton")
    from shiftgauge._engine.backends.gpu.profiles import compiled

    assert compiled(profiles.Term(profile)) is not None
    assert profiles.value(profiles.Term(profile), torch.ones(2)).isfinite().all()


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_every_format_keeps_the_kernel(kernel, tmp_path):
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    reference = sg.Reference({"load": [0.5, 1.5, 2.5]}, kernel=kernel)
    reference.save(tmp_path / "reference")
    assert sg.Reference.load(tmp_path / "reference").kernel == reference.kernel
    values = []
    for _ in range(2):
        with sg.config(checkpoint=tmp_path / "checkpoint"):
            values.append(sg.mmd2([0, 1, 3], [1, 5], kernel=kernel))
    assert values == pytest.approx([sg.mmd2([0, 1, 3], [1, 5], kernel=kernel)] * 2)
