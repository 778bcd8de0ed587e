"""What a reader expects of each command on the coins. Any good model's weights meet it."""

import csv
import json
import pickle
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.yolo_folders import read_yolo_folder
from sampfx.io.images.label_maps import read_label_maps
from sampfx.io.weights import read_weights
from sampfx.runs.sources import sources_in, sources_of
from sampfx.structures.masks import CompactMasks

from .coins import (
    assert_covered,
    assert_one_each,
    assert_shows_a_refined_coin,
    assert_superpixels_fit,
    coins,
    scene_in,
)


def read_json(path):
    return json.loads(Path(path).read_text())


def masks_of(records):
    return CompactMasks.from_rles([record["segmentation"] for record in records])


def cells(printed, start):
    """The numbers in the first row of a printed table that starts so."""
    row = re.search(rf"(?m)^[\s|]*{start}(.*)", printed)[1]
    return [float(number) for number in re.findall(r"[-+]?\d+\.?\d*", row)]


def propose(args, printed):
    by_name = defaultdict(list)
    for record in read_json(args.out / "proposals.json"):
        by_name[record["file_name"]].append(record)
    listed = args.annotations
    sources = sources_of(listed, args.paths) if listed else sources_in(args.paths)
    assert list(by_name) == [source.file_name for source in sources]
    for source in sources:
        records, scene = by_name[source.file_name], scene_in(source.path)
        masks, scores = masks_of(records), [record["score"] for record in records]
        assert scores == sorted(scores, reverse=True) and len(masks) <= (args.top or 1000)
        if args.objects:
            assert_one_each(scene.masks, masks)
        else:
            assert_covered(scene.masks, masks)
        assert scores[-1] >= (args.min_score or 0)
        if args.max_overlap:
            assert np.triu(masks.iou(masks), 1).max() <= args.max_overlap
        if args.model == "mine.safetensors":
            assert {record["category_name"] for record in records} == {"coin"}
        if args.pictures:
            picture = Image.open(args.out / "overlays" / f"{source.output_name}.jpg")
            picture = np.asarray(picture.resize(scene.labels.shape[::-1]))
            colourful = np.ptp(picture, axis=2) > 20  # the photographs are grey
            assert colourful[scene.labels > 0].mean() > 0.5
    if args.objects:
        with (args.out / "counts.csv").open() as file:
            counts = {row["file_name"]: int(row["count"]) for row in csv.DictReader(file)}
        assert counts == {name: len(records) for name, records in by_name.items()}
        with (args.out / "objects.csv").open() as file:
            areas = [float(row["area"]) for row in csv.DictReader(file)]
        pixels = np.concatenate([masks_of(records).areas for records in by_name.values()])
        np.testing.assert_allclose(areas, pixels * (args.pixel_size or 1) ** 2, 1e-6)


def adapt(args, printed):
    precision, recall = (cells(printed, name)[0] for name in ("precision", "recall"))
    assert "Classes: coin\n" in printed and min(precision, recall) > 0.9
    assert "config" in read_weights(args.out)["meta"]


def refine(args, printed):
    if args.from_boxes:
        (image,) = read_annotations(args.out / "annotations.json").images
        assert coins().masks.iou(image.masks()).diagonal().min() > 0.8
        return
    truth, refined = coins().masks, masks_of(read_json(args.out / "proposals.json"))
    before, after = (truth.iou(masks).diagonal() for masks in (coins().coarse_masks, refined))
    assert len(refined) == len(truth) and after.mean() > before.mean() + 0.03


def evaluate(args, printed):
    count, *recalls = cells(printed, r"mask +all")
    assert count == len(read_annotations(args.annotations).images[0].objects)
    # Ten proposals find no more than ten coins.
    assert 0.5 * 10 / count < recalls[0] <= 10 / count + 0.001 and recalls[-1] > 0.7
    assert ("Gain over" in printed) == bool(args.baseline)
    assert ("For one result per object: --min-score" in printed) == args.suggest


def analyze(args, printed):
    page = (args.out / "report.html").read_text()
    assert all(name.removesuffix(".json") in page for name in args.results)
    assert "1 images with 24 objects" in page and "data:image/" in page


def explain(args, printed):
    attention, refinement = printed.splitlines()
    assert np.ptp(Image.open(attention), axis=2).max() > 50
    assert_shows_a_refined_coin(refinement)


def windows(args, printed):
    shares = json.loads(printed)
    assert shares["objects recalled all"] == 1 and shares["windows pruned all"] > 0.5


def export(args, printed):
    truth = coins().masks
    if args.format == "mmdet":
        ((key, found),) = pickle.loads(Path(args.out).read_bytes()).items()
        assert Path(key).is_file()
        assert np.abs(truth.boxes[:, None] - found["bboxes"]).max(axis=2).min(axis=1).max() <= 5
        return
    if args.format == "label-maps":
        (file,) = args.out.glob("*_masks.tif")
        (labels,) = read_label_maps(file)
        numbers = np.arange(1, labels.max() + 1)[:, None, None]
        assert_one_each(truth, CompactMasks.from_dense(labels == numbers))
        return
    if args.format == "yolo":
        read_yolo_folder(args.out).write("exported.json")
    (image,) = read_annotations("exported.json" if args.format == "yolo" else args.out).images
    assert_one_each(truth, image.masks())


def convert(args, printed):
    (image,) = read_annotations(args.out).images
    assert (coins().masks.iou(image.masks()).diagonal() == 1).all()


def inspect(args, printed):
    assert printed.startswith("40 objects in 2 images") and "see 100% of the objects" in printed


def protocol(args, printed):
    ids = {"train": set(), "val": set(), "test": set()}
    for file in (args.root / "annotations/thesis").iterdir():
        images = read_annotations(file).images
        assert cells(printed, file.name)[0] == len(images)
        ids[file.stem.partition("_")[2]] |= {image.id for image in images}
    assert all(ids.values()) and sum(map(len, ids.values())) == len(set().union(*ids.values()))


def superpixels(args, printed):
    (file,) = Path(args.out).glob("*.png")
    assert_superpixels_fit(read_label_maps(file)[0], args.count)
    assert not args.annotations or float(re.search(r"BR (\S+)", printed)[1]) > 0.7


def tune(args, printed):
    if args.sweep:
        assert Image.open(args.out).format == "PNG"
        assert len(printed.splitlines()) == 1 + sum(len(values) for _, values in args.search)
    else:
        exec(Path(args.out).read_text(), names := {})
        tuned = names[f"{args.method.replace('-', '_')}_superpixels"]
        assert (tuned["method"], tuned["counts"]) == (args.method, args.counts)


def ablate(args, printed):
    with (args.out / "table.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if "AR@1000" in row.values()]
    assert len(rows) == 2 and all(float(row["value"]) > 0.5 for row in rows)


def deploy(args, printed):
    """The page goes on to propose with the file."""
    assert Path(args.out).stat().st_size > 10**6


def scored(config, metrics):
    """`metrics` are those that `tools/test.py` has logged."""
    if "deepfh" in config:
        recalls = [value for name, value in metrics.items() if "BR" in name]
        assert recalls and min(recalls) > 0.7
    else:
        assert metrics["proposals/AR@100"] > 0.7
