import base64
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"
MATHS, MARKUP = r"$\oops{$", 'a"><img src=x onerror=alert(2)>'


@pytest.fixture
def page():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_page(offline=True)
        browser.close()


def test_the_report_is_whole_offline_and_names_stay_text(page, run, cohort):
    table = cohort.replace({"arm": {"drug": MATHS, "placebo": MARKUP}})
    table.rename(columns={"arm": SCRIPT, "days": FORMULA}).to_csv("cohort.csv", index=False)
    words = "compare cohort.csv --event status --event-value 2 --model projection --model eta2"
    assert run(f"{words} --folds 2", "--x", SCRIPT, "--y", FORMULA).status == 0

    requests, faults = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("dialog", "pageerror", "console"):
        page.on(event, lambda fault: faults.append(fault))
    address = Path("results/report.html").resolve().as_uri()
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert faults == []
    assert page.locator("script, [onerror]").count() == 0
    assert page.inner_text("h1") == page.title() == f"{FORMULA} given {SCRIPT}"
    assert f"{SCRIPT} = {MARKUP}" in page.inner_text("table")
    assert page.locator(".value").first.inner_text() == "150"

    figures, drawn = page.locator("figure").all(), set()
    assert len(figures) == 6
    for figure in figures:
        image = figure.locator("img")
        assert image.evaluate("image => image.complete && image.naturalWidth") > 400
        assert len(figure.locator("figcaption").inner_text().split()) > 12
        svg = base64.b64decode(image.get_attribute("src").partition(",")[2])
        drawn |= set(ElementTree.fromstring(svg).itertext())
    assert {SCRIPT, FORMULA, MATHS, MARKUP} <= drawn

    page.set_viewport_size({"width": 380, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 380

    header = pd.read_csv("results/estimates.csv").columns
    assert f"'{FORMULA}" in header
    assert SCRIPT in header
