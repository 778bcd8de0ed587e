# Fine-tuning on a CPU: one image a step, which the frozen encoder sees only once.
_base_ = "./sampfx-tiny_finetune.py"

batch_size = 1
workers = 0
feature_cache = "{{$SAMPFX_FEATURE_CACHE:work_dirs/features}}"
