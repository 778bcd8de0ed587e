"""What each of two ranks does under torchrun, in the folder that `test_two_ranks` prepares.

One start serves all tests, because importing mmdet takes longer than the work.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import torch
from mmengine import Config
from mmengine.dist import init_dist
from mmengine.runner import Runner

import sampfx.plugin  # noqa: F401
from sampfx.cli import main
from sampfx.runs.sharded_run import ShardedRun

RANK, report = int(os.environ["RANK"]), {}
QUICK = Path(__file__).parents[2] / "configs/quick"
CONFIGS = {"ours": "sampfx_shapes.py", "papers": "superpixel-attentionmask_shapes.py"}


def propose(name, *arguments, stop_after=None):
    """Notes the status, and the photographs that this rank computed."""
    names, write = [], ShardedRun.write

    def noted(self, position, records):
        if len(names) == stop_after:
            raise KeyboardInterrupt
        names.append(Path(records[0]["file_name"]).stem)
        write(self, position, records)

    model = ["--model", str(QUICK / CONFIGS["ours"]), "--checkpoint", "untrained.safetensors"]
    with patch.object(ShardedRun, "write", noted):
        report[name] = main(["propose", *model, "--top", "5", *arguments]), names


def runner(name, model="ours", **fields):
    config = Config.fromfile(QUICK / CONFIGS[model])
    for part in ("train", "test"):
        data = config[f"{part}_dataloader"].dataset
        files = dict(type="ProposalDataset", ann_file=f"{part}.json", pipeline=data.pipeline)
        files["data_prefix"] = dict(img=".")  # another test's folder may hold the same names
        config[f"{part}_dataloader"].update(batch_size=1, dataset=None)
        config[f"{part}_dataloader"].dataset = files
    config.train_dataloader.sampler.shuffle = False  # so that rank 1 sees no object
    config.train_cfg.max_iters = 4
    config.optim_wrapper.optimizer.lr = 2e-4  # four large steps can leave an image without masks
    config.default_hooks.checkpoint.interval = 2
    config.default_hooks.split_check.enable = False
    config.test_evaluator.output_dir = name
    config.update(val_cfg=None, val_dataloader=None, val_evaluator=None, launcher="pytorch")
    config.update(work_dir=name, experiment_name=name, log_level="ERROR")
    config.merge_from_dict(fields)
    return Runner.from_cfg(config)


def train(name, **options):
    weights = runner(name, **options).train().module.parameters()
    report[name] = [weight.double().sum().item() for weight in weights]


def test(name, **fields):
    report[name] = runner(name, load_from="ours/iter_4.pth", **fields).test()


Runner._log_env = lambda *arguments: None  # which is slow, like formatting a config
Config.pretty_text = ""
alone = "--launcher", "none"
init_dist("pytorch")  # as a runner would; `sampfx propose` joins a group that is there

if RANK == 0:
    propose("begun alone", "photos", "-o", "out", *alone, stop_after=1)
propose("with a bad file", "photos", "-o", "out")
propose("one photograph", "photos/0.png", "-o", "single")
MEASURE = "--objects", "--min-score", "0", "--pixel-size", "0.5"
propose("measured", "photos", "-o", "measured", *MEASURE)
propose("other options", "photos", "-o", "mixed", "--min-score", f"0.{RANK}")

train("ours")
train("resumed", resume=True, load_from="ours/iter_2.pth")
train("papers", model="papers")
test("five images")
test("one image", **{"test_dataloader.dataset.indices": 1})
unpadded = {"test_dataloader.sampler.round_up": False, "test_dataloader.dataset.indices": 1}
test("a rank without images", **unpadded)

Path(f"{RANK}.json").write_text(json.dumps(report))
if RANK == 1:
    sys.exit()
propose("abandoned", "photos", "-o", "abandoned")
torch.distributed.destroy_process_group()
propose("measured alone", "photos", "-o", "measured alone", *MEASURE, *alone)
shutil.copy("photos/0.png", "photos/bad.png")
propose("ended alone", "photos", "-o", "out", *alone)
propose("all alone", "photos", "-o", "alone", *alone)
test("five images alone", launcher="none")
test("one image alone", launcher="none", **{"test_dataloader.dataset.indices": 1})
Path("0.json").write_text(json.dumps(report))
