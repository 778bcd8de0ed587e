# A control: the proposals of SAM 2.1-tiny, whose encoder the default model has, from a point grid.
_base_ = "./exported.py"

train_dataloader = dict(dataset=dict(proposal_file=_base_.proposals + "/sam-train.pkl"))
test_dataloader = dict(dataset=dict(proposal_file=_base_.proposals + "/sam-test.pkl"))
