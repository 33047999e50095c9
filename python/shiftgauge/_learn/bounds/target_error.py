"""Bounds on the target error, from data. docs/theory.md has the proofs."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np

from shiftgauge import bounds
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Seed
from shiftgauge._learn.bounds.certificate import ErrorBound, FittedHypothesis, Terms
from shiftgauge._learn.divergence import domains
from shiftgauge._learn.divergence.domains import Classes, Domain
from shiftgauge._learn.divergence.exact import family_of
from shiftgauge._learn.divergence.family import Family
from shiftgauge._stats import deviations

_Method = Literal["disparity", "h-delta-h", "ben-david"]
_RANDOM_LABELS = "the labelled target rows are a random sample of the target"


def target_error_bound(
    model: Any,
    source: Data,
    source_labels: Data,
    target: Data,
    *,
    hypotheses: Any = None,
    representation: Any = None,
    joint_error: float | None = None,
    labeled_target: tuple[Data, Data] | None = None,
    method: _Method | Literal["critic"] = "disparity",
    delta: float = 0.05,
    rng: Seed = 0,
) -> ErrorBound:
    """Bound a classifier's error on a target domain.

    With some target labels, read `direct`, which assumes only that they are a random sample.
    With none, pass ``method="critic"``. It assumes that the true labels move away from the model
    no further than a critic can, and so cannot see a change in the outcome alone.

    The other methods add source error, divergence and joint error. The last is the least sum of
    source and target error of any hypothesis. It cannot be known without target labels, so it has
    no default.

    Parameters
    ----------
    model : fitted classifier or callable
        Trained on other rows than these. It need not be one of the hypotheses.
    source, target : array_like, DataFrame or sparse matrix
    source_labels : array_like
        Hard classes: numbers or text.
    hypotheses, representation
        As in `h_divergence`; fitted on other rows too. Stumps allow two classes, a list any number.
        With `labeled_target` they may be left out, and the bound is then `direct`. The critic takes
        no hypotheses. It sees the model's scores, and the rows or else their representation.
    joint_error : float, optional
        An upper limit that you assume.
    labeled_target : (rows, labels), optional
        A random sample of the target. It gives `direct`, and the joint error unless that is stated.
    method : {"disparity", "h-delta-h", "ben-david", "critic"}
        Of the first three, the first is the tightest. The second takes half of d_HdH as the
        divergence. The third is Ben-David et al.'s Theorem 1, whose slack is far larger.
    delta : float
        The chance that the bound fails, shared by its random terms.
    rng : seed or Generator
        It draws the critic's folds.

    Examples
    --------
    >>> x = [i % 100 for i in range(2000)]
    >>> labels, shifted = [value > 50 for value in x], [value + 5 for value in x]
    >>> bound = sg.target_error_bound(
    ...     lambda rows: rows[:, 0] > 50, x, labels, shifted, hypotheses="stumps", joint_error=0.01
    ... )
    >>> round(bound.value, 3)
    0.105
    """
    checks.choice("method", method, (*get_args(_Method), "critic"))
    if method == "critic":
        if any(own is not None for own in (hypotheses, joint_error, labeled_target)):
            raise TypeError(
                'method="critic" takes no hypotheses, joint_error or labeled_target; with target '
                "labels leave method out, for the direct bound"
            )
        from shiftgauge._learn.bounds.of_model import critic_bound  # It imports scikit-learn.

        return critic_bound(model, source, source_labels, target, representation, delta, rng)
    if hypotheses is None:
        if labeled_target is None or joint_error is not None or representation is not None:
            raise TypeError(
                'pass method="critic"; or pass hypotheses, such as "stumps" or a list of models; '
                "or for the direct bound pass labeled_target, and neither joint_error nor "
                "representation"
            )
        return _direct_bound(model, source, source_labels, target, labeled_target, delta)
    family = family_of(hypotheses, source, target, representation)
    case = _Case(family, source_labels, joint_error, labeled_target, method, delta)
    m = family.source.size
    predictions = family.predictions("model", model)
    family.classes.check_coding(case.labels[family.source], predictions[family.source])
    errors = int(np.count_nonzero(predictions[family.source] != case.labels[family.source]))
    divergence = family.disparity(predictions)[0]
    if method != "disparity":  # d_HdH alone would not cover a model outside the class
        divergence = max(divergence, family.pair_gap()[0])
    if method == "ben-david":
        slack = bounds.divergence_slack(2 * family.vc_dim(), case.smaller_size, case.share)
    else:
        slack = deviations.hoeffding(family.nu, case.share)
    source_slack = deviations.upper_share(errors, m, case.share) - errors / m
    terms = Terms(errors / m, source_slack, divergence, slack)
    return case.bound(model, terms, fitted_elsewhere=True)


def fit_hypothesis(
    source: Data,
    source_labels: Data,
    target: Data,
    *,
    hypotheses: Any,
    representation: Any = None,
    joint_error: float | None = None,
    labeled_target: tuple[Data, Data] | None = None,
    method: _Method = "disparity",
    delta: float = 0.05,
) -> FittedHypothesis:
    """Pick the hypothesis with the least source error, and bound its target error.

    The bound pays for having chosen on these same rows. The parameters are those of
    `target_error_bound`; ``"ben-david"`` is the corrected Theorem 2.

    Examples
    --------
    >>> x = [i % 100 for i in range(2000)]
    >>> labels = ["high" if value > 50 else "low" for value in x]
    >>> sg.fit_hypothesis(x, labels, x, hypotheses="stumps").hypothesis
    'low' if x[0] <= 50 else 'high'
    """
    # The chosen hypothesis will be applied to the real rows, so it must be judged on those.
    family = family_of(hypotheses, source, target, representation, match_precision=False)
    case = _Case(family, source_labels, joint_error, labeled_target, method, delta)
    share = case.share
    on_source = {family.source: case.labels[family.source]}
    error, best = family.least_error(on_source)
    if method == "ben-david":
        source_slack = bounds.source_slack(family.vc_dim(), family.source.size, 2 * share)
        slack = bounds.divergence_slack(2 * family.vc_dim(), case.smaller_size, share)
    else:
        source_slack = family.error_limit(on_source, share) - error
        if method == "disparity":
            slack = family.choice_slack(share)
        else:  # d_HdH covers every member, so choosing one costs nothing more
            slack = deviations.hoeffding(family.nu, share)
    if method == "disparity":
        divergence = family.disparity(family.predictions("the hypothesis", best))[0]
    else:
        divergence = family.pair_gap()[0]
    terms = Terms(error, source_slack, divergence, slack)
    bound = case.bound(best, terms, fitted_elsewhere=False)
    return FittedHypothesis(hypothesis=best, bound=bound)


def _labelled_rows(
    labeled_target: Any, source: Domain, representation: Any = None, beside: Data | None = None
) -> Domain:
    """Return the labelled target rows, with the source's columns."""
    if not isinstance(labeled_target, (tuple, list)) or len(labeled_target) != 2:
        raise TypeError("labeled_target must be a pair (rows, labels)")
    name = "labeled_target[0]"
    rows = domains.aligned(name, domains.as_rows(name, labeled_target[0]), source.name, source.rows)
    return Domain(name, rows, representation, beside)


def _direct_bound(
    model: Any,
    source: Data,
    source_labels: Data,
    target: Data,
    labeled_target: tuple[Data, Data],
    delta: float,
) -> ErrorBound:
    """Return the certificate that the labelled target rows give alone."""
    delta = checks.probability("delta", delta)
    first, _ = domains.source_and_target(source, target)
    rows, classes = _labelled_rows(labeled_target, first), Classes()
    classes.of_labels("source_labels", source_labels, first)  # They tell how many classes exist.
    labels = classes.of_labels("labeled_target[1]", labeled_target[1], rows)
    predicted = classes.of_model("model", model, rows.rows, rows)
    classes.check_coding(labels, predicted)
    errors = int(np.count_nonzero(predicted != labels))
    limit = deviations.upper_share(errors, rows.size, delta)
    return ErrorBound(
        value=limit,
        observable=limit,
        terms={"target_error": errors / rows.size, "target_slack": limit - errors / rows.size},
        joint_error_floor=0.0,
        direct=limit,
        vacuous=limit >= classes.guessing_error,
        refuted=False,
        guessing_error=classes.guessing_error,
        assumptions=(_RANDOM_LABELS, "none of those rows helped to fit or choose the model"),
        method="direct",
        delta=delta,
    )


class _Case:
    """Holds the checked arguments, and does the part of a bound that is the same for any model."""

    def __init__(
        self,
        family: Family,
        source_labels: Data,
        joint_error: float | None,
        labeled_target: tuple[Data, Data] | None,
        method: str,
        delta: float,
    ) -> None:
        self.method = checks.choice("method", method, get_args(_Method))
        self.delta = checks.probability("delta", delta)
        self.stated = None if joint_error is None else checks.share("joint_error", joint_error, 2)
        self.family = family
        first, classes = self.family.source, self.family.classes
        self.labels = {first: classes.of_labels("source_labels", source_labels, first)}
        self.labelled = None
        if labeled_target is not None:
            # The hypotheses must see these rows as they see the target's.
            beside = first.rows if family.target.has_other_float_type else None
            self.labelled = _labelled_rows(labeled_target, first, family.representation, beside)
            self.labels[self.labelled] = classes.of_labels(
                "labeled_target[1]", labeled_target[1], self.labelled
            )
        self.smaller_size = min(first.size, self.family.target.size)
        # Delta is shared by the source error, the divergence, and the joint error if measured.
        measures_joint_error = self.labelled is not None and self.stated is None
        self.share = self.delta / (3 if measures_joint_error else 2)

    def bound(self, model: Any, observed: Terms, *, fitted_elsewhere: bool) -> ErrorBound:
        """Return the certificate, with the joint error added if it is stated or measured."""
        family, source = self.family, self.family.source
        terms = observed._asdict()
        observable = sum(terms.values())
        least = family.least_error({source: self.labels[source]})[0]
        floor = deviations.lower_share(round(least * source.size), source.size, self.delta)

        direct, at_least = None, 0.0
        if rows := self.labelled:
            predicted = family.classes.of_model("model", model, rows.rows, rows)
            errors = int(np.count_nonzero(predicted != self.labels[rows]))
            direct = deviations.upper_share(errors, rows.size, self.delta)
            at_least = deviations.lower_share(errors, rows.size, self.delta)

        fixed = ["the model", "the hypotheses"] if fitted_elsewhere else ["the hypotheses"]
        if family.representation is not None:
            fixed.append("the representation")
        assumptions = [
            "the rows are drawn independently from each domain",
            f"none of these rows helped to fit or choose {' or '.join(fixed)}",
        ]
        refuted = False
        if self.stated is not None:
            refuted = self._refutes(self.stated, max(floor, at_least - observable))
            terms["joint_error"] = self.stated
            # A sum of two errors may pass 1, where a percentage would look like a mistake.
            limit = f"{self.stated:.1%}" if self.stated <= 1 else f"{self.stated:g}"
            assumptions.append(f"the joint error is at most {limit}, as you stated")
        elif self.labelled:
            terms["joint_error"] = family.error_limit(self.labels, self.share)
        if self.labelled:
            assumptions.append(_RANDOM_LABELS)

        value = sum(terms.values()) if "joint_error" in terms else None
        guessing = family.classes.guessing_error
        return ErrorBound(
            value=value,
            observable=observable,
            terms=terms,
            joint_error_floor=floor,
            direct=direct,
            vacuous=(observable + floor if value is None else value) >= guessing,
            refuted=refuted,
            guessing_error=guessing,
            assumptions=tuple(assumptions),
            method=self.method,
            delta=self.delta,
        )

    def _refutes(self, stated: float, floor: float) -> bool:
        """Return whether the labels show a joint error above the stated one, and if so warn."""
        if self.labelled:
            slack = deviations.hoeffding(sum(1 / domain.size for domain in self.labels), self.delta)
            floor = max(floor, self.family.least_error(self.labels)[0] - slack)
        if stated < floor:
            checks.warn(
                f"joint_error={stated:g} is below {floor:.3g}, the floor that the labels show for "
                "these hypotheses, so the bound rests on a false assumption"
            )
        return stated < floor
