"""Logs on which an estimate could be narrow and wrong. It must be right, or not trusted."""

import numpy as np
import pytest
import sklearn
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

import shiftgauge as sg
from tests.support import logged
from tests.support.logged import CLASSES, NAMES, binary, unlabeled


@pytest.mark.parametrize("n_labels", [0, 50])
@pytest.mark.parametrize(
    ("metric", "realised"), [("mae", mean_absolute_error), ("rmse", root_mean_squared_error)]
)
def test_a_few_wild_predictions(rng, metric, realised, n_labels):
    reference, batch = logged.regression(rng, 400), logged.regression(rng, 400)
    batch.loc[396:, "score"] *= 1000
    some = logged.partly_labeled(batch, n_labels)
    p = sg.estimate_performance(reference, some, **NAMES, metric=metric)
    assert not p.trusted
    assert p.low <= realised(batch.label, batch.score) <= p.high


def test_swapped_classes(rng):
    reference, batch = (logged.three_classes(rng, 500) for _ in range(2))
    swapped = unlabeled(batch).rename(columns={"p_ant": "p_bee", "p_bee": "p_ant"})
    p = sg.estimate_performance(reference, swapped, prediction=CLASSES, label="label")
    assert not p.trusted
    assert "score is not what these inputs gave" in p.reasons[0]


@pytest.mark.parametrize("chosen", ["area == 'urban'", "idle > 0"])
def test_labels_that_a_feature_has_chosen(rng, chosen):
    reference, batch = binary(rng, 300), binary(rng, 300)
    batch["label"] = batch["label"].where(batch.eval(chosen))
    assert "no random sample" in sg.estimate_performance(reference, batch, **NAMES).reasons[0]


def test_an_array_that_lacks_its_first_column_of_labels(rng):
    columns = ["label", "score", "noise"]
    reference, batch = (logged.regression(rng, 300)[columns].to_numpy() for _ in range(2))
    options = {"prediction": 1, "label": 0, "metric": "mae"}
    p = sg.estimate_performance(reference, batch[:, 1:], **options)
    assert p.n_labeled == 0
    assert p.low < mean_absolute_error(batch[:, 0], batch[:, 1]) < p.high
    with pytest.raises(ValueError, match="all but the label"):
        sg.estimate_performance(reference, np.c_[batch, batch], **options)


def test_the_order_of_a_dict_does_not_choose_the_positive_class(rng):
    table = binary(rng, 100)
    table = table.assign(label=table.label.map({0: "ham", 1: "spam"}), other=1 - table.score)
    options = {"prediction": {"spam": "score", "ham": "other"}, "label": "label"}
    assert sg.estimate_performance(table, table, **options).value > 0.6
    with pytest.raises(ValueError, match="positive class"):
        sg.estimate_performance(table, table, **options, metric="recall")


def test_a_word_for_no_label_is_a_class_only_where_one_is_lacking(rng):
    table = binary(rng, 100)
    two = table.assign(label=table.label.map({0: "none", 1: "fraud"}))
    assert sg.estimate_performance(two, two, **NAMES).value == logged.accuracy(table)
    some = table.assign(
        label=table.label.map({0: "ham", 1: "spam"}).mask(table.index < 30, "unknown")
    )
    assert sg.estimate_performance(some, some, **NAMES).n_labeled == 70
    two["label"] = table.label.map({0: "n/a", 1: "fraud"})
    with pytest.raises(ValueError, match="'n/a' is read as no label"):
        sg.estimate_performance(two, two, **NAMES)


def test_labels_show_a_column_to_matter_that_hardly_varied_in_the_reference(rng):
    reference, batch = logged.regression(rng, 300, tilt=9), logged.regression(rng, 300)
    p = sg.estimate_performance(reference, batch, **NAMES, metric="mae")
    assert p.from_outcomes.low < 0 < p.from_outcomes.high
    assert p.from_inputs.high < 0


@pytest.mark.parametrize("metric", ["mae", "accuracy"])
def test_errors_that_depend_on_one_of_many_categories(rng, metric):
    reference, batch = (logged.shops(rng, 3000, tilt=t, regressor=metric == "mae") for t in (1, 6))
    truth = abs(batch.label - batch.score).mean() if metric == "mae" else logged.accuracy(batch)
    p = sg.estimate_performance(reference, unlabeled(batch), **NAMES, metric=metric)
    assert p.trusted
    assert p.low < truth < p.high
    assert abs(p.value - truth) < abs(p.reference_value - truth) / 4
    assert next(iter(p.impacts)) == "shop"


@pytest.mark.parametrize("through_reference", [False, True])
@pytest.mark.parametrize(
    ("name", "as_numbers"), [("shop_id", False), ("shop", True), ("shop_id", True)]
)
def test_categories_that_look_like_numbers_or_identifiers(rng, name, as_numbers, through_reference):
    tables = [logged.shops(rng, 3000, tilt=tilt, regressor=True) for tilt in (1, 6)]
    if as_numbers:
        shops = sorted({*tables[0].shop, *tables[1].shop})
        codes = dict(zip(shops, 1000 + rng.permutation(len(shops)), strict=True))
        tables = [table.assign(shop=table.shop.map(codes)) for table in tables]
    reference, batch = (table.rename(columns={"shop": name}) for table in tables)
    if through_reference:
        p = sg.Reference(reference, **NAMES, metric="mae").compare(unlabeled(batch)).performance
    else:
        p = sg.estimate_performance(reference, unlabeled(batch), **NAMES, metric="mae")
    assert p.trusted
    assert p.low < abs(batch.label - batch.score).mean() < p.high


@pytest.mark.parametrize("columns", [["score", "label"], ["idle", "score", "label"]])
def test_scores_that_moved_far_for_reasons_that_are_not_logged(rng, columns):
    reference, far = binary(rng, 1000)[columns], binary(rng, 1000, spread=0.1, flip=0.5)[columns]
    p = sg.estimate_performance(reference, unlabeled(far), **NAMES)
    assert "not logged" in " ".join(p.reasons)
    assert p.low < logged.accuracy(far) < p.high
    near = binary(rng, 1000, spread=0.5)[columns]
    p = sg.estimate_performance(reference, unlabeled(near), **NAMES)
    assert p.trusted
    assert p.low < logged.accuracy(near) < p.high < p.reference_value


def test_the_output_setting_of_scikit_learn_changes_nothing(rng):
    reference, batch = binary(rng, 200), binary(rng, 200, rural=0.8)
    expected = sg.estimate_performance(reference, batch, **NAMES)
    with sklearn.config_context(transform_output="pandas"):
        assert sg.estimate_performance(reference, batch, **NAMES) == expected
