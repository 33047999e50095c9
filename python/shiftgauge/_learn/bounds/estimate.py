"""Estimates of the target error that need no target labels, and promise nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, expit, log_softmax

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs
from shiftgauge._base.types import Data, Doubles, Flags, Indices, Seed
from shiftgauge._learn.divergence import domains, folds
from shiftgauge._learn.divergence.domains import Classes, Domain
from shiftgauge._stats import deviations

_PENALTY = 1e-3  # on the critic's squared weights, for standardised columns
_LEVEL = 1e-3  # An estimate is implausible only if chance would take it so far this rarely.
_POINTER = "estimate_performance gives an interval, and says when it cannot be trusted."


@dataclass(frozen=True, repr=False, kw_only=True)
class ErrorEstimate(Result):
    """Holds the result of `estimate_target_error`."""

    value: float
    source_error: float
    method: str

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return paragraphs(
            f"Estimated target error: {self.value:.1%}, against {self.source_error:.1%} on the "
            "source. This is an estimate and not a bound: the truth can be far higher, above all "
            "if the meaning of the labels has changed. " + _POINTER
        )


def estimate_target_error(
    model: Any,
    source: Data,
    source_labels: Data,
    target: Data,
    *,
    method: Literal["confidence", "critic"] = "confidence",
    representation: Any = None,
    rng: Seed = None,
) -> ErrorEstimate:
    """Estimate a classifier's target error with no target labels. It is a proxy, not a bound.

    Prefer `estimate_performance`, which needs only logged scores, gives an interval, and says when
    it cannot be trusted. This function warns if its estimate by confidence is implausible: under
    half the source error, or worse than guessing.

    Parameters
    ----------
    model, source, source_labels, target
        As in `target_error_bound`.
    method : {"confidence", "critic"}
        ``"confidence"`` is average thresholded confidence (Garg et al., 2022): the share of target
        rows that are less confident than the threshold that gives the source error on the source.
        It needs ``predict_proba`` or ``decision_function``, and tends to be too low.
        ``"critic"`` (Rosenfeld and Garg, 2023) adds to the source error the held-out rise in
        disagreement with a linear critic, trained to agree with the model on the source and
        disagree on the target. It tends to be too high.
    representation : callable or fitted transformer, optional
        What the critic sees, such as the model's last layer or its logits; by default the rows.
    rng : optional
        Whatever `numpy.random.default_rng` takes; for the critic's folds.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> model = LogisticRegression().fit([[-1], [1]], [0, 1])
    >>> sg.estimate_target_error(model, [-3, -2, 1, 2], [0, 0, 0, 1], [-1, 0, 0.5, 3]).value
    0.75
    """
    checks.choice("method", method, ("confidence", "critic"))
    if representation is not None and method != "critic":
        raise ValueError('representation is for method="critic"')
    first, second = domains.source_and_target(source, target, representation)
    classes = Classes()
    labels = classes.of_labels("source_labels", source_labels, first)
    on_source = classes.of_model("model", model, first.rows, first)
    classes.check_coding(labels, on_source)
    errors = int(np.count_nonzero(on_source != labels))
    if method == "confidence":
        value = _below_threshold(_confidence(model, first), _confidence(model, second), errors)
        if doubt := _doubt(value, second.size, errors, first.size, classes.guessing_error):
            checks.warn(
                f"an estimated error of {value:.1%} is implausible, since it is {doubt}. The "
                "model's confidence may mean nothing on this target, so label some of its rows. "
                + _POINTER
            )
    else:
        predicted = np.r_[on_source, classes.of_model("model", model, second.rows, second)]
        rise = _critics_rise(first, second, predicted, _engine.generator(rng, for_pass=False))
        value = min(errors / first.size + max(rise, 0.0), 1.0)
    return ErrorEstimate(value=value, source_error=errors / first.size, method=method)


def _doubt(value: float, size: int, errors: int, source_size: int, guessing: float) -> str | None:
    """Return why an estimate from `size` target rows is implausible, if it is."""
    count = round(value * size)
    least_on_source = deviations.lower_share(errors, source_size, _LEVEL)
    if 2 * value < errors / source_size and (
        deviations.upper_share(count, size, _LEVEL) < least_on_source
    ):
        return f"under half the {errors / source_size:.1%} on the source"
    most_on_source = deviations.upper_share(errors, source_size, _LEVEL)
    if deviations.lower_share(count, size, _LEVEL) > max(guessing, most_on_source):
        return f"worse than guessing, which errs on {guessing:.1%} of rows"
    return None


def _confidence(model: Any, domain: Domain) -> Doubles:
    """Return how sure the model is of each row: its negative entropy, or its top score's lead."""
    method = next((m for m in ("predict_proba", "decision_function") if hasattr(model, m)), None)
    if method is None:
        raise TypeError(
            'method="confidence" needs a model with predict_proba or decision_function; '
            'for one that gives only classes, use method="critic"'
        )
    name, output = f"the model's {method} on {domain.name}", getattr(model, method)(domain.rows)
    scores = _engine.as_sample(name, output).on_host().astype(np.float64)
    are_probabilities = method == "predict_proba"
    if scores.shape[1] == 1:  # two classes, of which only one has its score given
        scores = np.column_stack([scores, 1 - scores if are_probabilities else -scores])
    scores.sort(axis=1)
    if are_probabilities:
        return np.asarray(-entr(scores.clip(0)).sum(axis=1))
    return np.asarray(scores[:, -1] - scores[:, -2])


def _below_threshold(source: Doubles, target: Doubles, errors: int) -> float:
    """Return the target's share below the threshold that has `errors` source rows below it.

    Rows that tie with the threshold count in part, so that the source's count comes out exactly.
    """
    threshold = np.sort(source)[min(errors, len(source) - 1)]
    part = (errors - np.sum(source < threshold)) / np.sum(source == threshold)
    return float(np.mean(target < threshold) + part * np.mean(target == threshold))


def _critics_rise(
    source: Domain, target: Domain, predicted: Indices, rng: np.random.Generator
) -> float:
    """Return how much more a critic disagrees with the model on the target than on the source.

    Each half of the rows trains a critic that is scored on the other half.
    """
    from shiftgauge._learn.divergence.pooling import scaler_for

    rows = domains.features_of([source, target]).pooled().astype(np.float64)
    rows = scaler_for(rows).transform(rows)
    halves = folds.halves(source.size, target.size, None, None, rng)
    held_out, in_source = halves.held_out, halves.in_source
    differs, classes = np.zeros(len(predicted), bool), max(2, int(predicted.max()) + 1)
    for half in (held_out, ~held_out):
        weights = _critic(rows[~half], predicted[~half], in_source[~half], classes)
        differs[half] = (rows[half] @ weights[1:] + weights[0]).argmax(axis=1) != predicted[half]
    return float(differs[~in_source].mean() - differs[in_source].mean())


def _critic(rows: Data, predicted: Indices, in_source: Flags, classes: int) -> Doubles:
    """Return a linear critic's intercepts and then its weights, as [1 + column, class].

    The loss is convex: cross-entropy with the model's class on the source, and on the target the
    softplus of that class's logit less the mean of the others.
    """
    chosen = np.eye(classes)[predicted]
    lead = (classes * chosen - 1) / (classes - 1)
    shares = np.where(in_source, 1 / in_source.sum(), 1 / (~in_source).sum())

    def loss(flat: Doubles) -> tuple[float, Doubles]:
        weights = flat.reshape(-1, classes)
        logits = rows @ weights[1:] + weights[0]
        logs, margin = log_softmax(logits, axis=1), (logits * lead).sum(axis=1)
        losses = np.where(in_source, -(logs * chosen).sum(axis=1), np.logaddexp(0, margin))
        slopes = np.where(in_source[:, None], np.exp(logs) - chosen, expit(margin)[:, None] * lead)
        slopes *= shares[:, None]
        gradient = np.vstack([slopes.sum(axis=0), rows.T @ slopes]).ravel()
        return shares @ losses + _PENALTY * flat @ flat / 2, gradient + _PENALTY * flat

    start = np.zeros((rows.shape[1] + 1) * classes)
    found: Doubles = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300}).x
    return found.reshape(-1, classes)
