"""Train the logo classifier with each weather augmentation, and test in clear and bad weather.

All classifiers share the config's proposer, whose boxes are computed once.
Usage: python tools/benchmarks/logos.py CONFIG WORK_DIR
"""

import argparse
import contextlib
import io
from pathlib import Path

import torch
from mmdet.registry import DATASETS
from mmengine import Config
from mmengine.evaluator import Evaluator
from mmengine.runner import Runner

from sampfx.applications.logo_classifier import crop_boxes
from sampfx.applications.weather import EFFECTS

AUGMENTATIONS = {"none": [], **{name: [name] for name in EFFECTS}, "all": list(EFFECTS)}
SHOWN = ("coco/bbox_mAP", "coco/bbox_mAP_50", "proposals/box_AR@1", "proposals/box_AR@10")


def train(path, folder, effects):
    config = Config.fromfile(path)
    config.work_dir, config.log_level, config.resume = str(folder), "ERROR", True
    for step in config.train_dataloader.dataset.pipeline:
        if step.type == "Weather":
            step.effects = effects
    return Runner.from_cfg(config).train().eval()


@torch.no_grad()
def propose(model, settings, weather):
    """The data set's metainfo, and each image's input with its sample and its proposals."""
    load, *rest = settings.pipeline
    steps = [load, {"type": "Weather", "prob": float(weather), "seed": 0}, *rest]
    dataset, cases = DATASETS.build({**settings, "pipeline": steps}), []
    for index in range(len(dataset)):
        batch = model.data_preprocessor({key: [value] for key, value in dataset[index].items()})
        (sample,) = model.detector.predict(batch["inputs"], batch["data_samples"], rescale=False)
        cases.append((batch["inputs"][0], sample, model.choose(sample.pred_instances)))
    return dataset.metainfo, cases


@torch.no_grad()
def test(model, metrics, metainfo, cases):
    """The config's figures, and the top-1 error on the annotated boxes."""
    evaluator, wrong = Evaluator(metrics), []
    evaluator.dataset_meta = metainfo
    for image, sample, proposals in cases:
        scale = torch.tensor(sample.scale_factor * 2)
        sample.pred_instances = model.classify(image, proposals)
        sample.pred_instances.bboxes /= scale
        evaluator.process([sample])
        boxes = torch.tensor([item["bbox"] for item in sample.instances]) * scale
        labels = torch.tensor([item["bbox_label"] for item in sample.instances])
        wrong.append(model.classifier(crop_boxes(image, boxes)).argmax(1) != labels)
    with contextlib.redirect_stdout(io.StringIO()):
        figures = evaluator.evaluate(len(cases))
    return [*(figures[name] for name in SHOWN), torch.cat(wrong).float().mean().item()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config")
    parser.add_argument("work_dir", type=Path)
    args = parser.parse_args()
    config, tests = Config.fromfile(args.config), {}
    print("augmentation, test:", *SHOWN, "top-1 error")
    for name, effects in AUGMENTATIONS.items():
        model = train(args.config, args.work_dir / name, effects)
        for weather in (False, True):
            if weather not in tests:
                tests[weather] = propose(model, config.test_dataloader.dataset, weather)
            figures = test(model, config.test_evaluator, *tests[weather])
            print(f"{name}, {'weather' if weather else 'clear'}:", *(f"{x:.3f}" for x in figures))


if __name__ == "__main__":
    main()
