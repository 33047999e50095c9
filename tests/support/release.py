"""What a release offers and stores.

With a release installed, `python -m tests.support.release FOLDER` records it. test_released.py then
holds every later build to that record. The rows come from exact arithmetic, since a checkpoint
knows its inputs to the bit.
"""

import contextlib
import inspect
import io
import itertools
import json
import pickle
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import shiftgauge as sg
from shiftgauge._cli.main import main

COMMANDS = ("compare", "reference", "monitor", "forget", "show", "mmd", "info")


def rows(count, width, phase=0.0):
    cells = np.arange(count * width).reshape(count, width) + int(1000 * phase)
    return (cells * cells * 7919 + cells * 31) % 10007 / 5003 - 1 + phase / 4


X, Y = rows(40, 3), rows(30, 3, 2.0)
LABELS, DOMAINS = (X[:, 0] > 0).astype(int), np.repeat([1, -1], [40, 30])


def table(values):
    return {"a": values[:, 0], "b": values[:, 1], "plan": np.where(values[:, 2] > 0, "pro", "free")}


def members(prefix, owner, names):
    """Yield each public name under the owner, with the methods and fields of its classes."""
    for name in names:
        public = getattr(owner, name)
        yield f"{prefix}.{name}", public
        if inspect.isclass(public):
            ours = [base for base in public.__mro__ if base.__module__.startswith("shiftgauge")]
            for base in ours:
                for key in (*vars(base), *inspect.get_annotations(base)):
                    if not key.startswith("_"):
                        yield f"{prefix}.{name}.{key}", getattr(public, key, None)


def parameters(public):
    """Return each parameter's name, its kind, and its default as text or None if it has none."""
    is_error = inspect.isclass(public) and issubclass(public, Exception)
    if is_error or not (inspect.isroutine(public) or inspect.isclass(public)):
        return []
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(public).parameters.values()
        if not p.name.startswith("_")
    ]


def names(module):
    return {k: parameters(v) for k, v in members(module.__name__, module, module.__all__)}


def printed(*line):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
        main([str(word) for word in line])
    return out.getvalue()


def flags():
    return [
        f"shiftgauge {command} {flag}"
        for command in COMMANDS
        for flag in sorted(set(re.findall(r"--[a-z][a-z-]+", printed(command, "--help"))))
    ]


def key_paths(prefix, value):
    """Yield the path of every key in a JSON value, but for those that name the user's columns."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(prefix, item)
    elif isinstance(value, dict) and not prefix.endswith(("cells", "left_out")):
        for key, item in value.items():
            yield f"{prefix}.{key}"
            yield from key_paths(f"{prefix}.{key}", item)


def json_keys():
    with tempfile.TemporaryDirectory() as folder:
        a, b, saved = (Path(folder) / name for name in ("a.npz", "b.npz", "a.ref"))
        np.savez(a, u=X[:, 0], v=X[:, 1], side=LABELS)
        np.savez(b, u=Y[:, 0], v=Y[:, 1], side=LABELS[:30])
        printed("reference", a, "--out", saved, "--calibrate", b)
        lines = {
            "compare": ["compare", a, b, "--rows"],
            "calibrated": ["compare", saved, b, "--rows"],
            "split": ["compare", a, "--split-by", "side", "--rows"],
            "mmd": ["mmd", a, b, "--pvalue"],
            "info": ["info"],
        }
        outputs = {name: json.loads(printed(*line, "--json")) for name, line in lines.items()}
    return sorted({path for name, output in outputs.items() for path in key_paths(name, output)})


def objects():
    """Return an instance of each public class that does not need PyTorch."""
    model = KNeighborsClassifier(1).fit(X[:20], LABELS[:20])
    pooled, classes = np.vstack([X, Y]), np.r_[LABELS, np.full(30, -1)]
    reference = sg.Reference(table(X)).calibrate([table(rows(30, 3, p)) for p in (0.1, 0.2)])
    radial = [sg.Gaussian((1, 2)), sg.Laplace(metric="manhattan"), sg.Matern(1.5, nu=2.5)]
    return [
        *radial,
        *[sg.InverseMultiquadric(scale=2), sg.Energy(0.5), sg.Linear(), sg.Polynomial(2)],
        reference,
        reference.compare(table(Y)),
        sg.info(),
        sg.mmd_test(X, Y, n_resamples=19, rng=0),
        sg.hsic_test(X[:30], Y, n_resamples=19, rng=0),
        sg.feature_tests(X, Y, rng=0),
        sg.mmd_interval(X, Y),
        sg.relative_mmd_test(X, Y, Y + 1),
        sg.rank(X, [Y, Y + 1]),
        sg.h_divergence(X, Y),
        sg.h_divergence(X, Y, hypotheses=[model]),
        sg.proxy_a_distance(X, Y, rng=0),
        sg.discriminator_distance(X, Y, rng=0),
        sg.fit_hypothesis(X, LABELS, Y, hypotheses="stumps", joint_error=0.1),
        sg.target_error_bound(model, X, LABELS, Y, hypotheses="stumps", joint_error=0.1),
        sg.target_error_bound(model, X, LABELS, Y, method="critic"),
        sg.bounds.optimal_source_weights([100, 1000], [0, 0.1], complexity=2),
        sg.witness(X, Y),
        sg.MeanEmbedding(X),
        sg.CovarianceOperator(X[:30], Y),
        sg.ConditionalEmbedding().fit(X[:30], Y),
        sg.TCA(n_components=2).fit(pooled, sample_domain=DOMAINS),
        sg.JDA(n_components=2).fit(pooled, classes, sample_domain=DOMAINS),
        sg.AdaptedClassifier(sg.TCA(n_components=2), model).fit(X, LABELS, X_target=Y),
        sg.MultilinearMap(n_components=4, random_state=0).fit(X[:30], Y),
    ]


def behaviour(stored):
    """Return what an object computes or holds, as plain values."""
    uses = {
        sg.Kernel: lambda: sg.mmd2(X, Y, kernel=stored),
        sg.Reference: lambda: stored.compare(table(Y)).mmd2,
        sg.KernelFunction: lambda: stored(Y[:3]).tolist(),
        sg.CovarianceOperator: lambda: stored.hs_norm(),
        (sg.ConditionalEmbedding, sg.AdaptedClassifier): lambda: stored.predict(Y[:3]).tolist(),
        (sg.TCA, sg.JDA): lambda: stored.transform(Y[:3]).tolist(),
        sg.MultilinearMap: lambda: stored.transform(X[:3], Y[:3]).tolist(),
        object: lambda: stored.to_dict(),
    }
    return next(use for kind, use in uses.items() if isinstance(stored, kind))()


def pair(width, dtype=np.float64):
    return rows(1100, width).astype(dtype), rows(900, width, 0.5).astype(dtype)


def unseeded():
    sg.feature_tests(X[:, 0], Y[:, 0])
    return sg.mmd2(*pair(2), estimator="block", block_size=900)


CHECKPOINTED = {
    "wide-float32": lambda: sg.mmd2(*pair(256, np.float32)),
    "linear": lambda: sg.mmd2(*pair(8, np.float32), kernel=sg.Linear()),
    "one-column": lambda: sg.mmd2(*pair(1), kernel=sg.Energy()),
    "weights": lambda: sg.mmd2(*pair(3), x_weights=np.arange(1, 1101)),
    "margins": lambda: sg.mmd_interval(*pair(3)).high,
    "matmul": lambda: float(sg.kernel_matmul(*pair(3), np.arange(900) % 7).mean()),
    "unseeded": unseeded,
}


def interrupt(job, path):
    """Leave the job's checkpoint half done. A racing clock makes every tile report its progress."""

    def stop(done, total):
        if total / 2 < done < total:
            raise KeyboardInterrupt

    with (
        mock.patch("time.monotonic", side_effect=itertools.count()),
        contextlib.suppress(KeyboardInterrupt),
        sg.config(checkpoint=path, progress=stop),
    ):
        job()


def record(folder):
    surface = {"names": names(sg) | names(sg.bounds), "torch": names(sg.torch)}
    surface |= {"flags": flags(), "json": json_keys()}
    instances = objects()
    for name, job in CHECKPOINTED.items():
        interrupt(job, folder / f"{name}.ckpt")
    values = {"objects": list(map(behaviour, instances))}
    values["jobs"] = {name: job() for name, job in CHECKPOINTED.items()}
    losses = [sg.torch.MMDLoss(kernel=sg.Laplace(2.0)), sg.torch.JointMMDLoss()]
    (folder / "objects.pickle").write_bytes(pickle.dumps(instances))
    (folder / "losses.pickle").write_bytes(pickle.dumps(losses))
    (folder / "surface.json").write_text(json.dumps(surface) + "\n")
    (folder / "values.json").write_text(json.dumps(values) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
