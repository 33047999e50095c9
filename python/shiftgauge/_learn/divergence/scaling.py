"""The one scikit-learn transformer that the package fits for its own use."""

from __future__ import annotations

from typing import Any

from sklearn.preprocessing import StandardScaler

from shiftgauge._base.types import Data
from shiftgauge._learn.divergence import pooling


def scaler_for(rows: Data) -> Any:
    """Return a scaler that is fitted to the rows. It gives arrays whatever `set_config` says.

    The setting itself is left alone, since the user's own models may rely on it.
    """
    scaler = StandardScaler(with_mean=not pooling.is_sparse(rows))
    return scaler.set_output(transform="default").fit(rows)
