"""FH's boundary recall on BSDS500's test images beside that in Stutz et al.'s benchmark.

Usage: python tools/benchmarks/fh_published.py BSDS500_FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
from superpixel_quality import print_table

from sampfx.evaluation.superpixels import GroundTruth, measure
from sampfx.io.annotations.segmentations import read_segmented_images
from sampfx.superpixels import segment_stack

# sigma, minimum size, k, and the count and BR of the benchmark's tuning runs.
PUBLISHED = [
    (2, 180, 90, 340, 0.650),
    (1, 90, 10, 1001, 0.810),
    (1, 30, 90, 1213, 0.851),
    (0, 15, 60, 4018, 0.946),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path)
    root = parser.parse_args().root
    sigmas, min_sizes, scales, counts, _ = zip(*PUBLISHED, strict=True)
    figures = []
    for item in read_segmented_images(root / "images/test", root / "groundTruth/test"):
        image, segmentations = item.read()
        annotators = [GroundTruth(segmentation) for segmentation in segmentations]
        theirs = segment_stack(
            image, "fh", counts, sigma=sigmas, scales=scales, min_sizes=min_sizes
        )
        ours = segment_stack(image, "fh", counts)
        recalls = np.array(
            [[measure(labels, each).br for each in annotators] for labels in (*theirs, *ours)]
        ).reshape(2, len(counts), -1)
        found = theirs.max(axis=(1, 2)) + 1
        figures.append([found, recalls[0].mean(1), recalls[0].min(1), recalls[1].mean(1)])
    header = ["sigma, minimum size, k", "Published count, BR", "Our count, BR"]
    header += ["Worst annotator", "BR of our defaults at the published count"]
    lines = [
        [f"{sigma}, {size}, {k}", f"{count}, {recall:.3f}", f"{found:.0f}, {mean:.3f}"]
        + [f"{worst:.3f}", f"{default:.3f}"]
        for (sigma, size, k, count, recall), (found, mean, worst, default) in zip(
            PUBLISHED, np.mean(figures, axis=0).T, strict=True
        )
    ]
    print_table(header, lines)


if __name__ == "__main__":
    main()
