# The thesis' LVIS results are those of its trainings on COCO, tested on LVIS' precise masks.
_base_ = "./thesis_coco.py"

test_dataloader = dict(dataset=dict(ann_file="annotations/thesis/lvis_test.json"))
test_evaluator = dict(boundaries=True)
