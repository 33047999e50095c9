"""What ties a checkpoint to its job. It is part of the file's format, and so must not change."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from shiftgauge._base.types import Floats
from shiftgauge._engine.backends.batch.reducers import Rectangle, Reducer, SegmentSums
from shiftgauge._engine.backends.interface import Precision
from shiftgauge._engine.data.sample import Sample

_ODD = np.uint64(0x9E3779B97F4A7C15)


def of(reducer: Reducer, whole: Rectangle[Sample]) -> dict[str, Any]:
    """Return the fields that a checkpoint compares."""
    samples = [s for side in whole.sides for piece in side.pieces for s in piece.sources]
    block = reducer.block if isinstance(reducer, SegmentSums) else None
    return {
        "computation": reducer.stored_name + (", symmetric" if whole.cols is None else ""),
        "shapes": ", ".join(f"{s.size:,} x {s.width:,}" for s in samples),
        "inputs": [sum(sample.scan(_digest)) % 2**64 for sample in samples],
        # To ten digits, since a fitted bandwidth's last bits depend on the CPU.
        "kernel": [
            [metric, *(f"{t.profile} {t.scale:.10g} {t.power:.10g} {t.offset:.10g}" for t in terms)]
            for metric, terms in reducer.formulas
        ],
        "precision": of_precision(reducer.precision),
        "weights": _hashed([side.weights for side in whole.sides], "<f8"),
        "seed": [_hashed([side.labels for side in whole.sides], "<i8"), block],
    }


def of_precision(precision: Precision) -> str:
    text = f"{precision.arithmetic.value} within {precision.tolerance:g}"
    if rounding := precision.rounding:
        text += f", {'rounded to' if rounding.noise else 'exactly in'} int{rounding.bits}"
    return text


def _digest(rows: Floats, first: int) -> int:
    """Return a sum of hashes of each row and its number, which no chunking can change."""
    words = np.ascontiguousarray(rows).view(np.uint32)
    keys = np.frombuffer(hashlib.shake_128(b"shiftgauge").digest(8 * words.shape[1]), "<u8")
    hashes = np.einsum("ij,j->i", words, keys, dtype=np.uint64)
    hashes += np.arange(first, first + len(rows), dtype=np.uint64) * _ODD
    for _ in range(2):
        hashes ^= hashes >> np.uint64(32)
        hashes *= _ODD
    return int((hashes ^ hashes >> np.uint64(32)).sum())


def _hashed(vectors: list[Any], dtype: str) -> str | None:
    if all(vector is None for vector in vectors):
        return None
    digest = hashlib.sha256()
    for vector in vectors:
        for start in range(0, 0 if vector is None else len(vector), 2**20):
            digest.update(vector[start : start + 2**20].astype(dtype).tobytes())
    return digest.hexdigest()
