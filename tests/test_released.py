"""The two promises: released programs keep working, and stored files keep opening."""

import json
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

import shiftgauge as sg
from tests.support import public_data, release

RECORDS = sorted(path.parent for path in Path(__file__).parent.glob("saved/*/surface.json"))
SHARED = sorted(filter(Path.is_dir, public_data.ROOT.parent.glob("released/*")))
REMOVED = ("shiftgauge.estimate_target_error",)  # The changelog gives the upgrade step.
CHANGED_DEFAULTS = {"run_length", "rows", "scaling"}  # CHANGELOG.md has the upgrade step for each.
# scikit-learn warns when a newer version of it opens one of its own estimators.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
needs_numpy_2 = pytest.mark.skipif(np.__version__ < "2", reason="NumPy 2 wrote these pickles")


@pytest.fixture(params=RECORDS, ids=lambda folder: folder.name)
def record(request):
    return request.param


def read(path):
    return json.loads(path.read_text())


def assert_calls_still_work(released, present):
    for name, before in released.items():
        if name in REMOVED:
            continue
        now = {parameter[0]: parameter for parameter in present[name]}
        for place, parameter in enumerate(before):
            # A parameter that had no default may gain one.
            is_free = parameter[2] is None or parameter[0] in CHANGED_DEFAULTS
            kept = slice(2) if is_free else slice(None)
            assert now.pop(parameter[0])[kept] == parameter[kept], name
            if parameter[1] != "KEYWORD_ONLY":
                assert present[name][place][kept] == parameter[kept], name
        assert all(default is not None for _, _, default in now.values()), name


def assert_holds(found, stored):
    """Later releases may add keys."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-6, abs=1e-7)
    else:
        assert found == stored


def test_names_and_arguments(record):
    present = release.names(sg) | release.names(sg.bounds)
    assert_calls_still_work(read(record / "surface.json")["names"], present)


def test_the_losses(record):
    torch = pytest.importorskip("torch")
    assert_calls_still_work(read(record / "surface.json")["torch"], release.names(sg.torch))
    single, joint = pickle.loads((record / "losses.pickle").read_bytes())
    x, y = torch.tensor(release.X), torch.tensor(release.Y)
    assert single(x, y).item() == pytest.approx(sg.mmd2(x, y, kernel=sg.Laplace(2.0)))
    assert joint([x], [y]).item() == pytest.approx(sg.mmd2(x, y))


def test_flags_and_json_keys(record):
    surface = read(record / "surface.json")
    assert set(surface["flags"]) <= set(release.flags())
    assert set(surface["json"]) <= set(release.json_keys())


@needs_numpy_2
def test_pickles_open_and_pickle_again(record):
    instances = pickle.loads((record / "objects.pickle").read_bytes())
    for instance, stored in zip(instances, read(record / "values.json")["objects"], strict=True):
        for copy in (instance, pickle.loads(pickle.dumps(instance))):
            assert_holds(release.behaviour(copy), stored)
            assert str(copy)


def passes(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("shiftgauge-checkpoint.json"))["passes"]


@pytest.mark.parametrize("job", release.CHECKPOINTED)
def test_a_checkpoint_resumes_on_the_path_that_began_it(job, record, tmp_path):
    path = shutil.copy(record / f"{job}.ckpt", tmp_path)
    *finished, before = passes(path)
    with sg.config(checkpoint=path):
        found = release.CHECKPOINTED[job]()
    # An interval's limits are not those of the release, but its stored sums still give them.
    stored = read(record / "values.json")["jobs"][job]
    assert_holds(found, release.CHECKPOINTED[job]() if job == "margins" else stored)
    after = passes(path)[len(finished)]
    assert after["job"] == before["job"]
    assert after["done"] > before["done"] > 0


@needs_numpy_2
@pytest.mark.skipif(not SHARED, reason="the releases' own files are not beside the checkout")
@pytest.mark.parametrize("folder", SHARED, ids=lambda folder: folder.name)
def test_the_files_that_a_release_left_beside_the_checkout(folder):
    opened = {path.stem: pickle.loads(path.read_bytes()) for path in folder.glob("*.pickle")}
    assert opened["test"].mmd2 == read(folder / "values.json")["test"]
    assert "Shift found" in str(opened["report"])
    assert sg.Reference.load(folder / "reference.zip").kernel == opened["reference"].kernel

    pytest.importorskip("torch")
    present = release.names(sg) | release.names(sg.bounds) | release.names(sg.torch)
    present |= {flag: [] for flag in release.flags()}
    for name, before in read(folder / "surface.json").items():
        if name not in REMOVED:
            assert {p[0] for p in before if p[0][0] != "_"} <= {p[0] for p in present[name]}, name
