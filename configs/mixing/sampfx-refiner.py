# The model behind `sampfx.refine`, and step 2 of its training: the superpixels' part alone.
_base_ = "./sampfx-refiner_coarse_coco-subset.py"

model = dict(coarse_only=False, refinement_only=True)

load_from = _base_.work_dirs + "/sampfx-refiner_coarse.safetensors"

steps = 500
train_cfg = dict(max_iters=steps)
optim_wrapper = dict(optimizer=dict(lr=1e-2, weight_decay=0.01))
param_scheduler = [dict(type="LinearLR", by_epoch=False, start_factor=1, end_factor=0.02)]
