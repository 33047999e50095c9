"""The forms in which `estimate_performance` takes logs, and those that it refuses."""

import numpy as np
import pytest
from sklearn.metrics import precision_score

import shiftgauge as sg
from tests.support import logged
from tests.support.logged import CLASSES, NAMES, accuracy, binary, partly_labeled, unlabeled

REFERENCE, BATCH = (binary(np.random.default_rng(seed), 120) for seed in (0, 1))


def estimated(reference=REFERENCE, batch=BATCH, **options):
    return sg.estimate_performance(reference, batch, **NAMES | options)


def relabeled(table, negative, positive):
    return table.assign(label=table.label.map({0: negative, 1: positive}))


@pytest.mark.parametrize("classes", [(False, True), ("no", "yes"), (-1, 1), ("stay", "churn")])
def test_the_positive_class_is_found(classes):
    p = estimated(*(relabeled(t, *classes) for t in (REFERENCE, BATCH)), metric="precision")
    assert p.value == pytest.approx(precision_score(BATCH.label, BATCH.score >= 0.5))


def test_a_named_positive_class_and_a_threshold():
    both = (t.assign(score=1 - t.score) for t in (REFERENCE, BATCH))
    p = estimated(*both, prediction={0: "score"}, metric="precision", threshold=0.8)
    assert p.value == pytest.approx(precision_score(1 - BATCH.label, 1 - BATCH.score >= 0.8))


def test_files_with_empty_labels(tmp_path):
    batch, paths = partly_labeled(BATCH, 40), (tmp_path / "a.csv", tmp_path / "b.csv")
    REFERENCE.to_csv(paths[0], index=False)
    batch.to_csv(paths[1], index=False)
    from_files, from_frames = estimated(*paths), estimated(batch=batch)
    assert from_files.n_labeled == 40
    assert from_files.value == pytest.approx(from_frames.value)


def test_arrays_whose_batch_lacks_the_last_column():
    reference, batch = (t[["x", "score", "label"]] for t in (REFERENCE, BATCH))
    p = estimated(reference.to_numpy(), batch.to_numpy()[:, :2], prediction=1, label=2)
    assert p.value == estimated(reference, unlabeled(batch)).value


def test_a_feature_named_like_the_label_is_no_label():
    reference, batch = (t.assign(Label=t.x > 1) for t in (REFERENCE, BATCH))
    assert estimated(reference, unlabeled(batch)).n_labeled == 0


def test_features_leave_out_identifiers_and_predicted_classes():
    both = [
        t.assign(said=t.score >= 0.5, key=[f"{prefix}-{i}" for i in range(len(t))])
        for prefix, t in (("a", REFERENCE), ("b", BATCH))
    ]
    assert set(estimated(*both).impacts) == {"x", "area", "idle"}
    assert set(estimated(*both, features=["x"]).impacts) == {"x"}
    assert estimated(*both, features=[]).impacts == {}


def test_embeddings_and_missing_cells():
    both = [
        t.assign(x=list(np.column_stack([t.x, t.idle])), idle=t.idle.where(t.idle > 0))
        for t in (REFERENCE, BATCH)
    ]
    assert next(iter(estimated(*both).impacts)) == "x"


def test_reference_rows_without_a_label_are_skipped():
    p = estimated(partly_labeled(REFERENCE, 80))
    assert p.reference_value == pytest.approx(accuracy(REFERENCE[:80]))


def test_a_batch_of_one_row_is_right_or_wrong():
    p = estimated(batch=unlabeled(BATCH.loc[[(BATCH.score - 0.7).abs().idxmin()]]))
    assert (p.low, p.high) == (0, 1)


@pytest.mark.parametrize("side", ["reference", "batch"])
@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (lambda t: t.assign(score=t.x), r"outside \[0, 1\]. Pass probabilities"),
        (lambda t: t.assign(score=t.score.round()), "hard labels; prediction must name prob"),
        (lambda t: t.assign(score=t.score > 0.5), "must name .*probabilities"),
        (lambda t: t.assign(score=t.area), "does not hold numbers"),
        (lambda t: t.assign(score=t.score.where(t.index != 7)), "is missing at row 7"),
        (lambda t: t.drop(columns="score"), "prediction names 'score', which is not a column"),
        (lambda t: t.assign(label=t.label.where(t.index != 7, 2)), "map (each|every) class"),
    ],
)
def test_bad_logs(side, broken, message):
    with pytest.raises(ValueError, match="(?i)" + message):
        estimated(**{side: broken(REFERENCE)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": REFERENCE.assign(label=1)}, "only the class '1'; pass a reference with"),
        ({"reference": REFERENCE[:15]}, "has 15 labelled rows"),
        ({"reference": unlabeled(REFERENCE)}, "label names 'label'"),
        ({"reference": relabeled(REFERENCE, "a", "b").assign(score=0.3)}, "positive class"),
        ({"prediction": {"maybe": "score"}}, "unknown class 'maybe'"),
        ({"prediction": "label"}, "all different"),
        ({"prediction": {1: "score"}, "metric": "mae"}, "must name one column"),
        ({"features": ["x", "label"]}, "must not include the label"),
        ({"features": ["z"]}, "features names 'z'"),
        ({"metric": "auc"}, "metric must be one of"),
        ({"confidence": 95}, "confidence must lie"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        estimated(**options)


def test_a_class_without_a_column_of_probabilities(rng):
    table = logged.three_classes(rng, 100)
    with pytest.raises(ValueError, match="must map every class"):
        estimated(table, table, prediction={"ant": "p_ant", "bee": "p_bee"})
    with pytest.raises(ValueError, match="unknown class 'dog' at row 0"):
        estimated(table, table.assign(label="dog"), prediction=CLASSES)
