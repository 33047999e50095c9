"""A record from ordinary batches, without those that were themselves broken."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from shiftgauge._base import checks
from shiftgauge._drift.faults import record, rules, volume
from shiftgauge._drift.faults.record import Record
from shiftgauge._drift.faults.survey import Fault, Share, Survey

_MOST_SET_ASIDE = 1 / 3


class Calibrated(NamedTuple):
    """Holds what the ordinary batches teach about faults."""

    record: Record = Record()
    set_aside: tuple[int, ...] = ()
    """The places of the batches that set no precedent for faults, and no bar for drift."""
    fault_rate: float | None = None
    """The share of the batches that had a fault against the others, if that is known."""


def set_aside(is_fault: Sequence[bool]) -> tuple[int, ...]:
    """Return the places of the batches that are faults, unless they are too many to be odd."""
    places = tuple(place for place, flag in enumerate(is_fault) if flag)
    return places if len(places) <= _MOST_SET_ASIDE * len(is_fault) else ()


def calibrated(
    batches: Sequence[Survey], labels: Sequence[str], volumes: Sequence[int], sizes: Sequence[int]
) -> Calibrated:
    """Judge each batch against all the others, and keep the record of those that pass.

    The batches have these labels and `sizes`, and the ordinary periods have these `volumes`.
    """
    records = [record.of_batch(batch) for batch in batches]
    causes = [
        _cause(rules.faults_of(batch, others), size, volumes)
        for batch, others, size in zip(batches, record.without_each(records), sizes, strict=True)
    ]
    aside = set_aside([cause is not None for cause in causes])
    if aside:
        others = f", and so were {len(aside) - 1} more" if len(aside) > 1 else ""
        checks.warn(
            f"{labels[aside[0]]} was set aside{others}: it is unlike all the other ordinary "
            f"batches in {causes[aside[0]]}, and a batch like it will fail"
        )
    kept = record.joined(own for place, own in enumerate(records) if place not in aside)
    return Calibrated(kept, aside, sum(cause is not None for cause in causes) / len(batches))


def _cause(faults: Sequence[Fault], size: int, volumes: Sequence[int]) -> str | None:
    """Return where a batch's first fault lies, if it has one."""
    if faults:
        column = faults[0].mark.column if isinstance(faults[0], Share) else faults[0].column
        return "its rows as a whole" if column is None else repr(column)
    return "its number of rows" if volume.finding(size, volumes) else None
