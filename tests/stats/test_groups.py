import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist

import shiftgauge as sg
from shiftgauge._cli.main import main
from tests.support import reference

SIZES = {"ntc": 400, "same": 30, "hit": 35, "one": 1, "two": 2, "large": 300}


@pytest.fixture
def cells(rng):
    labels = rng.permutation(np.repeat(list(SIZES), list(SIZES.values())))
    x = rng.normal(size=(len(labels), 6))
    x[labels == "hit"] += 1.5
    return x, labels


def by_name(tests, field):
    return dict(zip(tests.names, getattr(tests, field), strict=True))


@pytest.mark.parametrize("control", ["ntc", ["ntc", "large"], None])
@pytest.mark.parametrize("kernel", [None, sg.Energy(), sg.Linear(), sg.Laplace([1, 4])], ids=repr)
def test_each_mmd_is_the_unbiased_one(cells, control, kernel):
    x, labels = cells
    tests = sg.group_tests(x, labels, control=control, kernel=kernel, rng=0)
    assert by_name(tests, "sizes") == {k: n for k, n in SIZES.items() if k not in (control or "")}
    for name, found in by_name(tests, "mmd2").items():
        others = np.isin(labels, control) if control else labels != name
        if name == "one":
            assert np.isnan(
                [found, by_name(tests, "pvalues")[name], by_name(tests, "qvalues")[name]]
            ).all()
        else:
            assert_allclose(found, reference.mmd2(x[others], x[labels == name], tests.kernel), 1e-9)
    assert by_name(tests, "pvalues")["hit"] < 1e-8
    assert by_name(tests, "fitted")["hit"]
    tested = ~np.isnan(tests.pvalues)
    assert_allclose(tests.qvalues[tested], stats.false_discovery_control(tests.pvalues[tested]))


def test_the_e_distance_and_the_default_bandwidth(cells):
    x, labels = cells
    a, b = x[labels == "ntc"], x[labels == "hit"]
    found = by_name(sg.group_tests(x, labels, control="ntc", kernel=sg.Energy()), "mmd2")["hit"]
    assert_allclose(found, 2 * cdist(a, b).mean() - pdist(a).mean() - pdist(b).mean())
    assert_allclose(sg.group_tests(x, labels, control="ntc").kernel.sigma, np.median(pdist(a)))


@pytest.mark.parametrize("size", [5, 37, 200])
def test_pvalues_are_near_those_of_a_permutation_test(size, rng):
    labels = np.append(np.full(800, -1), np.arange(12).repeat(size))
    x = rng.normal(size=(len(labels), 4)) + (labels[:, None] >= 0) * 0.6 / size**0.5
    tests = sg.group_tests(x, labels, control=-1, rng=0)
    options = {"kernel": tests.kernel, "n_resamples": 3999, "run_length": None, "rng": 0}
    expected = [sg.mmd_test(x[:800], x[labels == g], **options).pvalue for g in tests.names]
    assert_allclose(tests.pvalues, expected, 0.25, 0.05)


def test_the_level_of_many_groups(rng):
    labels = np.append(np.full(500, -1), np.arange(4000).repeat(12))
    pvalues = sg.group_tests(rng.standard_t(2, (len(labels), 4)), labels, control=-1, rng=0).pvalues
    assert 0.035 < np.mean(pvalues <= 0.05) < 0.065
    assert np.mean(pvalues <= 0.001) <= 0.002


def test_a_few_rows_of_a_kind_that_the_control_lacks_prove_little(rng):
    labels = np.repeat(["control", "odd"], [500, 20])
    x = rng.normal(size=(520, 3))
    x[-3:] += 1000
    (pvalue,) = sg.group_tests(x, labels, control="control", kernel=sg.Energy(), rng=0).pvalues
    assert 0.05 * stats.hypergeom(520, 3, 20).pmf(3) < pvalue < 1e-3


def test_equal_rows_show_nothing():
    labels = np.repeat([0, 1, 2], [400, 20, 200])
    for kernel in (None, sg.Energy()):
        tests = sg.group_tests(np.ones((620, 3), "f4"), labels, control=0, kernel=kernel)
        assert_array_equal(tests.pvalues, 1)


def test_strata_take_out_a_batch_effect(rng):
    labels = np.append(np.full(900, -1), np.arange(30).repeat(40))
    batch = (rng.random(len(labels)) < np.where(labels < 0, 0.4, 0.8)).astype(int)
    batch[labels == 29] = 7
    x = rng.normal(size=(len(labels), 4)) + 3 * batch[:, None] + 1.5 * (labels == 0)[:, None]
    with pytest.warns(UserWarning, match="no control are left out: 7"):
        tests = sg.group_tests(x, labels, control=-1, strata=batch, rng=0)
    assert np.flatnonzero(tests.qvalues < 0.05).tolist() == [0]
    assert np.isnan(tests.pvalues[29])
    assert abs(tests.mmd2[1:29].mean()) < 0.02 * tests.mmd2[0]
    assert (sg.group_tests(x, labels, control=-1, rng=0).qvalues < 0.05).all()


def test_every_kind_of_input_gives_the_same(cells, tmp_path):
    x, labels = cells
    x[x < 0] = 0
    np.save(tmp_path / "x.npy", x)
    frame = pd.DataFrame(x).add_prefix("pc").assign(gene=pd.Categorical(labels))
    named = frame.assign(barcode=[f"cell-{i:06d}" for i in range(len(x))])
    expected = sg.group_tests(x, labels, control="ntc", rng=0)
    inputs = [(sparse.csc_array(x), list(labels)), (np.load(tmp_path / "x.npy", "r"), frame.gene)]
    for rows, groups in [*inputs, (frame, "gene"), (named, "gene")]:
        with sg.config(threads=1, memory="50kB" if rows is inputs[0][0] else None):
            found = sg.group_tests(rows, groups, control="ntc", rng=0)
        assert found.names == expected.names
        assert_allclose([found.mmd2, found.pvalues], [expected.mmd2, expected.pvalues], 1e-6)
    assert list(found.left_out) == ["barcode"]
    assert pickle.loads(pickle.dumps(found)).to_dict() == found.to_dict()
    json.dumps(found.to_dict(), allow_nan=False)


def test_a_mixed_table_is_encoded(rng):
    store = np.arange(20).repeat(100)
    paid = np.where(rng.random(2000) < np.where(store == 3, 0.9, 0.3), "cash", "card")
    table = {"store": store, "amount": rng.lognormal(9, 1, 2000), "paid": paid}
    tests = sg.group_tests(table, "store", rng=0)
    assert tests.names[tests.pvalues.argmin()] == 3
    assert tests.to_frame()["group"].to_pylist() == list(range(20))


@pytest.mark.parametrize(
    ("labels", "control", "message"),
    [
        ("aabb", "c", "no row has the control's label 'c'; there are 'a', 'b'"),
        (["a", "a", None, "b"], "a", r"missing value \(None\) in groups at row 2"),
        ("abbb", "a", "control needs at least 2 rows, and has 1"),
        ("aaaa", "a", "no group to compare"),
        ("aaaa", None, "no group to compare"),
        ("aab", "a", "one value for each of the 4 rows"),
    ],
)
def test_bad_labels_are_named(labels, control, message):
    with pytest.raises(ValueError, match=message):
        sg.group_tests(np.arange(4.0), list(labels), control=control)


def test_the_command(cells, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, labels = cells
    genes = np.where(labels == "hit", "<b>KLF1", np.where(labels == "ntc", "007", labels))
    frame = pd.DataFrame(x).add_prefix("pc").assign(gene=genes)
    frame.to_csv("cells.csv", index=False)
    words = "groups cells.csv --by gene --control 007 --kernel energy"
    assert main(f"{words} --out hits.tsv --html hits.html".split()) == 0
    assert capsys.readouterr().out.splitlines()[2].startswith("<b>KLF1")
    expected = sg.group_tests(x, genes, control="007", kernel=sg.Energy(), rng=0)
    assert_allclose(pd.read_table("hits.tsv").pvalue, expected.pvalues, 1e-6)
    assert "<b>&lt;b&gt;KLF1</b>" in (tmp_path / "hits.html").read_text("utf-8")
    assert main(f"{words} --out cells.csv".split()) == 2
    frame.assign(gene=["", *genes[1:]]).to_csv("cells.csv", index=False)
    assert main(words.split()) == 2
    assert "'gene' has no label at line 2" in capsys.readouterr().err


def donors(rng, sizes, shift=0.0):
    x_groups, y_groups = (np.arange(len(own)).repeat(own) for own in sizes)
    effects = rng.normal(size=(300, 4))
    x, y = (rng.normal(size=(len(own), 4)) + effects[own] for own in (x_groups, y_groups))
    return x, y + shift, {"x_groups": x_groups, "y_groups": y_groups}


def test_paired_donors_swap_their_sides(rng):
    x, y, groups = donors(rng, ([3] * 6, [3] * 6), 0.3)
    kernel, of_row, every = sg.Gaussian(3.0), groups["x_groups"], []
    for swapped in itertools.product([False, True], repeat=6):
        is_swapped = np.array(swapped)[of_row, None]
        a, b = np.where(is_swapped, y, x), np.where(is_swapped, x, y)
        apart = of_row[:, None] != of_row
        within = sum(reference.gram(z, z, kernel)[apart].mean() for z in (a, b))
        every.append(within - 2 * reference.gram(a, b, kernel).mean())
    test = sg.mmd_test(x, y, kernel=kernel, **groups)
    assert_allclose(sorted([test.statistic, *test.null_distribution]), sorted(every), 0, 1e-13)
    assert test.pvalue == np.mean(np.array(every) >= every[0] - 1e-13)


@pytest.mark.parametrize(
    "sizes",
    [([40] * 8, [40] * 8), ([90] * 8, [15] * 8), ([30] * 9, [30] * 12), ([3] * 200, [4] * 200)],
)
def test_paired_donors_show_a_small_shift(sizes, rng):
    x, y, groups = donors(rng, sizes, 0.8)
    assert sg.mmd_test(x, y, **groups, rng=0).pvalue < 0.05


def test_donors_of_unlike_sizes_keep_their_power(rng):
    def pvalue():
        x, y, groups = donors(rng, ([60] * 8, [6] * 16), 1.3)
        own = groups["y_groups"] >= 8
        return sg.mmd_test(
            x, y[own], x_groups=groups["x_groups"], y_groups=groups["y_groups"][own], rng=rng
        ).pvalue

    assert np.mean([pvalue() <= 0.05 for _ in range(20)]) >= 0.7


def test_a_shift_in_one_stratum_is_found_and_named(rng):
    a, b = (np.where(rng.random(400) < share, "night", "day") for share in (0.2, 0.6))
    x, y = (rng.normal(size=(400, 5)) + 6 * (own == "night")[:, None] for own in (a, b))
    y[b == "night", 0] += 1.5 * rng.normal(size=np.sum(b == "night"))
    test = sg.mmd_test(x, y, x_strata=a, y_strata=b, rng=0)
    assert (test.worst_stratum, test.pvalue < 0.05) == ("night", True)
    assert sg.mmd_test(x, y, rng=0).worst_stratum is None


def test_pairwise_marks_a_small_sample_and_goes_on(rng):
    x, y = rng.normal(size=(2, 20, 3))
    found = sg.pairwise_mmd2([x, x[:1], y, x[:0]])
    assert_array_equal(np.isnan(found), np.logical_or.outer(*[[0, 1, 0, 1]] * 2))
    assert_allclose(found[0, 2], sg.mmd2(x, y))
    assert not np.isnan(sg.pairwise_mmd2([x, x[:1]], estimator="biased")).any()


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
@pytest.mark.parametrize("memory", [None, "20kB"])
def test_sparse_rows_serve_as_samples(kind, memory, rng):
    x, y = (rng.poisson(0.2, (n, 30)).astype(np.float32) for n in (150, 120))
    calls = [
        sg.mmd2,
        sg.kid,
        sg.gram,
        sg.median_distance,
        lambda a, b: sg.mmd_test(a, b, rng=0).statistic,
        lambda a, b: sg.mmd_interval(a, b).high,
        lambda a, b: sg.witness(a, b)(b),
        lambda a, b: sg.mmd2_gradient(a, b)[0],
        lambda a, b: sg.hsic(a, a),
        lambda a, b: sg.pairwise_mmd2([a, b, x]),
        lambda a, b: sg.kernel_matmul(a, b, y),
        lambda a, b: sg.mmd2(a, b, kernel=sg.Linear(), estimator="biased"),
    ]
    for call in calls:
        with sg.config(memory=memory):
            assert_allclose(call(kind(x), kind(y)), call(x, y), 1e-4, 1e-6)
    x[7, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in x at row 7, column 3"):
        sg.mmd2(kind(x), y)
