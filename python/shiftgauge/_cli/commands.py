"""The commands. Each turns its flags into calls of the public API, and returns its exit status."""

from __future__ import annotations

import dataclasses
import importlib.util
import json
import os
from argparse import Namespace
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import shiftgauge as sg
from shiftgauge._cli.arguments import KERNELS, escaped

_LISTS = "columns", "ignore", "categorical", "embeddings", "given", "by"
_OF_ROWS = "exact_labels", "group_by", "run_length"
_OF_MODEL = "prediction", "label", "metric", "threshold"
_OF_PERIODS = "time", "every", "time_zone", "date_order", "time_format"
_CONNECTING = 10  # seconds
_MOST_UNSKETCHED = 4096  # rows


def compare(given: Namespace) -> int:
    if (given.b is None) == (given.split_by is None):
        raise ValueError("compare takes two files, or one file and --split-by COLUMN")
    _require_outputs(given, ["html", "metrics"], [given.a, given.b, given.policy])
    needs_model = bool(_stated(given, *_OF_MODEL, "max_drop"))
    if needs_model and given.split_by is not None:
        raise ValueError("a model's metric needs a reference and a batch, and not --split-by")
    if given.by and given.split_by is not None:
        raise ValueError("--by judges the segments of two tables, and --split-by splits one table")
    source, reports = _file(given, given.a, first=True), dict[Any, sg.Report]()
    if needs_model or sg.Reference.is_saved_in(given.a):
        reports[None] = _reference(given).compare(_file(given, given.b), rng=given.seed)
    elif given.b is None:
        options = _options(given, source)
        reports |= sg.compare_split(source, given.split_by, **options, rng=given.seed)
    else:
        target = _file(given, given.b)
        reports[None] = sg.compare(
            source, target, **_options(given, source, target), rng=given.seed
        )

    verdicts = [report.verdict(**_limits(given)) for report in reports.values()]
    if given.json:
        for values, verdict in zip(reports, verdicts, strict=True):
            sides = dict(zip(("source", "target"), values or (), strict=False))
            print(json.dumps(sides | json.loads(verdict.to_json(rows=given.rows))))
    else:
        print("\n\n".join(verdict.summary(gate=_is_gate(given)) for verdict in verdicts))
    if given.html:
        verdicts[0].to_html(given.html, *verdicts[1:], rows=given.rows)
    if given.metrics:
        verdicts[0].to_metrics(given.metrics, *verdicts[1:])
    return int(_is_gate(given) and any(verdict.shifted for verdict in verdicts))


def reference(given: Namespace) -> int:
    batches, cutting = given.calibrate or [], _stated(given, *_OF_PERIODS)
    if cutting and not batches:
        raise ValueError("--every cuts the log of ordinary rows; name that with --calibrate")
    # A reference that is calibrated anew may replace its own file.
    source = None if sg.Reference.is_saved_in(given.a) else given.a
    _require_outputs(given, ["out"], [source, *batches])
    made = _reference(given)
    if batches:
        made.calibrate([_file(given, path) for path in batches], **cutting)
    made.save(given.out)
    print(f"Saved {escaped(given.out)}: {made.summary()}")
    return 0


def monitor(given: Namespace) -> int:
    import filelock

    if not given.files and not (given.labels and given.history):
        raise ValueError("monitor needs a log's FILE, unless it brings --labels to a --history")
    inputs = [given.a, *given.files, *(given.labels or ()), given.policy]
    _require_outputs(given, ["history", "html", "metrics"], inputs)
    in_turn: AbstractContextManager[Any] = nullcontext()
    if given.history and (given.html or given.metrics):
        # These are written under the history's lock, so that the last ones have every run.
        in_turn = filelock.FileLock(f"{os.path.realpath(given.history)}.lock", is_singleton=True)
    made, log = _reference(given), [_file(given, path) for path in given.files]
    labels = given.labels and [_file(given, path) for path in given.labels]
    with in_turn:
        options = _stated(given, *_OF_PERIODS, "history", "on") | _limits(given)
        timeline = made.monitor(log, **options, labels=labels, rng=given.seed)
        if given.html:
            timeline.to_html(given.html)
        shifted = timeline.shifted(gate=_is_gate(given))
        if given.metrics:
            timeline.to_metrics(given.metrics)
    print(timeline.to_json() if given.json else timeline)
    return int(_is_gate(given) and shifted)


def forget(given: Namespace) -> int:
    found = sg.forget(given.history, given.periods)
    done = f"Set aside: {'; '.join(found)}." if found else "That is set aside already."
    print(escaped(f"{done} The results stay in {given.history}."))
    return 0


def show(given: Namespace) -> int:
    _require_outputs(given, ["html"], [given.file])
    found = sg.show(given.file)
    if given.html:
        if found.kind != "history":
            raise ValueError(f"--html draws a history, and {given.file} is a {found.kind}")
        sg.Timeline.load(given.file).to_html(given.html)
    opening = {"kind": found.kind, "version": found.version}
    print(json.dumps(opening | found.facts) if given.json else found)
    return 0


def mmd(given: Namespace) -> int:
    files = _file(given, given.a, first=True), _file(given, given.b)
    batch = _stated(given, "precision", "memory", "checkpoint")
    facts: dict[str, Any]
    kernel = getattr(sg, KERNELS[given.kernel or "gaussian"])()
    if given.sigma and "sigma" not in vars(kernel):
        raise ValueError(f"--kernel {given.kernel} has no bandwidth, so it takes no --sigma")
    kernel = dataclasses.replace(kernel, sigma=given.sigma) if given.sigma else kernel
    with _connected(given.scheduler) as client, sg.config(**batch, cluster=client):
        samples = sg.read_samples(*files, **_options(given, *files))
        x, y = samples.x, samples.y
        sketch = given.sketch and x.size + y.size > _MOST_UNSKETCHED
        if given.pvalue:
            fixed = kernel if given.sigma or given.kernel else None
            method: Any = "sketch" if sketch else "permutation"
            test = sg.mmd_test(x, y, kernel=fixed, method=method, rng=given.seed)
            kernel, facts = test.kernel, {"mmd2": test.mmd2, "pvalue": test.pvalue}
        else:
            kernel, method = kernel.resolve(x, y), "sketch" if sketch else "unbiased"
            facts = {"mmd2": sg.mmd2(x, y, kernel=kernel, estimator=method, rng=given.seed)}
    name, sigma = type(kernel).__name__, vars(kernel).get("sigma")
    facts |= {"sigma": sigma, "kernel": name}
    left_out = {str(name): reason for name, reason in samples.left_out.items()}
    if given.json:
        facts |= {"left_out": left_out, "n_source": x.size, "n_target": y.size}
        print(json.dumps(facts, allow_nan=False))
        return 0
    pvalue = f", p = {facts['pvalue']:.3g}" if given.pvalue else ""
    print(
        f"MMD^2 = {facts['mmd2']:.6g}{pvalue} ({'sketched' if sketch else 'unbiased'}; {name}"
        f"{f', sigma = {sigma:.6g}' if sigma else ''}; {x.size:,} and {y.size:,} rows)"
    )
    if left_out:
        print(escaped(f"Left out: {', '.join(f'{k} ({why})' for k, why in left_out.items())}"))
    return 0


def groups(given: Namespace) -> int:
    _require_outputs(given, ["out", "html"], [given.a])
    file = _file(given, given.a, first=True)
    by = vars(given).pop("by")  # Here it names the groups, and no segments.
    options = _stated(given, "control", "strata") | _options(given, file)
    kernel = getattr(sg, KERNELS[given.kernel])() if given.kernel else None
    tests = sg.group_tests(file, by, kernel=kernel, **options, rng=given.seed)
    if given.out:
        tests.save(given.out)
    if given.html:
        tests.to_html(given.html)
    print(json.dumps(tests.to_dict()) if given.json else tests)
    return 0


def info(given: Namespace) -> int:
    facts = sg.info().to_dict()
    lines = (f"{k:<16}{', '.join(v) if isinstance(v, list) else v}" for k, v in facts.items())
    print(json.dumps(facts) if given.json else "\n".join(map(str.rstrip, lines)))
    return 0


def _stated(given: Namespace, *names: str) -> dict[str, Any]:
    """Return those of these flags that the command has, and that were given."""
    return {name: value for name in names if (value := getattr(given, name, None)) is not None}


def _is_gate(given: Namespace) -> bool:
    return bool(given.fail_on_shift or given.fail_on or given.max_drop is not None)


def _limits(given: Namespace) -> dict[str, Any]:
    """Return the arguments of a verdict. Each flag adds to what fails the run."""
    kinds = [kind for listed in given.fail_on or () for kind in listed]
    if given.fail_on_shift or not _is_gate(given):
        kinds.append("default")
    return _stated(given, "alpha", "min_shift", "max_drop", "policy") | {"fail_on": kinds}


def _file(given: Namespace, path: str, *, first: bool = False) -> sg.TableFile:
    """Return the first file, or one of those after it, with what the flags say of it."""
    # The mmd command takes no reference, and must not load what one needs.
    if given.command != "mmd" and not first and sg.Reference.is_saved_in(path):
        raise ValueError(f"{path} is a saved reference, which must come first")
    stated = _stated(given, "encoding", "delimiter", "decimal", "header", "sheet")
    for name, values in stated.items():
        if len(values) > 2:
            raise ValueError(f"--{name} is given {len(values)} times; give it once or twice")
    own = {name: values[0 if first else -1] for name, values in stated.items()}
    return sg.TableFile(path, **own, missing=given.missing)


def _options(given: Namespace, *files: sg.TableFile) -> dict[str, Any]:
    """Return the flags on columns and rows. Commas part names, unless a column has that name."""

    def names(word: str) -> list[str]:
        is_one = "," not in word or any(file.has_column(word) for file in files)
        return [word] if is_one else word.split(",")

    lists = _stated(given, *_LISTS).items()
    named = {flag: [name for word in words for name in names(word)] for flag, words in lists}
    return named | _stated(given, *_OF_ROWS)


def _reference(given: Namespace) -> sg.Reference:
    """Return the reference that file A holds, or else one that is made from its table."""
    if sg.Reference.is_saved_in(given.a):
        for name in _stated(given, *_LISTS, *_OF_ROWS, *_OF_MODEL, "split_by"):
            raise ValueError(
                f"--{name.replace('_', '-')} cannot be used with {given.a}, since a saved "
                "reference has its columns and groups fixed"
            )
        made = sg.Reference.load(given.a)
    else:
        file, model = _file(given, given.a, first=True), _stated(given, *_OF_MODEL)
        if given.prediction:
            model["prediction"] = _prediction(given.prediction, file)
        made = sg.Reference(file, **_options(given, file), **model)
    if _stated(given, "max_drop") and made.metric is None:
        raise ValueError("--max-drop needs a reference that is made with --prediction and --label")
    return made


def _prediction(words: list[str], file: sg.TableFile) -> str | Mapping[str, str]:
    """Return the one column that --prediction names, or the column of each class."""
    if len(words) == 1 and ("=" not in words[0] or file.has_column(words[0])):
        return words[0]
    by_class = dict(word.partition("=")[::2] for word in words)
    if len(by_class) < len(words) or not all(by_class.values()):
        raise ValueError("--prediction takes one column, or CLASS=COLUMN once for each class")
    return by_class


def _require_outputs(given: Namespace, flags: list[str], inputs: Sequence[str | None]) -> None:
    """Refuse, before the work, a path that is no place for a file, or that the run uses already."""
    taken: dict[str, str] = {}
    for flag, path in _stated(given, *flags).items():
        if os.path.isdir(path) or not os.path.isdir(os.path.dirname(path) or "."):
            raise ValueError(f"--{flag} {path} is not a file in a folder that exists")
        if os.path.exists(path) and any(os.path.samefile(path, own) for own in inputs if own):
            raise ValueError(f"--{flag} {path} would overwrite an input")
        if (other := taken.setdefault(os.path.realpath(path), flag)) != flag:
            words = {"out": "table", "html": "page"}.get(other, other)
            raise ValueError(f"--{flag} {path} would overwrite the {words}")
        if flag == "metrics" and not importlib.util.find_spec("prometheus_client"):
            raise ImportError('--metrics needs: pip install "shiftgauge[prometheus]"')


def _connected(address: str | None) -> AbstractContextManager[Any]:
    """Return a context that gives the scheduler's client, or None if there is no address."""
    if address is None:
        return nullcontext()
    if "dask" not in sg.info().backends:
        raise ImportError('--scheduler needs Dask: pip install "shiftgauge[dask]"')
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECTING)
    except (OSError, ValueError) as error:
        raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
