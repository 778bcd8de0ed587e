"""BR, UE, OE, OSQ and AIoU of every superpixel method on BSDS500's test images and on LVIS.

Usage: python tools/benchmarks/superpixel_quality.py DATA [--rows NAME ...] [--curves PNG]

DATA holds bsds500/ in its own layout, and coco/ with annotations/lvis_val.json. With --results, the
rows measured now replace their namesakes in that file, and the tables show all of its rows.
"""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np

from sampfx.apis.tuning import load_sample
from sampfx.evaluation.superpixels import average, measure
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.superpixels import segment_stack
from sampfx.visualization.superpixels import plot_curves

COUNTS = [500, 1000, 4000]
SETS = {
    "BSDS500": ("bsds500/images/test", "bsds500/groundTruth/test"),
    "LVIS": ("coco", "coco/annotations/lvis_val.json"),
}
ROWS = ["FH", "DeepFH", "SLIC", "EA-SLIC", "ETPS", "EA-ETPS", "Watershed", "SEEDS"]
# Each new method with the one that it builds on or should beat.
PAIRS = [("DeepFH", "FH"), ("EA-SLIC", "SLIC"), ("ETPS", "SLIC"), ("EA-ETPS", "ETPS")]


def measure_rows(images, annotations, names):
    """For each row, the mean measures at each count. An image's edge maps serve all rows."""
    found = {name: [] for name in names}
    for item in read_segmented_images(images, annotations):
        sample = load_sample(item, levels=1)
        for name in names:
            maps = segment_stack(sample.scene, name.lower(), COUNTS)
            found[name].append([measure(labels, sample.truths[0]) for labels in maps])
    return {
        name: [average(level).to_dict() for level in zip(*qualities, strict=True)]
        for name, qualities in found.items()
    }


def series(rows, name, key):
    return np.array([level[key] for level in rows[name]])


def print_table(header, lines):
    for cells in (header, ["---"] * len(header), *lines):
        print("|", " | ".join(cells), "|")
    print()


def print_tables(results):
    keys = {"BR": ".3f", "UE": ".4f", "OE": ".3f", "OSQ": ".3f", "AIoU": ".3f"}
    for title, rows in results.items():
        lines = [
            [name]
            + [
                " / ".join(format(v, form) for v in series(rows, name, k))
                for k, form in keys.items()
            ]
            for name in ROWS
            if name in rows
        ]
        print_table([title, *keys], lines)
    lines = []
    for new, old in PAIRS:
        for title, rows in results.items():
            if new in rows and old in rows:
                cells = [f"{new} over {old}", title]
                for key in ("BR", "UE", "OE"):
                    ours, theirs = series(rows, new, key), series(rows, old, key)
                    each = " / ".join(f"{change:+.1f}" for change in 100 * (ours / theirs - 1))
                    cells.append(f"{each} ({100 * (ours.mean() / theirs.mean() - 1):+.1f})")
                lines.append(cells)
    print_table(["Change in % (of the mean)", "Set", "BR", "UE", "OE"], lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS))
    parser.add_argument("--results", type=Path, help="a JSON file that keeps the figures")
    parser.add_argument("--curves", type=Path, help="a PNG file to plot into")
    args = parser.parse_args()
    if "SEEDS" in args.rows and not hasattr(cv2, "ximgproc"):
        print("SEEDS is left out: it needs opencv-contrib-python.\n")
        args.rows.remove("SEEDS")

    results = json.loads(args.results.read_text()) if args.results and args.results.exists() else {}
    for title, paths in SETS.items() if args.rows else ():
        rows = measure_rows(*(args.data / path for path in paths), args.rows)
        results[title] = results.get(title, {}) | rows
        if args.results:
            args.results.write_text(json.dumps(results, indent=1))
    print_tables(results)
    if args.curves:
        plots = {
            f"superpixels, {title}": {
                key: {name: (COUNTS, series(rows, name, key)) for name in ROWS if name in rows}
                for key in ("BR", "UE", "OE")
            }
            for title, rows in results.items()
        }
        with args.curves.open("wb") as file:
            plot_curves(plots, file)


if __name__ == "__main__":
    main()
