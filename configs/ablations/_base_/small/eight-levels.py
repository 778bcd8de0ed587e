_base_ = "./refined.py"
