import shutil

import pandas as pd
import pytest
from matplotlib.image import imread

import hetnet_omics as ho

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs chromium on the PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a page offline, and fails the test if the page logs an error or asks for anything."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or errors.append(request.url[:50]))

    def open_page(path):
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert errors == []


@pytest.fixture
def download():
    """Clicks a part's download button, and gives a table as a frame, an SVG as text and a PNG as pixels."""

    def click_download(part, label="Download"):
        with part.page.expect_download() as started:
            part.get_by_role("button", name=label).first.click()
        path = started.value.path()
        if started.value.suggested_filename.endswith(".csv"):
            return pd.read_csv(path, dtype={"group": str}, encoding="utf-8-sig")
        if started.value.suggested_filename.endswith(".png"):
            return imread(path, "png")
        return path.read_text(encoding="utf-8")

    return click_download


@pytest.fixture(scope="session")
def resampled():
    adata = ho.datasets.demo()
    ho.tl.hetcggm(adata)
    ho.tl.stability(adata, n_resamples=3, n_jobs=1)
    return adata


@pytest.fixture(scope="session")
def results(resampled, tmp_path_factory):
    directory = tmp_path_factory.mktemp("results")
    return ho.report.write(resampled, directory, adjust=["AGE", "STAGE"], n_jobs=2).parent


@pytest.fixture
def without_figures(monkeypatch):
    """Figures take most of a report's time."""
    monkeypatch.setattr("hetnet_omics.report._rendering.RenderQueue.submit", lambda *_: None)
