"""Regions are found where they are, one for each topic, and at their level."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import binomtest

import shiftgauge as sg
from shiftgauge._stats.local import scan

CENTRES = np.random.default_rng(0).normal(size=(40, 48))


def traffic(rng, size, new=(), old=range(3, 40)):
    """Return rows of the old topics, after so many of each of the first topics."""
    topics = np.repeat(np.arange(len(new)), new).astype(int)
    topics = np.append(topics, rng.choice(old, size - len(topics)))
    return (CENTRES[topics] + 0.8 * rng.normal(size=(size, 48))).astype(np.float32), topics


def test_three_new_topics_and_one_that_has_gone_are_four_regions(rng):
    x, of_x = traffic(rng, 900)
    y, of_y = traffic(rng, 900, new=(20, 25, 120), old=range(4, 40))
    found = sg.shifted_regions(x, y, rng=0)
    sides, told = {"x": of_x, "y": of_y}, []
    for region in found.regions:
        topics, rows = sides[region.side], getattr(region, f"{region.side}_rows")
        (topic,) = set(topics[region.examples])
        assert set(rows) == set(np.flatnonzero(topics == topic))
        told.append((region.side, topic))
    assert sorted(told) == [("x", 3), ("y", 0), ("y", 1), ("y", 2)]
    assert found.pvalue == found.regions[0].pvalue
    assert json.loads(json.dumps(found.to_dict()))["regions"][0]["side"] == "y"


@pytest.mark.parametrize("kind", ["topics", "copies", "unequal"])
def test_it_keeps_its_level(kind, rng):
    def draw():
        rows = traffic(rng, 160)[0]
        rows = rows[rng.integers(6, size=160)] if kind == "copies" else rows
        return np.split(rows, [140 if kind == "unequal" else 80])

    found = [sg.shifted_regions(*draw(), alpha=0.2, rng=rng) for _ in range(200)]
    assert binomtest(sum(own.pvalue <= 0.2 for own in found), 200, 0.2, "greater").pvalue > 1e-3
    assert all(own.pvalue <= 0.2 for own in found if own.regions)


def test_a_flood_of_copies_and_a_large_mild_excess_are_each_one_region(rng):
    x, y = traffic(rng, 600)[0], traffic(rng, 600)[0]
    y[:80] = CENTRES[0]
    (region,) = sg.shifted_regions(x, y, rng=0).regions
    assert set(range(80)) <= set(region.y_rows)
    x, y = rng.normal(size=(2, 4000, 6))
    x[:300, 0] += 12
    y[:700, 0] += 12
    first, *others = sg.shifted_regions(x, y, rng=0).regions
    assert first.y_rows.max() < 700 < 1.5 * len(first.y_rows)
    assert all(own.side == "x" for own in others)


def test_many_rows_are_searched_in_cells(rng, monkeypatch):
    monkeypatch.setattr(scan, "_MOST_COST", 1)
    monkeypatch.setattr(scan, "_LEAST_CELL", 500)
    regions = sg.shifted_regions(traffic(rng, 1500)[0], traffic(rng, 1500, [60])[0], rng=0).regions
    assert regions
    assert all(own.examples.max() < 60 for own in regions)


def test_the_smallest_samples_and_bad_arguments():
    assert not sg.shifted_regions(np.zeros(4), np.zeros(4), rng=0).regions
    assert "No region" in str(sg.shifted_regions(np.arange(4), np.arange(5), rng=0))
    with pytest.raises(ValueError, match="at least 4 rows in y"):
        sg.shifted_regions(np.eye(5), np.eye(5)[:3])
    with pytest.raises(ValueError, match="alpha must be at least"):
        sg.shifted_regions(np.eye(5), np.eye(5), alpha=1e-9)


def messages(rng, size, new=()):
    rows, topics = traffic(rng, size, new)
    texts = [f"<b>a message</b> about topic {k}, number {rng.integers(10**9)}" for k in topics]
    return pd.DataFrame({"text": texts, "vector": list(rows)}).sample(frac=1, random_state=0)


def test_a_report_lists_the_regions_and_shows_texts_only_if_asked(rng, tmp_path):
    target = messages(rng, 600, (18, 18))
    target.iloc[:3, 1] = None
    report = pickle.loads(pickle.dumps(sg.compare(messages(rng, 700), target)))
    assert "more rows in 2 regions" in str(report)
    for region in report.features[0].regions:
        assert list(region.texts) == list(target.text.iloc[region.examples])
        assert target.index[region.examples].max() < 36
    for rows in (False, True):
        report.to_html(tmp_path / "page.html", rows=rows)
        page = (tmp_path / "page.html").read_text()
        assert "<circle" in page
        assert "<b>a message" not in page
        assert (
            ("about topic" in page)
            == ("about topic" in report.verdict().to_json(rows=rows))
            == rows
        )
    assert not sg.compare(messages(rng, 300), messages(rng, 300)).features[0].regions


def test_a_calibration_knows_regions_and_an_old_one_is_not_held_to_them(rng):
    reference = sg.Reference(messages(rng, 1000))
    reference.calibrate([messages(rng, 400) for _ in range(19)])
    batch = messages(rng, 400, [16])
    assert reference.compare(batch).shifted()
    for profile in reference._state.profiles:
        for key in [key for key in profile.departures if key.measure == "region"]:
            del profile.departures[key]
    scores = [reference.compare(messages(rng, 400)).calibration.score for _ in range(5)]
    assert np.median(scores) < 1.5


@pytest.mark.parametrize("kernel", [sg.Gaussian(3.0), sg.Energy(), sg.Linear()])
def test_each_prototype_lowers_the_mmd_most(kernel, rng):
    x = rng.normal(size=(60, 3)) + 4 * rng.integers(2, size=(60, 3))
    squares = cdist(x, x, "sqeuclidean")
    gram = {sg.Gaussian: np.exp(-squares / 18), sg.Energy: -(squares**0.5), sg.Linear: x @ x.T}
    gram, chosen = gram[type(kernel)], []

    def mmd2(row):
        rows = [*chosen, row]
        return gram[np.ix_(rows, rows)].mean() - 2 * gram[rows].mean()

    for _ in range(12):
        chosen.append(min(set(range(60)) - set(chosen), key=mmd2))
    assert sg.prototypes(x, 12, kernel=kernel).tolist() == chosen


def test_prototypes_are_different_rows():
    assert sorted(sg.prototypes(np.zeros((5, 2)), 5)) == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match="size=6 needs at least 6 rows"):
        sg.prototypes(np.eye(5), 6)


@pytest.mark.parametrize("value", [-999, 1e30])
def test_a_few_absurd_vectors_are_a_fault(value, rng):
    x, y = rng.normal(size=(2, 300, 64))
    x, y = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in (x, y))
    assert not sg.compare({"e": list(x)}, {"e": list(y.astype("float16"))}).shifted()
    y[:2] = value
    first = sg.compare({"e": list(x)}, {"e": list(y)}).findings[0]
    assert (first.kind, first.column, first.fails) == ("range", "e", True)
    assert "the length of e leaves" in first.text


def test_lists_of_one_float_are_compared(rng, tmp_path):
    x, y = rng.normal(size=(2, 300, 1))
    y[:40] += 6
    report = sg.compare({"e": list(x)}, {"e": list(y)})
    report.to_html(tmp_path / "page.html")
    assert report.features[0].regions[0].examples.max() < 40


def test_a_timeline_as_a_dict_holds_no_text(rng):
    timeline = sg.Reference(messages(rng, 300)).monitor([messages(rng, 300, [40])])
    assert timeline.reports[0].features[0].regions[0].texts
    assert "about topic" not in json.dumps(timeline.to_dict())
