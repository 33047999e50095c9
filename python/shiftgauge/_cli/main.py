"""Runs a command, and turns its outcome into an exit status."""

from __future__ import annotations

import argparse
import importlib
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence

from shiftgauge._base import platform, settings
from shiftgauge._cli import arguments
from shiftgauge._report import json_lines
from shiftgauge._tables.errors import TableError


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    words = sys.argv[1:] if argv is None else argv
    try:
        given = arguments.parsed(words)
    except arguments.UsageError as error:
        if "--json" in words:
            print(json_lines.error(error.message))
        raise
    said: set[str] = set()

    def say(message: object, *_: object, **__: object) -> None:
        """Print a warning or an error once. This also stands in for `warnings.showwarning`."""
        text = "".join(map(_escaped, str(message)))
        if text not in said:
            print(f"shiftgauge: {text}", file=sys.stderr)
        said.add(text)

    def fail(message: object) -> None:
        """Say an error. A program that reads JSON gets it on stdout too."""
        say(message)
        if getattr(given, "json", False):
            print(json_lines.error(str(message)))

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), settings.config(progress=getattr(given, "progress", None)):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = say
            status = _run(given)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes stdout again as it exits, which must not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return platform.BROKEN_PIPE_STATUS
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except TableError as error:
        fail(error.for_command())
    except (ValueError, TypeError, MemoryError, ImportError) as error:
        fail(str(error) or "out of memory")
    except SystemExit:
        raise
    except BaseException as error:  # A Rust panic is no Exception, and Python's 1 means a shift.
        traceback.print_exc()
        fail(f"internal error: {error!r}")
    return 2


def _run(given: argparse.Namespace) -> int:
    """Import the command's own module and run it, so that no command pays for another's imports."""
    command = importlib.import_module(f"shiftgauge._cli.{given.command}")
    return command.run(given)


def _escaped(character: str) -> str:
    """Return the character, or its escape sequence if a terminal would act on it."""
    return character if character.isprintable() else character.encode("unicode_escape").decode()
