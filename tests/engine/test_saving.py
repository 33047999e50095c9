"""A save replaces a file whole, appends to an open descriptor, and clears away killed saves."""

import subprocess
import sys

import numpy as np
import pytest

import shiftgauge as sg
from shiftgauge._base import codec

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev and no flock")

SAVE = """
import sys
from shiftgauge._base import files
print("before")
with files.replacing(sys.argv[1]) as file:
    file.write(b"page\\n")
    if sys.argv[2:]:
        print("writing", flush=True)
        input()
print("after")
"""


@pytest.mark.parametrize("mode", ["a", "w"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "link"])
def test_redirected_output_is_added_to(name, mode, tmp_path):
    (tmp_path / "link").symlink_to("/dev/stdout")
    log = tmp_path / "log.txt"
    with log.open(mode) as out:
        print("earlier", file=out, flush=True)
        subprocess.run([sys.executable, "-c", SAVE, name], stdout=out, stderr=out, cwd=tmp_path)
    assert log.read_text().split() == ["earlier", "before", "page", "after"]


def test_an_archive_can_be_appended_to_a_descriptor(tmp_path, rng):
    table = {"a": rng.normal(size=50)}
    with (tmp_path / "out").open("ab") as out:
        sg.Reference(table).save(f"/dev/fd/{out.fileno()}")
    assert not sg.Reference.load(tmp_path / "out").compare(table).shifted()


def test_the_next_save_removes_the_drafts_of_killed_saves_alone(tmp_path):
    def save():
        codec.Format("test", 1).write(tmp_path / "today", {}, {"a": np.ones(1)})
        return {path.name for path in tmp_path.iterdir()}

    (tmp_path / ".today.0123abcd.tmp").touch()
    (tmp_path / ".foreign.0123abcd.tmp").touch()
    command = [sys.executable, "-c", SAVE, tmp_path / "yesterday", "wait"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert b"writing\n" in writer.stdout
        (live,) = save() - {"today", ".foreign.0123abcd.tmp"}
        assert live.startswith(".yesterday.")
        writer.kill()
    assert save() == {"today", ".foreign.0123abcd.tmp"}
