_base_ = "./coarse.py"
