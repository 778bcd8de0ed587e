"""Take the teacher over a training set, and go on after an interruption."""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine import Config, DictAction, init_default_scope
from mmengine.dataset import Compose
from prompts import View
from tqdm import tqdm

from sampfx.io.atomic import atomic_file
from sampfx.io.result_writing import write_results
from sampfx.models.backbones.sam2_decoder import Decoder


class Photographs:
    """A config's `photographs`, seen through its frozen encoder, which fills its cache."""

    def __init__(self, config: Config) -> None:
        init_default_scope("mmdet")
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.preprocessor = MODELS.build(config.model.data_preprocessor).to(self.device)
        self.backbone = MODELS.build(config.model.backbone).to(self.device)
        encoder = config.model.backbone.backbone
        self.decoder = Decoder(encoder.repo, encoder.revision, self.device)
        loading = dict(pipeline=config.loading_steps, model_labels=None, model_outlines=None)
        self.dataset = DATASETS.build({**config.photographs, **loading})

    def view(self, loaded: dict, transforms: list[dict]) -> View:
        """The maps of an item of `dataset`, after transforms that resize and flip it."""
        image = Compose(transforms)({"img": loaded["img"], "img_shape": loaded["img_shape"]})["img"]
        pixels = torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1)))
        maps = self.backbone(self.preprocessor({"inputs": [pixels]})["inputs"])
        photo = loaded["ori_shape"]
        return View(maps, photo, np.tile(np.divide(image.shape[:2], photo)[::-1], 2))

    @torch.no_grad()
    def label(self, label: Callable[[dict], dict[str, list[dict]]], folder: Path) -> None:
        """Write `folder/NAME.json` for each name under which `label` gives an image's records.

        Several processes can share the work, since each takes the images in an order of its own.
        """
        files = [folder / "images" / f"{n}.json" for n in range(len(self.dataset))]
        order = np.random.default_rng().permutation(len(files)).tolist()
        for n in tqdm(order, unit="image", mininterval=30):
            if not files[n].exists():
                records = json.dumps(label(self.dataset[n])).encode()
                with atomic_file(files[n]) as stream:
                    stream.write(records)
        for name in json.loads(files[0].read_bytes()):
            write_results(
                folder / f"{name}.json", (json.loads(f.read_bytes())[name] for f in files)
            )


def parse(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, Config]:
    parser.add_argument("config", help="a training config, on a frozen SAM2Encoder")
    parser.add_argument("output", type=Path, help="where to write")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    arguments = parser.parse_args()
    config = Config.fromfile(arguments.config)
    config.merge_from_dict(arguments.cfg_options)
    return arguments, config
