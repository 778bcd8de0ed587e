"""Draw training scenes that look unlike everyday photographs, with their exact masks.

Users also bring microscopes, drones and conveyor belts: many alike objects that touch, on a plain
ground, often grey and faint. A scene holds drawn cells, or objects cut out of the training set, or
nothing but noise. Writes `scenes.json` and the folder `images`.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from multiprocessing import Pool
from pathlib import Path

import cv2
import numpy as np

from sampfx.io.annotations import read_annotations
from sampfx.io.annotations.image_folders import locate_images
from sampfx.io.atomic import atomic_file
from sampfx.io.images import read_image
from sampfx.structures.masks import CompactMasks
from sampfx.structures.patches import patches

# The encoder knows where in its input a thing lies, so some scenes have the size of a test input.
SIDES, MAX_OBJECTS = (448, 448, 448, 896), 130
# (h, w, 3) colours and an (h, w) opacity, which is over a half on the object.
Sprite = tuple[np.ndarray, np.ndarray]
random = np.random.default_rng(0)


def log_uniform(low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def noise(side: int, grain: float, channels: int = 1) -> np.ndarray:
    """(side, side, channels) with a spread of about 1, and features of `grain` pixels."""
    count = max(round(side / grain), 2)
    cells = random.standard_normal((count, count, channels), np.float32)
    return cv2.resize(cells, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, -1)


def textured(side: int, colour: np.ndarray, strength: float) -> np.ndarray:
    grains = [log_uniform(1.5, 12), log_uniform(6, 40), log_uniform(60, 400)]
    return colour + strength * sum(random.random() * noise(side, grain) for grain in grains)


def cells(radius: float, ground: np.ndarray) -> Callable[[], Sprite]:
    """A maker of round or oval cells of one kind. Real ones are often dim, blotchy and blurred."""
    colour = 255 - ground if random.random() < 0.6 else random.uniform(0, 255, 3)
    contrast = (colour - ground) * random.uniform(0.25, 1)
    contrast *= max(70 / (np.abs(contrast).mean() + 1), 1)
    oblong, grainy = random.random(2) ** 2 * [0.8, 0.3]
    bumpy, rim, blotchy, spotty, blurred = random.random(5) ** 1.5 * [0.15, 0.7, 0.3, 0.7, 0.09]
    dimmest, smallest = log_uniform(0.25, 0.75), random.uniform(0.45, 0.85)
    spotty *= random.choice([-0.5, 1])

    def cell() -> Sprite:
        own, stretch = radius * log_uniform(smallest, 1.3), 1 + oblong * random.uniform(0, 1.5)
        side = int(3.2 * own * stretch**0.5) + 4
        y, x = (np.mgrid[:side, :side] - side / 2) / own
        bumps, dents, blotches, spots = (
            noise(side, own * share)[..., 0] for share in (1, 0.4, 0.5, 0.25)
        )
        depth = np.hypot(x / stretch**0.5, y * stretch**0.5) + bumpy * (bumps + 0.3 * dents)
        shade = log_uniform(dimmest, 1.2) * (1 - (0.1 + rim) * depth.clip(0, 1) ** 3)
        shade *= np.exp(blotchy * blotches + spotty * (spots - 0.8).clip(0))
        colours = ground + contrast * shade[..., None] * textured(side, np.ones(1), grainy)
        softness = 0.01 + blurred * random.uniform(0.5, 2)
        return colours, (0.5 + 0.51 * np.tanh((1 - depth) / softness)).clip(0, 1)

    return cell


def copies(radius: float, cutouts: list[Sprite]) -> Callable[[], Sprite]:
    """A maker of objects of a few kinds."""
    kinds = random.choice(len(cutouts), random.choice([1, 1, 2, 4, 12]))

    def copy() -> Sprite:
        colours, mask = cutouts[random.choice(kinds)]
        zoom = radius * log_uniform(0.75, 1.3) / (mask.sum() / np.pi) ** 0.5
        size = [max(round(zoom * side), 3) for side in mask.shape[::-1]]
        colours, mask = (
            cv2.resize(item.astype(np.float32), size, interpolation=cv2.INTER_AREA)
            for item in (colours, mask)
        )
        return colours * log_uniform(0.8, 1.2), mask > 0.5

    return copy


def scatter(image: np.ndarray, make: Callable[[], Sprite], radius: float) -> np.ndarray:
    """Paint turned sprites, many beside an earlier one. Returns their (H, W) numbers."""
    side, places, crowding = len(image), [], random.random()
    labels = np.zeros((side, side), np.int32)
    count = np.clip(log_uniform(0.04, 0.8) * side**2 / (np.pi * radius**2), 2, MAX_OBJECTS)
    for _ in range(int(3 * count)):
        place, angle = random.uniform(0, side, 2), random.uniform(0, 2 * np.pi)
        if places and random.random() < crowding:
            step = 2 * radius * random.uniform(0.8, 1.1) * np.array([np.cos(angle), np.sin(angle)])
            place = places[random.integers(len(places))] + step
        colours, mask = make()
        middle = np.array(mask.shape[::-1]) / 2
        matrix = cv2.getRotationMatrix2D(middle, random.uniform(0, 360), 1)
        matrix[:, 2] += place - middle
        alpha = cv2.warpAffine(mask.astype(np.float32), matrix, (side, side))
        inside = alpha > 0.5
        if inside.sum() < 0.3 * mask.sum() or (labels[inside] > 0).mean() > 0.2:
            continue
        colours = cv2.warpAffine(
            colours.astype(np.float32), matrix, (side, side), borderMode=cv2.BORDER_REPLICATE
        )
        seen = alpha > 0
        image[seen] += alpha[seen, None] * (colours[seen] - image[seen])
        places.append(place)
        labels[inside] = len(places)
        if len(places) >= count:
            break
    return labels


def scene(cutouts: list[Sprite]) -> tuple[np.ndarray, np.ndarray]:
    """An RGB uint8 image and the numbers of its objects."""
    kind = random.choice(["cells", "copies", "noise"], p=[0.55, 0.33, 0.12])
    side = int(random.choice(SIDES))
    dark = kind == "cells" and random.random() < 0.55
    ground = (random.uniform(0, 30) if dark else random.uniform(40, 235)) + random.normal(0, 15, 3)
    if kind == "noise":
        grain = log_uniform(1, 2.5) if random.random() < 0.7 else log_uniform(2.5, 8)
        image = ground + log_uniform(3, 90) * noise(side, grain, random.choice([1, 3]))
        labels = np.zeros((side, side), np.int32)
    else:
        radius = log_uniform(6, 55) * (side / min(SIDES)) ** 0.5
        image = textured(side, ground, log_uniform(1, 6 if dark else 22)).astype(np.float32)
        make = cells(radius, ground) if kind == "cells" else copies(1.2 * radius, cutouts)
        labels = scatter(image, make, radius)
        # A small image is enlarged for the network, and its grain and blur with it.
        zoom = min(log_uniform(1, 3.5 if kind == "cells" else 1.8), radius / 4)
        image = cv2.GaussianBlur(image, (0, 0), zoom * random.uniform(0.3, 0.9))
        image += log_uniform(0.5, 8) * noise(side, zoom)
        image *= log_uniform(0.3, 1.1) if dark else 1
    if random.random() < (0.7 if dark else 0.25):
        image = image.mean(2, keepdims=True).repeat(3, 2)
    return image.clip(0, 255).astype(np.uint8), labels


def cut_out(annotations_file: Path) -> list[Sprite]:
    """The labelled objects that are large, in one piece and fill their box."""
    annotations, found = read_annotations(annotations_file), []
    for image, path in zip(annotations.images, locate_images(annotations, []), strict=True):
        masks, rgb = image.masks()[~image.crowds], read_image(path)
        corners = [0, 0, image.width, image.height]
        whole = (np.abs(masks.boxes - corners) > 2).all(1) & (masks.areas > 40**2)
        for window, mask in patches(masks[whole]):
            if mask.mean() > 0.6 and cv2.connectedComponents(mask.view(np.uint8))[0] == 2:
                found.append((rgb[window].copy(), mask))
    return found


def write_scene(cutouts: list[Sprite], folder: Path, key: int) -> tuple[int, list[dict]]:
    """Write the image of this number, which is also its seed. Returns its side and its RLEs."""
    random.bit_generator.state = np.random.PCG64(key).state
    rgb, labels = scene(cutouts)
    cv2.imwrite(str(folder / f"images/{key}.jpg"), rgb[..., ::-1])
    masks = CompactMasks.from_dense(labels == np.setdiff1d(labels, 0)[:, None, None])
    return len(rgb), masks.to_rles()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", type=Path, help="a COCO file with the objects to cut out")
    parser.add_argument("output", type=Path, help="the folder to write")
    parser.add_argument("--count", type=int, default=1000, help="of scenes (default: 1000)")
    parser.add_argument("--processes", type=int, default=1, help="(default: 1)")
    arguments = parser.parse_args()
    (arguments.output / "images").mkdir(parents=True, exist_ok=True)
    keys = range(arguments.count)
    with Pool(arguments.processes) as pool:
        drawn = pool.map(
            partial(write_scene, cut_out(arguments.annotations), arguments.output), keys
        )
    images = [
        {"id": n, "file_name": f"images/{n}.jpg", "width": side, "height": side}
        for n, (side, _) in enumerate(drawn)
    ]
    masks = ((key, rle) for key in keys for rle in drawn[key][1])
    objects = [
        {"id": number, "image_id": key, "category_id": 1, "segmentation": rle}
        for number, (key, rle) in enumerate(masks, 1)
    ]
    listed = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "object"}]}
    with atomic_file(arguments.output / "scenes.json") as stream:
        stream.write(json.dumps(listed).encode())


if __name__ == "__main__":
    main()
