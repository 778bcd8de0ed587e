"""The report and its tables, from the command line to a browser."""

import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sampfx.apis.analysis.study import name_results
from sampfx.cli import main
from sampfx.errors import InputError
from sampfx.evaluation.scoring import Scorer
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks

MARKUP = "<script>document.title='run'</script>"
FORMULA = "=1+1"
NAMES = ["<b>a.png", "=b.png", "c.png", "empty.png"]
BOXES = np.array([[2, 2, 22, 22], [30, 5, 70, 15], [40, 30, 41, 31], [5, 30, 30, 55]])


def rectangles(boxes):
    return CompactMasks.paste(np.ones((len(boxes), 1, 1)), boxes, 60, 80)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Each image has two objects, a one-pixel object that all miss, and a crowd."""
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    images = [{"id": n, "file_name": f, "height": 60, "width": 80} for n, f in enumerate(NAMES)]
    for name in NAMES:
        Image.fromarray(rng.integers(0, 256, (60, 80, 3), np.uint8)).save(folder / name)
    objects = [
        record | {"category_id": n % 2, "iscrowd": n == 3}
        for key in range(3)
        for n, record in enumerate(to_records(key, "", [0] * 4, rectangles(BOXES)))
    ]
    categories = [{"id": 0, "name": MARKUP}, {"id": 1, "name": FORMULA}]
    truth = {"images": images, "annotations": objects, "categories": categories}
    (folder / "truth.json").write_text(json.dumps(truth))
    for name, boxes in [("coarse", BOXES[:2] - [0, 0, 0, 4]), ("refined", BOXES[:2])]:
        found = [to_records(key, "", [0.9, 0.8], rectangles(boxes)) for key in range(4)]
        write_results(folder / name / "proposals.json", found)
    write_results(folder / "boxes.json", [to_records(0, "", [1], None, BOXES[:1])])
    write_results(folder / "none.json", [])
    return folder


def analyze(data, out, results, *options):
    paths = [str(data / name) for name in results]
    options = "--images", str(data), "--crowds-as", "crowds", *options
    return main(
        ["analyze", *paths, "--annotations", str(data / "truth.json"), "-o", str(out), *options]
    )


def table(out, name):
    with open(out / f"{name}.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def report(data):
    options = "--seen", FORMULA, "--names", "$coarse_", MARKUP
    assert analyze(data, data / "report", ["coarse", "refined"], *options) == 0
    return data / "report"


def test_the_summary_holds_what_evaluate_gives(data, report):
    scorer = Scorer(boundaries=True, seen={1}, crowds_as="crowds")
    expected = scorer.score(data / "refined", data / "truth.json").summary()
    rows = {row["figure"]: row for row in table(report, "summary") if row["results"] == MARKUP}
    assert {name: float(row["value"] or -1) for name, row in rows.items()} == pytest.approx(
        expected
    )
    # The coarse IoUs of 0.8 and 0.6 pass seven and three thresholds of ten.
    gain = [float(rows["AR@100"][column]) for column in ("gain", "gain_low", "gain_high")]
    assert gain == pytest.approx([1 / 3] * 3)


def test_the_breakdowns_by_hand(report):
    assert [list(row.values()) for row in table(report, "ar_by_class")] == [
        [MARKUP, "6", "200.5", "0.35", "0.5"],
        [f"'{FORMULA}", "3", "400", "0.3", "1"],
    ]
    bins = [r for r in table(report, "ar_by_property") if r["property"] == "size"][8:]
    assert [(row["objects"], row["AR@100"]) for row in bins] == [("2", "0"), ("1", "0")] + [
        ("1", "1")
    ] * 6
    objects = table(report, "objects")
    assert [row["best IoU@100 $coarse_"] for row in objects] == ["0.8", "0.6", "0"] * 3
    assert objects[3]["file_name"] == "'=b.png"
    assert float(table(report, "ar_by_budget")[0]["AR"]) == pytest.approx(0.7 / 3)
    assert float(table(report, "recall_by_iou")[3]["recall"]) == pytest.approx(1 / 3)
    assert table(report, "correlations")[0]["size"] == "1"


def test_one_mask_per_object_by_hand(data, tmp_path):
    # In the first image: both objects, a double, one on the crowd and one on nothing.
    boxes = np.array([*BOXES[:2], BOXES[0] + 1, [6, 31, 15, 40], [60, 40, 70, 50]])
    found = [to_records(0, "", [5, 4, 3, 2, 1], rectangles(boxes))]
    found += [to_records(key, "", [1], rectangles(BOXES[:1])) for key in (1, 3)]
    write_results(tmp_path / "objects.json", found)
    assert analyze(data, tmp_path / "out", [tmp_path / "objects.json"]) == 0
    figures = {row["figure"]: float(row["value"]) for row in table(tmp_path / "out", "precision")}
    expected = dict(precision=3 / 7, recall=3 / 9, F1=6 / 16, false_positives=4 / 4)
    assert figures == pytest.approx(expected | dict(count_error=8 / 4, count_bias=-2 / 4))
    assert [list(row.values())[2:] for row in table(tmp_path / "out", "counts_by_image")] == [
        list(digits) for digits in ("352113", "311000", "300000", "010001")
    ]
    assert "3 of 5 results are false" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_the_page_is_whole_and_names_stay_text(report):
    page = (report / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page and "<b>a.png" not in page
    assert MARKUP in html.unescape(page)
    assert {*re.findall(r'(?:src|href)="(.{4})', page)} == {"data", "#sec"}


# A page of the test's own holds the report in a frame and writes down what the browser made of it.
INSPECTOR = """<iframe width=1200 srcdoc="{}" onload="
  const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.body.textContent = JSON.stringify({{
    title: page.title,
    headings: all('h2').map(item => item.innerText),
    names: all('h3, tbody th').map(item => item.innerText),
    widths: all('img').map(item => Math.min(item.naturalWidth, item.clientWidth)),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  }})"></iframe>"""


def test_a_browser_shows_every_plot_and_picture(report, tmp_path):
    names = "chromium", "chromium-browser", "google-chrome"
    if not (browser := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium or Chrome on the PATH")
    page = html.escape((report / "report.html").read_text(encoding="utf-8"))
    (tmp_path / "inspector.html").write_text(INSPECTOR.format(page), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"  # it does not start as root otherwise
    profile, address = f"--user-data-dir={tmp_path}/profile", (tmp_path / "inspector.html").as_uri()
    done = subprocess.run(
        [browser, *flags.split(), profile, address], capture_output=True, timeout=300, check=True
    )
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", done.stdout.decode(), re.S)[1]))
    assert seen["title"] == f"Object proposals: $coarse_, {MARKUP}"
    assert seen["headings"][1::3] == ["One mask per object", "Classes", "Differences"]
    assert {MARKUP, FORMULA, "<b>a.png"} <= set(seen["names"])
    assert len(seen["widths"]) == 3 + 6 + 3 * 2
    assert min(seen["widths"]) > 300
    assert seen["overflow"] == 0


def test_boxes_no_results_and_a_damaged_photograph(data, tmp_path, capsys):
    for name in NAMES:
        (tmp_path / name).write_bytes((data / name).read_bytes()[: 99 if name == "c.png" else None])
    options = "--boxes", "--budgets", "5", "--images", str(tmp_path)
    assert analyze(data, tmp_path, ["none.json", "boxes.json"], *options) == 2
    assert "c.png" in capsys.readouterr().err
    assert "c.png" in (tmp_path / "report.html").read_text(encoding="utf-8")
    rows = [row for row in table(tmp_path, "summary") if row["figure"] == "box_AR@5"]
    assert {r["results"]: float(r["value"]) for r in rows} == pytest.approx(
        {"none": 0, "boxes": 1 / 9}
    )
    assert [bool(row["textureness"]) for row in table(tmp_path, "objects")] == [True] * 6 + [
        False
    ] * 3


@pytest.mark.parametrize(
    ("results", "options", "named"),
    [
        (["coarse", "boxes.json"], [], "--boxes"),
        (["coarse", "absent"], [], "absent"),
        (["coarse", "refined"], ["--names", "a", "a"], "--names"),
        (["coarse"], ["--images", "nowhere"], "nowhere"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(
    data, tmp_path, capsys, results, options, named
):
    assert analyze(data, tmp_path / "out", results, *options) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not (tmp_path / "out").exists()


def test_a_report_on_other_results_stays(data, tmp_path, capsys):
    assert analyze(data, tmp_path, ["boxes.json"], "--boxes") == 0
    page = (tmp_path / "report.html").read_bytes()
    assert analyze(data, tmp_path, ["coarse"], "--boxes") == 2
    assert "holds results for" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_bytes() == page


def test_results_are_named_by_what_tells_them_apart():
    assert [*name_results(["runs/a/proposals.json", "runs/b", "c.json"])] == ["a", "b", "c"]
    assert [*name_results(["x/val/r.json", Path("y/val/r.json")])] == ["x/val/r", "y/val/r"]
    with pytest.raises(InputError, match="apart"):
        name_results(["a", "a/proposals.json"])
