_base_ = "./1_16-192.py"

model = dict(soam_head=None)
published = {"AR@10": 0.169, "AR@100": 0.313, "AR@1000": 0.406}
