"""The groups of run.py that time the shipped models, from a file to RLE masks."""

import os
import subprocess
import sys
import tempfile
from collections import Counter, deque
from contextlib import ExitStack
from functools import cache, partial
from unittest.mock import patch

import torch
import torchvision
from bench import resident
from tables import MODELS, SCALING, faster, memory, passes, scaled, shares

import sampfx
from sampfx.apis import proposer as proposer_module
from sampfx.apis.deployment import deploy
from sampfx.apis.shipped_models import DEFAULT_MODEL
from sampfx.inference.proposals import Proposals
from sampfx.inference.views.zoom import Zoom
from sampfx.io.images import read_image
from sampfx.models.device.precision import fast_dtype
from sampfx.ops.threads import limit_threads
from sampfx.runs.propose import propose_files
from sampfx.runs.run import RunOptions
from sampfx.runs.sources import sources_in

WORK, FAST = "Default model, 1,000 masks", "sampfx-fast"


def warm_model(bench, model=DEFAULT_MODEL, float32=False, **options):
    """The proposer, after a first photograph, and a function from a file to its records."""
    checkpoint = bench.args.checkpoint if model == DEFAULT_MODEL else None
    proposer = sampfx.Proposer(model, checkpoint, device=bench.device, **options)
    if float32:  # as on a processor without bfloat16
        proposer.model.mixed_precision = proposer.model.backbone.mixed_precision = False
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
    yield faster(WORK, "SAM 2.1-tiny, 32x32 points", *times, MODELS)


def resnet_pass(bench, photo):
    """The unit of the models' rows: a function that makes one pass, whatever it is given."""
    resnet = torchvision.models.resnet50().to(bench.device).eval().requires_grad_(False)
    pixels = torch.tensor(read_image(photo), device=bench.device) / 255
    inputs = pixels.permute(2, 0, 1)[None].contiguous()
    return lambda _: resnet(inputs)


def beside_resnet(bench):
    (proposer, ours), photos = warm_model(bench), bench.photos(bench.args.count + 1)[1:]
    yield from stages(bench, proposer, ours, photos)
    yield MODELS, (f"{WORK}: memory", "", memory(resident()), "", "")

    works = {
        WORK: ours,
        "Default model, `top=100`": warm_model(bench, top=100)[1],
        f"`{FAST}`, `top=100`": warm_model(bench, FAST, top=100)[1],
    }
    unit, *times = bench.apart([resnet_pass(bench, photos[0]), *works.values()], photos)
    for work, seconds in zip(works, times, strict=True):
        yield passes(work, seconds, unit)

    encoded, box = proposer.encode(photos[0]), [[160, 120, 480, 360]]
    both = (lambda _: proposer(encoded, boxes=box).to_coco()), proposer.encode
    prompt, encoding = bench.in_turn(both, photos[:1], 3)
    yield faster("A box on an encoded photograph", "The encoding", prompt, encoding, MODELS)


def deployed(bench):
    file, photos = bench.folder / "model.onnx", bench.photos(bench.args.count + 1)[1:]
    deploy(DEFAULT_MODEL, bench.args.checkpoint, file)
    in_torch = warm_model(bench, top=100, float32=True)[1]
    runs = warm_model(bench, file, top=100)[1], in_torch, resnet_pass(bench, photos[0])
    ours, theirs, unit = bench.apart(runs, photos)
    yield faster("Deployed model, `top=100`", "torch in float32", ours, theirs, MODELS)

    def command(options, path):
        out = tempfile.mkdtemp(dir=bench.folder)
        words = [sys.executable, "-m", "sampfx", "propose", path, "-o", out, "--model", file]
        subprocess.run([*words, *options], check=True, capture_output=True)

    cases = {"1,000 masks": [], "`--top 100`": ["--top", "100"]}
    times = bench.in_turn([partial(command, item) for item in cases.values()], photos[:1], 2)
    for case, seconds in zip(cases, times, strict=True):
        yield passes(f"A new process, deployed model, {case}", seconds, unit)


def two_cores(bench):
    """In wall time. For its half, the one core is all that the process may use."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        print("cores is left out: this process may use only one.", file=sys.stderr)
        return
    proposer, photos, times = warm_model(bench)[0], bench.photos(2 * bench.args.count + 2), []

    def stream(paths):
        deque((proposals.to_coco() for proposals in proposer.map(paths)), maxlen=0)

    for count in (2, 1):
        os.sched_setaffinity(0, cores[:count])
        torch.set_num_threads(count)
        limit_threads(count)
        stream(photos[:count])
        times.append(bench.time(stream, photos) / len(photos))
    yield faster("`Proposer.map` on two cores, an image", "One core", *times, MODELS)


def stages(bench, proposer, run, photos):
    """Time the model's parts, each without those inside it. Superpixels wait their turn."""
    model = proposer.model
    parts = {
        "Decoding and resizing": [(proposer_module, "as_rgb"), (proposer, "prepare")],
        "Encoder, on all views": [(model.backbone, "forward_samples")],
        "Pyramid": [(model.neck, "forward")],
        "SOAM and choice of windows": [(model, "attend"), (model, "select")],
        "Window head": [(model.window_head, "segment")],
        "Outline head": [(model.outline_head, "sharpened"), (model, "outputs")],
        "Zoom, soft NMS, pasting and cleaning": [(Zoom, "__call__")],
        "RLE and records": [(Proposals, "to_coco")],
    }
    if hasattr(model, "superpixels"):
        parts["Superpixels"] = [(model.superpixels, "of_sample")]
        parts["Superpixel refinement"] = [(model.refinement_head, "predict"), (model, "_stack")]
    times, inside = Counter(), ["The rest"]

    def timed(stage, function):
        def call(*args, **kwargs):
            inside.append(stage)
            start = bench.clock()
            result = function(*args, **kwargs)
            seconds = (bench.clock() - start) / len(photos)
            times[inside.pop()] += seconds
            times[inside[-1]] -= seconds
            return result

        return call

    with ExitStack() as patches:
        detector = "sampfx.models.detectors.superpixel_attention_mask"
        patches.enter_context(patch(f"{detector}.meanwhile", lambda work, **_: cache(work)))
        for stage, places in parts.items():
            for owner, name in places:
                patches.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        (total,) = bench.in_turn([run], photos)
    times["The rest"] += total
    yield from shares({name: times[name] for name in [*parts, "The rest"]})


def more_pixels(bench):
    run = warm_model(bench)[1]
    times = (bench.time(run, bench.photos(2, size)[1]) for size in ((640, 480), (2024, 1518)))
    yield scaled("Default model", "pixels", *times)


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
    yield SCALING, (f"{work}: memory", "images", *map(memory, peaks), f"{growth:.2f}x the memory")
