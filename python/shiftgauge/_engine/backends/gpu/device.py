"""Whether there is a GPU that the back end can use, and how much it holds."""

from __future__ import annotations

import importlib.util
import os
import shutil
from typing import Any

_ON_THE_CPU = 'or compute on the CPU with config(device="cpu")'
_SURELY_FITS = 2**26
_OLDEST_TRITON = (3, 4)
_TRITON = f"Triton {'.'.join(map(str, _OLDEST_TRITON))} or later"
_GET_TRITON = (
    "PyTorch works only with the Triton that it comes with, so move to a CUDA build of PyTorch "
    "2.8 or later for Linux"
)


class BrokenTritonError(RuntimeError):
    """Triton is installed and there is a GPU for it, but it cannot compile the kernels."""


def obstacle(device: Any = None) -> Exception | None:
    """Return what keeps the back end from this CUDA device, or from the current one."""
    if importlib.util.find_spec("torch") is None:
        return ImportError(f'the GPU back end needs torch: install the "gpu" extra, {_ON_THE_CPU}')
    if importlib.util.find_spec("triton") is None:
        return ImportError(
            f"the GPU back end needs {_TRITON}, and none is installed; {_GET_TRITON}, {_ON_THE_CPU}"
        )
    import torch

    if not torch.cuda.is_available():
        return RuntimeError(
            f"PyTorch {torch.__version__} finds no CUDA device; check the driver and that PyTorch "
            f"is a CUDA build, {_ON_THE_CPU}"
        )
    if torch.version.hip or torch.cuda.get_device_capability(device) < (8, 0):
        return RuntimeError(
            "the GPU back end needs an NVIDIA GPU of compute capability 8.0 or later, which "
            f"{torch.cuda.get_device_name(device)} is not; use another, {_ON_THE_CPU}"
        )
    if lacking := _what_triton_lacks():
        return BrokenTritonError(f"the GPU back end needs {lacking}, {_ON_THE_CPU}")
    return None


def triton_version() -> tuple[int, ...]:
    import triton

    return tuple(map(int, triton.__version__.split(".")[:2]))


def _what_triton_lacks() -> str | None:
    """Return what is missing and how to get it, or None."""
    import triton

    if triton_version() < _OLDEST_TRITON:
        return f"{_TRITON}, not {triton.__version__}; {_GET_TRITON}"
    # Triton builds its launcher with the first of these, against Python's headers.
    if not any(map(shutil.which, filter(None, [os.environ.get("CC"), "gcc", "clang"]))):
        return "a C compiler for Triton; install one"
    if not triton.knobs.runtime.interpret:
        try:
            triton.runtime.driver.active.get_current_target()
        except Exception as error:  # A failed build raises whatever its compiler's call did.
            return (
                f"what Triton lacks to build its launcher, often Python's headers ({error}); "
                "install that"
            )
    return None


def require(device: Any = None) -> None:
    if error := obstacle(device):
        raise error


def room(needed: int, device: Any) -> int:
    """Return the bytes, as `grid.row_bytes` counts them, that a job may hold on the device."""
    require(device)
    if needed <= _SURELY_FITS:
        return _SURELY_FITS
    import torch

    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    share = (torch.cuda.mem_get_info(device)[0] + cached) // 4  # packing makes copies of its own
    return 2 ** share.bit_length() // 2 or 1  # so that the chunks seldom differ between runs
