"""Real sentence embeddings: WordNet's definitions, through all-MiniLM-L6-v2.

The first use needs Debian's wordnet-base and the sentence-transformers package, and takes some
minutes. The rows are then kept in the temporary folder.
"""

from __future__ import annotations

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

WORDNET = Path("/usr/share/wordnet")
COUNTS = {"noun": 60_000, "verb": 10_000}


def _lines(part: str) -> list[str]:
    """Return the chosen entries of one part of speech, in the order of their topics."""
    lines = [own for own in (WORDNET / f"data.{part}").read_text().splitlines() if "| " in own]
    chosen = np.sort(np.random.default_rng(0).permutation(len(lines))[: COUNTS[part]])
    return [lines[i] for i in chosen]


def definitions(part: str) -> np.ndarray:
    """Return float32 rows of 384 columns, for one part of speech."""
    cache = Path(tempfile.gettempdir(), f"wordnet-{part}.npy")
    if not cache.exists():
        from sentence_transformers import SentenceTransformer

        texts = [line.partition("| ")[2].partition(";")[0] for line in _lines(part)]
        model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
        np.save(cache, model.encode(texts, batch_size=128))
    return np.load(cache)


def topics(fewest: int, most: int) -> dict[str, np.ndarray]:
    """Return the rows of the nouns that are kinds of one thing, such as of fish. None is in two."""
    entries = (line.partition(" | ")[0].split() for line in _lines("noun"))
    rows = {words[0]: row for row, words in enumerate(entries)}
    names, parents = {}, {}
    for line in (WORDNET / "data.noun").read_text().splitlines():
        if (words := line.partition(" | ")[0].split())[0].isdigit() and "| " in line:
            names[words[0]] = words[4]
            above = (words[i + 1] for i, mark in enumerate(words) if mark in ("@", "@i"))
            parents[words[0]] = next(above, None)
    members = defaultdict(list)
    for key, row in rows.items():
        while key := parents[key]:
            members[key].append(row)
    return {
        names[key]: np.array(own)
        for key, own in members.items()
        if fewest <= len(own) <= most < len(members[parents[key]])
    }


def pair(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return nouns, and other nouns of which a fifth are replaced by verbs.

    Past the rows that there are, each row is a random mix of two, scaled back to length 1.
    """
    rng = np.random.default_rng(0)
    nouns, verbs = (rng.permutation(definitions(part)) for part in COUNTS)
    x, y = nouns[:32_768], np.vstack([nouns[32_768:], verbs[:6_800]])
    if size <= len(x):
        return x[:size], rng.permutation(y)[:size]

    def mixed(rows: np.ndarray) -> np.ndarray:
        out = np.empty((size, rows.shape[1]), np.float32)
        for part in np.array_split(out, size // 10_000):
            first, second = rows[rng.integers(len(rows), size=(2, len(part)))]
            part[:] = first + second * rng.uniform(0, 0.5, (len(part), 1))
            part /= np.linalg.norm(part, axis=1, keepdims=True)
        return out

    return mixed(x), mixed(y)
