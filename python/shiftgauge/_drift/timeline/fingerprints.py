"""How many rows two runs share, told without keeping the rows.

Each row's hash adds 1 or -1 to one of 1,024 sums. The sums of two sets of rows then correlate by
the share of rows that they have in common, and no value can be read back from them.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftgauge._base.types import Indices
from shiftgauge._drift.timeline import times
from shiftgauge._tables import arrow, vectors

WIDTH = 1024
_BEYOND_CHANCE = 4.5 / math.sqrt(WIDTH)  # The sums of unrelated rows correlate less than this.
_LONGEST_RUN = 16
_FIRST_ITEMS = 4  # So many items tell one embedding from another.
_WHOLE_ROW = ""


class Hashes(NamedTuple):
    """Holds a hash of each cell of a run's rows, while the run lasts."""

    size: int
    columns: dict[str, Any]
    instants: Indices | None


class Fingerprint(NamedTuple):
    """Holds what a history keeps of some rows."""

    size: int
    columns: tuple[str, ...]
    """The columns that `of_rows` covers."""
    of_rows: Indices
    n_times: int
    """How many of the times belong to one row alone. `of_times` covers those."""
    of_times: Indices


def hashes(arrays: Mapping[str, Any], size: int, instants: Indices | None) -> Hashes:
    """Return the hashes of these columns. Rows with no times are known only as wholes."""
    columns = {name: _of_cells(array) for name, array in arrays.items()}
    cells = Hashes(size, columns, instants)
    if instants is None:
        return cells._replace(columns={_WHOLE_ROW: _of_rows(cells, columns)})
    return cells


def stacked(pieces: Sequence[Hashes]) -> Hashes:
    """Return the hashes of all the pieces' rows, in the columns that they all have."""
    names = [name for name in pieces[0].columns if all(name in each.columns for each in pieces)]
    instants = [each.instants for each in pieces if each.instants is not None]
    return Hashes(
        size=sum(each.size for each in pieces),
        columns={name: np.concatenate([each.columns[name] for each in pieces]) for name in names},
        instants=np.concatenate(instants) if instants else None,
    )


def of(cells: Hashes, failing: Collection[str]) -> Fingerprint:
    """Return the fingerprint of a run's rows.

    A corrected file differs in the columns that failed, so rows that have times are known by the
    other columns, provided that those tell the rows apart.
    """
    columns = tuple(name for name in cells.columns if name not in failing)
    if 2 * len(np.unique(_of_rows(cells._replace(instants=None), columns))) < cells.size:
        columns = tuple(cells.columns)
    return _on(cells, columns)


def shares(cells: Hashes, earlier: Fingerprint, *, same_file: bool) -> tuple[float, float]:
    """Return the share of these rows that are among the earlier ones, and the other way round."""
    new = _on(cells, earlier.columns)
    n_shared = _n_shared(new.of_rows, new.size, earlier.of_rows, earlier.size)
    # Two servers that log every minute have the same times, and yet other rows.
    if cells.instants is not None and (same_file or not _is_regular(cells.instants)):
        by_times = _n_shared(new.of_times, new.n_times, earlier.of_times, earlier.n_times)
        if by_times > 0.6 * earlier.size:
            n_shared = max(n_shared, by_times)
    return n_shared / new.size, n_shared / earlier.size


def _on(cells: Hashes, columns: tuple[str, ...]) -> Fingerprint:
    rows = _of_rows(cells, columns)
    instants = np.empty(0, np.int64) if cells.instants is None else cells.instants
    _, firsts, counts = np.unique(rows, return_index=True, return_counts=True)
    if counts.min() == counts.max() == 2:  # The file was loaded twice.
        rows, instants = rows[np.sort(firsts)], np.unique(instants)
    instants = instants[_are_unique(instants)]
    of_times = _sums(_mixed(instants))
    return Fingerprint(len(rows), columns, _sums(_telling(rows)), len(instants), of_times)


def _telling(rows: Any) -> Any:
    """Return hashes that other rows do not have by chance.

    A row that recurs would be in any night's file, so it is known by all the rows up to it. Deep in
    a run of equal rows even those say little, and it is known by the whole file.
    """
    places = np.arange(len(rows), dtype=np.uint64)
    so_far = np.cumsum(_mixed(rows + places))
    run_starts = np.maximum.accumulate(np.where(rows != np.roll(rows, 1), places, 0))
    by_others = np.where(places - run_starts < _LONGEST_RUN, so_far, so_far[-1] + places)
    return np.where(_are_unique(rows), rows, _mixed(by_others))


def _are_unique(values: Any) -> Any:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[codes] == 1


def _is_regular(instants: Indices) -> bool:
    """Return whether most of the times lie equally far apart."""
    steps = np.diff(np.unique(instants))
    return len(steps) < 2 or np.isclose(steps, np.median(steps), rtol=0.25).mean() > 0.4


def _of_rows(cells: Hashes, columns: Iterable[str]) -> Any:
    rows = np.zeros(cells.size, np.uint64) if cells.instants is None else _mixed(cells.instants)
    for name in sorted(columns):
        rows = _mixed(rows + cells.columns.get(name, np.uint64(0)))
    return rows


def _of_cells(column: Any) -> Any:
    """Return a hash of each cell. A number has one however it is written, and so has any gap."""
    try:
        array = arrow.as_arrow(column)
    except arrow.UnreadableError:
        return np.zeros(len(column), np.uint32)
    if vectors.is_list(array.type):
        array = pc.list_slice(array, 0, _FIRST_ITEMS, return_fixed_size_list=False)
    if pa.types.is_nested(array.type):
        array = arrow.as_text(array.to_pylist())
    numbers = times.as_numbers(array)
    is_number = ~np.isnan(numbers)
    # Text that has been through another program may differ in a number's last digits.
    bits = (
        np.where(is_number, numbers + 0.0, 0.0).view(np.uint64) + np.uint64(2**15)
    ) >> np.uint64(16)
    if not is_number.all():
        texts = (
            pc.cast(array.filter(~is_number), pa.large_string()).fill_null("").dictionary_encode()
        )
        hashed = [zlib.crc32(text.encode()) for text in texts.dictionary.to_pylist()]
        bits[~is_number] = np.array(hashed, np.uint64)[texts.indices] + np.uint64(1)
    return _mixed(bits).astype(np.uint32)


def _mixed(values: Any) -> Any:
    """Return the next state of SplitMix64 for each value, which scatters its bits."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _sums(hashed: Any) -> Any:
    counts = np.bincount((hashed % np.uint64(2 * WIDTH)).astype(np.intp), minlength=2 * WIDTH)
    return (counts[:WIDTH] - counts[WIDTH:]).astype(np.int16)


def _n_shared(sums: Any, size: int, other_sums: Any, other_size: int) -> float:
    """Return how many rows two sets share. It is exact for equal sets, and 0 if it is in doubt."""
    one, other = sums.astype(float), other_sums.astype(float)
    correlation = one @ other / max(math.sqrt((one @ one) * (other @ other)), 1.0)
    if correlation < _BEYOND_CHANCE:
        return 0.0
    return min(correlation * math.sqrt(size * other_size), size, other_size)
