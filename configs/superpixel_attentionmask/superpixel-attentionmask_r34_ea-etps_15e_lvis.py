_base_ = ["./superpixel-attentionmask_r34_fh_15e_lvis.py", "../_base_/superpixels/ea_etps.py"]

model = dict(superpixels=dict(_delete_=True, **_base_.ea_etps_superpixels))
_base_.train_dataloader.dataset.pipeline[-1] = dict(
    type="AddSuperpixels", **_base_.ea_etps_superpixels
)
