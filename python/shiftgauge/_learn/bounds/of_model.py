"""The critic's limit for a model object: what it is shown of the model, and what is refused."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from shiftgauge import _engine
from shiftgauge._base import checks
from shiftgauge._base.types import Data, Doubles, Indices, Seed
from shiftgauge._engine.data.inputs import NotFiniteError
from shiftgauge._learn import learners
from shiftgauge._learn.adaptation.projection import Projection
from shiftgauge._learn.bounds import critic
from shiftgauge._learn.bounds.certificate import ErrorBound
from shiftgauge._learn.divergence import domains, pooling
from shiftgauge._learn.divergence.domains import Classes, Domain

ASSUMPTION = (
    "from the source to the target, the true labels gain no more disagreement with the model than "
    "a linear critic that was trained to gain it (new outcomes or noisier inputs break that)"
)
_MOST_DEPTH = 8


def critic_bound(
    model: Any,
    source: Data,
    source_labels: Data,
    target: Data,
    representation: Any,
    delta: float,
    rng: Seed,
) -> ErrorBound:
    """Return the limit that needs neither hypotheses nor a joint error."""
    delta = checks.probability("delta", delta)
    _refuse_adapted("model", model)
    _refuse_adapted("representation", representation)
    try:
        both = domains.source_and_target(source, target, representation)
    except NotFiniteError as error:
        raise ValueError(f"{error}, or pass a fitted imputer as representation") from None
    first = both[0]
    for domain in (own for own in both if own.size < critic.FEWEST_ROWS):
        raise ValueError(
            f"a critic needs at least {critic.FEWEST_ROWS} rows of each domain, and {domain.name} "
            f"has {domain.size}"
        )
    classes = Classes()
    labels = classes.of_labels("source_labels", source_labels, first)
    on_source, on_target = (classes.of_model("model", model, own.rows, own) for own in both)
    classes.check_coding(labels, on_source)
    features = domains.features_of(both).pooled().astype(np.float64)
    rows = critic.Rows(
        *_classes_and_scores(model, both, np.append(on_source, on_target), len(classes.values)),
        pooling.scaler_for(features).transform(features),
        first.size,
    )
    n_errors = int(np.count_nonzero(on_source != labels))
    terms = critic.terms(rows, n_errors, first.size, delta, _engine.generator(rng, for_pass=False))
    value = sum(terms)
    return ErrorBound(
        value=value,
        observable=value,
        terms=terms._asdict(),
        joint_error_floor=0.0,
        direct=None,
        vacuous=value >= classes.guessing_error,
        refuted=False,
        guessing_error=classes.guessing_error,
        assumptions=(
            ASSUMPTION,
            "the rows are drawn independently from each domain",
            "none of these rows helped to fit or choose the model or the representation",
        ),
        method="critic",
        delta=delta,
    )


def _classes_and_scores(
    model: Any, both: tuple[Domain, Domain], predicted: Indices, n_classes: int
) -> tuple[Indices, Doubles]:
    """Return the model's logits, and its classes in their order. With none, each class is a score.

    The columns' classes are read off the predictions, since not every model lists them.
    """
    scores = _logits(model, both)
    if scores is not None:
        is_two = scores.shape[1] == 1
        if is_two and len(known := np.unique(predicted)) == 2:
            # A model may be cut anywhere, so its score is measured from the cut.
            upper = predicted == max(known, key=lambda own: scores[predicted == own].mean())
            return upper.astype(np.intp), scores - (scores[upper].min() + scores[~upper].max()) / 2
        if is_two:
            return (scores[:, 0] > 0).astype(np.intp), scores
        votes = np.zeros((n_classes, scores.shape[1]))
        np.add.at(votes, (predicted, scores.argmax(axis=1)), 1)
        columns = votes.argmax(axis=1)
        if len(np.unique(columns[predicted])) == len(np.unique(predicted)):
            return columns[predicted], scores - scores.mean(axis=1, keepdims=True)
    if n_classes <= 2:
        return predicted, 2.0 * predicted[:, None] - 1
    return predicted, np.eye(n_classes)[predicted]


def _logits(model: Any, both: tuple[Domain, Domain]) -> Doubles | None:
    """Return a column for each class, or of two classes one column, if the model has scores."""
    names = (name for name in ("decision_function", "predict_proba") if hasattr(model, name))
    if (name := next(names, None)) is None:
        return None
    outputs = {f"the model's {name} on {own.name}": getattr(model, name)(own.rows) for own in both}
    scores = np.concatenate([own.on_host() for own in _engine.as_samples(outputs)], dtype=float)
    if name == "predict_proba":
        scores = learners.log_odds(scores[:, -1:] if scores.shape[1] == 2 else scores)
    return scores[:, 1:] - scores[:, :1] if scores.shape[1] == 2 else scores


def _refuse_adapted(name: str, given: Any) -> None:
    for part in _parts(given, _MOST_DEPTH):
        if isinstance(part, Projection):
            raise ValueError(
                f"{name} holds a {type(part).__name__}, whose features are made to hide the shift "
                "from any critic, so the limit would be too low; pass labeled_target for a direct "
                "bound"
            )


def _parts(given: Any, depth: int) -> Iterator[Any]:
    """Yield an object, and the estimators that it holds or is a method of."""
    yield given
    if isinstance(given, (list, tuple)):
        inner = list(given[:100])
    elif hasattr(given, "get_params") and not isinstance(given, type):
        inner = list(vars(given).values())
    else:
        inner = [given.__self__] if hasattr(given, "__self__") else []
    for part in inner if depth else ():
        yield from _parts(part, depth - 1)
