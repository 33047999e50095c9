import errno
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftgauge as sg
from tests.support import SAVED
from tests.support.cases import customers, plain_table

FORMAT_1 = SAVED / "reference-1.zip"


def test_pvalues_equal_those_of_compare(rng):
    x, y = customers(rng, 200), customers(rng, 150, age=2, pro=0.3).assign(extra=1)
    found, expected = sg.Reference(x).compare(y).to_dict(), sg.compare(x, y).to_dict()
    assert found.pop("mmd2") != expected.pop("mmd2")
    assert found == expected


def test_sizes_are_on_one_scale(rng):
    x = rng.normal(size=300)
    frozen = sg.Reference(x)
    sizes = [frozen.compare(rng.normal(shift, size=300)).mmd2 for shift in (0, 0.5, 1, 2, 4)]
    assert sizes == sorted(sizes)
    y = rng.normal(1, size=100)
    assert_allclose(frozen.compare(np.tile(y, 30)).mmd2, frozen.compare(np.tile(y, 10)).mmd2, 0.01)


def test_a_linear_kernel_measures_the_gap_in_shares():
    frozen = sg.Reference({"c": ["a", "b"] * 500}, kernel=sg.Linear())
    assert_allclose(frozen.compare({"c": ["a", "new"] * 500}).mmd2, 2 * 0.5**2, 0.01)


def test_calibration(rng):
    def batch(age=None):
        return customers(rng, 400, age=rng.uniform(3, 6) if age is None else age)

    frozen = sg.Reference(customers(rng, 1000)).calibrate(batch() for _ in range(19))
    usual, unusual = frozen.compare(batch(4)), frozen.compare(batch(12))
    assert usual.pvalue < 0.05 < usual.calibration.pvalue
    assert str(usual).startswith("An ordinary difference")
    assert unusual.shifted()
    assert unusual.calibration.pvalue == 0.05
    assert not unusual.shifted(min_shift=1)
    partial = frozen.compare(batch().drop(columns="plan"))
    assert partial.calibration.n_batches == 19
    assert "Without 'plan'" in partial.notes[0]
    with pytest.raises(ValueError, match=r"past_batches\[1\] has no usable column 'plan'"):
        frozen.calibrate([batch(), batch().drop(columns="plan")])
    with pytest.raises(TypeError, match="list of tables"):
        frozen.calibrate(batch())
    assert frozen.compare(batch()).calibration.n_batches == 19


@pytest.mark.parametrize("kernel", [None, sg.Matern(scale=[1, 2], nu=2.5), sg.Polynomial()])
def test_saving_and_pickling(kernel, rng, tmp_path):
    x, y = (customers(rng, n).rename(columns={"age": ("a", 1)}) for n in (200, 100))
    frozen = sg.Reference(x, ignore="balance", kernel=kernel).calibrate([y[:50], y[50:]])
    frozen.save(tmp_path / "r")
    stored = pickle.dumps(frozen)
    assert b"shiftgauge._drift" not in stored
    for copy in (sg.Reference.load(tmp_path / "r"), pickle.loads(stored)):
        assert copy.kernel == frozen.kernel
        assert copy.compare(y).to_dict() == frozen.compare(y).to_dict()
    with zipfile.ZipFile(tmp_path / "r") as archive:
        assert b"about the bill" not in b"".join(map(archive.read, archive.namelist()))


def test_a_file_of_format_1_opens_and_keeps_its_scale():
    saved = sg.Reference.load(FORMAT_1)
    report = saved.compare(plain_table(80, 1))
    fresh = sg.Reference(plain_table(120, 0), group_by="site").compare(plain_table(80, 1))
    assert report.features[0].to_dict() == fresh.features[0].to_dict()
    assert report.left_out == {"day": "a timestamp", "site": "the groups"}
    # The file holds this batch's size as its first release measured it.
    assert report.calibration.n_batches == 3
    assert_allclose(report.mmd2, report.calibration.median, 0, 1e-6)
    assert_allclose(saved.compare(plain_table(80, 9)).mmd2, report.calibration.largest, 0, 1e-6)


def test_damage_is_refused_or_harmless(tmp_path, rng):
    whole, path, batch = FORMAT_1.read_bytes(), tmp_path / "r", plain_table(80, 1)
    expected = pickle.dumps(sg.Reference.load(FORMAT_1))
    for place in rng.choice(len(whole), 150, replace=False):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="damaged"):
            sg.Reference.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert pickle.dumps(sg.Reference.load(path)) == expected
        except ValueError as error:
            assert "damaged" in str(error)  # noqa: PT017
    assert sg.Reference.load(FORMAT_1).compare(batch).n_source == 120


def test_a_newer_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "r", "w") as archive:
        archive.writestr("shiftgauge-reference.json", json.dumps({"version": 4}))
    with pytest.raises(ValueError, match="version 4, from a newer shiftgauge"):
        sg.Reference.load(tmp_path / "r")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (path := tmp_path / "r").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*/r'"):
        sg.Reference([1.5, 2.5]).save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
