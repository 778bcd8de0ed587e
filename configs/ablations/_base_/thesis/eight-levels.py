# Refined rows that the thesis reports on its LVIS test set.
_base_ = "../../../superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_lvis.py"

_base_.train_dataloader.dataset.pipeline.pop()  # AddSuperpixels: the rows choose other superpixels
