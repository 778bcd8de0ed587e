# Coarse rows that the thesis reports on its COCO test set.
_base_ = "../../../attentionmask/attentionmask_r50_five-levels_17e_coco.py"
