"""Files to score, and sampfx, pycocotools and hotcoco as their scorers, for run.py.

Proposals are generated: shifted copies of the objects among random blobs. So are the objects,
without a COCO or LVIS file. hotcoco is left out if it is not installed.
"""

import contextlib
import importlib.util
import io
import json
from pathlib import Path

import numpy as np
from masks import HEIGHT, WIDTH, blobs
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from sampfx.evaluation.recall import BUDGETS
from sampfx.evaluation.scoring import Scorer
from sampfx.io.annotations import read_annotations
from sampfx.io.results.writing import to_records, write_results
from sampfx.structures.masks import CompactMasks


def random_masks(random, count, height, width):
    return CompactMasks.paste(*blobs(random, count, height, width), height, width)


def write_truth(path, source, random):
    """Write annotations of one category, as the peers need them."""
    if source:
        truth = json.loads(source.read_bytes())
    else:
        images = [{"id": n, "height": HEIGHT, "width": WIDTH} for n in range(128)]
        truth = {"images": images, "annotations": []}
        for n in range(len(images)):
            masks = random_masks(random, 80, HEIGHT, WIDTH)[::10]
            for record, area in zip(to_records(n, "", [1] * 8, masks), masks.areas, strict=True):
                truth["annotations"] += [record | {"area": int(area)}] if area else []
    for number, item in enumerate(truth["annotations"], 1):
        item |= {"id": number, "category_id": 1, "iscrowd": item.get("iscrowd", 0)}
    images = [{"file_name": "-"} | image for image in truth["images"]]
    truth |= {"info": {}, "images": images, "categories": [{"id": 1, "name": "object"}]}
    path.write_text(json.dumps(truth))


def proposals(image, random):
    objects, size = image.masks(), [image.width, image.height]
    copies = [objects.crop([*shift, *(shift + size)]) for shift in random.integers(-6, 7, (5, 2))]
    masks = CompactMasks.cat([*copies, random_masks(random, 1000, image.height, image.width)])
    return to_records(image.id, image.file_name, random.random(1000), masks[:1000])


def ours(results, truth):
    figures = Scorer().score(results, truth).summary()
    return [[figures[f"AR{size}@{n}"] for n in BUDGETS] for size in ("", "_s", "_m", "_l")]


def peer(reader, evaluator, results, truth):
    with contextlib.redirect_stdout(io.StringIO()):
        objects = reader(str(truth))
        run = evaluator(objects, objects.loadRes(str(results)), "segm")
        run.params.useCats, run.params.maxDets = False, list(BUDGETS)
        run.evaluate()
        run.accumulate()
    return np.asarray(run.eval["recall"])[:, 0].mean(axis=0)


def write_files(folder, annotations):
    results, truth = Path(folder, "results.json"), Path(folder, "truth.json")
    random = np.random.default_rng(0)
    write_truth(truth, annotations, random)
    write_results(results, (proposals(image, random) for image in read_annotations(truth).images))
    return results, truth


def scorers(results, truth):
    tasks = {
        "sampfx": lambda: ours(results, truth),
        "pycocotools": lambda: peer(COCO, COCOeval, results, truth),
    }
    if importlib.util.find_spec("hotcoco"):
        import hotcoco

        tasks["hotcoco"] = lambda: peer(hotcoco.COCO, hotcoco.COCOeval, results, truth)
    return tasks
