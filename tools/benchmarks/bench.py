"""What every group of run.py needs: its photographs, a clock, and the memory in use."""

import itertools
import resource
import time
import warnings
from pathlib import Path

import cv2
import numpy as np
import skimage
from PIL import Image

from sampfx.io.images import read_image
from sampfx.io.images.search import find_images

SHIPPED = "motorcycle_left.png", "coffee.png", "astronaut.png", "chelsea.png", "rocket.jpg"


class Bench:
    def __init__(self, args, folder):
        self.args, self.folder = args, folder
        self.device, self.on_gpu = args.device, args.device.startswith("cuda")
        cv2.setNumThreads(args.threads)
        warnings.filterwarnings("ignore", "pkg_resources is deprecated")

    def photos(self, count=None, size=(640, 480)):
        """JPEG files of this (width, height), distinct as long as there are enough."""
        given = self.args.photos
        shipped = [Path(skimage.__path__[0], "data", name) for name in SHIPPED]
        sources, files = itertools.cycle(find_images([given]) if given else shipped), []
        for n in range(count or self.args.count):
            picture = Image.fromarray(read_image(next(sources)))
            if picture.height > picture.width:
                picture = picture.transpose(Image.Transpose.ROTATE_90)
            files.append(self.folder / f"{size[0]}-{n}.jpg")
            picture.resize(size, Image.Resampling.LANCZOS).save(files[-1], quality=95)
        return files

    def clock(self):
        if self.on_gpu:
            import torch

            torch.cuda.synchronize(self.device)
        if self.on_gpu or self.args.threads > 1:
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def time(self, function, *args):
        start = self.clock()
        function(*args)
        return self.clock() - start

    def in_turn(self, functions, items, repeats=1):
        """Each function's best seconds, as a mean over the items. All share any slow spell."""
        times = [[[self.time(f, i) for f in functions] for _ in range(repeats)] for i in items]
        return np.min(times, axis=1).mean(axis=0)

    def apart(self, functions, items):
        """The same for models, each after a first call: they push out each other's kernels."""
        times = [[self.time(f, i) for i in [items[-1], *items]][1:] for f in functions]
        return np.mean(times, axis=1)


def resident(peak=True):
    """The bytes of this process's memory, libraries included: the most so far, or now."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(fields["VmHWM" if peak else "VmRSS"].split()[0])
