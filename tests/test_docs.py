"""The docstrings' examples, the manual's snippets and the example scripts all run."""

import doctest
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import shiftgauge as sg
from shiftgauge._cli import arguments
from tests.support import release

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
# It stands in for the language model, which is too large for the tests to need.
WORD_COUNTS = """
from sklearn.feature_extraction.text import HashingVectorizer

class SentenceTransformer(str):
    def encode(self, texts, normalize_embeddings):
        return HashingVectorizer(n_features=64).transform(texts).toarray()
"""


def snippets(page):
    """Return the language and the text of each snippet."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def pages_with(language, word=""):
    """Return a mark for each page that has this word in a snippet of this language."""
    pages = [p for p in PAGES if any(own == language and word in text for own, text in snippets(p))]
    pages = [page for page in pages if page != TUTORIAL]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def examples_in(name):
    public = getattr(sg, name)
    module = public if inspect.ismodule(public) else False
    found = doctest.DocTestFinder().find(public, name, module=module, globs={"sg": sg})
    return [test for test in found if test.examples]


NAMES = [name for name in sg.__all__ if name != "__version__"]


def test_every_name_has_a_docstring():
    assert [name for name in NAMES if not getattr(sg, name).__doc__] == []


@pytest.mark.parametrize("name", list(filter(examples_in, NAMES)))
def test_docstring(name):
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    assert not any(runner.run(test).failed for test in examples_in(name))


def output_of(*command):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    small = os.environ | {"OMP_NUM_THREADS": "1", "PATH": path}  # too small to gain from threads
    done = subprocess.run(command, capture_output=True, text=True, env=small)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pages_with("python")
def test_python_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = "\n".join(text for language, text in snippets(page) if language == "python")
    if "import torch" in program:
        pytest.importorskip("torch")
    Path("snippets.py").write_text(program, "utf-8")
    output_of(sys.executable, "snippets.py")


@pages_with("sh", "shiftgauge ")
def test_commands_have_only_real_flags(page):
    script = "\n".join(text for language, text in snippets(page) if language == "sh")
    for words in re.findall(
        r"^\S*shiftgauge ([^|>#\n]*)", script.replace("\\\n", ""), re.MULTILINE
    ):
        assert arguments.parser().parse_args(shlex.split(words)).command


@pytest.mark.skipif(not shutil.which("bash"), reason="its commands need bash")
def test_the_tutorial_prints_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runners = {"python": [sys.executable, "-c"], "sh": ["bash", "-ec"]}
    printed = ""
    for language, text in snippets(TUTORIAL):
        if language == "text":
            assert all(line in printed for line in text.splitlines()), printed
        else:
            printed = output_of(*runners[language], text)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if "import torch" in script.read_text():
        pytest.importorskip("torch")
    given = ["1"] if script.name == "torch_losses.py" else []
    if script.name == "new_topics.py":
        Path("sentence_transformers.py").write_text(WORD_COUNTS)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        given = ["before.txt", "after.txt"]
        for name, topic in zip(given, ("cats and dogs", "ships at sea"), strict=True):
            Path(name).write_text("".join(f"a line on {topic}, number {k}\n" for k in range(60)))
    assert output_of(sys.executable, script, *given)


def test_the_reference_pages_have_every_name_and_flag():
    listed = re.findall(r"^::: shiftgauge\.(\w+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert {*listed, "__version__"} == {*sg.__all__, "torch"}
    documented = re.findall(r"--[a-z-]+", (ROOT / "docs/commands.md").read_text("utf-8"))
    assert {line.split()[-1] for line in release.flags()} <= set(documented)
