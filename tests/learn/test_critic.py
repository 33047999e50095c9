"""The critic's limit holds where its assumption does, and refuses what would fool it."""

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import shiftgauge as sg
from tests.support import logged
from tests.support.logged import NAMES, accuracy, partly_labeled, unlabeled


def limit(*case, **options):
    return sg.target_error_bound(*case, method="critic", **options)


def spurious(rng, size, n_classes=2, *, is_loose=False):
    """Return rows whose first column decides the class. The second copies it, or comes loose."""
    rows = rng.normal(size=(size, 2))
    if not is_loose:
        rows[:, 1] = rows[:, 0] + 0.05 * rows[:, 1]
    edges = norm.ppf(np.arange(1, n_classes) / n_classes)
    return rows, np.array(list("dcba"))[np.digitize(rows[:, 0], edges)]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kind", ["logits", "probabilities", "margins", "classes"])
def test_it_sees_a_spurious_feature_come_loose(kind, n_classes, rng):
    rows, labels = spurious(rng, 1000, n_classes)
    fits = {"probabilities": DecisionTreeClassifier(max_depth=3), "margins": SVC()}
    model = fits.get(kind, LogisticRegression()).fit(rows * [0, 1], labels)
    if kind == "margins":
        model.fit(rows, labels)
    given = model.predict if kind == "classes" else model
    source, same = (spurious(rng, 1500, n_classes) for _ in range(2))
    loose = spurious(rng, 1500, n_classes, is_loose=True)
    assert 1 - model.score(*same) < limit(given, *source, same[0]).value < 0.16
    assert limit(given, *source, loose[0]).value > 1 - model.score(*loose)


def test_it_keeps_its_level_where_the_truth_gains_nothing(rng):
    def draw():
        rows = rng.normal(size=(150, 2))
        return rows, rows[:, 0] + rng.normal(size=150) > 0

    values = [limit(lambda x: x[:, 0] > 0, *draw(), draw()[0]).value for _ in range(60)]
    assert np.mean(np.array(values) < 0.25) <= 0.05  # The error is arctan(1) / pi.
    assert np.median(values) < 0.5


def test_it_says_what_it_assumes_and_takes_sparse_rows_and_a_representation(rng):
    (x, labels), (y, _) = spurious(rng, 600), spurious(rng, 600, is_loose=True)
    model = LogisticRegression().fit(*spurious(rng, 600))
    bound = limit(model, x, labels, y)
    assert bound.value == pytest.approx(sum(bound.terms.values()))
    assert "true labels gain no more disagreement" in " ".join(str(bound).split())
    as_sparse = limit(model, sparse.csr_array(x), labels, sparse.csr_array(y))
    assert as_sparse.value == pytest.approx(bound.value, abs=0.02)
    assert limit(model, x, labels, y, representation=model.decision_function).value < bound.value


def test_adapted_features_and_idle_arguments_are_refused(rng):
    (x, labels), (y, _) = spurious(rng, 60), spurious(rng, 60, is_loose=True)
    plain = LogisticRegression().fit(x, labels)
    inside = make_pipeline(sg.TCA(n_components=1))
    adapted = sg.AdaptedClassifier(inside, LogisticRegression()).fit(x, labels, X_target=y)
    for model, representation in [
        (adapted, None),
        (adapted.predict, None),
        (plain, adapted.transformer_),
        (plain, adapted.transformer_[0].transform),
    ]:
        with pytest.raises(ValueError, match="holds a TCA, whose features are made to hide"):
            limit(model, x, labels, y, representation=representation)
    with pytest.raises(TypeError, match="takes no hypotheses"):
        limit(plain, x, labels, y, joint_error=0.1)
    with pytest.raises(ValueError, match="at least 20 rows of each domain, and target has 5"):
        limit(plain, x, labels, y[:5])


def test_the_worst_case_takes_the_place_of_an_interval_that_says_nothing(rng):
    reference = logged.binary(rng, 3000, sure=0.2)
    far = logged.binary(rng, 1000, rural=0).assign(area="suburb")
    estimate = sg.estimate_performance(reference, unlabeled(far), **NAMES)
    assert not estimate.trusted
    assert estimate.low < estimate.worst_case < accuracy(far)
    assert f"(at worst {estimate.worst_case:.3f})" in " ".join(str(estimate).split())
    report = sg.Reference(reference, **NAMES).compare(unlabeled(far))
    assert report.shifted(max_drop=0.8 * estimate.reference_value, fail_on=[])  # It clears nothing.


def test_the_worst_case_is_for_accuracy_without_labels(rng):
    reference, batch = logged.binary(rng, 2000), logged.binary(rng, 1000, spread=0.5)
    estimate = sg.estimate_performance(reference, unlabeled(batch), **NAMES)
    assert 0.3 < estimate.worst_case <= estimate.low < accuracy(batch)
    for table, metric in [(partly_labeled(batch, 50), "accuracy"), (unlabeled(batch), "f1")]:
        assert sg.estimate_performance(reference, table, **NAMES, metric=metric).worst_case is None
    reference, batch = (logged.three_classes(rng, 1500, spread=own) for own in (1, 0.4))
    estimate = sg.estimate_performance(
        reference, unlabeled(batch), prediction=logged.CLASSES, label="label"
    )
    assert (
        0.2
        < estimate.worst_case
        < (batch.filter(like="p_").idxmax(axis=1).str[2:] == batch.label).mean()
    )
