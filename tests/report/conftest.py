import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import dpgm
from dpgm.report import write_report

THEMES = {
    "sea": "ship sail harbour anchor captain voyage cargo mast storm crew deck tide",
    "farm": "wheat plough harvest barn cattle meadow orchard seed hay fence goat barley",
    "law": "judge jury verdict statute witness appeal lawyer trial prison clerk oath café",
}
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="session")
def plant():
    """Write documents that each use the words of one theme, the first theme most often."""

    def write(themes=THEMES, n_documents=120, separator=" "):
        rng = np.random.default_rng(0)
        lists = [words.split() for words in themes.values()]
        cycle = [0, *range(len(lists))]
        return [
            separator.join(rng.choice(lists[cycle[row % len(cycle)]], rng.integers(20, 40))) + "."
            for row in range(n_documents)
        ]

    return write


@pytest.fixture(scope="session")
def fitted(plant):
    corpus = dpgm.Corpus.from_texts(
        plant(), ids=[f"letter-{row:03}" for row in range(120)], metadata={"salary": ["confidential"] * 120}, max_df=1.0
    )
    return dpgm.ETM(n_components=3, random_state=0).fit(corpus), corpus


@pytest.fixture(scope="session")
def browser():
    names = [os.environ.get("DPGM_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    executable = next(filter(None, map(shutil.which, filter(None, names))), None)
    if not executable:
        pytest.fail("The report's tests need Chromium. Install it, or name it in DPGM_CHROMIUM.", pytrace=False)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS)


@pytest.fixture
def show(browser, tmp_path):
    """Write a report and open it. Any error, refusal by the page's policy or request fails the test."""
    context = browser.new_context(viewport={"width": 1300, "height": 900}, offline=True)
    path, problems = tmp_path / "report.html", []
    page = context.new_page()
    page.set_default_timeout(15_000)
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda request: request.url.startswith(path.as_uri()) or problems.append(request))

    def open_report(model, corpus, **options):
        page.goto(write_report(model, corpus, path, **options).as_uri())
        return page

    yield open_report
    context.close()
    assert problems == []


@pytest.fixture(scope="session")
def overlaps():
    """Count the pairs of elements that overlap on the screen."""

    def count(elements):
        boxes = np.array(
            elements.evaluate_all(
                "all => all.map(node => node.getBoundingClientRect()).map(b => [b.left, b.top, b.right, b.bottom])"
            )
        )
        assert (boxes[:, 2:] > boxes[:, :2]).all()
        starts_before_end = (boxes[:, None, :2] < boxes[None, :, 2:]).all(axis=2)
        return int(np.triu(starts_before_end & starts_before_end.T, 1).sum())

    return count
