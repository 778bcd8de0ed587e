# One image a step and no workers, for one core.
_base_ = "./deepfh_8e_lvis.py"

train_dataloader = dict(batch_size=1, num_workers=0)
