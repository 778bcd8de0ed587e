# One image a step and no workers, for one core. The learning rates are then the thesis' own.
_base_ = "./superpixel-attentionmask_r34_fh_15e_coco.py"

train_dataloader = dict(batch_size=1, num_workers=0)
val_dataloader = test_dataloader = dict(num_workers=0)
