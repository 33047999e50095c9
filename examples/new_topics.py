"""From two sets of texts to a page that shows what is new, and what has gone.

    pip install sentence-transformers
    python examples/new_topics.py before.txt after.txt

Each file has one text a line. The first run downloads all-MiniLM-L6-v2.
"""

import argparse
from pathlib import Path
from typing import Any

from sentence_transformers import SentenceTransformer

import shiftgauge as sg

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("before", type=Path)
parser.add_argument("after", type=Path)
parser.add_argument("--html", default="topics.html")
parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="or a folder")
given = parser.parse_args()
model = SentenceTransformer(given.model)


def table(path: Path) -> dict[str, Any]:
    texts = list(filter(str.strip, path.read_text("utf-8-sig").splitlines()))
    return {"text": texts, "meaning": list(model.encode(texts, normalize_embeddings=True))}


# A file's lines are often sorted, and are no series in time.
report = sg.compare(table(given.before), table(given.after), run_length=None)
print(report)
report.to_html(given.html, rows=True)  # Without rows=True, the page holds no text.
