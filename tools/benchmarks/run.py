"""Run sampfx and its peers in turn, and print or write the tables of docs/performance.md.

Usage: python tools/benchmarks/run.py [GROUP...] [--photos FOLDER] [--write docs/performance.md]

Needs Linux and the extra sampfx[bench]. Each group runs in a fresh process. With one thread on
the CPU the clock is the process's CPU time, so the machine may be busy; otherwise it is wall time.
Photographs are the folder's first, at 640x480. A row is the mean over --count of them, unless this
list says otherwise, and memory is the process's peak resident size.

sam          One photograph, once. The peer is transformers' mask-generation pipeline, in the same
             precision. It has its default filters, so it encodes far fewer than 1,000 masks.
model        Proposer()(file).to_coco(), and the best of three box prompts and encodings.
deployed     The int8 file of `sampfx deploy` beside the model itself. A new process is
             `sampfx propose` on one photograph with its picture, the better of two runs, once the
             kernels are compiled.
cores        Eight photographs through Proposer.map, with 1,000 masks each, in wall time.
mosaic       The first 16 photographs of --annotations, one by one and joined into one image.
large        All photographs of --large, at their own size.
discs        One drawn image with 1,600 discs and one with 16,000, up to the choice of objects.
fh           The better of two runs. Eight maps have the thesis' four scales, and maps of one scale
             share FH's first pass. Eight counts, as a detector asks, go from 8,000 to 500. Ten
             times the pixels is a mosaic of ten photographs, the best of five runs.
superpixels  As fh. The times of DeepFH and EA-ETPS include DeepFH's network.
pooling      A map of stride 4, forward and backward for each level. The memory is one level's.
masks        The best of three runs on generated masks. Both sides must give the same RLEs.
scoring      From the two files to AR, for generated proposals. All must give the same AR.
pixels       One photograph, once. The larger has 2024x1518 pixels.
proposals    One photograph, once, with 10,000 proposals and without the SOAM's box NMS.
images       `sampfx propose --no-pictures` once it has loaded, with its results written.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

from tables import render, update

# Each names a module here and its function, which yields (table, row).
GROUPS = {
    "sam": "model_rows.beside_sam",
    "model": "model_rows.beside_resnet",
    "deployed": "model_rows.deployed",
    "cores": "model_rows.two_cores",
    "mosaic": "zoom_rows.mosaics",
    "large": "zoom_rows.large_photographs",
    "discs": "zoom_rows.many_discs",
    "fh": "superpixel_rows.fh_maps",
    "superpixels": "superpixel_rows.other_methods",
    "pooling": "kernel_rows.pooling",
    "masks": "kernel_rows.post_processing",
    "scoring": "kernel_rows.scoring_results",
    "pixels": "model_rows.more_pixels",
    "proposals": "model_rows.more_proposals",
    "images": "model_rows.more_images",
}
# glibc keeps the memory that is freed. Fresh pages would slow a peer more than they do sampfx.
ALLOCATOR = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_TRIM_THRESHOLD_": "4000000000",
    "MALLOC_MMAP_MAX_": "0",
}


def run_group(name, args):
    args.threads = 2 if name == "cores" else args.threads
    for library in ("OMP", "MKL", "OPENBLAS", "NUMBA", "RAYON"):
        os.environ[f"{library}_NUM_THREADS"] = str(args.threads)
    from bench import Bench  # only now, when the libraries' threads are set

    module, function = GROUPS[name].split(".")
    with tempfile.TemporaryDirectory() as folder:
        return list(getattr(import_module(module), function)(Bench(args, Path(folder))))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)} (default: all)")
    add("--photos", type=Path, help="a folder (default: five that scikit-image ships)")
    add("--count", type=int, default=3, help="photographs that a row times (default: 3)")
    add("--annotations", type=Path, help="a COCO or LVIS file to score (default: generated)")
    add("--large", type=Path, help="a COCO file of large photographs, such as a phone's")
    add("--checkpoint", help="other weights for the default model")
    add("--threads", type=int, default=1, help="for both sides (default: 1)")
    add("--device", default="cpu", help="of the models and the pooling (default: cpu)")
    add("--write", type=Path, metavar="PAGE", help="replace the measured rows in this file")
    args = parser.parse_args()
    if unknown := sorted(set(args.groups) - set(GROUPS)):
        parser.error(f"there is no group {unknown[0]!r}; there are {', '.join(GROUPS)}")
    if min(args.count, args.threads) < 1:
        parser.error("--count and --threads must be at least 1")
    for path in (args.photos, args.annotations, args.large, args.write and args.write.parent):
        if path and not path.exists():
            parser.error(f"{path}: no such file or folder")
    os.environ.update(ALLOCATOR)  # for the groups' processes

    for name in args.groups or GROUPS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows = pool.submit(run_group, name, args).result()
        print(render(rows), flush=True)
        if args.write:
            page = args.write.read_text("utf-8") if args.write.exists() else ""
            args.write.write_text(update(page, rows), "utf-8")


if __name__ == "__main__":
    main()
