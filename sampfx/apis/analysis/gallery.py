"""The report's pictures: the best matches, misses, differences and false positives."""

import numpy as np

from sampfx.apis.analysis.study import DRAWN_FALSE_POSITIVES, Study
from sampfx.evaluation.matches import MIN_IOU
from sampfx.io.images import read_image
from sampfx.visualization.matches import draw_matches
from sampfx.visualization.report import Comparison, Section

IMAGES_PER_GALLERY = 4
GALLERIES = {
    "Best matches": "The images with the highest IoUs.",
    "Misses": "The images with the most and the largest missed objects.",
    "Differences": "The images in which the results differ most.",
}


def galleries(study: Study) -> list[Section]:
    """No image is shown twice, and a gallery with nothing to show is left out."""
    drawable = [number for number, path in enumerate(study.photographs) if path]
    merits = {number: _merits(study, number) for number in drawable}
    chosen: list[list[int]] = [[] for _ in GALLERIES]
    # In turns, so that a few images are enough for one of each kind.
    for _, kind in np.ndindex(IMAGES_PER_GALLERY, len(GALLERIES)):
        merit, number = max(((values[kind], n) for n, values in merits.items()), default=(0, 0))
        if merit > 0:
            chosen[kind].append(number)
            del merits[number]
    key = (
        f"For each object, its best proposal among the first {study.budget} is filled if the IoU "
        f"reaches {MIN_IOU}. Otherwise the object is outlined in red."
    )
    sections = [
        Section(title, f"{text} {key}", comparisons=[_compare(study, n) for n in numbers])
        for (title, text), numbers in zip(GALLERIES.items(), chosen, strict=True)
        if numbers
    ]
    return sections + _false_positives(study, drawable)


def _false_positives(study: Study, drawable: list[int]) -> list[Section]:
    """For the systems that give one mask per object: those with fewer doubles than hits."""
    systems = [s for s in study.systems if sum(c.hits - c.doubles for c in s.counts) >= 0]
    wrong = {
        n: sum(s.counts[n].false_positives for s in systems if len(s.false_positives[n]))
        for n in drawable
    }
    comparisons = []
    for number in sorted(filter(wrong.get, wrong), key=lambda n: -wrong[n])[:IMAGES_PER_GALLERY]:
        image, pictures = study.annotations.images[number], []
        rgb = read_image(str(study.photographs[number]), (image.height, image.width))
        for system in systems:
            best, count = system.best[number], system.counts[number]
            found, false = np.flatnonzero(best.found), system.false_positives[number]
            caption = f"{system.name}: {count.false_positives} of {count.results} results are false"
            pictures.append((draw_matches(rgb, best.masks, found, false), caption))
        comparisons.append(Comparison(image.file_name, pictures))
    text = (
        f"The images with the most false positives. The {DRAWN_FALSE_POSITIVES} of highest score "
        "are outlined in red, and the results that found an object are filled."
    )
    return [Section("False positives", text, comparisons=comparisons)] if comparisons else []


def _merits(study: Study, number: int) -> tuple[float, float, float]:
    """How well an image suits each of the `GALLERIES`."""
    image = study.annotations.images[number]
    ious = np.array([system.best[number].ious[~image.crowds] for system in study.systems])
    # What is too small to see makes a poor example.
    sides = np.sqrt(image.areas[~image.crowds].clip(0) / (image.height * image.width))
    found = ious >= MIN_IOU
    # As if there were one more object, missed: of two good images the fuller one wins.
    matched = (ious * found).mean(axis=0).sum() / (len(sides) + 1)
    return matched, (~found).mean(axis=0) @ sides, np.ptp(ious * found, axis=0) @ sides


def _compare(study: Study, number: int) -> Comparison:
    image = study.annotations.images[number]
    rgb = read_image(str(study.photographs[number]), (image.height, image.width))
    objects, counted, pictures = image.masks(), ~image.crowds, []
    for system in study.systems:
        best = system.best[number]
        found, missed = np.flatnonzero(best.found), objects[counted & ~best.found]
        caption = (
            f"{system.name}: {len(found)} of {counted.sum()} found, "
            f"mean IoU {best.ious[counted].mean():.2f}"
        )
        pictures.append((draw_matches(rgb, best.masks, found, missed), caption))
    return Comparison(image.file_name, pictures)
