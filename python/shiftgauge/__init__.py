"""Measure how far apart two samples are, whether the gap is real, and where it lies."""

from shiftgauge._bandwidth import median_distance
from shiftgauge._config import Info, config, info
from shiftgauge._core import __version__
from shiftgauge._gram import gram, kernel_matmul
from shiftgauge._kernels import (
    Energy,
    Gaussian,
    InverseMultiquadric,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Polynomial,
)
from shiftgauge._mmd import cmmd, kid, mmd, mmd2, pairwise_mmd2, trace_km

__all__ = [
    "Energy",
    "Gaussian",
    "Info",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Polynomial",
    "__version__",
    "cmmd",
    "config",
    "gram",
    "info",
    "kernel_matmul",
    "kid",
    "median_distance",
    "mmd",
    "mmd2",
    "pairwise_mmd2",
    "trace_km",
]

# Pickles name the public path, so they outlive any move between private modules.
for _name in __all__:
    if callable(_public := globals()[_name]):
        _public.__module__ = __name__
