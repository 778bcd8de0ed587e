Collections:
  - Name: sampfx
    README: configs/sampfx/README.md

Models:
  - Name: sampfx-tiny
    In Collection: sampfx
    Config: configs/sampfx/sampfx-tiny.py
    Weights: sampfx/weights/sampfx-tiny.safetensors
    Results:
      - Task: Object Proposal
        Dataset: COCO subset
        Metrics:
          mask AR@10: 0.302
          mask AR@100: 0.446
          mask AR@1000: 0.530
      - Task: Object Proposal
        Dataset: LVIS subset
        Metrics:
          mask AR@10: 0.166
          mask AR@100: 0.403
          mask AR@1000: 0.534
  - Name: sampfx-fast
    In Collection: sampfx
    Config: configs/sampfx/sampfx-fast.py
    Weights: sampfx/weights/sampfx-fast.safetensors
    Results:
      - Task: Object Proposal
        Dataset: COCO subset
        Metrics:
          mask AR@10: 0.231
          mask AR@100: 0.345
