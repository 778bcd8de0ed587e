"""Check that the small install is as small as documented, and runs an ONNX model without torch.

This environment deploys the default model, while a fresh one installs `deploy/` as a user would.
"""

import csv
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import skimage

ROOT = Path(__file__).resolve().parent.parent
MOST_MEGABYTES = 573

FROM_PYTHON = """
import csv, importlib.util, sys
import sampfx, tifffile

assert sampfx.__file__.startswith(sys.prefix), "the checkout was imported"
assert not any(map(importlib.util.find_spec, ["torch", "mmdet", "mmengine"]))
proposer = sampfx.Proposer("model.onnx")
objects = proposer("coins.png").objects()
areas = [float(row["area"]) for row in csv.DictReader(open("out/objects.csv"))]
assert objects.measure("coins.png", pixel_size=0.5)["area"].tolist() == areas
assert (tifffile.imread("maps/coins_masks.tif") == objects.label_map()).all()
for prompt in ({"boxes": [[304, 16, 365, 72]]}, {"points": [[45, 54]]}):
    assert proposer("coins.png", **prompt).compact.iou(objects.compact).max() > 0.85, prompt
"""

# Each must end with a message that names the full install.
NEED_TORCH = [
    "propose coins.png -o other",
    "refine out -o sharper",
    "explain coins.png -o explained",
    "deploy -o other.onnx",
]


def require(condition: object, message: str) -> None:
    if not condition:
        sys.exit(f"small install: {message}")


def install(folder: Path, env: dict[str, str]) -> None:
    # From a copy, so that nothing of an earlier build gets in, and nothing is left in the checkout.
    clone, skipped = folder / "clone", shutil.ignore_patterns("__pycache__", "build")
    for name in ("sampfx", "configs", "deploy"):
        shutil.copytree(ROOT / name, clone / name, ignore=skipped)
    for name in ("setup.py", "model-index.yml"):
        shutil.copy(ROOT / name, clone)
    venv.create(folder / "env", with_pip=True)
    command = [folder / "env/bin/pip", "install", "--quiet", "./deploy"]
    subprocess.run(command, cwd=clone, env=env, check=True)


def check(folder: Path) -> float:
    """Returns the environment's megabytes."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    deploy = [sys.executable, "-m", "sampfx", "deploy", "-o", "model.onnx"]
    with subprocess.Popen(deploy, cwd=folder) as deploying:
        install(folder, env)
    require(deploying.returncode == 0, "the model could not be deployed")
    size = sum(path.lstat().st_size for path in (folder / "env").rglob("*")) / 1e6
    require(size <= MOST_MEGABYTES, f"it takes {size:.0f} MB, more than {MOST_MEGABYTES}")

    def run(program: str, *arguments: str, **options: object) -> subprocess.CompletedProcess:
        command = [folder / "env/bin" / program, *arguments]
        return subprocess.run(command, cwd=folder, env=env, **{"check": True} | options)

    shutil.copy(Path(skimage.__path__[0], "data/coins.png"), folder)
    for line in (
        "propose coins.png -o out --model model.onnx --objects --pixel-size 0.5",
        "export out --format label-maps -o maps",
        "export out --format coco -o labels",
        "export out --format yolo -o yolo",
        "export out --format mmdet -o proposals.pkl",
    ):
        run("sampfx", *line.split())
    with (folder / "out/objects.csv").open() as file:
        count = len([*csv.DictReader(file)])
    require(count == 24, f"it found {count} objects among 24 coins")
    require((folder / "out/overlays/coins.png.jpg").is_file(), "no picture was drawn")
    run("python", "-c", FROM_PYTHON)
    for line in NEED_TORCH:
        done = run("sampfx", *line.split(), check=False, capture_output=True, text=True)
        is_clear = "needs the full install" in done.stderr and "Traceback" not in done.stderr
        require(done.returncode == 1 and is_clear, f"`sampfx {line}` said: {done.stderr}")
    return size


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        megabytes = check(Path(scratch).resolve())
    print(f"small install: it takes {megabytes:.0f} MB, and runs an ONNX model without torch")
