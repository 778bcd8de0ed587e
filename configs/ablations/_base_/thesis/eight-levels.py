# The thesis trains on COCO's masks. LVIS v1 validates on some of COCO's training photographs, so
# this trains on LVIS as well.
_base_ = "../../../superpixel_attentionmask/superpixel-attentionmask_r34_fh_15e_lvis.py"

_base_.train_dataloader.dataset.pipeline.pop()  # AddSuperpixels: the rows choose other superpixels
