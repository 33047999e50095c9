"""The command line's grammar and help."""

from __future__ import annotations

import argparse
import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import shiftgauge as sg

_Value = TypeVar("_Value")

_EXAMPLES = {
    "compare": """\
  shiftgauge compare last_week.csv this_week.csv
  shiftgauge compare train.parquet live.csv.gz --ignore label --html report.html
  shiftgauge compare visits.csv --split-by clinic --group-by patient
  shiftgauge compare train.ref today.csv --min-shift 0.01 --fail-on-shift --json
  shiftgauge compare train.ref today.csv --fail-on absent type missing new-value
  shiftgauge compare test.csv today.csv --prediction score --label churned --max-drop 0.05""",
    "reference": """\
  shiftgauge reference train.csv --out train.ref
  shiftgauge reference train.csv --out train.ref --calibrate weeks/*.csv
  shiftgauge reference train.csv --out train.ref --calibrate spring.csv --time ts --every 1w""",
    "monitor": """\
  shiftgauge monitor train.ref log.parquet --time ts --every 1w --html timeline.html
  shiftgauge monitor train.csv log.csv --every 5000 --json
  shiftgauge monitor train.ref 2024-03-04.csv --history drift.history --fail-on-shift
  shiftgauge monitor train.ref --history drift.history --labels outcomes.csv --on request_id""",
    "forget": """\
  shiftgauge forget drift.history 2024-12-25
  shiftgauge forget drift.history '2024-03-04, part 2' 2024-03-05""",
    "show": """\
  shiftgauge show drift.history --html timeline.html
  shiftgauge show train.ref --json""",
    "mmd": """\
  shiftgauge mmd real.npy generated.npy
  shiftgauge mmd real.npy generated.npy --sigma 10 --pvalue --json
  shiftgauge mmd a.npy b.npy --pvalue --sketch
  shiftgauge mmd may/ 'june/part-*.parquet' --column embedding --kernel energy
  shiftgauge mmd a.npy b.npy --pvalue --memory 1GB --checkpoint job.ckpt --scheduler HOST:8786""",
    "groups": """\
  shiftgauge groups cells.parquet --by gene --control non-targeting --out hits.csv
  shiftgauge groups cells.csv --by gene --control ntc --strata batch --kernel energy
  shiftgauge groups sales.csv --by store --html stores.html""",
    "info": "  shiftgauge info --json",
}
_LISTS = {
    "--columns": "compare only these, even if they look like identifiers",
    "--ignore": "leave these out",
    "--categorical": "treat these as categories, such as numeric codes",
    "--embeddings": "columns of equally long lists of numbers, which are also found unasked",
    "--given": "seek only a shift beyond a changed mix of these, such as the hour or region",
    "--by": "also judge the rows of each value of these, such as the site",
}
KERNELS = {
    "gaussian": "Gaussian",
    "laplace": "Laplace",
    "matern": "Matern",
    "inverse-multiquadric": "InverseMultiquadric",
    "rational-quadratic": "RationalQuadratic",
    "energy": "Energy",
    "linear": "Linear",
    "polynomial": "Polynomial",
}
"""The class of each value of --kernel."""
_STATUS = (
    "exit status: 0 done, 1 a failure of --fail-on-shift, --fail-on or --max-drop, 2 bad input"
)


class UsageError(SystemExit):
    """Ends the program with status 2, once the parser has printed the message that it holds."""

    def __init__(self, message: str) -> None:
        super().__init__(2)
        self.message = message


class _Parser(argparse.ArgumentParser):
    """Reports bad usage in one line, without the usage text."""

    def error(self, message: str) -> NoReturn:
        print(f"{self.prog}: {message} (see --help)", file=sys.stderr)
        raise UsageError(message)


def _checked(
    convert: Callable[[str], _Value], allowed: Callable[[_Value], bool], what: str
) -> Callable[[str], _Value]:
    """Return an argument type that converts its text, or else says that the text is not `what`."""

    def parse(text: str) -> _Value:
        try:
            if allowed(value := convert(text)):
                return value
        except (ValueError, LookupError):
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {what}")

    return parse


_COUNT = _checked(int, lambda n: n >= 0, "a whole number from 0")


def _run_length(text: str) -> int | str:
    if text == "auto":
        return text
    return _checked(int, lambda n: n > 0, "a whole number from 1, or auto")(text)


def _is_text_encoding(name: str) -> bool:
    "".encode(name)  # This raises LookupError for an unknown codec, and for one such as "hex".
    return True


def escaped(text: object) -> str:
    """Return the text, with an escape sequence for each character that a terminal would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def parsed(words: Sequence[str]) -> argparse.Namespace:
    """Return what a command line says. In `--time ts log.csv` the file is no second column."""
    words = list(words)
    if "--time" in words[:-2]:
        place = words.index("--time")
        if os.path.isfile(words[place + 2]):
            words[place : place + 2] = [f"--time={words[place + 1]}"]
    root = parser()
    given, rest = root.parse_known_args(words)
    # Since a monitor may have no files, argparse does not wait for those that follow a flag.
    if given.command == "monitor" and not any(word.startswith("-") for word in rest):
        given.files += rest
    elif rest:
        root.error(f"unrecognized arguments: {' '.join(rest)}")
    return given


def parser() -> argparse.ArgumentParser:
    """Return the parser. Each command is run by the function of its name in `commands`."""
    style: dict[str, Any] = {
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }
    first_lines = "\n".join(text.splitlines()[0] for text in _EXAMPLES.values())
    root = _Parser(
        prog="shiftgauge",
        description="Measure distribution shift between two tables or arrays.",
        epilog=f"examples:\n{first_lines}\n\n{_STATUS}",
        **style,
    )
    root.add_argument("--version", action="version", version=f"shiftgauge {sg.__version__}")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        epilog = f"examples:\n{_EXAMPLES[name]}\n\n{_STATUS}"
        return commands.add_parser(name, help=summary, description=summary, epilog=epilog, **style)

    compare = command("compare", "find whether two tables differ, by how much, and where")
    reference = command("reference", "save a table as the reference for later batches")
    monitor = command("monitor", "judge each period of a log, and gather the alarms into episodes")
    forget = command("forget", "set periods of a history aside, without deleting them")
    show = command("show", "describe a reference, a history, a detector or a checkpoint")
    mmd = command("mmd", "the unbiased MMD^2 between two numeric arrays, as they are")
    groups = command("groups", "test each of many groups of rows against one control")
    info = command("info", "the version, SIMD target and thread count")

    _add_compare(compare)
    _add_reference(reference)
    _add_monitor(monitor)
    _add_forget(forget)
    show.add_argument("file", metavar="FILE")
    show.add_argument("--html", metavar="FILE", help="also redraw a history's timeline")
    _add_mmd(mmd)
    _add_batch(mmd)
    _add_groups(groups)
    for each in (compare, monitor, mmd, groups):
        each.add_argument("--seed", metavar="N", type=_COUNT, default=0, help="default 0")
    for each in (compare, monitor, show, mmd, groups, info):
        each.add_argument("--json", action="store_true", help="print JSON, one object a line")
    for each in (reference, monitor):
        _add_periods(each)
    for each in (compare, reference, monitor):
        _add_columns(each)
        _add_model(each)
    for each in (compare, reference, monitor, mmd, groups):
        each.add_argument(
            "--progress",
            action=argparse.BooleanOptionalAction,
            help="a bar on stderr (default: on a terminal, after two seconds)",
        )
        _add_dialect(each)
    return root


def _add_compare(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "a",
        metavar="A",
        help="CSV, TSV, JSON Lines, Parquet, Feather, .xlsx, .npy or .npz; or a saved reference",
    )
    command.add_argument("b", metavar="B", nargs="?", help="the target")
    command.add_argument(
        "--split-by",
        metavar="COLUMN",
        help="with no B: compare this column's two values, or each against the rest",
    )
    command.add_argument("--html", metavar="FILE", help="also write a report that opens offline")
    _add_verdict(command)
    command.add_argument(
        "--rows",
        action=argparse.BooleanOptionalAction,
        default=False,
        help="show the most telling rows whole, in the JSON and on the page (default: no)",
    )


def _add_verdict(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--alpha",
        metavar="P",
        default=0.05,
        type=_checked(float, lambda p: 0 < p < 1, "between 0 and 1"),
        help="the p-value up to which a difference is real (default 0.05, least 0.001)",
    )
    command.add_argument(
        "--min-shift",
        metavar="MMD2",
        type=_checked(float, math.isfinite, "a number"),
        help="a shift must also be this large",
    )
    command.add_argument(
        "--fail-on-shift",
        action="store_true",
        help="exit with 1 on any finding that fails by default",
    )
    command.add_argument(
        "--fail-on",
        metavar="KIND",
        nargs="+",
        action="extend",
        type=_checked(
            lambda text: text.split(","),
            set(sg.Finding.KINDS).issuperset,
            f"a kind of finding: {', '.join(sg.Finding.KINDS)}",
        ),
        help=f"exit with 1 on these kinds of finding: {', '.join(sg.Finding.KINDS)}",
    )
    command.add_argument(
        "--max-drop",
        metavar="X",
        type=_checked(float, lambda x: 0 <= x < math.inf, "a number from 0"),
        help="exit with 1 on a broken batch, or if the model's metric is surely worse by more "
        "than X, in the metric's units, such as 0.05",
    )
    command.add_argument(
        "--policy", metavar="FILE", help="TOML: the known changes to accept, and rules to require"
    )
    command.add_argument(
        "--metrics", metavar="FILE", help="also write the verdict in Prometheus' text format"
    )


def _add_model(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("a model's metric, from logged predictions")
    group.add_argument(
        "--prediction",
        metavar="COLUMN",
        nargs="+",
        action="extend",
        help="of the positive class's probabilities or a regressor's outputs; or CLASS=COLUMN ...",
    )
    group.add_argument(
        "--label",
        metavar="COLUMN",
        help="of the true values, which a batch may partly or wholly lack",
    )
    group.add_argument(
        "--metric",
        metavar="NAME",
        action="extend",
        type=lambda text: text.split(","),
        help="accuracy (the default), roc_auc, f1, precision, recall, mae or rmse; may be repeated",
    )
    group.add_argument(
        "--threshold",
        metavar="P",
        type=_checked(float, math.isfinite, "a number"),
        help="the probability from which the model predicts the positive class (default 0.5)",
    )


def _add_reference(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "a", metavar="A", help="a table; or a saved reference, to calibrate it anew"
    )
    command.add_argument("--out", metavar="FILE", required=True)
    command.add_argument(
        "--calibrate",
        metavar="BATCH",
        nargs="+",
        action="extend",
        help="ordinary past batches, among which later ones are placed",
    )


def _add_monitor(command: argparse.ArgumentParser) -> None:
    command.add_argument("a", metavar="REFERENCE", help="a saved reference, or a table")
    command.add_argument(
        "files", metavar="FILE", nargs="*", help="the log; without --every, each file is a period"
    )
    command.add_argument("--html", metavar="FILE", help="also write a timeline that opens offline")
    command.add_argument(
        "--history",
        metavar="FILE",
        help="keep the periods here, and show those of earlier runs too",
    )
    command.add_argument(
        "--labels",
        metavar="FILE",
        action="append",
        help="late labels, for these periods or the history's; may be repeated",
    )
    command.add_argument(
        "--on",
        metavar="COLUMN",
        action="append",
        help="the key by which labels find their rows; repeat it for a key of several columns",
    )
    _add_verdict(command)


def _add_forget(command: argparse.ArgumentParser) -> None:
    command.add_argument("history", metavar="HISTORY", help="the file of monitor's --history")
    command.add_argument(
        "periods", metavar="PERIOD", nargs="+", help="a label as the timeline shows it"
    )


def _add_periods(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("periods of a log")
    group.add_argument(
        "--time",
        metavar="COLUMN",
        nargs="+",
        help="of timestamps, dates or Unix times; or one of dates and one of times of day",
    )
    group.add_argument(
        "--every", metavar="SPAN", help="such as 15min, 6h, 1d, 1w or 1mo; or a number of rows"
    )
    group.add_argument(
        "--time-zone",
        metavar="NAME",
        help="whose calendar the periods follow, such as Europe/Paris (default: the times' own)",
    )
    group.add_argument(
        "--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates such as 05/03/2024"
    )
    group.add_argument(
        "--time-format",
        metavar="FORM",
        help="as for strptime, such as '%%Y%%m%%d-%%H:%%M:%%S:%%f', where a message asks",
    )


def _add_mmd(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "a",
        metavar="A",
        help=".npy, safetensors or Parquet, also as a folder or a quoted pattern; or any table",
    )
    command.add_argument("b", metavar="B")
    command.add_argument(
        "--column",
        metavar="NAME",
        dest="columns",
        action="append",
        help="the column of vectors, or the tensor, to stream",
    )
    _add_lists(command, "--columns", "--ignore")
    _add_kernel(command)
    command.add_argument(
        "--sigma",
        metavar="S",
        type=_checked(float, lambda s: 0 < s < math.inf, "positive"),
        help="the bandwidth (default: the median distance)",
    )
    command.add_argument(
        "--pvalue",
        action="store_true",
        help="also run the permutation test, which adapts unless given --kernel or --sigma",
    )
    command.add_argument(
        "--sketch",
        action="store_true",
        help="take near-linear time: MMD^2 is then an estimate, and the p-value keeps its level",
    )
    command.add_argument(
        "--precision",
        choices=("auto", "float32", "float64", "fast"),
        default="auto",
        help="auto takes integers where they are as accurate; fast allows an error of 2e-4",
    )


def _add_groups(command: argparse.ArgumentParser) -> None:
    command.add_argument("a", metavar="FILE", help="a table with the rows of all the groups")
    command.add_argument("--by", metavar="COLUMN", required=True, help="of the groups' labels")
    command.add_argument(
        "--control",
        metavar="LABEL",
        action="append",
        help="may be repeated (default: each group stands against the rest)",
    )
    command.add_argument("--strata", metavar="COLUMN", help="of batches or donors")
    _add_kernel(command)
    _add_lists(command, "--columns", "--ignore")
    command.add_argument(
        "--out", metavar="FILE", help="write every group to .csv, .tsv or .parquet"
    )
    command.add_argument("--html", metavar="FILE", help="also write a page that opens offline")


def _add_kernel(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--kernel",
        metavar="NAME",
        type=str.lower,
        choices=KERNELS,
        help=f"one of {', '.join(KERNELS)} (default: the first)",
    )


def _add_batch(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("batch jobs")
    group.add_argument(
        "--memory",
        metavar="SIZE",
        type=_checked(str, lambda size: bool(sg.config(memory=size)), "a size such as 2GB"),
        help="for the rows held at a time; larger .npy files stream through it (default 1GB)",
    )
    group.add_argument(
        "--checkpoint", metavar="FILE", help="keep partial sums here; the same command resumes them"
    )
    group.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="of a Dask cluster, whose workers must see the .npy files under the same paths",
    )


def _add_lists(group: argparse._ActionsContainer, *flags: str) -> None:
    for flag in flags:
        group.add_argument(flag, metavar="NAME", nargs="+", action="extend", help=_LISTS[flag])


def _add_columns(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("columns and rows")
    _add_lists(group, *_LISTS)
    group.add_argument(
        "--exact-labels",
        action="store_true",
        default=None,
        help="labels such as cash and CASH, or 01 and 001, are different values",
    )
    together = group.add_mutually_exclusive_group()
    together.add_argument(
        "--group-by", metavar="COLUMN", help="rows with the same value here may be dependent"
    )
    together.add_argument(
        "--run-length",
        metavar="N",
        type=_run_length,
        help="for time series: keep this many consecutive rows together; 1 means independent "
        "rows (default auto: measured from the rows)",
    )


def _add_dialect(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "text files",
        "Needed only where a message asks. Give one of the first five twice to set\n"
        "it for A and then for the other files.",
    )
    group.add_argument(
        "--encoding",
        metavar="NAME",
        action="append",
        type=_checked(str, _is_text_encoding, "an encoding"),
        help="default UTF-8",
    )
    group.add_argument(
        "--delimiter",
        metavar="CHAR",
        action="append",
        type=_checked(
            lambda text: "\t" if text in ("tab", r"\t") else text,
            lambda mark: len(mark) == 1 and mark not in '"\r\n',
            "one character, or 'tab'",
        ),
        help="one character, or 'tab'",
    )
    group.add_argument(
        "--decimal",
        metavar="MARK",
        action="append",
        choices=[".", ","],
        help="'.' or ',', for numbers like 1,234",
    )
    group.add_argument(
        "--header",
        metavar="LINE",
        action="append",
        type=_COUNT,
        help="the header's line, from 1; 0 if there is none",
    )
    group.add_argument(
        "--sheet",
        metavar="NAME",
        action="append",
        help="of a spreadsheet: a name, or a number from 1",
    )
    group.add_argument(
        "--missing",
        metavar="TEXT",
        action="append",
        help="a further spelling of a missing value; may be repeated",
    )
