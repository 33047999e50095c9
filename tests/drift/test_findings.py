import pickle

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._drift import rules
from shiftgauge._drift.signals import gaps, joint
from tests.support import SAVED, public_data
from tests.support.cases import plain_table


def orders(rng, n, drift=0.0):
    amount = rng.normal(size=n)
    return pd.DataFrame(
        {
            "amount": 50 + 10 * amount,
            "tax": amount + rng.normal(0, 0.5, n),
            "weather": rng.normal(drift, 1, n),
            "payment": rng.choice(["card", "cash", "bank"], n),
        }
    )


def every(step, column, value):
    return lambda y: y.assign(**{column: y[column].mask(y.index % step == 0, value)})


def failing(report):
    return [(finding.kind, finding.column) for finding in report.findings if finding.fails]


FAULTS = [
    (every(10, "amount", np.nan), "missing", "amount", "amount is missing in 10% of the target"),
    (every(25, "amount", -9999), "range", "amount", "of the target, down to -9999"),
    (every(5, "amount", 50), "range", "amount", "amount is exactly 50 in 20%"),
    (every(1, "amount", 50), "constant", "amount", "amount is stuck at 50"),
    (every(20, "payment", "wallet"), "new-value", "payment", "has a new value, 'wallet' (5%)"),
    (lambda y: y.assign(amount=y.amount * 100), "range", "amount", "in 100% of the target"),
    (lambda y: y.assign(tax=-y.tax), "dependence", ("amount", "tax"), "correlation 0.8"),
    (lambda y: y.iloc[np.arange(200) % 150], "duplicates", None, "repeated rows are 25%"),
    (lambda y: y[["weather"]], "absent", "amount", "amount is absent"),
]


@pytest.mark.parametrize(("fault", "kind", "column", "words"), FAULTS)
def test_a_fault_is_named_first_at_the_least_alpha(fault, kind, column, words, rng):
    report = sg.Reference(orders(rng, 1500)).compare(fault(orders(rng, 200)))
    assert failing(report)[0] == (kind, column)
    assert words in report.findings[0].text
    assert report.shifted(alpha=0.001, fail_on=[kind])
    assert not report.shifted(fail_on="added")
    assert report.shifted(min_shift=9) == (kind == "absent")


def test_a_volatile_column_hides_no_broken_one(rng):
    past = [orders(rng, 200, rng.normal(0, 1)) for _ in range(19)]
    reference = sg.Reference(orders(rng, 1500)).calibrate(past)
    batch = orders(rng, 200, drift=0.8)
    assert str(reference.compare(batch)).startswith("An ordinary difference")
    assert failing(reference.compare(batch.drop(columns="tax"))) == [("absent", "tax")]
    for fault, kind, column, _ in FAULTS:
        assert failing(reference.compare(fault(batch)))[0] == (kind, column)


@pytest.mark.slow
def test_the_level_of_the_whole_verdict(rng):
    def table(n):
        rare = {"city": rng.zipf(2, n).astype(str), "visits": rng.poisson(8, n)}
        frame = orders(rng, n).assign(**rare)
        return frame.assign(tax=frame.tax.mask(rng.random(n) < 0.03))

    alarms = [
        sg.compare(table(150), table(60), categorical="city", rng=seed).shifted(alpha=0.2)
        for seed in range(100)
    ]
    assert 9 <= sum(alarms) <= 32  # A binomial count leaves this range 1 time in 400.


def test_few_ordinary_batches_raise_the_level(rng):
    reference = sg.Reference(orders(rng, 300)).calibrate([orders(rng, 100) for _ in range(3)])
    assert "the level is 0.25" in " ".join(str(reference.compare(orders(rng, 100, 3))).split())


def test_a_column_that_is_gone_fails_and_one_that_is_added_does_not(rng):
    x = orders(rng, 100)
    y = x.drop(columns="tax").assign(tip=1.5)
    report = sg.compare(x, y)
    assert [finding.kind for finding in report.findings] == ["absent", "added"]
    assert failing(report) == [("absent", "tax")]
    assert "ignore=" in report.findings[0].text
    assert not sg.compare(x, y, ignore="tax").shifted()
    with pytest.raises(ValueError, match="'new-value'"):
        report.shifted(fail_on=["new_value"])


def test_format_1_judges_drift_by_its_sizes_and_still_fails_a_fault():
    reference = pickle.loads(pickle.dumps(sg.Reference.load(SAVED / "reference-1.zip")))
    assert not reference.compare(plain_table(80, 1)).shifted()
    assert reference.compare(plain_table(80, 30)).shifted()
    batch = plain_table(120, 0)
    batch["colour"][::4] = ["pink"] * 30
    report = reference.compare(batch)
    assert "Recalibrate" in report.notes[-1]
    assert report.calibration.n_as_large > 0
    assert failing(report) == [("new-value", "colour")]


@pytest.mark.parametrize("version", [2, 3])
def test_a_saved_file_opens_with_its_calibration(version):
    saved = sg.Reference.load(SAVED / f"reference-{version}.zip")
    fresh = sg.Reference(plain_table(120, 0), group_by="site")
    fresh.calibrate([plain_table(80, shift) for shift in (0, 0.5, 1)])
    found, expected = (each.compare(plain_table(80, 9)) for each in (saved, fresh))
    assert failing(found) == failing(expected) != []
    assert found.calibration.score == pytest.approx(expected.calibration.score, rel=1e-3)


def test_the_cached_size_is_the_direct_one(rng, monkeypatch):
    reference = sg.Reference(orders(rng, 400))
    batch = every(7, "payment", "wallet")(every(5, "tax", np.nan)(orders(rng, 100, 1)))
    batches = batch, batch.drop(columns="amount")
    direct = [reference.compare(each).mmd2 for each in batches]
    monkeypatch.setattr(joint, "FEWEST_ROWS", 0)
    assert [reference.compare(each).mmd2 for each in batches] == pytest.approx(direct, abs=1e-6)


def test_the_gap_by_chance_is_the_mean_over_splits(rng):
    codes = rng.integers(200, size=500)
    splits = [np.split(rng.permutation(codes), [300]) for _ in range(300)]
    counts = [np.array([np.bincount(side, minlength=200) for side in split]) for split in splits]
    mean = np.mean([gaps.observed("categorical", each) for each in counts])
    assert gaps._by_chance_in_categories(counts[0]) == pytest.approx(mean, abs=0.005)
    assert gaps.net("categorical", counts[0]) < 0.1 < 0.3 < mean


def test_explanations(rng):
    x, y = orders(rng, 400), orders(rng, 400)
    assert (
        sg.compare(x, every(20, "payment", "wallet")(y)).features[0].change.startswith("'wallet'")
    )
    rule = sg.compare(x, y.assign(payment="by " + y.payment)).rule
    assert (rule.text[:17], rule.h_divergence) == ("payment is one of", 2)
    assert rules.shortest_between(0.051819000000000004, 0.05183) == "0.05182"
    assert "below zero" in " ".join(str(sg.compare(x, x)).split())


@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        (every(40, "tax", np.nan), "tax is missing"),
        (every(40, "amount", -9999), "amount <= 0"),
        (every(20, "city", "Ys"), "city is 'Ys'"),
    ],
)
def test_the_rule_names_a_rare_fault_and_not_the_noise(fault, rule, rng):
    x, y = (orders(rng, n).assign(city=rng.integers(60, size=n)) for n in (1500, 200))
    x, y = (table.assign(city="c" + table.city.astype(str)) for table in (x, y))
    assert sg.compare(x, fault(y)).rule.text == rule


def test_no_rule_is_shown_if_no_column_differs(rng):
    x = orders(rng, 200)
    report = sg.compare(x, x.assign(tax=rng.permutation(x.tax)))
    assert failing(report)[0] == ("dependence", ("amount", "tax"))
    assert "rule" not in str(report)
    assert "single rule" not in report._repr_html_()


def test_one_cause_is_one_finding_unless_its_kind_is_asked_for(rng):
    x, y = orders(rng, 1500), orders(rng, 400)
    assert failing(sg.compare(x, every(25, "amount", -9999)(y))).count(("range", "amount")) == 1
    report = sg.compare(x, y.assign(amount=y.amount + 15, tax=-y.tax))
    assert failing(report) == [("column", "amount"), ("shift", None)]
    assert report.shifted(fail_on="dependence")
    assert report.shifted(fail_on="range")
    assert not report.shifted(fail_on="missing")


def test_a_new_code_among_a_few_numbers(rng):
    x, y = (pd.DataFrame({"zone": rng.choice([1, 2, 5], n)}) for n in (1500, 200))
    report = sg.compare(x, every(20, "zone", 3)(y))
    assert report.findings[0].text == "zone has a new value, 3 (5%)"


def test_repeated_rows_among_many_that_repeat_anyway(rng):
    def table(n):
        values = np.where(rng.random(n) < 0.4, rng.integers(600, size=n), 600 * rng.random(n))
        return pd.DataFrame({"value": values})

    x, y = table(5000), table(5000)
    once = y[y.value % 1 > 0]
    assert not sg.compare(x, y).shifted(fail_on="duplicates")
    twice = pd.concat([y.drop(once.index[:400]), once[400:800]])
    assert failing(sg.compare(x, twice))[0] == ("duplicates", None)


def test_a_doubled_batch_is_blamed_on_its_repeats(rng):
    reference = sg.Reference(orders(rng, 1000))
    for _ in range(3):
        batch = orders(rng, 150, drift=0.1)
        assert failing(reference.compare(pd.concat([batch, batch])))[0] == ("duplicates", None)


def test_an_alpha_that_few_rows_cannot_reach_is_said_to_be(rng, tmp_path):
    sg.compare(orders(rng, 5), orders(rng, 5)).to_html(tmp_path / "r.html", alpha=0.001)
    assert "no p can be under 0.00397" in (tmp_path / "r.html").read_text()  # That is 1 / 252.


def test_bars_have_round_edges_that_a_sentinel_does_not_stretch(rng):
    x, y = orders(rng, 500), every(25, "amount", -9999)(orders(rng, 500))
    feature = sg.compare(x, y).features[0]
    edges = np.array(feature._edges, float)
    assert 0 < edges[0] < 35 < 65 < edges[-1] < 100
    assert not (edges % 5).any()
    expected, _ = np.histogram(y.amount, [-np.inf, *edges, np.inf])
    assert [500 * bar.target for bar in feature._bars] == pytest.approx(expected)


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(-1, 1, 50) * 1.79e308,
        np.arange(50) * 5e-324,
        1 + np.arange(50) * 2.0**-52,
        np.r_[-np.inf, np.arange(48) / 7, np.inf],
        np.r_[np.zeros(5000), np.arange(30) / 7],
        np.arange(50, dtype="f2") * 1336,
        2**62 + np.arange(50),
    ],
)
def test_bars_hold_every_row_at_any_scale(values):
    report = sg.compare({"v": values}, {"v": values[::2]}, columns="v")
    assert np.sum([bar[1:] for bar in report.features[0]._bars], axis=0) == pytest.approx([1, 1])
    assert 'class="ticks"' in report._repr_html_()


def test_the_frame_the_notebook_and_a_page_without_rows(rng, tmp_path):
    report = sg.compare(orders(rng, 300), every(5, "tax", np.nan)(orders(rng, 300)))
    first = report.to_frame().to_pylist()[0]
    assert (first["column"], first["fails"], first["findings"]) == ("tax", True, ["missing"])
    assert "<body" not in report._repr_html_()
    assert "telling rows" not in report._repr_html_()
    report.to_html(tmp_path / "r.html", rows=True)
    assert "telling rows" in (tmp_path / "r.html").read_text()
    report.to_html(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "tax is missing in 20%" in page
    assert "telling rows" not in page


@pytest.mark.skipif(not public_data.ROOT.exists(), reason=public_data.ABSENT)
def test_a_stuck_price_among_volatile_weeks():
    table = pd.read_csv(public_data.ROOT / "electricity/elec.csv.gz").drop(columns="class")
    weeks = [table[336 * week : 336 * (week + 1)] for week in range(51)]
    reference = sg.Reference(pd.concat(weeks[:15])).calibrate(weeks[15:34])
    for week in weeks[34:]:
        report = reference.compare(week.assign(nswprice=table.nswprice[:5040].median()))
        assert ("constant", "nswprice") in failing(report)


def test_a_batch_with_nothing_to_compare_fails(rng):
    report = sg.Reference(orders(rng, 50)).compare({"other": [1.5, 2.5]})
    assert {kind for kind, _ in failing(report)} == {"absent"}
    assert "No column could be compared" in str(report)
    assert "amount is absent" in report._repr_html_()


def test_a_cell_of_another_type_fails_and_the_rest_is_compared(rng):
    y = orders(rng, 100).astype({"tax": str})
    y.loc[3, "tax"] = "ERR"
    report = sg.compare(orders(rng, 100), y)
    assert failing(report)[0] == ("type", "tax")
    assert len(report.features) == 4


def test_an_embedding_is_one_column_with_its_text_beside_it(rng):
    def table(shift):
        texts = [f"call {i} was about the bill, again" for i in range(100)]
        return {"vector": rng.normal(shift, size=(100, 16)).tolist(), "note": texts}

    report = sg.Reference(table(0)).compare(table(0.4))
    assert failing(report)[0] == ("column", "vector")
    assert report.target_rows[0].cells["note"].startswith("call")
    assert "vector has shifted" in report._repr_html_()
    assert "about the bill" not in report._repr_html_()
