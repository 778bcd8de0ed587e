import numpy as np
from scipy import ndimage

from sampfx.inference.detections import Detections
from sampfx.inference.tiling import Tiler
from sampfx.structures.masks import CompactMasks


def bright_regions(image):
    regions, count = ndimage.label(image[..., 0])
    masks = CompactMasks.from_dense(regions == np.arange(1, count + 1)[:, None, None])
    return Detections(masks.boxes, np.ones(count), np.zeros(count, int), masks)


def test_tiles_come_in_batches_and_the_result_does_not_depend_on_them():
    image, calls = np.zeros((100, 250, 3), np.uint8), []
    image[10:20, 70:80] = image[60:70, 20:230] = 255

    def detect(images):
        calls.append([item.shape[1] for item in images])
        return [*map(bright_regions, images)]

    batched = Tiler(100, batch_size=2)(image, detect)

    assert calls == [[100, 100], [100], [250]]
    assert batched.boxes.tolist() == [[70, 10, 80, 20], [20, 60, 230, 70]]
    assert batched.masks.to_rles() == Tiler(100)(image, detect).masks.to_rles()
