"""Getting ``sample_domain`` to each step that takes it, however deep it lies in a transformer."""

from __future__ import annotations

from typing import Any

import sklearn
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from shiftgauge._base.types import Data


def fit_on_domains(transformer: Any, X: Data, y: Data, sample_domain: Data) -> None:
    """Fit the transformer, which must be the caller's own copy, since its requests may change."""
    if has_fit_parameter(transformer, "sample_domain"):
        transformer.fit(X, y, sample_domain=sample_domain)
        return
    parts = transformer.get_params(deep=True).values()
    takers = [part for part in parts if has_fit_parameter(part, "sample_domain")]
    names = _prefixed_names(transformer)
    is_routing = sklearn.get_config()["enable_metadata_routing"]
    if not takers or (len(names) == len(takers) and not is_routing):
        transformer.fit(X, y, **dict.fromkeys(names, sample_domain))
        return

    # A ColumnTransformer passes nothing on without metadata routing, and a FeatureUnion passes
    # everything to all its parts. Pipelines do without it above, as not every step supports it.
    with sklearn.config_context(enable_metadata_routing=True):
        for taker in takers:
            _request_domain(taker)
        transformer.fit(X, y, sample_domain=sample_domain)


def _prefixed_names(transformer: Any) -> list[str]:
    """Return the ``<step>__sample_domain`` arguments that reach steps through Pipelines alone."""
    if isinstance(transformer, Pipeline):
        steps = transformer.steps
        return [f"{name}__{inner}" for name, step in steps for inner in _prefixed_names(step)]
    return ["sample_domain"] if has_fit_parameter(transformer, "sample_domain") else []


def _request_domain(step: Any) -> None:
    """Make the step ask for ``sample_domain``, unless its user has said whether it should."""
    of_fit = getattr(get_routing_for_object(step), "fit", None)
    if of_fit is not None and of_fit.requests.get("sample_domain", False) is None:
        step.set_fit_request(sample_domain=True)
