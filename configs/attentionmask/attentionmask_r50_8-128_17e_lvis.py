_base_ = [
    "../_base_/models/attentionmask_r50.py",
    "../_base_/datasets/thesis_lvis.py",
    "../_base_/schedules/sgd_17e.py",
    "../_base_/default_runtime.py",
]
