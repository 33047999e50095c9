"""Public data as the logs of a model: a labelled reference, and batches that have shifted from it.

Each model is trained on rows that are in neither. Every table has the columns `score` (or one for
each class) and `label`, and the features.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import is_classifier
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support import public_data

BATCH_SIZE = 2000
Table = pd.DataFrame


class Study(NamedTuple):
    """Holds one reference and the batches that are compared with it."""

    data: str
    shift: str
    reference: Table
    batches: list[Table]
    metrics: tuple[str, ...] = ("accuracy",)

    @property
    def prediction(self) -> Any:
        names = [name for name in self.reference if name.startswith("score")]
        return names[0] if len(names) == 1 else {name.split("_")[1]: name for name in names}

    def without_features(self) -> Study:
        reference, *batches = (
            own.drop(columns=self.features) for own in (self.reference, *self.batches)
        )
        return self._replace(reference=reference, batches=batches)

    @property
    def features(self) -> list[str]:
        return [name for name in self.reference if not name.startswith(("score", "label"))]


def scorer(model: Any, training: Table, unseen: tuple[str, ...] = ()) -> Callable[[Table], Table]:
    """Return a function that adds the trained model's scores to a table."""
    inputs = [name for name in training if name not in ("label", *unseen)]
    model.fit(training[inputs], training["label"])

    def scored(table: Table) -> Table:
        if not is_classifier(model):
            return table.assign(score=model.predict(table[inputs]))
        scores = model.predict_proba(table[inputs])
        if scores.shape[1] == 2:
            return table.assign(score=scores[:, 1])
        return table.assign(**{f"score_{k}": scores[:, i] for i, k in enumerate(model.classes_)})

    return scored


def boosted() -> Any:
    return HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15, random_state=0)


def regressor() -> Any:
    return HistGradientBoostingRegressor(max_iter=60, max_leaf_nodes=15, random_state=0)


def linear() -> Any:
    return make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=500))


def thirds(table: Table) -> list[Table]:
    """Return random rows to train on, for the reference, and to draw batches from."""
    shuffled, size = table.sample(frac=1, random_state=0), len(table)
    return [shuffled[: size // 4], shuffled[size // 4 : size * 3 // 5], shuffled[size * 3 // 5 :]]


def at_most(table: Table, size: int = BATCH_SIZE) -> Table:
    return table.sample(min(size, len(table)), random_state=0)


def tilted(pool: Table, tilt: Any, rng: np.random.Generator) -> Table:
    """Return rows of the pool, drawn with odds that grow with `tilt`."""
    chances = expit(np.asarray(tilt, float))
    size = min(BATCH_SIZE, len(pool) // 3)
    return pool.iloc[rng.choice(len(pool), size, replace=False, p=chances / chances.sum())]


def resampled(data: str, table: Table, model: Any, columns: list[str], *metrics: str) -> Study:
    """Return batches that favour high or low values of a column, and so stay within the support."""
    training, reference, pool = thirds(table)
    scored, rng = scorer(model, training), np.random.default_rng(0)
    pool = scored(pool)
    ranks = [pool[name].astype(float).rank(pct=True).fillna(0.5) - 0.5 for name in columns]
    batches = [tilted(pool, slope * rank - 1, rng) for rank in ranks for slope in (-6, -3, 3, 6)]
    return Study(data, "resampled", scored(reference), batches, metrics or ("accuracy",))


def cut(data: str, table: Table, model: Any, column: str, *metrics: str) -> Iterator[Study]:
    """Yield references that lack one end of a column, and batches with 25% to 100% from there."""
    training, reference, pool = thirds(table)
    scored = scorer(model, training)
    low, high = table[column].quantile([0.3, 0.7])
    for lacks in (f"`{column}` < {low}", f"`{column}` > {high}"):
        inside, outside = pool.query(f"not {lacks}"), pool.query(lacks)
        size = min(BATCH_SIZE, len(outside))
        mixes = [(at_most(outside, n), at_most(inside, size - n)) for n in (size // 4, size)]
        batches = [scored(pd.concat(mix)) for mix in mixes]
        own = scored(reference.query(f"not {lacks}"))
        yield Study(data, "off the support", own, batches, metrics or ("accuracy",))


def moved(data: str, source: Table, targets: list[Table], model: Any, *metrics: str) -> Study:
    """Return another place or population, with the model and the reference from the first."""
    shuffled, half = source.sample(frac=1, random_state=0), len(source) // 2
    scored = scorer(model, shuffled[:half])
    batches = [scored(at_most(target)) for target in targets]
    return Study(data, "elsewhere", scored(shuffled[half:]), batches, metrics or ("accuracy",))


def later(data: str, table: Table, size: int) -> Iterator[Study]:
    """Yield later periods, after the reference's rows in their order and then shuffled."""
    scored = scorer(boosted(), table[:size])
    reference, starts = scored(table[size : 2 * size]), range(2 * size, len(table) - 1000, 2000)
    batches = [scored(table[start : start + BATCH_SIZE]) for start in starts]
    yield Study(data, "later", reference, batches)
    yield Study(data, "later, reference shuffled", at_most(reference, size), batches)


def read(name: str) -> Table:
    return pd.read_parquet(public_data.ROOT / "census_employment" / f"employment_MA_{name}.pq")


def tidied(table: Table) -> Table:
    table = table.rename(columns={"employed": "label", "predicted_probability": "score"})
    return table.drop(columns=["id", "year", "prediction"])


def distorted(table: Table) -> Table:
    """Return the census as a model would score it that is too sure of women, and doubts men."""
    return table.assign(score=expit(logit(table.score) * np.where(table.SEX == "2", 2, 0.5)))


def resplit() -> Iterator[Study]:
    """Yield the distorted model on many references, since the batches of one share its noise."""
    table = distorted(tidied(read("reference")))
    for seed in range(30):
        shuffled, rng = table.sample(frac=1, random_state=seed), np.random.default_rng(seed)
        reference, pool = shuffled[:12_000], shuffled[12_000:]
        batches = [tilted(pool, slope * (pool.SEX == "2") - 4, rng) for slope in (-3, 3)]
        yield Study(
            "census",
            "miscalibrated, 30 references",
            reference,
            batches,
            ("accuracy", "roc_auc", "f1"),
        )


def census() -> Iterator[Study]:
    first = tidied(read("reference"))
    after = tidied(read("analysis").merge(read("analysis_target"), on="id"))
    reference, three = first[:50_000], ("accuracy", "roc_auc", "f1")
    starts = np.linspace(0, len(after) - BATCH_SIZE, 32).astype(int)
    yield Study("census", "batches", reference, [after[s : s + BATCH_SIZE] for s in starts], three)
    subgroups = [
        "AGEP < 30", "AGEP > 55", "30 <= AGEP <= 55", "SEX == '1'", "SEX == '2'", "DIS == '1'",
        "NATIVITY == '2'", "MAR == '1'", "MAR == '3'", "RAC1P == '2'", "RAC1P == '6'",
        "SCHL == '21'",
    ]  # fmt: skip
    yield Study(
        "census", "subgroups", reference, [at_most(after.query(q)) for q in subgroups], three
    )

    # One model never saw four of the columns. The other is too sure of women, and doubts men.
    training, reference, pool = thirds(first)
    rng = np.random.default_rng(0)
    blinkered = scorer(boosted(), training, ("score", "SCHL", "DIS", "DREM", "SEX"))
    groups = ["DIS == '1'", "SCHL in ('21', '22')", "SCHL == '16'", "SEX == '2'"]
    for scored, favoured in ((blinkered, groups), (distorted, groups[-1:] * 4)):
        tilts = [slope * pool.eval(q) for q in favoured for slope in (-3, 3)]
        batches = [scored(tilted(pool, tilt - 4, rng)) for tilt in tilts]
        yield Study("census", "miscalibrated by subgroup", scored(reference), batches, three)
    plain = first.drop(columns="score")[:40_000]
    yield resampled("census", plain, boosted(), ["AGEP", "SCHL", "MAR"])
    yield from cut("census", plain, boosted(), "AGEP")


def housing() -> Iterator[Study]:
    table = pd.read_csv(public_data.ROOT / "california_housing" / "housing.csv.gz")
    region = table.pop("ocean_proximity")
    table = table.rename(columns={"median_house_value": "label"})
    columns = ["median_income", "latitude", "housing_median_age", "population"]
    yield resampled("housing", table, regressor(), columns, "mae", "rmse")
    yield from cut("housing", table, regressor(), "median_income", "mae")
    others = [table[region == name] for name in ("INLAND", "NEAR BAY", "NEAR OCEAN")]
    yield moved("housing", table[region == "<1H OCEAN"], others, regressor(), "mae", "rmse")


def wine() -> Iterator[Study]:
    white, red = (
        public_data.wine(colour).drop_duplicates().rename(columns={"quality": "label"})
        for colour in ("white", "red")
    )
    columns = ["alcohol", "volatile acidity", "pH"]
    yield resampled("wine", white, regressor(), columns, "mae", "rmse")
    white, red = (table.assign(label=(table.label >= 6).astype(int)) for table in (white, red))
    yield resampled("wine", white, boosted(), columns)
    yield from cut("wine", white, boosted(), "alcohol")
    yield moved("wine", white, [red], boosted())
    yield moved("wine", red, [white], boosted())


def calls() -> Table:
    table = pd.read_csv(
        public_data.ROOT / "bank_marketing" / "bank-additional-full.csv.gz", sep=";"
    )
    table["label"] = (table.pop("y") == "yes").astype(int)
    return table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))


def bank() -> Iterator[Study]:
    table = calls()
    yield resampled("bank", table, boosted(), ["age", "duration", "euribor3m"])
    yield from cut("bank", table, boosted(), "duration")
    yield from later("bank", table, 10_000)


def market() -> Table:
    table = pd.read_csv(public_data.ROOT / "electricity" / "elec.csv.gz")
    return table.rename(columns={"class": "label"})


def electricity() -> Iterator[Study]:
    table = market()
    yield resampled("electricity", table, boosted(), ["period", "nswprice", "nswdemand"])
    yield from cut("electricity", table, boosted(), "nswprice")
    yield from later("electricity", table, 7000)


def hospitals() -> dict[str, Table]:
    names = "age sex pain pressure cholesterol sugar ecg rate angina depression slope vessels thal"
    tables = {}
    for name in ("cleveland", "hungarian", "switzerland", "va"):
        path = public_data.ROOT / "heart_disease" / f"processed.{name}.data"
        table = pd.read_csv(path, names=[*names.split(), "label"], na_values="?")
        tables[name] = table.assign(label=(table.label > 0).astype(int))
    return tables


def heart() -> Iterator[Study]:
    first, *others = hospitals().values()
    everyone = pd.concat([first, *others], ignore_index=True)
    yield resampled("heart", everyone, linear(), ["age", "rate", "depression"])
    yield from cut("heart", everyone, linear(), "rate")
    yield moved("heart", first, others, linear())


def digits() -> Iterator[Study]:
    """Yield ten classes, from the 20 leading components of the source's pixels."""
    for names in (("USPS", "MNIST"), ("MNIST", "USPS")):
        both = list(map(public_data.digits, names))
        components = PCA(20, random_state=0).fit(both[0][0])
        source, target = (
            Table(components.transform(rows)).add_prefix("pc").assign(label=labels.astype(int))
            for rows, labels in both
        )
        yield resampled("digits", source, linear(), ["pc0", "pc1"])
        yield from cut("digits", source, linear(), "pc0")
        yield moved("digits", source, [target], linear())


DATA = {
    study.__name__: study
    for study in (census, resplit, housing, wine, bank, electricity, heart, digits)
}
DEVELOPMENT = ("census", "housing", "wine")
"""The data on which the rule for `trusted` was chosen."""
