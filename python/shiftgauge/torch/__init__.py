"""Losses for training PyTorch networks across domains. Nothing here is compiled against PyTorch."""

__all__ = ["CDANLoss", "JointMMDLoss", "MMDLoss"]  # It comes first, since `Exported` reads it.

import importlib.util as _importlib_util

if _importlib_util.find_spec("torch") is None:
    raise ModuleNotFoundError(
        'shiftgauge.torch needs PyTorch; install it, or the extra: pip install ".[torch]"',
        name="torch",
    )

from shiftgauge.torch._cdan import CDANLoss
from shiftgauge.torch._mmd import JointMMDLoss, MMDLoss
