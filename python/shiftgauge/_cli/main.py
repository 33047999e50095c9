"""Runs a command, and turns its outcome into an exit status."""

from __future__ import annotations

import json
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence

import shiftgauge as sg
from shiftgauge._cli import arguments, commands

_BROKEN_PIPE = 141  # This is what a shell reports of a program that SIGPIPE has ended.


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    words = sys.argv[1:] if argv is None else argv
    try:
        given = arguments.parsed(words)
    except arguments.UsageError as error:
        if "--json" in words:
            print(json.dumps({"error": error.message}))
        raise
    said: set[str] = set()

    def say(message: object, *_: object, **__: object) -> None:
        """Print a warning or an error once. This also stands in for `warnings.showwarning`."""
        text = arguments.escaped(message)
        if text not in said:
            print(f"shiftgauge: {text}", file=sys.stderr)
        said.add(text)

    def fail(message: object) -> None:
        """Say an error. A program that reads JSON gets it on stdout too."""
        say(message)
        if getattr(given, "json", False):
            print(json.dumps({"error": str(message)}))

    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), sg.config(progress=getattr(given, "progress", None)):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = say
            status: int = getattr(commands, given.command)(given)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes stdout again as it exits, which must not fail a second time.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error)
    except sg.TableError as error:
        fail(error.for_command())
    except (ValueError, TypeError, MemoryError, ImportError) as error:
        fail(str(error) or "out of memory")
    except SystemExit:
        raise
    except BaseException as error:  # A Rust panic is no Exception, and Python's 1 means a shift.
        traceback.print_exc()
        fail(f"internal error: {error!r}")
    return 2
