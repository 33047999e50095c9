"""What the monitor and reference commands share: files as a log, and the flags that cut it."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from functools import partial

from shiftgauge._cli import tables
from shiftgauge._drift.timeline import periods
from shiftgauge._drift.timeline.periods import Cutting, Source


def cutting(given: argparse.Namespace) -> Cutting:
    """Return what the flags say of the periods."""
    return periods.cutting(
        given.time, given.every, given.time_zone, given.date_order, given.time_format
    )


def sources(given: argparse.Namespace, paths: Sequence[str]) -> list[Source]:
    """Return the files, to be read as they are needed."""
    return [Source(path, partial(tables.read_batch, given, path)) for path in paths]
