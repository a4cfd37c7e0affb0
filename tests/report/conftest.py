"""A browser that fails any test whose page logs an error or asks the network for anything."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Without a graphics card, WebGL has to be asked for.
        arguments = [*QUIET, "--enable-unsafe-swiftshader"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def visit(browser):
    faults, contexts = [], []

    def note_request(request):
        if not request.url.startswith(("data:", "blob:")) and not request.is_navigation_request():
            faults.append(request.url)

    def visit(path, before=None, width=1366):
        contexts.append(browser.new_context(offline=True, viewport={"width": width, "height": 768}))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", note_request)
        if before:
            page.add_init_script(before)
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def point_at():
    def point_at(page, x, y, plot="map"):
        """Put the mouse where a figure draws these coordinates, and return its hover box."""
        page.locator(f"#{plot}").scroll_into_view_if_needed()
        left, top = page.evaluate(
            """([plot, ...point]) => {
              const node = document.getElementById(plot), { xaxis, yaxis } = node.layout;
              const box = node.querySelector(".nsewdrag").getBoundingClientRect();
              const [x, y] = [xaxis, yaxis].map(({ range: [from, to] }, at) =>
                (point[at] - from) / (to - from));
              return [box.left + x * box.width, box.bottom - y * box.height];
            }""",
            [plot, x, y],
        )
        page.mouse.move(left, top)
        return page.locator(f"#{plot} .hovertext").text_content(), (left, top)

    return point_at


@pytest.fixture(scope="session")
def data_of():
    def data_of(path):
        """What a saved page gives its scripts."""
        html = path.read_text(encoding="utf-8")
        return json.loads(re.search(r'id="data">(.*?)</script>', html, re.DOTALL)[1])

    return data_of


@pytest.fixture(scope="session")
def blobs():
    def blobs(n_rows, names, seed=0):
        """Class i is high in feature i."""
        random, kinds = np.random.default_rng(seed), np.arange(n_rows) % len(names)
        values = random.normal(size=(n_rows, len(names) + 1))
        values[np.arange(n_rows), kinds] += 4
        frame = pd.DataFrame(values, [f"s{seed}r{row}" for row in range(n_rows)])
        return frame.add_prefix("f").assign(kind=np.array(names)[kinds])

    return blobs
