"""What a saved or pickled detector gives away of its reference and its stream."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import shiftgauge as sg

SALARIES = np.random.default_rng(3).lognormal(11, 0.4, 400).round(2)


def saved(detector, path):
    """Return the file's arrays, and all the bytes of the file and of a pickle."""
    detector.save(path)
    with zipfile.ZipFile(path) as archive:
        contents = b"".join(map(archive.read, archive.namelist()))
    with np.load(path) as arrays:
        found = {name: arrays[name] for name in arrays.files if not name.endswith(".json")}
    return found, contents + pickle.dumps(detector)


@pytest.mark.parametrize(
    "reference",
    [
        SALARIES,
        {"salary": SALARIES},
        {"salary": SALARIES, "bonus": np.where(np.arange(400) < 3, SALARIES, np.nan)},
        {"salary": np.where(np.arange(400) < 1, SALARIES, 0)},
        np.where(np.arange(400) < 1, SALARIES, 0),
    ],
    ids=["array", "table", "nearly empty", "one among zeros", "array of one among zeros"],
)
def test_no_value_of_the_reference_is_kept(reference, tmp_path):
    arrays, _ = saved(sg.Detector(reference, false_alarm_every=50), tmp_path / "d")
    in_units = arrays["landmarks"].T * arrays["kernel_scale"] + arrays["centre"]
    held = [*arrays.values(), in_units, arrays["centre"] * len(SALARIES)]
    numbers = np.unique(np.concatenate([own.ravel() for own in held]))
    assert abs(numbers[:, None] - SALARIES).min() > 0.05


def test_no_landmark_is_a_row(rng, tmp_path):
    rows = rng.normal(size=(600, 12))
    arrays, _ = saved(sg.Detector(rows, false_alarm_every=50), tmp_path / "d")
    landmarks = arrays["landmarks"].T * arrays["kernel_scale"] + arrays["centre"]
    assert cdist(landmarks, rows).min() > 1


def test_rare_labels_and_columns_that_are_left_out_are_not_kept(rng, tmp_path):
    illness = rng.choice(["asthma", "flu"], 400).astype(object)
    illness[[7, 90, 200, 333, 390]] = ["kuru", *["rabies"] * 4]
    emails = [f"person{row}@example.org" for row in np.arange(400).clip(20) % 300]
    table = pd.DataFrame({"email": emails, "illness": illness, "salary": SALARIES})
    detector = sg.Detector(table, false_alarm_every=500)
    detector.update({"email": "new@example.org", "illness": "mumps", "salary": 5e4})
    _, contents = saved(detector, tmp_path / "d")
    assert b"asthma" in contents
    assert not [word for word in (b"kuru", b"rabies", b"mumps", b"example") if word in contents]
    assert detector.update(table[:40].assign(illness="kuru")).columns == ("illness",)


def test_the_latest_rows_are_kept_only_as_rounded_sums(rng, tmp_path):
    detector = sg.Detector(rng.normal(size=(2000, 2)), false_alarm_every=3000)
    assert detector.update(rng.normal(size=(600, 2))) is None
    arrays, _ = saved(detector, tmp_path / "d")
    assert np.count_nonzero(arrays["recent"].any(axis=1)) < 50
    assert not (arrays["recent"] * 16 % 1).any()

    assert detector.update(np.full((30, 2), 9.0))
    arrays, _ = saved(detector, tmp_path / "d")
    assert not arrays["recent"].any()
    assert not arrays["averages"].any()


def test_a_coarse_range_still_tells_what_is_outside_it():
    detector = sg.Detector({"salary": SALARIES}, false_alarm_every=1000)
    for value in (-1, 3 * SALARIES.max()):
        detector.reset()
        assert detector.update({"salary": [value] * 6}).columns == ("salary",)
