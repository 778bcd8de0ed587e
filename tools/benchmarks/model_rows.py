"""The groups of run.py that time the default model, from a file to RLE masks."""

from collections import Counter
from contextlib import ExitStack, nullcontext
from unittest.mock import patch

import torch
import torchvision
from bench import resident
from tables import PEERS, SCALING, STAGES, duration, faster, memory, scaled, verdict

import sampfx
from sampfx.apis import proposer as proposer_module
from sampfx.apis.proposals import Proposals
from sampfx.io.images import read_image
from sampfx.models.precision import fast_dtype
from sampfx.runs.propose import propose_files
from sampfx.runs.sharded_run import RunOptions
from sampfx.runs.sources import sources_in
from sampfx.superpixels import deepfh

WORK = "Default model, file to 1,000 RLE masks"


def warm_model(bench, **options):
    """The proposer, after a first photograph, and a function from a file to its records."""
    proposer = sampfx.Proposer(device=bench.device, **options)
    proposer(bench.photos(1)[0]).to_coco()
    return proposer, lambda path: proposer(path).to_coco()


def beside_sam(bench):
    """One photograph: the peer takes minutes. It has the encoder's precision."""
    from transformers import Sam2ImageProcessor, Sam2Model, pipeline

    proposer, ours = warm_model(bench)
    hub, photo = proposer.config.model.backbone.backbone, bench.photos(2)[1]
    sam = Sam2Model.from_pretrained(
        hub.repo, revision=hub.revision, dtype=fast_dtype(proposer.device)
    )

    def to_float(module, inputs, output):  # the pipeline's NMS refuses bfloat16 scores
        output.iou_scores = output.iou_scores.float()

    sam.register_forward_hook(to_float)
    generator = pipeline(
        "mask-generation", sam, image_processor=Sam2ImageProcessor(), device=proposer.device
    )

    def peer(path, side=32):
        generator(str(path), points_per_crop=side, output_rle_mask=True)

    peer(photo, side=2)
    times = bench.in_turn([ours, peer], [photo])
    yield faster(WORK, "SAM 2.1-tiny, 32x32 points", *times, 50)


def beside_resnet(bench):
    (proposer, ours), photos = warm_model(bench), bench.photos(bench.args.count + 1)[1:]
    yield from stages(bench, proposer, ours, photos)
    peak = resident()
    yield PEERS, (f"{WORK}: memory", "", memory(peak), "", "", "under 2 GB", verdict(peak < 2e9))
    if bench.on_gpu:
        peak = torch.cuda.max_memory_allocated(bench.device)
        yield PEERS, (f"{WORK}: GPU memory", "", memory(peak), "", "", "", "")

    resnet = torchvision.models.resnet50().to(bench.device).eval().requires_grad_(False)
    pixels = {path: torch.tensor(read_image(path), device=bench.device) / 255 for path in photos}
    inputs = {path: item.permute(2, 0, 1)[None].contiguous() for path, item in pixels.items()}
    resnet(inputs[photos[0]])
    model, peer = bench.in_turn([ours, lambda path: resnet(inputs[path])], photos)
    cells = duration(model), duration(peer), f"{model / peer:.1f}x the time", "at most 4x"
    yield PEERS, (WORK, "ResNet-50, one float32 pass", *cells, verdict(model <= 4 * peer))


def stages(bench, proposer, run, photos):
    """Time the model's parts. Superpixels wait their turn, even where there are threads."""
    model = proposer.model
    parts = {
        "Decoding and resizing": [(proposer_module, "as_rgb"), (proposer, "prepare")],
        "Encoder": [(model.backbone, "forward")],
        "Pyramid": [(model.neck, "forward")],
        "SOAM and choice of windows": [(model.soam_head, "forward"), (model.soam_head, "select")],
        "Window head": [(model.window_head, "predict")],
        "Pasting and soft NMS": [(model, "_rank")],
        "Outline head": [(model, "outlines")],
        "DeepFH's network": [(deepfh, "deepfh_affinities")],
        "FH": [(deepfh, "segment_levels")],
        "Superpixel refinement": [(model.refinement_head, "predict")],
        "RLE and records": [(Proposals, "to_coco")],
    }
    times = Counter()

    def timed(stage, function):
        def call(*args, **kwargs):
            start = bench.clock()
            result = function(*args, **kwargs)
            times[stage] += (bench.clock() - start) / len(photos)
            return result

        return call

    with ExitStack() as patches:
        detector = "sampfx.models.detectors.superpixel_attention_mask"
        patches.enter_context(patch(f"{detector}.meanwhile", nullcontext))
        for stage, places in parts.items():
            for owner, name in places:
                patches.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        (total,) = bench.in_turn([run], photos)
    rest = total - times.total()
    for stage, seconds in [*((name, times[name]) for name in parts), ("The rest", rest)]:
        yield STAGES, (stage, duration(seconds), f"{seconds / total:.0%}")


def more_pixels(bench):
    run = warm_model(bench)[1]
    times = (bench.time(run, bench.photos(2, size)[1]) for size in ((640, 480), (2024, 1518)))
    yield scaled("Default model, tiled when large", "pixels", *times)


def more_proposals(bench):
    """The SOAM's box NMS would leave too few windows, so both sides go without it."""
    photo, times = bench.photos(2)[1], []
    proposer, run = warm_model(bench)
    settings, proposer.model.soam_head.max_overlap = proposer.model.test_cfg, 1.0
    for count in (1000, 10000):
        settings.max_per_img, settings.windows = count, count * 6 // 5
        times.append(bench.time(run, photo))
    yield scaled("Default model, from 1,000 proposals", "proposals", *times)


def more_images(bench):
    """As `sampfx propose --no-pictures` runs them, with their results written to disk."""
    proposer, count = warm_model(bench)[0], 20 if bench.on_gpu else 2
    photos, times, peaks = bench.photos(10 * count), [], []
    for chosen in (photos[:count], photos):
        out = bench.folder / f"results-{len(chosen)}"
        times.append(
            bench.time(propose_files, proposer, sources_in(chosen), RunOptions(out), False)
        )
        peaks.append(resident())
    work, growth = f"Default model, from {count} files", peaks[1] / peaks[0]
    yield scaled(work, "images", *times)
    cells = *map(memory, peaks), f"{growth:.2f}x the memory", "within 10 %"
    yield SCALING, (f"{work}: memory", "images", *cells, verdict(growth <= 1.1))
    if bench.on_gpu:
        rate, name = len(photos) / times[1], torch.cuda.get_device_name(bench.device)
        cells = duration(1 / rate), "", f"{rate:.1f} images a second", "30 on an H100"
        yield PEERS, (f"{WORK}, on {name}", "", *cells, verdict(rate >= 30))
