# The default model's proposals are read from a file, so that it runs once for each photograph.
_base_ = "./longer.py"

model = dict(type="MixedProposalRCNN", budgets=dict(rpn=300, sampfx=200), proposer=None)

proposals = "{{$SAMPFX_PROPOSALS:proposals}}"
load = [_base_.load, dict(type="LoadProposals", num_max_proposals=200)]
moved = dict(type="ProposalBroadcaster", transforms=[_base_.resize, _base_.flip])
train_pipeline = [*load, _base_.objects, moved, _base_.train_pipeline[-1]]
test_pipeline = [*load, dict(moved, transforms=[_base_.resize]), _base_.test_pipeline[-1]]
train_dataloader = dict(
    dataset=dict(proposal_file=proposals + "/train.pkl", pipeline=train_pipeline)
)
test_dataloader = dict(dataset=dict(proposal_file=proposals + "/test.pkl", pipeline=test_pipeline))
