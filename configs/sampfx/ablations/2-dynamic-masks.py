_base_ = "./3-adaptive-windows.py"

# An object fills 4 to 8 of the 10 cells of the papers' square windows.
model = dict(
    soam_head=dict(_delete_=True, type="SOAMHead"),
    window_head=dict(margin=1.67, assigner=dict(min_iou=0.3), attention_power=0.2),
)
