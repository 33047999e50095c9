import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import softmax

import shiftgauge as sg

CENTRES = np.array([-1.5, 0, 1.5])


def draw(rng, size, priors, sharpness=1.0, centres=CENTRES):
    """Return Bayes's probabilities under equal shares, distorted by `sharpness`, and the labels."""
    labels = rng.choice(len(priors), size, p=priors)
    x = rng.normal(centres[labels])
    return softmax(-sharpness * (x[:, None] - CENTRES) ** 2 / 2, axis=1), labels


EVEN, MOVED = np.full(3, 1 / 3), np.array([0.6, 0.3, 0.1])


@pytest.mark.parametrize("sharpness", [1, 4])
@pytest.mark.slow
def test_the_intervals_cover_and_the_test_keeps_its_level(sharpness, rng):
    runs = 150
    results = [
        sg.label_shift(*draw(rng, 600, EVEN, sharpness), draw(rng, 600, MOVED, sharpness)[0])
        for _ in range(runs)
    ]
    allowed = stats.binom.isf(1e-3, runs, 0.05)
    misses = np.sum([(s.low > MOVED) | (s.high < MOVED) for s in results], axis=0)
    assert misses.max() <= allowed
    assert sum(s.pvalue <= 0.05 for s in results) <= allowed
    np.testing.assert_allclose(np.mean([s.priors for s in results], axis=0), MOVED, atol=0.02)
    widths = np.mean([s.high - s.low for s in results], axis=0)
    assert np.all(widths < 1.5 * 2 * 1.96 * np.std([s.priors for s in results], axis=0))


def test_classes_that_moved_are_not_label_shift(rng):
    target, _ = draw(rng, 2000, MOVED, centres=CENTRES * 1.6)
    shift = sg.label_shift(*draw(rng, 2000, EVEN), target)
    assert shift.pvalue < 1e-3
    assert "Do not rely" in " ".join(str(shift).split())


def test_adjusted_probabilities_are_those_of_bayes(rng):
    shift = sg.label_shift(*draw(rng, 40_000, EVEN, 3), draw(rng, 40_000, MOVED, 3)[0])
    logs = -((np.linspace(-2, 2, 9)[:, None] - CENTRES) ** 2) / 2
    adjusted = shift.adjust(softmax(3 * logs, axis=1))
    np.testing.assert_allclose(adjusted, softmax(logs + np.log(MOVED), axis=1), atol=0.03)


def test_scores_that_tell_nothing_give_the_whole_range(rng):
    shift = sg.label_shift(np.full(300, 0.4), rng.integers(2, size=300), np.full(300, 0.4))
    assert (shift.low.tolist(), shift.high.tolist()) == ([0, 0], [1, 1])


def test_named_columns_match_labels_in_any_order(rng):
    (source, codes), (target, _) = draw(rng, 900, EVEN), draw(rng, 900, MOVED)
    names = np.array(["owl", "cat", "dog"])
    plain = sg.label_shift(source, codes, target)
    frame = pd.DataFrame(target, columns=names)[["dog", "owl", "cat"]]
    named = sg.label_shift(pd.DataFrame(source, columns=names), names[codes], frame)
    listed = sg.label_shift(source, names[codes], target, classes=names)
    for shift in (named, listed):
        assert shift.classes == ("owl", "cat", "dog")
        np.testing.assert_allclose(shift.priors, plain.priors)
    np.testing.assert_allclose(named.adjust(frame), plain.adjust(target)[:, [2, 0, 1]])


def test_one_column_is_the_second_of_two_classes(rng):
    source, target = rng.beta(2, 2, 500), rng.beta(3, 2, 500)
    labels = rng.random(500) < source
    one = sg.label_shift(source, labels, target)
    two = sg.label_shift(np.c_[1 - source, source], labels, np.c_[1 - target, target])
    np.testing.assert_allclose(one.priors, two.priors)
    np.testing.assert_allclose(one.adjust(target), two.adjust(np.c_[1 - target, target])[:, 1])
    twin = pickle.loads(pickle.dumps(one))
    assert json.dumps(twin.to_dict()) == json.dumps(one.to_dict())
    np.testing.assert_array_equal(twin.adjust(target), one.adjust(target))


SCORES, LABELS = [0.1, 0.3, 0.6, 0.9] * 10, [0, 0, 1, 1] * 10


@pytest.mark.parametrize(
    ("source", "labels", "target", "message"),
    [
        (SCORES, LABELS, [0.2, 2.5], r"2.5 at row 1, outside \[0, 1\]; pass probabilities"),
        (LABELS, LABELS, SCORES, "source_probabilities holds only 0 and 1"),
        (SCORES, LABELS, LABELS, "target_probabilities holds only 0 and 1"),
        (SCORES, [1] * 40, SCORES, "only the class 1"),
        (SCORES, [0, 1, 2, 1] * 10, SCORES, "unknown class 2"),
        (SCORES, ["a", "b", "c", "b"] * 10, SCORES, "has 3 classes"),
        (SCORES, [0] * 39 + [1], SCORES, "at least 2 source rows of every class"),
        (SCORES, LABELS[1:], SCORES, "source_labels"),
        (np.c_[SCORES, SCORES], LABELS, np.c_[SCORES, SCORES], "adds up to"),
        (SCORES, LABELS, [0.5, np.nan], "target_probabilities"),
    ],
)
def test_bad_input_says_what_to_pass(source, labels, target, message):
    with pytest.raises(ValueError, match=message):
        sg.label_shift(source, labels, target)


@pytest.mark.slow
def test_a_class_that_was_rare_in_the_source_keeps_the_level(rng):
    def scored(share):
        labels = rng.random(2000) < share
        return softmax(np.c_[np.full(2000, 6), 2 * rng.normal(2 * labels)], axis=1), labels

    results = [sg.label_shift(*scored(0.02), scored(0.2)[0]) for _ in range(150)]
    allowed = stats.binom.isf(1e-3, 150, 0.05)
    assert sum(s.pvalue <= 0.05 for s in results) <= allowed
    assert sum(not s.low[1] <= 0.2 <= s.high[1] for s in results) <= allowed


@pytest.mark.parametrize(("noise", "second"), [(0, 0), (0.05, 0), (0, 0.7)])
def test_classes_that_look_alike_leave_a_clear_one_a_narrow_interval(noise, second, rng):
    def scored(shares):
        labels = rng.choice(3, 2000, p=shares)
        x = rng.normal(np.array([0, second, 4])[labels])
        logs = -((x[:, None] - [0, 0, 4]) ** 2) / 2
        return softmax(logs + rng.normal(0, noise, logs.shape), axis=1), labels

    truth = np.array([0.05, 0.45, 0.5])
    results = [sg.label_shift(*scored(EVEN), scored(truth)[0]) for _ in range(25)]
    misses = np.sum([(s.low > truth) | (s.high < truth) for s in results], axis=0)
    assert misses.max() <= stats.binom.isf(1e-3, 25, 0.05)
    assert max(s.high[2] - s.low[2] for s in results) < 0.1
    assert all(s.priors.sum() == pytest.approx(1) for s in results)
