"""The mmd command."""

from __future__ import annotations

import argparse
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import settings
from shiftgauge._cli import arguments
from shiftgauge._engine.data.inputs import reconciled
from shiftgauge._engine.kernels.classes import Gaussian
from shiftgauge._report import json_lines
from shiftgauge._stats.inference.two_sample import mmd_test
from shiftgauge._stats.mmd import estimators
from shiftgauge._stats.sketch import scope
from shiftgauge._tables.read.arrays import is_array_file, read_array

_CONNECTING = 10  # seconds


def run(given: argparse.Namespace) -> int:
    """Print the MMD^2 between the two files, and return the exit status."""
    with (
        _connected(given.scheduler) as client,
        settings.config(precision=given.precision),
        settings.config(memory=given.memory, checkpoint=given.checkpoint, cluster=client),
    ):
        return _report(given)


def _connected(address: str | None) -> AbstractContextManager[Any]:
    """Return a context that gives the scheduler's client, or None if there is no address."""
    if address is None:
        return nullcontext()
    if "dask" not in settings.info().backends:
        raise ImportError('--scheduler needs Dask: pip install "shiftgauge[dask]"')
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECTING)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None


def _report(given: argparse.Namespace) -> int:
    paths = given.a, given.b
    (x, y), left_out = _matrices(given)
    samples = [_engine.as_sample(path, data) for path, data in zip(paths, (x, y), strict=True)]
    samples = reconciled([x, y], samples)
    estimators.require_rows(samples, "unbiased")

    sketch = given.sketch and scope.pays(samples)
    facts: dict[str, Any]
    if given.pvalue:
        fixed = None if given.sigma is None else Gaussian(given.sigma)
        test = mmd_test(
            *samples, kernel=fixed, method="sketch" if sketch else "permutation", rng=given.seed
        )
        facts = {"mmd2": test.mmd2, "pvalue": test.pvalue, "sigma": vars(test.kernel)["sigma"]}
    else:
        kernel = Gaussian(given.sigma)._fitted(samples)
        mmd2 = estimators.mmd2(
            *samples, kernel=kernel, estimator="sketch" if sketch else "unbiased", rng=given.seed
        )
        facts = {"mmd2": mmd2, "sigma": kernel.sigma}
    if given.json:
        facts["left_out"] = {str(name): reason for name, reason in left_out.items()}
        print(json_lines.line(facts | {"n_source": samples[0].size, "n_target": samples[1].size}))
    else:
        pvalue = f", p = {facts['pvalue']:.3g}" if given.pvalue else ""
        estimator = "sketched" if sketch else "unbiased"
        print(
            f"MMD^2 = {facts['mmd2']:.6g}{pvalue} ({estimator}; Gaussian, sigma = "
            f"{facts['sigma']:.6g}; {samples[0].size:,} and {samples[1].size:,} rows)"
        )
        if left_out:
            from shiftgauge._report import text  # It loads SciPy, which an array does not need.

            print(text.left_out(left_out))
    return 0


def _matrices(given: argparse.Namespace) -> tuple[list[Any], dict[Hashable, str]]:
    """Return the numbers in the two files, and the reason for each column that was left out.

    A stored array is returned as it is, so that a large one stays on disk.
    """
    paths = given.a, given.b
    values = [read_array(path) if is_array_file(path) else None for path in paths]
    places = [place for place, own in enumerate(values) if not isinstance(own, np.ndarray)]
    if not places:
        if given.columns or given.ignore:
            raise ValueError("--columns and --ignore need a table, and both files are arrays")
        return values, {}
    # These import Arrow, which is slow to load and which an array does not need.
    from shiftgauge._cli.tables import column_names
    from shiftgauge._tables import selection
    from shiftgauge._tables.read import files, matrices

    tables = [files.read_table(paths[n], arguments.dialect(given, first=n == 0)) for n in places]
    columns, ignore = (column_names(words, tables) for words in (given.columns, given.ignore))
    found = matrices.of_tables(tables, selection.options(columns, ignore, None, None, None))
    for place, matrix in zip(places, found.values, strict=True):
        values[place] = matrix
    return values, found.left_out
