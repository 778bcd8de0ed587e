# The config with which test.py scores a weights file that holds its own, on an annotation file.
# ruff: noqa: E402
_base_ = "sampfx::_base_/default_runtime.py"

import os

from sampfx.io.configs import restored_config
from sampfx.io.weights import read_weights

file = os.environ["SAMPFX_TESTED_MODEL"]
stored = restored_config(read_weights(file)["meta"], file).to_dict()
model = stored["model"]
test_dataloader = dict(
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="ProposalDataset",
        ann_file=os.environ["SAMPFX_TESTED_ANNOTATIONS"],
        test_mode=True,
        pipeline=stored["test_dataloader"]["dataset"]["pipeline"],
    ),
)
test_evaluator = dict(type="ProposalMetric")
val_cfg = None
del file, stored
