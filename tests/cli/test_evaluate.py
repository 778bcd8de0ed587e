import json

import numpy as np
import pytest

from sampfx.cli import main
from sampfx.io.images.label_maps import write_label_map
from sampfx.io.results.writing import write_results


def top_rows(count):
    """The first rows of an image that is one column of 100 pixels."""
    return {"size": [100, 1], "counts": [0, count, 100 - count]}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = [{"id": key, "file_name": f"{key}.png", "height": 100, "width": 1} for key in (1, 2)]
    objects = [
        {"image_id": key, "category_id": key, "bbox": [0, 0, 1, 10], "segmentation": top_rows(10)}
        for key in (1, 2)
    ]
    (tmp_path / "truth.json").write_text(json.dumps({"images": images, "annotations": objects}))
    for name, rows in [("run/proposals.json", (10, 8)), ("other.json", (8, 5))]:
        records = [
            {"image_id": key, "score": 1, "segmentation": top_rows(n)}
            for key, n in enumerate(rows, 1)
        ]
        write_results(name, [records])


@pytest.fixture
def evaluate(capsys):
    def run(options):
        assert main(["evaluate", "run", "truth.json", *options.split()]) == 0
        printed = capsys.readouterr().out
        return (
            json.loads(printed)
            if "--json" in options
            else [line.split() for line in printed.splitlines()]
        )

    return run


def test_json_has_the_usual_figures(evaluate):
    expected = dict.fromkeys(["AR@10", "AR@100", "AR@1000", "AR_s@100"], 0.85)
    assert (expected | {"AR_m@100": -1, "AR_l@100": -1}).items() <= evaluate("--json").items()


def test_table_is_labelled_as_asked(evaluate):
    assert evaluate("--budgets 1 50 2000 --sizes tiny=0:5 rest=5:inf")[:4] == [
        ["size", "objects", "AR@1", "AR@50", "AR@2000"],
        ["mask", "all", "2", "0.850", "0.850", "0.850"],
        ["mask", "tiny", "0", "-", "-", "-"],
        ["mask", "rest", "2", "0.850", "0.850", "0.850"],
    ]


def test_relative_sizes(evaluate):
    figures = evaluate("--json --relative --sizes a=0:0.05 b=0.05:0.2")
    assert (figures["AR_a@10"], figures["AR_b@10"]) == (-1, 0.85)


def test_intervals_and_the_gain_over_a_baseline(evaluate):
    figures = evaluate("--json --intervals --baseline other.json")
    assert figures["intervals"]["AR@10"] == pytest.approx([0.7, 1])
    assert figures["gain"]["AR@10"] == pytest.approx(0.45)
    assert figures["gain_intervals"]["AR@10"] == pytest.approx([0.3, 0.6])
    assert ["mask", "all", "2", "+0.450", "[+0.300,", "+0.600]"] in evaluate(
        "--budgets 1 --baseline other.json"
    )


def test_boundaries(evaluate):
    # The second proposal misses both boundary pixels. Its two missing rows count on both sides.
    figures = evaluate("--json --boundaries --baseline other.json")
    assert [figures[name] for name in ("BR", "UE", "AVGIoU", "BR_s", "UE_l")] == pytest.approx(
        [0.5, 0.02, 0.9, 0.5, -1]
    )
    assert figures["gain_intervals"]["BR"] == [0, 1]
    assert evaluate("--boundaries")[-5:-1] == [
        ["size", "BR", "UE", "AVGIoU"],
        ["all", "0.500", "0.020", "0.900"],
        ["s", "0.500", "0.020", "0.900"],
        ["m", "-", "-", "-"],
    ]


def test_effectiveness_takes_each_objects_best_map(evaluate):
    for folder, heights in [("fine", (10, 20)), ("coarse", (20, 16))]:
        for key, height in enumerate(heights, 1):
            write_label_map(np.arange(100)[:, None] // height, f"{folder}/{key}.png.png")
    figures = evaluate("--json --superpixels fine coarse")
    assert (figures["AIoU"], figures["Eff"]) == pytest.approx((1.625 / 2, 1.8 / 1.625))


def test_unseen_classes(evaluate):
    rows = evaluate("--budgets 1 --seen 1")
    assert ["mask", "seen", "1", "1.000"] in rows
    assert ["mask", "unseen", "1", "0.700"] in rows


def test_suggestion(evaluate):
    assert evaluate("--suggest")[-1][-4:] == ["--min-score", "1.0", "--max-overlap", "0.1"]
    (selection,) = evaluate("--json --suggest --max-overlap 0.4")["selections"]
    assert (selection["max_overlap"], selection["f1"], selection["count_error"]) == (0.4, 1, 0)


def test_boxes_alone(evaluate):
    figures = evaluate("--json --boxes")
    assert figures["box_AR@10"] == 0.85
    assert "AR@10" not in figures


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("absent.json truth.json", "absent.json"),
        ("truth.json other.json", "other.json"),
        ("run truth.json --sizes 0:5", "'0:5'"),
        ("run truth.json --budgets 0", "budgets"),
        ("run truth.json --relative", "--sizes"),
        ("run truth.json --boxes --boundaries", "need masks"),
        ("run truth.json --seen cat", "no category 'cat'"),
        ("run truth.json --superpixels run", "no 1.png"),
        ("run truth.json --max-overlap 0.5", "--suggest"),
        ("run truth.json --suggest --max-overlap 50", "from 0 to 1"),
    ],
)
def test_a_mistake_gets_one_line(capsys, arguments, named):
    assert main(["evaluate", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line


def test_loads_neither_torch_nor_mmdet(run_python):
    code = (
        "import sys; from sampfx.cli import main; main(['evaluate', 'run', 'truth.json']);"
        "print(sorted({'torch', 'mmdet', 'mmcv', 'mmengine'} & set(sys.modules)))"
    )
    printed = run_python("-c", code)
    assert "0.850" in printed
    assert printed.endswith("[]\n")
