"""The groups of run.py that time one kernel, or a few, beside a peer."""

import importlib.util
import sys
from functools import partial

import masks
import numpy as np
import scoring
from bench import resident
from superpixel_rows import COUNTS
from tables import PEERS, faster, memory

from sampfx.structures.masks import CompactMasks
from sampfx.superpixels import segment_stack


def pooling(bench):
    """Eight levels, each forward and backward, on a map of stride 4."""
    import torch
    import torch.nn.functional as F

    from sampfx.ops.superpixels.superpixel_pooling import pool_superpixels

    def through_pixels(features, labels):
        maps = features[None].permute(0, 3, 1, 2)
        pixels = F.interpolate(maps, labels.shape, mode="bilinear").permute(0, 2, 3, 1)
        ids = torch.from_numpy(labels).to(features.device).flatten().long()
        areas = torch.bincount(ids)[:, None]
        sums = features.new_zeros(len(areas), features.shape[2])
        return sums.index_add_(0, ids, pixels.flatten(0, 2)) / areas

    def levels(pool, features, stack):
        for labels in stack:
            pooled = pool(features, labels)
            torch.autograd.grad(pooled, features, pooled.detach())

    def extra_memory(function):
        """The smaller must come first, since the peak cannot be reset."""
        before = torch.cuda.memory_allocated() if bench.on_gpu else resident(peak=False)
        function(stacks[0][:1])
        return (torch.cuda.max_memory_allocated() if bench.on_gpu else resident()) - before

    stacks = [segment_stack(path, "fh", COUNTS) for path in bench.photos()]
    features = torch.randn(120, 160, 256, device=bench.device, requires_grad=True)
    pools = partial(pool_superpixels, cell=(4, 4)), through_pixels
    small = features[:4, :4], stacks[0][0, :16, :16].copy()
    torch.testing.assert_close(*(pool(*small).nan_to_num() for pool in pools), atol=1e-4, rtol=0)
    levels(pools[0], small[0], [small[1]])

    tasks = [partial(levels, pool, features) for pool in pools]
    ours, theirs = map(extra_memory, tasks)
    work, peer = "Pooling with its gradient", "Upsampling and `index_add_`"
    yield faster(f"{work}, 256 channels, eight levels", peer, *bench.in_turn(tasks, stacks))
    cells = memory(ours), memory(theirs), f"1/{theirs / ours:.1f} of the memory"
    yield PEERS, (f"{work}: memory", peer, *cells)


def post_processing(bench):
    random, size = np.random.default_rng(0), (masks.HEIGHT, masks.WIDTH)
    compact = CompactMasks.paste(*masks.blobs(random, masks.COUNT, *size), *size)
    columns = np.ascontiguousarray(compact.to_dense().view(np.uint8).transpose(0, 2, 1))
    scores = random.random(masks.COUNT)
    tasks = (
        lambda: masks.compact_post_processing(compact.packed, scores),
        lambda: masks.dense_post_processing(columns, scores),
    )
    results, times = masks.best_times(tasks, 3, bench.clock)
    assert results[0] == results[1], "the RLEs differ"
    work = "Opening, closing, NMS and RLE of 1,000 masks"
    yield faster(work, "Dense masks, OpenCV and pycocotools", *times)


def scoring_results(bench):
    if not importlib.util.find_spec("hotcoco"):
        print("hotcoco is left out: it is not installed.", file=sys.stderr)
    scorers = scoring.scorers(*scoring.write_files(bench.folder, bench.args.annotations))
    figures, times = masks.best_times(scorers.values(), 1, bench.clock)
    assert np.allclose(figures, figures[0], atol=1e-6), "the recalls differ"
    for name, seconds in zip(list(scorers)[1:], times[1:], strict=True):
        yield faster("Scoring 1,000 proposals an image", name, times[0], seconds)
