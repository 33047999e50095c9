"""Stand-ins for the values of a column that a reference leaves out, but may yet have to compare.

A column such as `shop_id` looks like an identifier, and proves to hold categories when a batch
brings the same values again. To see that, a reference needs no value. It keeps only each row's
bucket, which is the last few bits of a hash.

A whole hash, salted or not, would confirm a guess of an address. A bucket does not: there are only
four to eight for each value, so about one in six of all possible values falls into one that is in
use. There is no salt, so that further references of the same values tell nothing more.
"""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from shiftgauge._tables import labels
from shiftgauge._tables.column import Column, Concealment, recoded, remembered

_FEWEST_FOR_VALUE = 4


def count_for(n_values: int) -> int:
    """Return the number of buckets for so many different values, which is a power of two."""
    return 1 << (_FEWEST_FOR_VALUE * n_values - 1).bit_length()


@remembered
def of_levels(column: Column, n_buckets: int) -> Any:
    """Return the name of each level's bucket, which is the same for all spellings of a label."""
    hashes = (hashlib.blake2s(labels.key_of(label).encode()) for label in column.labels())
    return np.array([f"#{int(own.hexdigest(), 16) % n_buckets}" for own in hashes], object)


def concealed(column: Column, concealment: Concealment) -> Column:
    """Return the column with buckets for values. Nothing is left of their text or their order."""
    levels, places = np.unique(of_levels(column, concealment.n_buckets), return_inverse=True)
    codes = recoded(column.codes, places)
    return Column(
        column.name,
        "text",
        codes,
        levels,
        unfit=column.unfit,
        markers=column.markers,
        concealment=concealment,
    )


def shown(names: Any, target: Column, n_buckets: int) -> Any:
    """Return words for these buckets: the target's commonest label in each, where it has one."""
    order = np.argsort(target.counts(), kind="stable")
    own = np.array(target.labels(), object)[order]
    known = dict(zip(of_levels(target, n_buckets)[order], own, strict=True))
    return np.array([known.get(name, f"hidden value {name}") for name in names], object)
