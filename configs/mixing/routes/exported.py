# The default model's proposals alone.
_base_ = "./mixed-rpn.py"

parts = ("data_preprocessor", "backbone", "neck", "roi_head", "train_cfg", "test_cfg")
model = dict(_delete_=True, type="FastRCNN", **{part: _base_.model[part] for part in parts})
