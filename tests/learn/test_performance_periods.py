"""A day is a narrow slice of a year, and its estimate earns trust from earlier ones."""

import numpy as np
import pandas as pd
from scipy.special import expit

import shiftgauge as sg
from tests.support import logged
from tests.support.logged import NAMES, accuracy, unlabeled


def day(rng, size, *, luck=0.0, heat=0.0):
    """Return rows that share the day's weather. `luck` moves their outcomes, and is not logged."""
    weather, x = rng.normal(size=3).clip(-2, 2) + np.array([heat, 0, 0]), rng.normal(size=size)
    logits = 2 * x + 0.5 * weather.sum()
    labels = rng.random(size) < expit(logits * np.exp(rng.normal(0, luck)))
    slow = weather + rng.normal(0, 0.05, (size, 3))
    return pd.DataFrame(slow, columns=["heat", "wind", "rain"]).assign(
        x=x, score=expit(logits), label=labels.astype(int)
    )


def estimates(reference, days):
    found = [reference.compare(unlabeled(own)).performance for own in days]
    covered = [
        own.low <= accuracy(table) <= own.high for own, table in zip(found, days, strict=True)
    ]
    return np.mean([own.trusted for own in found]), np.mean(covered), found


def year(rng, **options):
    return sg.Reference(pd.concat(day(rng, 40, **options) for _ in range(150)), **NAMES)


def test_an_ordinary_day_is_trusted_and_unseen_weather_is_not(rng):
    reference = year(rng)
    trusted, covered, found = estimates(reference, [day(rng, 400) for _ in range(15)])
    assert trusted > 2 / 3
    assert covered > 0.9
    assert np.median([own.high - own.low for own in found]) < 0.15
    hot = reference.compare(unlabeled(day(rng, 400, heat=6))).performance
    assert not hot.trusted
    assert "heat" in hot.reasons[0]


def test_days_that_stray_widen_the_interval(rng):
    trusted, covered, _ = estimates(
        year(rng, luck=0.4), [day(rng, 600, luck=0.4) for _ in range(20)]
    )
    assert trusted > 2 / 3
    assert covered > 0.9


def test_labelled_calibration_batches_set_the_interval_and_are_saved(rng, tmp_path):
    def batch():  # The reference is shuffled, so it cannot show that days differ.
        return logged.binary(rng, 600, flip=rng.choice([0.02, 0.28]))

    reference = sg.Reference(logged.binary(rng, 3000, flip=0.15), **NAMES)
    days = [batch() for _ in range(15)]
    assert estimates(reference, days)[1] < 0.5
    reference.calibrate([batch() for _ in range(19)])
    reference.save(tmp_path / "reference")
    trusted, covered, found = estimates(sg.Reference.load(tmp_path / "reference"), days)
    assert min(trusted, covered) > 0.9
    assert found[0] == reference.compare(unlabeled(days[0])).performance
    reference.calibrate([unlabeled(batch()) for _ in range(19)])
    assert estimates(reference, days)[1] < 0.5
