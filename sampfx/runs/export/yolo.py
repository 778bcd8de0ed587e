"""A folder that Ultralytics trains on: `labels/`, `images/`, a split, and `data.yaml`."""

import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import cv2
import numpy as np
import yaml
from PIL import Image

from sampfx.errors import InputError
from sampfx.evaluation.matches import ImageProposals
from sampfx.io.annotations import AnnotatedImage, Id, load_annotation_file, read_annotations
from sampfx.io.annotations.image_folders import split_of
from sampfx.io.annotations.writing import yolo_labels
from sampfx.io.digests import digest
from sampfx.io.images import read_image
from sampfx.io.versions import file_state
from sampfx.runs.export.catalogue import Catalogue, as_id, check_distinct, relative_names
from sampfx.runs.export.job import ExportSummary, Job
from sampfx.runs.output_folder import OutputFolder, claim_file

logger = logging.getLogger(__name__)

HOLDOUT = 0.2
_JPEG = {".jpg", ".jpeg"}
_LOSSLESS = {".png", ".bmp", ".tif", ".tiff", ".webp"}


def write_yolo(job: Job, out: Path, holdout: float) -> ExportSummary:
    listing, settings = job.catalogue.listing, out / "data.yaml"
    claim_file(settings, job.inputs, job.overwrite)  # which is written last
    names = _names(listing.images)
    labels = [name.with_suffix(".txt") for name in names]
    check_distinct([*map(str, labels)], listing)
    texts, count = _labels(job)

    photographs = job.catalogue.photographs_if_found()
    # Where the user has put or linked the very photographs already, they stay as they are.
    copies: dict[Path, tuple[Path, bool]] = {}
    for n, source in enumerate(photographs or ()):
        if not _is_same(out / "images" / names[n], source):
            as_is = _is_readable_as_it_is(source, listing.images[n])
            names[n] = names[n] if as_is else names[n].with_suffix(".png")
            copies[out / "images" / names[n]] = source, as_is
    if copies and (out / "images").is_symlink():
        raise InputError(f"{out / 'images'} links to other photographs; remove the link")

    files = {out / "labels" / name: text for name, text in zip(labels, texts, strict=True)}
    # Lists, since Ultralytics resolves a linked folder, and then finds no labels beside it.
    parts = _split(names, [*map(bool, texts)], holdout)
    for part, members in parts.items():
        files[out / f"{part}.txt"] = "".join(f"./images/{name.as_posix()}\n" for name in members)
    content: dict[str, object] = {part: f"{part}.txt" for part in parts}
    content["names"] = dict(enumerate(listing.categories.values()))
    files[settings] = yaml.safe_dump(content, sort_keys=False)

    inputs = [*job.inputs, *(photographs or ())]
    with OutputFolder(out, "export", [*copies, *files], inputs, job.overwrite) as folder:
        settings.unlink(missing_ok=True)  # so that nothing trains on a mixture of two exports
        for file, (source, as_is) in copies.items():
            _copy(folder, file, source, as_is)
        for file, text in files.items():
            with folder.create(file) as stream:
                stream.write(os.fsencode(text))
        in_place = (out / "images" / name for name in names)
        folder.finish({*files, *in_place})
    return ExportSummary(out, len(names), count, photographs is not None)


def _names(images: Sequence[AnnotatedImage]) -> list[Path]:
    """The paths below `images/`."""
    names = relative_names(images)
    # Ultralytics looks for `labels` in the place of the last `images`.
    return [Path(*(part for part in Path(name).parts if part != "images")) for name in names]


def _labels(job: Job) -> tuple[list[str], int]:
    numbers = {key: number for number, key in enumerate(job.catalogue.listing.categories)}
    boxed = _unrefined_boxes(job.catalogue)

    def lines(found: ImageProposals) -> str:
        classes = [numbers[as_id(record.category_id)] for record in found.records]
        text = yolo_labels(found.image, classes, found.boxes, found.masks)
        if (image := boxed.get(found.image.id)) is not None:
            masks = image.masks()
            kept = np.flatnonzero(masks.areas)
            keys = [as_id(image.objects[n].category_id) for n in kept]
            if unknown := set(keys) - set(numbers):
                raise InputError(f"{job.catalogue.listing.path} lacks the categories {unknown}")
            text += yolo_labels(
                image, [*map(numbers.__getitem__, keys)], masks.boxes[kept], masks[kept]
            )
        return text

    texts, _ = job.convert(lines)
    return texts, sum(text.count("\n") for text in texts)


def _unrefined_boxes(catalogue: Catalogue) -> dict[Id, AnnotatedImage]:
    """Of a refined annotation file, the objects that have only a box. Left out, they are ground."""
    if not catalogue.refined:
        return {}
    records = load_annotation_file(catalogue.listing.path)["annotations"]
    others = {n: item for n, item in enumerate(records) if n not in catalogue.refined}
    if crowds := sum(bool(item.get("iscrowd")) for item in others.values()):
        logger.warning("Left out %d crowd regions, which YOLO's format does not have", crowds)
    wanted = {n for n, item in others.items() if item.get("bbox") and not item.get("iscrowd")}
    images = read_annotations(catalogue.listing.path, "boxes", "crowds").images if wanted else []
    return {
        image.id: replace(
            image, objects=[item for item in image.objects if item.position in wanted]
        )
        for image in images
    }


def _split(names: list[Path], is_labelled: list[bool], holdout: float) -> dict[str, list[Path]]:
    """Keep the split that the folders state. Or else divide by name, alike in every export."""
    parts = defaultdict(list)
    for name in names:
        parts[next(filter(None, map(split_of, name.parts[:-1])), "")].append(name)
    if "train" in parts and "val" in parts and "" not in parts:
        return dict(sorted(parts.items()))
    labelled = [*compress(names, is_labelled)]
    if len(labelled) < 2:
        logger.warning("Fewer than two images have labels, so `train` and `val` are the same")
        return {"train": names, "val": names}
    shares = {name: int(digest(name.with_suffix("").as_posix())[:8], 16) / 2**32 for name in names}
    held = {name for name in names if shares[name] < holdout}
    held.add(min(labelled, key=shares.__getitem__))  # each side needs labels
    held.discard(max(labelled, key=shares.__getitem__))
    return {"train": [n for n in names if n not in held], "val": [n for n in names if n in held]}


def _is_same(file: Path, source: Path) -> bool:
    return os.path.isfile(file) and os.path.isfile(source) and file.samefile(source)


def _is_readable_as_it_is(source: Path, image: AnnotatedImage) -> bool:
    """Whether Ultralytics takes the file, and its OpenCV sees the picture that was labelled."""
    rgb, suffix = read_image(source, (image.height, image.width)), source.suffix.lower()
    if suffix not in _LOSSLESS:
        return suffix in _JPEG
    seen = cv2.imdecode(np.fromfile(source, np.uint8), cv2.IMREAD_COLOR)
    return seen is not None and np.array_equal(seen[..., ::-1], rgb)


def _copy(folder: OutputFolder, file: Path, source: Path, as_is: bool) -> None:
    """Not a link: Ultralytics rewrites a JPEG that it takes for damaged, and folders get moved."""
    key = digest(source, file_state(source), as_is)
    if folder.has(file, key):
        return
    with folder.create(file, key=key) as stream:
        if as_is:
            with source.open("rb") as original:
                shutil.copyfileobj(original, stream)
        else:
            Image.fromarray(read_image(source)).save(stream, "PNG", compress_level=3)
