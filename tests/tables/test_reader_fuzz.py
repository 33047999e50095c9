"""Seeded fuzz of the header search and the number parser: a result or a named cause."""

import random

import pytest

import shiftgauge as sg

CELLS = [
    *["1", "-2.5", "1,5", "1,234", "1.234,5", "1 234", "1'234", "(3)", "$4", "5 €", "6%", "7-"],
    *["1e400", "1e-400", "inf", "nan", "0x1f", "1_0", "9" * 30, "\u22128", "\u0663", "²", ".", "-"],
    *["", " ", "NA", "none", "Total", "kg", "[Data]", "# note", "a", "a b", "TRUE", "\0", "\ufeff"],
    *['"', '""', '"a\nb"', '"1,5"', "2024-02-30", "03/04/2024", "0 days 00:00:42", "[1, 2]", "[1,"],
]


def random_text(rng):
    """Return a table of odd cells, with odd lines above and inside it."""
    delimiter, width = rng.choice(",;\t| "), rng.randint(1, 4)
    pools = [rng.sample(CELLS, rng.randint(1, 3)) for _ in range(width)]
    lines = [list("wxyz"[:width])] if rng.random() < 0.8 else []
    lines += [[rng.choice(pool) for pool in pools] for _ in range(rng.choice([0, 1, 3, 12]))]
    for _ in range(rng.randint(0, 3)):
        place = rng.choice([0, 1, rng.randint(0, len(lines))])
        lines.insert(place, rng.choices(CELLS, k=rng.randint(0, 5)))
    return rng.choice(["\n", "\r\n", "\r"]).join(map(delimiter.join, lines))


def read_or_refuse(path, **options):
    try:
        return sg.read_table(path, **options)
    except ValueError as error:
        message = str(error)
    assert path.name in message
    return None


@pytest.mark.filterwarnings("ignore:.*odd.csv.*left out")
@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_table_or_a_cause(seed, tmp_path):
    rng, path, n_read = random.Random(seed), tmp_path / "odd.csv", 0
    for _ in range(100):
        path.write_bytes(random_text(rng).encode())
        options = rng.choice([{}, {}, {"header": rng.randint(1, 4)}, {"decimal": ","}])
        n_read += read_or_refuse(path, **options) is not None
    assert n_read > 10


@pytest.mark.parametrize("grouping", ["", " ", "'", "the other mark"])
@pytest.mark.parametrize("decimal", ".,")
def test_numbers_are_read_as_they_were_meant(decimal, grouping, tmp_path):
    rng, path = random.Random(0), tmp_path / "numbers.csv"
    if grouping == "the other mark":
        grouping = ".,".replace(decimal, "")
    marks = str.maketrans({",": grouping, ".": decimal})
    for _ in range(20):
        digits, scale = rng.choice([1, 2, 4]), 10 ** rng.randint(0, 8)
        values = [round(rng.uniform(-scale, scale), digits) for _ in range(6)]
        negative = rng.choice(["-{}", "({})", "\u2212{}"])
        cells = [f"{abs(value):,.{digits}f}".translate(marks) for value in values]
        cells = [negative.format(c) if v < 0 else c for c, v in zip(cells, values, strict=True)]
        path.write_text("kind;amount\n" + "".join(f"a;{cell}\n" for cell in cells), "utf-8")
        assert sg.read_table(path)["amount"].to_pylist() == values
