"""DeepFH as an mmdet model: learn which neighbouring pixels a boundary separates."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.model import BaseModel
from torch import Tensor

from sampfx.datasets.lazy_masks import as_compact
from sampfx.errors import InputError
from sampfx.inference.settings import checked_settings
from sampfx.io.annotations.segmentations import join_instances
from sampfx.io.weights import fetch_hub_file, read_weights
from sampfx.models.wrappers.whole_weights import misfits
from sampfx.superpixels.deepfh import deepfh_stack
from sampfx.superpixels.deepfh_network import AffinityNetwork, compare_neighbours

TRAIN_DEFAULTS = {"negatives_per_positive": 3, "positive_weight": 1.0}


def affinity_targets(labels: Tensor) -> tuple[Tensor, Tensor]:
    """Classify the pairs of neighbours in (N, H, W) label maps, where negative is unknown.

    Returns:
        Two (N, 4, H, W) bool maps: the pairs across a boundary and those inside a segment.
    """
    maps = labels[:, None]
    known = compare_neighbours(maps >= 0, lambda here, there: (here & there)[:, 0])
    differs = compare_neighbours(maps, lambda here, there: (here != there)[:, 0])
    return known & differs, known & ~differs


def mine_negatives(positives: Tensor, negatives: Tensor, ratio: float) -> Tensor:
    """Keep, in each image, up to `ratio` random negatives for each positive. All (N, ...) bool."""
    kept = torch.zeros(negatives.shape, dtype=torch.bool, device=negatives.device)
    for image in range(len(kept)):
        candidates = negatives[image].flatten().nonzero()[:, 0]
        order = torch.randperm(len(candidates), device=candidates.device)
        kept[image].view(-1)[candidates[order[: int(ratio * positives[image].sum())]]] = True
    return kept


@MODELS.register_module()
class DeepFH(BaseModel):
    """DeepFH's network as an mmdet model, which predicts superpixels.

    It learns from full segmentations (`gt_sem_seg`) if the pipeline loads them, and otherwise from
    the masks in `gt_instances`.

    Args:
        network: The arguments of `AffinityNetwork`.
        pretrained: A ResNet on the Hugging Face hub from which the encoder starts, as the arguments
            of `sampfx.io.weights.fetch_hub_file`.
        train_cfg: A pair of neighbouring pixels is positive if it crosses a boundary.
            `negatives_per_positive` (default 3) is how many other pairs are sampled for each, or
            None for all. `positive_weight` (default 1) is a positive pair's weight in the loss.
        test_cfg: The arguments of `deepfh_stack`, such as `counts` and `alpha`.
        data_preprocessor: It must give RGB values from 0 to 1, as the default does.
    """

    def __init__(
        self,
        network: dict | None = None,
        pretrained: dict | None = None,
        train_cfg: dict | None = None,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        to_unit_rgb = {
            "type": "mmdet.DetDataPreprocessor",
            "mean": [0.0] * 3,
            "std": [255.0] * 3,
            "bgr_to_rgb": True,
        }
        super().__init__(data_preprocessor or to_unit_rgb, init_cfg)
        self.network = AffinityNetwork(**(network or {}))
        self.pretrained = pretrained
        self.train_cfg = checked_settings("train_cfg", train_cfg, TRAIN_DEFAULTS)
        self.test_cfg = {"counts": [1000], **(test_cfg or {})}

    def init_weights(self) -> None:
        if self.pretrained is not None and not self.is_init:
            path = fetch_hub_file(**self.pretrained)
            tensors = read_weights(path)["state_dict"]
            # The encoder takes the first blocks of each stage; its norm may have no statistics.
            wanted = self.network.encoder.state_dict()
            if unfit := misfits(wanted, tensors):
                raise InputError(f"{path} does not fit DeepFH's encoder at {unfit[0]}")
            self.network.encoder.load_state_dict({name: tensors[name] for name in wanted})
        super().init_weights()

    def forward(
        self, inputs: Tensor, data_samples: list[DetDataSample] | None = None, mode: str = "tensor"
    ) -> Any:
        if mode == "tensor":
            return self.network(inputs)
        return {"loss": self.loss, "predict": self.predict}[mode](inputs, data_samples or [])

    def loss(self, inputs: Tensor, data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        """Binary cross entropy of the distances, averaged over the sampled pairs."""
        labels = torch.full_like(inputs[:, 0], -1, dtype=torch.int32)
        for padded, sample in zip(labels, data_samples, strict=True):
            own = _label_map(sample)
            padded[: own.shape[0], : own.shape[1]] = own
        positives, negatives = affinity_targets(labels)
        if (ratio := self.train_cfg["negatives_per_positive"]) is not None:
            negatives = mine_negatives(positives, negatives, ratio)
        weights = positives * float(self.train_cfg["positive_weight"]) + negatives
        distances = self.network(inputs)
        with torch.autocast(inputs.device.type, enabled=False):
            total = F.binary_cross_entropy(distances, positives.float(), weights, reduction="sum")
        return {"loss_affinity": total / weights.sum().clamp(min=1)}

    def predict(self, inputs: Tensor, data_samples: list[DetDataSample]) -> list[DetDataSample]:
        """Add `pred_superpixels`: (L, H, W) int32, a map for each count, at the input's size."""
        for padded, sample in zip(inputs, data_samples, strict=True):
            height, width = sample.img_shape
            image = padded[:, :height, :width].permute(1, 2, 0).float().cpu().numpy()
            maps = deepfh_stack(image, weights=self.network, **self.test_cfg)
            sample.pred_superpixels = torch.from_numpy(maps)
        return data_samples

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        # mmengine would only warn, and go on with random weights.
        own = self.state_dict(prefix=prefix)
        arguments = f"{prefix}network.arguments"
        if misfits(own, state_dict) or own[arguments].tolist() != state_dict[arguments].tolist():
            raise InputError(
                "the checkpoint is not of the DeepFH network that the config describes"
            )
        super()._load_from_state_dict(state_dict, prefix, *args)


def _label_map(sample: DetDataSample) -> Tensor:
    if "gt_sem_seg" in sample:
        return sample.gt_sem_seg.sem_seg[0]
    if "gt_instances" not in sample or "masks" not in sample.gt_instances:
        raise InputError(
            "DeepFH trains on label maps or instance masks; the pipeline loads neither"
        )
    labels = join_instances(as_compact(sample.gt_instances.masks))
    if "ignored_instances" in sample and "masks" in sample.ignored_instances:
        crowds = join_instances(as_compact(sample.ignored_instances.masks))
        labels[(crowds > 0) & (labels == 0)] = -1
    return torch.from_numpy(labels)
