import pytest
import torch
from mmdet.registry import MODELS
from mmengine import Config
from mmengine.optim import OptimWrapper

from sampfx.errors import InputError

WHOLE_HEAD = {"type": "WholeImageHead", "in_channels": [8, 16, 32], "channels": 16, "min_side": 20}


@pytest.fixture
def fields(repo_root):
    model = Config.fromfile(repo_root / "configs/quick/attentionmask_shapes.py").model
    model.data_preprocessor.pad_size_divisor = 32
    return {
        **model,
        "type": "WholeHeadTraining",
        "backbone": {
            "type": "FrozenBackbone",
            "backbone": {**model.backbone, "levels": model.levels},
        },
        "window_head": {"type": "DynamicWindowHead", "channels": 8, "object_scores": True},
        "whole_head": WHOLE_HEAD,
    }


def test_only_the_whole_head_changes_and_the_weights_fit_an_attention_mask(fields, shapes_batch):
    model, plain = MODELS.build(fields), MODELS.build({**fields, "type": "AttentionMask"})
    plain.load_state_dict(model.state_dict())

    model.train_step(shapes_batch((96, 128)), OptimWrapper(torch.optim.AdamW(model.parameters())))

    before, after = plain.state_dict(), model.state_dict()
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"whole_head"}


def test_recent_images_of_its_size_join_a_new_one_with_their_own_objects(fields, shapes_batch):
    model, seen, batches = MODELS.build({**fields, "echoes": 2, "memory": 3}), {}, []

    def loss(stages, objects):
        for features, own in zip(stages[1], objects, strict=True):
            assert torch.equal(seen.setdefault(id(own), features), features)
        batches.append(objects)
        return {}

    model.whole_head.loss = loss
    wide, upright = (96, 128), (128, 96)
    for count, size in enumerate([wide, wide, wide, wide, upright, upright, wide], 1):
        batch = model.data_preprocessor(shapes_batch(size, objects=(count, count)), True)
        model(**batch, mode="loss")

    assert [*map(len, batches)] == [1, 2, 3, 3, 1, 2, 2]


def test_it_needs_a_whole_head_and_a_frozen_backbone(fields):
    for change in ({"whole_head": None}, {"backbone": fields["backbone"]["backbone"]}):
        with pytest.raises(InputError, match="needs a whole_head and a FrozenBackbone"):
            MODELS.build(fields | change)
