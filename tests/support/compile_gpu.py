"""Compiles the kernels for a GPU that need not be there, and prints what each takes of it.

It fails if one spills more than a few registers. It needs a process of its own, since Triton either
interprets or compiles.
"""

import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import triton
from triton.backends.compiler import GPUTarget

import shiftgauge as sg
from shiftgauge._engine import as_samples
from shiftgauge._engine.backends.gpu import packing
from shiftgauge._learn.adaptation import joint
from tests.support import pretend_gpu
from tests.support.cases import hard_pair

SHARED_MEMORY = {80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}
MOST_SPILLED = 128  # bytes
RADIAL = [sg.Gaussian(9.0), sg.Laplace(9.0), sg.Matern(9.0), sg.Matern(9.0, nu=2.5)]
RADIAL += [sg.InverseMultiquadric(9.0), sg.RationalQuadratic(9.0), sg.Energy(), sg.Energy(0.5)]


def pair(d, name="plain", dtype=np.float32, rows=300):
    return hard_pair(name, np.random.default_rng(0), rows, rows, d, dtype)


def fast():
    with sg.config(precision="fast"):
        sg.mmd2(*pair(64), kernel=sg.Gaussian(20.0))


def joint_gradient():
    blocks = [as_samples(dict(zip("xy", pair(d), strict=True))) for d in (40, 3)]
    kernels = [sg.Polynomial(), sg.Laplace(metric="manhattan")]
    joint.with_gradients(joint.factors_of(blocks, kernels, "biased"), "biased")


def step():
    x, y = (torch.tensor(z, device="cuda").requires_grad_() for z in pair(256, rows=64))
    sg.torch.MMDLoss()(x, y)


CALLS = {
    "mmd2, d = 16": lambda: sg.mmd2(*pair(16)),
    "mmd2, d = 768": lambda: sg.mmd2(*pair(768)),
    "mmd2, fast": fast,
    "mmd2, guarded": lambda: sg.mmd2(*pair(64, "clusters"), kernel=sg.Gaussian(9.0)),
    "mmd2, float64": lambda: sg.mmd2(*pair(64, dtype=np.float64), x_weights=np.arange(300)),
    "default test": lambda: sg.mmd_test(*pair(64, rows=3000)),
    "every profile": lambda: sg.mmd_test(*pair(8, rows=20), kernel=RADIAL),
    "gram": lambda: sg.gram(pair(64)[0]),
    "hsic": lambda: sg.hsic(pair(64)[0], pair(2)[0]),
    "thin matmul": lambda: sg.kernel_matmul(*pair(64), pair(1)[0]),
    "wide matmul": lambda: sg.kernel_matmul(pair(64)[0], None, pair(40)[0]),
    "gradient": lambda: sg.mmd2_gradient(*pair(64, "clusters"), kernel=sg.Laplace([4, 9])),
    "float64 gradient": lambda: sg.mmd2_gradient(
        *pair(64, "clusters", np.float64), kernel=RADIAL[1]
    ),
    "joint gradient": joint_gradient,
    "training step": step,
}


def split_unrun(*arguments, split=packing._split):
    """No kernel runs here, so this sets what the packing would have found."""
    found = split(*arguments)
    found.side.thresholds.fill_("guarded" in name or "gradient" in name)
    found.moves.fill_(name != "mmd2, fast")
    return found


def compile_only(kernel, *args, grid, warmup, **options):
    with torch._C.DisableTorchFunction():
        compiled = run(kernel, *args, grid=grid, warmup=True, **options)
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(compiled.asm["cubin"])
        usage = subprocess.check_output(
            [triton.knobs.nvidia.cuobjdump.path, "-res-usage", file.name]
        )
    registers, spilled = map(int, re.findall(rb"REG:(\d+) STACK:(\d+)", usage)[0])
    shared, products = compiled.metadata.shared, set(re.findall(r"\w*mma\w*", compiled.asm["ptx"]))
    print(f"{name:>15}: {registers} registers, {spilled} B spilled, {shared} B shared", *products)
    if shared > SHARED_MEMORY[target.arch] or spilled > MOST_SPILLED:
        failed.append(name)


if __name__ == "__main__":
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: target,
            get_current_device=lambda: 0,
            get_current_stream=lambda _: 0,
        )
    )
    run, triton.JITFunction.run = triton.JITFunction.run, compile_only
    packing._split = split_unrun
    failed, capability = [], divmod(target.arch, 10)
    with pretend_gpu.installed(pytest.MonkeyPatch(), capability), sg.config(device="cuda"):
        for name in sys.argv[2:] or CALLS:
            CALLS[name]()
    if failed:
        sys.exit(f"these spill, or need too much shared memory: {'; '.join(failed)}")
