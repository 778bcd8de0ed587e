"""Photographs with their true segmentations, from label maps or from instance annotations."""

import logging
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, CrowdsAs, read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.images import PathLike, read_image
from sampfx.io.images.label_maps import SUFFIXES, read_label_maps
from sampfx.io.images.map_names import MAP_ENDING, PHOTOGRAPH_ENDING
from sampfx.io.images.search import name_images
from sampfx.io.naming import natural_key
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class SegmentedImage:
    """A photograph and where its ground truth is: in label map `files`, or in `instances`."""

    name: str
    path: Path
    files: tuple[Path, ...] = ()
    instances: AnnotatedImage | None = None

    @property
    def annotated(self) -> bool:
        """Whether there is any ground truth."""
        return bool(self.files) or self.instances is not None

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The (H, W, 3) RGB image and its `segmentations`, checked to be of one size."""
        segmentations = self.segmentations()
        return read_image(self.path, segmentations[0].shape), segmentations

    def segmentations(self) -> np.ndarray:
        """(A, H, W) int32, a map for each annotator; instances give one. Negative is unknown."""
        if self.instances is not None:
            if not self.instances.height:
                return np.zeros((1, *read_image(self.path).shape[:2]), np.int32)
            return join_instances(self.instances.masks(), self.instances.crowds)[None]
        maps = [labels for file in self.files for labels in read_label_maps(file)]
        if len({labels.shape for labels in maps}) > 1:
            raise InputError(f"{', '.join(map(str, self.files))}: label maps of different sizes")
        return np.stack(maps)

    def objects(self) -> CompactMasks | None:
        """The whole mask of each instance, crowds apart. None for label maps."""
        if self.instances is None:
            return None
        return self.instances.masks()[~self.instances.crowds]


def read_segmented_images(
    images: PathLike, annotations: PathLike, crowds_as: CrowdsAs = None
) -> list[SegmentedImage]:
    """Pair photographs with their ground truth. No pixel is read yet.

    Args:
        images: The folder of photographs.
        annotations: A COCO or LVIS file, or a folder of label maps. There, `a.jpg` has
            `a.jpg.png`, `a.png` or `a_masks.png`, or `a-0.png`, `a-1.png`, ... by several
            annotators; likewise with .csv and .mat. Photographs without a map are left out and
            counted in the log.
        crowds_as: As in `read_annotations`.
    """
    if not Path(images).is_dir():
        raise InputError(f"{images}: no such folder")
    if not Path(annotations).is_dir():
        listed = read_annotations(annotations, crowds_as=crowds_as)
        pairs = zip(listed.images, locate_images(listed, [images]), strict=True)
        return [SegmentedImage(item.file_name, path, instances=item) for item, path in pairs]
    named = name_images([images], exclude=annotations)
    stems = {name: str(PurePosixPath(name).with_suffix("")) for name in named}
    files, ended = _index(Path(annotations), set(stems.values()))
    found = []
    for name, path in named.items():
        keys = name, stems[name], PHOTOGRAPH_ENDING.sub("", stems[name])
        choices = (index.get(key, []) for key in keys for index in (files, ended))
        others = (tuple(f for f in some if f.resolve() != path.resolve()) for some in choices)
        if own := next(filter(None, others), ()):
            found.append(SegmentedImage(name, path, own))
    if not found:
        raise InputError(f"{annotations}: no label map is named after an image in {images}")
    if len(found) < len(named):
        logger.warning(
            "%s: left out %d images without a label map", images, len(named) - len(found)
        )
    return found


def join_instances(masks: CompactMasks, crowds: np.ndarray | None = None) -> np.ndarray:
    """Paint N masks into one (H, W) int32 map: 0 is background, n + 1 is mask n, -1 is a crowd.

    Where masks overlap the smaller one wins, so that a plate stays on its table.
    """
    crowds = np.zeros(len(masks), bool) if crowds is None else crowds
    labels = np.zeros((masks.height, masks.width), np.int32)
    order = np.lexsort((-masks.areas, ~crowds))
    for n, (window, pixels) in zip(order, patches(masks[order]), strict=True):
        labels[window][pixels] = -1 if crowds[n] else n + 1
    return labels


def _index(folder: Path, stems: set[str]) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
    """The label maps below a folder by their path without suffix and annotator's number, and
    those with an ending such as `_masks` by their path without that."""
    files, ended = defaultdict(list), defaultdict(list)
    for file in sorted(folder.rglob("[!.]*"), key=natural_key):
        if file.suffix.lower() in SUFFIXES:
            key = file.relative_to(folder).with_suffix("").as_posix()
            files[key if key in stems else re.sub(r"-\d+$", "", key)].append(file)
            if MAP_ENDING.search(key):
                ended[MAP_ENDING.sub("", key)].append(file)
    return files, ended
