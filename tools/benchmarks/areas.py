"""How well `Proposals.measure` gives the sizes of discs and ellipses whose true sizes are known."""

import argparse
from pathlib import Path

import cv2
import numpy as np

import sampfx
from sampfx.apis.shipped_models import DEFAULT_MODEL
from sampfx.io.tables import write_csv

# Height, width, the objects' grey value less the ground's, and the blur's sigma in pixels.
SCENES = [
    (256, 256, 150, 0),
    (256, 256, -40, 1),
    (480, 640, 150, 0),
    (480, 640, -150, 0),
    (480, 640, 40, 0),
    (480, 640, 150, 1),
    (480, 640, -40, 1),
    (480, 640, 150, 2),
    (480, 640, -150, 2),
    (960, 1280, 150, 0),
    (960, 1280, -40, 1),
    (1800, 2400, 150, 1),
    (1800, 2400, -150, 0),
]
RADII = [(8, 12), (12, 24), (24, 64)]
MOST_OBJECTS, NOISE, SUBPIXELS = 40, 3, 8


def scene(height, width, contrast, blur, seed=0):
    """A grey image, and each object's x, y and two radii. Every second object is a disc."""
    random, cover, objects = np.random.default_rng(seed), np.zeros((height, width)), []
    for _ in range(20 * MOST_OBJECTS):
        minor = random.uniform(*RADII[random.integers(len(RADII))])
        major = minor * (random.uniform(1.2, 2) if len(objects) % 2 else 1)
        reach = int(major) + 6
        if len(objects) == MOST_OBJECTS or 3 * reach > min(height, width):
            continue
        x, y = random.uniform(reach, [width - reach, height - reach])
        if any(np.hypot(x - u, y - v) < reach + other + 6 for u, v, other, _ in objects):
            continue
        # A pixel's value is the share of it that the object covers.
        steps = (np.arange(2 * reach * SUBPIXELS) + 0.5) / SUBPIXELS - reach
        turned = (steps - x % 1 + 1j * (steps[:, None] - y % 1)) * np.exp(random.uniform(0, 7) * 1j)
        inside = np.hypot(turned.real / major, turned.imag / minor) < 1
        window = np.s_[int(y) - reach : int(y) + reach, int(x) - reach : int(x) + reach]
        cover[window] += inside.reshape(2 * reach, SUBPIXELS, -1, SUBPIXELS).mean((1, 3))
        objects.append((x, y, major, minor))
    cover = cv2.GaussianBlur(cover, (0, 0), blur) if blur else cover
    grey = 128 + contrast * (cover - 0.5) + random.normal(0, NOISE, cover.shape)
    return grey.round().clip(0, 255).astype(np.uint8), np.array(objects)


def errors(proposer, image, truth):
    """Each object's relative error of area. It is NaN for one that was not found."""
    objects = proposer(image).objects()
    numbers = objects.label_map()[truth[:, 1].astype(int), truth[:, 0].astype(int)]
    areas = np.append(np.nan, objects.measure(image)["area"])[numbers]
    return areas / (np.pi * truth[:, 2] * truth[:, 3]) - 1


def summary(values):
    found = values[np.isfinite(values)]
    within = (abs(found) <= 0.05).sum()
    return f"{len(found)}/{len(values)} found, mean {found.mean():+.1%}, {within} within 5 %"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--out", type=Path, help="a CSV file with a row for each object")
    args = parser.parse_args()
    proposer, rows = sampfx.Proposer(args.model), []
    for n, settings in enumerate(SCENES):
        image, truth = scene(*settings, seed=[args.seed, n])
        values = errors(proposer, image, truth)
        rows += [[*settings, *row] for row in zip(truth[:, 3], values, strict=True)]
        print("{1}x{0}, contrast {2}, blur {3}:".format(*settings), summary(values), flush=True)
    *_, blurs, radii, values = np.array(rows).T
    for blur in np.unique(blurs):
        print(f"blur {blur:g}:", summary(values[blurs == blur]))
    for low, high in RADII:
        print(f"radius {low} to {high}:", summary(values[(low <= radii) & (radii < high)]))
    print("all:", summary(values))
    if args.out:
        write_csv(args.out, ["height", "width", "contrast", "blur", "radius", "error"], rows)


if __name__ == "__main__":
    main()
