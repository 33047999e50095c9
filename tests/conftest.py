import os
import signal

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import shiftgauge as sg
from tests.support import cases
from tests.support.cases import has_gpu

# Without a GPU, Triton interprets its kernels. It reads this when it is first imported.
if not has_gpu():
    os.environ["TRITON_INTERPRET"] = "1"

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)  # fmt: skip
settings.load_profile("seeded")


@pytest.fixture(params=cases.FLOAT_TARGETS)
def simd(request):
    """Runs the test on each SIMD target for floats that this CPU has."""
    with sg.config(simd=request.param):
        yield request.param


@pytest.fixture(params=[np.float32, np.float64], ids=["f32", "f64"])
def dtype(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)
