"""Settings that last for a `with` block, and a report of the ones in force."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from shiftgauge import _core
from shiftgauge._base import checks
from shiftgauge._base.result import Result

_BUILT = [name for name, _ in _core.targets()]
_AVAILABLE = [name for name, supported in _core.targets() if supported]
_MOST_THREADS = 4096
_BACKENDS = {"cpu": (), "gpu": ("torch", "triton"), "dask": ("distributed",)}


class CheckpointScope:
    """The calls inside one ``with config(checkpoint=...)``, which share a file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.closing = ExitStack()
        """What the batch layer wants done when the scope ends."""


class Settings(NamedTuple):
    """The arguments of `config`, checked."""

    threads: int = 0  # the core's default
    simd: int = _BUILT.index(_AVAILABLE[-1])
    precision: str = "auto"
    progress: bool | Callable[[int, int], object] | None = None
    device: str = "auto"
    memory: int = 0  # no limit
    checkpoint: CheckpointScope | None = None
    cluster: Any = None

    def is_ordinary(self) -> bool:
        """Return whether a brief job on arrays runs whole, on the CPU, in their type, unwatched."""
        batch = self.memory or self.checkpoint is not None or self.cluster is not None
        return not (batch or self.progress or self.device == "cuda") and self.precision == "auto"


_DEFAULTS = Settings()
_settings = ContextVar("shiftgauge.settings", default=_DEFAULTS)
current = _settings.get


def config(
    *,
    threads: int | Literal["auto"] | None = None,
    simd: str | None = None,
    precision: Literal["auto", "float32", "float64", "fast"] | None = None,
    progress: bool | Callable[[int, int], object] | Literal["auto"] | None = None,
    device: Literal["auto", "cpu", "cuda"] | None = None,
    memory: int | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    cluster: Any = None,
) -> AbstractContextManager[None]:
    """Change settings inside a ``with`` block, for this thread or asyncio task alone.

    Blocks nest. A setting that is not given keeps its value, and ``"auto"`` resets one.

    Parameters
    ----------
    threads : int
        The most threads that a call may use. The default is the least of OpenMP's limit, the
        affinity mask and the cgroup's quota. Results are the same at any count.
    simd : str
        One of ``info().simd_available``. The default is the last, which is the fastest.
    precision : {"auto", "float32", "float64", "fast"}
        ``"auto"`` computes in float32 when every input is a float of at most 32 bits, and otherwise
        in float64. Sums of an unbounded kernel also take float64 if the rows have an outlier or an
        offset. A large MMD skips most pairs, or takes its inner products in integers, where that is
        faster and as accurate. ``"float32"`` and ``"float64"`` never do. ``"fast"`` is float32 that
        allows an error of 2e-3 in a kernel value, and of 2e-4 in MMD^2.
    progress : bool or callable
        ``True`` always draws a bar and ``False`` never does. A callable gets ``(done, total)``, in
        pairs of rows, about ten times a second and once at the end; raising from it cancels the
        call. By default a bar appears on a terminal after two seconds.
    device : {"auto", "cpu", "cuda"}
        Where kernel sums are computed. By default that is the GPU for CUDA tensors and the CPU for
        all else. Either way, an array that is returned is a CUDA tensor if an input was.
    memory : int or str
        Bytes, or a size such as ``"2GB"``, for the rows that a kernel computation holds at a time.
        Larger inputs stream through it in chunks. Memory maps and Dask arrays get 1 GB by default.
    checkpoint : path
        A file that keeps the partial sums of the calls in the block. Running the block again
        resumes them. The file of another job is refused.
    cluster : distributed.Client
        Kernel sums run on its workers, which need shiftgauge installed.

    Examples
    --------
    >>> with sg.config(threads=1):
    ...     sg.info().threads
    1
    """
    given: dict[str, object] = {"threads": threads, "simd": simd, "precision": precision}
    given |= {"progress": progress, "device": device}
    given |= {"memory": memory, "checkpoint": checkpoint, "cluster": cluster}
    return _changed({k: _checked(k, value) for k, value in given.items() if value is not None})


def _checked(name: str, value: Any) -> Any:
    """Return an argument of `config` as `Settings` holds it."""
    if isinstance(value, str) and value == "auto":
        return getattr(_DEFAULTS, name)
    if name == "threads":
        return min(checks.whole(name, value, 1), _MOST_THREADS)
    if name == "simd":
        return _BUILT.index(checks.choice("simd, on this CPU,", value, _AVAILABLE))
    if name == "precision":
        return checks.choice(name, value, ("auto", "float32", "float64", "fast"))
    if name == "device":
        return checks.choice(name, value, ("auto", "cpu", "cuda"))
    if name == "memory":
        return checks.size_in_bytes(name, value)
    if name == "checkpoint":
        if not isinstance(value, (str, os.PathLike)) or not os.fspath(value):
            raise TypeError(f"checkpoint must be the path of a file, not {value!r}")
        return CheckpointScope(value)
    if name == "cluster":
        if (
            not hasattr(value, "scheduler_info")
            or getattr(value, "asynchronous", True)
            or not hasattr(value, "submit")
        ):
            raise TypeError(
                "cluster must be a synchronous distributed.Client, as in Client(address) or "
                f"Client(cluster), not a {type(value).__name__}"
            )
        return value
    if not isinstance(value, bool) and not callable(value):
        raise TypeError(f"progress must be True, False or a callable (done, total), not {value!r}")
    return value


@contextmanager
def _changed(changes: dict[str, Any]) -> Iterator[None]:
    token = _settings.set(current()._replace(**changes))
    try:
        yield
    finally:
        _settings.reset(token)
        if scope := changes.get("checkpoint"):
            scope.closing.close()


def forced_simd() -> str | None:
    """Return the target that was asked for, unless it is this CPU's default."""
    return None if current().simd == _DEFAULTS.simd else _BUILT[current().simd]


@dataclass(frozen=True, repr=False, kw_only=True)
class Info(Result):
    """What `info` returns."""

    version: str
    simd: str
    """The SIMD target in use."""
    simd_available: tuple[str, ...]
    """The targets that this CPU can run."""
    simd_built: tuple[str, ...]
    threads: int
    """The most threads that a call would use; small calls use fewer."""
    precision: str
    backends: tuple[str, ...]
    """Those of ``"cpu"``, ``"gpu"`` and ``"dask"`` that are installed."""
    integers: str = ""
    """The instructions with which the SIMD target in use multiplies integers."""


def info() -> Info:
    """The version, the SIMD targets built and in use, the thread count and the back ends."""
    settings = current()
    return Info(
        version=_core.__version__,
        simd=_BUILT[settings.simd],
        simd_available=tuple(_AVAILABLE),
        simd_built=tuple(_BUILT),
        threads=settings.threads or _core.default_threads(),
        precision=settings.precision,
        integers=_core.integer_instructions(settings.simd)[0],
        backends=tuple(
            name for name, needs in _BACKENDS.items() if all(map(importlib.util.find_spec, needs))
        ),
    )
