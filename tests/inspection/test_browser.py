"""The HTML in a real browser. Screenshots land in pytest's temporary folder."""

import os
import shutil

import matplotlib.image
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from skdiversity.datasets import make_dependent_errors
from skdiversity.inspection import DiversityReport
from skdiversity.model_selection import Comparison

NAMES = [
    "<script>",
    "$x_$",
    "</td><img src=x>",
    "é & ü",
    "<script>window.hacked=1</script>",
]
PAGES = {"light": ("#fff", "#111"), "dark": ("#111", "#eee")}


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if path is None and not os.environ.get("CI"):
        pytest.skip("put chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture(scope="module", params=["report", "comparison"])
def result(request):
    rng = np.random.default_rng(0)
    if request.param == "comparison":
        scores = {
            name: {"accuracy": rng.random(5), "<b>": rng.random(5)} for name in NAMES
        }
        return Comparison(scores, test="corrected", runs="folds", test_train_ratio=0.25)
    y, y_pred, _ = make_dependent_errors(600, 5, structure="difficulty", random_state=0)
    y_pred[:, 0] = rng.integers(2, size=600)
    labels = np.array(["<i>no", "yes"])
    return DiversityReport.from_predictions(labels[y], labels[y_pred], names=NAMES)


@pytest.mark.parametrize("scheme", PAGES)
@pytest.mark.parametrize("place", ["file", "notebook"])
def test_reads_on_a_light_and_a_dark_page(browser, result, scheme, place, tmp_path):
    path = tmp_path / "page.html"
    if place == "file":
        result.to_html(path)
    else:
        style = "background: {}; color: {}".format(*PAGES[scheme])
        host = f'<!doctype html><meta charset="utf-8"><body style="{style}">'
        path.write_text(host + result._repr_html_(), encoding="utf-8")
    page = browser.new_page(color_scheme=scheme, viewport={"width": 900, "height": 600})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())

    if isinstance(result, DiversityReport):
        assert result.to_dict()["summary"] in page.inner_text("body")
        assert "Which members matter" not in page.inner_text("body")
        page.click("summary")
    assert requests == [path.as_uri()]
    assert page.locator("script, b, i").count() == 0
    drawn = page.locator("img").evaluate_all(
        "all => all.map(i => i.naturalWidth > 500)"
    )
    assert drawn == [True] * isinstance(result, DiversityReport)
    assert page.evaluate("window.hacked") is None
    assert all(name in page.inner_text("body") for name in NAMES)

    # The text is what stands out from the background, on the whole and in a table.
    for name, target in (
        ("page", page.locator("body")),
        ("cell", page.locator("td").first),
    ):
        target.screenshot(path=tmp_path / f"{name}.png")
        grey = matplotlib.image.imread(tmp_path / f"{name}.png")[:, :, :3].mean(axis=2)
        assert (np.median(grey) < 0.5) == (scheme == "dark")
        assert np.abs(grey - np.median(grey)).max() > 0.6
    page.set_viewport_size({"width": 360, "height": 600})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()
