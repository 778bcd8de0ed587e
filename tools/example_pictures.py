"""Draw the pictures of the README and of the page on prompts, on scikit-image's samples."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data

import sampfx
from sampfx.visualization.panels import arrange

ON, OFF, WHITE = (0, 200, 0), (230, 0, 0), (255, 255, 255)


def gallery(proposer: sampfx.Proposer, height: int = 330) -> Image.Image:
    """Photographs above their objects."""
    columns = []
    for photo in (data.stereo_motorcycle()[0], data.astronaut(), data.coins()):
        pair = Image.fromarray(photo).convert("RGB"), Image.fromarray(proposer(photo).draw(photo))
        size = round(height * photo.shape[1] / photo.shape[0]), height
        panels = (picture.resize(size, Image.Resampling.LANCZOS) for picture in pair)
        margins = (3, 3), (3, 3), (0, 0)
        columns.append(np.vstack([np.pad(item, margins, constant_values=255) for item in panels]))
    return Image.fromarray(np.hstack(columns))


def clicks(proposer: sampfx.Proposer) -> Image.Image:
    photo, panels = data.astronaut(), {}
    encoded = proposer.encode(photo)
    for title, points, labels in (
        ("One click gives the face", [(225, 120)], [1]),
        ("A second click gives the whole person", [(225, 120), (150, 330)], [1, 1]),
        ("A negative click removes the hair", [(225, 120), (150, 330), (225, 50)], [1, 1, 0]),
    ):
        mask = proposer(encoded, points=[points], labels=[labels]).masks[0]
        panels[title] = np.where(mask[..., None], photo, photo // 5)
        for point, label in zip(points, labels, strict=True):
            for radius, colour in ((11, WHITE), (8, ON if label else OFF)):
                cv2.circle(panels[title], point, radius, colour, -1, cv2.LINE_AA)
    return arrange(panels, len(panels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="such as docs/images")
    folder, proposer = parser.parse_args().folder, sampfx.Proposer()
    folder.mkdir(parents=True, exist_ok=True)
    for name, picture in (("gallery", gallery(proposer)), ("clicks", clicks(proposer))):
        picture.save(folder / f"{name}.jpg", quality=78, optimize=True)


if __name__ == "__main__":
    main()
