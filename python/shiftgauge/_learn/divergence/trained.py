"""Lower limits on divergences, from a classifier that is trained to tell the domains apart."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import RegressorMixin, clone
from sklearn.utils import _safe_indexing

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.result import Result, paragraphs
from shiftgauge._base.types import Data, Doubles, Seed
from shiftgauge._learn.divergence import domains, folds, mixed, pooling
from shiftgauge._learn.divergence.discriminator import Discriminator
from shiftgauge._stats import deviations

# Probabilities are kept this far from 0 and 1. That bounds the objective, and caps js at 0.683.
_CLIP = 0.01
_CAVEAT = "A better classifier could find more: a small value does not show that they are close."


@dataclass(frozen=True, repr=False, kw_only=True)
class ProxyDistance(Result):
    """Holds the result of `proxy_a_distance`."""

    value: float
    """It is 2 (1 - 2 error), for the balanced error on held-out rows, or 0 if that is negative."""
    low: float
    """With probability `confidence`, d_H is at least this for a class with that classifier."""
    confidence: float

    def __str__(self) -> str:
        return paragraphs(
            f"Proxy A-distance: {self.value:.3g} out of 2. It gives only a lower limit: with "
            f"{100 * self.confidence:g}% confidence the divergence is at least {self.low:.3g}.",
            _CAVEAT,
        )


@dataclass(frozen=True, repr=False, kw_only=True)
class DiscriminatorDistance(Result):
    """Holds the result of `discriminator_distance`."""

    objective: float
    """The held-out mean of log D on the source plus that of log(1 - D) on the target."""
    js: float
    """The Jensen-Shannon divergence in nats, from below: (objective + log 4) / 2, or else 0."""
    low: float
    """With probability `confidence`, the Jensen-Shannon divergence is at least this."""
    confidence: float

    def __str__(self) -> str:
        return paragraphs(
            f"GAN objective: {self.objective:.3g}, or a Jensen-Shannon divergence of {self.js:.3g} "
            f"out of 0.693 nats. It gives only a lower limit: with {100 * self.confidence:g}% "
            f"confidence the divergence is at least {self.low:.3g}.",
            _CAVEAT,
        )


class Trial:
    """Trains a classifier to recognise the source on one half of the rows, and keeps the rest."""

    def __init__(
        self, source: Data, target: Data, classifier: Any, groups: tuple[Data, Data], rng: Seed
    ) -> None:
        if classifier is not None and not _is_classifier(classifier):
            raise TypeError(f"classifier must be a scikit-learn classifier, not {classifier!r:.80}")
        self._classifier, self._groups = classifier, groups
        self._rng = _engine.generator(rng, for_pass=False)
        if not mixed.is_mixed(source) and not mixed.is_mixed(target):
            self._train_on_checked(source, target)
        elif classifier is None:
            self._train_on_checked(*mixed.encoded(source, target))
        else:
            self._train_on_mixed(source, target)

    def _train_on_checked(self, source: Data, target: Data) -> None:
        first, second = domains.source_and_target(source, target)
        if self._classifier is None:
            rows = domains.features_of([first, second]).pooled()
        else:
            rows = domains.pooled_as_given(first.seen, second.seen)
        self._train(rows, first.size, second.size)

    def _train_on_mixed(self, source: Data, target: Data) -> None:
        """Give the user's classifier the tables as they are, or encoded if it refuses them.

        Nothing but a trial tells whether a classifier, or a pipeline, takes text and missing cells.
        """
        try:
            a = domains.as_rows("source", mixed.out_of_arrow(source))
            b = domains.as_rows("target", mixed.out_of_arrow(target))
            b = domains.aligned("target", b, "source", a)
            a, b = pooling.in_common_precision(a, b), pooling.in_common_precision(b, a)
            self._train(domains.pooled_as_given(a, b), len(a), len(b))
            for held_out in (self.source, self.target):
                self.model.predict(held_out)
        except (TypeError, ValueError) as refusal:
            matrices = mixed.encoded(source, target)
            try:
                self._train_on_checked(*matrices)
            except (TypeError, ValueError):
                raise refusal from None

    def _split(self, rows: Data, m: int, n: int) -> folds.Halves:
        """Return the half of the pooled rows to hold out."""
        return folds.halves(m, n, *self._groups, self._rng)

    def _train(self, rows: Data, m: int, n: int) -> None:
        """Train on half of the rows, of which the first m are the source's."""
        classifier, rng = self._classifier, self._rng
        self.halves = self._split(rows, m, n)
        held_out, in_source = self.halves.held_out, self.halves.in_source

        # It trains on equally many rows of each domain, since not every classifier takes weights.
        sides = [
            rng.permutation(np.flatnonzero(~held_out & side)) for side in (in_source, ~in_source)
        ]
        count = min(len(side) for side in sides)
        if classifier is None:
            count = min(count, Discriminator.MOST_ROWS)
        training = rng.permutation(np.concatenate([side[:count] for side in sides]))
        labels, seed = in_source[training].astype(int), int(rng.integers(2**31))
        if classifier is None:
            self.model: Any = Discriminator(
                rows[training], labels, self.halves.groups[training], seed
            )
        else:
            self.model = _seeded(clone(classifier), seed).fit(
                _safe_indexing(rows, training), labels
            )
        self.source, self.target = (
            _safe_indexing(rows, np.flatnonzero(held_out & side))
            for side in (in_source, ~in_source)
        )

    def count_called_source(self, rows: Data) -> int:
        """Return how many of the rows the classifier assigns to the source."""
        predicted = domains.as_classes(
            "the classifier's output", self.model.predict(rows), "the held-out half", rows.shape[0]
        )
        return int(np.sum(predicted == 1))

    def chance_of_source(self, rows: Data) -> Doubles:
        """Return the classifier's belief, from 0 to 1, that each row is of the source."""
        if hasattr(self.model, "predict_proba"):
            chance = self.model.predict_proba(rows)[:, 1]
        elif hasattr(self.model, "decision_function"):
            chance = expit(self.model.decision_function(rows))
        else:
            chance = self.model.predict(rows)
        if np.isnan(chance).any():
            raise ValueError("the classifier returned NaN as a probability; try another")
        return np.asarray(chance, np.float64)


def _is_classifier(model: Any) -> bool:
    has_methods = hasattr(model, "fit") and hasattr(model, "predict")
    return has_methods and not isinstance(model, (type, RegressorMixin))


def _seeded(model: Any, seed: int) -> Any:
    """Give the seed to each part of the model whose random_state the user left unset."""
    unset = (name for name, value in model.get_params().items() if value is None)
    return model.set_params(**{name: seed for name in unset if name.endswith("random_state")})


def proxy_a_distance(
    source: Data,
    target: Data,
    *,
    classifier: Any = None,
    confidence: float = 0.95,
    source_groups: Data | None = None,
    target_groups: Data | None = None,
    rng: Seed = None,
) -> ProxyDistance:
    """Measure from 0 to 2 how well a classifier tells the domains apart: a lower limit on d_H.

    The classifier is trained on equally many rows of each domain, out of a random half, and scored
    on the other half. The value may not stand in for a divergence in an upper bound.

    Parameters
    ----------
    source, target : array_like, table or sparse matrix
        Mixed tables are encoded as `compare` does. Your own classifier gets them as they are, and
        encoded only if it refuses them.
    classifier : scikit-learn classifier, optional
        It is cloned. The default blends linear models with randomised trees.
    confidence : float
    source_groups, target_groups : array_like, optional
        A label for each row. Rows with the same label, in either domain, stay in the same half.
    rng : optional
        Whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> sg.proxy_a_distance(range(100), range(200, 300), rng=0).value
    2.0
    """
    confidence = checks.probability("confidence", confidence)
    trial = Trial(source, target, classifier, (source_groups, target_groups), rng)
    m, n = trial.source.shape[0], trial.target.shape[0]
    a, b = trial.count_called_source(trial.source), trial.count_called_source(trial.target)
    delta = 1 - confidence
    if source_groups is None and target_groups is None:
        low = deviations.lower_share(a, m, delta / 2) - deviations.upper_share(b, n, delta / 2)
    else:
        low = a / m - b / n - deviations.hoeffding(trial.halves.nu(), delta)
    return ProxyDistance(
        value=2 * max(a / m - b / n, 0.0), low=2 * max(low, 0.0), confidence=confidence
    )


def discriminator_distance(
    source: Data,
    target: Data,
    *,
    classifier: Any = None,
    confidence: float = 0.95,
    source_groups: Data | None = None,
    target_groups: Data | None = None,
    rng: Seed = None,
) -> DiscriminatorDistance:
    """Return a discriminator's GAN objective, and a lower limit on the Jensen-Shannon divergence.

    The parameters are those of `proxy_a_distance`. The classifier's probabilities, or else the
    logistic function of its ``decision_function``, are clipped to [0.01, 0.99].

    Examples
    --------
    >>> round(sg.discriminator_distance(range(1000), range(2000, 3000), rng=0).js, 2)
    0.68
    """
    confidence = checks.probability("confidence", confidence)
    scored = any(hasattr(classifier, method) for method in ("predict_proba", "decision_function"))
    if classifier is not None and not scored:
        raise TypeError(
            f"classifier must have predict_proba or decision_function: {classifier!r:.80}"
        )
    trial = Trial(source, target, classifier, (source_groups, target_groups), rng)

    def from_source(rows: Data) -> Doubles:
        return np.clip(trial.chance_of_source(rows), _CLIP, 1 - _CLIP)

    objective = (
        np.log(from_source(trial.source)).mean() + np.log1p(-from_source(trial.target)).mean()
    )
    js = float(objective + math.log(4)) / 2
    slack = math.log(1 / _CLIP - 1) * deviations.hoeffding(trial.halves.nu(), 1 - confidence) / 2
    return DiscriminatorDistance(
        objective=float(objective), js=max(js, 0.0), low=max(js - slack, 0.0), confidence=confidence
    )
