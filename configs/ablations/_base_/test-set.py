_base_ = "./{{$SAMPFX_ABLATION_SETUP:thesis}}/test-set.py"
