_base_ = "../_base_/test-set.py"

model = dict(levels=[16, 24, 32, 48, 64, 96, 128, 192])
published = {"AR@10": 0.176, "AR@100": 0.336, "AR@1000": 0.412}
