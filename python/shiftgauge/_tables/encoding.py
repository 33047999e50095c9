"""Pairs of columns as one float32 matrix, in which every column counts about equally.

Saved references rest on this encoding: a change to it would change the MMD^2 that they report.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from shiftgauge._base import checks
from shiftgauge._base.types import Floats, Indices
from shiftgauge._tables.pairing import Pair, Paired

_MOST_SCORE = 3.0
_MOST_ENTRY = 100.0  # This bounds an embedding's scaled entries, so that no outlier overflows.
_CELLS_AT_ONCE = 2**17
_FEWEST_ROWS = 1024
_WIDEST = 32  # One column of categories takes about this many columns of the matrix at most.


def encoded(pairs: Sequence[Pair], *, frozen: bool = False, only: Indices | None = None) -> Floats:
    """Return the source's rows and then the target's as one matrix, or `only` some of them.

    The encoding is fitted to the rows of both. If `frozen`, it is fitted to the source's alone, so
    that the distances between those are the same for every target.
    """
    if frozen:
        pairs = [pair for pair in pairs if not pair.provisional] or pairs
    parts = [part for pair in pairs for part in _parts(pair, frozen)]
    size, width = len(pairs[0].codes if only is None else only), sum(part.width for part in parts)
    checks.require_memory(8 * size * width, "the encoded table", "compare fewer columns")
    matrix = np.empty((size, width), np.float32)
    step = max(_FEWEST_ROWS, _CELLS_AT_ONCE // width)  # These rows stay in the cache.
    for first in range(0, size, step):
        rows, start = slice(first, first + step), 0
        wanted = rows if only is None else only[rows]
        for part in parts:
            matrix[rows, start : start + part.width] = part.of_rows(wanted)
            start += part.width
    return matrix


def of_both(found: Paired) -> list[Floats]:
    """Return the source's rows and the target's, under an encoding that is fitted to both."""
    return np.split(encoded(found.pairs), [found.source.size])


class _Part(NamedTuple):
    """Holds some adjacent columns of the matrix, as a function of the rows that are wanted."""

    width: int
    of_rows: Callable[[Indices | slice], Floats]


def _parts(pair: Pair, frozen: bool) -> list[_Part]:
    def looked_up(lookup: Floats) -> _Part:
        return _Part(lookup.shape[1], lambda rows: lookup.take(pair.codes[rows], axis=0))

    if pair.kind == "embedding":
        parts = [_of_vectors(pair, frozen)]
        if pair.counts[:, 0].any():
            parts.append(looked_up(np.array([[2**0.5], [0]], np.float32)))
        return parts
    counts = pair.counts[0] if frozen else pair.counts.sum(axis=0)
    encode = _of_numbers if pair.kind == "numeric" else _of_categories
    return [looked_up(encode(pair, counts))]


def _of_vectors(pair: Pair, frozen: bool) -> _Part:
    """Centre an embedding, and scale it as a whole to the variance of one column of normal scores.

    So its geometry is kept, and it counts as one feature however wide it is.
    """
    from_source = frozen and pair.counts[0, 1] > 0
    fitted = pair.vectors[: pair.counts[0].sum()] if from_source else pair.vectors
    size = pair.counts[0, 1] if from_source else pair.counts[:, 1].sum()
    mean = fitted.sum(axis=0, dtype=np.float64) / size  # The missing rows are 0, and add nothing.
    squares = 0.0
    for first in range(0, len(fitted), _FEWEST_ROWS):
        chunk = fitted[first : first + _FEWEST_ROWS]
        squares += np.square(chunk[pair.codes[first : first + len(chunk)] > 0] - mean).sum()
    spread = np.sqrt(squares / size) or 1.0

    def of_rows(rows: Indices | slice) -> Floats:
        scaled = np.clip((pair.vectors[rows] - mean) / spread, -_MOST_ENTRY, _MOST_ENTRY)
        return scaled * (pair.codes[rows, None] > 0)

    return _Part(len(mean), of_rows)


def _of_numbers(pair: Pair, counts: Indices) -> Floats:
    """Return the normal score of each code's mid-rank, which ignores units, skew and outliers.

    If any cell is missing, a second column marks the missing code.
    """
    present = counts[1:]
    shares = (np.cumsum(present) - present / 2 + 0.5) / (present.sum() + 1)
    has_missing = pair.counts[:, 0].any()
    lookup = np.zeros((len(counts), 2 if has_missing else 1), np.float32)
    lookup[1:, 0] = np.clip(ndtri(shares), -_MOST_SCORE, _MOST_SCORE)
    if has_missing:
        lookup[0, 1] = 2**0.5
    return lookup


def _of_categories(pair: Pair, counts: Indices) -> Floats:
    """Return a point for each code. Any two are sqrt(2) apart, as normal scores are on average."""
    known = np.flatnonzero(counts)
    if len(known) > _WIDEST:
        return _directions(["", *pair.keys])  # The missing code comes first.
    has_new = np.count_nonzero(pair.counts.any(axis=0)) > len(known)
    lookup = np.zeros((len(counts), len(known) + 1 if has_new else len(known)), np.float32)
    lookup[known, np.arange(len(known))] = 1
    if has_new:  # The categories that a frozen source lacks share the last column.
        lookup[counts == 0, -1] = 1
    if lookup.shape[1] == 2:  # One column is enough to set two categories apart.
        return lookup[:, :1] * np.float32(2**0.5)
    return lookup


def _directions(keys: Sequence[str]) -> Floats:
    """Return a unit vector for each key, drawn from its hash. They are nearly orthogonal."""
    hashes = (hashlib.blake2s(key.encode(), digest_size=_WIDEST // 8).digest() for key in keys)
    bits = np.unpackbits(np.frombuffer(b"".join(hashes), np.uint8))
    return ((bits.reshape(-1, _WIDEST) - 0.5) * 2 / _WIDEST**0.5).astype(np.float32)
