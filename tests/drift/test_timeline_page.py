"""The timeline's page in headless Chromium, on a desktop and on a phone."""

import shutil

import numpy as np
import pandas as pd
import pytest

import shiftgauge as sg
from shiftgauge._drift.timeline import episodes
from shiftgauge._report.periods import Entry
from tests.support.logs import TRAINING, day

sync_api = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")

MARKUP = "</script><img src=x onerror=\"document.title='run'\">{{ 7 * 7 }}"


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=CHROMIUM)
        yield launched
        launched.close()


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def opened(browser, request):
    """Return a function that opens a file. The page must fit, log no error and fetch nothing."""
    page = browser.new_page(viewport={"width": request.param, "height": 800})
    errors, fetched = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda sent: fetched.append(sent.url))

    def opened(path):
        page.goto(path.as_uri())
        return page

    yield opened
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert (errors, fetched) == ([], [page.url])
    page.close()


def click_period(page, place, count):
    heat = page.locator("#heat")
    heat.click(position={"x": heat.bounding_box()["width"] * (place + 0.5) / count, "y": 5})


def colour_of(page, column, place):
    """Return "red", "blue" or "none" for a cell of the heat map."""
    red, _, blue, opacity = page.evaluate(
        """([column, x]) => {
            const names = [...document.querySelectorAll("#columns div")].map((n) => n.textContent);
            const canvas = document.getElementById("heat");
            const y = (canvas.height * (names.indexOf(column) + 0.5)) / names.length;
            const pixel = new OffscreenCanvas(1, 1).getContext("2d");
            pixel.drawImage(canvas, -x, -Math.floor(y));
            return [...pixel.getImageData(0, 0, 1, 1).data];
        }""",
        [column, place],
    )
    return "none" if not opacity else "red" if red > blue else "blue"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A page whose column a, and one period, have markup for a name."""
    batches = {"calm": day(0), MARKUP: day(1, a=1), "empty": day(2)[:0], "last": day(3)}
    training, *tables = (
        pd.DataFrame.rename(own, columns={"a": MARKUP}) for own in (TRAINING, *batches.values())
    )
    path = tmp_path_factory.mktemp("page") / "small.html"
    sg.Reference(training).monitor(dict(zip(batches, tables, strict=True))).to_html(path)
    return path


def test_a_click_shows_a_period_and_text_stays_text(opened, small):
    page = opened(small)
    assert page.inner_text("#label") == "last"
    click_period(page, 1, 4)
    assert page.inner_text("#label") == MARKUP
    assert page.inner_text("#verdict") == "Shift found (60 rows)"
    assert MARKUP in page.inner_text("#findings")
    assert MARKUP in page.inner_text("#episodes")
    assert page.locator("img").count() == 0
    assert [colour_of(page, MARKUP, place) for place in range(3)] == ["blue", "red", "none"]
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#verdict") == "Not judged: no rows"
    page.keyboard.press("ArrowRight")
    click_period(page, 2, 4)  # Its hatching lies over the heat map.
    assert page.inner_text("#label") == "empty"


def large_timeline(n_periods=500, n_columns=200):
    """Return periods in which column k fails from period 2k + 100 on, for every tenth k."""
    r, entries = np.random.default_rng(0), []
    for place in range(n_periods):
        gaps = {f"feature_{k}": r.exponential(0.03) for k in range(n_columns)}
        failing = [f"feature_{k}" for k in range(0, n_columns, 10) if place >= 2 * k + 100]
        entry = Entry(
            period=sg.Period(label=f"day {place}", n_rows=2000),
            verdict="Shift found" if failing else "No shift found",
            alarm=bool(failing),
            mmd2=0.002 * (len(failing) + r.random()),
            findings=tuple(
                sg.Finding(
                    kind="column", column=name, text=f"{name} moved", pvalue=0.001, fails=True
                )
                for name in failing
            ),
            gaps=tuple((gaps | dict.fromkeys(failing, 0.5)).items()),
        )
        entries.append(entry)
    return sg.Timeline(
        periods=tuple(entry.period for entry in entries),
        reports=(None,) * n_periods,
        alarms=tuple(entry.alarm for entry in entries),
        episodes=episodes.of(entries),
        notes=(),
        _entries=tuple(entries),
        _bands=((0, 0.002),),
    )


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "large.html"
    large_timeline().to_html(path)
    return path


def test_500_periods_of_200_columns(opened, large):
    page = opened(large)
    assert large.stat().st_size < 1.5e6
    assert page.locator("#columns div").count() == 200
    assert [colour_of(page, "feature_190", place) for place in (479, 480)] == ["blue", "red"]
    page.locator("#episodes button").nth(3).click()
    assert page.inner_text("#label") == "day 160"
    assert "feature_30 moved" in page.inner_text("#findings")
    click_period(page, 161, 500)
    assert page.inner_text("#label") == "day 161"
