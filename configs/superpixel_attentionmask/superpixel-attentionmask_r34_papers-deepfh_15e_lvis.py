# The papers' DeepFH in place of the shipped one. Train deepfh/deepfh_8e_lvis.py first.
_base_ = "./superpixel-attentionmask_r34_fh_15e_lvis.py"

deepfh_superpixels = dict(
    method="deepfh",
    counts=_base_.fh_superpixels.counts,
    alpha=0.2,
    weights="{{$SAMPFX_WORK_DIRS:work_dirs}}/deepfh_8e_lvis/epoch_8.pth",
)
model = dict(superpixels=dict(_delete_=True, **deepfh_superpixels))
_base_.train_dataloader.dataset.pipeline[-1] = dict(type="AddSuperpixels", **deepfh_superpixels)
