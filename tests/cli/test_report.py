import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from swiftcluster.explain.report.charts import colour

NAMES = ["<img src=x onerror=alert(1)>", r"$\nope$ & $x$", "</text></svg><b>"]
CELL = "<script>document.title=1</script>"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.texts, self.links, self.ids = [], [], [], set()
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        self.ids |= {value for name, value in attributes if name == "id"}

    def handle_data(self, text):
        self.texts.append((self.tags[-1] if self.tags else "", text))


@pytest.fixture
def report(shell):
    values = np.random.default_rng(0).normal(size=(90, 3)) + np.repeat(np.eye(3) * 9, 30, 0)
    lines = [",".join(["who", *NAMES])] + [",".join([CELL, *map(str, row)]) for row in values]
    Path("in.csv").write_text("\n".join(lines))
    shell.ok("fit", "in.csv", "-k", 3, "--report", "report.html", "--report-columns", "who")
    return Path("report.html").resolve()


def check_text_stays_text(page):
    assert not {"script", "img", "b"} & set(page.tags)
    assert {("th", name) for name in NAMES} | {("td", CELL)} <= set(page.texts)


def test_it_is_whole_offline_and_inert(report):
    page = Page(report.read_text("utf-8"))
    assert {
        "groups",
        "profiles",
        "map",
        "columns",
        "typical",
        "outlying",
        "convergence",
    } <= page.ids
    assert all(link.startswith(("#", "data:")) for link in page.links)
    check_text_stays_text(page)


def test_a_browser_draws_it(report, tmp_path):
    browsers = "chromium", "chromium-browser", "google-chrome", "google-chrome-stable"
    browser = next(filter(None, map(shutil.which, browsers)), None)
    if not browser:
        pytest.skip("neither Chromium nor Chrome is on PATH")
    command = [
        browser,
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--screenshot={tmp_path / 'page.png'}",
        *("--window-size=1100,2200", "--dump-dom", report.as_uri()),
    ]
    shown = subprocess.run(command, capture_output=True, check=True, timeout=120)
    check_text_stays_text(Page(shown.stdout.decode()))
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    for group in range(3):  # Its card's border and bar.
        assert (pixels == ImageColor.getrgb(colour(group))).all(2).sum() > 2000


@pytest.mark.parametrize(("rows", "columns", "groups"), [(1, 1, 1), (9, 2, 9), (3000, 200, 50)])
def test_any_shape_gives_a_small_page(shell, rows, columns, groups):
    np.save("in.npy", np.random.default_rng(0).normal(size=(rows, columns)))
    shell.ok("fit", "in.npy", "-k", groups, "--refinement", "off", "--report", "report.html")
    assert Page(Path("report.html").read_text("utf-8")).tags.count("svg") == 2
    assert Path("report.html").stat().st_size < 2_000_000


def test_the_outlier_is_listed_first_with_the_columns_asked_for(shell, customers):
    with Path("customers.csv").open("a") as file:
        file.write("4711,south,99,41000\n")
    shell.ok(
        "fit", "customers.csv", "-k", 3, "--report", "r.html", "--report-columns", "customerid"
    )
    markup = Path("r.html").read_text("utf-8")
    cells = [text for tag, text in Page(markup.split('id="outlying"')[1]).texts if tag == "td"]
    assert (cells[0], cells[2:5]) == ("61", ["4711", "99", "41000"])
    assert "south" not in markup
    assert "--report" in shell.error("fit", "customers.csv", "-k", 3, "--report-columns", "region")


def test_no_cell_of_an_unclustered_column_appears(shell, customers):
    lines = [
        f"private{row}@example.com,{f'private {row}' if row % 3 == 0 else 7 * row},{age},{income}"
        for row, (age, income) in enumerate(customers)
    ]
    Path("in.csv").write_text("\n".join(["mail,contact,age,income", *lines]))
    shell.ok("fit", "in.csv", "-k", 3, "--report", "report.html")
    markup = Path("report.html").read_text("utf-8")
    assert "contact (numbers mixed with text, as in row 1)" in markup
    assert "private" not in markup


def test_typical_rows_are_complete_and_no_outliers(shell, customers):
    with Path("customers.csv").open("a") as file:
        file.write(f"61,north,{customers[:30, 0].mean()},\n62,north,40,90000000\n")
    shell.ok("fit", "customers.csv", "-k", 4, "--report", "report.html")
    page = Path("report.html").read_text("utf-8")
    typical, outlying = (
        re.findall(r"</th><td>(\d+)", page.split(f'id="{name}"')[1].split("</section>")[0])
        for name in ("typical", "outlying")
    )
    assert len(typical) == 9
    assert not {"61", "62"} & set(typical)
    assert outlying[0] == "62"
