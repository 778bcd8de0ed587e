"""Stop a run that would be scored on photographs that it trains on."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mmdet.registry import DATASETS, HOOKS
from mmengine.hooks import Hook

from sampfx.errors import InputError
from sampfx.io.digests import file_digest

# COCO's release of 2017 has the photographs of 2014 without this prefix.
_COCO_2014 = re.compile(r"^COCO_(train|val)2014_(?=\d{12}\.jpg$)")
# These are slow to read, and do not decide which photographs a set has.
_LABEL_FIELDS = "pipeline", "model_labels", "model_outlines", "fit_to_boxes", "proposal_file"


@HOOKS.register_module()
class SplitCheckHook(Hook):
    """Stops a run if its training set shares a photograph with its validation or test set.

    It checks before a training and before a test. It skips a set that the run does not need and
    whose files are absent.

    Args:
        enable: Set it to False to score a model on its training photographs on purpose.
    """

    def __init__(self, enable: bool = True) -> None:
        self.enable = enable

    def before_train(self, runner: Any) -> None:
        if not self.enable:
            return
        training, test = _files_of(runner.train_dataloader.dataset), _listed(runner, "test")
        validation = _files_of(runner.val_dataloader.dataset) if runner.val_loop else []
        _refuse_shared(training, test, "test")
        _refuse_shared(training, validation, "validation")
        if _follows_validation(runner) and (shared := shared_photographs(validation, test)):
            runner.logger.warning(
                f"The learning rate follows the validation set, which has {len(shared)} of the "
                f"{len(test)} test photographs. The test's results will be too good."
            )

    def before_test(self, runner: Any) -> None:
        if self.enable and (training := _listed(runner, "train")):
            _refuse_shared(training, _files_of(runner.test_dataloader.dataset), "test")


def shared_photographs(known: Sequence[str], files: Sequence[str]) -> list[str]:
    """Those `files` that are among the `known` ones, or are links to them or copies of one name.

    Equal files of different names pass, for official sets may hold a photograph twice.
    """
    namesakes = defaultdict(list)
    for path in known:
        namesakes[_COCO_2014.sub("", _name(path))].append(path)
    name_of = functools.cache(_name)
    size, content = functools.cache(os.path.getsize), functools.cache(file_digest)

    def is_same(one: str, other: str) -> bool:
        try:
            return size(one) == size(other) and content(one) == content(other)
        except OSError:  # generated images have a name, but no file
            return False

    def is_known(path: str) -> bool:
        others = namesakes.get(_COCO_2014.sub("", name := _name(path)), [])
        # A namesake of another spelling is the same photograph in COCO's other release.
        return any(name != name_of(other) or is_same(path, other) for other in others)

    return [*filter(is_known, files)]


def _name(path: str) -> str:
    return os.path.basename(os.path.realpath(path) if os.path.islink(path) else path)


def _refuse_shared(training: list[str], files: list[str], part: str) -> None:
    if shared := shared_photographs(training, files):
        raise InputError(
            f"{len(shared)} of the {len(files)} {part} photographs are in the training set too, "
            f"such as {shared[0]}. default_hooks.split_check.enable=False allows that"
        )


def _follows_validation(runner: Any) -> bool:
    schedulers = runner.param_schedulers or []
    groups = schedulers.values() if isinstance(schedulers, dict) else [schedulers]
    return any(getattr(item, "need_val_args", False) for group in groups for item in group)


def _files_of(dataset: Any) -> list[str]:
    if hasattr(dataset, "datasets") or hasattr(dataset, "dataset"):  # a wrapper
        paths = [path for part in _parts(vars(dataset)) for path in _files_of(part)]
    elif hasattr(dataset, "get_data_info"):
        paths = [dataset.get_data_info(n).get("img_path") for n in range(len(dataset))]
    else:
        paths = []
    return [*dict.fromkeys(map(os.fspath, filter(None, paths)))]


def _parts(wrapper: Mapping) -> list:
    return list(wrapper["datasets"]) if "datasets" in wrapper else [wrapper["dataset"]]


def _listed(runner: Any, part: str) -> list[str]:
    """The files of a set that the runner has not built."""
    loader, paths = runner.cfg.get(f"{part}_dataloader"), []
    for config in _plain_sets(loader["dataset"]) if loader else ():
        fields = {key: value for key, value in config.items() if key not in _LABEL_FIELDS}
        try:
            paths += _files_of(DATASETS.build({**fields, "pipeline": [], "serialize_data": False}))
        except (InputError, OSError) as error:
            runner.logger.info(f"The {part} set is not checked for shared photographs: {error}")
    return [*dict.fromkeys(paths)]


def _plain_sets(config: Mapping) -> Iterator[Mapping]:
    if "datasets" in config or "dataset" in config:
        for part in _parts(config):
            yield from _plain_sets(part)
    elif config.get("ann_file"):  # a generated set has no files
        yield config
