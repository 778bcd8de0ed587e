"""Any COCO or LVIS file as a data set: of one class, or of the categories that are named."""

import logging
import os
from collections.abc import Sequence
from typing import Any

from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS

from sampfx.datasets.label_sources import add_model_labels, fit_to_box, redraw_outlines
from sampfx.errors import InputError
from sampfx.io.annotations import (
    AnnotatedImage,
    Annotations,
    CrowdsAs,
    Id,
    Shapes,
    read_annotations,
)
from sampfx.io.annotations.image_folders import locate_images, with_sizes
from sampfx.io.digests import digest

logger = logging.getLogger(__name__)

OBJECT_METAINFO = {"classes": ("object",), "palette": [(255, 200, 0)]}


@DATASETS.register_module()
class ProposalDataset(BaseDetDataset):
    """A COCO or LVIS file as a data set in which all objects have one class.

    Args:
        data_prefix: `dict(img=FOLDER)` names the folder of images, within `data_root`. Without it,
            the images are looked for near the annotation file.
        split: Uses only a part of the images, so that one file can serve training and testing.
            `dict(part="train", holdout=0.1)` gives 90 % of them, and
            `dict(part="holdout", holdout=0.1)` the other 10 %. With `validation=0.1` in each,
            `part="validation"` is a third part, which is taken from the training images. Another
            `seed` in the dict divides the images differently.
        shapes: "masks", or "boxes" for a file without masks. Each `bbox` is then a rectangular
            mask.
        classes: For a detector that tells classes apart: the names of the categories to keep. Each
            object's label is the position of its name in this list.
        fit_to_boxes: Stretch each object's polygons to fill its `bbox`. That repairs outlines which
            were traced from masks, and so lie up to a pixel inside or beside the truth.
        model_outlines: A COCO results file in which a teacher model has redrawn the annotated
            objects more precisely. Each of its masks replaces the annotation that it fits. A
            `category_name` of "part" says that the annotation is no whole object.
        model_labels: A COCO results file with further objects that a teacher model has found. They
            join the annotations, marked as model-labelled. Their score, from 0 to 1, says how sure
            the teacher is. A `category_name` of "named object", "part" or "background" says what it
            found.
        crowds_as: What `iscrowd=1` means in the file: "objects", as for CVAT's brush masks, or
            "crowds". It is required unless the flag is as rare as in COCO.
        model_label_weight: A factor on the score that the model should learn for the model-labelled
            objects.
        kwargs: The arguments of mmdet's data sets, such as `ann_file`, `data_root`, `indices` and
            `filter_cfg=dict(filter_empty_gt=True, min_size=32)`.
    """

    METAINFO = OBJECT_METAINFO

    def __init__(
        self,
        data_prefix: dict | None = None,
        split: dict | None = None,
        shapes: Shapes = "masks",
        classes: Sequence[str] | None = None,
        fit_to_boxes: bool = False,
        model_outlines: str | None = None,
        model_labels: str | None = None,
        crowds_as: CrowdsAs = None,
        model_label_weight: float = 1.0,
        **kwargs: Any,
    ) -> None:
        self.split = split
        self.shapes = shapes
        self.crowds_as = crowds_as
        self.classes = classes
        self.fit_to_boxes = fit_to_boxes
        self.model_outlines = model_outlines
        self.model_labels = model_labels
        self.model_label_weight = model_label_weight
        if classes is not None and model_labels is not None:
            raise InputError("model_labels have no classes: give one of the two")
        if classes is not None:
            kwargs.setdefault("metainfo", {"classes": tuple(classes), "palette": "random"})
        super().__init__(data_prefix=data_prefix or {}, **kwargs)

    def load_data_list(self) -> list[dict]:
        annotations = read_annotations(self.ann_file, self.shapes, self.crowds_as)
        if all(image.crowds.all() for image in annotations.images):
            raise InputError(f"{self.ann_file}: it has only crowd regions, and no object")
        labels = None if self.classes is None else _labels(annotations, self.classes)
        folders = [self.data_prefix[key] for key in ("img", "img_path") if key in self.data_prefix]
        paths = locate_images(annotations, folders)
        annotations = with_sizes(annotations, paths)
        ids = [image.id for image in annotations.images]
        kept = set(split_ids(ids, **self.split) if self.split else ids)
        infos = [
            {**data_info(image, labels), "img_path": str(path)}
            for image, path in zip(annotations.images, paths, strict=True)
            if image.id in kept
        ]
        # Now, rather than hours into a training.
        if missing := [info["img_path"] for info in infos if not os.path.isfile(info["img_path"])]:
            raise InputError(f"{self.ann_file}: {len(missing)} images are missing: {missing[0]}")
        if self.fit_to_boxes:
            for instance in (instance for info in infos for instance in info["instances"]):
                instance["mask"] = fit_to_box(instance["mask"], instance["bbox"])
        if self.model_outlines is not None:
            redraw_outlines(infos, annotations, self.model_outlines)
        if self.model_labels is not None:
            add_model_labels(infos, annotations, self.model_labels, self.model_label_weight)
        return infos

    def filter_data(self) -> list[dict]:
        settings = {} if self.test_mode else self.filter_cfg or {}
        return [
            info
            for info in self.data_list
            if min(info["height"], info["width"]) >= settings.get("min_size", 0)
            and (
                not settings.get("filter_empty_gt")
                or any(not instance["ignore_flag"] for instance in info["instances"])
            )
        ]


def split_ids(
    ids: Sequence[Id], part: str, holdout: float, seed: int = 0, validation: float = 0.0
) -> list[Id]:
    """The ids in one part of a division that does not depend on their order.

    Args:
        part: "holdout", "validation", or "train" for the rest. Each gets at least one id.
        holdout: The share that is held out.
        validation: The share of a second part that is held out, if there is to be one.
    """
    shares = {"holdout": holdout, "validation": validation} if validation else {"holdout": holdout}
    are_shares = min(shares.values()) > 0 and holdout + validation < 1
    if part not in ("train", *shares) or not are_shares or len(ids) <= len(shares):
        raise InputError(
            "a split needs part 'train', 'holdout' or 'validation', shares between 0 and 1, and an "
            f"image for each part; got {part!r}, {shares} and {len(ids)}"
        )
    rest, parts = sorted(ids, key=lambda key: digest(f"{seed} {key}".encode())), {}
    for n, (name, share) in enumerate(shares.items()):
        count = min(max(round(share * len(ids)), 1), len(rest) - len(shares) + n)
        parts[name], rest = rest[:count], rest[count:]
    kept = set(parts.get(part, rest))
    return [key for key in ids if key in kept]


def _labels(annotations: Annotations, classes: Sequence[str]) -> dict[str, int]:
    """The label of each category that is kept, by its id as text."""
    names = annotations.categories
    if unknown := [name for name in classes if name not in names.values()]:
        raise InputError(f"{annotations.path} has no category {unknown[0]!r}")
    labels = {str(key): classes.index(name) for key, name in names.items() if name in classes}
    objects = (item for image in annotations.images for item in image.objects)
    if others := sum(str(item.category_id) not in labels for item in objects):
        logger.warning("%s: left out %d objects of other categories", annotations.path, others)
    return labels


def data_info(image: AnnotatedImage, labels: dict[str, int] | None = None) -> dict:
    """An image as mmdet's pipelines take it, less its `img_path`. By default every label is 0."""
    instances = [
        {
            "bbox": list(item.box),
            "bbox_label": 0 if labels is None else labels[str(item.category_id)],
            "ignore_flag": int(item.crowd),
            "mask": item.segmentation,
            "area": item.area,
        }
        for item in image.objects
        if labels is None or str(item.category_id) in labels
    ]
    return {
        "img_id": image.id,
        "file_name": image.file_name,
        "height": image.height,
        "width": image.width,
        "instances": instances,
    }
