"""An image together with what some methods need beside its pixels."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from sampfx.errors import InputError
from sampfx.io.images import ImageLike, PathLike, as_rgb
from sampfx.io.images.label_maps import find_map


class Scene:
    """An image that remembers its edge maps, so that several calls of `segment` compute them once.

    Pass it to `segment` in place of the image.

    Args:
        image: A path, a PIL image or an RGB array.
        path: The file after which stored maps are named. The default is `image`, if that is a path.
        truth: A function that returns the true (H, W) label map, for `edges="truth"`.
        align: A function that gives a stored map the geometry of `image`, such as its size and
            flip. It raises `InputError` if it cannot.
    """

    def __init__(
        self,
        image: ImageLike,
        path: PathLike | None = None,
        truth: Callable[[], np.ndarray] | None = None,
        align: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        self.image = as_rgb(image)
        self.path = image if path is None and isinstance(image, PathLike) else path
        self.truth = truth
        self.align = align
        self.edge_maps: dict[tuple, np.ndarray] = {}

    def stored_map(
        self, folder: PathLike, suffixes: tuple[str, ...], read: Callable[[Path], np.ndarray]
    ) -> np.ndarray:
        """Read the (H, W) map that a folder holds for this image."""
        if self.path is None:
            raise InputError(f"maps in {folder} are found by file name: give the image as a path")
        file = find_map(folder, self.path, suffixes)
        stored = read(file)
        try:
            return self.checked(self.align(stored) if self.align else stored)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None

    def checked(self, values: np.ndarray) -> np.ndarray:
        """Refuse a map that is not of the image's size."""
        if values.shape != self.image.shape[:2]:
            raise InputError(f"the map is {values.shape}, but the image is {self.image.shape[:2]}")
        return values
